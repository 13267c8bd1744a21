#include "worker/counters.h"

#include <gmock/gmock.h>

#include "scripted.h"
#include "worker/remote_evaluator.h"

namespace stoker {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

// Laid out as Nsight Compute 2025.3 prints it: the metrics, their units, and a row for each launch.
constexpr const char* kReport =
    "==PROF== Connected to process 7\n"
    R"("ID","Kernel Name","Block Size","dram__bytes.sum","lts__throughput.avg.pct_of_peak_sustained_elapsed",)"
    R"("smsp__average_warps_issue_stalled_barrier_per_issue_active.ratio",)"
    R"("smsp__average_warps_issue_stalled_mio_throttle_per_issue_active.ratio",)"
    R"("smsp__average_warps_issue_stalled_mio_throttle_pipe_mio_per_issue_active.ratio")"
    "\n"
    R"("","","","byte","%","inst","inst","inst")"
    "\n"
    R"csv("0","first(float *, int)","(32, 8, 1)","268,457,472","25.00","3.00","1.00","0.50")csv"
    "\n"
    R"csv("1","second()","(1, 1, 1)","n/a","nan","0","0","0")csv"
    "\n";

TEST(Counters, AreReadFromAReport) {
  const std::vector<Counters> launches = parse_counters(kReport);
  ASSERT_EQ(launches.size(), 2);
  EXPECT_EQ(launches[0].memory_bytes, 268457472);
  EXPECT_THAT(launches[0].busy, ElementsAre(Pair("l2", DoubleEq(0.25))));
  EXPECT_THAT(launches[0].stalls,
              ElementsAre(Pair("barrier", DoubleEq(0.75)), Pair("mio_throttle", DoubleEq(0.25))));
  EXPECT_TRUE(launches[1].busy.empty() && launches[1].stalls.empty());
  EXPECT_TRUE(parse_counters("==ERROR== ERR_NVGPUCTRPERM\n\"0\",\"1\"\n\"").empty());
}

// A shell script stands in for ncu, in a worker whose plans have a step that clears and two launches.
class WorkerWithNcu : public testing::Test {
 protected:
  std::unique_ptr<Evaluator> start(const std::string& script) {
    const Path ncu = folder_.path() / "ncu";
    write_file_atomically(folder_.path() / "report", kReport);
    write_file_atomically(ncu, "#!/bin/sh\ncd \"${0%/*}\"\necho \"$@\" >> calls\n" + script);
    std::filesystem::permissions(ncu, std::filesystem::perms::owner_all);
    const Command worker{.arguments = {scripted_worker().string()},
                         .environment = {{"PATH", folder_.path().string() + ":/usr/bin:/bin"}}};
    return make_remote_evaluator(std::make_shared<Connection>(worker, protocol::Hello{}, ConnectionOptions{}),
                                 graph_json("op"));
  }

  std::string file(const char* name) const { return try_read_file(folder_.path() / name).value_or(""); }

  Program program_{.binary = {.image = "pass", .symbols = {{"first", "_Z5firstPfi"}, {"second", "second"}}}};
  TemporaryDirectory folder_;
};

TEST_F(WorkerWithNcu, GivesEachLaunchItsCounters) {
  const auto evaluator =
      start(R"(while [ "${1#--}" != "$1" ]; do shift; done; "$@" > replayed && cat report)");
  EXPECT_EQ(evaluator->profile(program_, false).size(), 3);
  EXPECT_EQ(file("calls"), "");

  const std::vector<StepProfile> steps = evaluator->profile(program_, true);
  ASSERT_EQ(steps.size(), 3);
  EXPECT_EQ(steps[0].counters.memory_bytes, 0);
  EXPECT_EQ(steps[1].counters.memory_bytes, 268457472);
  EXPECT_THAT(file("calls"), HasSubstr("--kernel-name=regex:^(_Z5firstPfi|second)$"));
  EXPECT_EQ(file("replayed"), "noise on standard output\n");  // of one check
}

TEST_F(WorkerWithNcu, DoesWithoutCountersThatItMayNotRead) {
  const auto evaluator = start("echo '==ERROR== ERR_NVGPUCTRPERM'; exit 1");
  const std::vector<StepProfile> steps = evaluator->profile(program_, true);
  ASSERT_EQ(steps.size(), 3);
  EXPECT_TRUE(steps[1].counters.busy.empty());

  const std::string calls = file("calls");
  evaluator->profile(program_, true);
  EXPECT_EQ(file("calls"), calls);
}

}  // namespace
}  // namespace stoker
