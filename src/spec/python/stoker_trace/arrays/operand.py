"""The stand-in for a dim, and what it has in common with the stand-in for an array."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..graph.formula import Formula, Size
from ..graph.layout import element_count
from ..graph.trace import current, facts

_HIGHEST_SYMBOLIC_POWER = 4


def call(name: str, *args: Any, **keywords: Any) -> Any:
    """Calls the stand-in for the NumPy function of that name."""
    return current().library[name](*args, **keywords)


class Operand:
    """Takes over when real NumPy meets a traced value, as in `np.float64(2) * x`."""

    __slots__ = ()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **keywords: Any) -> Any:
        function = current().library[ufunc.__name__]
        return (function if method == "__call__" else getattr(function, method))(*args, **keywords)

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        return call(f"{function.__module__}.{function.__name__}".removeprefix("numpy."), *args, **keywords)


def public_size(size: Size) -> int | Dim:
    return Dim(size) if isinstance(size, Formula) else size


def integer_size(number: object) -> Size | None:
    if isinstance(number, Dim):
        return number.formula
    return int(number) if isinstance(number, int | np.integer) else None


def _power(base: Size, exponent: Size) -> Size | None:
    count = facts().pin(exponent)
    if count < 0:
        return None
    is_small = count <= _HIGHEST_SYMBOLIC_POWER
    return element_count([base] * count) if is_small else int(facts().pin(base) ** count)


def _on_numbers(function: Callable[[int, int], int]) -> Callable[[Size, Size], Size]:
    return lambda a, b: function(facts().pin(a), facts().pin(b))


def _methods(
    name: str, on_sizes: Callable[[Size, Size], Size | None]
) -> tuple[Callable[[Dim, Any], Any], Callable[[Dim, Any], Any]]:
    """An operator and its reflection. Where the result is no integer, the ufunc `name` gives it."""

    def apply(a: Any, b: Any) -> Any:
        left, right = integer_size(a), integer_size(b)
        if left is None or right is None:
            is_numeric = all(isinstance(x, int | float | np.generic | np.ndarray | Operand) for x in (a, b))
            return call(name, a, b) if is_numeric else NotImplemented
        result = on_sizes(left, right)
        if isinstance(result, bool):
            return result
        return (
            call("float_power" if name == "power" else name, a, b) if result is None else public_size(result)
        )

    return apply, lambda a, b: apply(b, a)


class Dim(Operand):
    """An integer that knows its formula. A use that needs the number itself pins the dims in it.

    It is no subclass of int, because Python would then read the number without telling us.
    """

    __slots__ = ("formula",)

    def __init__(self, formula: Formula) -> None:
        self.formula = formula

    def __index__(self) -> int:
        return facts().pin(self.formula)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(int, name):
            raise AttributeError(f"'int' object has no attribute '{name}'")
        return getattr(int(self), name)

    def __hash__(self) -> int:
        return hash(int(self))

    def __repr__(self) -> str:
        return repr(int(self))

    def __format__(self, specification: str) -> str:
        return format(int(self), specification)

    def __bool__(self) -> bool:
        return not facts().equal(self.formula, 0)

    def __neg__(self) -> int | Dim:
        return public_size(-self.formula)

    def __pos__(self) -> Dim:
        return self

    def __abs__(self) -> int | Dim:
        return -self if self < 0 else self

    def __invert__(self) -> int | Dim:
        return public_size(-1 - self.formula)

    def __round__(self, digits: int | None = None) -> int | Dim:
        return self if digits is None else round(int(self), digits)

    def __deepcopy__(self, memo: object) -> Dim:
        return self

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    __add__, __radd__ = _methods("add", operator.add)
    __sub__, __rsub__ = _methods("subtract", operator.sub)
    __mul__, __rmul__ = _methods("multiply", operator.mul)
    __truediv__, __rtruediv__ = _methods("divide", lambda a, b: None)
    __floordiv__, __rfloordiv__ = _methods("floor_divide", lambda a, b: facts().floor_divide(a, b))
    __mod__, __rmod__ = _methods("mod", lambda a, b: a - b * facts().floor_divide(a, b))
    __pow__, __rpow__ = _methods("power", _power)
    __lshift__, __rlshift__ = _methods("left_shift", lambda a, b: a * (1 << facts().pin(b)))
    __rshift__, __rrshift__ = _methods(
        "right_shift", lambda a, b: facts().floor_divide(a, 1 << facts().pin(b))
    )
    __and__, __rand__ = _methods("bitwise_and", _on_numbers(operator.and_))
    __or__, __ror__ = _methods("bitwise_or", _on_numbers(operator.or_))
    __xor__, __rxor__ = _methods("bitwise_xor", _on_numbers(operator.xor))
    __lt__, __gt__ = _methods("less", lambda a, b: facts().less(a, b))
    __le__, __ge__ = _methods("less_equal", lambda a, b: facts().at_most(a, b))
    __eq__ = _methods("equal", lambda a, b: facts().equal(a, b))[0]
    __ne__ = _methods("not_equal", lambda a, b: not facts().equal(a, b))[0]
