#include "device/cuda/neighbours.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace stoker {
namespace {

// NVML's header is in neither the driver nor the wheels. Each call returns 0 for success.
struct Nvml {
  using Gpu = void*;
  using Process = std::array<uint64_t, 3>;  // nvmlProcessInfo_t, which is only counted

  int (*find_gpu)(const char* uuid, Gpu* gpu) = nullptr;
  int (*list_processes)(Gpu gpu, unsigned* count, Process* processes) = nullptr;
};

template <class Function>
bool find_function(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr;
}

// Never closed, like the driver.
Nvml load_nvml() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  Nvml nvml;
  int (*initialize)() = nullptr;
  const bool works = library != nullptr && find_function(library, "nvmlInit_v2", initialize) &&
                     find_function(library, "nvmlDeviceGetHandleByUUID", nvml.find_gpu) &&
                     find_function(library, "nvmlDeviceGetComputeRunningProcesses_v3", nvml.list_processes) &&
                     initialize() == 0;
  return works ? nvml : Nvml();
}

}  // namespace

// Process ids would say nothing: inside a container they are the host's.
int count_other_programs(const std::string& uuid) {
  constexpr unsigned kMostProcesses = 1024;
  static const Nvml nvml = load_nvml();
  Nvml::Gpu gpu = nullptr;
  unsigned count = kMostProcesses;
  std::vector<Nvml::Process> processes(count);
  if (nvml.find_gpu == nullptr || nvml.find_gpu(uuid.c_str(), &gpu) != 0 ||
      nvml.list_processes(gpu, &count, processes.data()) != 0)
    return 0;
  return std::max(0, static_cast<int>(count) - 1);
}

}  // namespace stoker
