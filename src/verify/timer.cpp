#include "verify/timer.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace stoker {
namespace {

// The ceilings behind the floor are soft by a few per cent.
constexpr double kShareOfFloor = 0.9;

// A launch that beats every inspected one by more than noise is inspected, and so is every fourth round.
constexpr double kSuspiciousShare = 0.99;
constexpr int kRoundsBetweenInspections = 4;

// Timing all beginnings of a plan takes time that grows with the square of its length.
constexpr size_t kMostStepsTimed = 32;

}  // namespace

struct Timer::Contender {
  const Program* program = nullptr;
  bool reloads = false;
  std::unique_ptr<Module> module;
  std::vector<double> samples_us;
  double fastest_inspected_us = rules::kInfinity;
  Verdict verdict{.outcome = Outcome::Pass};
};

Timer::Timer(const Graph& graph, Checker& checker)
    : checker_(checker),
      floor_us_(floor_us(count_work(graph), checker.device().info())),
      explained_us_(floor_us_) {}

std::vector<Timing> Timer::measure(const std::vector<const Program*>& programs,
                                   const TimingOptions& options) {
  std::vector<Contender> contenders;
  contenders.reserve(programs.size());
  for (const Program* program : programs)
    contenders.push_back(
        {program, program->binary.kind != CodeKind::HostLibrary && program->binary.keeps_state});

  const auto is_in_race = [&](const Contender& one) {
    return one.verdict.passed() && !is_surely_above(one.samples_us, options.give_up_above_us);
  };
  const auto fastest_of = [](const Contender& one) {
    return one.samples_us.empty() ? rules::kInfinity : std::ranges::min(one.samples_us);
  };
  std::unique_ptr<Turn> turn = checker_.device().take_turn();
  for (int round = 0; checker_.device().usable(); ++round) {
    // One that is settled goes on beside those that are not, so that both see the same clock, unless it
    // would take most of the time.
    double slowest_unsettled_us = -1;
    for (const Contender& one : contenders)
      if (is_in_race(one) && !is_settled(one.samples_us, options.effort))
        slowest_unsettled_us = std::max(slowest_unsettled_us, fastest_of(one));
    if (slowest_unsettled_us < 0) break;
    for (size_t k = 0; k < contenders.size() && checker_.device().usable(); ++k) {
      Contender& one = contenders[(k + round / 2) % contenders.size()];
      if (is_in_race(one) && fastest_of(one) <= 2 * slowest_unsettled_us) sample(one, round);
    }
  }
  turn.reset();

  std::vector<Timing> timings;
  for (Contender& one : contenders) {
    one.module.reset();
    if (!one.verdict.passed()) {
      timings.push_back({one.verdict});
    } else if (!checker_.device().usable()) {
      timings.push_back({{Outcome::Unknown, Reason::LaunchError, "another kernel's fault ended the timing"}});
    } else {
      explain_if_under_floor(*one.program, timings.emplace_back(summarize(one.samples_us)));
    }
  }
  return timings;
}

// A first launch is slower than the rest, so it is not timed.
std::optional<Fault> Timer::load(Contender& contender, int timed_case) {
  contender.module.reset();
  auto loaded = checker_.device().load(contender.program->binary);
  if (const auto* fault = std::get_if<Fault>(&loaded)) return *fault;
  contender.module = std::get<std::unique_ptr<Module>>(std::move(loaded));
  const Case* warm_up =
      contender.reloads ? checker_.other_case(timed_case) : &checker_.standard_case(1 - timed_case);
  if (warm_up == nullptr) return std::nullopt;
  const auto call = checker_.prepare(*contender.module, *contender.program, warm_up, {});
  if (const auto* fault = std::get_if<Fault>(&call)) return *fault;
  return checker_.device().run(std::get<Call>(call));
}

void Timer::sample(Contender& contender, int round) {
  // Code that could remember answers is loaded afresh, so it is never timed on inputs that it has seen.
  const int which = round % 2;
  if (!contender.module || contender.reloads) {
    if (const std::optional<Fault> fault = load(contender, which)) {
      contender.verdict = verdict_of(*fault);
      return;
    }
  }
  const Case& trial = checker_.standard_case(which);
  const auto timed = time_once(*contender.module, *contender.program, &trial);
  if (const auto* fault = std::get_if<Fault>(&timed)) {
    contender.verdict = verdict_of(*fault);
    return;
  }
  const double time_us = contender.samples_us.emplace_back(std::get<double>(timed));
  if (time_us < kSuspiciousShare * contender.fastest_inspected_us || round % kRoundsBetweenInspections == 1) {
    contender.verdict = checker_.judge(trial, std::nullopt);
    contender.fastest_inspected_us = std::min(contender.fastest_inspected_us, time_us);
  }
}

// The floor counts work that the spec spells out and that algebra or the inputs may make needless. So such a
// time is believed, but only of a kernel that is right on inputs that nobody has seen.
void Timer::explain_if_under_floor(const Program& program, Timing& timing) {
  if (timing.median_us >= kShareOfFloor * floor_us_) return;
  const std::string finding =
      fmt::format("{:.1f} us is under the floor of {:.1f} us", timing.median_us, floor_us_);
  if (timing.median_us < kShareOfFloor * explained_us_) {
    timing.verdict =
        checker_.check(program, Depth::Full, std::bit_cast<uint64_t>(timing.median_us) % 1'000'000);
    if (!timing.verdict.passed()) {
      timing.verdict.detail = finding + ", and " + timing.verdict.detail;
      return;
    }
    explained_us_ = timing.median_us;
  }
  timing.verdict.detail =
      finding +
      "; a kernel about that fast passed a fresh check, so the spec needs less work than it spells out";
}

std::vector<StepProfile> Timer::time_steps(const Program& program) {
  const std::unique_ptr<Turn> turn = checker_.device().take_turn();
  Contender whole{&program};
  if (load(whole, 0)) return {};
  Program part{.launches = {.workspace_bytes = program.launches.workspace_bytes}};
  std::vector<StepProfile> steps;
  double before_us = 0;
  for (const Step<int64_t>& step : program.launches.steps) {
    if (steps.size() == kMostStepsTimed) break;
    part.launches.steps.push_back(step);
    std::vector<double> samples_us;
    while (!is_settled(samples_us, Effort::Quick)) {
      const auto timed = time_once(*whole.module, part, &checker_.standard_case(0));
      if (std::holds_alternative<Fault>(timed)) return {};
      samples_us.push_back(std::get<double>(timed));
    }
    const double time_us = std::max(before_us, summarize(samples_us).median_us);
    const auto* launch = std::get_if<KernelStep<int64_t>>(&step);
    steps.push_back({.kernel = launch == nullptr ? "" : launch->kernel, .time_us = time_us - before_us});
    before_us = time_us;
  }
  return steps;
}

std::variant<double, Fault> Timer::time_once(Module& module, const Program& program, const Case* trial) {
  const auto call = checker_.prepare(module, program, trial, {});
  if (const auto* fault = std::get_if<Fault>(&call)) return *fault;
  return checker_.device().time(std::get<Call>(call));
}

Timing Timer::estimate(const Program& program) {
  const auto failure = [](const Fault& fault) {
    return Timing{.verdict = verdict_of(fault), .measured = false};
  };
  auto loaded = checker_.device().load(program.binary);
  if (const auto* fault = std::get_if<Fault>(&loaded)) return failure(*fault);
  const auto timed = time_once(*std::get<std::unique_ptr<Module>>(loaded), program, nullptr);
  if (const auto* fault = std::get_if<Fault>(&timed)) return failure(*fault);
  return {.verdict = {.outcome = Outcome::Pass},
          .median_us = std::get<double>(timed),
          .samples = 1,
          .measured = false,
          .counts = checker_.device().counts()};
}

}  // namespace stoker
