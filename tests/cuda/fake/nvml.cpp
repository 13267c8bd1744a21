// A stand-in for NVIDIA's management library. One process uses the fake driver's first card, and three its
// second.

#include <array>
#include <string_view>

namespace {

constexpr int kNotFound = 6;
std::array<unsigned, 2> processes{1, 3};

}  // namespace

extern "C" {

int nvmlInit_v2() { return 0; }

int nvmlDeviceGetHandleByUUID(const char* uuid, unsigned** gpu) {
  const std::string_view name = uuid;
  if (!name.starts_with("GPU-0")) return kNotFound;
  *gpu = &processes.at(name.starts_with("GPU-00") ? 0 : 1);
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(const unsigned* gpu, unsigned* count, void* /*processes*/) {
  *count = *gpu;
  return 0;
}
}
