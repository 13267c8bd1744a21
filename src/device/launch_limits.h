#pragma once

// What a device refuses to launch. A GPU would say so itself, in fewer words; the emulator would not.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compile/compiler.h"
#include "device/device_info.h"

namespace stoker {

struct LaunchProblem {
  int line = 0;  // of the step, in the kernel file
  std::string cause;
};

// Of a grid, block or cluster whose extents are within the limits.
int64_t volume(const std::vector<int64_t>& extents);

// The product of any number of extents, which cannot overflow; 1 for none.
double real_volume(const std::vector<int64_t>& extents);

// How many such blocks an SM holds at once.
int64_t blocks_per_sm(int64_t warps, int64_t shared_bytes, int registers, const DeviceInfo& device);

// The first step that the device cannot run. `resources` may be empty, for a check before the compile.
std::optional<LaunchProblem> find_launch_problem(const Launches& launches, const DeviceInfo& device,
                                                 const std::map<std::string, KernelResources>& resources);

}  // namespace stoker
