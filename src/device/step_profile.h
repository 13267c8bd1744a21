#pragma once

#include <map>
#include <string>

namespace stoker {

// By the names that worker/counters.cpp gives them. Shares run from 0 to 1.
struct Counters {
  std::map<std::string, double> busy;    // each unit's share of its peak
  std::map<std::string, double> stalls;  // each cause's share of the time that warps are resident
  double memory_bytes = 0;               // moved between L2 and memory
};

// What a GPU showed of one step of a plan.
struct StepProfile {
  std::string kernel;  // empty for a step that clears memory
  double time_us = 0;  // that it adds to the steps before it
  Counters counters;   // empty where they were not read
};

}  // namespace stoker
