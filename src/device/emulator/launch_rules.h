#pragma once

// Between a step of a plan and what its kernel declares. A disagreement is a KernelFault (launch error).

#include "device/device.h"
#include "device/emulator/machine/launch.h"

namespace stoker::emulator {

// Missing extents are 1.
Triple triple_of(const std::vector<int64_t>& values);

// The step, with the cluster that the kernel declares, if the card can run it.
KernelStep<int64_t> admitted_step(KernelStep<int64_t> step, const Kernel& kernel, int registers,
                                  const DeviceInfo& card);

// The bytes of the kernel's parameters.
std::vector<uint8_t> pack_arguments(const KernelStep<int64_t>& step, const Kernel& kernel,
                                    const Bindings& bindings);

}  // namespace stoker::emulator
