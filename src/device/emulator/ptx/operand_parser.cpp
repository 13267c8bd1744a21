#include "device/emulator/ptx/operand_parser.h"

#include <fmt/core.h>

#include <bit>
#include <charconv>

namespace stoker::ptx {
namespace {

using Kind = Operand::Kind;

bool is_number(std::string_view token) { return !token.empty() && token[0] >= '0' && token[0] <= '9'; }

uint64_t digits(const Lexer& lexer, std::string_view text, int base) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size())
    lexer.fail(fmt::format("bad number '{}'", text));
  return value;
}

Operand number(Lexer& lexer) {
  std::string_view text = lexer.next();
  const char radix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | ' ') : ' ';
  if (radix == 'f' || radix == 'd')
    return {.kind = radix == 'f' ? Kind::Float32 : Kind::Float64, .bits = digits(lexer, text.substr(2), 16)};
  if (text.ends_with('U')) text.remove_suffix(1);
  if (radix == 'x' || radix == 'b') return {.bits = digits(lexer, text.substr(2), radix == 'x' ? 16 : 2)};
  if (text.find_first_of(".eE") == std::string_view::npos)
    return {.bits = digits(lexer, text, text[0] == '0' ? 8 : 10)};
  double value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ptr != text.data() + text.size())
    lexer.fail(fmt::format("bad number '{}'", text));
  return {.kind = Kind::Float64, .bits = std::bit_cast<uint64_t>(value)};
}

// Inline assembly may write an operand as an expression, such as `%r1 + 4 * 16` or `(0xf0 & 0xcc) | 0xaa`.
class OperandParser {
 public:
  explicit OperandParser(Lexer& lexer) : lexer_(lexer) {}

  Operand expression(int depth, int weakest = 1) {
    Operand left = primary(depth);
    for (int strength = binding(); strength >= weakest; strength = binding()) {
      const char sign = lexer_.next()[0];
      if (sign == '<' || sign == '>') lexer_.expect(std::string_view(&sign, 1));
      left = combine(sign, std::move(left), expression(depth + 1, strength + 1));
    }
    return left;
  }

 private:
  // How tightly the next token binds as a binary operator; 0 if it is none.
  int binding() const {
    constexpr std::string_view kSigns = "|^&<>+-*/";
    constexpr std::string_view kStrengths = "123445566";
    const size_t at = lexer_.peek().size() == 1 ? kSigns.find(lexer_.peek()[0]) : std::string_view::npos;
    return at == std::string_view::npos ? 0 : kStrengths[at] - '0';
  }

  Operand combine(char sign, Operand left, Operand right) const {
    if (sign == '|' && left.kind == Kind::Name && right.kind == Kind::Name)
      return {.kind = Kind::Group, .parts = {std::move(left), std::move(right)}};
    const bool offset = left.kind == Kind::Name && (sign == '+' || sign == '-');
    if (right.kind != Kind::Integer || (left.kind != Kind::Integer && !offset) ||
        (sign == '/' && right.bits == 0))
      lexer_.fail(fmt::format("'{}' needs integer constants", sign));
    switch (sign) {
      case '|': left.bits |= right.bits; break;
      case '^': left.bits ^= right.bits; break;
      case '&': left.bits &= right.bits; break;
      case '<': left.bits <<= right.bits % 64; break;
      case '>':
        left.bits = static_cast<uint64_t>(static_cast<int64_t>(left.bits) >> (right.bits % 64));
        break;
      case '+': left.bits += right.bits; break;
      case '-': left.bits -= right.bits; break;
      case '*': left.bits *= right.bits; break;
      default:
        if (static_cast<int64_t>(left.bits | right.bits) < 0) lexer_.fail("'/' needs positive constants");
        left.bits /= right.bits;
    }
    return left;
  }

  Operand list(Kind kind, std::string_view end, int depth) {
    Operand group{.kind = kind};
    if (lexer_.accept(end)) return group;
    do {
      group.parts.push_back(expression(depth + 1));
    } while (lexer_.accept(","));
    lexer_.expect(end);
    return group;
  }

  Operand unary(char sign, Operand operand) const {
    if (sign == '!' && operand.kind == Kind::Name) {
      operand.negated = !operand.negated;
    } else if (operand.kind == Kind::Integer) {
      operand.bits = sign == '-' ? -operand.bits : sign == '~' ? ~operand.bits : uint64_t{operand.bits == 0};
    } else if (sign == '-' && (operand.kind == Kind::Float32 || operand.kind == Kind::Float64)) {
      operand.bits ^= uint64_t{1} << (operand.kind == Kind::Float32 ? 31 : 63);
    } else {
      lexer_.fail(fmt::format("'{}' needs a constant", sign));
    }
    return operand;
  }

  Operand primary(int depth) {
    if (depth > kMaxNesting) lexer_.fail("an operand is nested too deeply");
    if (lexer_.accept("{")) return list(Kind::Group, "}", depth);
    if (lexer_.accept("[")) return list(Kind::Address, "]", depth);
    if (lexer_.accept("(")) {
      Operand group = list(Kind::Group, ")", depth);
      return group.parts.size() == 1 && group.parts[0].kind == Kind::Integer ? group.parts[0] : group;
    }
    if (lexer_.accept("+")) return primary(depth + 1);
    if (lexer_.peek() == "-" || lexer_.peek() == "!" || lexer_.peek() == "~") {
      const char sign = lexer_.next()[0];
      return unary(sign, primary(depth + 1));
    }
    if (is_number(lexer_.peek())) return number(lexer_);
    Operand name{.kind = Kind::Name, .name = std::string(lexer_.word())};
    if (name.name == "WARP_SZ") return {.bits = 32};
    // A variable's generic address is its global address.
    if (name.name == "generic" && lexer_.accept("(")) {
      name.name = lexer_.word();
      lexer_.expect(")");
    }
    return name;
  }

  Lexer& lexer_;
};

}  // namespace

Operand parse_operand(Lexer& lexer) { return OperandParser(lexer).expression(0); }

int64_t parse_count(Lexer& lexer, int64_t limit) {
  if (!is_number(lexer.peek())) lexer.fail(fmt::format("expected a number before '{}'", lexer.peek()));
  const Operand count = number(lexer);
  if (count.kind != Kind::Integer || count.bits > static_cast<uint64_t>(limit))
    lexer.fail(fmt::format("expected an integer of at most {}", limit));
  return static_cast<int64_t>(count.bits);
}

}  // namespace stoker::ptx
