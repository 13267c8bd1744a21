#include "report/progress.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "base/descriptor.h"
#include "base/files.h"
#include "report/host_memory.h"
#include "report/run_summary.h"

namespace stoker {
namespace {

RunState sample_state() {
  return {.device = usual_card("sm_90a"),
          .floor_us = 88,
          .output = "k.cu",
          .run = "runs/k",
          .status = {.counts = {.candidates = 700, .failures = {{"timeout", 2}}}, .resumed = 100},
          .best = BestKernel{.origin = "rows",
                             .knobs = {{"BLOCK", 256}},
                             .time_us = 100,
                             .start_us = 125,
                             .checked = "every input family; seed 1"},
          .seconds = 21,
          .seconds_allowed = 100,
          .searching_seconds = 20};
}

TEST(Progress, ShowsTheBestTimeTheFloorTheRateAndTheTimeLeft) {
  RunState state = sample_state();
  EXPECT_EQ(progress_line(state), "best 100.00 us, floor 88% | 700 tried, 30.0/s | 1 min 19 s left");
  state.device.emulated = true;
  EXPECT_TRUE(progress_line(state).starts_with("best 100.00 us (estimate),"));
}

TEST(Progress, WritesFewAndPlainLinesToALog) {
  const TemporaryDirectory folder;
  const Path log = folder.path() / "log";
  const Descriptor file(open(log.c_str(), O_WRONLY | O_CREAT, 0600));
  Progress progress(file.get());
  progress.note("a model's \033[2J text");
  RunState state = sample_state();
  for (int second = 0; second < 3600; ++second) {
    state.seconds = second;
    progress.show(state);
  }
  const std::string text = read_text_file(log);
  EXPECT_TRUE(text.starts_with("a model's ?[2J text\n[5 s] best "));
  EXPECT_EQ(text.find('\033'), std::string::npos);
  EXPECT_LT(std::ranges::count(text, '\n'), 30);
}

TEST(Summary, NamesTheWinnerAndHowTheRunEnded) {
  RunState state = sample_state();
  state.status.ending = Ending::Time;
  EXPECT_EQ(summary_text(state), R"(k.cu: 100.00 us on H100 80GB HBM3
  kernel  rows (BLOCK=256)
  check   every input family; seed 1
  start   125.00 us, 1.25 times the best
  floor   88.00 us, 88% of the best
  search  700 tried, 2 refused, in 21 s; the time was up
  run     runs/k
)");
}

TEST(HostMemory, CountsWhatThisProcessHasTouched) {
  const std::string touched(size_t{64} << 20, 'x');
  EXPECT_GT(family_memory_bytes(), touched.size());
}

}  // namespace
}  // namespace stoker
