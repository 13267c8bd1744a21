#pragma once

#include "device/emulator/code/kernel.h"

namespace stoker::emulator {

// Marks the basic blocks, ranks the ops, and packs PTX's thousands of virtual registers (of the given widths)
// into as few as liveness allows, so that a block's registers stay in the host's cache.
void analyze_flow(Kernel& kernel, const std::vector<int>& register_bits);

}  // namespace stoker::emulator
