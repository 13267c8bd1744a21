#pragma once

#include <array>
#include <optional>
#include <vector>

#include "lower/builder.h"
#include "lower/code/index.h"

namespace stoker::lowering {

using Loops = std::vector<int>;

// A contraction as a nest of loops: first the axes of its result, then those that are summed over.
struct Contraction {
  Node result;                   // the Contract node; its arguments and their loops mean nothing here
  std::array<Node, 2> operands;  // views, not yet added, with an axis for each loop

  const Shape& extents() const { return operands[0].shape; }
  int rank() const { return static_cast<int>(result.shape.size()); }
  Loops term_loops() const;
  Size extent_of(const Loops& loops) const { return element_count(reordered(extents(), loops)); }

  // The loop becomes two, of which the second is the inner one.
  void split(int loop, const Size& outer, const Size& inner);
  // The result's shape follows, with its first `rank` loops.
  void reorder(const Loops& order, int rank);
};

// The contraction of a Contract node whose arguments are in the builder's graph.
Contraction contraction_of(const Builder& builder, const Node& node);

// Adds it as a Contract node.
NodeId add_contraction(Builder& builder, const Contraction& contraction);

// A view's position in its argument, from a variable for each axis.
Index position_in(const Node& view);

// The index's factor for each of those variables, unless it is not a sum of their multiples.
std::optional<Shape> steps_of(const Index& index, size_t axes);

// The coordinates of a row-major position.
std::vector<Index> coordinates_of(Index position, const Shape& shape, Facts& facts);

}  // namespace stoker::lowering
