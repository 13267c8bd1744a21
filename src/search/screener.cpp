#include "search/screener.h"

#include <fmt/core.h>

#include "worker/errors.h"

namespace stoker {

void Screener::submit(Build build, double limit_us, std::optional<Incumbent> incumbent) {
  if (!jobs_) jobs_.emplace(cards_.size());
  KernelFile file = build.candidate->file();
  jobs_->submit([this, order = Order{std::move(build), std::move(file), limit_us, std::move(incumbent)}](
                    const std::stop_token& stop) { return carry_out(order, stop); });
  ++under_way_;
}

std::optional<Screened> Screener::take(double wait_seconds) {
  if (under_way_ == 0) return std::nullopt;
  std::optional<std::optional<Screened>> ended = jobs_->take(wait_seconds);
  if (!ended) return std::nullopt;
  --under_way_;
  return *std::move(ended);
}

void Screener::rest() {
  if (under_way_ == 0) jobs_.reset();
}

// These run on any thread, and so do not look into the candidate.
std::optional<Screened> Screener::carry_out(const Order& order, const std::stop_token& stop) const {
  Screened screened{.build = order.build, .screening = {.fingerprint = order.build.fingerprint}};
  try {
    cards_.use([&](const Card& card) { screened = screen(order, card); }, stop);
  } catch (const Interrupted&) {
    return std::nullopt;
  } catch (const WorkerLost& lost) {
    // A kernel that takes whole machines down must not be passed around all night.
    screened.screening.failure =
        failure_of({.reason = Reason::Unsupported,
                    .detail = fmt::format("one worker after another was lost while it had this kernel; {}",
                                          lost.what())});
  }
  return screened;
}

Screened Screener::screen(const Order& order, const Card& card) const {
  Screened screened{.build = order.build,
                    .screening = {.fingerprint = order.build.fingerprint, .card = card.name}};
  const auto refused = [&](const Verdict& verdict) {
    screened.screening.failure = failure_of(verdict);
    return screened;
  };
  const Program& program = *order.build.program;
  if (const Verdict verdict = card.judge.judge(order.file, program, Depth::Screen, seed_); !verdict.passed())
    return refused(verdict);

  const std::variant<double, Verdict> scaled = scale_of(card, order.incumbent);
  if (const auto* verdict = std::get_if<Verdict>(&scaled)) {
    if (verdict->outcome != Outcome::Fail)
      return refused({verdict->outcome, verdict->reason, "the incumbent had no time: " + verdict->detail});
    screened.upset = {order.incumbent.value().id, *verdict};
    return screened;
  }
  const double scale = std::get<double>(scaled);
  Timing timing = card.evaluator.time({&program}, {.give_up_above_us = order.limit_us / scale}).at(0);
  if (!timing.verdict.passed()) return refused(timing.verdict);
  screened.screening.time_us = scale * timing.median_us;
  screened.counts = std::move(timing.counts);
  return screened;
}

// Or why the incumbent has no time on that card.
std::variant<double, Verdict> Screener::scale_of(const Card& card,
                                                 const std::optional<Incumbent>& incumbent) const {
  if (scales_.is_only_card(card.name) || !incumbent) return 1.0;
  if (const std::optional<double> known = scales_.find(card.name, incumbent->id)) return *known;
  const Timing timing = card.evaluator.time({incumbent->program.get()}, {.effort = Effort::Careful}).at(0);
  if (!timing.verdict.passed()) return timing.verdict;
  const double scale = incumbent->time_us / timing.median_us;
  scales_.set(card.name, incumbent->id, scale);
  return scale;
}

}  // namespace stoker
