#pragma once

#include "lower/stage.h"

namespace stoker::lowering {

// The methods for a graph that has attention: each of these with the best kernels for it, then the first with
// the others, and as it is.
std::vector<Method> with_attention(const std::vector<Method>& methods, const DeviceInfo& device);

// Computes the attention that is the frame's source, and the job's stores from its results.
Stage lower_attention(const Context& context, const Job& job);

}  // namespace stoker::lowering
