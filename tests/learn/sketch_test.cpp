#include <gmock/gmock.h>

#include "base/random.h"
#include "learn/tally.h"

namespace stoker::learn {
namespace {

// The knobs are THREADS and UNROLL.
Amount::Names names() {
  return {{"N", Amount::number(1000)}, {"THREADS", Amount::knob(0)}, {"UNROLL", Amount::knob(1)}};
}

constexpr std::string_view kRows = R"(
template <int WIDTH, int PARTS>
struct Team {
  static constexpr int SIZE = WIDTH * PARTS;
};
constexpr int PARTS = 2;

__global__ void __launch_bounds__(THREADS, resident_blocks(THREADS, 16 * UNROLL, 2048))
rows(const bf16* __restrict__ x, float* out) {
  using Row = Team<THREADS, PARTS>;
  constexpr int TEAM = Row::SIZE;
  __shared__ Sum<double> slots[THREADS / 32];
  const auto finish = [&](float log) {
    out[0] = log < 1 ? log : __expf(log);
  };
  #pragma unroll 1
  for (int first = threadIdx.x; first < N; first += TEAM * UNROLL) {
    Pack<bf16, 8> packs[UNROLL];
    #pragma unroll
    for (int j = 0; j < UNROLL; ++j) packs[j] = load_pack<8, LOAD>(&x[first + j * TEAM]);
  }
  if constexpr (UNROLL > 2) {
    finish(1);
    finish(2);
  } else {
    __syncthreads();
  }
}
)";

Tally tally(std::string_view code, const Setting& setting) {
  return tally_of(SketchReader(code, names()).read("rows", std::nullopt), setting);
}

TEST(Sketch, CountsTheRoundsOfLoopsAndWhatTheyLoad) {
  const Tally counted = tally(kRows, {100, 2});
  EXPECT_EQ(counted.main_rounds, 2.5);
  EXPECT_EQ(counted.rounds, 3);
  EXPECT_EQ(counted.run[Cost::Loads], 6);
  EXPECT_EQ(counted.run[Cost::BytesUnderPolicy], 6 * 16);
  EXPECT_EQ(counted.array_bytes, 2 * 16);
  EXPECT_EQ(counted.shared_bytes, 3 * 8);
  EXPECT_FALSE(counted.guesses_rounds);
  EXPECT_LT(counted.code_operations, counted.useful_operations);
  EXPECT_LT(counted.useful_operations, counted.run[Cost::Operations]);
}

TEST(Sketch, FollowsTheBranchesThatKnobsDecideAndCountsALambdaAtEachCall) {
  const Costs low = tally(kRows, {64, 2}).run;
  const Costs high = tally(kRows, {64, 4}).run;
  EXPECT_EQ(std::pair(low[Cost::Barriers], low[Cost::Functions]), std::pair(1.0, 0.0));
  EXPECT_EQ(std::pair(high[Cost::Barriers], high[Cost::Functions]), std::pair(0.0, 2.0));
}

TEST(Sketch, FindsTheLimitOfRegisters) {
  const SketchReader reader(kRows, names());
  EXPECT_EQ(reader.read("rows", std::nullopt).register_limit.value_or(Amount::number(0)).at({64, 4}), 64);
  EXPECT_FALSE(reader.read("another", std::nullopt).register_limit);
}

TEST(Sketch, GuessesTheRoundsOfALoopThatDependsOnData) {
  EXPECT_TRUE(
      tally("__global__ void rows(int* n) { for (int i = 0; i < *n; ++i) f(); }", {1, 1}).guesses_rounds);
}

// A journal's text may be anything.
TEST(Sketch, GivesFiniteCountsForDamagedOrEndlessCode) {
  std::vector<std::string> texts{"__global__ void rows() { auto f = [&] { f(); f(); }; f(); }",
                                 "__global__ void rows() " + std::string(100'000, '{')};
  Random random(0);
  for (int i = 0; i < 500; ++i) {
    std::string& text = texts.emplace_back(kRows);
    for (int cut = 0; cut < 3; ++cut) text.erase(random.below(text.size()), random.below(12));
  }
  for (const std::string& text : texts)
    for (const Setting& setting : {Setting{0, 0}, Setting{INT64_MAX, INT64_MAX}})
      ASSERT_TRUE(std::isfinite(tally(text, setting).run[Cost::Operations])) << text;
}

TEST(Amounts, HaveTheValuesOfThePlansExpressions) {
  const auto value = [](std::string_view text) {
    return Amount::parse(text, names()).value_or(Amount::number(-1)).at({64, 0});
  };
  EXPECT_EQ(value("!UNROLL ? cdiv(N, THREADS) : -1"), 16);
  EXPECT_EQ(value("-THREADS + ~UNROLL"), -65);
  EXPECT_EQ(value("N / UNROLL"), std::nullopt);
  EXPECT_FALSE(Amount::parse("threadIdx.x + 1", names()));
}

TEST(Amounts, ListEachRoundingOfASizeOnce) {
  const auto roundings =
      Amount::parse("min(cdiv(N, 2 * THREADS), cdiv(cdiv(N, 2 * THREADS), UNROLL))", names())
          .value_or(Amount::number(0))
          .roundings();
  ASSERT_EQ(roundings.size(), 1);
  EXPECT_EQ(roundings[0].first, 1000);
  EXPECT_EQ(roundings[0].second.at({64, 1}), 128);
}

}  // namespace
}  // namespace stoker::learn
