#pragma once

#include <vector>

#include "lower/stage.h"

namespace stoker::lowering {

// Lets a kernel start while the one before it ends, and fills each hole ${await} with the wait for that. A
// kernel that has the hole touches nothing but inputs before it. An untuned kernel after such a one waits at
// its start.
void overlap_launches(const Context& context, std::vector<Stage>& stages, const std::vector<bool>& tuned);

}  // namespace stoker::lowering
