#pragma once

#include <optional>

#include "lower/stage.h"

namespace stoker::lowering {

// The frame of a store that would read a large tensor across its rows.
std::optional<Frame> transpose_frame(const Context& context, const Store& store);

Stage lower_transpose(const Context& context, const Job& job);

}  // namespace stoker::lowering
