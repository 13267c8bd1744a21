"""Functions that build an array from pieces or copies of others."""

from __future__ import annotations

from typing import Any

from ..arrays.array import Array
from ..arrays.convert import as_axis, as_shape, as_size, asarray, is_sequence, joined, positions
from ..arrays.operand import call, public_size
from ..errors import UntraceableError
from ..graph import build
from ..graph.formula import Size, value
from ..graph.node import I64
from ..graph.trace import facts
from .reductions import flattened
from .shapes import expand_dims
from .table import Table

FUNCTIONS = Table()


@FUNCTIONS.implements("concatenate", "concat")
def concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Array:
    parts = [asarray(flattened(part) if axis is None else part, dtype) for part in arrays]
    if not parts:
        raise ValueError("need at least one array to concatenate")
    return joined(parts, as_axis(axis or 0, parts[0].ndim))


@FUNCTIONS.implements("stack")
def _stack(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Array:
    return concatenate([expand_dims(part, axis) for part in arrays], axis, dtype=dtype)


@FUNCTIONS.implements("hstack")
def _hstack(tup: Any, *, dtype: Any = None) -> Array:
    parts = [call("atleast_1d", part) for part in tup]
    return concatenate(parts, int(parts[0].ndim > 1), dtype=dtype)


@FUNCTIONS.implements("vstack", "row_stack")
def _vstack(tup: Any, *, dtype: Any = None) -> Array:
    return concatenate([call("atleast_2d", part) for part in tup], 0, dtype=dtype)


@FUNCTIONS.implements("dstack")
def _dstack(tup: Any) -> Array:
    return concatenate([call("atleast_3d", part) for part in tup], 2)


@FUNCTIONS.implements("column_stack")
def column_stack(tup: Any) -> Array:
    return concatenate([part if part.ndim > 1 else flattened(part)[:, None] for part in map(asarray, tup)], 1)


@FUNCTIONS.implements("append")
def _append(arr: Any, values: Any, axis: Any = None) -> Array:
    return concatenate([arr, values], axis)


@FUNCTIONS.implements("block")
def _block(arrays: Any) -> Array:
    def depth(item: Any) -> int:
        return 1 + depth(item[0]) if isinstance(item, list) else 0

    def rank(item: Any) -> int:
        return max(map(rank, item)) if isinstance(item, list) else asarray(item).ndim

    def assembled(item: Any, axes: int) -> Array:
        if isinstance(item, list):
            return concatenate([assembled(part, axes) for part in item], -depth(item))
        return expand_dims(item, range(axes - rank(item)))

    return assembled(arrays, max(depth(arrays), rank(arrays)))


def _repeated(array: Array, outer: list[Size], inner: list[Size]) -> Array:
    """Repeats each whole axis by `outer`, and each element along it by `inner`."""
    triples = list(zip(outer, array.extents, inner, strict=True))
    spread = array.reshaped(tuple(n for extent in array.extents for n in (1, extent, 1)))
    node = spread.broadcast(tuple(n for triple in triples for n in triple)).node
    return Array.of(build.reshape(node, tuple(b if a == c == 1 else a * b * c for a, b, c in triples)))


@FUNCTIONS.implements("tile")
def _tile(A: Any, reps: Any) -> Array:
    array, counts = asarray(A), list(as_shape(reps))
    array = expand_dims(array, range(len(counts) - array.ndim))
    ones: list[Size] = [1] * array.ndim
    return _repeated(array, ones[len(counts) :] + counts, ones)


@FUNCTIONS.implements("repeat", method=True)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    array = flattened(a) if axis is None else asarray(a)
    axis = as_axis(axis or 0, array.ndim)
    if is_sequence(repeats):
        way_round = "gather with np.searchsorted(np.cumsum(counts), np.arange(total), side='right')"
        counts = asarray(repeats).computed("np.repeat with counts", way_round)
        return call("take", array, positions(array.extents[axis]).computed("", "").repeat(counts), axis)
    (count,) = as_shape(repeats)
    return _repeated(array, [1] * array.ndim, [count if k == axis else 1 for k in range(array.ndim)])


@FUNCTIONS.implements("resize")
def _resize(a: Any, new_shape: Any) -> Any:
    array = flattened(a)
    return array[call("arange", call("prod", new_shape)) % array.size].reshape(new_shape)


@FUNCTIONS.implements("roll")
def _roll(a: Any, shift: Any, axis: Any = None) -> Array:
    array = asarray(a)
    if axis is None:
        return _roll(flattened(array), shift, 0).reshaped(array.extents)
    shifts, axes = (list(item) if is_sequence(item) else [item] for item in (shift, axis))
    count = max(len(shifts), len(axes))
    for step, along in zip(shifts * (count // len(shifts)), axes * (count // len(axes)), strict=True):
        k = as_axis(along, array.ndim)
        extent = array.extents[k]
        if isinstance(step, Array) and step.node.varies:
            array = call("take", array, (positions(extent) - step.cast(I64)) % public_size(extent), k)
            continue
        size = as_size(step)
        cut = -size if facts().less(size, 0) else extent - size
        if facts().less(cut, 0) or facts().less(extent, cut):
            cut = cut - extent * facts().floor_divide(cut, extent)
        array = joined([array.section(k, cut, extent), array.section(k, 0, cut)], k)
    return array


FUNCTIONS["fft.fftshift"] = lambda x, axes=None: _half_turn(asarray(x), axes, 1)
FUNCTIONS["fft.ifftshift"] = lambda x, axes=None: _half_turn(asarray(x), axes, -1)


def _half_turn(array: Array, axes: Any, direction: int) -> Array:
    listed = range(array.ndim) if axes is None else axes if is_sequence(axes) else [axes]
    return _roll(array, [direction * (array.shape[k] // 2) for k in listed], listed)


def _for_each_end(given: Any, rank: int) -> list[tuple[Any, Any]]:
    """np.pad's forms: one value, one pair, or a pair for each axis."""
    if isinstance(given, dict):
        own = {as_axis(axis, rank): _for_each_end(item, 1)[0] for axis, item in given.items()}
        return [own.get(k, (0, 0)) for k in range(rank)]
    items = list(given) if is_sequence(given) else [given]
    rows = [list(item) for item in items] if is_sequence(items[0]) else [items]
    if len(rows) not in (1, rank) or any(len(row) not in (1, 2) for row in rows):
        raise ValueError(f"np.pad needs one pair, or one for each of the {rank} axes")
    return [(row[0], row[-1]) for row in rows * (rank // len(rows))]


def _border(array: Array, axis: int, width: Size, is_after: bool, mode: str, fill: Any) -> Array:
    extent = array.extents[axis]
    shape = (*array.extents[:axis], width, *array.extents[axis + 1 :])
    if mode in ("constant", "empty"):
        return asarray(fill).cast(array.type).broadcast(shape)
    if mode == "edge":
        start = extent - 1 if is_after else 0
        return array.section(axis, start, start + 1).broadcast(shape)
    if mode in ("maximum", "minimum", "mean", "median"):
        statistic = call(mode[:3] if mode.endswith("mum") else mode, array, axis, keepdims=True)
        return asarray(statistic if array.type.kind == "f" else statistic.round(), array.type).broadcast(
            shape
        )
    if mode not in ("wrap", "reflect", "symmetric"):
        raise UntraceableError(f"np.pad with mode {mode!r}", "build the border and use np.concatenate")
    period = array
    if mode != "wrap":
        skip = int(mode == "reflect" and value(extent) > 1)
        mirror = array.viewed(array.layout.flipped(axis))
        if facts().at_most(width + skip, extent):
            start = skip if is_after else extent - skip - width
            return mirror.section(axis, start, start + width)
        period = joined([array, mirror.section(axis, skip, extent - skip)], axis)
    elif facts().at_most(width, extent):
        return array.section(axis, 0, width) if is_after else array.section(axis, extent - width, extent)
    places = positions(width) + public_size(extent if is_after else -width)
    border: Array = call("take", period, places % period.shape[axis], axis)
    return border


@FUNCTIONS.implements("pad")
def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Array:
    result = Array.of(asarray(array).node)
    fills = _for_each_end(constant_values, result.ndim)
    for axis, widths in enumerate(_for_each_end(pad_width, result.ndim)):
        before, after = (
            [_border(result, axis, width, bool(end), mode, fills[axis][end])] if width != 0 else []
            for end, width in enumerate(as_shape(widths))
        )
        result = joined([*before, result, *after], axis)
    return result


@FUNCTIONS.implements("delete")
def _delete(arr: Any, obj: Any, axis: Any = None) -> Array:
    array = flattened(arr) if axis is None else asarray(arr)
    axis = as_axis(axis or 0, array.ndim)
    kept = call("ones", array.shape[axis], bool)
    kept[obj] = False
    return array[(slice(None),) * axis + (kept,)]


@FUNCTIONS.implements("insert")
def _insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    if is_sequence(obj) or isinstance(obj, slice):
        raise UntraceableError("np.insert at several places", "use np.concatenate")
    array = call("moveaxis", flattened(arr) if axis is None else arr, axis or 0, 0)
    added = asarray(values).cast(array.type)
    added = expand_dims(added, range(array.ndim - added.ndim))
    added = added.broadcast(added.extents[:1] + array.extents[1:])
    return call("moveaxis", joined([array[:obj], added, array[obj:]], 0), 0, axis or 0)
