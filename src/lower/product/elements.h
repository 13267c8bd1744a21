#pragma once

#include <array>

#include "graph/graph.h"

namespace stoker::lowering {

// The narrowest types in which a product of these nodes' elements keeps within the tolerance rule. They are
// fp8 only if both nodes are fp8 inputs and `fp8` is set.
std::array<DType, 2> element_types(const Graph& graph, std::array<NodeId, 2> sources, bool fp8);

// Whether the node is mostly computed from an input of integers or of bytes, as quantised weights are.
bool is_packed(const Graph& graph, NodeId id);

// Whether the node is an input of that type.
bool is_input_of(const Graph& graph, NodeId id, DType dtype);

}  // namespace stoker::lowering
