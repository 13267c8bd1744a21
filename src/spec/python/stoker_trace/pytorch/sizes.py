"""Evaluates PyTorch's symbolic sizes, which are SymPy expressions, on the tracer's dims or on numbers."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import torch

from ..errors import UntraceableError
from ..graph import formula
from ..graph.formula import Size

# By the name of the expression's class. Those with more than two arguments are folded from the left.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    **dict.fromkeys(("Pow", "PowByNatural", "FloatPow"), operator.pow),
    **dict.fromkeys(("FloorDiv", "CleanDiv"), operator.floordiv),
    **dict.fromkeys(("Mod", "PythonMod"), operator.mod),
    **dict.fromkeys(("IntTrueDiv", "FloatTrueDiv"), operator.truediv),
    "ToFloat": lambda number: number * 1.0,
    "OpaqueUnaryFn_sqrt": lambda number: number**0.5,
    "Max": max,
    "Min": min,
    "Equality": operator.eq,
    "Unequality": operator.ne,
    "StrictLessThan": operator.lt,
    "LessThan": operator.le,
    "StrictGreaterThan": operator.gt,
    "GreaterThan": operator.ge,
}
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def expression_of(size: Any) -> Any:
    return size.node.expr if isinstance(size, SYMBOLIC) else size


class Sizes:
    """`dims` gives each symbol's value. With the tracer's dims, whatever is assumed becomes a condition."""

    def __init__(self, dims: Mapping[Any, Any]) -> None:
        self._dims = dims

    def value(self, size: Any) -> Any:
        expression = expression_of(size)
        if isinstance(expression, int | float):
            return expression
        if not expression.free_symbols <= self._dims.keys():
            raise UntraceableError(
                "a Python number or a size that depends on the input's values",
                "keep it as a tensor, and mask with torch.where",
            )
        if expression.is_Symbol:
            return self._dims[expression]
        function = _FUNCTIONS.get(type(expression).__name__)
        if function is None or any(part.is_Rational and not part.is_Integer for part in expression.args):
            return _number(expression.xreplace({s: int(self._dims[s]) for s in expression.free_symbols}))
        parts = [self.value(part) for part in expression.args]
        return reduce(function, parts) if len(parts) > 1 else function(*parts)


def _number(constant: Any) -> Any:
    if isinstance(constant, int | float):
        return constant
    return (
        bool(constant) if constant.is_Boolean else int(constant) if constant.is_Integer else float(constant)
    )


def size_at(size: Size, dims: Mapping[str, Any]) -> Any:
    """The other way: one of the tracer's formulas on PyTorch's symbolic integers."""

    def polynomial(part: Size) -> Any:
        terms = formula.terms_of(part).items()
        return sum(
            math.prod((dims[name] for (name, _), power in powers for _ in range(power)), start=int(factor))
            for powers, factor in terms
        )

    top, bottom = formula.as_fraction(size)
    return polynomial(top) // polynomial(bottom)
