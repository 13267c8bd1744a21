"""How far a kernel may be off at each operator and library function.

A function that is not known here adds no error, which makes the check stricter and never looser.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .noise import MARGIN, Constant, Noise, fits, is_plain, is_real

Function = Callable[..., Any]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ADDITIONS = _words("add sub subtract iadd isub")
_MULTIPLICATIONS = _words("mul multiply imul square")
_DIVISIONS = _words("truediv itruediv divide")
_POWERS = _words("pow ipow power float_power")
_EXPONENTIALS = _words("exp exp2 sinh cosh")
_LOGARITHMS = _words("log log2 log10 lgamma gammaln logaddexp logaddexp2")
_WAVES = _words("sin cos")
_SMOOTH = _words(
    "sqrt cbrt reciprocal expm1 log1p tan tanh hypot arcsin arccos arctan arctan2 arcsinh arccosh arctanh "
    "asin acos atan atan2 asinh acosh atanh erf erfc gamma deg2rad rad2deg radians degrees angle sinc i0 "
    "interp polyval median quantile percentile linspace logspace geomspace outer kron"
)
_ELEMENTWISE = (
    _ADDITIONS | _MULTIPLICATIONS | _DIVISIONS | _POWERS | _EXPONENTIALS | _LOGARITHMS | _WAVES | _SMOOTH
)
_SUMS = _words("sum nansum trace fsum bincount reduce reduceat")
_REDUCTIONS = _SUMS | _words(
    "mean nanmean average var nanvar std nanstd prod nanprod norm trapezoid logsumexp"
)
_PRODUCTS = _words("matmul imatmul dot vdot inner tensordot einsum vecdot matvec vecmat convolve correlate")
_ALONG_AN_AXIS = _words(
    "cumsum nancumsum cumulative_sum cumprod cumulative_prod accumulate cov corrcoef polyfit cross gradient"
)
_MERGING = _REDUCTIONS | _PRODUCTS | _ALONG_AN_AXIS
_LIBRARIES = ("numpy", "scipy", "math", "cmath")
_NUMERICAL_MODULES = _words("fft fftpack linalg signal ndimage special interpolate integrate spatial stats")
_MOVES = _words("fftshift ifftshift fftfreq rfftfreq diagonal matrix_transpose toeplitz circulant block_diag")
_GIVE_PYTHON_NUMBERS = _words("float complex item tolist")

# Sums of numbers this short are exact in any order.
_SHORT_BITS = 20
_OPERAND_MARGIN = 3
_APPROXIMATE_TANH_UNIT = 2.0**-10


@dataclass(frozen=True)
class Types:
    """What the declared types let a kernel do."""

    is_double: bool  # it computes in f64, and otherwise in f32
    operand_bits: int  # to which it may round a matrix product's operands
    has_narrow_results: bool


class Rounding:
    def __init__(self, noise: Noise, types: Types) -> None:
        self._noise = noise
        self._types = types

    def operate(self, function: Function, left: Any, right: Any) -> Any:
        """An operator, plain or in place."""
        if is_plain(left) and is_plain(right):
            return _as_constant(function(left, right))
        name = function.__name__
        if name[0] == "i" and isinstance(left, np.ndarray) and is_real(left):
            left[...] = self.operate(getattr(operator, name[1:]), left, right)
            return left
        if name in _PRODUCTS:
            return self._merge(name, "", function, (left, right), {})
        return self._map(name, function, (left, right), {})

    def threshold(self, item: Any) -> Any:
        """What a value is compared with. A kernel has a constant only to the precision of its arithmetic."""
        if type(item) in (float, Constant) and not self._types.is_double and not fits(item, 24):
            return self._noise.moved(item, abs(item) * self._noise.unit / MARGIN * 4)
        return item

    def stand_in(self, function: Function) -> Function:
        """What to call in the function's place."""
        name = getattr(function, "__name__", "")
        owner = getattr(function, "__self__", None)
        if isinstance(owner, np.ndarray | np.generic):
            if name in _GIVE_PYTHON_NUMBERS:
                return lambda *args: _as_data(function(*args))
            if name not in _MERGING:
                return function
            return self._wrapped(self._merge, getattr(type(owner), name), (name, ""), owner)
        if function is float or function is complex:
            return lambda *args: function(*args) if all(map(_is_given, args)) else _as_data(function(*args))
        if isinstance(owner, np.ufunc):
            rounds = owner in (np.add, np.multiply, np.subtract, np.logaddexp) and name in _MERGING
            return self._wrapped(self._merge, function, (name, "")) if rounds else function
        if isinstance(function, np.vectorize):
            return _on_data(function)
        if function is sum:
            return self._sum
        if function is abs or name == "absolute":
            return self._wrapped(self._magnitude, function, ())
        path = (getattr(function, "__module__", None) or "").split(".")
        is_ufunc = isinstance(function, np.ufunc)
        if not (is_ufunc or path[0] in _LIBRARIES) or isinstance(function, type) or name in _MOVES:
            return function
        module = path[1] if len(path) > 1 and path[1] in _NUMERICAL_MODULES else ""
        if name in _ELEMENTWISE or (is_ufunc and getattr(np, name, None) is not function):
            return self._wrapped(self._map, function, (name,))
        if name in _MERGING or module:
            return self._wrapped(self._merge, function, (name, module))
        return _keeping_constants(function)

    def _wrapped(self, rule: Function, function: Function, names: tuple[str, ...], *first: Any) -> Function:
        def call(*args: Any, **keywords: Any) -> Any:
            args = (*first, *args)
            if args and all(map(is_plain, args)) and np.ndim(result := function(*args, **keywords)) == 0:
                return _as_constant(result)
            out = keywords.get("out", keywords.get("output"))
            if isinstance(function, np.ufunc) and len(args) > function.nin:
                out = args[function.nin]
            if not isinstance(out, np.ndarray):
                return rule(*names, function, args, keywords)
            function(*args, **keywords)
            if is_real(out):
                moved = self._noise.moved(out, np.abs(out) * ~_is_single(out) * self._noise.unit)
                np.copyto(out, moved, where=keywords.get("where", True))
            return out

        return call

    def _sum(self, items: Any, /, start: Any = 0) -> Any:
        for item in items:
            start = self.operate(operator.add, start, item)
        return start

    def _magnitude(self, function: Function, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if args and np.iscomplexobj(args[0]):
            return self._map("hypot", function, args, keywords)
        return function(*args, **keywords)

    def _map(self, name: str, function: Function, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        result = function(*args, **keywords)
        if type(result) in (float, complex):
            result = _as_data(result)
        if not is_real(result) or not args:
            return result
        size = abs(result)
        if name in _ADDITIONS:
            left, right = args[:2]
            exact = (result == 0) | (fits(left, _SHORT_BITS) & fits(right, _SHORT_BITS) & _is_single(result))
            size = (size + np.abs(left) + np.abs(right)) * (0.5 - 0.5 * exact)
        elif name in _MULTIPLICATIONS or _is_exact_scaling(name, args):
            size = size * (1.0 - _is_single(result))
        elif name in _EXPONENTIALS:
            size = size * (1 + np.abs(args[0]) / MARGIN)
        elif name in _LOGARITHMS:
            size = size + 8 / MARGIN
        elif name in _WAVES:
            size = size + (8 + 2 * np.abs(args[0])) / MARGIN
        elif name == "tanh" and self._types.has_narrow_results:
            size = size * (_APPROXIMATE_TANH_UNIT / self._noise.unit)
        return self._noise.moved(result, size * self._noise.unit)

    def _merge(
        self, name: str, module: str, function: Function, args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        """A function that adds many terms is off by as much as if they, and its result, were moved."""
        arrays = [x for x in (*args, *keywords.values()) if _is_operand(x)]
        if not arrays:
            return self._map(name, function, args, keywords)
        if name in _SUMS | _PRODUCTS and _is_exact_sum(arrays):
            return function(*args, **keywords)
        terms = _terms(name, arrays, lambda: function(*args, **keywords))
        # Random errors grow as the root of the number of terms, and like errors as that number.
        unit = self._noise.unit * max(1, math.sqrt(terms) / 2, terms / MARGIN)

        def moved(item: Any) -> Any:
            if not any(item is array for array in arrays):
                return item
            reach = np.abs(item) * unit
            if name in _PRODUCTS and (bits := self._types.operand_bits) < 24:
                reach = reach + np.abs(item) * ~fits(item, bits) * (_OPERAND_MARGIN * 2.0**-bits)
            elif module == "linalg" and name not in _REDUCTIONS:
                # Elimination fills in a matrix's zeros.
                reach = reach + _typical(item, (-2, -1) if item.ndim > 1 else -1) * self._noise.unit
            return self._noise.moved(item, reach)

        def rounded(item: Any) -> Any:
            if isinstance(item, tuple):
                return getattr(item, "_make", tuple)(map(rounded, item))
            if not is_real(item := _as_data(item) if type(item) is float else item):
                return item
            spread = _typical(item, None) if "fft" in module or "fft" in name else 0
            return self._noise.moved(item, (abs(item) + spread) * unit)

        result = function(*map(moved, args), **{key: moved(item) for key, item in keywords.items()})
        if module == "linalg" and name in ("solve", "inv") and args and args[0] is arrays[0]:
            _spoil_where_singular(result, arrays[0], self._noise.unit)
        return rounded(result)


def _spoil_where_singular(result: Any, matrices: Any, unit: float) -> None:
    """A singular system can have modest solutions in every run, and a kernel still meet a pivot of zero."""
    is_singular = ~(np.linalg.cond(matrices, 1) * unit < 1)
    if result.shape[: is_singular.ndim] == is_singular.shape:
        result[is_singular] = np.nan
    elif is_singular.any():
        result[...] = np.nan


def _keeping_constants(function: Function) -> Function:
    def call(*args: Any, **keywords: Any) -> Any:
        result = function(*args, **keywords)
        return _as_constant(result) if all(map(is_plain, args)) else result

    return call


def _on_data(function: np.vectorize) -> Function:
    """np.vectorize gives its function Python's own numbers."""
    inner = function.pyfunc
    return np.vectorize(
        lambda *args, **keywords: inner(*map(_as_data, args), **keywords),
        otypes=function.otypes,
        excluded=function.excluded,
        signature=function.signature,
    )


def _is_given(item: object) -> bool:
    return is_plain(item) or isinstance(item, str)


def _is_operand(item: Any) -> bool:
    return isinstance(item, np.ndarray) and is_real(item) and item.ndim > 0 and item.size > 0


def _as_constant(item: Any) -> Any:
    return Constant(item) if type(item) is np.float64 else item


def _as_data(item: Any) -> Any:
    """Numbers that come from the inputs stay NumPy's, so that they can be told from constants."""
    if isinstance(item, list):
        return list(map(_as_data, item))
    return np.float64(item) if type(item) is float else np.complex128(item) if type(item) is complex else item


def _is_single(result: Any) -> Any:
    """Whether f32 holds each element exactly. A result that is already that narrow may have been rounded."""
    return fits(result, 24 if result.real.dtype.itemsize == 8 else 12)


def _is_exact_scaling(name: str, args: tuple[Any, ...]) -> bool:
    if len(args) < 2 or not is_plain(args[1]) or isinstance(args[1], complex):
        return False
    return bool(args[1] == 2 if name in _POWERS else name in _DIVISIONS and fits(float(args[1]), 1))


def _is_exact_sum(arrays: list[Any]) -> bool:
    if any(array.dtype.kind == "c" or not np.array_equal(array, np.rint(array)) for array in arrays):
        return False
    longest = max(max(array.shape) for array in arrays) if len(arrays) > 1 else arrays[0].size
    return bool(longest * math.prod(np.abs(array).max() for array in arrays) <= 2**24)


def _terms(name: str, arrays: list[Any], result: Callable[[], Any]) -> float:
    """About how many terms other than zero go into an element of the result."""
    density = min(np.count_nonzero(array) / array.size for array in arrays)
    longest = max(max(array.shape) for array in arrays)
    if name in _REDUCTIONS:
        return float(density * arrays[0].size / max(np.size(result()), 1))
    if name in ("matmul", "imatmul", "dot"):
        return float(density * arrays[0].shape[-1])
    if name in _PRODUCTS | _ALONG_AN_AXIS:
        return float(density * longest)
    return float(density * max(array.shape[-1] for array in arrays))


def _typical(item: Any, axes: Any) -> Any:
    return np.sqrt(np.mean(np.square(np.abs(item), dtype=np.float64), axis=axes, keepdims=axes is not None))
