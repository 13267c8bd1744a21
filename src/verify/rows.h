#pragma once

#include <vector>

#include "graph/graph.h"
#include "verify/rules/generate.h"

namespace stoker {

// For each input, the directions in which the graph reduces it, longest first. Empty if there are none.
std::vector<std::vector<rules::Row>> find_reduced_rows(const Graph& graph);

}  // namespace stoker
