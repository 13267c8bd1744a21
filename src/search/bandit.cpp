#include "search/bandit.h"

#include <algorithm>

namespace stoker {
namespace {

constexpr double kHope = 0.1;      // the gain that an untried arm is credited with
constexpr double kMostGain = 0.1;  // one leap from a poor start says little about the next request
constexpr double kMemory = 0.97;   // of a pull, for each later one

double usual_cost(const std::vector<Pull>& pulls) {
  double sum = 0;
  double count = 0;
  for (const Pull& pull : pulls) {
    sum += pull.cost;
    count += pull.cost > 0 ? 1 : 0;
  }
  return sum > 0 ? sum / count : 1;
}

double score(const Offer& offer, const std::vector<Pull>& pulls, double unit) {
  double gain = kHope;
  double cost = 1;
  double weight = 1;
  for (size_t i = pulls.size(); i-- > 0;) {
    const Pull& pull = pulls[i];
    if (pull.arm == offer.arm) {
      gain += weight * std::min(pull.gain, kMostGain);
      cost += weight * (pull.cost > 0 ? pull.cost / unit : 1);
    }
    weight *= kMemory;
  }
  return offer.weight * gain / cost;
}

}  // namespace

Arm choose_arm(const std::vector<Offer>& offers, const std::vector<Pull>& pulls) {
  const double unit = usual_cost(pulls);
  return std::ranges::max_element(offers, {}, [&](const Offer& offer) { return score(offer, pulls, unit); })
      ->arm;
}

}  // namespace stoker
