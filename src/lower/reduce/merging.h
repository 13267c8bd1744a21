#pragma once

// Merging accumulators: those of a team's threads, and those of several blocks.

#include <string>
#include <vector>

#include "lower/reduce/reductions.h"

namespace stoker::lowering {

// Statements that declare the accumulators, and that leave their totals with each thread of the team `Row`.
std::string declare_accumulators(const std::vector<Reduction>& reductions);
std::string merge_in_team(const std::vector<Reduction>& reductions, Stage& stage);

// For a kernel whose rows are split among PARTS blocks: what it does first, and how it leaves its results.
std::string release_next_kernel(const Context& context);
std::string save_partials(const Reductions& reductions, const Frame& frame);

// Adds the kernel that follows it.
void add_merging_kernel(const Context& context, const Job& job, const Reductions& reductions, Stage& stage);

}  // namespace stoker::lowering
