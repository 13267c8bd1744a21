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

void sort_by_time(std::vector<Candidate*>& candidates) {
  std::ranges::stable_sort(candidates, {}, [](const Candidate* candidate) { return candidate->time_us; });
}

bool has_time(Instant deadline, double seconds) { return deadline_after(seconds) < deadline; }

}  // namespace

Referee::Referee(const SearchSetup& setup, Catalog& catalog, const Builder& builder, CardScales& scales)
    : setup_(setup), catalog_(catalog), builder_(builder), scales_(scales), audits_(setup, catalog) {
  for (const RowId id : setup.journal.champions()) {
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

  const uint64_t seed = fresh_seed(setup_);
  Verdict verdict;
  setup_.cards.use(
      [&](const Card& card) {
        const Instant begin = now();
        verdict = card.judge.judge(candidate.file(), *build.program, Depth::Full, seed);
        if (verdict.passed()) check_seconds_ = seconds_since(begin);
      },
      {});
  setup_.journal.add(
      check_record(candidate, setup_.cards.device().emulated ? "emulator" : "device", seed, verdict));
  if (!verdict.passed()) {
    refute(candidate, failure_of(verdict));
    return false;
  }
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
  take_audit(0);
  if (!audits_.is_under_way() && !champions_.empty()) audits_.start(*champions_.back().candidate);
}

// The outputs of timed launches are checked too, and can show what the full check did not.
void Referee::depose(Candidate& incumbent, const Verdict& verdict) {
  if (!incumbent.passed()) return;
  refute(incumbent, failure_of(verdict));
  if (champion() == &incumbent) fall_back();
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
    if (!champions_.empty()) audits_.start(*champions_.back().candidate);
    if (time_afresh() && finish_audit(deadlines.audit, stop)) return;
  }
}

double Referee::play_off_seconds() const {
  // The rounds after the first add half as many timings again, and the champion runs in every heat.
  const double timings = 2 * static_cast<double>(leaders().size()) + 4;
  return check_seconds_ + timings * timing_seconds_;
}

std::optional<double> Referee::champion_us() const {
  return champions_.empty() ? std::nullopt : std::optional(measurement_of(*champion()).time_us);
}

std::optional<Incumbent> Referee::incumbent() const {
  Candidate* fastest = catalog_.fastest();
  if (champions_.empty() && fastest == nullptr) return std::nullopt;
  const Build build = champions_.empty() ? builder_.fetch(*fastest) : champions_.back();
  if (!build.program) return std::nullopt;
  return Incumbent{.id = build.candidate->id, .time_us = build.candidate->time_us, .program = build.program};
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
  setup_.journal.add_champion(candidate.id, candidate.time_us, measurement_of(candidate).card);
  publish();
}

void Referee::publish() {
  const double time_us = measurement_of(*champion()).time_us;
  setup_.listener.publish({.file = champion()->file(),
                           .time_us = time_us,
                           .start_us = start_us_ / (champion()->time_us / time_us),  // on the same card
                           .checked = checked_.at(champion()) + audits_.words_for(*champion())});
}

void Referee::fall_back() {
  std::erase_if(champions_, [](const Build& former) { return !former.candidate->passed(); });
  beaten_.clear();
  if (champions_.empty()) return setup_.listener.withdraw();
  crown(*champions_.back().candidate);
}

void Referee::refute(Candidate& candidate, const Failure& failure) {
  catalog_.refute(candidate, failure);
  if (candidate.design->move != Move::Start) return;  // the model hears of it instead
  setup_.listener.note(fmt::format("{} passed the screen, and is refused after all ({}): {}",
                                   describe(candidate), failure.reason, failure.detail));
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

  std::vector<Timing> timings;
  double seconds = 0;
  std::string card_name;
  setup_.cards.use(
      [&](const Card& card) {
        const Instant begin = now();
        timings = card.evaluator.time(programs, {.effort = Effort::Careful});
        seconds = seconds_since(begin);
        card_name = card.name;
      },
      {});
  for (size_t i = 0; i < builds.size(); ++i)
    timings[i].median_us = ranking_time_us(setup_, catalog_, *builds[i].candidate, timings[i].median_us);
  record(builds, timings, card_name);

  Heat heat{.champion = timings.front()};
  for (size_t i = 1; i < builds.size(); ++i) {
    if (timings[i].verdict.passed()) {
      heat.others.push_back({.candidate = builds[i].candidate, .timing = timings[i]});
    } else {
      refute(*builds[i].candidate, failure_of(timings[i].verdict));
    }
  }
  if (heat.champion.verdict.outcome == Outcome::Fail) depose(*builds[0].candidate, heat.champion.verdict);
  if (heat.champion.verdict.passed() && heat.others.size() + 1 == builds.size())  // a hang says nothing
    timing_seconds_ = seconds / static_cast<double>(builds.size());
  return heat;
}

// Of a heat, whose first is the champion.
void Referee::record(const std::vector<Build>& builds, const std::vector<Timing>& timings,
                     const std::string& card) {
  double scale = 1;
  if (!scales_.is_only_card(card)) {
    if (!timings.front().verdict.passed()) return;
    scale = champion()->time_us / timings.front().median_us;
    scales_.set(card, champion()->id, scale);
  }
  for (size_t i = 0; i < builds.size(); ++i) {
    if (!timings[i].verdict.passed()) continue;
    Candidate& candidate = *builds[i].candidate;
    catalog_.revise_time(candidate, scale * timings[i].median_us);
    measured_[&candidate] = {.time_us = timings[i].median_us, .card = card};
    if (!timings[i].counts.empty())
      candidate.design->counted = {.setting = candidate.setting, .launches = timings[i].counts};
    if (&candidate == start_) start_us_ = candidate.time_us;
  }
}

// A first champion whose careful timing could not tell has only its quick one.
Referee::Measurement Referee::measurement_of(const Candidate& candidate) const {
  const auto found = measured_.find(&candidate);
  return found == measured_.end() ? Measurement{.time_us = candidate.time_us} : found->second;
}

// Without the champion, which runs in every heat.
std::vector<Candidate*> Referee::leaders() const {
  // Estimates have no noise, so the order is known.
  std::vector<Candidate*> field = catalog_.contenders(setup_.cards.device().emulated ? 1 : kField);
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

void Referee::take_audit(double wait_seconds) {
  if (!audits_.await(wait_seconds) || champions_.empty()) return;
  if (champion()->passed()) return publish();
  fall_back();
}

// False if the champion has fallen.
bool Referee::finish_audit(Instant deadline, const std::stop_token& stop) {
  const Candidate* winner = champion();
  while (audits_.is_under_way() && !audits_.has_verdict(winner) && now() < deadline && !stop.stop_requested())
    take_audit(kAuditPollSeconds);
  return champion() == winner;
}

}  // namespace stoker
