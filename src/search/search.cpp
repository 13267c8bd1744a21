#include "search/search.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "search/chains.h"
#include "search/referee.h"
#include "search/rewriter.h"

namespace stoker {
namespace {

constexpr double kPollSeconds = 0.02;  // for a reply, a stop or the deadline, while nothing is compiled
constexpr double kCheckpointSeconds = 5;
constexpr double kPlayOffMargin = 1.3;
constexpr double kMostPlayOffShare = 0.4;  // of the time
constexpr double kMostAuditShare = 0.15;
constexpr double kLeastPlayOffShare = 0.15;

class Search {
 public:
  Search(const SearchSetup& setup, const SearchBudget& budget)
      : setup_(setup),
        budget_(budget),
        catalog_(setup.journal, setup.graph, setup.evaluator.device()),
        random_(setup.seed + static_cast<uint64_t>(catalog_.size())),
        chains_(catalog_, chains_for(setup.compiler.parallelism()), setup.journal.checkpoint().chains,
                random_.bits()),
        builder_(setup.graph, setup.evaluator.device(), setup.compiler, setup.evaluator.device().emulated),
        referee_(setup, catalog_, builder_),
        ledger_(setup.journal),
        status_{.resumed = catalog_.size()} {
    if (setup.model)
      rewriter_.emplace(*setup.model, catalog_, builder_, ledger_, setup.listener, random_.bits());
  }

  void run(const std::stop_token& stop) {
    for (const KernelFile& file : setup_.starts)
      if (catalog_.find_design(file) == nullptr) catalog_.add_design(file, Move::Start);
    while (true) {
      referee_.tend_audit();
      propose();
      status_.ending = ending(stop);
      report();
      if (status_.ending) break;
      if (referee_.hold_match()) continue;
      if (const std::optional<Build> build = builder_.take(kPollSeconds)) screen(*build);
      if (seconds_since(last_checkpoint_) > kCheckpointSeconds) save_checkpoint();
    }
    builder_.stop();
    if (rewriter_) rewriter_->conclude(stop.stop_requested() ? 0 : room());
    save_checkpoint();
    report();

    referee_.play_off({.timings = timings_deadline(), .audit = budget_.deadline}, stop);
    if (referee_.champion() == nullptr && !stop.stop_requested() && status_.ending != Ending::Waiting)
      throw EnvironmentError(why_nothing_passed());
    status_.finished = true;
    report();
  }

 private:
  int64_t room() const { return budget_.candidates - catalog_.size(); }

  int64_t unclaimed_room() const { return room() - (rewriter_ ? rewriter_->claim(budget_.candidates) : 0); }
  bool has_no_prospect() const { return catalog_.pending() == 0 && catalog_.fastest() == nullptr; }

  void propose() {
    for (Design& design : catalog_.designs())
      if (design.opening() == nullptr && (has_no_prospect() ? room() : unclaimed_room()) > 0)
        catalog_.open(design);
    if (rewriter_) rewriter_->read_replies(room());
    // Chains that set out from whichever design was compiled first would spend their first steps on it.
    if (referee_.champion() != nullptr || has_no_prospect()) {
      if (rewriter_) rewriter_->ask(room());
      chains_.advance(has_no_prospect() ? room() : unclaimed_room());
    }
    for (Candidate* candidate : catalog_.take_unbuilt()) builder_.submit(*candidate);
  }

  std::optional<Ending> ending(const std::stop_token& stop) const {
    if (stop.stop_requested()) return Ending::Interrupted;
    if (referee_.champion() == nullptr && catalog_.fastest() != nullptr) return std::nullopt;
    if (referee_.champion() != nullptr && is_time_for_play_off()) return Ending::Time;
    if (catalog_.pending() > 0) return std::nullopt;
    if (rewriter_ && now() >= budget_.deadline) return Ending::Time;
    if (room() <= 0) return Ending::Candidates;
    if (!rewriter_ || rewriter_->is_spent()) return Ending::Exhausted;
    return setup_.model->batch ? std::optional(Ending::Waiting) : std::nullopt;
  }

  // The winner's audit comes after its timings.
  Instant timings_deadline() const {
    const std::chrono::duration<double> audit(referee_.audit_seconds());
    return budget_.deadline -
           std::chrono::duration_cast<Instant::duration>(
               std::min<std::chrono::duration<double>>(audit, kMostAuditShare * (budget_.deadline - begin_)));
  }

  bool is_time_for_play_off() const {
    const double allowed_seconds = std::chrono::duration<double>(timings_deadline() - begin_).count();
    // A reply that is paid for comes before the last per cent of the play-off.
    const double share = rewriter_ && rewriter_->is_screening() ? kLeastPlayOffShare : kMostPlayOffShare;
    const double reserve_seconds =
        std::min(kPlayOffMargin * referee_.play_off_seconds(), share * allowed_seconds);
    return seconds_since(begin_) >= allowed_seconds - reserve_seconds;
  }

  void screen(const Build& build) {
    Candidate& candidate = *build.candidate;
    catalog_.finish(candidate, measure(build));
    builder_.keep(build, catalog_);
    if (&candidate != candidate.design->opening()) return;

    // A model's kernel is worth a full check at once: it gets its repair, and no tuning is spent on it.
    if (candidate.design->move != Move::Start) {
      referee_.verify(candidate.original());
    } else if (!candidate.passed()) {
      setup_.listener.note(fmt::format("{} is refused ({}): {}", describe(candidate), candidate.failure,
                                       candidate.design->first_failure));
    }
  }

  Screening measure(const Build& build) {
    if (!build.program) return {.failure = build.failure};
    Screening screening{.fingerprint = build.fingerprint};
    if (catalog_.has_fingerprint(build.fingerprint)) return screening;

    Timing timing{
        .verdict = setup_.judge.judge(build.candidate->file(), *build.program, Depth::Screen, setup_.seed)};
    if (timing.verdict.passed())
      timing =
          setup_.evaluator.time({build.program.get()}, {.give_up_above_us = limit_us(*build.candidate)})[0];
    if (!timing.verdict.passed()) screening.failure = failure_of(timing.verdict);
    screening.time_us = timing.median_us;
    Design& design = *build.candidate->design;
    if (!timing.counts.empty() && (design.best == nullptr || timing.median_us < design.best->time_us))
      design.counted = {.setting = build.candidate->setting, .launches = std::move(timing.counts)};
    return screening;
  }

  // Above this time the candidate is neither accepted by a chain nor its design's best.
  double limit_us(const Candidate& candidate) const {
    const Candidate* best = candidate.design->best;
    return best == nullptr ? INFINITY : std::max(best->time_us, chains_.limit_us(candidate));
  }

  void report() {
    status_.counts = catalog_.counts();
    status_.replies = ledger_.totals();
    if (rewriter_) status_.model_failure = rewriter_->failure();
    setup_.listener.update(status_);
  }

  void save_checkpoint() {
    catalog_.save_checkpoint(chains_.positions());
    last_checkpoint_ = now();
  }

  std::string why_nothing_passed() const {
    std::string message =
        fmt::format("no kernel passed the check, of {} tried", catalog_.counts().candidates);
    for (const Design& design : catalog_.designs())
      if (const Candidate* opening = design.opening(); opening != nullptr && !opening->failure.empty())
        message += fmt::format("; {}: {}", design.file.origin, opening->failure);
    return message;
  }

  const SearchSetup& setup_;
  SearchBudget budget_;
  Instant begin_ = now();
  Instant last_checkpoint_ = now();
  Catalog catalog_;
  Random random_;
  Chains chains_;
  Builder builder_;
  Referee referee_;
  Ledger ledger_;
  std::optional<Rewriter> rewriter_;
  SearchStatus status_;
};

}  // namespace

void search(const SearchSetup& setup, const SearchBudget& budget, const std::stop_token& stop) {
  Search(setup, budget).run(stop);
}

}  // namespace stoker
