#pragma once

// The value and the error of + - * /, max and min on reals.

#include "verify/rules/cell.h"

namespace stoker::rules {

// The result of an op on a value that may have overflowed, where infinity would stay infinity.
STOKER_SHARED Cell still_overflowing(double v, const Budget& budget) {
  return {v, fabs(v) > budget.result.largest / 4 ? kOverflow : kOpen};
}

STOKER_SHARED Cell add(Cell a, Cell b, const Budget& budget) {
  const double v = a.v + b.v;
  if (is_open(a) || is_open(b)) return open_cell(v);
  if (is_marked(a) || is_marked(b)) {
    const bool both_may_be_infinite = (is_marked(a) || !is_finite(a.v)) && (is_marked(b) || !is_finite(b.v));
    if (both_may_be_infinite && (a.v < 0) != (b.v < 0)) return open_cell(v);
    return still_overflowing(v, budget);
  }
  if (!is_finite(v) || (a.e + b.e == 0 && fabs(a.v) + fabs(b.v) <= budget.exact_up_to)) return {v, 0};
  return rounded(v, a.e + b.e + squared(budget.unit) * (a.v * a.v + b.v * b.v) * (1.0 / 3), budget.result);
}

STOKER_SHARED Cell subtract(Cell a, Cell b, const Hints& hints, const Budget& budget) {
  if (are_same(a, b, hints)) a.e = b.e = 0;
  return add(a, {-b.v, b.e}, budget);
}

// With no rounding of its own. Neither is marked.
STOKER_SHARED double product_variance(Cell a, Cell b) { return a.e * (b.v * b.v + b.e) + b.e * (a.v * a.v); }

STOKER_SHARED Cell multiply(Cell a, Cell b, const Hints& hints, const Budget& budget) {
  const double v = a.v * b.v;
  const bool marked = is_marked(a) || is_marked(b);
  if (marked || !is_finite(v)) {
    if (has_doubtful_sign(a) || has_doubtful_sign(b)) return open_cell(v);
    return marked ? still_overflowing(v, budget) : Cell{v, 0};
  }
  if (a.e + b.e == 0 && fabs(v) <= budget.exact_up_to) return {v, 0};
  // In a square the two errors are one, and add up.
  const double e = are_same(a, b, hints) && a.e > 0
                       ? a.e * squared(2 * fabs(a.v) + kProbeDeviations * sqrt(a.e))
                       : product_variance(a, b);
  return rounded(v, e, budget.result);
}

// Whether a kernel might have zero in its place.
STOKER_SHARED bool may_vanish(Cell c, Sign sign, const Budget& budget) {
  if (c.e == 0) return c.v != 0 && fabs(c.v) < budget.result.floor;
  return fabs(c.v) <= 4 * budget.result.floor || (sign != Sign::Positive && has_doubtful_sign(c));
}

STOKER_SHARED Cell divide(Cell a, Cell b, const Hints& hints, const Budget& budget) {
  const double v = a.v / b.v;
  if (is_open(a) || is_open(b) || may_vanish(b, hints.second, budget)) return open_cell(v);
  if (is_marked(a)) return is_marked(b) ? open_cell(v) : still_overflowing(v, budget);
  if (is_marked(b)) {
    if (!is_finite(v)) return open_cell(v);
    return rounded(v, squared(4 * v) + a.e / (b.v * b.v) + squared(budget.result.floor), budget.result);
  }
  if (!is_finite(v)) {
    const bool sign_is_lost = b.v == 0 && !is_nan(v) && !hints.zeros_are_positive;
    return sign_is_lost || has_doubtful_sign(a) ? open_cell(v) : Cell{v, 0};
  }
  const double size = fabs(b.v);
  const double least = larger(size - kProbeDeviations * deviation(b), size / 16);
  return rounded(v, (a.e + v * v * b.e) / (least * least) + squared(2 * budget.unit * v), budget.result);
}

STOKER_SHARED Cell maximum(Cell a, Cell b) {
  // NumPy passes a NaN on and the GPU drops it. Such an input is outside the domain.
  if (is_nan(a.v) || is_nan(b.v)) return open_cell(kNotANumber);
  const Cell winner = a.v < b.v ? b : a;
  const Cell loser = a.v < b.v ? a : b;
  if (is_open(loser) || (is_marked(loser) && loser.v > 0 && !is_marked(winner))) return open_cell(winner.v);
  if (is_marked(winner) || loser.e == 0 || !is_finite(winner.v)) return winner;
  const double excess = interval_of(loser, kMostDeviations).high - winner.v;
  return {winner.v, excess > 0 ? larger(winner.e, squared(excess / kMostDeviations)) : winner.e};
}

STOKER_SHARED Cell negated(Cell a) { return {-a.v, a.e}; }

}  // namespace stoker::rules
