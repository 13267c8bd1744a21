#pragma once

#include <optional>
#include <vector>

#include "lower/product/contraction.h"

namespace stoker::lowering {

// Whether they differ only in where their operands start, as the products of a loop over a filter's taps do.
bool differ_in_offsets(const Contraction& first, const Contraction& second);

// The sum of such contractions as one, with more terms. Nothing unless their offsets form a grid.
std::optional<Contraction> sum_of_taps(std::vector<Contraction> taps);

}  // namespace stoker::lowering
