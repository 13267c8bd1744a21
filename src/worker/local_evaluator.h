#pragma once

#include <memory>

#include "device/device.h"
#include "worker/evaluator.h"

namespace stoker {

// Checks and times kernels in this process. The compiler builds the reference's own kernels for a GPU. Both
// it and the device must outlive the result, which is of no use once the device is not usable().
// Throws UserError, here or at the first check, if the graph's tensors are too large for the device.
std::unique_ptr<Evaluator> make_local_evaluator(const Graph& graph, Device& device, Compiler& compiler);

}  // namespace stoker
