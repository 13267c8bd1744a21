#pragma once

#include <string>

#include "device/cuda/driver.h"
#include "device/device_info.h"

namespace stoker::cuda {

int count_devices(const Driver& driver);

// Throws NoGpuError if there is no GPU of that index.
CUdevice device_at(const Driver& driver, int index);

// Its `arch` is the one that gives kernels all that the GPU has: sm_90a rather than sm_90.
DeviceInfo read_device_info(const Driver& driver, CUdevice device);

// "GPU-8f6c2a10-...".
std::string read_uuid(const Driver& driver, CUdevice device);

// Whether the GPU runs machine code that was built for `arch`.
bool runs_code_for(const DeviceInfo& device, const std::string& arch);

}  // namespace stoker::cuda
