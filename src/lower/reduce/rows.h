#pragma once

#include "lower/stage.h"

namespace stoker::lowering {

// Reductions whose terms lie together in memory, and what is computed from them. A team of threads makes
// one or more passes over a row. In the frame SplitRows, a second kernel merges the results of several.
Stage lower_rows(const Context& context, const Job& job);

}  // namespace stoker::lowering
