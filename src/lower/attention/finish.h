#pragma once

// Each of these defines an attention kernel's `finish`, which takes a vector of a row's results.

#include "lower/attention/problem.h"

namespace stoker::lowering {

// It carries out the job's stores.
void finish_vectors(Problem& problem, int lanes);

// The same for pairs, with the statement that writes a warp's fragment: by tensor copies, if it can be.
void finish_fragments(Problem& problem);

// It saves one of SPLIT partial results. A second kernel merges them, and carries out the stores.
void finish_in_parts(Problem& problem, int lanes);

// Of one row's partial result.
Size partial_bytes(const Size& columns);

}  // namespace stoker::lowering
