"""np.vectorize and its kin. The function is traced once, on a hole that stands for any element or row."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays.array import Array
from ..arrays.convert import as_axis, asarray, node_type
from ..errors import UntraceableError
from ..graph import batching, ranges
from ..graph.layout import broadcast_shapes
from ..graph.node import Node
from ..graph.trace import Branches, current
from .constants import on_constants
from .elementwise import choose
from .shapes import move_axis
from .table import Function, Table

FUNCTIONS = Table()

_MOST_PATHS = 64


def _over_all_paths(run: Callable[[], Any]) -> Any:
    """Runs the function down each side of each branch on a traced value, and joins the results by `where`."""
    trace = current()
    paths = 0

    def explore(taken: dict[Node, bool]) -> Any:
        nonlocal paths
        paths += 1
        if paths > _MOST_PATHS:
            raise UntraceableError(f"a function with over {_MOST_PATHS} paths", "choose with np.where")
        outer, trace.branches = trace.branches, Branches(dict(taken), _MOST_PATHS)
        try:
            result, decisions = run(), list(trace.branches.taken.items())
        finally:
            trace.branches = outer
        for k in reversed(range(len(taken), len(decisions))):
            condition = decisions[k][0]
            other = explore({**dict(decisions[:k]), condition: False})
            if isinstance(result, tuple):
                result = tuple(choose(Array.of(condition), *pair) for pair in zip(result, other, strict=True))
            else:
                result = choose(Array.of(condition), result, other)
        return result

    return explore({})


def _mapped(function: Function, arrays: Sequence[Array], ranks: Sequence[int]) -> Any:
    """Applies the function to each array's last `rank` axes, and broadcasts the axes before them."""
    trace = current()
    batch = broadcast_shapes(
        [array.extents[: array.ndim - rank] for array, rank in zip(arrays, ranks, strict=True)]
    )
    rows: dict[Node, Node] = {}
    for array, rank in zip(arrays, ranks, strict=True):
        row = array.extents[array.ndim - rank :]
        hole = trace.hole(array.type, row)
        rows[hole] = array.broadcast(batch + row).node
        trace.bounds[hole] = ranges.bounds(rows[hole])
    result = _over_all_paths(lambda: function(*map(Array.of, rows)))
    parts = [
        Array.of(batching.mapped(asarray(part).node, rows, batch))
        for part in (result if isinstance(result, tuple) else [result])
    ]
    return tuple(parts) if isinstance(result, tuple) else parts[0]


@FUNCTIONS.implements("vectorize")
def _vectorize(
    pyfunc: Function | None = None,
    otypes: Any = None,
    doc: Any = None,
    excluded: Any = (),
    cache: bool = False,
    signature: str | None = None,
) -> Function:
    if pyfunc is None:
        return lambda function: _vectorize(function, otypes, doc, excluded, cache, signature)

    def vectorized(*args: Any, **keywords: Any) -> Any:
        try:
            return traced(*args, **keywords)
        except UntraceableError:
            if any(isinstance(arg, Array) and arg.node.varies for arg in (*args, *keywords.values())):
                raise
            real = np.vectorize(pyfunc, otypes, doc, excluded, cache, signature)
            return on_constants(real, "vectorize")(*args, **keywords)

    def traced(*args: Any, **keywords: Any) -> Any:
        given: dict[Any, Any] = {**dict(enumerate(args)), **keywords}
        keys = [key for key in given if key not in (excluded or ())]

        def on_rows(*rows: Array) -> Any:
            chosen = given | dict(zip(keys, rows, strict=True))
            return pyfunc(*(chosen[k] for k in range(len(args))), **{key: chosen[key] for key in keywords})

        cores = re.findall(r"\((.*?)\)", signature.partition("->")[0]) if signature else [""] * len(keys)
        result = _mapped(
            on_rows, [asarray(given[key]) for key in keys], [len(re.findall(r"\w+", core)) for core in cores]
        )
        if not otypes:
            return result
        if isinstance(result, tuple):
            return tuple(part.cast(node_type(dtype)) for part, dtype in zip(result, otypes, strict=True))
        return result.cast(node_type(otypes[0]))

    return vectorized


@FUNCTIONS.implements("frompyfunc")
def _from_python_function(func: Function, nin: int, nout: int) -> Function:
    return _vectorize(func)


@FUNCTIONS.implements("apply_along_axis")
def _apply_along_axis(func1d: Function, axis: Any, arr: Any, *args: Any, **keywords: Any) -> Array:
    array = asarray(arr)
    axis = as_axis(axis, array.ndim)
    result = _mapped(lambda row: asarray(func1d(row, *args, **keywords)), [move_axis(array, axis, -1)], [1])
    added = result.ndim - array.ndim + 1
    return move_axis(result, range(-added, 0), range(axis, axis + added))
