#include "device/cuda/properties.h"

#include <fmt/core.h>

#include <array>

#include "device/cuda/cuda_device.h"

namespace stoker::cuda {
namespace {

// The first architecture with instructions that later ones drop, which its `a` suffix turns on.
constexpr int kFirstSuffixedCapability = 90;

// A large copy's bytes read and written, and cuBLAS on random 16-bit data.
struct MeasuredCard {
  std::string_view name;
  double bytes_per_second;
  double matrix_operations_per_second;
};
constexpr std::array<MeasuredCard, 2> kMeasuredCards{{
    {"NVIDIA H100 80GB HBM3", 3.03e12, 800e12},
    {"NVIDIA H200", 4.3e12, 800e12},
}};

// For one SM, dense, on 16-bit operands.
int matrix_operations_per_cycle(int capability) {
  if (capability == 80) return 2048;
  if (capability == 90) return 4096;
  return capability / 10 == 10 ? 8192 : 1024;
}

int f32_operations_per_cycle(int capability) { return capability <= 80 ? 128 : 256; }

void use_measured_ceilings(DeviceInfo& info) {
  for (const MeasuredCard& card : kMeasuredCards) {
    if (card.name != info.name) continue;
    info.bytes_per_second = card.bytes_per_second;
    info.matrix_operations_per_second = card.matrix_operations_per_second;
  }
}

}  // namespace

int count_devices(const Driver& driver) {
  int count = 0;
  driver.require(driver.cuDeviceGetCount(&count), "count the GPUs");
  if (count == 0) throw NoGpuError("no GPU was found. Look at nvidia-smi, or use --device cpu");
  return count;
}

CUdevice device_at(const Driver& driver, int index) {
  const int count = count_devices(driver);
  if (index < 0 || index >= count)
    throw NoGpuError(fmt::format("there is no GPU cuda:{}; the last one is cuda:{}", index, count - 1));
  CUdevice device = 0;
  driver.require(driver.cuDeviceGet(&device, index), "open the GPU");
  return device;
}

DeviceInfo read_device_info(const Driver& driver, CUdevice device) {
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    driver.require(driver.cuDeviceGetAttribute(&value, which, device), "read the GPU's properties");
    return value;
  };
  std::array<char, 256> name{};
  driver.require(driver.cuDeviceGetName(name.data(), name.size() - 1, device), "read the GPU's name");
  size_t memory_bytes = 0;
  driver.require(driver.cuDeviceTotalMem(&memory_bytes, device), "read the GPU's memory size");

  const int capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                         attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  const int sm_count = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  // Clocks are in kHz, the bus is in bits, and memory moves data twice a cycle.
  const double sm_cycles_per_second = 1e3 * attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) * sm_count;
  const double transfers_per_second = 2e3 * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
  DeviceInfo info{
      .name = name.data(),
      .arch = fmt::format("sm_{}{}", capability, capability >= kFirstSuffixedCapability ? "a" : ""),
      .sm_count = sm_count,
      .memory_bytes = static_cast<int64_t>(memory_bytes),
      .l2_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
      .shared_bytes_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
      .shared_bytes_per_sm = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
      .threads_per_sm = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
      .bytes_per_second = transfers_per_second * attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8,
      .matrix_operations_per_second = sm_cycles_per_second * matrix_operations_per_cycle(capability),
      .f32_operations_per_second = sm_cycles_per_second * f32_operations_per_cycle(capability)};
  use_measured_ceilings(info);
  return info;
}

std::string read_uuid(const Driver& driver, CUdevice device) {
  CUuuid uuid{};
  driver.require(driver.cuDeviceGetUuid(&uuid, device), "read the GPU's UUID");
  std::string text = "GPU";
  for (size_t i = 0; i < sizeof uuid.bytes; ++i) {
    const bool opens_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
    text += fmt::format("{}{:02x}", opens_group ? "-" : "", static_cast<uint8_t>(uuid.bytes[i]));
  }
  return text;
}

bool runs_code_for(const DeviceInfo& device, const std::string& arch) {
  const int built = DeviceInfo{.arch = arch}.capability();
  const int own = device.capability();
  return arch.ends_with('a') ? built == own : built / 10 == own / 10 && built <= own;
}

}  // namespace stoker::cuda
