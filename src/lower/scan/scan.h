#pragma once

#include "lower/stage.h"

namespace stoker::lowering {

Frame scan_frame(const Node& scan);

// Computes a Scan node, and the job's stores from its results.
Stage lower_scan(const Context& context, const Job& job, NodeId scan);

}  // namespace stoker::lowering
