#pragma once

#include "report/check_report.h"
#include "worker/evaluator.h"

namespace stoker {

struct SpeedLimit {
  double recorded_us = 0;
  double max_slowdown = 0;  // 0.05 for 5%
  double floor_us = 0;
};

// Times a kernel that has passed, and fails it if it is over the limit in each of a few attempts: another
// program on the GPU can slow one of them.
void judge_speed(Evaluator& evaluator, const Program& program, const SpeedLimit& limit, CheckResult& result);

}  // namespace stoker
