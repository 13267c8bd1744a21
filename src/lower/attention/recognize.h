#pragma once

#include <optional>
#include <vector>

#include "lower/attention/factors.h"

namespace stoker::lowering {

// A product of queries and keys. The scores are one, or the sum of two.
struct ScoreProduct {
  Access at;
  Access queries, keys;
  Size width;
  Scale scale;  // what was taken out of the operands
};

// A node whose element at `at` is a result of the attention, times factors that are alike for all keys.
struct Derived {
  Access at;
  Factors outer;
};

// With each row's weights w = the product of `weights`:
struct Recognized {
  Space space;
  Axes planes;  // the outer axes along which the values differ
  Axes rows;    // the others
  std::vector<ScoreProduct> products;
  std::vector<bool> from_scores;  // for each node, whether it is computed from those
  Factors weights;
  Access values;

  Derived result;               // the sum of w * values
  bool normalized = false;      // over the sum of w
  std::vector<Derived> totals;  // the sum of w
  std::vector<Derived> peaks;   // the largest log(w)
  bool owns_scores = false;     // nothing else needs them. Otherwise there are no totals or peaks

  // The scale of a term that is one of the products, with the operands'.
  std::optional<Scale> scale_as_scores(const Factor& term) const;
};

// The attention whose second product is that node, if it is one. The space has no axes yet.
std::optional<Recognized> recognize_attention(const Space& blank, NodeId product);

}  // namespace stoker::lowering
