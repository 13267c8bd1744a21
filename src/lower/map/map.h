#pragma once

#include "lower/stage.h"

namespace stoker::lowering {

// Elements that do not depend on each other, in the order in which they are stored.
Stage lower_map(const Context& context, const Job& job);

}  // namespace stoker::lowering
