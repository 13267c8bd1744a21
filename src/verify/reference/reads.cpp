#include "verify/reference/reads.h"

#include <algorithm>
#include <numeric>

namespace stoker {
namespace {

bool works_on_lines(const Node& node) {
  return node.op == Op::Scan || node.op == Op::Sort || node.op == Op::Argsort;
}
bool is_indexed(const Node& node) { return node.op == Op::Gather || node.op == Op::Scatter; }

bool reads_densely(const Node& node, size_t argument) {
  return node.op == Op::View || works_on_lines(node) || (is_indexed(node) && argument < first_index(node));
}

int64_t start_in_concat(const Graph& graph, const Node& concat, size_t argument) {
  int64_t start = 0;
  for (size_t k = 0; k < argument; ++k) start += graph.nodes[concat.args[k]].shape[concat.axes[0]].value();
  return start;
}

}  // namespace

Reads::Reads(const Graph& graph)
    : graph_(graph), stored_(graph.nodes.size()), last_readers_(graph.nodes.size()) {
  for (const Tensor& output : graph.outputs) stored_[output.node] = true;
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (node.op != Op::View) stored_[id] = true;
    for (size_t k = 0; k < node.args.size(); ++k)
      if (reads_densely(node, k)) stored_[node.args[k]] = true;
  }
  std::iota(last_readers_.begin(), last_readers_.end(), 0);
  for (NodeId id = 0; id < static_cast<NodeId>(graph.nodes.size()); ++id)
    if (stored_[id])
      for (const NodeId arg : graph.nodes[id].args) last_readers_[whole(arg).base] = id;
}

Read Reads::whole(NodeId id) const {
  const Node& node = graph_.nodes[id];
  if (stored_[id]) return {id, 0, dense_strides(values_of(node.shape))};
  return {node.args[0], node.size.value(), values_of(node.strides)};
}

Read Reads::read(NodeId reader, size_t argument) const {
  const Node& node = graph_.nodes[reader];
  if (node.op == Op::View) return {node.args[0], node.size.value(), values_of(node.strides)};
  const Numbers shape = values_of(graph_.nodes[node.args[argument]].shape);
  Read read = whole(node.args[argument]);
  const Numbers own = read.strides;
  if (node.op == Op::Concat) {
    read.offset -= start_in_concat(graph_, node, argument) * own[node.axes[0]];
  } else if (node.op == Op::Reduce) {
    read.strides.clear();
    for (size_t axis = 0; axis < own.size(); ++axis) {
      const bool dropped = std::ranges::count(node.axes, static_cast<int>(axis)) > 0;
      (dropped ? read.dropped_strides : read.strides).push_back(own[axis]);
      if (dropped) read.dropped_extents.push_back(shape[axis]);
    }
  } else if (node.op == Op::Contract) {
    const Numbers loops = values_of(contraction_loops(graph_, node));
    const auto rank = static_cast<ptrdiff_t>(node.shape.size());
    Numbers strides(loops.size());
    for (size_t axis = 0; axis < own.size(); ++axis)
      strides[(argument == 0 ? node.left : node.right)[axis]] = own[axis];
    read.strides.assign(strides.begin(), strides.begin() + rank);
    read.dropped_strides.assign(strides.begin() + rank, strides.end());
    read.dropped_extents.assign(loops.begin() + rank, loops.end());
  } else if (is_elementwise(node.op)) {
    read.strides.resize(node.shape.size());  // a scalar has none
  }
  return read;
}

std::optional<Box> Reads::clip(const Node& concat, size_t argument, Box box) const {
  const int axis = concat.axes[0];
  const int64_t begin = std::max(box.corner[axis], start_in_concat(graph_, concat, argument));
  const int64_t end =
      std::min(box.corner[axis] + box.extents[axis], start_in_concat(graph_, concat, argument + 1));
  if (begin >= end) return std::nullopt;
  box.corner[axis] = begin;
  box.extents[axis] = end - begin;
  return box;
}

int64_t Reads::slice_of(const Node& node) const {
  const Numbers shape = values_of(graph_.nodes[node.args[0]].shape);
  const auto indices = static_cast<ptrdiff_t>(node.args.size() - first_index(node));
  return product_of({shape.begin() + indices, shape.end()});
}

int64_t Reads::granule_of(const Node& node) const {
  if (node.op == Op::Scatter) return node.count();
  if (node.op == Op::Gather) return slice_of(node);
  if (!works_on_lines(node)) return 1;
  const rules::Lines lines = lines_of(node, {0, node.count()});
  return lines.length * lines.stride;
}

Window Reads::demand_on(NodeId reader, size_t argument, Window window) const {
  const Node& node = graph_.nodes[reader];
  const Node& source = graph_.nodes[node.args[argument]];
  if (works_on_lines(node)) return window;
  if (is_indexed(node) && reads_densely(node, argument)) return {0, source.count()};
  if (node.op == Op::Gather) window = {window.begin / slice_of(node), window.end / slice_of(node)};
  if (node.op == Op::Scatter) window = {0, source.count()};

  const Read read = this->read(reader, argument);
  Window needed;
  for (const Box& full : boxes_of(values_of(is_indexed(node) ? source.shape : node.shape), window)) {
    const std::optional<Box> box = node.op == Op::Concat ? clip(node, argument, full) : full;
    if (!box) continue;
    const int64_t corner = read.offset + offset_of(box->corner, read.strides);
    needed = hull(needed, span_of(span_of({corner, corner + 1}, box->extents, read.strides),
                                  read.dropped_extents, read.dropped_strides));
  }
  return needed;
}

std::vector<Window> Reads::demand(const std::vector<Window>& outputs) const {
  std::vector<Window> windows(graph_.nodes.size());
  for (size_t k = 0; k < outputs.size(); ++k) {
    Window& window = windows[graph_.outputs[k].node];
    window = hull(window, outputs[k]);
  }
  for (auto id = static_cast<NodeId>(windows.size()); id-- > 0;) {
    Window& window = windows[id];
    if (window.empty()) continue;
    const Node& node = graph_.nodes[id];
    const int64_t granule = granule_of(node);
    window = {window.begin / granule * granule, rules::rounded_up_ratio(window.end, granule) * granule};
    for (size_t k = 0; k < node.args.size(); ++k) {
      Window& needed = windows[whole(node.args[k]).base];
      needed = hull(needed, demand_on(id, k, window));
    }
  }
  return windows;
}

rules::Lines lines_of(const Node& node, Window window) {
  const Numbers shape = values_of(node.shape);
  const int64_t length = shape[node.axes[0]];
  return {window.count() / length, length, dense_strides(shape)[node.axes[0]]};
}

}  // namespace stoker
