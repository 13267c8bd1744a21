#include "cli/slowdown.h"

#include <fmt/core.h>

#include "base/text.h"

namespace stoker {

void judge_speed(Evaluator& evaluator, const Program& program, const SpeedLimit& limit, CheckResult& result) {
  constexpr int kAttempts = 3;
  const double allowed_us = limit.recorded_us * (1 + limit.max_slowdown);
  Timing best;
  for (int attempt = 0; attempt < kAttempts && (attempt == 0 || best.median_us > allowed_us); ++attempt) {
    const Timing timing = evaluator.time({&program}, {.effort = Effort::Careful}).at(0);
    if (!timing.verdict.passed()) {
      result.verdict = timing.verdict;
      return;
    }
    if (attempt == 0 || timing.median_us < best.median_us) best = timing;
  }
  result.speed = {.timing = best, .floor_us = limit.floor_us, .recorded_us = limit.recorded_us};
  const std::string account = fmt::format(
      "it takes {:.2f} us, {:+.1f}% on the {:.2f} us that it records; {:g}% is allowed", best.median_us,
      100 * (best.median_us / limit.recorded_us - 1), limit.recorded_us, 100 * limit.max_slowdown);
  if (best.median_us > allowed_us)
    result.verdict = {Outcome::Fail, Reason::Slower, account};
  else
    result.verdict.detail = std::string(trim(result.verdict.detail + "\n" + account));
}

}  // namespace stoker
