#pragma once

// The statistics of timing, as pure functions. docs/timing.md gives the reasons.

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "device/launch_counts.h"
#include "verify/verdict.h"

namespace stoker {

enum class Effort : uint8_t {
  Quick,    // a few samples, to steer a search
  Careful,  // enough to tell kernels apart that differ by 1%
};

struct TimingOptions {
  Effort effort = Effort::Quick;
  double give_up_above_us = std::numeric_limits<double>::infinity();  // stop once it is surely slower
};

struct Timing {
  Verdict verdict;  // of the timed launches' outputs; the rest means nothing unless it passed
  double median_us = 0;
  double uncertainty_us = 0;  // the standard error of the median
  int samples = 0;
  bool measured = true;              // false for the emulator's estimate
  std::vector<LaunchCounts> counts;  // that the estimate rests on
};

// The median of one or more samples, and its uncertainty. The verdict is a pass.
Timing summarize(std::span<const double> samples_us);

// Whether more samples would add too little to be worth their time.
bool is_settled(std::span<const double> samples_us, Effort effort);

// Whether the samples so far show the median to be above the threshold.
bool is_surely_above(std::span<const double> samples_us, double threshold_us);

// Whether the challenger is faster by more than noise and drift can explain. Time the two together.
bool is_improvement(const Timing& challenger, const Timing& incumbent);

}  // namespace stoker
