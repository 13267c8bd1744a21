#pragma once

// The operands of a product: their types, and how they lie in memory.

#include <optional>

#include "graph/graph.h"
#include "lower/code/index.h"

namespace stoker::lowering {

// Whether a tensor is f64, and so all real arithmetic.
bool computes_in_f64(const Graph& graph);

// The 16-bit type of all float outputs, if they have one: any intermediate may be rounded to it.
std::optional<DType> narrow_result_type(const Graph& graph);

// The 16-bit type that the tolerance rule lets a contraction's operands be rounded to, if there is one.
std::optional<DType> operand_type(const Graph& graph);

// A cast of reals or bytes to their own type, which the tracer never makes, marks a copy of an operand.
// Unless the ProductTable says otherwise, it is kept in the type above.
bool is_narrowed(const Graph& graph, const Node& node);

// The largest of the inputs, tables and collective nodes from which the node is computed element by element.
std::optional<NodeId> largest_source(const Graph& graph, NodeId id);

// Whether the lines of an operand, and not its terms, lie side by side in its largest source.
bool lies_across(const Graph& graph, NodeId operand);

// The element [plane, line, term] of an operand.
Index element_of(const Shape& shape, const Index& line, const Index& term);

// Matrices with one dense axis, whose lines start on 16 bytes.
struct OperandLayout {
  NodeId source = -1;   // the first node behind any views
  bool across = false;  // the dense axis is that of the rows or columns, not of the terms
  Size offset, pitch;   // in elements
  Index plane;          // from the variable `plane`, in units of `plane_pitch`
  Size plane_pitch;
};

// Of a node of the shape [planes, lines, terms], whose elements have that size in memory.
std::optional<OperandLayout> operand_layout(const Graph& graph, NodeId operand, Facts& facts, int bytes = 2);

// The same for a view that is not in the graph, taken to have that shape.
std::optional<OperandLayout> view_layout(const Node& view, const Shape& shape, Facts& facts, int bytes = 2);

}  // namespace stoker::lowering
