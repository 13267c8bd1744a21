#include "lower/builder.h"

#include <fmt/core.h>

#include <algorithm>

namespace stoker::lowering {

NodeId Builder::add(Node node) {
  graph_.nodes.push_back(std::move(node));
  return static_cast<NodeId>(graph_.nodes.size()) - 1;
}

NodeId Builder::view(NodeId arg, Shape shape, Shape strides, Size offset) {
  return add({.op = Op::View,
              .type = graph_.nodes[arg].type,
              .shape = std::move(shape),
              .args = {arg},
              .size = std::move(offset),
              .strides = std::move(strides)});
}

NodeId Builder::reshape(NodeId arg, const Shape& shape) { return view(arg, shape, row_major_strides(shape)); }

NodeId Builder::permute(NodeId arg, const std::vector<int>& order) {
  if (std::ranges::is_sorted(order)) return arg;
  const Shape shape = shape_of(arg);
  return view(arg, reordered(shape, order), reordered(row_major_strides(shape), order));
}

NodeId Builder::apply(Op op, DType type, const Shape& shape, std::vector<NodeId> args) {
  return add({.op = op, .type = type, .shape = shape, .args = std::move(args)});
}

NodeId Builder::integer(const Size& value) {
  return add({.op = Op::Size, .type = DType::I64, .size = value});
}

NodeId Builder::iota(const Size& count) {
  return add({.op = Op::Iota, .type = DType::I64, .shape = {count}});
}

NodeId Builder::pad(NodeId arg, int axis, int64_t multiple) {
  Shape shape = shape_of(arg);
  Shape extra = shape;
  extra[axis] = (multiple - shape[axis].value() % multiple) % multiple;
  shape[axis] = shape[axis] + extra[axis];
  if (!shape[axis].is_number())
    graph_.conditions.push_back(fmt::format("({}) % {} == 0", shape[axis].text(), multiple));
  if (extra[axis] == 0) return arg;
  const NodeId padding = view(arg, extra, Shape(extra.size()));
  return add({.op = Op::Concat,
              .type = graph_.nodes[arg].type,
              .shape = shape,
              .args = {arg, padding},
              .axes = {axis}});
}

Node Builder::spread(NodeId operand, const std::vector<int>& loop_of_axis, const Shape& loops) const {
  Node source = graph_.nodes[operand];
  if (source.op != Op::View)
    source = {
        .op = Op::View, .type = source.type, .args = {operand}, .strides = row_major_strides(source.shape)};
  Shape strides(loops.size());
  for (size_t axis = 0; axis < loop_of_axis.size(); ++axis)
    strides[loop_of_axis[axis]] = source.strides[axis];
  source.shape = loops;
  source.strides = std::move(strides);
  return source;
}

Shape reordered(const Shape& sizes, const std::vector<int>& order) {
  Shape result;
  for (const int axis : order) result.push_back(sizes[axis]);
  return result;
}

std::vector<int> inverse_order(const std::vector<int>& order) {
  std::vector<int> back(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) back[order[axis]] = axis;
  return back;
}

}  // namespace stoker::lowering
