#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace stoker::ptx {

// Cuts PTX into words (names, dotted instructions, numbers), quoted strings and single punctuation marks.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) { next(); }

  // Empty at the end.
  std::string_view peek() const { return token_; }
  std::string_view next();

  bool accept(std::string_view token);
  void expect(std::string_view token);
  std::string_view word();

  // Drops tokens up to and including that one.
  void skip_past(std::string_view token);

  [[noreturn]] void fail(const std::string& cause) const;

 private:
  void skip_blanks();
  size_t word_end() const;

  std::string_view text_;
  size_t at_ = 0;
  std::string_view token_;
};

}  // namespace stoker::ptx
