#pragma once

#include "lower/stage.h"

namespace stoker::lowering {

// Merges a Scatter node's updates into its array, which an earlier stage fills with the first argument.
Stage lower_scatter(const Context& context, NodeId id);

}  // namespace stoker::lowering
