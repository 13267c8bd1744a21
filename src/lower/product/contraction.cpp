#include "lower/product/contraction.h"

#include <numeric>
#include <string>

namespace stoker::lowering {
namespace {

std::string variable_name(size_t axis) { return "i" + std::to_string(axis); }

}  // namespace

Loops Contraction::term_loops() const {
  Loops loops(extents().size() - result.shape.size());
  std::iota(loops.begin(), loops.end(), rank());
  return loops;
}

void Contraction::split(int loop, const Size& outer, const Size& inner) {
  for (Node& view : operands) {
    view.shape[loop] = inner;
    view.shape.insert(view.shape.begin() + loop, outer);
    view.strides.insert(view.strides.begin() + loop, view.strides[loop] * inner);
  }
  if (loop < rank()) result.shape.assign(extents().begin(), extents().begin() + rank() + 1);
}

void Contraction::reorder(const Loops& order, int rank) {
  for (Node& view : operands) {
    view.shape = reordered(view.shape, order);
    view.strides = reordered(view.strides, order);
  }
  result.shape.assign(extents().begin(), extents().begin() + rank);
}

Contraction contraction_of(const Builder& builder, const Node& node) {
  const Shape loops = contraction_loops(builder.graph(), node);
  return {node,
          {builder.spread(node.args[0], node.left, loops), builder.spread(node.args[1], node.right, loops)}};
}

NodeId add_contraction(Builder& builder, const Contraction& contraction) {
  Node node = contraction.result;
  node.args = {builder.add(contraction.operands[0]), builder.add(contraction.operands[1])};
  node.left.resize(contraction.extents().size());
  std::iota(node.left.begin(), node.left.end(), 0);
  node.right = node.left;
  return builder.add(std::move(node));
}

Index position_in(const Node& view) {
  Index position(view.size);
  for (size_t axis = 0; axis < view.shape.size(); ++axis)
    position =
        position + Index::variable(variable_name(axis), view.shape[axis], Level::Vector) * view.strides[axis];
  return position;
}

std::optional<Shape> steps_of(const Index& index, size_t axes) {
  Shape steps;
  for (size_t axis = 0; axis < axes; ++axis) {
    const std::optional<Size> step = index.stride(variable_name(axis));
    if (!step) return std::nullopt;
    steps.push_back(*step);
  }
  return steps;
}

std::vector<Index> coordinates_of(Index position, const Shape& shape, Facts& facts) {
  std::vector<Index> coordinates(shape.size());
  for (auto axis = std::ssize(shape); axis-- > 0;)
    std::tie(position, coordinates[axis]) =
        position.divide(shape[axis], element_count(Shape(shape.begin(), shape.begin() + axis)), facts);
  return coordinates;
}

}  // namespace stoker::lowering
