#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/random.h"
#include "search/knob_space.h"

namespace stoker {

// Learns which settings of one design are fast, as a sum of a weight for each knob's value and for each pair
// of values. It only says what to measure next, and judges nothing.
class CostModel {
 public:
  // `time_us` is 0 for a setting that failed, so that the model learns to keep away from its like.
  void observe(const Setting& setting, double time_us);

  // Of some valid settings near the fastest so far that are not `known`, the one that it thinks best. Nothing
  // if it finds none, or has seen too little.
  std::optional<Setting> guess(const KnobSpace& space, const std::function<bool(const Setting&)>& known,
                               Random& random);

  // The next guess learns them again.
  void release_weights();

 private:
  struct Sample {
    Setting setting;
    double time_us = 0;  // infinite for a failure
  };

  void train(Random& random);
  double merit(const std::vector<size_t>& features) const;

  std::vector<Sample> samples_;  // the fastest first
  std::vector<float> weights_;
  size_t unlearnt_ = 0;  // samples since the last training
};

}  // namespace stoker
