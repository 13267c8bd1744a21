#pragma once

#include "lower/stage.h"

namespace stoker::lowering {

// mma.sync, or f32 arithmetic, on a ring of tiles that cp.async fills.
Stage lower_tiled_product(const Context& context, const Job& job);

}  // namespace stoker::lowering
