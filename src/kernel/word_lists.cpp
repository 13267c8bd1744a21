#include "kernel/word_lists.h"

#include <algorithm>

#include "base/text.h"

namespace stoker {

bool is_listed(std::string_view list, std::string_view word) {
  const auto matches = [word](std::string_view entry) {
    if (entry.starts_with('*')) return word.ends_with(entry.substr(1));
    if (entry.ends_with('*')) return word.starts_with(entry.substr(0, entry.size() - 1));
    return !entry.empty() && entry == word;
  };
  const auto line_matches = [&](const std::string& line) {
    return !line.starts_with('#') && std::ranges::any_of(split(line, ' '), matches);
  };
  return std::ranges::any_of(split(embedded_text(kernel_texts(), std::string(list) + ".txt"), '\n'),
                             line_matches);
}

}  // namespace stoker
