#pragma once

// docs/cost-model.md tells how it works, and how well.

#include <functional>
#include <optional>
#include <vector>

#include "base/random.h"
#include "search/gaussian_process.h"
#include "search/knob_features.h"
#include "search/knob_space.h"
#include "search/outlook.h"

namespace stoker {

// Learns which settings of one design are fast from that design's own timings. It only says what to measure
// next, and judges nothing. Every call must be about the same space.
class CostModel {
 public:
  using Known = std::function<bool(const Setting&)>;

  // It learns from this many timings at a time, which bounds the cost of a guess.
  static constexpr size_t kCapacity = 128;

  // Guesses begin where the prior points, and follow it for as long as the timings bear it out.
  void believe(Prior prior);
  const Prior& prior() const { return prior_; }

  // The setting as written was chosen for this very shape, so the fastest are likely to lie next to it.
  void trust_start() { trusts_start_ = true; }

  // The setting is being measured. Until it is observed, guesses look elsewhere.
  void expect(const Setting& setting);

  // `time_us` is 0 for a setting that failed. It replaces any earlier result of that setting.
  void observe(const Setting& setting, double time_us);

  // The valid setting, of those not `known`, from which it expects the most. Nothing if it finds none.
  std::optional<Setting> guess(const KnobSpace& space, const Known& known, Random& random);

  // Higher for a setting that seemed faster at the latest guess; the timings had a deviation of about 1 on
  // this scale. It is 0 everywhere until something has been learnt.
  double merit(const Setting& setting) const;

  // Frees all but the timings. The next guesses learn from them again.
  void release_fit();

 private:
  struct Sample {
    Setting setting;
    double time_us = 0;  // infinite for a failure
    size_t number = 0;   // in the order of arrival
  };

  struct Fit {
    KnobFeatures features;
    GaussianProcess process;
    std::vector<Setting> runners_up;  // at the latest guess; the next one goes on from them
  };

  std::optional<Setting> near_best(const KnobSpace& space, const Known& known, Random& random) const;
  std::optional<Setting> loneliest(const KnobSpace& space, const Known& known, Random& random) const;
  std::optional<Setting> most_favoured(const KnobSpace& space, const Known& known) const;
  std::vector<Point> tried_points(const KnobFeatures& features) const;
  Point point_of(const Setting& setting) const;
  std::vector<const Sample*> training_set() const;
  void train(const KnobSpace& space);
  std::optional<Setting> most_promising(const KnobSpace& space, const Known& known, Random& random);

  std::vector<Sample> samples_;  // the fastest first
  std::vector<Setting> pending_;
  size_t arrivals_ = 0;
  bool trusts_start_ = false;
  Prior prior_;
  std::optional<Outlook> outlook_;  // of the prior, from the first guess on
  std::optional<Fit> fit_;
};

}  // namespace stoker
