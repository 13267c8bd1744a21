#pragma once

// Integer arithmetic, as in NumPy. An integer is in doubt only if it came from a real near a jump.

#include "verify/rules/format.h"

namespace stoker::rules {

// `slack` is the most by which a kernel may differ.
STOKER_SHARED Cell integer_cell(uint64_t bits, double slack, const Format& type) {
  const Cell cell{from_bits(wrapped(bits, type)), 0};
  if (slack == 0) return cell;
  if (type.kind == Kind::Bool) return {cell.v, 1};
  // Beyond the type's end, a near miss would wrap round.
  const double top = power_of_two(8 * type.bytes - (type.kind == Kind::Signed ? 1 : 0));
  const double bottom = type.kind == Kind::Signed ? -top : 0;
  const double number = number_of(cell, type);
  return {cell.v, number + slack < top && number - slack >= bottom ? slack * slack : kOpen};
}

STOKER_SHARED uint64_t integer_power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base)
    if ((exponent & 1) != 0) result *= base;
  return result;
}

// floordiv, mod and fmod.
STOKER_SHARED uint64_t integer_division(Op op, uint64_t a, uint64_t b, bool is_signed) {
  if (b == 0) return 0;
  if (!is_signed) return op == Op::FloorDiv ? a / b : a % b;
  const auto top = static_cast<int64_t>(a);
  const auto bottom = static_cast<int64_t>(b);
  if (bottom == -1) return op == Op::FloorDiv ? 0 - a : 0;
  const int64_t rest = top % bottom;
  const bool rounds_down = op != Op::Fmod && rest != 0 && (rest < 0) != (bottom < 0);
  if (op == Op::FloorDiv) return static_cast<uint64_t>(top / bottom - (rounds_down ? 1 : 0));
  return static_cast<uint64_t>(rounds_down ? rest + bottom : rest);
}

STOKER_SHARED uint64_t integer_value(Op op, Cell left, Cell right, const Format& type) {
  const uint64_t a = bits_of(left.v);
  const uint64_t b = bits_of(right.v);
  const bool is_signed = type.kind == Kind::Signed;
  const bool negative = is_signed && (a & kSignBit) != 0;
  const bool shifts_all_out = b >= static_cast<uint64_t>(type.bytes) * 8;
  switch (op) {
    case Op::Neg: return 0 - a;
    case Op::Abs: return negative ? 0 - a : a;
    case Op::Sign: return negative ? ~uint64_t{0} : smaller(a, uint64_t{1});
    case Op::Not: return type.kind == Kind::Bool ? a ^ 1 : ~a;
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Pow: return integer_power(a, b);
    case Op::Max: return order_key(left.v, type) < order_key(right.v, type) ? b : a;
    case Op::Min: return order_key(left.v, type) < order_key(right.v, type) ? a : b;
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Shl: return shifts_all_out ? 0 : a << b;
    case Op::Shr:
      if (negative) return shifts_all_out ? ~uint64_t{0} : ~(~a >> b);
      return shifts_all_out ? 0 : a >> b;
    default: return integer_division(op, a, b, is_signed);
  }
}

STOKER_SHARED double integer_slack(Op op, Cell a, Cell b, const Format& type) {
  if (op == Op::Pow && number_of(b, type) < 0) return kInfinity;  // NumPy refuses it
  if (a.e + b.e == 0) return 0;
  const double x = number_of(a, type);
  const double y = number_of(b, type);
  const double dx = deviation(a);
  const double dy = deviation(b);
  if ((op == Op::And || op == Op::Mul) && ((x == 0 && dx == 0) || (y == 0 && dy == 0))) return 0;
  if (op == Op::Or && type.kind == Kind::Bool && ((x == 1 && dx == 0) || (y == 1 && dy == 0))) return 0;
  if (is_open(a) || is_open(b)) return kInfinity;
  switch (op) {
    case Op::Neg:
    case Op::Abs:
    case Op::Not: return dx;
    case Op::Sign: return fabs(x) > dx ? 0 : 2;
    case Op::Add:
    case Op::Sub: return dx + dy;
    case Op::Mul: return dx * fabs(y) + dy * fabs(x) + dx * dy;
    case Op::Max: return larger(x + dx, y + dy) - larger(x, y);
    case Op::Min: return smaller(x, y) - smaller(x - dx, y - dy);
    default: return kInfinity;
  }
}

STOKER_SHARED Cell integer_op(Op op, Cell a, Cell b, const Format& type) {
  return integer_cell(integer_value(op, a, b, type), integer_slack(op, a, b, type), type);
}

}  // namespace stoker::rules
