"""Functions that give another view of one array."""

from __future__ import annotations

import math
import operator
from itertools import pairwise
from typing import Any

from ..arrays import indexing
from ..arrays.array import Array
from ..arrays.convert import as_axes, as_axis, as_shape, as_size, as_sizes, asarray, is_sequence
from ..arrays.operand import public_size
from ..errors import UntraceableError
from ..graph import build
from ..graph.formula import Shape, Size, value, values
from ..graph.layout import Layout, broadcast_shapes, element_count, is_empty
from ..graph.node import Selected, has_selection, refuse_selection
from ..graph.trace import facts
from .table import Table

FUNCTIONS = Table()
FUNCTIONS["ndarray.__getitem__"] = indexing.get_item
FUNCTIONS["ndarray.__setitem__"] = indexing.set_item


def _completed(shape: Shape, array: Array) -> Shape:
    """The shape with its -1 worked out."""
    selected = [extent for extent in array.extents if isinstance(extent, Selected)]
    unknown = [k for k, n in enumerate(shape) if not isinstance(n, Selected) and facts().less(n, 0)]
    count, known = (
        element_count(array.extents),
        element_count(n for k, n in enumerate(shape) if k not in unknown),
    )
    result = list(shape)
    if len(unknown) == 1 and value(known) and value(count) % value(known) == 0:
        missing = facts().floor_divide(count, known)
        result[unknown[0]] = selected[0] if selected and selected[0].whole == missing else missing
    elif unknown or not facts().equal(count, known):
        raise ValueError(f"cannot reshape an array of shape {values(array.extents)} into {values(shape)}")
    if (selected or has_selection(result)) and [n for n in result if n != 1] != [
        n for n in array.extents if n != 1
    ]:
        refuse_selection()
    return tuple(result)


@FUNCTIONS.implements("reshape")
def reshape(a: Any, shape: Any = None, order: str = "C", *, newshape: Any = None) -> Array:
    array = asarray(a)
    extents = _completed(as_sizes(newshape if shape is None else shape), array)
    if order not in ("C", "F"):
        raise UntraceableError(f"order='{order}', which depends on the layout in memory", "use 'C' or 'F'")
    return array.reshaped(extents) if order == "C" else _transpose(_transpose(array).reshaped(extents[::-1]))


@FUNCTIONS.implements("ndarray.reshape")
def _reshape_method(a: Array, *shape: Any, order: str = "C") -> Array:
    return reshape(a, shape[0] if len(shape) == 1 else shape, order)


@FUNCTIONS.implements("ravel", "ndarray.flat", method=True)
def _ravel(a: Any, order: str = "C") -> Array:
    return reshape(a, -1, order)


@FUNCTIONS.implements("ndarray.flatten")
def _flatten(a: Array, order: str = "C") -> Array:
    return Array.of(reshape(a, -1, order).node)


@FUNCTIONS.implements("transpose", "permute_dims", "ndarray.T")
def _transpose(a: Any, axes: Any = None) -> Array:
    array = asarray(a)
    order = list(reversed(range(array.ndim))) if axes is None else as_axes(axes, array.ndim)
    if len(order) != array.ndim:
        raise ValueError(f"axes {order} do not match an array of shape {values(array.extents)}")
    return array.transposed(order)


@FUNCTIONS.implements("ndarray.transpose")
def _transpose_method(a: Array, *axes: Any) -> Array:
    return _transpose(a, axes[0] if len(axes) == 1 else axes or None)


@FUNCTIONS.implements("swapaxes", method=True)
def _swap_axes(a: Any, axis1: Any, axis2: Any) -> Array:
    array = asarray(a)
    i, j = as_axis(axis1, array.ndim), as_axis(axis2, array.ndim)
    return array.transposed([{i: j, j: i}.get(k, k) for k in range(array.ndim)])


@FUNCTIONS.implements("matrix_transpose", "linalg.matrix_transpose", "ndarray.mT")
def _matrix_transpose(x: Any) -> Array:
    return _swap_axes(x, -1, -2)


@FUNCTIONS.implements("moveaxis")
def move_axis(a: Any, source: Any, destination: Any) -> Array:
    array = asarray(a)
    moved = as_axes(source, array.ndim)
    order = [k for k in range(array.ndim) if k not in moved]
    for place, axis in sorted(zip(as_axes(destination, array.ndim), moved, strict=True)):
        order.insert(place, axis)
    return array.transposed(order)


@FUNCTIONS.implements("rollaxis")
def _roll_axis(a: Any, axis: Any, start: Any = 0) -> Array:
    array = asarray(a)
    axis, start = as_axis(axis, array.ndim), start + array.ndim if start < 0 else start
    return move_axis(array, axis, start - (axis < start))


@FUNCTIONS.implements("expand_dims")
def expand_dims(a: Any, axis: Any) -> Array:
    array = asarray(a)
    rank = array.ndim + (len(axis) if is_sequence(axis) else 1)
    added = as_axes(axis, rank)
    return array[(*(None if k in added else slice(None) for k in range(rank)), ...)]


@FUNCTIONS.implements("squeeze", method=True)
def _squeeze(a: Any, axis: Any = None) -> Array:
    array = asarray(a)
    axes = as_axes(axis, array.ndim)
    dropped = [
        k for k in axes if not isinstance(array.extents[k], Selected) and facts().equal(array.extents[k], 1)
    ]
    if axis is not None and dropped != axes:
        raise ValueError(f"cannot squeeze axes {axes} out of shape {values(array.extents)}")
    return array.reshaped(tuple(extent for k, extent in enumerate(array.extents) if k not in dropped))


def _at_least(rank: int, added: dict[int, tuple[int, ...]]) -> None:
    @FUNCTIONS.implements(f"atleast_{rank}d")
    def function(*items: Any) -> Any:
        arrays = tuple(expand_dims(array, added.get(array.ndim, ())) for array in map(asarray, items))
        return arrays[0] if len(arrays) == 1 else arrays


_at_least(1, {0: (0,)})
_at_least(2, {0: (0, 1), 1: (0,)})
_at_least(3, {0: (0, 1, 2), 1: (0, 2), 2: (2,)})


@FUNCTIONS.implements("broadcast_to")
def _broadcast_to(array: Any, shape: Any) -> Array:
    return asarray(array).broadcast(as_shape(shape))


@FUNCTIONS.implements("broadcast_arrays")
def _broadcast_arrays(*items: Any) -> tuple[Array, ...]:
    arrays = [asarray(item) for item in items]
    shape = broadcast_shapes([array.extents for array in arrays])
    return tuple(array.broadcast(shape) for array in arrays)


@FUNCTIONS.implements("broadcast_shapes")
def _broadcast_shapes(*shapes: Any) -> tuple[Any, ...]:
    return tuple(map(public_size, broadcast_shapes([as_shape(shape) for shape in shapes])))


@FUNCTIONS.implements("flip")
def _flip(m: Any, axis: Any = None) -> Array:
    array = asarray(m)
    axes = as_axes(axis, array.ndim)
    return array[tuple(slice(None, None, -1 if k in axes else None) for k in range(array.ndim))]


FUNCTIONS["flipud"] = lambda m: _flip(m, 0)
FUNCTIONS["fliplr"] = lambda m: _flip(m, 1)


@FUNCTIONS.implements("rot90")
def _rotate(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Array:
    array = asarray(m)[...]
    for _ in range(k % 4):
        array = _swap_axes(_flip(array, axes[1]), *axes)
    return array


@FUNCTIONS.implements("diagonal", method=True)
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    layout = move_axis(a, (axis1, axis2), (-2, -1)).layout
    *others, (rows, down), (columns, across) = layout.axes()
    shift = as_size(offset)
    top, left = (-shift, 0) if facts().less(shift, 0) else (0, shift)
    length = facts().larger(facts().smaller(rows - top, columns - left), 0)
    start = layout.offset + top * down + left * across
    return asarray(a).viewed(Layout.of_axes([*others, (length, down + across)], start))


@FUNCTIONS.implements("array_split")
def _array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Array]:
    array = asarray(ary)
    axis = as_axis(axis, array.ndim)
    if is_sequence(indices_or_sections):
        cuts = list(indices_or_sections)
    else:
        count = operator.index(indices_or_sections)
        length, longer = divmod(public_size(array.extents[axis]), count)
        cuts = [k * length + min(k, longer) for k in range(1, count)]
    return [array[(slice(None),) * axis + (slice(*span),)] for span in pairwise([None, *cuts, None])]


@FUNCTIONS.implements("split")
def _split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Array]:
    array = asarray(ary)
    extent = array.extents[as_axis(axis, array.ndim)]
    if not is_sequence(indices_or_sections) and value(extent) % operator.index(indices_or_sections):
        raise ValueError(f"{value(extent)} elements do not split into {indices_or_sections} equal parts")
    return _array_split(array, indices_or_sections, axis)


FUNCTIONS["vsplit"] = lambda ary, indices_or_sections: _split(ary, indices_or_sections, 0)
FUNCTIONS["hsplit"] = lambda ary, indices_or_sections: _split(ary, indices_or_sections, min(ary.ndim - 1, 1))
FUNCTIONS["dsplit"] = lambda ary, indices_or_sections: _split(ary, indices_or_sections, 2)
FUNCTIONS["unstack"] = lambda x, *, axis=0: tuple(move_axis(x, axis, 0))
FUNCTIONS["shape"] = lambda a: asarray(a).shape
FUNCTIONS["ndim"] = lambda a: asarray(a).ndim
FUNCTIONS["size"] = lambda a, axis=None: asarray(a).size if axis is None else asarray(a).shape[axis]


@FUNCTIONS.implements("lib.stride_tricks.sliding_window_view")
def windows(x: Any, window_shape: Any, axis: Any = None, *, writeable: bool = False) -> Array:
    array = asarray(x)
    lengths = as_shape(window_shape)
    given = range(array.ndim) if axis is None else axis if is_sequence(axis) else [axis]
    if len(lengths) != len(given):
        raise ValueError(f"a window of shape {values(lengths)} needs {len(lengths)} axes, not {len(given)}")
    axes: list[tuple[Size, Size]] = list(array.layout.axes())
    for k, length in zip((as_axis(k, array.ndim) for k in given), lengths, strict=True):
        extent, stride = axes[k]
        if facts().less(extent, length):
            raise ValueError(f"a window of {value(length)} is larger than its axis of {value(extent)}")
        axes[k] = (extent - length + 1, stride)
        axes.append((length, stride))
    return array.viewed(Layout.of_axes(axes, array.layout.offset))


@FUNCTIONS.implements("lib.stride_tricks.as_strided")
def _as_strided(x: Any, shape: Any = None, strides: Any = None, *, writeable: bool = True) -> Array:
    array = asarray(x)
    extents = array.extents if shape is None else as_shape(shape)
    in_bytes = as_sizes(array.strides if strides is None else strides)
    if any(value(stride) % array.itemsize for stride in in_bytes):
        raise UntraceableError("strides that are no whole elements", "derive them from the array's .strides")
    steps = [facts().floor_divide(stride, array.itemsize) for stride in in_bytes]
    layout = Layout.of_axes(zip(extents, steps, strict=True), array.layout.offset)
    low = high = layout.offset
    for extent, step in layout.axes():
        reach = (extent - 1) * step
        low, high = (low + reach, high) if facts().less(step, 0) else (low, high + reach)
    if not is_empty(extents) and (facts().less(low, 0) or not facts().less(high, array.storage.count())):
        raise IndexError("as_strided reaches outside the array")
    return array.viewed(layout)


@FUNCTIONS.implements("ndarray.item")
def _item(a: Array, *index: Any) -> Any:
    if not index and math.prod(values(a.extents)) != 1:
        raise ValueError("can only convert an array of size 1 to a Python scalar")
    element = a[index] if len(index) > 1 else _ravel(a)[index[0] if index else 0]
    number = build.constant_value(element.node)
    return element if number is None else number


@FUNCTIONS.implements("ndarray.tolist")
def _to_list(a: Array) -> Any:
    if not a.node.varies:
        return a.computed("a list", "keep it as an array").tolist()
    return [_to_list(row) for row in a] if a.ndim else a
