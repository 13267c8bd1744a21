#pragma once

#include <stop_token>

#include "search/builder.h"
#include "search/setup.h"

namespace stoker {

// Measures where the time goes in the kernels that a model may be asked to improve.
class Profiler {
 public:
  Profiler(Cards& cards, Catalog& catalog, const Builder& builder, std::stop_token stop);

  // Profiles one design's best candidate, if that is worth its time now.
  void tend(Instant deadline);

 private:
  bool affords_counters(Instant deadline) const;
  void profile(Candidate& candidate, bool with_counters);

  Cards& cards_;
  Catalog& catalog_;
  const Builder& builder_;
  std::stop_token stop_;
  Instant begin_ = now();
  double spent_seconds_ = 0;
  double counter_seconds_ = 4;  // what reading them takes: a guess, until that has been tried
};

}  // namespace stoker
