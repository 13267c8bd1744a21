#pragma once

// The integer expressions of a plan: C's operators on 64 bits, with cdiv, min and max.

#include <set>
#include <stdexcept>
#include <string>
#include <string_view>

#include "graph/size.h"

namespace stoker {

inline constexpr int kMaxExpressionDepth = 200;

// The message is the cause alone; the caller knows the place.
class ExpressionError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Overflow and division by zero are errors, except where `&&`, `||` or `?:` skips them.
int64_t evaluate_expression(std::string_view text, const Constants& constants);

// The constants that it names. Throws only for faults of syntax.
std::set<std::string> names_in_expression(std::string_view text);

}  // namespace stoker
