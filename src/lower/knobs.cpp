#include "lower/knobs.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace stoker::lowering {
namespace {

constexpr int kMostWordsInFlight = 96;

}  // namespace

int64_t ceil_div(int64_t dividend, int64_t divisor) { return (dividend + divisor - 1) / divisor; }

int64_t next_power_of_two(int64_t number) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(number)));
}

std::vector<int64_t> powers_of_two(int64_t low, int64_t enough, int64_t high) {
  std::vector<int64_t> powers{low};
  while (powers.back() < enough && powers.back() * 2 <= high) powers.push_back(powers.back() * 2);
  return powers;
}

int64_t add_knob(Stage& stage, const std::string& name, int64_t wish, std::vector<int64_t> choices) {
  std::ranges::sort(choices);
  const int64_t value =
      std::ranges::min(choices, {}, [&](int64_t choice) { return std::abs(choice - wish); });
  stage.knobs.push_back({name, value, std::move(choices)});
  return value;
}

void add_cache_knobs(const Context& context, Stage& stage) {
  std::vector<int64_t> loads{0, 1, 2};
  if (context.device.capability() >= 80) loads.insert(loads.end(), {3, 4});
  add_knob(stage, "LOAD", 0, loads);
  add_knob(stage, "STORE", 0, {0, 1});
}

int64_t add_unroll_knob(Stage& stage, int words, int64_t wish, int64_t useful) {
  std::vector<int64_t> choices{1};
  for (const int64_t steps : {2, 3, 4, 6, 8, 16})
    if (choices.back() < useful && steps * std::max(words, 4) <= kMostWordsInFlight) choices.push_back(steps);
  return add_knob(stage, "UNROLL", wish, choices);
}

void add_team_knobs(Stage& stage, int64_t threads, int64_t vectors, int64_t rows) {
  // Fewer than 8 threads would read a long row in pieces shorter than a cache line.
  const int64_t fewest = std::min<int64_t>(threads, vectors > 1024  ? 64
                                                    : vectors > 128 ? kWarp
                                                    : vectors > 16  ? 8
                                                                    : 1);
  std::vector<int64_t> choices = powers_of_two(fewest, std::max(vectors, threads), kLargestBlock);
  for (const int64_t odd : {96, 160, 192, 224, 320, 384, 448, 640, 768, 896})
    if (vectors % odd == 0) choices.push_back(odd);
  const int64_t widest = std::ranges::max(choices);
  threads = add_knob(stage, "THREADS", threads, choices);

  const int64_t least_rows = ceil_div(kWarp, widest);
  const int64_t wish =
      std::max(ceil_div(kWarp, threads), std::min(kUsualBlock / 2 / threads, next_power_of_two(rows)));
  add_knob(stage, "ROWS", wish,
           powers_of_two(least_rows, std::max(rows, kWarp / fewest), 2 * kUsualBlock / fewest));
  stage.conditions.push_back(
      fmt::format("THREADS * ROWS % {} == 0 && THREADS * ROWS <= {}", kWarp, kLargestBlock));
}

std::string add_register_knob(const Context& context, Stage& stage, const std::string& block, int64_t wish,
                              std::vector<int64_t> choices) {
  add_knob(stage, "REGISTERS", wish, std::move(choices));
  return fmt::format("{0}, resident_blocks({0}, REGISTERS, {1})", block, context.device.threads_per_sm);
}

}  // namespace stoker::lowering
