#include "learn/phrase.h"

#include <algorithm>

#include "base/text.h"
#include "kernel/tokens.h"

namespace stoker::learn {
namespace {

bool opens(std::string_view lexeme) { return lexeme == "(" || lexeme == "[" || lexeme == "{"; }
bool closes(std::string_view lexeme) { return lexeme == ")" || lexeme == "]" || lexeme == "}"; }

bool is_cast(std::string_view name) { return name == "int" || name == "int64_t" || name == "uint32_t"; }

}  // namespace

std::vector<std::string> lexemes_of(std::string_view code) {
  const std::vector<Token> tokens = without_comments(tokenize(code));
  const auto spelling = [&](size_t at) { return at < tokens.size() ? tokens[at].text : std::string(); };
  const auto is_word = [&](size_t at) { return at < tokens.size() && tokens[at].kind == TokenKind::Word; };
  std::vector<std::string> lexemes;
  for (size_t at = 0; at < tokens.size();) {
    if (tokens[at].starts_directive) {
      const size_t end = directive_end(tokens, at);
      if (spelling(at + 2) == "unroll")
        lexemes.emplace_back(end == at + 4 && spelling(at + 3) == "1" ? kRolled : kUnrolled);
      at = end;
      continue;
    }
    lexemes.push_back(tokens[at].text);
    while (is_word(at)) {
      const size_t joint = spelling(at + 1) == "." ? 1 : spelling(at + 1) + spelling(at + 2) == "::" ? 2 : 0;
      if (joint == 0 || !is_word(at + joint + 1)) break;
      at += joint + 1;
      lexemes.back() += "." + tokens[at].text;
    }
    ++at;
  }
  return lexemes;
}

Phrase Phrase::part(size_t from, size_t to) const {
  to = std::min(to, size());
  from = std::min(from, to);
  return Phrase(lexemes_.subspan(from, to - from));
}

size_t Phrase::find(std::string_view lexeme, size_t from) const {
  for (size_t at = from, depth = 0; at < size(); ++at) {
    if (depth == 0 && lexemes_[at] == lexeme) return at;
    if (opens(lexemes_[at])) ++depth;
    if (closes(lexemes_[at]) && depth > 0) --depth;
  }
  return size();
}

size_t Phrase::closing(size_t open) const {
  const std::string_view bracket = (*this)[open];
  if (bracket != "<") return find(bracket == "(" ? ")" : bracket == "[" ? "]" : "}", open + 1);
  for (size_t at = open + 1, depth = 1; at < size(); ++at) {
    if (lexemes_[at] == "<") ++depth;
    if (lexemes_[at] == ">" && --depth == 0) return at;
  }
  return size();
}

std::vector<Phrase> Phrase::split(std::string_view separator) const {
  std::vector<Phrase> parts;
  for (size_t from = 0; from <= size(); from += parts.back().size() + 1)
    parts.push_back(part(from, find(separator, from)));
  return parts;
}

std::string Phrase::expression() const {
  std::string text;
  for (const std::string& lexeme : lexemes_) {
    if (is_cast(lexeme)) continue;
    if (!text.empty() && is_identifier_char(text.back()) && is_identifier_char(lexeme.front())) text += ' ';
    text += lexeme == "smaller" ? "min" : lexeme == "larger" ? "max" : lexeme;
  }
  return text;
}

}  // namespace stoker::learn
