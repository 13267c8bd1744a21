#include "search/cost_model.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace stoker {
namespace {

// These were chosen with replay_search; docs/search.md has its figures.
constexpr size_t kFewestSamples = 8;
constexpr size_t kStepsPerSample = 60;
constexpr double kLearningRate = 0.5;  // the share of a sample's error that one step removes
constexpr int kGuesses = 128;
constexpr double kNudgeShare = 0.3;
constexpr double kMeanLeaderRank = 5;
constexpr double kFarShare = 0.4;  // of the guesses; they redraw most knobs, and the others about two
constexpr double kFarChance = 0.9;
constexpr double kNearChance = 0.5;

constexpr size_t kWeights = size_t{1} << 13;  // hashed; twelve knobs of six values have 2,500 pairs

// The places of a setting's weights.
std::vector<size_t> features_of(const Setting& setting) {
  std::vector<uint64_t> keys;
  keys.reserve(setting.size());
  for (const int64_t value : setting) keys.push_back(scramble(scramble(keys.size() + 1) + value));
  std::vector<size_t> features;
  features.reserve(keys.size() * (keys.size() + 1) / 2);
  for (size_t i = 0; i < keys.size(); ++i)
    for (size_t j = 0; j <= i; ++j) features.push_back((keys[i] * (keys[j] | 1) >> 32) % kWeights);
  return features;
}

}  // namespace

void CostModel::observe(const Setting& setting, double time_us) {
  const Sample sample{.setting = setting, .time_us = time_us > 0 ? time_us : INFINITY};
  samples_.insert(std::ranges::upper_bound(samples_, sample.time_us, {}, &Sample::time_us), sample);
  ++unlearnt_;
}

std::optional<Setting> CostModel::guess(const KnobSpace& space,
                                        const std::function<bool(const Setting&)>& known, Random& random) {
  if (samples_.size() < kFewestSamples || std::isinf(samples_.front().time_us)) return std::nullopt;
  train(random);

  const auto best_of = [&](const auto& draw) -> std::optional<Setting> {
    std::vector<std::pair<double, Setting>> guesses;
    for (int i = 0; i < kGuesses; ++i)
      if (const Setting setting = draw(); !known(setting))
        guesses.emplace_back(merit(features_of(setting)), setting);
    // Conditions cost more to evaluate than the model does.
    std::ranges::sort(guesses, std::greater());
    const auto found =
        std::ranges::find_if(guesses, [&](const auto& one) { return space.is_valid(one.second); });
    return found == guesses.end() ? std::nullopt : std::optional(found->second);
  };

  // Coupled sizes must often move together, and the model has seen each of them do badly alone.
  if (random.uniform() < kNudgeShare)
    if (auto setting = best_of([&] { return space.nudge(samples_.front().setting, random); })) return setting;
  return best_of([&] {
    const auto rank = static_cast<size_t>(-kMeanLeaderRank * std::log(1 - random.uniform()));
    const double chance = random.uniform() < kFarShare ? kFarChance : kNearChance;
    return space.shake(samples_[rank % samples_.size()].setting, chance, random);
  });
}

void CostModel::release_weights() {
  weights_ = std::vector<float>();
  unlearnt_ = samples_.size();
}

// The target is the square of the speed, with the fastest as 1: that spends the fit on the good settings,
// and gives a failure a value.
void CostModel::train(Random& random) {
  weights_.resize(kWeights);
  for (size_t steps = std::exchange(unlearnt_, 0) * kStepsPerSample; steps > 0; --steps) {
    const Sample& sample = samples_[random.below(samples_.size())];
    const double speed = samples_.front().time_us / sample.time_us;
    const std::vector<size_t> features = features_of(sample.setting);
    const double error = speed * speed - merit(features);
    const auto change = static_cast<float>(kLearningRate * error / static_cast<double>(features.size()));
    for (const size_t feature : features) weights_[feature] += change;
  }
}

double CostModel::merit(const std::vector<size_t>& features) const {
  double sum = 0;
  for (const size_t feature : features) sum += weights_[feature];
  return sum;
}

}  // namespace stoker
