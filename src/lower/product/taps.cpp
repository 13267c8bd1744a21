#include "lower/product/taps.h"

#include <algorithm>

namespace stoker::lowering {
namespace {

using Offsets = std::array<Size, 2>;

Offsets distance(const Contraction& from, const Contraction& to) {
  return {to.operands[0].size - from.operands[0].size, to.operands[1].size - from.operands[1].size};
}

// Whether the taps come in runs of that length, within which each lies as far from the last as the second
// does from the first.
bool come_in_runs(const std::vector<Contraction>& taps, size_t length) {
  for (size_t i = 1; i < taps.size(); ++i)
    if (i % length != 0 && distance(taps[i - 1], taps[i]) != distance(taps[0], taps[1])) return false;
  return taps.size() % length == 0;
}

}  // namespace

bool differ_in_offsets(const Contraction& first, const Contraction& second) {
  const auto alike = [](const Node& a, const Node& b) {
    return a.args == b.args && a.shape == b.shape && a.strides == b.strides;
  };
  return first.rank() == second.rank() && std::ranges::equal(first.operands, second.operands, alike);
}

std::optional<Contraction> sum_of_taps(std::vector<Contraction> taps) {
  std::ranges::sort(taps, {}, [](const Contraction& tap) {
    return std::pair(tap.operands[0].size.value(), tap.operands[1].size.value());
  });
  while (taps.size() > 1) {
    size_t length = taps.size();
    while (length > 1 && !come_in_runs(taps, length)) --length;
    if (length == 1) return std::nullopt;

    const Offsets step = distance(taps[0], taps[1]);
    std::vector<Contraction> runs;
    for (size_t i = 0; i < taps.size(); i += length) {
      Contraction& run = runs.emplace_back(taps[i]);
      for (size_t side = 0; side < 2; ++side) {
        Node& view = run.operands.at(side);
        view.shape.insert(view.shape.begin() + run.rank(), static_cast<int64_t>(length));
        view.strides.insert(view.strides.begin() + run.rank(), step.at(side));
      }
    }
    taps = std::move(runs);
  }
  return taps[0];
}

}  // namespace stoker::lowering
