#pragma once

#include <vector>

#include "lower/stage.h"

namespace stoker::lowering {

// Divides the graph into stages, in the order in which they run. Outputs that can stand in for a node's
// array in the workspace take its place in the context.
std::vector<Stage> schedule(Context& context);

}  // namespace stoker::lowering
