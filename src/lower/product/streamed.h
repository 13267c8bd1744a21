#pragma once

#include "lower/stage.h"

namespace stoker::lowering {

// Few rows: each weight goes from memory to a register, is unpacked there, and meets them in mma.sync.
Stage lower_streamed_product(const Context& context, const Job& job);

}  // namespace stoker::lowering
