#pragma once

// docs/search.md tells how the search works.

#include <stop_token>

#include "search/chains.h"
#include "search/profiler.h"
#include "search/referee.h"
#include "search/rewriter.h"
#include "search/screener.h"
#include "search/setup.h"

namespace stoker {

// Publishes each new best kernel to the listener. Used from one thread.
class Search {
 public:
  // The setup must outlive it. Throws UserError if the plan of a start is broken.
  Search(const SearchSetup& setup, const SearchBudget& budget, std::stop_token stop);

  // Tries candidates until the search has an ending, and then returns true. One that takes turns with others
  // gives `turn_end`. It then also returns at that time if it has a checked kernel, and whenever it only
  // waits for a model. Its requests and compiles go on between turns.
  bool explore(std::optional<Instant> turn_end = std::nullopt);

  // Ends the requests and holds the play-off, which a stop skips. Throws EnvironmentError if no candidate has
  // passed, or the disk has filled.
  void conclude(Instant deadline);

  // How long that should take.
  double seconds_to_conclude() const;

  // As measured; nothing while there is no champion.
  std::optional<double> best_us() const { return referee_.champion_us(); }

 private:
  void run_until(std::optional<Instant> turn_end);
  void propose();
  std::optional<Screened> await_screened();
  void enter(Screened screened);
  void gather(double wait_seconds);

  std::optional<Ending> early_ending();
  std::optional<Ending> ending() const;
  bool is_turn_over(Instant turn_end) const;
  bool is_time_for_play_off() const;
  Instant timings_deadline(Instant deadline) const;

  int64_t room() const { return budget_.candidates - catalog_.size(); }
  int64_t unclaimed_room() const { return room() - (rewriter_ ? rewriter_->claim(budget_.candidates) : 0); }
  bool has_no_prospect() const { return catalog_.pending() == 0 && catalog_.fastest() == nullptr; }
  bool has_free_card() const;
  double limit_us(const Candidate& candidate) const;

  void report();
  void save_checkpoint();
  std::string why_nothing_passed() const;

  const SearchSetup& setup_;
  SearchBudget budget_;
  std::stop_token stop_;
  Instant begin_ = now();
  Instant last_checkpoint_ = now();
  Instant last_gain_ = now();  // moved on by the turns of others
  std::optional<Instant> paused_at_;
  const Candidate* last_champion_ = nullptr;

  Catalog catalog_;
  Random random_;
  Chains chains_;
  Builder builder_;
  CardScales scales_;
  Screener screener_;
  Referee referee_;
  Ledger ledger_;
  std::optional<Rewriter> rewriter_;
  std::optional<Profiler> profiler_;  // for a model, on a GPU
  SearchStatus status_;
};

}  // namespace stoker
