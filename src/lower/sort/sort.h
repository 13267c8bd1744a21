#pragma once

#include "lower/stage.h"

namespace stoker::lowering {

// Fills the array of a Sort or Argsort node.
Stage lower_sort(const Context& context, NodeId id);

}  // namespace stoker::lowering
