#pragma once

// The value and the error of the math functions, smooth or not, on reals.

#include "verify/rules/arithmetic.h"

namespace stoker::rules {

STOKER_SHARED double log_add_exp(double a, double b) {
  if (is_nan(a) || is_nan(b)) return kNotANumber;
  return larger(a, b) + (a == b ? log(2.0) : log1p(exp(-fabs(a - b))));
}

STOKER_SHARED double log_gamma(double a) {
#ifdef __CUDA_ARCH__
  return lgamma(a);
#else
  int sign = 0;  // lgamma would put it in a global
  return lgamma_r(a, &sign);
#endif
}

// pow takes twenty times as long.
STOKER_SHARED double power(double a, double b) {
  if (b == 2) return a * a;
  return b == 3 ? a * a * a : pow(a, b);
}

#define STOKER_FUNCTION(OP, VALUE)                  \
  case Op::OP:                                      \
    if constexpr (is_built(Op::OP)) return (VALUE); \
    break

STOKER_SHARED_CALL double function_value(Op op, double a, double b) {
  switch (op) {
    STOKER_FUNCTION(Sign, a > 0 ? 1 : a < 0 ? -1 : a);
    STOKER_FUNCTION(Floor, floor(a));
    STOKER_FUNCTION(Ceil, ceil(a));
    STOKER_FUNCTION(Trunc, trunc(a));
    STOKER_FUNCTION(Rint, rint(a));
    STOKER_FUNCTION(Sqrt, sqrt(a));
    STOKER_FUNCTION(Cbrt, cbrt(a));
    STOKER_FUNCTION(Exp, exp(a));
    STOKER_FUNCTION(Exp2, exp2(a));
    STOKER_FUNCTION(Expm1, expm1(a));
    STOKER_FUNCTION(Log, log(a));
    STOKER_FUNCTION(Log2, log2(a));
    STOKER_FUNCTION(Log10, log10(a));
    STOKER_FUNCTION(Log1p, log1p(a));
    STOKER_FUNCTION(Sin, sin(a));
    STOKER_FUNCTION(Cos, cos(a));
    STOKER_FUNCTION(Tan, tan(a));
    STOKER_FUNCTION(Asin, asin(a));
    STOKER_FUNCTION(Acos, acos(a));
    STOKER_FUNCTION(Atan, atan(a));
    STOKER_FUNCTION(Sinh, sinh(a));
    STOKER_FUNCTION(Cosh, cosh(a));
    STOKER_FUNCTION(Tanh, tanh(a));
    STOKER_FUNCTION(Asinh, asinh(a));
    STOKER_FUNCTION(Acosh, acosh(a));
    STOKER_FUNCTION(Atanh, atanh(a));
    STOKER_FUNCTION(Erf, erf(a));
    STOKER_FUNCTION(Erfc, erfc(a));
    STOKER_FUNCTION(Lgamma, log_gamma(a));
    STOKER_FUNCTION(Pow, power(a, b));
    STOKER_FUNCTION(Atan2, atan2(a, b));
    STOKER_FUNCTION(Hypot, hypot(a, b));
    STOKER_FUNCTION(LogAddExp, log_add_exp(a, b));
    default: break;
  }
  return kNotANumber;
}

#undef STOKER_FUNCTION

STOKER_SHARED bool grows_exponentially(Op op) {
  return op == Op::Exp || op == Op::Exp2 || op == Op::Expm1 || op == Op::Sinh || op == Op::Cosh;
}

// The variance of a fast version of the function, on exact and finite arguments.
STOKER_SHARED double fast_math_variance(Op op, double a, double b, double v, const Budget& budget) {
  const double u = budget.unit;
  switch (op) {
    case Op::Exp:
    case Op::Exp2:
    case Op::Sinh:
    case Op::Cosh: return squared(u * (2 + fabs(a)) * v) + squared(budget.result.floor);
    case Op::Expm1: return squared(u * (2 + larger(a, 0.0)) * v);
    case Op::Log:
    case Op::Log2:
    case Op::Log10:
    case Op::Lgamma:
    case Op::LogAddExp: return 16 * u * u * (1 + v * v);
    case Op::Sin:
    case Op::Cos: return u * u * (16 + a * a);
    case Op::Tanh: return squared(budget.tanh_unit * v);
    case Op::Pow: {  // as exp2(b * log2(a))
      const double exponent =
          fabs(v) > 0 ? 0.7 * fabs(static_cast<double>(bits_of(fabs(v)) >> 52) - 1023) : 0;
      return squared(u * (2 + 2 * exponent + 2 * fabs(b)) * v);
    }
    default: return squared(2 * u * v);
  }
}

STOKER_SHARED Interval probes_of(Cell c, Sign sign) {
  Interval probes = interval_of(c, kProbeDeviations);
  if (sign == Sign::Positive) probes.low = larger(probes.low, c.v / 16);
  if (sign == Sign::NotNegative) probes.low = larger(probes.low, 0.0);
  return probes;
}

// How far the function moves from `v` at the two points: infinitely far if it leaves its domain.
STOKER_SHARED double spread(double v, double one, double other) {
  if (!is_finite(v))
    return (one == v && other == v) || (is_nan(v) && is_nan(one) && is_nan(other)) ? 0 : kInfinity;
  if (!is_finite(one) || !is_finite(other)) return kInfinity;
  return larger(fabs(one - v), fabs(other - v));
}

// Whether the function has a pole between the probes, where they cannot see it.
STOKER_SHARED bool is_near_pole(Op op, Cell a, Cell b, const Hints& hints, const Budget& budget) {
  if (op == Op::Log || op == Op::Log2 || op == Op::Log10 || (op == Op::Pow && b.v < 0))
    return may_vanish(a, hints.first, budget) || (op == Op::Pow && a.v == 0 && !hints.zeros_are_positive);
  if (a.e == 0) return false;
  const double reach = kMostDeviations * sqrt(a.e);
  if (op == Op::Tan) return fabs(a.v / kPi - floor(a.v / kPi) - 0.5) * kPi <= reach;
  return op == Op::Lgamma && hints.first != Sign::Positive && a.v <= reach && fabs(a.v - rint(a.v)) <= reach;
}

// The function is tried on both sides of each argument: a derivative misses too much where errors are large.
STOKER_SHARED Cell smooth_function(Op op, Cell a, Cell b, const Hints& hints, const Budget& budget) {
  const double v = function_value(op, a.v, b.v);
  if (is_open(a) || is_open(b) || is_near_pole(op, a, b, hints, budget)) return open_cell(v);

  double e = 0;
  if (a.e > 0) {
    const Interval probes = probes_of(a, hints.first);
    const double low = function_value(op, probes.low, b.v);
    const double high = function_value(op, probes.high, b.v);
    const bool may_overflow = larger(fabs(low), fabs(high)) > budget.result.largest;
    if (grows_exponentially(op) && may_overflow) {
      if (hints.first == Sign::NotPositive && op != Op::Sinh && op != Op::Cosh) return {v, kMostVariance};
      return {v, smaller(fabs(low), fabs(high)) > budget.result.largest / 256 && !has_doubtful_sign(a)
                     ? kOverflow
                     : kOpen};
    }
    double moved = spread(v, low, high);
    if ((op == Op::Sin || op == Op::Cos) && probes.high - probes.low > kPi) moved = larger(moved, 4.0);
    if (!is_finite(moved)) return open_cell(v);
    e = squared(moved / kProbeDeviations);
  }
  if (b.e > 0) {
    const Interval probes = probes_of(b, hints.second);
    const double moved = spread(v, function_value(op, a.v, probes.low), function_value(op, a.v, probes.high));
    if (!is_finite(moved)) return open_cell(v);
    e += squared(moved / kProbeDeviations);
  }

  const bool finite_arguments = is_finite(a.v) && is_finite(b.v);
  if (!is_finite(v)) {
    const bool grew = grows_exponentially(op) || (op == Op::Pow && a.v != 0 && !is_nan(v));
    return {v, grew && finite_arguments ? kOverflow : 0};
  }
  if (op == Op::Atan2 && a.v == 0 && b.v <= 0 && !hints.zeros_are_positive) e += squared(2 * kPi);
  if (finite_arguments) e += fast_math_variance(op, a.v, b.v, v, budget);
  return rounded(v, e, budget.result);
}

// sign, floor, ceil, trunc and rint.
STOKER_SHARED Cell step_function(Op op, Cell a) {
  const double v = function_value(op, a.v, 0);
  if (a.e == 0) return {v, 0};
  if (is_open(a)) return open_cell(v);
  const Interval range = interval_of(a, kDoubtDeviations);
  const double jump = spread(v, function_value(op, range.low, 0), function_value(op, range.high, 0));
  if (!is_finite(jump)) return open_cell(v);
  // Many steps within reach make a slope, which passes the argument's error on.
  return {v, jump > kDoubtDeviations ? a.e + 1 : squared(jump)};
}

// floordiv, mod and fmod.
STOKER_SHARED Cell divide_whole(Op op, Cell a, Cell b, const Budget& budget) {
  double rest = fmod(a.v, b.v);
  double whole = rint((a.v - rest) / b.v);
  if (op != Op::Fmod && rest != 0 && (rest < 0) != (b.v < 0)) {
    rest += b.v;
    whole -= 1;
  }
  const double quotient = a.v / b.v;
  if (b.v == 0) whole = quotient;
  const double v = op == Op::FloorDiv ? whole : rest;
  if (is_marked(a) || is_marked(b) || !is_finite(quotient) || !is_finite(b.v) || has_doubtful_sign(b))
    return open_cell(v);

  const bool exact = a.e + b.e == 0 && fabs(a.v) + fabs(b.v) <= budget.exact_up_to;
  if (exact) return {v, 0};
  const double rest_variance = a.e + squared(quotient) * b.e + squared(budget.unit * a.v);
  const double reach = kDoubtDeviations * sqrt(rest_variance) / fabs(b.v);
  const bool at_jump = fabs(quotient - rint(quotient)) < reach;
  if (op == Op::FloorDiv) return {v, at_jump ? capped(1 + rest_variance / (b.v * b.v)) : 0};
  return rounded(v, rest_variance + (at_jump ? b.v * b.v : 0), budget.result);
}

STOKER_SHARED Cell copy_sign(Cell a, Cell b, const Hints& hints) {
  const double v = copysign(a.v, b.v);
  const bool doubt = has_doubtful_sign(b) || is_nan(b.v) || (b.v == 0 && !hints.zeros_are_positive);
  if (!doubt) return {v, a.e};
  return is_marked(a) || !is_finite(v) ? open_cell(v) : Cell{v, capped(a.e + 4 * v * v)};
}

}  // namespace stoker::rules
