#pragma once

#include "verify/checker.h"
#include "verify/timing.h"

namespace stoker {

// Times kernels, and checks what the timed launches wrote. docs/timing.md says how.
class Timer {
 public:
  // The checker must outlive it.
  Timer(const Graph& graph, Checker& checker);

  std::vector<Timing> measure(const std::vector<const Program*>& programs, const TimingOptions& options);

  // The emulator's figure. It runs only a sample of the blocks, so no output is checked.
  Timing estimate(const Program& program);

 private:
  struct Contender;

  std::optional<Fault> load(Contender& contender, int warm_up_case);
  void sample(Contender& contender, int round);
  void explain_if_under_floor(const Program& program, Timing& timing);

  Checker& checker_;
  double floor_us_;
  double explained_us_;  // a kernel this fast has been found right
};

}  // namespace stoker
