#include "search/setup.h"

#include <cmath>

namespace stoker {
namespace {

std::optional<double> prediction_for(const Candidate& candidate) {
  const Prior& prior = candidate.design->cost_model.prior();
  return prior ? prior(candidate.setting) : std::nullopt;
}

}  // namespace

// A network knows which kernel is faster far better than how fast either is. So the first keeps the
// emulator's estimate, and the predictions only place the others beside it.
double ranking_time_us(const SearchSetup& setup, const Catalog& catalog, const Candidate& candidate,
                       double time_us) {
  if (!setup.cards.device().emulated || setup.foresight.ranked_by.empty()) return time_us;
  const Candidate* anchor = catalog.fastest();
  if (anchor == nullptr) return time_us;
  const std::optional<double> here = prediction_for(candidate);
  const std::optional<double> there = prediction_for(*anchor);
  return here && there ? anchor->time_us * std::exp(*here - *there) : time_us;
}

}  // namespace stoker
