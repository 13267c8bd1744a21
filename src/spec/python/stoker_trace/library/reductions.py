"""Reductions, scans and statistics."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays.array import Array
from ..arrays.convert import as_axes, as_axis, asarray, filled, node_type
from ..arrays.operand import call
from ..errors import UntraceableError
from ..graph import build
from ..graph.layout import element_count
from ..graph.node import BOOL, I64, REAL, DType, has_selection
from .table import Table

FUNCTIONS = Table()
U8: DType = np.dtype(np.uint8)


def reduced_axes(axis: Any, array: Array) -> list[int]:
    return [] if array.ndim == 0 and axis in (0, -1) else as_axes(axis, array.ndim)


def with_axes_kept(result: Array, array: Array, axes: Sequence[int], keepdims: bool) -> Array:
    if not keepdims:
        return result
    return result.reshaped(tuple(1 if k in axes else extent for k, extent in enumerate(array.extents)))


def flattened(a: Any) -> Array:
    array = asarray(a)
    return array if array.ndim == 1 else call("ravel", array)


def scanned(combine: str, array: Array, axis: Any, dtype: Any = None) -> Array:
    if axis is None:
        array, axis = flattened(array), 0
    result_type = _summing_type(array, dtype) if combine in ("sum", "prod") else array.type
    source = array.cast(result_type).cast(U8 if result_type == BOOL else result_type)
    return Array.of(build.scan(combine, source.node, as_axis(axis, array.ndim))).cast(result_type)


def _summing_type(array: Array, dtype: Any) -> DType:
    if dtype is not None:
        return node_type(dtype)
    return REAL if array.type == REAL else np.dtype(np.uint64) if array.type.kind == "u" else I64


def _reduced(
    combine: str, array: Array, axis: Any, keepdims: bool, initial: Any = None, where: Any = True
) -> Array:
    if array.type == BOOL:
        combine = {"sum": "max", "prod": "min"}.get(combine, combine)
        return _reduced(combine, array.cast(U8), axis, keepdims, initial, where).cast(BOOL)
    if where is not True:
        array = call("where", where, array, build.identity(combine, array.type))
    axes = reduced_axes(axis, array)
    result = with_axes_kept(Array.of(build.reduce(combine, array.node, axes)), array, axes, keepdims)
    if initial is None:
        return result
    op = {"sum": "add", "prod": "mul"}.get(combine, combine)
    return Array.of(build.elementwise(op, result.node, asarray(initial, array.type).node))


def _count(array: Array, axis: Any, keepdims: bool, where: Any) -> Any:
    """How many elements each result takes in."""
    extents = tuple(array.extents[k] for k in reduced_axes(axis, array))
    if where is True and not has_selection(extents):
        return Array.of(build.size_node(element_count(extents)))
    return total(filled(array.extents, 1, REAL), axis, keepdims=keepdims, where=where)


def _is_number(a: Any) -> Array:
    return asarray(a) == a


@FUNCTIONS.implements("sum", method=True)
def total(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    a = asarray(a)
    return _reduced("sum", a.cast(_summing_type(a, dtype)), axis, keepdims, initial, where)


@FUNCTIONS.implements("prod", method=True)
def product(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    a = asarray(a)
    return _reduced("prod", a.cast(_summing_type(a, dtype)), axis, keepdims, initial, where)


@FUNCTIONS.implements("max", "amax", method=True)
def largest(
    a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Array:
    return _reduced("max", asarray(a), axis, keepdims, initial, where)


@FUNCTIONS.implements("min", "amin", method=True)
def smallest(
    a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Array:
    return _reduced("min", asarray(a), axis, keepdims, initial, where)


@FUNCTIONS.implements("any", method=True)
def any_true(a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = True) -> Array:
    return _reduced("max", asarray(a).cast(BOOL), axis, keepdims, None, where)


@FUNCTIONS.implements("all", method=True)
def all_true(a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = True) -> Array:
    return _reduced("min", asarray(a).cast(BOOL), axis, keepdims, None, where)


@FUNCTIONS.implements("count_nonzero")
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
    return total(asarray(a).cast(BOOL), axis, keepdims=keepdims)


@FUNCTIONS.implements("ptp")
def _peak_to_peak(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
    return largest(a, axis, keepdims=keepdims) - smallest(a, axis, keepdims=keepdims)


@FUNCTIONS.implements("mean", method=True)
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True) -> Array:
    a = asarray(a)
    if where is True and (dtype is None or node_type(dtype) == REAL):
        return _reduced("mean", a.cast(REAL), axis, keepdims)
    dtype = REAL if dtype is None else node_type(dtype)
    return (total(a, axis, dtype, keepdims=keepdims, where=where) / _count(a, axis, keepdims, where)).cast(
        dtype
    )


@FUNCTIONS.implements("var", method=True)
def variance(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: bool = False,
    where: Any = True,
    correction: Any = None,
    **given: Any,
) -> Array:
    a = asarray(a, REAL)
    ddof = ddof if correction is None else correction
    centered = a - (given["mean"] if "mean" in given else mean(a, axis, keepdims=True, where=where))
    squares = centered * centered
    if ddof == 0:
        return mean(squares, axis, dtype, keepdims=keepdims, where=where)
    freedom = _count(a, axis, keepdims, where) - ddof
    return total(squares, axis, keepdims=keepdims, where=where) / freedom


@FUNCTIONS.implements("std", method=True)
def _deviation(a: Any, *args: Any, **keywords: Any) -> Array:
    return variance(a, *args, **keywords) ** 0.5


@FUNCTIONS.implements("average")
def _average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    a = asarray(a, REAL)
    if weights is None:
        result, scale = mean(a, axis, keepdims=keepdims), _count(a, axis, keepdims, True).cast(REAL)
    else:
        weights = asarray(weights, REAL)
        if weights.ndim != a.ndim:
            axes = as_axes(axis, a.ndim)
            weights = weights.transposed(sorted(range(len(axes)), key=axes.__getitem__))
            weights = call("expand_dims", weights, [k for k in range(a.ndim) if k not in axes])
        scale = total(weights, axis, keepdims=keepdims)
        result = total(a * weights, axis, keepdims=keepdims) / scale
    return (result, scale.broadcast(result.extents)) if returned else result


def _position(combine: str, a: Any, axis: Any, keepdims: bool) -> Array:
    array = asarray(a)
    source = flattened(array) if axis is None else array
    along = 0 if axis is None else as_axis(axis, array.ndim)
    result = Array.of(
        build.reduce(combine, source.cast(U8 if array.type == BOOL else array.type).node, [along])
    )
    return with_axes_kept(result, array, as_axes(axis, array.ndim), keepdims)


@FUNCTIONS.implements("argmax", method=True)
def _argmax(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
    return _position("argmax", a, axis, keepdims)


@FUNCTIONS.implements("argmin", method=True)
def _argmin(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
    return _position("argmin", a, axis, keepdims)


@FUNCTIONS.implements("cumsum", method=True)
def _running_sum(a: Any, axis: Any = None, dtype: Any = None) -> Array:
    return scanned("sum", asarray(a), axis, dtype)


@FUNCTIONS.implements("cumprod", method=True)
def _running_product(a: Any, axis: Any = None, dtype: Any = None) -> Array:
    return scanned("prod", asarray(a), axis, dtype)


def _cumulative(combine: str) -> None:
    @FUNCTIONS.implements(f"cumulative_{combine}")
    def function(x: Any, *, axis: Any = None, dtype: Any = None, include_initial: bool = False) -> Any:
        result = scanned(combine, asarray(x), axis, dtype)
        if not include_initial:
            return result
        widths = [(int(k == as_axis(axis or 0, result.ndim)), 0) for k in range(result.ndim)]
        return call("pad", result, widths, constant_values=build.identity(combine, result.type))


def _with_nan_replaced(name: str, fill: float) -> None:
    @FUNCTIONS.implements(f"nan{name}")
    def function(a: Any, *args: Any, **keywords: Any) -> Any:
        return call(
            name, call("where", _is_number(a), a, fill) if asarray(a).type == REAL else a, *args, **keywords
        )


def _with_nan_skipped(name: str) -> None:
    @FUNCTIONS.implements(f"nan{name}")
    def function(a: Any, *args: Any, where: Any = True, **keywords: Any) -> Any:
        return call(name, a, *args, where=_is_number(a) & where, **keywords)


for _name in ("sum", "prod"):
    _cumulative(_name)
    _with_nan_replaced(_name, _name == "prod")
    _with_nan_replaced(f"cum{_name}", _name == "prod")
_with_nan_replaced("argmax", -math.inf)
_with_nan_replaced("argmin", math.inf)
for _name in ("mean", "var", "std"):
    _with_nan_skipped(_name)


def _extreme_number(combine: str, a: Any, axis: Any, keepdims: bool) -> Any:
    a = asarray(a)
    if a.type != REAL:
        return _reduced(combine, a, axis, keepdims)
    result = _reduced(combine, a, axis, keepdims, None, _is_number(a))
    return call("where", any_true(_is_number(a), axis, keepdims=keepdims), result, math.nan)


@FUNCTIONS.implements("nanmax")
def nan_largest(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _extreme_number("max", a, axis, keepdims)


@FUNCTIONS.implements("nanmin")
def nan_smallest(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _extreme_number("min", a, axis, keepdims)


@FUNCTIONS.implements("scipy.special.logsumexp")
def log_sum_exp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Array:
    a = asarray(a, REAL)
    top = largest(a, axis, keepdims=True)
    top = call("where", abs(top) < math.inf, top, 0)
    terms = call("exp", a - top)
    result: Array = call("log", total(terms if b is None else terms * b, axis, keepdims=True)) + top
    return result if keepdims else call("squeeze", result, tuple(reduced_axes(axis, a)))


@FUNCTIONS.implements("linalg.norm", "scipy.linalg.norm")
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    x = asarray(x, REAL)
    axes = as_axes(axis, x.ndim)
    if ord is None or ord == "fro" or len(axes) == 1:
        return _vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None or ord == "fro" else ord)
    if len(axes) != 2:
        raise ValueError("Improper number of dimensions to norm")
    if ord not in (1, -1, math.inf, -math.inf):
        raise UntraceableError("a matrix norm that needs singular values", "use ord='fro', or pass one axis")
    sums = total(abs(x), axes[0 if abs(ord) == 1 else 1], keepdims=True)
    return _reduced("max" if ord > 0 else "min", sums, axes, keepdims)


@FUNCTIONS.implements("linalg.vector_norm")
def _vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Array:
    x, ord = asarray(x, REAL), float(ord)
    if math.isinf(ord):
        return _reduced("max" if ord > 0 else "min", abs(x), axis, keepdims)
    if ord == 0:
        return total(x != 0, axis, REAL, keepdims=keepdims)
    return total((abs(x) if ord % 2 else x) ** ord, axis, keepdims=keepdims) ** (1 / ord)


@FUNCTIONS.implements("linalg.matrix_norm")
def _matrix_norm(x: Any, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    return _norm(x, ord, (-2, -1), keepdims)


@FUNCTIONS.implements("array_equal")
def _array_equal(a1: Any, a2: Any) -> Any:
    a1, a2 = asarray(a1), asarray(a2)
    return build.assume_same_shape(a1.extents, a2.extents) and all_true(a1 == a2)


@FUNCTIONS.implements("allclose")
def _all_close(a: Any, b: Any, *args: Any, **keywords: Any) -> Array:
    return all_true(call("isclose", a, b, *args, **keywords))
