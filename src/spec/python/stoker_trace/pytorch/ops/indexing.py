"""Picking and placing elements by index."""

from __future__ import annotations

from functools import partial
from typing import Any

from ...arrays import indexing
from ...arrays.array import Array
from ...arrays.convert import as_axis, asarray, positions
from ...arrays.operand import call
from ...errors import UntraceableError
from ...library.selection import take
from ...library.shapes import expand_dims
from .shapes import along
from .table import Rules

RULES = Rules()

# PyTorch's end of a slice that has none.
_NO_END = (1 << 63) - 1
_COMBINES = {"sum": "sum", "add": "sum", "prod": "prod", "multiply": "prod", "amax": "max", "amin": "min"}


def _span(x: Array, dim: Any, start: Any, end: Any, step: Any) -> tuple[Any, ...]:
    return along(x, dim, slice(start, None if type(end) is int and end == _NO_END else end, step))


def _items(indices: list[Array | None]) -> tuple[Any, ...]:
    return tuple(slice(None) if index is None else index for index in indices)


def _beside(x: Array, dim: Any, index: Array) -> tuple[Array, ...]:
    """The index of gather and scatter: `index` on one axis, and each entry's own place on the others."""
    return tuple(
        index if k == as_axis(dim, x.ndim) else expand_dims(positions(extent), range(1, x.ndim - k))
        for k, extent in enumerate(index.extents)
    )


def _updated(x: Array, index: Any, update: Any, combine: str | None = None) -> Array:
    result, update = Array.of(x.node), asarray(update).cast(x.type)
    if combine is None:
        result[index] = update
    else:
        indexing.combine_at(combine, result, index, update)
    return result


@RULES.implements("scatter scatter_reduce")
def _scatter(
    x: Array, dim: Any, index: Array, update: Any, reduce: str | None = None, include_self: bool = True
) -> Array:
    if not include_self or (reduce and reduce not in _COMBINES):
        raise UntraceableError(
            "scatter_reduce with a mean, or without include_self", "scatter into zeros, and divide by a count"
        )
    if isinstance(update, Array) and update.ndim:
        update = update[tuple(map(slice, index.shape))]
    return _updated(x, _beside(x, dim, index), update, reduce and _COMBINES[reduce])


@RULES.implements("index_put _unsafe_index_put")
def _put(x: Array, indices: list[Array | None], update: Array, accumulates: bool) -> Array:
    return _updated(x, _items(indices), update, "sum" if accumulates else None)


RULES.add(
    {
        "slice": lambda x, *span: x[_span(x, *span)],
        "select": lambda x, dim, index: x[along(x, dim, index)],
        "index _unsafe_index": lambda x, indices: x[_items(indices)],
        "index_select": lambda x, dim, index: take(x, call("atleast_1d", index), dim),
        "embedding": lambda table, index, *_: table[index],
        "gather": lambda x, dim, index, sparse_grad: x[_beside(x, dim, index)],
        "one_hot": lambda index, classes: index[..., None] == call("arange", classes),
        "slice_scatter": lambda x, update, *span: _updated(x, _span(x, *span), update),
        "select_scatter": lambda x, update, dim, index: _updated(x, along(x, dim, index), update),
        "scatter_add": partial(_scatter, reduce="sum"),
        "index_add": lambda x, dim, index, update, alpha: _updated(
            x, along(x, dim, index), update * alpha, "sum"
        ),
    }
)
