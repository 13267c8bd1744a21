#include "device/emulator/ptx/lexer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "device/emulator/kernel_fault.h"

namespace stoker::ptx {
namespace {

bool is_word_char(char c) { return is_identifier_char(c) || c == '.' || c == '$' || c == '%'; }

bool is_directive_with_suffix(std::string_view word) {
  return word.starts_with(".") && word.find('.', 1) != std::string_view::npos;
}

}  // namespace

void Lexer::skip_blanks() {
  const auto skip_through = [&](std::string_view end) {
    at_ = std::min(std::min(text_.find(end, at_ + 2), text_.size()) + end.size(), text_.size());
  };
  while (at_ < text_.size()) {
    const std::string_view rest = text_.substr(at_);
    if (static_cast<unsigned char>(rest[0]) <= ' ') {
      ++at_;
    } else if (rest.starts_with("//")) {
      skip_through("\n");
    } else if (rest.starts_with("/*")) {
      skip_through("*/");
    } else {
      return;
    }
  }
}

size_t Lexer::word_end() const {
  size_t end = at_ + 1;
  while (end < text_.size()) {
    const char c = text_[end];
    const bool exponent_sign = (c == '-' || c == '+') && (text_[end - 1] | ' ') == 'e' && text_[at_] >= '0' &&
                               text_[at_] <= '9' && text_[at_ + 1] < 'A';
    if (text_.substr(end, 2) == "::") {
      end += 2;
    } else if ((is_word_char(c) && c != '%') || exponent_sign) {
      ++end;
    } else {
      break;
    }
  }
  // Inline assembly often writes `.reg.b32` for `.reg .b32`.
  return is_directive_with_suffix(text_.substr(at_, end - at_)) ? text_.find('.', at_ + 1) : end;
}

std::string_view Lexer::next() {
  const std::string_view taken = token_;
  skip_blanks();
  size_t end = std::min(at_ + 1, text_.size());
  if (at_ < text_.size() && text_[at_] == '"') {
    while (end < text_.size() && text_[end] != '"') end += text_[end] == '\\' ? 2 : 1;
    if (end >= text_.size()) fail("a string does not end");
    ++end;
  } else if (at_ < text_.size() && is_word_char(text_[at_])) {
    end = word_end();
  }
  token_ = text_.substr(at_, end - at_);
  at_ = end;
  return taken;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  next();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) fail(fmt::format("expected '{}' before '{}'", token, token_));
}

std::string_view Lexer::word() {
  if (token_.empty() || !is_word_char(token_[0])) fail(fmt::format("expected a name before '{}'", token_));
  return next();
}

void Lexer::skip_past(std::string_view token) {
  while (!token_.empty() && token_ != token) next();
  expect(token);
}

void Lexer::fail(const std::string& cause) const {
  throw emulator::KernelFault(
      Reason::Unsupported,
      fmt::format("the emulator cannot read line {} of the PTX: {}", line_at(text_, at_), cause));
}

}  // namespace stoker::ptx
