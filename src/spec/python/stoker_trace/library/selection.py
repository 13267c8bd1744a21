"""Functions that pick or place elements by index."""

from __future__ import annotations

from typing import Any

from ..arrays import indexing
from ..arrays.array import Array
from ..arrays.convert import as_axis, as_size, asarray, filled, is_sequence, joined, positions
from ..arrays.operand import call, public_size
from ..errors import UntraceableError
from ..graph import ranges
from ..graph.formula import value
from ..graph.node import BOOL, I64, REAL
from .reductions import U8, flattened
from .shapes import expand_dims, move_axis
from .table import Table

FUNCTIONS = Table()


def _in_mode(indices: Any, length: Any, mode: str) -> Array:
    index = asarray(indices)
    index = index.cast(I64) if index.type == BOOL or mode != "raise" else index
    return (
        index % length if mode == "wrap" else asarray(index.clip(0, length - 1)) if mode == "clip" else index
    )


@FUNCTIONS.implements("take", method=True)
def take(a: Any, indices: Any, axis: Any = None, *, mode: str = "raise") -> Array:
    array = flattened(a) if axis is None else asarray(a)
    axis = as_axis(axis or 0, array.ndim)
    return Array.of(array[(slice(None),) * axis + (_in_mode(indices, array.shape[axis], mode),)].node)


def _along_axis(array: Array, indices: Any, axis: Any) -> tuple[Array, ...]:
    index, axis = asarray(indices), as_axis(axis, array.ndim)
    if index.ndim != array.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return tuple(
        index if k == axis else expand_dims(positions(extent), range(1, array.ndim - k))
        for k, extent in enumerate(array.extents)
    )


@FUNCTIONS.implements("take_along_axis")
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Array:
    array = flattened(arr) if axis is None else asarray(arr)
    return array[_along_axis(array, indices, axis or 0)]


@FUNCTIONS.implements("put_along_axis")
def _put_along_axis(arr: Array, indices: Any, values: Any, axis: Any) -> None:
    if axis is None:
        _put(arr, indices, values)
    else:
        arr[_along_axis(arr, indices, axis)] = values


@FUNCTIONS.implements("put", method=True)
def _put(a: Array, ind: Any, v: Any, mode: str = "raise") -> None:
    flat, index = flattened(a), flattened(_in_mode(ind, a.size, mode))
    flat[index] = call("resize", v, index.size) if is_sequence(v) else v
    a.assign(flat.reshaped(a.extents))


@FUNCTIONS.implements("putmask")
def _put_mask(a: Array, mask: Any, values: Any) -> None:
    call("copyto", a, call("resize", values, a.shape) if is_sequence(values) else values, where=mask)


@FUNCTIONS.implements("choose", method=True)
def _choose(a: Any, choices: Any, *, mode: str = "raise") -> Any:
    index, *options = call("broadcast_arrays", _in_mode(a, len(choices), mode), *choices)
    return _take_along_axis(asarray(options), index[None], 0)[0]


@FUNCTIONS.implements("nonzero", method=True)
def _nonzero(a: Any) -> tuple[Array, ...]:
    return tuple(indexing.nonzero(asarray(a).cast(BOOL)))


FUNCTIONS["flatnonzero"] = lambda a: _nonzero(flattened(a))[0]
FUNCTIONS["argwhere"] = lambda a: call("stack", _nonzero(a), 1)
FUNCTIONS["extract"] = lambda condition, arr: flattened(arr)[flattened(condition).cast(BOOL)]


@FUNCTIONS.implements("compress")
def _compress(condition: Any, a: Any, axis: Any = None) -> Array:
    return take(a, _nonzero(condition)[0], axis)


@FUNCTIONS.implements("unravel_index")
def _unravel_index(indices: Any, shape: Any) -> tuple[Array, ...]:
    rest, found = asarray(indices, I64), []
    for extent in reversed(shape):
        rest, index = divmod(rest, extent)
        found.append(index)
    return tuple(reversed(found))


@FUNCTIONS.implements("ravel_multi_index")
def _ravel_multi_index(multi_index: Any, dims: Any, mode: str = "raise") -> Array:
    flat = asarray(0)
    for index, extent in zip(multi_index, dims, strict=True):
        flat = flat * extent + _in_mode(index, extent, mode)
    return flat


@FUNCTIONS.implements("bincount")
def bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Array:
    index, length = asarray(x), as_size(minlength)
    index = index.cast(I64) if index.type == BOOL else index
    if index.ndim != 1:
        raise ValueError("np.bincount takes an array of one axis")
    if not index.node.varies:
        length = as_size(max(public_size(length), int(index.max()) + 1))
    elif value(length) == 0:
        raise UntraceableError(
            "np.bincount with no minlength, whose length depends on the values", "pass minlength"
        )
    amounts = asarray(1) if weights is None else asarray(weights, REAL)
    is_unbounded = ranges.input_beneath(index.node) and ranges.bounds(index.node).low < 0
    if not is_unbounded and not ranges.is_within(index.node, 0, value(length) - 1):
        # NumPy would count these in further bins, which a result of fixed shape can only cut off.
        index = index.cast(I64)
        fits = (index >= 0) & (index < public_size(length))
        index, amounts = call("where", fits, index, 0), call("where", fits, amounts, 0)
    counts = filled((length,), 0, amounts.type)
    indexing.combine_at("sum", counts, index, amounts)
    return counts


def _bit_places(bitorder: str) -> Array:
    return (positions(8) if bitorder.startswith("l") else 7 - positions(8)).cast(U8)


@FUNCTIONS.implements("unpackbits")
def _unpack_bits(a: Any, axis: Any = None, count: Any = None, bitorder: str = "big") -> Array:
    array = move_axis(flattened(a) if axis is None else a, axis or 0, -1)
    bits = (array[..., None] >> _bit_places(bitorder)) & 1
    return move_axis(bits.reshape(*array.shape[:-1], -1)[..., :count], -1, axis or 0)


@FUNCTIONS.implements("packbits")
def _pack_bits(a: Any, axis: Any = None, bitorder: str = "big") -> Array:
    bits = move_axis(flattened(a) if axis is None else a, axis or 0, -1).cast(BOOL).cast(U8)
    spare = as_size(-bits.shape[-1] % 8)
    bits = joined([bits, filled((*bits.extents[:-1], spare), 0, U8)], bits.ndim - 1)
    packed = (bits.reshape(*bits.shape[:-1], -1, 8) << _bit_places(bitorder)).sum(-1, U8)
    return move_axis(packed, -1, axis or 0)
