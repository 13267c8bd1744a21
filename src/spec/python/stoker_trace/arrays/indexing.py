"""`x[index]`, `x[index] = y` and `ufunc.at`, by NumPy's rules."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import UntraceableError
from ..graph import build
from ..graph.formula import Shape, Size, value, values
from ..graph.layout import Layout, broadcast_shapes, element_count
from ..graph.node import BOOL, I64, Selected, has_selection, refuse_selection
from ..graph.ranges import bounds, safe_index
from ..graph.trace import facts
from .array import MAX_COMPUTED_COUNT, Array
from .convert import as_size, asarray, filled, positions, scalar
from .operand import integer_size

# A constant mask up to this size is turned into indices, so that what it selects has a fixed shape.
_MAX_LISTED_MASK = 1 << 20
# The most indices that become a table.
_MAX_LISTED = 1 << 14


@dataclass
class _Target:
    """An index with its slices, integers and new axes applied."""

    view: Array  # with the axes that `indices` consume moved to the front
    indices: list[Array] = field(default_factory=list)
    position: int = 0  # where the indices' own axes go in the result

    def lone_mask(self) -> Array | None:
        return self.indices[0] if len(self.indices) == 1 and self.indices[0].type == BOOL else None

    def integer_indices(self) -> list[Array]:
        """One for each consumed axis, and none out of its range."""
        parts = (
            part for index in self.indices for part in (nonzero(index) if index.type == BOOL else [index])
        )
        return [
            Array.of(safe_index(part.node, _fixed(n)))
            for part, n in zip(parts, self.view.extents, strict=False)
        ]

    def result_order(self, index_rank: int, rank: int) -> list[int]:
        """The transposition from the indices' axes in front to NumPy's order."""
        before = index_rank + self.position
        return [*range(index_rank, before), *range(index_rank), *range(before, rank)]

    def aligned(self, update: Array, index_shape: Shape, consumed: int) -> Array:
        """The update broadcast to what the index selects, with the indices' axes in front."""
        shape = index_shape + self.view.extents[consumed:]
        order = self.result_order(len(index_shape), len(shape))
        if update.ndim > len(shape) and all(n == 1 for n in update.extents[: update.ndim - len(shape)]):
            update = update.reshaped(update.extents[update.ndim - len(shape) :])
        update = update.cast(self.view.type).broadcast(tuple(shape[k] for k in order))
        return update.transposed([order.index(k) for k in range(len(order))])


def get_item(array: Array, index: Any) -> Array:
    items = _items(index)
    target = _resolve(array, items)
    view = target.view
    if not target.indices:
        is_scalar = view.ndim == 0 and not any(item is Ellipsis for item in items)
        return Array.of(view.node) if is_scalar else view
    mask = target.lone_mask()
    if mask is not None and not _is_listed(mask):
        result = Array.of(build.reshape(view.node, (selection(mask), *view.extents[mask.ndim :])))
        return result.transposed(target.result_order(1, result.ndim))
    if isinstance(view.extents[0], Selected) and _counts_through(target.indices[0], view.extents[0]):
        whole = view.extents[0].whole
        view = target.view = view.reshaped((whole, *view.extents[1:]))
        target.indices[0] = positions(whole).reshaped(target.indices[0].extents)
    indices = target.integer_indices()
    result = Array.of(build.gather(view.node, [index.node for index in indices]))
    return result.transposed(target.result_order(result.ndim - view.ndim + len(indices), result.ndim))


def set_item(array: Array, index: Any, update: Any) -> None:
    target = _resolve(array, _items(index))
    update = asarray(update)
    mask = target.lone_mask()
    if not target.indices:
        target.view.assign(update)
    elif mask is None or not _assign_masked(target, mask, update):
        _scatter("set", target, update)


def combine_at(combine: str, array: Array, index: Any, update: Array) -> None:
    """Merges the update into the indexed elements, once for each time that an index occurs."""
    target = _resolve(array, _items(index))
    if not target.indices:
        target = _Target(target.view[None], [asarray(0)])
    _scatter(combine, target, update)


def selection(mask: Array) -> Selected:
    kept = build.masked(mask.node, range(mask.ndim), False)
    return Selected(build.reshape(kept, (element_count(mask.extents),)))


def nonzero(mask: Array) -> list[Array]:
    """The indices of the true entries, one array for each axis."""
    if has_selection(mask.extents):
        refuse_selection()
    if not mask.node.varies and mask.node.count <= MAX_COMPUTED_COUNT:
        entries = mask.computed("a mask", "use np.where")
        count = int(np.count_nonzero(entries))
        return [asarray(k) for k in np.nonzero(entries)] if count <= _MAX_LISTED else _compacted(mask, count)
    shape = (selection(mask),)
    grids = (build.along(build.iota(extent), k, mask.extents) for k, extent in enumerate(mask.extents))
    return [Array.of(build.reshape(grid, shape)) for grid in grids]


def _compacted(mask: Array, count: int) -> list[Array]:
    """What `nonzero` gives, computed by the kernel instead of listed in it."""
    flat = mask.reshaped((element_count(mask.extents),))
    slots = (Array.of(build.scan("sum", flat.cast(I64).node, 0)) * flat).node  # 0 takes the false entries
    places = build.scatter("max", filled((count + 1,), 0).node, build.iota(flat.extents[0]), [slots])
    found = Array.of(places)[1:]
    return [
        found // scalar(element_count(mask.extents[k + 1 :])) % scalar(n) for k, n in enumerate(mask.extents)
    ]


def slice_range(item: slice, extent: Size) -> tuple[Size, Size, Size]:
    """The first index, the number of indices and the step."""
    step = 1 if item.step is None else as_size(item.step)
    if value(step) == 0:
        raise ValueError("slice step cannot be zero")
    is_backward = facts().less(step, 0)
    low, high = (-1, extent - 1) if is_backward else (0, extent)

    def bound(given: Any, default: Size) -> Size:
        if given is None:
            return default
        size = as_size(given)
        if facts().less(size, 0):
            return facts().larger(size + extent, low)
        return facts().smaller(size, high)

    start, stop = (
        bound(item.start, high if is_backward else low),
        bound(item.stop, low if is_backward else high),
    )
    return start, range_length(start, stop, step), step


def range_length(start: Size, stop: Size, step: Size) -> Size:
    span, pace = (start - stop, -step) if facts().less(step, 0) else (stop - start, step)
    if not facts().less(0, span):
        return 0
    return span if pace == 1 else facts().floor_divide(span + pace - 1, pace)


def _counts_through(index: Array, extent: Selected) -> bool:
    """Whether the index is np.arange of that extent."""
    return index.extents[:1] == (extent,) and index.node is build.reshape(build.iota(extent), index.extents)


def _is_listed(mask: Array) -> bool:
    return math.prod(values(mask.extents)) <= _MAX_LISTED_MASK and not mask.node.varies


def _items(index: Any) -> list[Any]:
    """Each is None, Ellipsis, a slice, a size, or an array of integers or bools."""
    items: list[Any] = []
    for item in index if isinstance(index, tuple) else (index,):
        if item is None or item is Ellipsis or isinstance(item, slice):
            items.append(item)
        elif not isinstance(item, bool) and (size := integer_size(item)) is not None:
            items.append(size)
        else:
            array = asarray(item, I64 if isinstance(item, list) and not item else None)
            if array.type.kind not in "biu":
                raise IndexError(
                    "an index must be of integer or bool type; convert it with .astype(np.int64)"
                )
            is_fixed = not array.ndim and array.type != BOOL and not array.node.varies
            items.append(as_size(array) if is_fixed else array)
    return items


def _consumed(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    return item.ndim if isinstance(item, Array) and item.type == BOOL else 1


def _resolve(array: Array, items: list[Any]) -> _Target:
    spare = array.ndim - sum(map(_consumed, items))
    ellipses = sum(item is Ellipsis for item in items)
    if spare < 0 or ellipses > 1:
        raise IndexError(f"too many indices for an array of shape {values(array.extents)}")
    remaining = array.layout.axes()[::-1]
    offset = array.layout.offset
    axes: list[tuple[Size, Size]] = []
    indexed: list[int] = []  # of `axes`
    indices: list[Array] = []
    advanced: list[tuple[int, int]] = []  # for each integer or array: its place in `items` and in `axes`
    windows: list[tuple[int, Array]] = []
    for place, item in enumerate(items if ellipses else [*items, Ellipsis]):
        if item is None:
            axes.append((1, 0))
        elif item is Ellipsis:
            axes += [remaining.pop() for _ in range(spare)]
        elif isinstance(item, slice):
            extent, stride = remaining.pop()
            if any(isinstance(end, Array) and end.node.varies for end in (item.start, item.stop)):
                if (window := moving_window(item)) is not None:
                    windows.append((len(axes), window))
                else:
                    extent = _span_between(item, _fixed(extent))
            elif not (item.start is None and item.stop is None and item.step is None):
                start, extent, step = slice_range(item, _fixed(extent))
                offset, stride = offset + start * stride, stride * step
            axes.append((extent, stride))
        elif isinstance(item, Array):
            advanced.append((place, len(axes)))
            taken = [remaining.pop() for _ in range(_consumed(item))]
            if item.type == BOOL:
                item = _checked_mask(item, tuple(axis.extent for axis in taken))
            indexed += range(len(axes), len(axes) + max(len(taken), 1))
            axes += taken or [(1, 0)]
            indices.append(item)
        else:
            advanced.append((place, len(axes)))
            extent, stride = remaining.pop()
            offset = offset + _from_start(item, _fixed(extent)) * stride
    view = array.viewed(Layout.of_axes(axes, offset))
    if windows:
        if len(windows) > 1 or any(index.ndim for index in indices):
            raise UntraceableError("this slice with a computed start", "index with start + np.arange(n)")
        position = windows[0][0] - sum(axis < windows[0][0] for axis in indexed)
        indexed, indices = [*indexed, windows[0][0]], [*indices, windows[0][1]]
    elif indices:
        are_adjacent = advanced[-1][0] - advanced[0][0] == len(advanced) - 1
        position = advanced[0][1] if are_adjacent else 0
    else:
        return _Target(view)
    return _Target(
        view.transposed(indexed + [k for k in range(view.ndim) if k not in indexed]), indices, position
    )


def _fixed(extent: Size) -> Size:
    if isinstance(extent, Selected):
        refuse_selection()
    return extent


def _from_start(index: Size, extent: Size) -> Size:
    position = index + extent if facts().less(index, 0) else index
    if facts().less(position, 0) or not facts().less(position, extent):
        raise IndexError(f"index {value(index)} is out of bounds for an axis of size {value(extent)}")
    return position


def _checked_mask(mask: Array, extents: Shape) -> Array:
    if not build.assume_same_shape(mask.extents, extents):
        raise IndexError(f"a mask of shape {values(mask.extents)} indexes axes of sizes {values(extents)}")
    return mask if mask.ndim else mask[None]


def moving_window(item: slice) -> Array | None:
    """The indices of `start : start + n`, where start depends on an input and n does not."""
    if item.start is None or item.stop is None:
        return None
    start, stop = asarray(item.start).node, asarray(item.stop).node
    if stop.op != "add" or start not in stop.args:
        return None
    length = stop.args[1] if stop.args[0] is start else stop.args[0]
    if length.varies:
        return None
    step = 1 if item.step is None else item.step
    length = length.args[0] if length.op == "cast" else length
    window: Array = item.start + positions(range_length(0, as_size(Array.of(length)), as_size(step))) * step
    return window


def _span_between(item: slice, extent: Size) -> Selected:
    """The axis that a slice leaves, where its bounds depend on an input."""
    if item.step is not None:
        raise UntraceableError("a slice with both a step and computed bounds", "mask with np.where")
    places = positions(extent)
    kept = asarray(True)
    for given, is_start in ((item.start, True), (item.stop, False)):
        if given is not None:
            end = asarray(given)
            if end.ndim or end.type.kind not in "iu":
                raise TypeError("slice indices must be integers")
            end = end.cast(I64)
            end = end if bounds(end.node).low >= 0 else end + (end < 0) * scalar(extent)
            kept = kept & (places >= end if is_start else places < end)
    return Selected(kept.node)


def _assign_masked(target: _Target, mask: Array, update: Array) -> bool:
    """Assigns with a `where`. False if the update lists one value for each true entry."""
    view = target.view
    rest = view.extents[mask.ndim :]
    axis = update.ndim - 1 - len(rest) + target.position  # the update's axis that runs along the mask
    if axis < 0 or update.extents[axis] == 1:
        update = target.aligned(update, (1,), mask.ndim).reshaped(rest)
    elif isinstance(update.extents[axis], Selected):
        update = target.aligned(update, (selection(mask),), mask.ndim).reshaped(view.extents)
    else:
        return False
    kept = mask.reshaped(mask.extents + (1,) * len(rest))
    view.assign(Array.of(build.elementwise("where", kept.node, update.node, view.node)))
    return True


def _scatter(combine: str, target: _Target, update: Array) -> None:
    indices = target.integer_indices()
    update = target.aligned(update, broadcast_shapes([index.extents for index in indices]), len(indices))
    nodes = [index.node for index in indices]
    target.view.assign(Array.of(build.scatter(combine, target.view.node, update.node, nodes)))
