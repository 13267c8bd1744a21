#pragma once

// Heavy: include from .cpp files only. Headers take base/json_fwd.h.

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "base/json_fwd.h"

namespace stoker {

// Far above real use, and far below what would overflow the stack when a value is copied.
inline constexpr int kMaxJsonDepth = 100;

class JsonSyntaxError : public std::runtime_error {
 public:
  JsonSyntaxError(const std::string& cause, int at_line) : std::runtime_error(cause), line(at_line) {}
  int line;  // counted from 1 in the parsed text
};

// Throws JsonSyntaxError.
Json parse_json(std::string_view text);

// Bytes that are not UTF-8 become U+FFFD. A negative indent gives one line.
std::string dump_json(const Json& value, int indent = -1);

}  // namespace stoker
