#include "cli/slowdown.h"

#include <gtest/gtest.h>

#include <deque>

namespace stoker {
namespace {

class RecordedTimes : public Evaluator {
 public:
  explicit RecordedTimes(std::deque<Timing> timings) : left(std::move(timings)) {}

  const DeviceInfo& device() const override { return device_; }
  Verdict check(const Program&, Depth, uint64_t) override { return {}; }

  std::vector<Timing> time(const std::vector<const Program*>&, const TimingOptions&) override {
    const Timing next = left.at(0);
    left.pop_front();
    return {next};
  }

  std::deque<Timing> left;

 private:
  DeviceInfo device_;
};

Timing taking(double microseconds) { return {.verdict = {Outcome::Pass}, .median_us = microseconds}; }

Verdict verdict_after(std::deque<Timing> timings) {
  RecordedTimes evaluator(std::move(timings));
  CheckResult result{.verdict = {Outcome::Pass}};
  judge_speed(evaluator, {}, {.recorded_us = 100, .max_slowdown = 0.05}, result);
  EXPECT_TRUE(evaluator.left.empty());
  return result.verdict;
}

TEST(Slowdown, OneTimeWithinTheLimitIsEnough) {
  const Verdict verdict = verdict_after({taking(130), taking(104.9)});
  EXPECT_TRUE(verdict.passed());
  EXPECT_EQ(verdict.detail, "it takes 104.90 us, +4.9% on the 100.00 us that it records; 5% is allowed");
}

TEST(Slowdown, AKernelThatStaysOverTheLimitFails) {
  const Verdict verdict = verdict_after({taking(110), taking(106), taking(108)});
  EXPECT_EQ(verdict.outcome, Outcome::Fail);
  EXPECT_EQ(verdict.reason, Reason::Slower);
  EXPECT_EQ(verdict.detail, "it takes 106.00 us, +6.0% on the 100.00 us that it records; 5% is allowed");
}

TEST(Slowdown, AWrongOutputWhileTimedFailsHoweverFast) {
  EXPECT_EQ(verdict_after({{.verdict = {Outcome::Fail, Reason::Unwritten}, .median_us = 1}}).reason,
            Reason::Unwritten);
}

}  // namespace
}  // namespace stoker
