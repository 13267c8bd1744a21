#pragma once

// The operands of a product. In a normal graph a Contract node has the shape [planes, rows, columns], and its
// arguments have the shapes [planes, rows, terms] and [planes, columns, terms].

#include <optional>

#include "graph/graph.h"
#include "lower/code/index.h"

namespace stoker::lowering {

// The 16-bit type that the tolerance rule lets a contraction's operands be rounded to, if there is one.
std::optional<DType> operand_type(const Graph& graph);

// A cast from real to real, which the tracer never makes, marks a tensor that is stored in that type.
bool is_narrowed(const Graph& graph, const Node& node);

// An operand as matrices with one dense axis, whose lines start on 16 bytes if its elements have 16 bits.
struct OperandLayout {
  NodeId source = -1;   // the first node behind any views
  bool across = false;  // the dense axis is that of the rows or columns, not of the terms
  Size offset, pitch;   // in elements
  Index plane;          // from the variable `plane`, in units of `plane_pitch`
  Size plane_pitch;
};

std::optional<OperandLayout> operand_layout(const Graph& graph, NodeId operand, Facts& facts);

}  // namespace stoker::lowering
