#include "device/cuda/driver.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "device/cuda/cuda_device.h"

namespace stoker::cuda {
namespace {

static_assert(CUDA_VERSION >= 12040, "stoker needs the headers of CUDA 12.4 or later");

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

NoGpuError too_old(std::string_view cause) {
  return NoGpuError{fmt::format("the NVIDIA driver is too old: {}. Install one for CUDA {} or later", cause,
                                version_text(CUDA_VERSION))};
}

template <class Function>
void find_function(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  if (function == nullptr) throw too_old(fmt::format("it lacks {}", name));
}

}  // namespace

std::string Driver::describe(CUresult result) const {
  const char* name = nullptr;
  const char* text = nullptr;
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS || cuGetErrorString(result, &text) != CUDA_SUCCESS)
    return fmt::format("CUDA error {}", static_cast<int>(result));
  return fmt::format("{} ({})", text, name);
}

void Driver::require(CUresult result, std::string_view action) const {
  if (result != CUDA_SUCCESS) throw EnvironmentError(fmt::format("cannot {}: {}", action, describe(result)));
}

Driver load_driver() {
  // Never closed: the driver leaves threads running.
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    throw NoGpuError(
        fmt::format("no NVIDIA driver was found ({}). Install one, or use --device cpu", dlerror()));

  Driver driver;
#define STOKER_QUOTE(name) #name
#define STOKER_FIND(name) find_function(library, STOKER_QUOTE(name), driver.name);
  STOKER_DRIVER_FUNCTIONS(STOKER_FIND)
#undef STOKER_FIND
#undef STOKER_QUOTE

  if (const CUresult result = driver.cuInit(0); result != CUDA_SUCCESS)
    throw NoGpuError(
        fmt::format("no GPU was found: {}. Look at nvidia-smi and CUDA_VISIBLE_DEVICES, or use --device cpu",
                    driver.describe(result)));

  int version = 0;
  driver.require(driver.cuDriverGetVersion(&version), "read the driver's version");
  driver.version = version_text(version);
  // Machine code runs on every driver of its major version.
  if (version / 1000 < CUDA_VERSION / 1000) throw too_old("it serves CUDA " + driver.version);
  return driver;
}

}  // namespace stoker::cuda
