#pragma once

#include <vector>

#include "graph/graph.h"

namespace stoker::lowering {

// Appends nodes to a graph.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}

  NodeId add(Node node);
  NodeId view(NodeId arg, Shape shape, Shape strides, Size offset = 0);
  NodeId reshape(NodeId arg, const Shape& shape);
  NodeId permute(NodeId arg, const std::vector<int>& order);
  NodeId apply(Op op, DType type, const Shape& shape, std::vector<NodeId> args);
  NodeId integer(const Size& value);
  NodeId iota(const Size& count);

  // Lengthens an axis to a multiple, with elements of any value. The graph gains the condition for that.
  NodeId pad(NodeId arg, int axis, int64_t multiple);

  // A view, not yet added, of a contraction's operand with an axis for each loop.
  Node spread(NodeId operand, const std::vector<int>& loop_of_axis, const Shape& loops) const;

  Shape shape_of(NodeId id) const { return graph_.nodes[id].shape; }
  const Graph& graph() const { return graph_; }

 private:
  Graph& graph_;
};

Shape reordered(const Shape& sizes, const std::vector<int>& order);
std::vector<int> inverse_order(const std::vector<int>& order);

}  // namespace stoker::lowering
