#include "llm/edits.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr size_t kQuotedBytes = 120;
constexpr size_t kNowhere = std::string::npos;

bool is_marker(std::string_view line, char mark, std::string_view word) {
  const size_t marks = std::min(line.find_first_not_of(mark), line.size());
  return marks >= 4 && trim(line.substr(marks)) == word;
}

struct Span {
  size_t begin = 0;
  size_t end = 0;
};

// A match that begins or ends inside a name is of another name.
bool splits_a_word(std::string_view text, size_t at) {
  return at > 0 && at < text.size() && is_identifier_char(text[at - 1]) && is_identifier_char(text[at]);
}

// `is_kept` says which characters take part in the comparison.
template <class Kept>
std::vector<Span> matches(std::string_view text, std::string_view wanted, Kept is_kept) {
  std::string haystack;
  std::vector<size_t> offsets;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!is_kept(text[i])) continue;
    haystack += text[i];
    offsets.push_back(i);
  }
  std::string needle;
  std::ranges::copy_if(wanted, std::back_inserter(needle), is_kept);

  std::vector<Span> spans;
  for (size_t at = needle.empty() ? kNowhere : haystack.find(needle); at != kNowhere;
       at = haystack.find(needle, at + 1)) {
    const Span span{offsets[at], offsets[at + needle.size() - 1] + 1};
    if (!splits_a_word(text, span.begin) && !splits_a_word(text, span.end)) spans.push_back(span);
  }
  return spans;
}

}  // namespace

EditBlocks find_edits(std::string_view text) {
  EditBlocks blocks;
  std::optional<Edit> edit;
  bool replacing = false;
  for (const std::string& line : split(text, '\n')) {
    const std::string_view bare = trim(line);
    if (is_marker(bare, '<', "SEARCH")) {
      edit.emplace();
      replacing = false;
    } else if (edit && !replacing && is_marker(bare, '=', "")) {
      replacing = true;
    } else if (edit && replacing && is_marker(bare, '>', "REPLACE")) {
      blocks.edits.push_back(*std::move(edit));
      edit.reset();
    } else if (edit && !bare.starts_with("```")) {
      (replacing ? edit->replacement : edit->find) += line + '\n';
    }
  }
  blocks.unfinished = edit.has_value();
  return blocks;
}

std::string apply_edits(std::string kernel, const std::vector<Edit>& edits) {
  for (const Edit& edit : edits) {
    // Whole lines as written; then any part of a line; then with any spacing.
    std::vector<Span> spans = matches(kernel, '\n' + edit.find, [](char) { return true; });
    std::string replacement = '\n' + edit.replacement;
    if (spans.empty()) {
      replacement = trim(edit.replacement);
      spans = matches(kernel, trim(edit.find), [](char) { return true; });
    }
    if (spans.empty())
      spans =
          matches(kernel, edit.find, [](char c) { return std::isspace(static_cast<unsigned char>(c)) == 0; });
    if (spans.size() != 1 || trim(edit.find).empty()) {
      const std::string_view quote =
          trim(edit.find).substr(0, std::min(trim(edit.find).find('\n'), kQuotedBytes));
      throw UserError(fmt::format("the text that begins `{}` is {} the kernel", quote,
                                  spans.empty() ? "not in" : "in several places in"));
    }
    kernel.replace(spans[0].begin, spans[0].end - spans[0].begin, replacement);
  }
  return kernel;
}

}  // namespace stoker
