#pragma once

// A GPU's hardware counters, through NVIDIA's Nsight Compute (`ncu`).

#include <string>
#include <string_view>
#include <vector>

#include "device/step_profile.h"
#include "verify/verdict.h"

namespace stoker {

// Runs `command`, which must run the program's plan once, under ncu. Gives the counters of its first
// launches, in order; none if ncu is not on $PATH, may not read them, or takes too long.
std::vector<Counters> read_counters(const Program& program, const std::vector<std::string>& command);

// The same, from what `ncu --csv --page raw` prints.
std::vector<Counters> parse_counters(std::string_view report);

}  // namespace stoker
