#include "kernel/tuned_layout.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "kernel/device_code.h"
#include "kernel/kernel_file.h"

namespace stoker {

TunedLayout find_tuned_layout(const std::vector<Token>& tokens, const std::string& origin) {
  const auto is_marker = [](std::string_view marker) {
    return [marker](const Token& token) {
      return token.kind == TokenKind::Comment && trim(token.text) == marker;
    };
  };
  const auto first = std::ranges::find_if(tokens, is_marker(kDeviceCodeBegins));
  const auto last =
      std::find_if(tokens.rbegin(), std::make_reverse_iterator(first), is_marker(kDeviceCodeEnds));
  if (last.base() == first)
    throw error_at(origin, 1,
                   fmt::format("the plan says \"tuned\", so the device code must stand between `{}` and `{}`",
                               kDeviceCodeBegins, kDeviceCodeEnds));

  TunedLayout layout{.device_code = {first->end, last->begin}};
  const std::vector<Token> head = without_comments({tokens.begin(), first});
  for (size_t i = 0; i < head.size(); ++i) {
    const std::optional<std::string> header = included_header(head, i);
    if (header && std::ranges::count(kTunedFileHeaders, *header) == 0)
      layout.lifted_includes.push_back({head[i].begin, head[directive_end(head, i) - 1].end});
  }
  return layout;
}

}  // namespace stoker
