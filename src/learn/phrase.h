#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::learn {

inline constexpr std::string_view kUnrolled = "#unrolled";  // #pragma unroll
inline constexpr std::string_view kRolled = "#rolled";      // #pragma unroll 1

// Names, numbers and single symbols. A qualified name is one of them, with dots: "Row.SIZE". Of the
// directives, only the two above are kept.
std::vector<std::string> lexemes_of(std::string_view code);

// A run of lexemes. Any position may be asked for, so code with unbalanced brackets needs no care.
class Phrase {
 public:
  Phrase() = default;
  explicit Phrase(std::span<const std::string> lexemes) : lexemes_(lexemes) {}

  size_t size() const { return lexemes_.size(); }
  auto begin() const { return lexemes_.begin(); }
  auto end() const { return lexemes_.end(); }

  // Empty beyond the end.
  std::string_view operator[](size_t at) const { return at < size() ? lexemes_[at] : std::string_view(); }

  Phrase part(size_t from, size_t to = SIZE_MAX) const;

  // The first from there on that is in no brackets which open after `from`; else the size.
  size_t find(std::string_view lexeme, size_t from = 0) const;

  // Of the bracket that opens there: (, [, { or <.
  size_t closing(size_t open) const;
  Phrase inside(size_t open) const { return part(open + 1, closing(open)); }

  std::vector<Phrase> split(std::string_view separator) const;

  // As a plan would spell it.
  std::string expression() const;

 private:
  std::span<const std::string> lexemes_;
};

}  // namespace stoker::learn
