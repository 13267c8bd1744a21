#pragma once

// CUDA source as the preprocessor sees it, before any macro is expanded.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

enum class TokenKind : uint8_t { Word, Number, Literal, Symbol, Comment };

struct Token {
  TokenKind kind = TokenKind::Symbol;
  std::string text;  // without backslash-newlines. A Symbol is one character
  size_t begin = 0;  // offsets in the source
  size_t end = 0;
  int line = 1;
  bool in_directive = false;
  bool starts_directive = false;  // the `#`, even where it is spelt `%:`
};

// Takes any text with LF line ends. A comment that is never closed runs to the end of the source, and a
// quote to the end of its line.
std::vector<Token> tokenize(std::string_view source);

std::vector<Token> without_comments(std::vector<Token> tokens);

// The index after the last token of the directive that starts at `start`.
size_t directive_end(const std::vector<Token>& tokens, size_t start);

}  // namespace stoker
