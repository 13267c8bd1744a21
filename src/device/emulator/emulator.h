#pragma once

#include <cstdint>
#include <memory>

#include "device/device.h"

namespace stoker {

struct EmulatorOptions {
  int threads = 0;  // host threads; 0 takes every core
  bool detect_races = true;

  // A run of instructions goes to LLVM once warps have been through it this often. Compiling it takes about
  // as long as that many passes of the interpreter. With 0, LLVM gets all that it can take, at once.
  uint32_t compile_after = 30'000;

  // If set, each run adds the instructions that its threads have executed.
  int64_t* executed = nullptr;
};

// A device that runs PTX on the host as `card` would, and reports what a GPU hides.
//
// Memory is reserved lazily, so tensors at full dims cost only the pages that are touched.
//
// Device::time runs a sample of each launch's blocks (the first, the last, and some between) and scales up
// what it counts. It is quick at any dims and reports a bad address in those blocks, so it also serves as the
// check of a sample at full dims. It leaves the outputs incomplete.
std::unique_ptr<Device> make_emulator(DeviceInfo card, const EmulatorOptions& options = {});

}  // namespace stoker
