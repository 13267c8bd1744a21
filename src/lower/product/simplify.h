#pragma once

#include "graph/graph.h"

namespace stoker::lowering {

// The same function, with the spelling taken out of its contractions:
// - an operand is one view of its source, if finer loops allow that, as they do for windows that are
// reshaped;
// - an input's scale that is the same for all terms is applied to the result;
// - a sum of products that differ only in their offsets is one contraction.
Graph simplify_contractions(const Graph& graph);

}  // namespace stoker::lowering
