#pragma once

#include <optional>

#include "graph/graph.h"

namespace stoker::lowering {

// The same function, with each attention that the kernels can take in the form of attention/form.h.
// Nothing if the graph has none.
std::optional<Graph> fuse_attention(const Graph& graph);

}  // namespace stoker::lowering
