#include "search/search.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "lower/lower.h"
#include "search/promise.h"
#include "worker/errors.h"

namespace stoker {
namespace {

constexpr double kPollSeconds = 0.02;        // for a reply, a stop or the deadline, while nothing is compiled
constexpr double kBuildPollSeconds = 0.002;  // while some cards work and others wait for a build
constexpr double kHandOverSeconds = 2;       // for the screens that are under way as a turn ends
constexpr double kCheckpointSeconds = 1;
constexpr double kPlayOffMargin = 1.3;
constexpr double kMostPlayOffShare = 0.4;  // of the time
constexpr double kMostAuditShare = 0.15;
constexpr double kLeastPlayOffShare = 0.15;

// An interruption leaves the catalog and the journal as they were before the call on the card.
template <class Work>
void until_interrupted(Work work) {
  try {
    work();
  } catch (const Interrupted&) {
    return;
  }
}

// Predictions do not compare with estimates, or with those of other weights: they are from another device.
DeviceInfo device_in_journal(const SearchSetup& setup) {
  DeviceInfo device = setup.cards.device();
  if (!setup.foresight.ranked_by.empty()) device.name += " by the weights " + setup.foresight.ranked_by;
  return device;
}

}  // namespace

Search::Search(const SearchSetup& setup, const SearchBudget& budget, std::stop_token stop)
    : setup_(setup),
      budget_(budget),
      stop_(std::move(stop)),
      catalog_(setup.journal, setup.graph, device_in_journal(setup)),
      random_(setup.seed + static_cast<uint64_t>(catalog_.size())),
      chains_(catalog_, chains_for(setup.compiler.parallelism()) + setup.cards.size() - 1,
              setup.journal.checkpoint().chains, random_.bits(), setup.strategy),
      builder_(setup.graph, setup.cards.device(), setup.compiler,
               setup.cards.device().emulated && setup.cards.size() == 1),
      scales_(catalog_.earlier_cards()),
      screener_(setup.cards, scales_, setup.seed),
      referee_(setup, catalog_, builder_, scales_),
      ledger_(setup.journal),
      status_{.resumed = catalog_.size()} {
  if (setup.model)
    rewriter_.emplace(*setup.model, catalog_, builder_, ledger_, setup.listener, random_.bits());
  if (setup.model && !setup.cards.device().emulated)
    profiler_.emplace(setup.cards, catalog_, builder_, stop_);
  for (const KernelFile& file : setup.starts)
    if (catalog_.find_design(file) == nullptr) catalog_.add_design(file, Move::Start);
  for (Design& design : catalog_.designs()) {
    if (design.move != Move::Start) continue;
    design.recalled = recall_settings(setup.warm_start, design.file.origin, design.space);
    if (is_lowering(design.file)) design.cost_model.trust_start();
    if (setup.foresight.prior_for)
      design.cost_model.believe(setup.foresight.prior_for(design.file, design.space));
  }
}

bool Search::explore(std::optional<Instant> turn_end) {
  if (paused_at_) last_gain_ += now() - *paused_at_;
  until_interrupted([&] { run_until(turn_end); });
  if (stop_.stop_requested()) status_.ending = Ending::Interrupted;

  const bool was_busy = catalog_.pending() > 0;
  until_interrupted([&] { gather(status_.ending ? 0 : kHandOverSeconds); });
  paused_at_ = was_busy ? std::optional(now()) : std::nullopt;
  if (!status_.ending) referee_.pause();
  screener_.rest();
  save_checkpoint();
  report();
  return status_.ending.has_value();
}

void Search::run_until(std::optional<Instant> turn_end) {
  while (true) {
    referee_.tend_audit();
    status_.ending = early_ending();
    if (status_.ending) return;
    propose();
    status_.ending = ending();
    report();
    if (status_.ending) return;
    if (referee_.hold_match()) continue;
    if (turn_end && is_turn_over(*turn_end)) return;
    if (std::optional<Screened> screened = await_screened()) enter(*std::move(screened));
    if (seconds_since(last_checkpoint_) > kCheckpointSeconds) save_checkpoint();
  }
}

void Search::propose() {
  for (Design& design : catalog_.designs())
    if (design.opening() == nullptr && (has_no_prospect() ? room() : unclaimed_room()) > 0)
      catalog_.open(design);
  if (rewriter_) rewriter_->read_replies(room());
  // Chains that set out from whichever design was compiled first would spend their first steps on it.
  if (referee_.champion() != nullptr || has_no_prospect()) {
    if (profiler_ && rewriter_->failure().empty()) profiler_->tend(timings_deadline(budget_.deadline));
    if (rewriter_) rewriter_->ask(room());
    chains_.advance(has_no_prospect() ? room() : unclaimed_room());
  }
  for (Candidate* candidate : catalog_.take_unbuilt()) builder_.submit(*candidate);
}

// Hands builds to the free cards until a result comes. While every card is busy it waits for as long as that
// takes, so a run on one card takes its steps strictly one after another.
std::optional<Screened> Search::await_screened() {
  const Instant poll_end = deadline_after(kPollSeconds);
  do {
    if (setup_.cards.present() == 0) last_gain_ = now();  // a wait in a queue is no stall
    while (has_free_card()) {
      std::optional<Build> build = builder_.take(screener_.under_way() == 0 ? kPollSeconds : 0);
      if (!build) break;
      if (!build->program) return Screened{.build = *build, .screening = {.failure = build->failure}};
      if (catalog_.has_fingerprint(build->fingerprint))
        return Screened{.build = *build, .screening = {.fingerprint = build->fingerprint}};
      const double limit = limit_us(*build->candidate);
      screener_.submit(*std::move(build), limit, referee_.incumbent());
    }
    if (auto screened = screener_.take(has_free_card() ? kBuildPollSeconds : kPollSeconds)) return screened;
  } while ((now() < poll_end || !has_free_card()) && !stop_.stop_requested());
  return std::nullopt;
}

void Search::enter(Screened screened) {
  Candidate& candidate = *screened.build.candidate;
  if (screened.upset) {
    referee_.depose(*catalog_.find(screened.upset->first), screened.upset->second);
    return builder_.submit(candidate);
  }
  Design& design = *candidate.design;
  screened.screening.time_us = ranking_time_us(setup_, catalog_, candidate, screened.screening.time_us);
  if (!screened.counts.empty() &&
      (design.best == nullptr || screened.screening.time_us < design.best->time_us))
    design.counted = {.setting = candidate.setting, .launches = std::move(screened.counts)};
  catalog_.finish(candidate, screened.screening);
  builder_.keep(screened.build, catalog_);
  if (&candidate != design.opening()) return;

  // A model's kernel is worth a full check at once: it gets its repair, and no tuning is spent on it.
  if (design.move != Move::Start) {
    if (!stop_.stop_requested()) referee_.verify(candidate.original());
  } else if (!candidate.passed()) {
    setup_.listener.note(
        fmt::format("{} is refused ({}): {}", describe(candidate), candidate.failure, design.first_failure));
  }
}

// Enters the screens that end within that time.
void Search::gather(double wait_seconds) {
  const Instant begin = now();
  while (std::optional<Screened> screened =
             screener_.take(std::max(0.0, wait_seconds - seconds_since(begin))))
    enter(*std::move(screened));
}

void Search::conclude(Instant deadline) {
  if (!status_.ending) status_.ending = stop_.stop_requested() ? Ending::Interrupted : Ending::Time;
  const bool wants_more = status_.ending != Ending::Interrupted && status_.ending != Ending::Floor;
  builder_.stop();
  if (rewriter_) rewriter_->conclude(wants_more ? room() : 0);
  save_checkpoint();
  report();
  if (setup_.journal.is_full()) throw EnvironmentError("the disk of the run's folder is full");

  until_interrupted(
      [&] { referee_.play_off({.timings = timings_deadline(deadline), .audit = deadline}, stop_); });
  if (referee_.champion() == nullptr && !stop_.stop_requested() && status_.ending != Ending::Waiting)
    throw EnvironmentError(why_nothing_passed());
  status_.finished = true;
  report();
}

double Search::seconds_to_conclude() const {
  return kPlayOffMargin * referee_.play_off_seconds() + referee_.audit_seconds();
}

// Those that should not wait for another request to be paid for.
std::optional<Ending> Search::early_ending() {
  if (stop_.stop_requested() || setup_.journal.is_full()) return Ending::Interrupted;
  if (std::exchange(last_champion_, referee_.champion()) != referee_.champion()) last_gain_ = now();
  if (referee_.champion() == nullptr) return std::nullopt;
  if (best_us() <= budget_.good_enough_us) return Ending::Floor;
  if (seconds_since(last_gain_) > budget_.stall_seconds) return Ending::Stalled;
  return std::nullopt;
}

std::optional<Ending> Search::ending() const {
  if (referee_.champion() == nullptr && catalog_.fastest() != nullptr) return std::nullopt;
  if (referee_.champion() != nullptr && is_time_for_play_off()) return Ending::Time;
  if (catalog_.pending() > 0) return std::nullopt;
  if (rewriter_ && now() >= budget_.deadline) return Ending::Time;
  if (room() <= 0) return Ending::Candidates;
  if (!rewriter_ || rewriter_->is_spent()) return Ending::Exhausted;
  return setup_.model->batch ? std::optional(Ending::Waiting) : std::nullopt;
}

bool Search::is_turn_over(Instant turn_end) const {
  return catalog_.pending() == 0 || (now() >= turn_end && referee_.champion() != nullptr);
}

bool Search::is_time_for_play_off() const {
  const double allowed_seconds =
      std::chrono::duration<double>(timings_deadline(budget_.deadline) - begin_).count();
  // A reply that is paid for comes before the last per cent of the play-off.
  const double share = rewriter_ && rewriter_->is_screening() ? kLeastPlayOffShare : kMostPlayOffShare;
  const double reserve_seconds =
      std::min(kPlayOffMargin * referee_.play_off_seconds(), share * allowed_seconds);
  return seconds_since(begin_) >= allowed_seconds - reserve_seconds;
}

// The winner's audit comes after its timings.
Instant Search::timings_deadline(Instant deadline) const {
  const std::chrono::duration<double> audit(referee_.audit_seconds());
  return deadline - std::chrono::duration_cast<Instant::duration>(std::min<std::chrono::duration<double>>(
                        audit, kMostAuditShare * (deadline - begin_)));
}

// The first kernel that passes sets the scale for all cards, so until then they take turns. With no card
// present, one build waits for the first to come.
bool Search::has_free_card() const {
  return screener_.under_way() == 0 ||
         (screener_.under_way() < setup_.cards.present() && catalog_.fastest() != nullptr);
}

// Above this time the candidate is neither accepted by a chain nor its design's best.
double Search::limit_us(const Candidate& candidate) const {
  const Candidate* best = candidate.design->best;
  return best == nullptr ? INFINITY : std::max(best->time_us, chains_.limit_us(candidate));
}

void Search::report() {
  status_.counts = catalog_.counts();
  status_.replies = ledger_.totals();
  if (rewriter_) status_.model_failure = rewriter_->failure();
  setup_.listener.update(status_);
}

void Search::save_checkpoint() {
  catalog_.save_checkpoint(chains_.positions());
  for (Design& design : catalog_.designs())
    if (promise_of(design, catalog_) == 0) design.release_caches();
  last_checkpoint_ = now();
}

std::string Search::why_nothing_passed() const {
  std::string message = fmt::format("no kernel passed the check, of {} tried", catalog_.counts().candidates);
  for (const Design& design : catalog_.designs())
    if (const Candidate* opening = design.opening(); opening != nullptr && !opening->failure.empty())
      message += fmt::format("; {}: {}", design.file.origin, opening->failure);
  return message;
}

}  // namespace stoker
