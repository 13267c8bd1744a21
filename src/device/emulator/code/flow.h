#pragma once

#include "device/emulator/code/kernel.h"

namespace stoker::emulator {

// Marks the basic blocks, ranks the ops, and packs PTX's thousands of virtual registers into as few as
// liveness allows, so that a block's registers stay in the host's cache.
void analyze_flow(Kernel& kernel, int registers);

}  // namespace stoker::emulator
