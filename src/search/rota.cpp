#include "search/rota.h"

#include <algorithm>
#include <cmath>

namespace stoker {
namespace {

// In ln(time). A kernel at the floor still gets a turn now and then, since the floor is soft. One that is far
// above it is more likely held back by its launch or its design than by a want of tuning.
constexpr double kLeastNeed = 0.05;
constexpr double kMostNeed = 1.5;

// A time this far under the floor shows that the floor is wrong, and nothing else.
constexpr double kBrokenFloorRatio = 0.7;
constexpr double kUnknownNeed = 0.3;

// At each turn the workers compute another spec's references.
constexpr double kShortestTurnSeconds = 3;
constexpr double kLongestTurnSeconds = 60;
constexpr double kTurnsForEach = 6;

}  // namespace

double need_of(std::optional<double> best_us, double floor_us) {
  if (!best_us) return kMostNeed;
  if (!(floor_us > 0) || *best_us < kBrokenFloorRatio * floor_us) return kUnknownNeed;
  return std::clamp(std::log(*best_us / floor_us), kLeastNeed, kMostNeed);
}

void Rota::join(size_t search) {
  const double position = is_empty() ? 0 : std::nextafter(positions_.at(next()), -INFINITY);
  positions_[search] = position;
}

size_t Rota::next() const {
  return std::ranges::min_element(positions_, {}, [](const auto& entry) { return entry.second; })->first;
}

void Rota::charge(size_t search, double seconds, double need) { positions_.at(search) += seconds / need; }

double turn_seconds(double seconds_allowed, size_t searches) {
  return std::clamp(seconds_allowed / (kTurnsForEach * static_cast<double>(searches)), kShortestTurnSeconds,
                    kLongestTurnSeconds);
}

}  // namespace stoker
