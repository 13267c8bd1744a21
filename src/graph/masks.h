#pragma once

#include <vector>

#include "graph/graph.h"

namespace stoker {

// For each contraction, the share of its products that masks leave any use for; 1 for other nodes. A product
// is of no use if a factor is zero, or if its sum is replaced or drowned, whatever the inputs. Large masks
// are sampled.
std::vector<double> unmasked_shares(const Graph& graph);

}  // namespace stoker
