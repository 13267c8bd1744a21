"""Views, joins, padding and new tensors."""

from __future__ import annotations

from itertools import accumulate
from typing import Any

from ...arrays.array import Array
from ...arrays.convert import as_axes, as_axis, as_size, asarray
from ...arrays.operand import call
from ...graph.formula import values
from ...graph.layout import element_count
from ...graph.trace import facts
from ...library.joining import concatenate, pad
from ...library.shapes import expand_dims, move_axis, reshape
from .table import Rules
from .windows import sliding, windows_of

RULES = Rules()

_PADDINGS = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def along(x: Array, dim: Any, item: Any) -> tuple[Any, ...]:
    """The index that applies `item` to one axis."""
    return (*[slice(None)] * as_axis(dim, x.ndim), item, ...)


@RULES.implements("flatten")
def _flatten(x: Array, first: Any, last: Any) -> Array:
    if not x.ndim:
        return x[None]
    start, end = as_axis(first, x.ndim), as_axis(last, x.ndim) + 1
    return x.reshaped((*x.extents[:start], element_count(x.extents[start:end]), *x.extents[end:]))


@RULES.implements("unflatten")
def _unflatten(x: Array, dim: Any, sizes: Any) -> Array:
    axis = as_axis(dim, x.ndim)
    return reshape(x, (*x.shape[:axis], *sizes, *x.shape[axis + 1 :]))


@RULES.implements("squeeze")
def _squeeze(x: Array, dim: Any = None) -> Array:
    axes = as_axes(dim, x.ndim) if x.ndim else []
    return call("squeeze", x, [k for k in axes if facts().equal(x.extents[k], 1)])


@RULES.implements("expand broadcast_to")
def _expand(x: Array, sizes: Any, implicit: bool = False) -> Array:
    own = (None,) * (len(sizes) - x.ndim) + x.shape
    return call("broadcast_to", x, [old if new < 0 else new for old, new in zip(own, sizes, strict=True)])


@RULES.implements("narrow")
def _narrow(x: Array, dim: Any, start: Any, length: Any) -> Array:
    return x[along(x, dim, slice(start, None))][along(x, dim, slice(length))]


@RULES.implements("split_with_sizes split.sizes")
def _split_into(x: Array, sizes: Any, dim: Any) -> list[Array]:
    return call("split", x, list(accumulate(sizes[:-1])), dim)


@RULES.implements("split")
def _split(x: Array, size: Any, dim: Any) -> list[Array]:
    count = int((x.shape[dim] + size - 1) // size)
    return call("split", x, [size * k for k in range(1, count)], dim)


@RULES.implements("cat concat concatenate")
def _join(parts: list[Array], dim: Any) -> Array:
    return concatenate([part for part in parts if values(part.extents) != (0,)], dim)


@RULES.implements("unfold")
def _unfold(x: Array, dim: Any, size: Any, step: Any) -> Array:
    axis = as_axis(dim, x.ndim)
    window = sliding(x.extents[axis], int(size), int(step), 1, (0, 0))
    return move_axis(windows_of(move_axis(x, axis, -1), [window], 0), -2, axis)


@RULES.implements("pad")
def _pad(x: Array, widths: Any, mode: str, fill: Any = None) -> Array:
    """The widths are pairs from the last axis backwards. A negative one cuts."""
    ends = [(0, 0)] * (x.ndim - len(widths) // 2) + list(zip(widths[-2::-2], widths[::-2], strict=True))
    added = [(max(before, 0), max(after, 0)) for before, after in ends]
    x = pad(x, added, _PADDINGS[mode], constant_values=fill or 0)
    for axis, (before, after) in enumerate(ends):
        x = x.section(axis, as_size(max(-before, 0)), x.extents[axis] + as_size(min(after, 0)))
    return x


def _like(x: Array, fill: Any) -> Array:
    return asarray(fill).broadcast(x.extents)


RULES.add(
    {
        "view.default reshape _unsafe_view": reshape,
        "view_as reshape_as": lambda x, other: x.reshaped(other.extents),
        "expand_as": lambda x, other: x.broadcast(other.extents),
        "broadcast_tensors": lambda parts: call("broadcast_arrays", *parts),
        "unsqueeze": expand_dims,
        "permute t numpy_T": "transpose",
        "transpose swapaxes swapdims": "swapaxes",
        "mT": "matrix_transpose",
        "movedim moveaxis": move_axis,
        "flip": "flip",
        "roll": lambda x, shifts, dims: call("roll", x, shifts if dims else shifts[0], dims or None),
        "diagonal": "diagonal",
        "diag": "diag",
        "tril": "tril",
        "triu": "triu",
        "repeat tile": "tile",
        "repeat_interleave.self_int": lambda x, count, dim, output_size: call("repeat", x, count, dim),
        "stack": "stack",
        "unbind": lambda x, dim: call("unstack", x, axis=dim),
        "chunk": lambda x, count, dim: _split(x, (x.shape[dim] + count - 1) // count, dim),
        "constant_pad_nd": lambda x, widths, fill: _pad(x, widths, "constant", fill),
        "zeros empty": "zeros",
        "ones": "ones",
        "full": "full",
        "scalar_tensor": asarray,
        "zeros_like empty_like zero": lambda x: _like(x, 0),
        "ones_like": lambda x: _like(x, 1),
        "full_like fill": _like,
        "copy": lambda x, source, _: _like(x, source),
        "new_zeros new_empty": lambda _, shape: call("zeros", shape),
        "new_ones": lambda _, shape: call("ones", shape),
        "new_full": lambda _, shape, fill: call("full", shape, fill),
        "arange": "arange",
        "linspace": "linspace",
        "eye": "eye",
    }
)
