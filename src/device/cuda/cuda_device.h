#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "device/device.h"

namespace stoker {

// The machine has no GPU that would do, as opposed to one that fails.
class NoGpuError : public EnvironmentError {
 public:
  using EnvironmentError::EnvironmentError;
};

struct CudaSystem {
  std::string driver_version;       // the newest CUDA that it serves: "13.0"
  std::vector<DeviceInfo> devices;  // at least one
};

// Makes no context. Throws EnvironmentError, with the cure, if there is no driver or no GPU.
CudaSystem find_cuda_devices();

// The GPU of that index or, with none, the first that runs code built for `arch`. Its info() names `arch`, or
// the GPU's own where `arch` is empty. It must outlive its allocations and modules. Throws EnvironmentError.
std::unique_ptr<Device> make_cuda_device(std::optional<int> index, const std::string& arch);

// That GPU's UUID, as `nvidia-smi -L` prints it.
std::string cuda_device_uuid(std::optional<int> index, const std::string& arch);

}  // namespace stoker
