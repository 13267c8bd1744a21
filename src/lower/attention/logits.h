#pragma once

#include <optional>

#include "lower/attention/form.h"
#include "lower/attention/recognize.h"

namespace stoker::lowering {

// Adds the nodes that lead from the scores to the logits, and those that say which keys a row sees. They have
// the space's outer axes. Nothing if the logits cannot be computed from the scores one by one.
std::optional<Attention> add_logits(Recognized& found, Builder& builder, NodeId scores);

// The node times factors that are alike for all keys, and times exp(peaks) if there are any.
NodeId times_factors(Builder& builder, NodeId node, const Axes& axes, const Factors& factors,
                     std::optional<NodeId> peaks);

}  // namespace stoker::lowering
