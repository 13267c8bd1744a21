#pragma once

#include "lower/context.h"

namespace stoker::lowering {

// The same function in fewer forms, so that each family of kernels meets only one:
// - a contraction is a sum over a product of views, or else as product/product.h says;
// - reductions and sorts run along the last axes;
// - a scatter has one index, which is flat and not negative, and never `set`s;
// - a scan with too few rows to fill the device runs in chunks.
NormalGraph normalize(const Graph& graph, const DeviceInfo& device, const Method& method);

}  // namespace stoker::lowering
