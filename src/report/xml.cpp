#include "report/xml.h"

#include <array>

#include "base/json.h"
#include "base/text.h"

namespace stoker {

std::string xml_escaped(std::string_view text) {
  // The way through JSON leaves only valid UTF-8.
  std::string escaped = parse_json(dump_json(printable(text)));
  constexpr std::array<std::array<std::string_view, 2>, 6> kReplacements{{{"&", "&amp;"},
                                                                          {"<", "&lt;"},
                                                                          {">", "&gt;"},
                                                                          {"\"", "&quot;"},
                                                                          {"\xEF\xBF\xBE", "?"},
                                                                          {"\xEF\xBF\xBF", "?"}}};
  for (const auto& [from, to] : kReplacements) escaped = replace_all(std::move(escaped), from, to);
  return escaped;
}

}  // namespace stoker
