#pragma once

// What `stoker optimize` prints at its end. The state must have a best kernel and an ending.

#include <string>
#include <string_view>

#include "base/json_fwd.h"
#include "report/run_state.h"

namespace stoker {

std::string_view ending_name(const RunState& state);

std::string summary_text(const RunState& state);
Json summary_fields(const RunState& state);
std::string summary_json(const RunState& state);

}  // namespace stoker
