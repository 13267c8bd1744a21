#include "search/referee.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace stoker {
namespace {

// A smaller gain would not count as an improvement, and is left to the play-off.
constexpr double kChallengingRatio = 0.99;

// After a match, the device is left to the search for this many times as long; after a large gain, for as
// long.
constexpr double kRestBetweenMatches = 6;
constexpr double kUrgentRatio = 0.8;

// Quick timings rank near-equal kernels mostly by luck, so the field is wide.
constexpr size_t kField = 24;
constexpr double kFieldRatio = 1.03;
constexpr size_t kHeat = 6;  // each needs its own outputs and workspace
constexpr size_t kFinalists = 3;
constexpr size_t kSurvivorsOneIn = 3;
constexpr double kFinalStandardErrors = 2;
constexpr double kSmallestFinalGain = 0.001;  // less is not worth a full check

constexpr double kAuditPollSeconds = 0.02;

const char* outcome_name(Outcome outcome) {
  if (outcome == Outcome::Unknown) return "unknown";
  return outcome == Outcome::Pass ? "pass" : "fail";
}

void sort_by_time(std::vector<Candidate*>& candidates) {
  std::ranges::stable_sort(candidates, {}, [](const Candidate* candidate) { return candidate->time_us; });
}

bool has_time(Instant deadline, double seconds) { return deadline_after(seconds) < deadline; }

}  // namespace

Referee::Referee(const SearchSetup& setup, Catalog& catalog, const Builder& builder)
    : catalog_(catalog),
      journal_(setup.journal),
      builder_(builder),
      judge_(setup.judge),
      evaluator_(setup.evaluator),
      listener_(setup.listener),
      auditor_(setup.auditor),
      seed_(setup.seed) {
  for (const RowId id : journal_.champions()) {
    Candidate* candidate = catalog.find(id);
    if (candidate == nullptr || !candidate->passed()) continue;
    if (start_ == nullptr) start_ = candidate;
    resumed_ = candidate;
  }
  if (start_ != nullptr) start_us_ = start_->time_us;
}

bool Referee::verify(Candidate& candidate) {
  if (!candidate.passed()) return false;
  if (checked_.contains(&candidate)) return true;
  const Build build = builder_.fetch(candidate);
  if (!build.program) {
    refute(candidate, build.failure);
    return false;
  }

  // A seed is never used twice in a run, so the search cannot select for kernels that suit one.
  const uint64_t seed = seed_ + static_cast<uint64_t>(journal_.check_count());
  const Instant begin = now();
  const Verdict verdict = judge_.judge(candidate.file(), *build.program, Depth::Full, seed);
  journal_.add(CheckRecord{.candidate = candidate.id,
                           .judge = evaluator_.device().emulated ? "emulator" : "device",
                           .seed = seed,
                           .outcome = outcome_name(verdict.outcome),
                           .detail = verdict.detail});
  if (!verdict.passed()) {
    refute(candidate, failure_of(verdict));
    return false;
  }
  check_seconds_ = seconds_since(begin);
  checked_[&candidate] = fmt::format("{}; seed {}", verdict.detail, seed);
  return true;
}

bool Referee::hold_match() {
  Candidate* candidate = champions_.empty() ? first_nominee() : challenger();
  if (candidate == nullptr) return false;
  const Instant begin = now();
  if (champions_.empty()) {
    crown_first(*candidate);
  } else {
    challenge(*candidate);
  }
  match_seconds_ = seconds_since(begin);
  last_match_ = now();
  return true;
}

void Referee::tend_audit() {
  if (audited_ != nullptr)
    if (const std::optional<Audit> audit = auditor_->await(0)) take_audit(*audit);
  if (audited_ == nullptr) start_audit();
}

void Referee::play_off(const Deadlines& deadlines, const std::stop_token& stop) {
  const Instant deadline = deadlines.timings;
  // Each further pass follows a refutation, and gives the next in line their turn.
  while (!stop.stop_requested() && (!champions_.empty() || catalog_.fastest() != nullptr)) {
    if (champions_.empty()) {
      crown_first(*catalog_.fastest());
      continue;
    }
    const std::vector<Candidate*> finalists = narrow(leaders(), deadline, stop);
    if (stop.stop_requested()) return;
    if (!hold_final(finalists) && has_time(deadline, check_seconds_)) continue;
    tend_audit();
    start_audit();
    if (time_afresh() && finish_audit(deadlines.audit, stop)) return;
  }
}

double Referee::play_off_seconds() const {
  // The rounds after the first add half as many timings again, and the champion runs in every heat.
  const double timings = 2 * static_cast<double>(leaders().size()) + 4;
  return check_seconds_ + timings * timing_seconds_;
}

// The first design is the user's own kernel or the best guess, and so the yardstick of the run.
Candidate* Referee::first_nominee() const {
  if (resumed_ != nullptr && resumed_->passed()) return resumed_;
  Candidate* opening = catalog_.designs().empty() ? nullptr : catalog_.designs().front().opening();
  if (opening != nullptr && opening->is_pending()) return nullptr;
  return opening != nullptr && opening->passed() ? &opening->original() : catalog_.fastest();
}

Candidate* Referee::challenger() const {
  for (Candidate* candidate : catalog_.contenders(beaten_.size() + 1)) {
    const double ratio = candidate->time_us / champion()->time_us;
    if (candidate == champion() || !(ratio < kChallengingRatio)) break;
    if (beaten_.contains(candidate)) continue;
    const double rest_seconds = match_seconds_ * (ratio < kUrgentRatio ? 1 : kRestBetweenMatches);
    return seconds_since(last_match_) >= rest_seconds ? candidate : nullptr;
  }
  return nullptr;
}

void Referee::crown_first(Candidate& nominee) {
  if (!verify(nominee)) return;
  Build build = builder_.fetch(nominee);
  if (!build.program) return refute(nominee, build.failure);
  champions_.push_back(std::move(build));
  race({});
  if (champion() == &nominee) crown(nominee);
}

void Referee::challenge(Candidate& challenger) {
  beaten_.insert(&challenger);
  const Heat heat = race({&challenger});
  if (!heat.others.empty() && is_improvement(heat.others.front().timing, heat.champion) && verify(challenger))
    crown(challenger);
}

void Referee::crown(Candidate& candidate) {
  Build build = champion() == &candidate ? champions_.back() : builder_.fetch(candidate);
  if (!build.program) return refute(candidate, build.failure);
  std::erase_if(champions_, [&](const Build& former) { return former.candidate == &candidate; });
  champions_.push_back(std::move(build));
  beaten_.clear();
  if (start_ == nullptr || !start_->passed()) {
    start_ = &candidate;
    start_us_ = candidate.time_us;
  }
  journal_.add_champion(candidate.id, candidate.time_us);
  publish();
}

void Referee::publish() {
  listener_.publish({.file = champion()->file(),
                     .time_us = champion()->time_us,
                     .start_us = start_us_,
                     .checked = checked_.at(champion()) + audit_words()});
}

// The outputs of timed launches are checked too, and can show what the full check did not.
void Referee::dethrone(const Verdict& verdict) {
  Candidate& fallen = *champions_.back().candidate;
  refute(fallen, failure_of(verdict));
  fall_back();
}

void Referee::fall_back() {
  std::erase_if(champions_, [](const Build& former) { return !former.candidate->passed(); });
  beaten_.clear();
  if (champions_.empty()) return listener_.withdraw();
  crown(*champions_.back().candidate);
}

void Referee::refute(Candidate& candidate, const Failure& failure) {
  catalog_.refute(candidate, failure);
  if (candidate.design->move != Move::Start) return;  // the model hears of it instead
  listener_.note(fmt::format("{} passed the screen, and is refused after all ({}): {}", describe(candidate),
                             failure.reason, failure.detail));
}

// Times the others carefully, interleaved with the champion. The catalog takes the new times.
Referee::Heat Referee::race(const std::vector<Candidate*>& others) {
  if (champions_.empty()) return {};
  std::vector<Build> builds{champions_.back()};
  for (Candidate* other : others) {
    if (other == champion() || !other->passed()) continue;
    Build build = builder_.fetch(*other);
    if (build.program) {
      builds.push_back(std::move(build));
    } else {
      refute(*other, build.failure);
    }
  }
  std::vector<const Program*> programs;
  programs.reserve(builds.size());
  for (const Build& build : builds) programs.push_back(build.program.get());

  const Instant begin = now();
  const std::vector<Timing> timings = evaluator_.time(programs, {.effort = Effort::Careful});
  Heat heat{.champion = timings.front()};
  for (size_t i = 0; i < builds.size(); ++i) {
    Candidate& candidate = *builds[i].candidate;
    if (timings[i].verdict.passed()) {
      catalog_.revise_time(candidate, timings[i].median_us);
      if (!timings[i].counts.empty())
        candidate.design->counted = {.setting = candidate.setting, .launches = timings[i].counts};
      if (&candidate == start_) start_us_ = candidate.time_us;
      if (i > 0) heat.others.push_back({.candidate = &candidate, .timing = timings[i]});
    } else if (i > 0) {
      refute(candidate, failure_of(timings[i].verdict));
    }
  }
  if (heat.champion.verdict.outcome == Outcome::Fail) dethrone(heat.champion.verdict);
  if (heat.champion.verdict.passed() && heat.others.size() + 1 == builds.size())  // a hang says nothing
    timing_seconds_ = seconds_since(begin) / static_cast<double>(builds.size());
  return heat;
}

// Without the champion, which runs in every heat.
std::vector<Candidate*> Referee::leaders() const {
  // Estimates have no noise, so the order is known.
  std::vector<Candidate*> field = catalog_.contenders(evaluator_.device().emulated ? 1 : kField);
  if (field.empty()) return field;
  const double slowest_us = field.front()->time_us * kFieldRatio;
  std::erase_if(field, [&](const Candidate* one) { return one == champion() || one->time_us > slowest_us; });
  return field;
}

std::vector<Candidate*> Referee::narrow(std::vector<Candidate*> field, Instant deadline,
                                        const std::stop_token& stop) {
  const auto has_time_for_heat = [&] {
    const double timings = (kHeat + 1) + (kFinalists + 1) + 2;
    return !stop.stop_requested() && has_time(deadline, check_seconds_ + timings * timing_seconds_);
  };
  while (field.size() > kFinalists && has_time_for_heat()) {
    std::vector<Candidate*> timed;
    for (auto next = field.begin(); next != field.end() && has_time_for_heat();) {
      const auto end = next + std::min<ptrdiff_t>(kHeat, field.end() - next);
      for (const Entry& entry : race({next, end}).others) timed.push_back(entry.candidate);
      next = end;
    }
    sort_by_time(timed);
    timed.resize(std::min(timed.size(), std::max(kFinalists, field.size() / kSurvivorsOneIn)));
    field = std::move(timed);
  }
  field.resize(std::min(field.size(), kFinalists));
  return field;
}

// False if a refutation has upset it.
bool Referee::hold_final(const std::vector<Candidate*>& finalists) {
  if (finalists.empty()) return true;
  const Heat heat = race(finalists);
  if (heat.champion.verdict.outcome == Outcome::Fail || heat.others.empty()) return false;
  if (!heat.champion.verdict.passed()) return true;

  // No later gain has to be told from this one, so any that stands out from the noise will do.
  const Entry& best =
      *std::ranges::min_element(heat.others, {}, [](const Entry& e) { return e.timing.median_us; });
  const double noise_us = std::hypot(best.timing.uncertainty_us, heat.champion.uncertainty_us);
  if (heat.champion.median_us - best.timing.median_us <=
      std::max(kFinalStandardErrors * noise_us, kSmallestFinalGain * heat.champion.median_us))
    return true;
  if (!verify(*best.candidate)) return false;
  crown(*best.candidate);
  return true;
}

// The time that won the play-off is the luckiest of many, and must not be the one reported.
bool Referee::time_afresh() {
  if (champions_.empty() || race({start_}).champion.verdict.outcome == Outcome::Fail) return false;
  publish();
  return true;
}

// Of the champion, in place of any other.
void Referee::start_audit() {
  if (auditor_ == nullptr || champions_.empty() || audits_.contains(champion()) || audited_ == champion())
    return;
  audited_ = champions_.back().candidate;
  audit_seed_ = seed_ + static_cast<uint64_t>(journal_.check_count());
  audit_begin_ = now();
  auditor_->start(audited_->file(), audit_seed_);
}

void Referee::take_audit(const Audit& audit) {
  const Verdict& verdict = audit.verdict;
  Candidate& candidate = *std::exchange(audited_, nullptr);
  audit_seconds_ = seconds_since(audit_begin_);
  audits_[&candidate] = verdict;
  if (!audit.counts.empty())
    candidate.design->counted = {.setting = candidate.setting, .launches = audit.counts};
  journal_.add(CheckRecord{.candidate = candidate.id,
                           .judge = "emulator",
                           .seed = audit_seed_,
                           .outcome = outcome_name(verdict.outcome),
                           .detail = verdict.detail});
  if (verdict.outcome == Outcome::Fail) {
    const Failure failure = failure_of(verdict);
    listener_.note(
        fmt::format("the emulator refutes {} ({}): {}", describe(candidate), failure.reason, failure.detail));
    // The GPU cannot see this fault, so it would pass the same code at every other setting too.
    for (const auto& [setting, sibling] : candidate.design->candidates) {
      const bool is_cleared = audits_.contains(sibling) && audits_.at(sibling).passed();
      if (sibling->passed() && sibling->twin == nullptr && !is_cleared) catalog_.refute(*sibling, failure);
    }
  }
  if (champions_.empty()) return;
  if (champion()->passed()) return publish();
  fall_back();
}

// False if the champion has fallen.
bool Referee::finish_audit(Instant deadline, const std::stop_token& stop) {
  const Candidate* winner = champion();
  while (audited_ != nullptr && !audits_.contains(winner) && now() < deadline && !stop.stop_requested())
    if (const std::optional<Audit> audit = auditor_->await(kAuditPollSeconds)) take_audit(*audit);
  return champion() == winner;
}

std::string Referee::audit_words() const {
  if (auditor_ == nullptr) return "";
  if (const auto found = audits_.find(champion()); found != audits_.end())
    return found->second.passed() ? fmt::format("; the emulator passed it too ({})", found->second.detail)
                                  : "; the emulator could not tell";
  const bool has_cleared_sibling = std::ranges::any_of(audits_, [&](const auto& audit) {
    return audit.first->design == champion()->design && audit.second.passed();
  });
  return has_cleared_sibling ? "; the emulator passed it only at other knob values"
                             : "; the emulator had no time for it";
}

}  // namespace stoker
