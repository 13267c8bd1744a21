#pragma once

#include "lower/stage.h"

namespace stoker::lowering {

// Reductions whose results, not terms, lie together in memory. Where there are too few to fill the device,
// the terms are split among blocks, and a second kernel merges their results.
Stage lower_columns(const Context& context, const Job& job);

}  // namespace stoker::lowering
