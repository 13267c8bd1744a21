#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "search/auditor.h"
#include "search/cards.h"
#include "search/foresight.h"
#include "search/listener.h"
#include "search/model_setup.h"
#include "search/strategy.h"
#include "search/warm_start.h"

namespace stoker {

// Everything that is referred to must outlive the search.
struct SearchSetup {
  const Graph& graph;
  Compiler& compiler;
  Cards& cards;
  Journal& journal;
  Listener& listener;
  std::vector<KernelFile> starts;  // the first is the yardstick: the user's kernel, or the best guess
  std::optional<ModelSetup> model;
  Auditor* auditor = nullptr;
  uint64_t seed = 0;
  WarmStart warm_start;
  Strategy strategy = Strategy::Guided;
  Foresight foresight;
};

// The time by which the search ranks a candidate, for which a card has given `time_us`.
double ranking_time_us(const SearchSetup& setup, const Catalog& catalog, const Candidate& candidate,
                       double time_us);

struct SearchBudget {
  // The play-off should be over by then. Only the want of any checked kernel keeps the search going beyond.
  Instant deadline = Instant::max();
  int64_t candidates = std::numeric_limits<int64_t>::max();        // in the whole run
  double good_enough_us = 0;                                       // a champion this fast ends the search
  double stall_seconds = std::numeric_limits<double>::infinity();  // and so does this long with no new one
};

}  // namespace stoker
