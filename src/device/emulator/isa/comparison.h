#pragma once

#include <string_view>

namespace stoker::emulator {

// A comparison is the set of these outcomes for which it is true.
inline constexpr unsigned kLess = 1;
inline constexpr unsigned kEqual = 2;
inline constexpr unsigned kGreater = 4;
inline constexpr unsigned kUnordered = 8;

// 0 if the modifier is not a comparison.
unsigned outcomes_of(std::string_view modifier);

}  // namespace stoker::emulator
