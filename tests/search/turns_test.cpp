#include <cmath>

#include "search/rota.h"
#include "toy_run.h"

namespace stoker {
namespace {

using Turns = ToyRun;

TEST(Rota, GivesTurnsByTheDistanceFromTheFloor) {
  const std::vector<double> needs{need_of(101, 100), need_of(150, 100), need_of(225, 100)};
  Rota rota;
  for (size_t i = 0; i < needs.size(); ++i) rota.join(i);
  std::vector<int> turns(needs.size());
  for (int turn = 0; turn < 250; ++turn) {
    const size_t next = rota.next();
    ++turns[next];
    rota.charge(next, 10, needs[next]);
  }
  EXPECT_NEAR(turns[0], 10, 1);
  EXPECT_NEAR(turns[1], 80, 1);
  EXPECT_NEAR(turns[2], 160, 1);
}

TEST(Rota, ANewcomerIsNextButDoesNotCatchUp) {
  Rota rota;
  rota.join(0);
  rota.charge(0, 1000, 1);
  rota.join(1);
  EXPECT_EQ(rota.next(), 1);
  rota.charge(1, 10, 1);
  EXPECT_EQ(rota.next(), 0);
  rota.leave(0);
  EXPECT_EQ(rota.next(), 1);
}

TEST(Rota, DoesNotTrustAFloorThatIsFarAboveTheBestTime) {
  EXPECT_GT(need_of(50, 100), need_of(100, 100));
  EXPECT_EQ(need_of(50, 0), need_of(50, 100));
  EXPECT_EQ(need_of(std::nullopt, 100), need_of(1e9, 100));
}

TEST_F(Turns, TheFirstGivesACheckedKernelAndTheOthersGoOnFromThere) {
  time_us = [](const ToyKernel& k) { return 200 - k["A"]; };
  run({toy_file("k", {{"A", 40}})}, {}, {}, [&](Search& search) {
    EXPECT_FALSE(search.explore(now()));
    EXPECT_EQ(search.best_us(), 200);
    EXPECT_TRUE(search.explore(Instant::max()));
    search.conclude(Instant::max());
  });
  EXPECT_EQ(winner()["A"], 39);
  for (const auto& [kernel, stage] : calls) EXPECT_EQ(count(kernel, Stage::QuickTiming), 1);
}

TEST_F(Turns, ASearchThatIsConcludedBetweenThemHasRunOutOfTime) {
  run({toy_file("k", {{"A", 40}})}, {}, {}, [&](Search& search) {
    search.explore(now());
    search.conclude(now());
  });
  EXPECT_EQ(status.ending, Ending::Time);
  EXPECT_TRUE(status.finished);
}

}  // namespace
}  // namespace stoker
