#include "lower/code/names.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "lower/code/source.h"

namespace stoker::lowering {
namespace {

// C++'s keywords that Python lacks, and the lower-case macros of the C library.
constexpr std::string_view kReserved =
    " alignas alignof and_eq asm auto bitand bitor bool case catch char char8_t char16_t char32_t co_await"
    " co_return co_yield compl concept const const_cast consteval constexpr constinit decltype default "
    "delete do"
    " double dynamic_cast enum errno explicit export extern false float friend goto inline int linux long"
    " mutable namespace new noexcept not_eq nullptr operator or_eq private protected public register"
    " reinterpret_cast requires short signed sizeof static static_assert static_cast stderr stdin stdout "
    "struct"
    " switch template this thread_local throw true typedef typeid typename typeof union unix unsigned using"
    " virtual void volatile wchar_t xor xor_eq not and or ";

bool may_be_macro(std::string_view name) {
  return name.size() >= 3 && std::ranges::none_of(name, [](char c) { return c >= 'a' && c <= 'z'; });
}

}  // namespace

bool NamePool::has(const std::string& name) const {
  return taken_.contains(name) || (outer_ != nullptr && outer_->taken_.contains(name));
}

std::string NamePool::fresh(std::string_view wish) {
  std::string stem;
  for (const char c : wish)
    if (stem.empty() ? std::isalpha(static_cast<unsigned char>(c)) != 0 : is_identifier_char(c)) stem += c;
  if (stem.empty()) stem = "t";
  std::string name = stem;
  for (int number = 2; has(name); ++number) name = stem + std::to_string(number);
  taken_.insert(name);
  return kNameMark + name;
}

Spelling::Spelling(const Graph& graph, std::string_view library, std::string_view kernels) {
  std::set<std::string> taken;
  for (const Dim& dim : graph.dims) {
    taken.insert(dim.name);
    spellings_[kDimMark + dim.name] = dim.name;
  }
  const auto claim = [&](const std::string& word, std::string name) {
    while (!taken.insert(name).second) name += '_';
    spellings_[word] = name;
  };
  const std::set<std::string> words = identifiers_in(kernels);
  for (const std::string& word : identifiers_in(library))
    if (spellings_.contains(kDimMark + word) && !words.contains(word)) claim(word, word);
  for (const std::string& word : words)
    if (is_identifier_char(word[0])) claim(word, word);
  for (const std::string& word : words) {
    if (word[0] != kNameMark) continue;
    const std::string name = word.substr(1);
    const bool reserved = may_be_macro(name) || kReserved.find(" " + name + " ") != std::string_view::npos;
    claim(word, reserved ? name + "_" : name);
  }
}

std::string Spelling::operator()(std::string_view text) const {
  return rename_identifiers(text, [&](const std::string& word) {
    const auto found = spellings_.find(word);
    return found == spellings_.end() ? word : found->second;
  });
}

}  // namespace stoker::lowering
