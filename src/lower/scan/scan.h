#pragma once

#include <optional>

#include "lower/stage.h"

namespace stoker::lowering {

// The frame of a scan whose elements the store uses in place.
std::optional<Frame> scan_frame(const Context& context, const Store& store, const std::set<NodeId>& unfused);

// Computes the scan that the job's first store uses, and with it the stores.
Stage lower_scan(const Context& context, const Job& job);

}  // namespace stoker::lowering
