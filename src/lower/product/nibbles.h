#pragma once

// Weights of four bits, recognised by the bits that they are made of, and so however they are spelt.

#include <optional>
#include <vector>

#include "lower/code/views.h"
#include "lower/context.h"

namespace stoker::lowering {

constexpr int kNibblesInVector = 32;

// A run of weights that are the nibbles of one 16-byte vector, all put through the same steps.
struct Nibbles {
  // Adds, subtracts or multiplies by a number that the weights' 16-bit type holds exactly.
  struct Step {
    Op op = Op::Add;
    Access operand;
  };

  Access vector;
  std::vector<int> places;  // for each weight, which nibble it is
  bool is_signed = false;
  int64_t offset = 0;  // added first
  std::vector<Step> steps;
};

// Of the node's kNibblesInVector elements from `first` on, if arithmetic in `element` is precise enough for
// them.
std::optional<Nibbles> nibbles_of(const Context& context, NodeId node, const Index& first, DType element,
                                  Facts& facts);

}  // namespace stoker::lowering
