#include <cmath>

#include "toy_run.h"

namespace stoker {
namespace {

class CardsTest : public ToyRun {
 protected:
  CardsTest() {
    time_us = [](const ToyKernel& k) { return 100 + 2 * std::abs(k["A"] - 21); };
  }

  // The journal's times must be in the ratios of the true ones, whichever card took them.
  void expect_one_scale() {
    const std::vector<CandidateRecord> rows = open_journal().candidates();
    const auto scale = [&](const CandidateRecord& row) { return row.time_us / time_us({"k", row.knobs}); };
    for (const CandidateRecord& row : rows) EXPECT_NEAR(scale(row), scale(rows.front()), 1e-9) << row.card;
  }

  const KernelFile file_ = toy_file("k", {{"A", 30}});
};

TEST_F(CardsTest, AFastCardDoesNotMakeItsCandidatesTheBest) {
  cards = {{"slow", 1.3}, {"usual", 1}, {"fast", 0.7}};
  run({file_});
  EXPECT_EQ(winner()["A"], 21);
  expect_one_scale();
  std::set<std::string> used;
  for (const CandidateRecord& row : open_journal().candidates()) used.insert(row.card);
  EXPECT_EQ(used.size(), 3);

  const Winner& best = on_disk.value();
  EXPECT_TRUE(best.time_us == 130 || best.time_us == 100 || best.time_us == 70)
      << "no card measured " << best.time_us;
  EXPECT_NEAR(best.start_us / best.time_us, 1.42, 1e-9);
}

TEST_F(CardsTest, ARunThatGoesOnWithAnotherCardKeepsItsScale) {
  run({file_}, {.candidates = 8});
  cards = {{"second", 0.5}};
  run({file_});
  EXPECT_EQ(status.resumed, 8);
  EXPECT_EQ(winner()["A"], 21);
  EXPECT_EQ(on_disk.value().time_us, 50);
  expect_one_scale();
}

TEST_F(CardsTest, OneCardSpendsNothingOnScales) {
  time_us = [](const ToyKernel& k) { return 100 + 10 * k["A"]; };
  run({file_});
  EXPECT_EQ(count({"k", {{"A", 0}}}, Stage::CarefulTiming), 2);  // as it is crowned, and at the end
}

TEST_F(CardsTest, AnIncumbentThatFailsOnAnotherCardFallsAndNoOtherIsBlamed) {
  cards = {{"a", 1}, {"b", 1}, {"c", 1}, {"d", 1}};
  time_us = [](const ToyKernel& k) { return 100 + 10 * k["A"]; };
  fault = [&](const ToyKernel& k, Stage stage) {
    const bool fails = k["A"] == 0 && stage == Stage::CarefulTiming && !published.empty();
    return fails ? std::optional(Reason::Mismatch) : std::nullopt;
  };
  run({file_});
  EXPECT_EQ(winner()["A"], 1);
  EXPECT_EQ(status.counts.candidates, 30);
  EXPECT_EQ(status.counts.failures, (Constants{{"mismatch", 1}}));
}

TEST_F(CardsTest, GoesOnWithoutAKernelThatTakesEveryWorkerDown) {
  takes_workers_down = [](const ToyKernel& k) { return k["A"] == 21; };
  run({file_});
  EXPECT_EQ(std::abs(winner()["A"] - 21), 1);
  EXPECT_EQ(status.counts.failures, (Constants{{"unsupported", 1}}));
}

}  // namespace
}  // namespace stoker
