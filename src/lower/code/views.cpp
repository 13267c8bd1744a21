#include "lower/code/views.h"

#include <algorithm>

namespace stoker::lowering {

std::vector<ViewAxis> merged_axes(const Node& view) {
  std::vector<ViewAxis> axes;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    const ViewAxis next{view.shape[axis], view.strides[axis]};
    if (next.extent == 1) continue;
    if (!axes.empty() && axes.back().stride == next.extent * next.stride)
      axes.back() = {axes.back().extent * next.extent, next.stride};
    else
      axes.push_back(next);
  }
  return axes;
}

std::vector<Size> integer_extents_of(const Graph& graph) {
  std::vector<Size> extents;
  for (const Node& node : graph.nodes)
    for (const Size& extent : node.shape)
      if (!extent.is_always_integer() && std::ranges::count(extents, extent) == 0) extents.push_back(extent);
  return extents;
}

Index source_index(const Node& view, const Index& index, Facts& facts) {
  std::vector<ViewAxis> axes = merged_axes(view);
  Index source(view.size);
  Index rest = index;
  while (!axes.empty()) {
    const ViewAxis axis = axes.back();
    axes.pop_back();
    Size outer = 1;
    for (const ViewAxis& other : axes) outer = outer * other.extent;
    auto [quotient, position] = rest.divide(axis.extent, outer, facts);
    source = source + position * axis.stride;
    rest = std::move(quotient);
  }
  return source;
}

Access follow_views(const Graph& graph, Access access, Facts& facts) {
  while (graph.nodes[access.node].op == Op::View) {
    const Node& view = graph.nodes[access.node];
    access = {view.args[0], source_index(view, access.index, facts)};
  }
  return access;
}

}  // namespace stoker::lowering
