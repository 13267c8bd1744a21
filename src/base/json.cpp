#include "base/json.h"

#include <fmt/core.h>

#include "base/text.h"

namespace stoker {
namespace {

void check_depth(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      quoted = !quoted;
    } else if (quoted) {
      if (c == '\\') ++i;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > kMaxJsonDepth) {
      throw JsonSyntaxError(fmt::format("nested deeper than {} levels", kMaxJsonDepth), line_at(text, i));
    }
  }
}

// Drops the library's "[json.exception...] parse error at line 1, column 2: ".
std::string cause_of(const Json::exception& error) {
  const std::string message = error.what();
  const size_t colon = message.find(": ");
  return message.substr(colon == std::string::npos ? message.find("] ") + 2 : colon + 2);
}

}  // namespace

Json parse_json(std::string_view text) {
  check_depth(text);
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    throw JsonSyntaxError(cause_of(error), line_at(text, error.byte > 0 ? error.byte - 1 : 0));
  } catch (const Json::exception& error) {
    throw JsonSyntaxError(cause_of(error), 1);
  }
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace stoker
