#include "lower/attention/space.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace stoker::lowering {
namespace {

Shape strides_along(const Index& index, const Axes& axes) {
  Shape strides;
  for (const Axis& axis : axes) strides.push_back(index.stride(axis.name).value());
  return strides;
}

// Where an element of a view's argument lies in the view, if that only rearranges them.
std::optional<Index> place_in_view(const Graph& graph, const Node& view, const Index& source, Facts& facts) {
  Shape extents;
  Shape strides;
  for (const ViewAxis& axis : merged_axes(view)) {
    extents.push_back(axis.extent);
    strides.push_back(axis.stride);
  }
  const std::optional<std::vector<int>> order = dense_order(extents, strides);
  if (!order || element_count(extents) != element_count(graph.nodes[view.args[0]].shape)) return std::nullopt;
  return strided_index(coordinates(reordered(extents, *order), source, facts),
                       reordered(row_major_strides(extents), *order));
}

}  // namespace

Shape extents_of(const Axes& axes) {
  Shape extents;
  for (const Axis& axis : axes) extents.push_back(axis.extent);
  return extents;
}

Index index_over(const Axes& axes) {
  Index index;
  for (const Axis& axis : axes) index = index * axis.extent + axis.variable();
  return index;
}

Axes operator+(Axes axes, const Axes& more) {
  axes.insert(axes.end(), more.begin(), more.end());
  return axes;
}

std::vector<Index> coordinates(const Shape& shape, Index index, Facts& facts) {
  std::vector<Index> result(shape.size());
  for (Shape outer = shape; !outer.empty();) {
    const Size extent = outer.back();
    outer.pop_back();
    std::tie(index, result[outer.size()]) = index.divide(extent, element_count(outer), facts);
  }
  return result;
}

Index strided_index(const std::vector<Index>& coordinates, const Shape& strides) {
  Index index;
  for (size_t axis = 0; axis < strides.size(); ++axis) index = index + coordinates[axis] * strides[axis];
  return index;
}

std::optional<std::vector<int>> dense_order(const Shape& extents, const Shape& strides) {
  std::vector<int> order;
  for (Size covered = 1; order.size() < extents.size(); covered = covered * extents[order.front()]) {
    const auto next = std::ranges::find(strides, covered);
    if (next == strides.end()) return std::nullopt;
    order.insert(order.begin(), static_cast<int>(next - strides.begin()));
  }
  return order;
}

std::map<NodeId, Index> places_from(const Graph& graph, std::map<NodeId, Index> seeds, NodeId last,
                                    Facts& facts) {
  for (NodeId id = seeds.begin()->first; id <= last; ++id) {
    const Node& node = graph.nodes[id];
    const auto placed = std::ranges::find_if(node.args, [&](NodeId arg) { return seeds.contains(arg); });
    if (placed == node.args.end()) continue;
    if (is_elementwise(node.op))
      seeds.emplace(id, seeds[*placed]);
    else if (node.op == Op::View)
      if (std::optional<Index> place = place_in_view(graph, node, seeds[*placed], facts))
        seeds.emplace(id, *place);
  }
  return seeds;
}

std::vector<bool> dependents_of(const Graph& graph, const std::vector<NodeId>& sources) {
  std::vector<bool> depends(graph.nodes.size());
  for (const NodeId source : sources) depends[source] = true;
  for (size_t id = 0; id < depends.size(); ++id)
    for (const NodeId arg : graph.nodes[id].args)
      if (depends[arg]) depends[id] = true;
  return depends;
}

Space::Space(const Graph& its_graph) : graph(&its_graph), facts(integer_extents_of(its_graph)) {
  for (const Node& node : graph->nodes) {
    const bool is_infinite = node.op == Op::Constant && node.is_real() && std::isinf(node.reals[0]);
    const bool opens = is_infinite || node.op == Op::Log || node.op == Op::Contract || node.op == Op::Reduce;
    is_open.push_back(node.is_real() &&
                      (opens || std::ranges::any_of(node.args, [&](NodeId arg) { return is_open[arg]; })));
  }
}

bool Space::is_strided(const Index& index) const {
  return std::ranges::all_of(outer + Axes{key, column, term},
                             [&](const Axis& axis) { return index.stride(axis.name).has_value(); });
}

Access Space::resolve(Access at) {
  while (node(at).op == Op::View) {
    Facts trial = facts;
    const Index index = source_index(node(at), at.index, trial);
    if (!is_strided(index)) break;
    facts = std::move(trial);
    at = {node(at).args[0], index};
  }
  return at;
}

Access Space::argument(const Access& at, size_t place) {
  const NodeId arg = node(at).args[place];
  return resolve({arg, graph->nodes[arg].shape.empty() ? Index() : at.index});
}

std::optional<double> Space::constant(const Access& at) const {
  if (node(at).op != Op::Constant) return std::nullopt;
  return node(at).is_real() ? node(at).reals[0] : static_cast<double>(node(at).integers[0]);
}

std::optional<std::vector<int>> order_in(const Graph& graph, const Access& at, const Axes& axes) {
  if (element_count(extents_of(axes)) != element_count(graph.nodes[at.node].shape)) return std::nullopt;
  return dense_order(extents_of(axes), strides_along(at.index, axes));
}

NodeId view_along(Builder& builder, const Access& at, const Axes& axes) {
  return builder.view(at.node, extents_of(axes), strides_along(at.index, axes), at.index.offset());
}

}  // namespace stoker::lowering
