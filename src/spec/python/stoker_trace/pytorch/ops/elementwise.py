"""Arithmetic, comparisons and conversions."""

from __future__ import annotations

from functools import partial
from typing import Any

from ...arrays.array import Array
from ...arrays.convert import asarray, common_type
from ...arrays.operand import call
from ...graph.node import BOOL, REAL
from ...library.elementwise import choose, clip, real
from .table import Rules, unchanged

RULES = Rules()

_REAL = "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh erf erfc lgamma hypot copysign"
_INVERSES = "asin acos atan asinh acosh atanh atan2"
_AS_IN_NUMPY = (
    "sign floor ceil trunc square isnan isinf isfinite isposinf isneginf signbit maximum minimum fmax fmin "
    "fmod remainder floor_divide float_power logical_not logical_and logical_or logical_xor bitwise_not "
    "deg2rad rad2deg"
)

RULES.add({op: partial(real, op) for op in (*_REAL.split(), *_INVERSES.split(), "logaddexp")})
RULES.add({f"arc{op[1:]}": partial(real, op) for op in _INVERSES.split()})
RULES.add({name: name for name in _AS_IN_NUMPY.split()})
RULES.add(
    {
        "abs absolute": "abs",
        "neg negative": "negative",
        "mul multiply": "multiply",
        "pow": "power",
        "max.other": "maximum",
        "min.other": "minimum",
        "eq": "equal",
        "ne not_equal": "not_equal",
        "lt less": "less",
        "le less_equal": "less_equal",
        "gt greater": "greater",
        "ge greater_equal": "greater_equal",
        "bitwise_and __and__": "bitwise_and",
        "bitwise_or __or__": "bitwise_or",
        "bitwise_xor __xor__": "bitwise_xor",
        "bitwise_left_shift __lshift__": "left_shift",
        "bitwise_right_shift __rshift__": "right_shift",
        "special_erf": partial(real, "erf"),
        "xlogy": "scipy.special.xlogy",
        "reciprocal": lambda x: real("div", 1, x),
        "rsqrt": lambda x: 1 / real("sqrt", x),
        "round": lambda x, decimals=0: call("round", x, decimals),
        "lerp": lambda start, end, weight: start + weight * (end - start),
        "addcmul": lambda x, a, b, value: x + a * b * value,
        "addcdiv": lambda x, a, b, value: x + a / b * value,
        "where.self where.ScalarSelf where.ScalarOther where.Scalar": choose,
        "masked_fill": lambda x, mask, fill: choose(mask, asarray(fill).cast(x.type), x),
        "clamp clip hardtanh": lambda x, low, high: clip(x.cast(_promoted(x, low, high)), low, high),
        "clamp_min": "maximum",
        "clamp_max": "minimum",
        "nan_to_num": lambda x, nan, high, low: call("nan_to_num", x, True, nan or 0.0, high, low),
        "to _to_copy type_as clone contiguous detach alias lift_fresh_copy positive resolve_conj": unchanged,
    }
)


def _promoted(*operands: Any) -> Any:
    return common_type(operand for operand in operands if operand is not None)


def _scaled(x: Any, alpha: Any) -> Any:
    # Multiplying by 1 would make integers of bools.
    return x if type(alpha) is int and alpha == 1 else x * alpha


@RULES.implements("add")
def _add(a: Array, b: Any, alpha: Any) -> Array:
    return a + _scaled(b, alpha)


@RULES.implements("sub subtract")
def _subtract(a: Array, b: Any, alpha: Any) -> Array:
    return a - _scaled(b, alpha)


@RULES.implements("rsub")
def _subtract_from(a: Array, b: Any, alpha: Any) -> Array:
    return b - _scaled(a, alpha)


@RULES.implements("div divide true_divide")
def _divide(a: Array, b: Any, rounding_mode: str | None = None) -> Array:
    if rounding_mode is None:
        return a / b
    if rounding_mode == "floor":
        return a // b
    return real("trunc", a / b) if common_type([a, b]) == REAL else (a - call("fmod", a, b)) // b


@RULES.implements("sgn")
def _sign(x: Array) -> Array:
    return x if x.type == BOOL else call("sign", x)
