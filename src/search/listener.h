#pragma once

// What a search tells the outside while it runs.

#include <cstdint>
#include <optional>
#include <string>

#include "search/catalog.h"
#include "search/ledger.h"

namespace stoker {

// A kernel that has passed the full check.
struct Winner {
  KernelFile file;  // with its knobs set
  double time_us = 0;
  double start_us = 0;  // of the run's first checked kernel
  std::string checked;  // how, in words
};

// The names are part of `optimize --json`.
enum class Ending : uint8_t { Time, Candidates, Exhausted, Interrupted, Waiting, Floor, Stalled };

struct SearchStatus {
  Counts counts;                 // over the whole run
  int64_t resumed = 0;           // of its candidates, those that the journal already held
  ReplyTotals replies;           // over the whole run
  std::string model_failure;     // why the model is no longer asked
  std::optional<Ending> ending;  // set once no more candidates will be tried
  bool finished = false;         // the play-off is over too
};

// Called on the search's thread.
class Listener {
 public:
  virtual ~Listener() = default;

  // A new best kernel, or a new time for the last one.
  virtual void publish(const Winner& winner) = 0;

  // Every kernel that was published has since been refuted.
  virtual void withdraw() = 0;

  virtual void update(const SearchStatus& status) = 0;

  // For the user. It may quote a model or a compiler.
  virtual void note(const std::string& text) = 0;
};

}  // namespace stoker
