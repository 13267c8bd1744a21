#pragma once

#include "lower/stage.h"

namespace stoker::lowering {

// Computes a Contract node with wgmma and tensor copies, and the job's stores from its results.
Stage lower_hopper_product(const Context& context, const Job& job, NodeId product);

}  // namespace stoker::lowering
