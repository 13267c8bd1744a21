#include "search/card_scales.h"

namespace stoker {
namespace {

constexpr double kLifeSeconds = 60;  // a card's speed drifts as it warms

}  // namespace

bool CardScales::is_only_card(const std::string& card) {
  const std::scoped_lock lock(mutex_);
  seen_.insert(card);
  return seen_.size() == 1;
}

std::optional<double> CardScales::find(const std::string& card, RowId incumbent) const {
  const std::scoped_lock lock(mutex_);
  const auto found = scales_.find(card);
  if (found == scales_.end() || found->second.incumbent != incumbent || now() > found->second.expiry)
    return std::nullopt;
  return found->second.value;
}

void CardScales::set(const std::string& card, RowId incumbent, double scale) {
  const std::scoped_lock lock(mutex_);
  scales_[card] = {.incumbent = incumbent, .value = scale, .expiry = deadline_after(kLifeSeconds)};
}

}  // namespace stoker
