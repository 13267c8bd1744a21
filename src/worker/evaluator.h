#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "device/device_info.h"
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
  bool measured = true;  // false for the emulator's estimate
};

// Judges kernels for one graph on one device. Used from one thread.
class Evaluator {
 public:
  virtual ~Evaluator() = default;

  virtual const DeviceInfo& device() const = 0;

  // A full check draws its inputs from `seed`.
  virtual Verdict check(const Program& program, Depth depth, uint64_t seed) = 0;

  // Times the programs interleaved, so that drift of the clock hits all alike.
  virtual std::vector<Timing> time(const std::vector<const Program*>& programs,
                                   const TimingOptions& options) = 0;
};

}  // namespace stoker
