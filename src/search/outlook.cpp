#include "search/outlook.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace stoker {
namespace {

// The survey draws settings at random, and then around the best so far.
constexpr size_t kSpreadSettings = 128;
constexpr int kMostDraws = 4096;
constexpr int kClimbs = 384;
constexpr double kMeanClimberRank = 8;
constexpr double kChanceOfMore = 0.4;

constexpr double kFineScale = 0.05;  // in ln(time); beyond it, the scale turns logarithmic
constexpr double kRange = 4;
constexpr size_t kRememberedSettings = 4096;

// A design's author knows things that a prior does not, so a setting is expected to lose this much in
// ln(time) for each knob that is not as written, and for each further step of a size.
constexpr double kCostOfChange = 0.012;
constexpr double kCostOfStep = 0.01;

double cost_of_changes(const std::vector<Knob>& knobs, const Setting& setting) {
  double cost = 0;
  for (size_t i = 0; i < knobs.size(); ++i) {
    const std::vector<int64_t>& choices = knobs[i].choices;
    const auto steps = static_cast<double>(
        std::abs(std::ranges::find(choices, setting[i]) - std::ranges::find(choices, knobs[i].value)));
    if (steps > 0) cost += kCostOfChange + (choices.front() > 0 ? kCostOfStep * (steps - 1) : 0);
  }
  return cost;
}

}  // namespace

Outlook::Outlook(Prior prior, const KnobSpace& space) : prior_(std::move(prior)), knobs_(space.knobs()) {
  Random random(0);
  std::set<std::pair<double, Setting>> ranking;
  const auto survey = [&](const Setting& setting) {
    if (!space.is_valid(setting)) return;
    if (const std::optional<double> predicted = log_time(setting)) ranking.emplace(*predicted, setting);
  };
  survey(space.as_written());
  for (int i = 0; i < kMostDraws && ranking.size() < kSpreadSettings; ++i)
    if (const std::optional<Setting> setting = space.draw_uniformly(random)) survey(*setting);
  for (int i = 0; i < kClimbs && !ranking.empty(); ++i) {
    const size_t rank = draw_rank(kMeanClimberRank, ranking.size(), random);
    const auto climber = std::next(ranking.begin(), static_cast<ptrdiff_t>(rank));
    survey(space.shake(climber->second, kChanceOfMore, random));
  }
  if (!ranking.empty()) best_ = ranking.begin()->first;
  for (const auto& [predicted, setting] : ranking) leaders_.push_back(setting);
}

float Outlook::favour(const Setting& setting) const {
  const std::optional<double> predicted = log_time(setting);
  return predicted ? static_cast<float>(1 - std::asinh((*predicted - best_) / kFineScale) / kRange) : 0;
}

std::optional<double> Outlook::log_time(const Setting& setting) const {
  if (const auto found = remembered_.find(setting); found != remembered_.end()) return found->second;
  if (remembered_.size() >= kRememberedSettings) remembered_.clear();
  std::optional<double> predicted = prior_(setting);
  if (predicted) *predicted += cost_of_changes(knobs_, setting);
  return remembered_[setting] = predicted;
}

}  // namespace stoker
