"""Matrix products and einsum, as contractions of two operands at a time."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from ..arrays.array import Array
from ..arrays.convert import as_axes, as_axis, asarray, common_type, is_sequence, joined, node_type
from ..arrays.operand import call
from ..graph import build
from ..graph.formula import Size, value, values
from ..graph.layout import Layout
from ..graph.node import BOOL, I64, REAL
from .reductions import flattened, total
from .table import Table, stored

FUNCTIONS = Table()
Labels = list[Hashable]


class _Term(NamedTuple):
    array: Array
    labels: Labels


def contracted(arrays: Sequence[Array], labels: Sequence[Labels], result: Labels, dtype: Any = None) -> Array:
    """The sum over the labels that `result` lacks. An axis of extent 1 is broadcast."""
    result_type = common_type(arrays) if dtype is None else node_type(dtype)
    working = I64 if result_type == BOOL else result_type
    extents = _extents(arrays, labels)
    terms = [_distinct(a.cast(working), own, extents) for a, own in zip(arrays, labels, strict=True)]

    def needed(without: Sequence[int]) -> set[Hashable]:
        return {
            *result,
            *(label for k, term in enumerate(terms) if k not in without for label in term.labels),
        }

    def cost(pair: tuple[int, int]) -> tuple[int, int]:
        loops = {*terms[pair[0]].labels, *terms[pair[1]].labels}
        sizes = (math.prod(value(extents[label]) for label in part) for part in (loops & needed(pair), loops))
        return next(sizes), next(sizes)

    for k, term in enumerate(terms):
        terms[k] = _summed(term, needed([k]))
    while len(terms) > 1:
        i, j = min(combinations(range(len(terms)), 2), key=cost)
        kept = [
            label for label in dict.fromkeys(terms[i].labels + terms[j].labels) if label in needed((i, j))
        ]
        if len(terms) == 2:
            kept.sort(key=result.index)
        terms[i] = _pair(terms[i], terms[j], kept, extents)
        del terms[j]
    return _arranged(terms[0], result).cast(result_type)


def _extents(arrays: Sequence[Array], labels: Sequence[Labels]) -> dict[Hashable, Size]:
    extents: dict[Hashable, Size] = {}
    for array, own in zip(arrays, labels, strict=True):
        for label, extent in zip(own, array.extents, strict=True):
            known = extents.setdefault(label, extent)
            if known == 1:
                extents[label] = extent
            elif extent != 1 and not build.assume_same_shape((known,), (extent,)):
                if 1 in values((known, extent)):
                    build.assume_same_shape((min(known, extent, key=value),), (1,))
                shapes = " and ".join(str(values(operand.extents)) for operand in arrays)
                raise ValueError(f"shapes {shapes} do not match: {value(known)} meets {value(extent)}")
    return extents


def _distinct(array: Array, labels: Labels, extents: dict[Hashable, Size]) -> _Term:
    """Takes the diagonal of a repeated label, and drops the axes that are broadcast."""
    strides: dict[Hashable, Size] = {}
    for label, (extent, stride) in zip(labels, array.layout.axes(), strict=True):
        if extent != 1:
            strides[label] = strides.get(label, 0) + stride
    axes = ((extents[label], stride) for label, stride in strides.items())
    return _Term(array.viewed(Layout.of_axes(axes, array.layout.offset)), list(strides))


def _summed(term: _Term, needed: set[Hashable]) -> _Term:
    axes = [k for k, label in enumerate(term.labels) if label not in needed]
    array = total(term.array, axes, term.array.type) if axes else term.array
    return _Term(array, [label for label in term.labels if label in needed])


def _arranged(term: _Term, labels: Labels) -> Array:
    axes = dict(zip(term.labels, term.array.layout.axes(), strict=True))
    return term.array.viewed(
        Layout.of_axes((axes.get(label, (1, 0)) for label in labels), term.array.layout.offset)
    )


def _pair(a: _Term, b: _Term, kept: Labels, extents: dict[Hashable, Size]) -> _Term:
    loops = kept + [label for label in a.labels if label not in kept]
    if loops == kept:
        return _Term(_arranged(a, kept) * _arranged(b, kept), kept)
    left, right = ([loops.index(label) for label in term.labels] for term in (a, b))
    shape = tuple(extents[label] for label in kept)
    return _Term(Array.of(build.contract(a.array.node, left, b.array.node, right, shape)), kept)


def _batch(count: int) -> Labels:
    """Labels for leading axes, which line up from the right."""
    return list(range(-count, 0))


def _require_match(a: Array, axis_a: int, b: Array, axis_b: int) -> None:
    m, n = a.extents[axis_a], b.extents[axis_b]
    if not build.assume_same_shape((m,), (n,)):
        shapes = f"{values(a.extents)} and {values(b.extents)}"
        raise ValueError(f"shapes {shapes} are not aligned: {value(m)} is not {value(n)}")


def _parsed(subscripts: str, ranks: Sequence[int]) -> tuple[list[Labels], Labels]:
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    parts = given.split(",")
    if len(parts) != len(ranks):
        raise ValueError(f"einsum '{subscripts}' names {len(parts)} operands but got {len(ranks)}")

    def expanded(part: str, spare: int) -> Labels:
        before, dots, after = part.partition("...")
        if not all(letter.isalpha() for letter in before + after):
            raise ValueError(f"einsum '{subscripts}' holds a subscript that is no letter")
        if spare < 0 or (spare and not dots):
            raise ValueError(f"einsum '{subscripts}' does not fit operands with {list(ranks)} axes")
        return [*before, *_batch(spare), *after]

    spares = [rank - len(part.replace("...", "")) for part, rank in zip(parts, ranks, strict=True)]
    labels = [expanded(part, spare) for part, spare in zip(parts, spares, strict=True)]
    if not arrow:
        wanted = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    result = expanded(wanted, max(spares))
    if len(set(result)) < len(result) or not set(result) <= {label for own in labels for label in own}:
        raise ValueError(f"each output subscript of einsum '{subscripts}' must occur once, and in an operand")
    return labels, result


@FUNCTIONS.implements("einsum")
def _einsum(*operands: Any, dtype: Any = None) -> Array:
    if not isinstance(operands[0], str):

        def written(axes: Any) -> str:
            return "".join("..." if k is Ellipsis else chr(k + (65 if k < 26 else 71)) for k in axes)

        wanted = f"->{written(operands[-1])}" if len(operands) % 2 else ""
        operands = (",".join(map(written, operands[1::2])) + wanted, *operands[:-1:2])
    arrays = [asarray(operand) for operand in operands[1:]]
    return contracted(arrays, *_parsed(operands[0], [array.ndim for array in arrays]), dtype)


@FUNCTIONS.implements("matmul", "linalg.matmul")
def _matmul(a: Any, b: Any, out: Any = None, *, dtype: Any = None) -> Array:
    a, b = asarray(a), asarray(b)
    if not a.ndim or not b.ndim:
        raise ValueError("matmul needs operands of at least one axis; use * for a scalar")
    _require_match(a, -1, b, -min(b.ndim, 2))
    rows: Labels = ["m"] if a.ndim > 1 else []
    columns: Labels = ["n"] if b.ndim > 1 else []
    labels = [[*_batch(a.ndim - 2), *rows, "k"], [*_batch(b.ndim - 2), "k", *columns]]
    return stored(contracted([a, b], labels, _batch(max(a.ndim, b.ndim) - 2) + rows + columns, dtype), out)


@FUNCTIONS.implements("tensordot", "linalg.tensordot")
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    a, b = asarray(a), asarray(b)
    left, right = axes if is_sequence(axes) else (range(-axes, 0), range(axes))
    pairs = dict(zip(as_axes(right, b.ndim), as_axes(left, a.ndim), strict=True))
    for axis_b, axis_a in pairs.items():
        _require_match(a, axis_a, b, axis_b)
    own: Labels = list(range(a.ndim))
    other: Labels = [pairs.get(k, a.ndim + k) for k in range(b.ndim)]
    return contracted([a, b], [own, other], [label for label in own + other if label not in pairs.values()])


@FUNCTIONS.implements("dot", method=True)
def _dot(a: Any, b: Any) -> Array:
    a, b = asarray(a), asarray(b)
    return _tensordot(a, b, (-1, -min(b.ndim, 2))) if a.ndim and b.ndim else a * b


@FUNCTIONS.implements("inner")
def _inner(a: Any, b: Any) -> Array:
    a, b = asarray(a), asarray(b)
    return _tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


@FUNCTIONS.implements("vdot")
def _vdot(a: Any, b: Any) -> Array:
    return _inner(flattened(a), flattened(b))


@FUNCTIONS.implements("vecdot", "linalg.vecdot")
def _vecdot(x1: Any, x2: Any, *, axis: Any = -1) -> Array:
    return _einsum("...k,...k->...", call("moveaxis", x1, axis, -1), call("moveaxis", x2, axis, -1))


@FUNCTIONS.implements("matvec")
def _matvec(x1: Any, x2: Any) -> Array:
    return _einsum("...mk,...k->...m", x1, x2)


@FUNCTIONS.implements("vecmat")
def _vecmat(x1: Any, x2: Any) -> Array:
    return _einsum("...k,...kn->...n", x1, x2)


@FUNCTIONS.implements("outer", "linalg.outer")
def _outer(a: Any, b: Any) -> Array:
    return flattened(a)[:, None] * flattened(b)


@FUNCTIONS.implements("kron")
def _kron(a: Any, b: Any) -> Array:
    a, b = asarray(a), asarray(b)
    rank = max(a.ndim, b.ndim)
    pairs = list(zip((1,) * (rank - a.ndim) + a.extents, (1,) * (rank - b.ndim) + b.extents, strict=True))
    coarse = a.reshaped(tuple(extent for m, _ in pairs for extent in (m, 1)))
    fine = b.reshaped(tuple(extent for _, n in pairs for extent in (1, n)))
    return (coarse * fine).reshaped(tuple(m * n for m, n in pairs))


@FUNCTIONS.implements("cross", "linalg.cross")
def _cross(a: Any, b: Any, axisa: Any = -1, axisb: Any = -1, axisc: Any = -1, axis: Any = None) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    p, q = list(call("moveaxis", a, axisa, 0)), list(call("moveaxis", b, axisb, 0))
    if len(p) == len(q) == 2:
        return p[0] * q[1] - p[1] * q[0]
    if not len(p) == len(q) == 3:
        raise ValueError("a cross product needs vectors of three elements")
    result = joined(
        [(p[k - 2] * q[k - 1] - p[k - 1] * q[k - 2])[..., None] for k in range(3)], max(p[0].ndim, q[0].ndim)
    )
    return call("moveaxis", result, -1, as_axis(axisc, result.ndim))


@FUNCTIONS.implements("trace", method=True)
def _trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None) -> Array:
    return total(call("diagonal", a, offset, axis1, axis2), -1, dtype)


@FUNCTIONS.implements("linalg.multi_dot")
def _multi_dot(arrays: Any) -> Array:
    arrays = [asarray(array) for array in arrays]
    labels: list[Labels] = [[k, k + 1] for k in range(len(arrays))]
    labels[0], labels[-1] = labels[0][2 - arrays[0].ndim :], labels[-1][: arrays[-1].ndim]
    return contracted(arrays, labels, labels[0][:-1] + labels[-1][1:])


@FUNCTIONS.implements("linalg.matrix_power")
def _matrix_power(a: Any, n: Any) -> Array:
    a, n = asarray(a), int(n)
    if n < 0:
        return _matrix_power(call("linalg.inv", a), -n)
    if n <= 1:
        return a if n else call("eye", a.shape[-1], dtype=a.type).broadcast(a.extents)
    half = _matrix_power(a, n // 2)
    return half @ half @ a if n % 2 else half @ half


@FUNCTIONS.implements("cov")
def _covariance(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    parts = [asarray(part, REAL) for part in (m, y) if part is not None]
    x = joined([part[None] if part.ndim == 1 else part if rowvar else part.T for part in parts], 0)
    x = x - x.mean(1, keepdims=True)
    return (x @ x.T / (x.shape[1] - (int(not bias) if ddof is None else ddof))).squeeze()


@FUNCTIONS.implements("corrcoef")
def _correlation(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    covariance = _covariance(x, y, rowvar)
    deviation = covariance.diagonal() ** 0.5
    return (covariance / deviation[:, None] / deviation).clip(-1, 1)
