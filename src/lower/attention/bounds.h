#pragma once

// The keys outside which a mask hides everything, for each row.

#include <optional>

#include "lower/attention/factors.h"

namespace stoker::lowering {

// Nodes with the outer axes, or scalars.
struct KeyBounds {
  std::optional<NodeId> first, end;  // i64; the mask is 0 before `first`, and from `end` on
  bool exact = false;                // it is 1 for all keys between them
  std::optional<NodeId> solid;       // if not: the rows for which that is so anyway
};

// Whether an int holds an integer node's elements, and every step on the way to them.
bool is_within_int(Space& space, NodeId node);

// Solves comparisons of the key's position, as in causal masks, windows and lengths.
KeyBounds solve_mask(Space& space, Builder& builder, const Factor& mask);

// Searches any mask by reductions, if enough rows share it for that to cost little.
std::optional<KeyBounds> search_mask(const Space& space, Builder& builder, const Factor& mask);

// Those of both masks together.
KeyBounds intersection(const Space& space, Builder& builder, const KeyBounds& one, const KeyBounds& other);

}  // namespace stoker::lowering
