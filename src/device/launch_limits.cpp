#include "device/launch_limits.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace stoker {
namespace {

using Launch = KernelStep<int64_t>;
using Extents = std::array<int64_t, 3>;
using Problem = std::optional<std::string>;

// These hold from sm_80 to sm_90a.
constexpr Extents kMaxGrid{2147483647, 65535, 65535};
constexpr Extents kMaxBlock{1024, 1024, 64};
constexpr int64_t kMaxThreads = 1024;
constexpr int64_t kMaxClusterBlocks = 16;
constexpr int64_t kWarpSize = 32;
constexpr int64_t kReservedSharedBytes = 1024;  // for each resident block

// An SM has four register files, each warp lives in one, and registers are given out in units.
constexpr int64_t kRegisterFiles = 4;
constexpr int64_t kRegistersPerFile = 16384;
constexpr int64_t kRegisterUnit = 256;

constexpr int kHopper = 90;

int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

Problem outside(std::string_view name, const std::vector<int64_t>& extents, const Extents& most) {
  for (size_t axis = 0; axis < extents.size(); ++axis)
    if (extents[axis] < 1 || extents[axis] > most.at(axis))
      return fmt::format("the {} is [{}], and its {} must be from 1 to {}", name, fmt::join(extents, ", "),
                         "xyz"[axis], most.at(axis));
  return std::nullopt;
}

Problem shape_problem(const Launch& step) {
  if (Problem problem = outside("grid", step.grid, kMaxGrid)) return problem;
  if (Problem problem = outside("block", step.block, kMaxBlock)) return problem;
  if (volume(step.block) > kMaxThreads)
    return fmt::format("the block has {} threads, and the limit is {}", volume(step.block), kMaxThreads);
  return std::nullopt;
}

Problem cluster_problem(const Launch& step, const DeviceInfo& device) {
  if (step.cluster.empty()) return std::nullopt;
  if (device.capability() < kHopper) return fmt::format("clusters need sm_90 or later, not {}", device.arch);
  if (Problem problem =
          outside("cluster", step.cluster, {kMaxClusterBlocks, kMaxClusterBlocks, kMaxClusterBlocks}))
    return problem;
  if (volume(step.cluster) > kMaxClusterBlocks)
    return fmt::format("the cluster has {} blocks, and the limit is {}", volume(step.cluster),
                       kMaxClusterBlocks);
  for (size_t axis = 0; axis < step.grid.size(); ++axis)
    if (step.grid[axis] % step.cluster[axis] != 0)
      return fmt::format("the grid [{}] is not a multiple of the cluster [{}]", fmt::join(step.grid, ", "),
                         fmt::join(step.cluster, ", "));
  return std::nullopt;
}

// The rules of cuTensorMapEncodeTiled.
Problem tensor_map_problem(const TensorMap<int64_t>& map) {
  constexpr int64_t kAlignment = 16;
  if (map.offset % kAlignment != 0) return fmt::format("its offset {} is not a multiple of 16", map.offset);
  for (const int64_t dim : map.dims)
    if (dim < 1 || dim > int64_t{1} << 32) return fmt::format("its dim {} is not from 1 to 2^32", dim);
  for (const int64_t stride : map.strides)
    if (stride < 0 || stride >= int64_t{1} << 40 || stride % kAlignment != 0)
      return fmt::format("its stride {} is not a multiple of 16 bytes below 2^40", stride);
  for (const int64_t extent : map.box)
    if (extent < 1 || extent > 256) return fmt::format("its box's extent {} is not from 1 to 256", extent);
  const int64_t row_bytes = map.box.at(0) * dtype_bytes(map.dtype);
  if (row_bytes % kAlignment != 0)
    return fmt::format("its box's rows have {} bytes, not a multiple of 16", row_bytes);
  if (map.swizzle != 0 && row_bytes > map.swizzle)
    return fmt::format("its box's rows have {} bytes, more than the swizzle's {}", row_bytes, map.swizzle);
  return std::nullopt;
}

Problem argument_problem(const Launch& step, const DeviceInfo& device) {
  for (const Argument<int64_t>& argument : step.args) {
    const auto* map = std::get_if<TensorMap<int64_t>>(&argument);
    if (map == nullptr) continue;
    if (device.capability() < kHopper)
      return fmt::format("tensor maps need sm_90 or later, not {}", device.arch);
    if (const Problem problem = tensor_map_problem(*map))
      return fmt::format("the tensor map of '{}' is not valid: {}", map->of, *problem);
  }
  return std::nullopt;
}

int64_t warps_that_registers_allow(int registers) {
  const int64_t per_warp = ceil_div(std::max(registers, 1) * kWarpSize, kRegisterUnit) * kRegisterUnit;
  return kRegistersPerFile / per_warp * kRegisterFiles;
}

Problem resource_problem(const Launch& step, const KernelResources& used, const DeviceInfo& device) {
  const int64_t dynamic = step.shared.value_or(0);
  if (dynamic < 0 || dynamic > device.shared_bytes_per_block - used.static_shared_bytes)
    return fmt::format(
        "it asks for {} bytes of dynamic shared memory{}, and a block can have {} in all", dynamic,
        used.static_shared_bytes > 0 ? fmt::format(" beside {} static", used.static_shared_bytes) : "",
        device.shared_bytes_per_block);
  const int64_t warps = ceil_div(volume(step.block), kWarpSize);
  if (warps > warps_that_registers_allow(used.registers))
    return fmt::format(
        "{} threads of {} registers do not fit an SM; use __launch_bounds__, or a smaller block",
        volume(step.block), used.registers);
  const int64_t resident =
      blocks_per_sm(warps, dynamic + used.static_shared_bytes, used.registers, device) * device.sm_count;
  if (step.cooperative && volume(step.grid) > resident)
    return fmt::format(
        "a cooperative launch needs all its {} blocks resident, and the device holds at most {}",
        volume(step.grid), resident);
  return std::nullopt;
}

Problem step_problem(const Launch& step, const KernelResources& used, const DeviceInfo& device) {
  if (Problem problem = shape_problem(step)) return problem;
  if (Problem problem = cluster_problem(step, device)) return problem;
  if (Problem problem = argument_problem(step, device)) return problem;
  if (step.overlap && device.capability() < kHopper)
    return fmt::format("\"overlap\" needs sm_90 or later, not {}", device.arch);
  return resource_problem(step, used, device);
}

}  // namespace

int64_t volume(const std::vector<int64_t>& extents) { return extents[0] * extents[1] * extents[2]; }

double real_volume(const std::vector<int64_t>& extents) {
  double product = 1;
  for (const int64_t extent : extents) product *= static_cast<double>(extent);
  return product;
}

int64_t blocks_per_sm(int64_t warps, int64_t shared_bytes, int registers, const DeviceInfo& device) {
  const int64_t slots = device.capability() == 86 ? 16 : device.capability() == 89 ? 24 : 32;
  return std::min({slots, device.threads_per_sm / kWarpSize / warps,
                   warps_that_registers_allow(registers) / warps,
                   device.shared_bytes_per_sm / (shared_bytes + kReservedSharedBytes)});
}

std::optional<LaunchProblem> find_launch_problem(const Launches& launches, const DeviceInfo& device,
                                                 const std::map<std::string, KernelResources>& resources) {
  for (const Step<int64_t>& step : launches.steps) {
    const auto* launch = std::get_if<Launch>(&step);
    if (launch == nullptr) continue;
    const auto used = resources.find(launch->kernel);
    if (const Problem problem =
            step_problem(*launch, used == resources.end() ? KernelResources() : used->second, device))
      return LaunchProblem{launch->line, fmt::format("cannot launch {}: {}", launch->kernel, *problem)};
  }
  return std::nullopt;
}

}  // namespace stoker
