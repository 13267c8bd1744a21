#include <cmath>
#include <numeric>
#include <set>

#include "toy_run.h"

namespace stoker {
namespace {

class CostModelTest : public testing::Test {
 protected:
  Setting guess(const KnobSpace& space) {
    const auto known = [&](const Setting& setting) { return seen_.contains(setting); };
    const Setting setting = model_.guess(space, known, random_).value();
    EXPECT_TRUE(space.is_valid(setting));
    EXPECT_TRUE(seen_.insert(setting).second);
    return setting;
  }

  void observe_at_random(const KnobSpace& space, size_t count,
                         const std::function<double(const Setting&)>& time_us) {
    while (seen_.size() < count)
      if (const auto setting = space.draw_uniformly(random_); setting && seen_.insert(*setting).second)
        model_.observe(*setting, time_us(*setting));
  }

  CostModel model_;
  std::set<Setting> seen_;
  Random random_{1};
};

TEST_F(CostModelTest, GuessesFastSettingsAndKeepsAwayFromFailures) {
  const KnobSpace space(toy_file("k", {{"A", 6}, {"B", 6}, {"C", 6}, {"D", 6}}), {});
  const auto time_us = [](const Setting& knobs) {
    return knobs[2] == 0 ? 0 : knobs[0] == knobs[1] ? 100 : 200;
  };
  observe_at_random(space, 200, time_us);

  // A blind guess is fast one time in seven.
  int fast = 0;
  for (int i = 0; i < 20; ++i) fast += time_us(guess(space)) == 100 ? 1 : 0;
  EXPECT_GE(fast, 15);
}

TEST_F(CostModelTest, FindsTheOptimumOfAMillionSettingsAmongIdleKnobs) {
  const KnobSpace space(toy_file("k", {{"A", 10}, {"B", 10}, {"C", 10}, {"X", 10}, {"Y", 10}, {"Z", 10}}),
                        {});
  const auto time_us = [](const Setting& knobs) {
    return 100 + std::pow(knobs[0] - 7, 2) + std::pow(knobs[1] + knobs[0] - 10, 2) +
           std::pow(knobs[2] - 5, 2);
  };
  observe_at_random(space, 1, time_us);
  double best = INFINITY;
  for (int i = 0; i < 80; ++i) {
    const Setting setting = guess(space);
    model_.observe(setting, time_us(setting));
    best = std::min(best, time_us(setting));
  }
  EXPECT_EQ(best, 100);
}

TEST_F(CostModelTest, GuessesValidSettingsWhereAllTimesAreEqual) {
  const KnobSpace space(toy_file("k", {{"A", 12}, {"B", 12}, {"C", 12}}, "(A + B + C) % 3 == 0"), {});
  observe_at_random(space, 20, [](const Setting&) { return 100; });
  for (int i = 0; i < 40; ++i) {
    const Setting setting = guess(space);
    model_.expect(setting);
    EXPECT_TRUE(std::isfinite(model_.merit(setting)));
  }
}

TEST_F(CostModelTest, APriorLeadsTheFirstGuessesAndDoesNoHarmWhereItExpectsOnlyFailures) {
  const KnobSpace space(toy_file("k", {{"A", 10}, {"B", 10}, {"C", 10}, {"D", 10}}), {});
  observe_at_random(space, 1, [](const Setting&) { return 100; });
  model_.believe([](const Setting& knobs) { return std::hypot(knobs[0] - 7, knobs[1] - 2); });
  int favoured = 0;
  for (int i = 0; i < 12; ++i) {
    const Setting setting = guess(space);
    model_.expect(setting);
    favoured += setting[0] == 7 && setting[1] == 2 ? 1 : 0;
  }
  EXPECT_GE(favoured, 6);

  model_.believe([](const Setting&) { return std::nullopt; });
  for (int i = 0; i < 12; ++i) {
    const Setting setting = guess(space);
    model_.observe(setting, 100 + i);
    EXPECT_TRUE(std::isfinite(model_.merit(setting)));
  }
}

TEST_F(CostModelTest, MostFirstGuessesChangeOneKnobOfAStartThatIsTrusted) {
  const KnobSpace space(toy_file("k", {{"A", 10}, {"B", 10}, {"C", 10}, {"D", 10}}), {});
  const Setting start = space.as_written();
  const auto count_neighbours = [&] {
    seen_ = {start};
    int neighbours = 0;
    for (int i = 0; i < 20; ++i) {
      const Setting setting = guess(space);
      neighbours += std::inner_product(start.begin(), start.end(), setting.begin(), 0, std::plus(),
                                       std::not_equal_to()) == 1
                        ? 1
                        : 0;
    }
    return neighbours;
  };
  model_.observe(start, 100);
  EXPECT_LE(count_neighbours(), 7);
  model_.trust_start();
  EXPECT_GE(count_neighbours(), 14);
}

TEST_F(CostModelTest, APriorWithNoOpinionLeansTowardTheDesignAsWritten) {
  const KnobSpace space(toy_file("k", {{"A", 10}, {"B", 10}}), {});
  const Outlook outlook([](const Setting&) { return 1.0; }, space);
  EXPECT_EQ(outlook.leaders().front(), space.as_written());
  EXPECT_LT(outlook.favour(outlook.leaders().back()), outlook.favour(outlook.leaders().at(1)));
}

TEST_F(CostModelTest, HasNoGuessUntilASettingHasPassed) {
  const KnobSpace space(toy_file("k", {{"A", 30}}), {});
  observe_at_random(space, 10, [](const Setting&) { return 0; });
  EXPECT_FALSE(model_.guess(
      space, [](const Setting&) { return false; }, random_));
  EXPECT_EQ(model_.merit({3}), 0);
}

TEST_F(CostModelTest, ForgetsATimeThatWasRevised) {
  const KnobSpace space(toy_file("k", {{"A", 12}}), {});
  const auto all_known = [](const Setting&) { return true; };
  observe_at_random(space, 12, [](const Setting& knobs) { return 100 + knobs[0]; });
  model_.guess(space, all_known, random_);
  EXPECT_GT(model_.merit({0}), model_.merit({11}) + 2);

  for (const Setting& setting : seen_) model_.observe(setting, static_cast<double>(100 - setting[0]));
  model_.release_fit();
  model_.guess(space, all_known, random_);
  EXPECT_GT(model_.merit({11}), model_.merit({0}) + 2);
}

TEST(GaussianProcess, ExpectsLessNearAPointThatIsBeingMeasured) {
  GaussianProcess process({4});
  const std::vector<float> values{0, 1, 0.5};
  process.fit({{0}, {0.3F}, {1}}, values);
  const double mean = process.mean({0.5F});
  const double hope = process.expected_improvement({0.5F}, 0);
  EXPECT_NEAR(process.mean({0.3F}), 1, 0.05);

  process.fit({{0}, {0.3F}, {1}, {0.5F}}, values);
  EXPECT_NEAR(process.mean({0.5F}), mean, 1e-5);
  EXPECT_LT(process.expected_improvement({0.5F}, 0), hope / 2);
}

TEST(GaussianProcess, LearnsWhichCoordinatesMatter) {
  Random random(1);
  const auto draw = [&] {
    Point point(5);
    for (float& coordinate : point) coordinate = static_cast<float>(random.uniform());
    return point;
  };
  const auto truth = [](const Point& point) { return std::sin(8 * point[2]); };
  std::vector<Point> points;
  std::vector<float> values;
  while (points.size() < 40) values.push_back(truth(points.emplace_back(draw())));

  GaussianProcess process({1, 1, 1, 1, 1});
  const auto mean_error = [&] {
    process.fit(points, values);
    double sum = 0;
    for (int i = 0; i < 100; ++i) {
      const Point point = draw();
      sum += std::abs(process.mean(point) - truth(point));
    }
    return sum / 100;
  };
  const double before = mean_error();
  for (int i = 0; i < 30; ++i) {
    process.adapt();
    process.fit(points, values);
  }
  EXPECT_LT(mean_error(), before / 4);
}

}  // namespace
}  // namespace stoker
