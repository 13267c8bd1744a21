#pragma once

// Each takes any bytes, and returns unless it finds a fault of ours. Refusing the bytes is no fault.

#include <string_view>

namespace stoker {

// Whether the bytes were read as a kernel file.
bool fuzz_plan(std::string_view bytes);

// Whether the bytes were read as PTX.
bool fuzz_ptx(std::string_view bytes);

}  // namespace stoker
