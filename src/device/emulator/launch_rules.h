#pragma once

// What a GPU's driver would refuse. Each function throws KernelFault (launch error).

#include "device/device.h"
#include "device/emulator/machine/launch.h"

namespace stoker::emulator {

// The cluster of the step, or else the one that the kernel declares.
std::optional<Triple> cluster_of(const KernelStep<int64_t>& step, const Kernel& kernel);

void check_shape(const Launch& launch, const DeviceInfo& card);

// The bytes of the kernel's parameters.
std::vector<uint8_t> pack_arguments(const KernelStep<int64_t>& step, const Kernel& kernel,
                                    const Bindings& bindings);

}  // namespace stoker::emulator
