"""NumPy's elementwise functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import indexing
from ..arrays.array import Array
from ..arrays.convert import as_operand, asarray, common_type, filled, fits, is_weak, node_as
from ..arrays.operand import Dim
from ..graph import build
from ..graph.node import BOOL, I64, REAL, DType
from ..graph.trace import current
from .table import Table, stored
from .ufunc import Ufunc

FUNCTIONS = Table()
Rule = Callable[..., Array]

_HIGHEST_MULTIPLIED_POWER = 16
_I8: DType = np.dtype(np.int8)
_ON_BOOLS = {"add": "or", "mul": "and", "max": "or", "min": "and", "and": "and", "or": "or", "xor": "xor"}


def primitive(op: str, dtype: DType, *operands: Any) -> Array:
    return Array.of(build.elementwise(op, *(node_as(operand, dtype) for operand in operands)))


def real(op: str, *operands: Any) -> Array:
    return primitive(op, REAL, *operands)


def choose(condition: Any, a: Any, b: Any) -> Array:
    a, b = as_operand(a), as_operand(b)
    dtype = common_type([a, b])
    # Unlike a ufunc, np.where wraps a Python integer that is out of range.
    sides = (node_as(side, dtype) if fits(side, dtype) else asarray(side).cast(dtype).node for side in (a, b))
    return Array.of(build.elementwise("where", asarray(condition).cast(BOOL).node, *sides))


def _arithmetic(op: str) -> Rule:
    def rule(*operands: Any) -> Array:
        dtype = common_type(operands)
        if dtype == REAL and op in ("and", "or", "xor", "not", "shl", "shr"):
            raise TypeError("bitwise operations need integers or bools; put comparisons in parentheses")
        if dtype != BOOL or op == "not":
            return primitive(op, dtype, *operands)
        if op in ("sub", "neg", "sign"):
            raise TypeError("NumPy does not subtract or negate bools; use ^ or ~, or convert with .astype")
        if op == "abs":
            return _same(operands[0])
        return primitive(_ON_BOOLS[op], BOOL, *operands) if op in _ON_BOOLS else primitive(op, _I8, *operands)

    return rule


def _comparison(op: str, swapped: bool = False) -> Rule:
    def rule(a: Any, b: Any) -> Array:
        dtype = common_type([a, b])
        if dtype == BOOL:
            dtype = _I8
        if not (fits(a, dtype) and fits(b, dtype)):
            dtype = I64 if fits(a, I64) and fits(b, I64) else REAL
        return primitive(op, dtype, *((b, a) if swapped else (a, b)))

    return rule


def _logical(op: str) -> Rule:
    return lambda *operands: primitive(op, BOOL, *map(asarray, operands))


def _on_reals(op: str) -> Rule:
    def rule(*operands: Any) -> Array:
        if op != "div" and common_type(operands).itemsize == 1:
            current().note_caveat("it gives float16 for 8-bit operands, and a spec means real arithmetic")
        return real(op, *operands)

    return rule


def _rounding(op: str) -> Rule:
    return lambda x: real(op, x) if common_type([x]) == REAL else _same(x)


def _same(x: Any) -> Array:
    return Array.of(asarray(x).node)


def _fixed_number(operand: Any) -> Any:
    if isinstance(operand, Dim):
        return int(operand)
    return operand if is_weak(operand) else None if operand.ndim else build.constant_value(operand.node)


def _power(base: Any, exponent: Any) -> Array:
    dtype = common_type([base, exponent])
    dtype = _I8 if dtype == BOOL else dtype
    x = Array.of(node_as(base, dtype))
    number = _fixed_number(exponent)
    if number is None or not abs(number) <= _HIGHEST_MULTIPLIED_POWER or number % 0.5:
        is_two = dtype == REAL and not isinstance(base, Dim) and _fixed_number(base) == 2
        return real("exp2", exponent) if is_two else primitive("pow", dtype, x, exponent)
    if number < 0:
        if dtype != REAL:
            raise ValueError("Integers to negative integer powers are not allowed")
        return real("div", 1, _power(x, -number))
    result = real("sqrt", x) if number % 1 else filled(x.extents, 1, dtype)
    for bit in reversed(f"{int(number):b}"):
        result = result * x if bit == "1" else result
        x = x * x
    return result


def _is_nan(x: Any) -> Array:
    return real("ne", x, x)


def _ignoring_nan(op: str) -> Rule:
    def rule(a: Any, b: Any) -> Array:
        if common_type([a, b]) != REAL:
            return _arithmetic(op)(a, b)
        return choose(_is_nan(a), b, choose(_is_nan(b), a, real(op, a, b)))

    return rule


def _bit_count(x: Any) -> Array:
    x = asarray(x)
    bits = abs(x).cast(np.dtype(f"u{x.itemsize}"))
    ones = (1 << 8 * x.itemsize) - 1
    bits = bits - ((bits >> 1) & ones // 3)
    bits = (bits & ones // 5) + ((bits >> 2) & ones // 5)
    bits = (bits + (bits >> 4)) & ones // 17
    return ((bits * (ones // 255)) >> 8 * (x.itemsize - 1)).cast(np.dtype(np.uint8))


_REAL_UNARY = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh rint"
_INVERSES = "sin cos tan sinh cosh tanh"
_UNARY: dict[str, Rule] = {
    **{op: _on_reals(op) for op in _REAL_UNARY.split()},
    **{f"arc{name} a{name}": _on_reals(f"a{name}") for name in _INVERSES.split()},
    **{op: _rounding(op) for op in ("floor", "ceil")},
    "trunc fix": _rounding("trunc"),
    "negative": _arithmetic("neg"),
    "positive conjugate conj": _same,
    "absolute abs": _arithmetic("abs"),
    "fabs": _on_reals("abs"),
    "sign": _arithmetic("sign"),
    "invert bitwise_not bitwise_invert": _arithmetic("not"),
    "logical_not": _logical("not"),
    "square": lambda x: _power(x, 2),
    "reciprocal": lambda x: real("div", 1, x).cast(common_type([x])),
    "deg2rad radians": lambda x: real("mul", x, math.pi / 180),
    "rad2deg degrees": lambda x: real("mul", x, 180 / math.pi),
    "isnan": _is_nan,
    "isinf": lambda x: real("abs", x) == math.inf,
    "isfinite": lambda x: real("abs", x) < math.inf,
    "isposinf": lambda x: real("eq", x, math.inf),
    "isneginf": lambda x: real("eq", x, -math.inf),
    "signbit": lambda x: real("copysign", 1, x) < 0,
    "bitwise_count": _bit_count,
}
_BINARY: dict[str, Rule] = {
    "add": _arithmetic("add"),
    "subtract": _arithmetic("sub"),
    "multiply": _arithmetic("mul"),
    "divide true_divide": _on_reals("div"),
    "floor_divide": _arithmetic("floordiv"),
    "remainder mod": _arithmetic("mod"),
    "fmod": _arithmetic("fmod"),
    "power pow": _power,
    "float_power": lambda a, b: _power(asarray(a, REAL), b),
    "maximum": _arithmetic("max"),
    "minimum": _arithmetic("min"),
    "fmax": _ignoring_nan("max"),
    "fmin": _ignoring_nan("min"),
    "arctan2 atan2": _on_reals("atan2"),
    **{op: _on_reals(op) for op in ("hypot", "logaddexp", "copysign")},
    "logaddexp2": lambda a, b: real("logaddexp", a * math.log(2), b * math.log(2)) / math.log(2),
    "ldexp": lambda a, b: real("mul", a, real("exp2", b)),
    "heaviside": lambda x, at_zero: choose(real("eq", x, 0), at_zero, real("max", real("sign", x), 0)),
    **{f"bitwise_{op}": _arithmetic(op) for op in ("and", "or", "xor")},
    **{f"logical_{op}": _logical(op) for op in ("and", "or", "xor")},
    "left_shift bitwise_left_shift": _arithmetic("shl"),
    "right_shift bitwise_right_shift": _arithmetic("shr"),
    "less": _comparison("lt"),
    "less_equal": _comparison("le"),
    "greater": _comparison("lt", swapped=True),
    "greater_equal": _comparison("le", swapped=True),
    "equal": _comparison("eq"),
    "not_equal": _comparison("ne"),
}
FUNCTIONS.update(
    (name, Ufunc(names.split()[0], rule, arity))
    for arity, rules in ((1, _UNARY), (2, _BINARY))
    for names, rule in rules.items()
    for name in names.split()
)


@FUNCTIONS.implements("where")
def _where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if x is None and y is None:
        return tuple(indexing.nonzero(asarray(condition).cast(BOOL)))
    return choose(condition, x, y)


@FUNCTIONS.implements("select")
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = choose(condition, choice, default)
    return default


@FUNCTIONS.implements("piecewise")
def _piecewise(x: Any, condlist: Any, funclist: Any, *args: Any) -> Array:
    x = asarray(x)
    conditions = list(condlist) if isinstance(condlist, list | tuple) else [condlist]
    pieces = [piece(x, *args) if callable(piece) else piece for piece in funclist]
    result = pieces.pop() if len(pieces) > len(conditions) else 0
    for condition, piece in zip(conditions, pieces, strict=True):
        result = choose(condition, piece, result)
    return asarray(result).cast(x.type)


@FUNCTIONS.implements("clip", method=True)
def clip(
    a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None
) -> Array:
    result = _same(a)
    for op, bound in (("max", min if a_min is None else a_min), ("min", max if a_max is None else a_max)):
        if bound is not None and fits(bound, result.type):
            result = _arithmetic(op)(result, as_operand(bound))
    return stored(result, out)


@FUNCTIONS.implements("round", "around", method=True)
def _round(a: Any, decimals: Any = 0) -> Array:
    a, decimals = asarray(a), int(decimals)
    if decimals < 0:
        return (real("rint", a / 10.0**-decimals) * 10.0**-decimals).cast(a.type)
    return real("rint", a * 10.0**decimals) / 10.0**decimals if a.type == REAL else _same(a)


@FUNCTIONS.implements("divmod")
def _divmod(a: Any, b: Any) -> tuple[Array, Array]:
    return divmod(asarray(a), b)


@FUNCTIONS.implements("modf")
def _modf(x: Any) -> tuple[Array, Array]:
    return x - real("trunc", x), real("trunc", x)


@FUNCTIONS.implements("frexp")
def _frexp(x: Any) -> tuple[Array, Array]:
    size = choose(real("eq", x, 0), 0.5, real("abs", x))
    guess = real("floor", real("log2", size))
    # The logarithm may round across an integer.
    exponent = guess + (size >= real("exp2", guess)) + (size >= real("exp2", guess + 1))
    return x / real("exp2", exponent), exponent.cast(np.dtype(np.int32))


@FUNCTIONS.implements("nan_to_num")
def _nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Array:
    x = asarray(x)
    if x.type != REAL:
        return _same(x)
    largest = float(np.finfo(x.dtype).max)
    if posinf is None or neginf is None:
        current().note_caveat(f"an infinity becomes the largest {x.dtype} here")
    result = choose(x == math.inf, largest if posinf is None else posinf, x)
    result = choose(x == -math.inf, -largest if neginf is None else neginf, result)
    return stored(choose(_is_nan(x), nan, result), None if copy else x)


@FUNCTIONS.implements("isclose")
def _is_close(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Array:
    size = real("abs", b)
    return ((abs(real("sub", a, b)) <= atol + rtol * size) & (size < math.inf)) | real("eq", a, b)


@FUNCTIONS.implements("sinc")
def _sinc(x: Any) -> Array:
    angle = real("mul", x, math.pi)
    return choose(angle == 0, 1, real("sin", angle) / angle)


@FUNCTIONS.implements("polyval")
def _polynomial_from_highest(p: Any, x: Any) -> Array:
    x = asarray(x)
    result = filled(x.extents, 0, x.type)
    for k, coefficient in enumerate(asarray(p)):
        result = (result * x if k else result) + coefficient
    return result


@FUNCTIONS.implements("polynomial.polynomial.polyval")
def _polynomial_from_lowest(x: Any, c: Any) -> Array:
    x, c = asarray(x), asarray(c)
    return _polynomial_from_highest(c.reshaped(c.extents + (1,) * x.ndim)[::-1], x)
