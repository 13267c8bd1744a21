#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "base/clock.h"
#include "store/records.h"

namespace stoker {

// Two cards of one kind differ by more than many a gain. So once a run has seen a second card, a time counts
// only as a ratio to the incumbent's on the same card. A card's scale turns its times into the catalog's: it
// is the incumbent's time there over its time on the card. Any thread may call.
class CardScales {
 public:
  explicit CardScales(std::set<std::string> seen) : seen_(std::move(seen)) {}

  // Takes note of the card. True while the run has seen no other, so that its times stand as they are.
  bool is_only_card(const std::string& card);

  // Nothing if the incumbent has to be timed on that card first.
  std::optional<double> find(const std::string& card, RowId incumbent) const;
  void set(const std::string& card, RowId incumbent, double scale);

 private:
  struct Scale {
    RowId incumbent = 0;
    double value = 1;
    Instant expiry;
  };

  mutable std::mutex mutex_;
  std::set<std::string> seen_;
  std::map<std::string, Scale> scales_;
};

}  // namespace stoker
