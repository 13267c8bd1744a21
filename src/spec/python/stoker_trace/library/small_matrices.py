"""Determinants, inverses and systems of up to three rows, by their cofactors."""

from __future__ import annotations

from typing import Any

from ..arrays.array import Array
from ..arrays.convert import asarray
from ..arrays.operand import call
from ..graph.formula import value
from ..graph.node import REAL
from .constants import on_constants, real_attribute
from .table import Function, Table

FUNCTIONS = Table()
_MOST_ROWS = 3


def _cofactor(a: Array, i: int, j: int) -> Any:
    rows = int(a.shape[-1])
    if rows == 1:
        return call("ones_like", a[..., 0, 0])
    if rows == 2:
        return a[..., 1 - i, 1 - j] if i == j else -a[..., 1 - i, 1 - j]
    return a[..., i - 2, j - 2] * a[..., i - 1, j - 1] - a[..., i - 2, j - 1] * a[..., i - 1, j - 2]


def _determinant(a: Array) -> Any:
    terms = [a[..., 0, j] * _cofactor(a, 0, j) for j in range(a.shape[-1])]
    return sum(terms[1:], terms[0])


def _inverse(a: Array) -> Any:
    rows = range(a.shape[-1])
    adjugate = call("stack", [call("stack", [_cofactor(a, j, i) for j in rows], -1) for i in rows], -2)
    return adjugate / asarray(_determinant(a))[..., None, None]


def _register(name: str, function: Function) -> None:
    @FUNCTIONS.implements(name)
    def stand_in(a: Any) -> Any:
        matrix = asarray(a, REAL)
        sizes = set(map(value, matrix.extents[-2:]))
        if matrix.node.varies and matrix.ndim >= 2 and len(sizes) == 1 and max(sizes) <= _MOST_ROWS:
            return function(matrix)
        return on_constants(real_attribute(name), name)(a)


_register("linalg.det", _determinant)
_register("linalg.inv", _inverse)


@FUNCTIONS.implements("linalg.solve")
def _solve(a: Any, b: Any) -> Any:
    """A constant matrix of any size is inverted while tracing."""
    matrix, sides = asarray(a, REAL), asarray(b, REAL)
    is_large = matrix.ndim < 2 or value(matrix.extents[-1]) > _MOST_ROWS
    if is_large if matrix.node.varies else not sides.node.varies:
        return on_constants(real_attribute("linalg.solve"), "linalg.solve")(a, b)
    return call("linalg.inv", matrix) @ sides
