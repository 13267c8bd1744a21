#pragma once

#include <map>
#include <string>

namespace stoker {

// What the emulator counted in a sample of a launch's blocks, scaled to the whole launch.
struct LaunchCounts {
  std::string kernel;
  double estimate_us = 0;
  double warp_instructions = 0;  // of PTX, without moves
  double global_bytes = 0;       // that lanes asked for
  double sector_bytes = 0;       // of the 32-byte sectors that each such access touched
  double shared_cycles = 0;
  double least_shared_cycles = 0;  // with no bank conflict
  double local_bytes = 0;
  std::map<std::string, double> rereads;  // by tensor: what all blocks read of it, over its size
};

}  // namespace stoker
