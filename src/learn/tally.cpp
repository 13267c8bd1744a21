#include "learn/tally.h"

#include <algorithm>
#include <cmath>

namespace stoker::learn {
namespace {

constexpr double kGuessedRounds = 4;
constexpr double kLargest = 1e12;  // keeps products of counts finite

// How often a block's statements count, and what lies around them.
struct Weight {
  double run = 1;
  double useful = 1;
  double code = 1;
  double array_bytes = 0;
  bool is_in_loop = false;
};

std::optional<double> value_of(const std::optional<Amount>& amount, const Setting& setting) {
  const std::optional<int64_t> value = amount ? amount->at(setting) : std::nullopt;
  return value ? std::optional(static_cast<double>(std::max<int64_t>(*value, 0))) : std::nullopt;
}

double bytes_of(const Array& array, const Setting& setting) {
  double bytes = 1;
  for (const Amount& factor : array.factors)
    bytes = std::min(kLargest, bytes * value_of(factor, setting).value_or(1));
  return bytes;
}

double rounds_of(const Block& block, const Setting& setting, Tally& tally) {
  if (!block.is_loop) return 1;
  const std::optional<double> span = value_of(block.span, setting);
  const std::optional<double> stride = value_of(block.stride, setting);
  if (span && stride) return *span / std::max(*stride, 1.0);
  tally.guesses_rounds = tally.guesses_rounds || !block.is_unrolled;
  return block.is_unrolled ? 1 : kGuessedRounds;
}

void add(const Block& block, const Setting& setting, Weight weight, Tally& tally) {
  if (block.condition && block.condition->at(setting) == 0) return;
  const double rounds = rounds_of(block, setting, tally);
  if (rounds == 0) return;
  const bool is_outermost = block.is_loop && !block.is_unrolled && !weight.is_in_loop;
  weight.is_in_loop = weight.is_in_loop || is_outermost;
  weight.run = std::min(kLargest, weight.run * std::ceil(rounds));
  weight.useful = std::min(kLargest, weight.useful * rounds);
  if (block.is_unrolled) weight.code = std::min(kLargest, weight.code * std::ceil(rounds));
  for (const Array& array : block.arrays)
    (array.is_shared ? tally.shared_bytes : weight.array_bytes) += bytes_of(array, setting);

  const Costs before = tally.run;
  tally.run.add(block.costs, weight.run);
  tally.useful_operations += weight.useful * block.costs[Cost::Operations];
  tally.code_operations += weight.code * block.costs[Cost::Operations];
  tally.widest_load = std::max(tally.widest_load, block.widest_load);
  tally.array_bytes = std::max(tally.array_bytes, weight.array_bytes);
  for (const Block& inner : block.blocks) add(inner, setting, weight, tally);
  if (!is_outermost) return;

  ++tally.loops;
  tally.rounds += std::ceil(rounds);
  const double operations = tally.run[Cost::Operations] - before[Cost::Operations];
  if (operations <= tally.main_operations) return;
  tally.main_rounds = rounds;
  tally.main_operations = operations;
  tally.main_loaded_bytes = tally.run[Cost::LoadedBytes] - before[Cost::LoadedBytes];
}

}  // namespace

Tally tally_of(const Sketch& sketch, const Setting& setting) {
  Tally tally;
  add(sketch.body, setting, {}, tally);
  return tally;
}

}  // namespace stoker::learn
