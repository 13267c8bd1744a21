#pragma once

#include <nlohmann/json_fwd.hpp>

namespace stoker {

// Keys keep their order, so that what we write reads as it was built.
using Json = nlohmann::ordered_json;

}  // namespace stoker
