#include "toy_run.h"

namespace stoker {
namespace {

class AuditTest : public ToyRun {
 protected:
  void run_with(std::optional<Reason> finding) {
    audits = true;
    time_us = [](const ToyKernel& k) { return k.name == "fast" ? 50 - k["A"] : 100; };
    fault = [finding](const ToyKernel& k, Stage stage) {
      return k.name == "fast" && stage == Stage::Audit ? finding : std::nullopt;
    };
    run({toy_file("plain"), toy_file("fast", {{"A", 5}})});
  }

  bool says(const std::string& part) const { return on_disk.value().checked.find(part) != std::string::npos; }
};

TEST_F(AuditTest, TheWinnerSaysThatItPassed) {
  run_with(std::nullopt);
  EXPECT_EQ(count(ToyKernel{"fast", {{"A", 4}}}, Stage::Audit), 1);
  EXPECT_TRUE(says("the emulator passed it too"));
}

TEST_F(AuditTest, ARefutedWinnerGivesWayAndStaysRefuted) {
  run_with(Reason::Race);
  EXPECT_EQ(winner().name, "plain");
  EXPECT_TRUE(noted("the emulator refutes fast"));

  published.clear();
  run_with(std::nullopt);
  EXPECT_EQ(published.front().name, "plain");
}

TEST_F(AuditTest, DoubtDoesNotRefute) {
  run_with(Reason::Unsupported);
  EXPECT_EQ(winner().name, "fast");
  EXPECT_TRUE(says("the emulator could not tell"));
}

}  // namespace
}  // namespace stoker
