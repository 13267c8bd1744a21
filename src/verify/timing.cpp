#include "verify/timing.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace stoker {
namespace {

struct StoppingRule {
  size_t fewest_samples;
  size_t most_samples;
  double relative_uncertainty;  // enough, once there are the fewest samples
  double most_us;               // of the kernel's own time, so that a slow one costs few launches
  size_t fewest_slow_samples;   // even beyond that time
};

constexpr StoppingRule kQuick{5, 11, 0.005, 20e3, 1};
constexpr StoppingRule kCareful{41, 301, 0.001, 500e3, 5};

// Two loads of one binary can differ by a few tenths of a per cent however long they are sampled.
constexpr double kSmallestGain = 0.01;
constexpr double kStandardErrors = 3;

// The clock of a GPU's events ticks every 32 ns, so equal samples do not mean a perfect measurement.
constexpr double kClockTickUs = 0.032;

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// From the median absolute deviation, which an interrupted sample cannot inflate.
double standard_error(std::span<const double> samples, double median) {
  constexpr double kSigmaPerDeviation = 1.4826;  // both hold for normal noise
  constexpr double kMedianOverMean = 1.2533;
  constexpr size_t kFewestForSpread = 3;
  constexpr double kAssumedNoise = 0.02;

  std::vector<double> deviations;
  for (const double sample : samples) deviations.push_back(std::abs(sample - median));
  double sigma = std::max(kSigmaPerDeviation * median_of(deviations), kClockTickUs);
  if (samples.size() < kFewestForSpread) sigma = std::max(sigma, kAssumedNoise * median);
  return kMedianOverMean * sigma / std::sqrt(static_cast<double>(samples.size()));
}

}  // namespace

Timing summarize(std::span<const double> samples_us) {
  const double median = median_of({samples_us.begin(), samples_us.end()});
  return {.verdict = {.outcome = Outcome::Pass},
          .median_us = median,
          .uncertainty_us = standard_error(samples_us, median),
          .samples = static_cast<int>(samples_us.size())};
}

bool is_settled(std::span<const double> samples_us, Effort effort) {
  const StoppingRule& rule = effort == Effort::Quick ? kQuick : kCareful;
  if (samples_us.size() >= rule.most_samples) return true;
  const double spent_us = std::accumulate(samples_us.begin(), samples_us.end(), 0.0);
  if (spent_us >= rule.most_us && samples_us.size() >= rule.fewest_slow_samples) return true;
  if (samples_us.size() < rule.fewest_samples) return false;
  const Timing timing = summarize(samples_us);
  return timing.uncertainty_us <= rule.relative_uncertainty * timing.median_us;
}

bool is_surely_above(std::span<const double> samples_us, double threshold_us) {
  if (samples_us.empty()) return false;
  // Noise nearly always adds time, so go by the fastest sample; a lone one may have been disturbed.
  const double margin = samples_us.size() == 1 ? 2.0 : samples_us.size() == 2 ? 1.1 : 1.02;
  return std::ranges::min(samples_us) > margin * threshold_us;
}

bool is_improvement(const Timing& challenger, const Timing& incumbent) {
  if (!challenger.verdict.passed() || !incumbent.verdict.passed()) return false;
  const double noise = kStandardErrors * std::hypot(challenger.uncertainty_us, incumbent.uncertainty_us);
  return incumbent.median_us - challenger.median_us > std::max(noise, kSmallestGain * incumbent.median_us);
}

}  // namespace stoker
