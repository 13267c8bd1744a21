#pragma once

#include <variant>

#include "compile/compiler.h"
#include "device/device_info.h"
#include "verify/verdict.h"

namespace stoker {

// Takes a kernel file to where a device can run it: resolves its plan at the graph's dims, compiles it, and
// holds its launches to the device's limits. A Verdict says why it cannot run. Any number of threads may
// call at once. Throws UserError if the plan is broken, or one of its conditions is false.
std::variant<Program, Verdict> build_program(const KernelFile& file, const Graph& graph,
                                             const DeviceInfo& device, Compiler& compiler);

}  // namespace stoker
