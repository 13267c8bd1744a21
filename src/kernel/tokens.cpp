#include "kernel/tokens.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace stoker {
namespace {

bool is_digit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }

bool is_word_char(char c) {
  return is_identifier_char(c) || c == '$' || static_cast<unsigned char>(c) >= 0x80;
}

bool is_raw_prefix(std::string_view word) {
  return word == "R" || word == "LR" || word == "uR" || word == "UR" || word == "u8R";
}

class Scanner {
 public:
  explicit Scanner(std::string_view source) : source_(source), at_(after_splices(0)) {}

  std::vector<Token> scan() {
    std::vector<Token> tokens;
    while (more()) {
      if (peek() == '\n') {
        in_directive_ = false;
        line_is_empty_ = true;
      }
      if (std::isspace(static_cast<unsigned char>(peek())) != 0)
        at_ = after_splices(at_ + 1);
      else
        tokens.push_back(next_token());
    }
    return tokens;
  }

 private:
  Token next_token() {
    line_ += line_at(source_.substr(token_.begin), at_ - token_.begin) - 1;
    token_ = {.begin = at_, .line = line_};
    token_.kind = read_text();
    if (token_.kind != TokenKind::Comment) {
      token_.starts_directive = line_is_empty_ && token_.text == "#";
      in_directive_ = in_directive_ || token_.starts_directive;
      line_is_empty_ = false;
    }
    token_.in_directive = in_directive_;
    return token_;
  }

  TokenKind read_text() {
    const char first = take();
    if (first == '/' && (peek() == '/' || peek() == '*')) return read_comment();
    if (first == '"' || first == '\'') return read_quoted(first);
    if (is_digit(first)) return read_number();
    if (is_word_char(first)) return read_word();
    if (first == '%' && peek() == ':') {
      take();
      token_.text = "#";
    }
    return TokenKind::Symbol;
  }

  TokenKind read_comment() {
    if (take() == '/') {
      while (more() && peek() != '\n') take();
    } else {
      while (more() && (token_.text.size() < 4 || !token_.text.ends_with("*/"))) take();
    }
    return TokenKind::Comment;
  }

  TokenKind read_quoted(char quote) {
    while (more() && peek() != '\n') {
      const char c = take();
      if (c == quote) break;
      if (c == '\\' && more() && peek() != '\n') take();
    }
    return TokenKind::Literal;
  }

  // A quote inside a number is a digit separator, as in 1'000.
  TokenKind read_number() {
    while (is_word_char(peek()) || peek() == '.' || (peek() == '\'' && is_identifier_char(peek_second())))
      take();
    return TokenKind::Number;
  }

  TokenKind read_word() {
    while (is_word_char(peek())) take();
    if (peek() != '"' || !is_raw_prefix(token_.text)) return TokenKind::Word;

    constexpr size_t kLongestDelimiter = 16;
    const std::string_view head = source_.substr(at_ + 1, kLongestDelimiter + 1);
    const size_t open = head.find_first_of("() \\\t\n");
    if (open == std::string_view::npos || head[open] != '(') return TokenKind::Word;
    const std::string close = ")" + std::string(head.substr(0, open)) + '"';
    const size_t found = source_.find(close, at_ + open + 2);
    token_.end = found == std::string_view::npos ? source_.size() : found + close.size();
    token_.text += source_.substr(at_, token_.end - at_);
    at_ = after_splices(token_.end);
    return TokenKind::Literal;
  }

  size_t after_splices(size_t at) const {
    while (at < source_.size() && source_.substr(at).starts_with("\\\n")) at += 2;
    return at;
  }

  bool more() const { return at_ < source_.size(); }
  char peek() const { return more() ? source_[at_] : '\0'; }

  char peek_second() const {
    const size_t second = after_splices(at_ + 1);
    return second < source_.size() ? source_[second] : '\0';
  }

  char take() {
    token_.text += peek();
    token_.end = at_ + 1;
    at_ = after_splices(at_ + 1);
    return token_.text.back();
  }

  std::string_view source_;
  size_t at_;
  Token token_;
  int line_ = 1;
  bool line_is_empty_ = true;
  bool in_directive_ = false;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source) { return Scanner(source).scan(); }

std::vector<Token> without_comments(std::vector<Token> tokens) {
  std::erase_if(tokens, [](const Token& token) { return token.kind == TokenKind::Comment; });
  return tokens;
}

size_t directive_end(const std::vector<Token>& tokens, size_t start) {
  size_t end = start + 1;
  while (end < tokens.size() && tokens[end].in_directive && !tokens[end].starts_directive) ++end;
  return end;
}

}  // namespace stoker
