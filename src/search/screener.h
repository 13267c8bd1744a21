#pragma once

#include <optional>

#include "search/builder.h"
#include "search/card_scales.h"
#include "search/cards.h"
#include "search/jobs.h"

namespace stoker {

// What other kernels' times are held against: the champion, or before there is one the fastest candidate.
struct Incumbent {
  RowId id = 0;
  double time_us = 0;
  std::shared_ptr<const Program> program;
};

struct Screened {
  Build build;
  Screening screening;
  std::vector<LaunchCounts> counts;

  // Set where the incumbent failed as it was timed. The build has then not been screened.
  std::optional<std::pair<RowId, Verdict>> upset;
};

// Checks builds cheaply and times them quickly, each on whichever card is free.
class Screener {
 public:
  Screener(Cards& cards, CardScales& scales, uint64_t seed) : cards_(cards), scales_(scales), seed_(seed) {}

  int under_way() const { return under_way_; }

  // A timing ends early once it is surely above `limit_us`.
  void submit(Build build, double limit_us, std::optional<Incumbent> incumbent);

  // Nothing if none ends within that time, or it was interrupted.
  std::optional<Screened> take(double wait_seconds);

  // Ends the threads if they have nothing to do.
  void rest();

 private:
  struct Order {
    Build build;
    KernelFile file;
    double limit_us = 0;
    std::optional<Incumbent> incumbent;
  };

  std::optional<Screened> carry_out(const Order& order, const std::stop_token& stop) const;
  Screened screen(const Order& order, const Card& card) const;
  std::variant<double, Verdict> scale_of(const Card& card, const std::optional<Incumbent>& incumbent) const;

  Cards& cards_;
  CardScales& scales_;
  uint64_t seed_;
  int under_way_ = 0;
  std::optional<Jobs<std::optional<Screened>>> jobs_;  // last, so that its threads end before what they use
};

}  // namespace stoker
