"""Sorting, order statistics and searches in sorted arrays."""

from __future__ import annotations

import math
from typing import Any

from ..arrays.array import Array
from ..arrays.convert import as_axes, as_axis, asarray, is_sequence
from ..arrays.operand import call
from ..errors import UntraceableError
from ..graph import build
from ..graph.formula import value
from ..graph.node import BOOL, I64, REAL
from ..graph.trace import current
from .reductions import U8, flattened
from .selection import bincount
from .shapes import expand_dims, move_axis
from .table import Table

FUNCTIONS = Table()

# Up to this length, comparing with every entry is cheaper than a chain of lookups.
_LONGEST_SCANNED = 32


def _ordered(op: str, a: Any, axis: Any) -> Array:
    array = flattened(a) if axis is None else asarray(a)
    keys = array.cast(U8) if array.type == BOOL else array
    result = Array.of(build.sort(op, keys.node, as_axis(axis or 0, array.ndim)))
    return result.cast(array.type) if op == "sort" else result


@FUNCTIONS.implements("sort")
def _sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Array:
    return _ordered("sort", a, axis)


@FUNCTIONS.implements("argsort", method=True)
def _argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Array:
    if not stable and kind not in ("stable", "mergesort"):
        current().note_caveat("NumPy's argsort orders ties as it likes, and kernels keep their order")
    return _ordered("argsort", a, axis)


@FUNCTIONS.implements("partition")
def _partition(a: Any, kth: Any, axis: Any = -1) -> Array:
    current().note_caveat("NumPy leaves each side of a partition in any order, and kernels sort it")
    return _ordered("sort", a, axis)


@FUNCTIONS.implements("argpartition", method=True)
def _argpartition(a: Any, kth: Any, axis: Any = -1) -> Array:
    current().note_caveat("NumPy leaves each side of a partition in any order, and kernels sort it")
    return _ordered("argsort", a, axis)


FUNCTIONS["ndarray.sort"] = lambda a, *args, **keywords: a.assign(_sort(a, *args, **keywords))
FUNCTIONS["ndarray.partition"] = lambda a, *args, **keywords: a.assign(_partition(a, *args, **keywords))


@FUNCTIONS.implements("lexsort")
def _lexsort(keys: Any, axis: Any = -1) -> Any:
    first, *others = map(asarray, keys)
    order = _ordered("argsort", first, axis)
    for key in others:
        refined = _ordered("argsort", call("take_along_axis", key, order, axis), axis)
        order = call("take_along_axis", order, refined, axis)
    return order


def _sorted_rows(a: Any, axis: Any) -> tuple[Array, list[int]]:
    """The array with the axes merged into a sorted last one, and those axes."""
    array = asarray(a, REAL)
    axes = as_axes(axis, array.ndim)
    moved = move_axis(array, axes, range(-len(axes), 0))
    return _ordered("sort", moved.reshape(*moved.shape[: array.ndim - len(axes)], -1), -1), axes


def _unless_nan(rows: Array, result: Array) -> Array:
    """NaN sorts last, and spoils its row's statistic."""
    return asarray(call("where", rows[..., -1] == rows[..., -1], result, math.nan))


@FUNCTIONS.implements("median")
def _median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
    rows, axes = _sorted_rows(a, axis)
    half, is_odd = divmod(rows.shape[-1], 2)
    result = _unless_nan(rows, rows[..., half] if is_odd else (rows[..., half - 1] + rows[..., half]) / 2)
    return expand_dims(result, axes) if keepdims else result


@FUNCTIONS.implements("quantile")
def _quantile(a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False) -> Array:
    if is_sequence(q):
        return asarray([_quantile(a, one, axis, method=method, keepdims=keepdims) for one in q])
    rows, axes = _sorted_rows(a, axis)
    place = (int(rows.shape[-1]) - 1) * float(q)
    below, above = math.floor(place), math.ceil(place)
    weights = {
        "linear": place - below,
        "lower": 0,
        "higher": 1,
        "midpoint": 0.5,
        "nearest": round(place) - below,
    }
    if method not in weights:
        raise UntraceableError(
            f"a quantile by the method '{method}'", "use 'linear', or index np.sort's result"
        )
    low, high = rows[..., below], rows[..., above]
    result = _unless_nan(rows, low + (high - low) * weights[method] if weights[method] else low)
    return expand_dims(result, axes) if keepdims else result


@FUNCTIONS.implements("percentile")
def _percentile(a: Any, q: Any, *args: Any, **keywords: Any) -> Array:
    return _quantile(a, asarray(q) / 100, *args, **keywords)


@FUNCTIONS.implements("searchsorted", method=True)
def _search_sorted(a: Any, v: Any, side: str = "left") -> Array:
    entries, keys = asarray(a), asarray(v)
    precedes = current().library["less" if side == "left" else "less_equal"]
    if value(entries.extents[0]) <= _LONGEST_SCANNED:
        return asarray(precedes(entries, keys[..., None]).sum(-1))
    length = len(entries)
    found = asarray(0)
    while length > 1:
        half = length // 2
        found = found + precedes(entries[found + (half - 1)], keys) * half
        length -= half
    return found + precedes(entries[found], keys)


@FUNCTIONS.implements("digitize")
def _digitize(x: Any, bins: Any, right: bool = False) -> Array:
    edges, side = asarray(bins), "left" if right else "right"
    falling = edges.size - _search_sorted(edges[::-1], x, side)
    return asarray(call("where", edges[-1] < edges[0], falling, _search_sorted(edges, x, side)))


@FUNCTIONS.implements("interp")
def _interpolate(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Array:
    x, xp, fp = (asarray(item, REAL) for item in (x, xp, fp))
    k = (_search_sorted(xp, x, "right") - 1).clip(0, xp.size - 2)
    inside = fp[k] + (fp[k + 1] - fp[k]) / (xp[k + 1] - xp[k]) * (x - xp[k])
    ends = [fp[0] if left is None else left, fp[-1] if right is None else right]
    return asarray(call("select", [x < xp[0], x > xp[-1]], ends, inside))


@FUNCTIONS.implements("histogram")
def _histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Array, Array]:
    x = flattened(a).cast(REAL)
    if isinstance(bins, str):
        raise UntraceableError(f"bins='{bins}', whose number depends on the values", "pass a number of bins")
    if is_sequence(bins):
        edges = asarray(bins)
    else:
        low, high = (x.min(), x.max()) if range is None else (asarray(end, REAL) for end in range)
        margin = (low == high) * 0.5
        edges = call("linspace", low - margin, high + margin, bins + 1)
    count = edges.size - 1
    index = call("where", x == edges[-1], count - 1, _search_sorted(edges, x, "right") - 1)
    counts = bincount(index.cast(I64), None if weights is None else flattened(weights), count)
    return (counts / (edges[1:] - edges[:-1]) / counts.sum() if density else counts), edges


@FUNCTIONS.implements("isin")
def _is_in(element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False) -> Array:
    found: Array = (asarray(element)[..., None] == flattened(test_elements)).any(-1)
    return ~found if invert else found
