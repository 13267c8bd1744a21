#pragma once

// docs/search.md tells how the search works.

#include <cstdint>
#include <limits>
#include <optional>
#include <stop_token>
#include <vector>

#include "base/clock.h"
#include "search/auditor.h"
#include "search/judge.h"
#include "search/listener.h"
#include "search/model_setup.h"
#include "worker/evaluator.h"

namespace stoker {

// Everything that is referred to must outlive the search.
struct SearchSetup {
  const Graph& graph;
  Compiler& compiler;
  Judge& judge;
  Evaluator& evaluator;  // only times
  Journal& journal;
  Listener& listener;
  std::vector<KernelFile> starts;  // the first is the yardstick: the user's kernel, or the best guess
  std::optional<ModelSetup> model;
  Auditor* auditor = nullptr;
  uint64_t seed = 0;
};

struct SearchBudget {
  // The play-off should be over by then. Only the want of any checked kernel keeps the search going beyond.
  Instant deadline = Instant::max();
  int64_t candidates = std::numeric_limits<int64_t>::max();  // in the whole run
};

// Publishes each new best kernel to the listener. A stop skips the play-off, but waits for the call on the
// evaluator that is under way. Throws UserError if the plan of a start is broken, and EnvironmentError if no
// candidate passes.
void search(const SearchSetup& setup, const SearchBudget& budget, const std::stop_token& stop);

}  // namespace stoker
