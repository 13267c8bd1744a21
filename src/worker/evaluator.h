#pragma once

#include <cstdint>
#include <vector>

#include "device/device_info.h"
#include "device/step_profile.h"
#include "verify/timing.h"
#include "verify/verdict.h"

namespace stoker {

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

  // Each step of the plan, for a diagnosis; none if the program fails. Counters take seconds to read, and
  // come only from a worker that can read them.
  virtual std::vector<StepProfile> profile(const Program& /*program*/, bool /*with_counters*/) { return {}; }
};

}  // namespace stoker
