#pragma once

#include <string>

#include "device/emulator/code/kernel.h"

namespace stoker::emulator {

// Ops from `begin` up to `end`, in one basic block, that only compute.
struct Run {
  int begin = 0;
  int end = 0;
};

// The runs of instructions that `translate` knows, of at least that length.
std::vector<Run> find_runs(const Kernel& kernel, int shortest);

// An LLVM module. For each run it has a function `void run_BEGIN(Lanes* registers, Mask lanes)`, which leaves
// in every live register the same bits as the interpreter does.
std::string translate(const Kernel& kernel, const std::vector<Run>& runs);

}  // namespace stoker::emulator
