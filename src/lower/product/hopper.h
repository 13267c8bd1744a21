#pragma once

#include "lower/stage.h"

namespace stoker::lowering {

// wgmma on a ring of tensor copies, in resident blocks.
Stage lower_hopper_product(const Context& context, const Job& job);

}  // namespace stoker::lowering
