#pragma once

#include <vector>

#include "graph/graph.h"

namespace stoker::lowering {

// A concatenation of more pieces is written piece by piece, not chosen from element by element.
constexpr size_t kMostInlinePieces = 4;

// Whether the node's elements cannot be computed one by one.
bool is_collective(const Node& node);

// Whether the node is a view that leaves every element in its place.
bool is_reshape(const Graph& graph, const Node& node);
NodeId skip_reshapes(const Graph& graph, NodeId id);

// For each node, whether its users read it from memory: the inputs, tables and collective nodes, and
// whatever would cost too much to compute again at each use.
std::vector<bool> find_cuts(const Graph& graph);

}  // namespace stoker::lowering
