"""The stand-in for a ufunc: an elementwise rule, with the keywords and methods that all ufuncs have."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..arrays import indexing
from ..arrays.array import Array
from ..arrays.convert import as_axis, as_operand, asarray, is_weak, joined, node_type
from ..errors import UntraceableError
from ..graph import build
from ..graph.node import BOOL
from . import reductions
from .table import IGNORED_KEYWORDS, stored

_COMBINES = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_REDUCERS: dict[str, Callable[..., Array]] = {
    "add": reductions.total,
    "multiply": reductions.product,
    "maximum": reductions.largest,
    "minimum": reductions.smallest,
    "fmax": reductions.nan_largest,
    "fmin": reductions.nan_smallest,
    "logical_or": reductions.any_true,
    "logical_and": reductions.all_true,
    "logaddexp": reductions.log_sum_exp,
}
# These may be applied in any order, so a long axis takes a logarithmic number of steps.
_ASSOCIATIVE = (*_REDUCERS, "bitwise_and", "bitwise_or", "bitwise_xor", "logical_xor", "logaddexp2", "hypot")


class Ufunc:
    """`rule` takes arrays and Python's own numbers."""

    def __init__(self, name: str, rule: Callable[..., Array], arity: int) -> None:
        self.__name__ = name
        self.nin = arity
        self._rule = rule

    def __call__(
        self, *args: Any, out: Any = None, where: Any = True, dtype: Any = None, **rest: Any
    ) -> Array:
        if len(args) == self.nin + 1:
            args, out = args[:-1], args[-1]
        if len(args) != self.nin:
            raise TypeError(f"{self.__name__}() takes {self.nin} arguments but {len(args)} were given")
        for keyword in rest:
            if keyword not in IGNORED_KEYWORDS:
                raise TypeError(f"{self.__name__}() got an unexpected keyword argument '{keyword}'")
        operands = [as_operand(arg) for arg in args]
        if dtype is not None and node_type(dtype) != BOOL:
            operands = [asarray(operand, dtype) for operand in operands]
        result = self._rule(*operands)
        if where is not True:
            if out is None:
                raise UntraceableError(
                    "where= with no out=, which leaves elements unset", "pass out= as well"
                )
            old = build.cast((out[0] if isinstance(out, tuple) else out).node, result.type)
            result = Array.of(build.elementwise("where", asarray(where, BOOL).node, result.node, old))
        if rest.get("casting") == "unsafe" and isinstance(out, Array):
            result = result.cast(out.type)
        return stored(result, out)

    def outer(self, a: Any, b: Any, **keywords: Any) -> Array:
        a, b = asarray(a), asarray(b)
        return self(a.reshaped(a.extents + (1,) * b.ndim), b, **keywords)

    def reduce(
        self,
        array: Any,
        axis: Any = 0,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        **rest: Any,
    ) -> Array:
        array = asarray(array, dtype)
        if self.__name__ in _REDUCERS:
            if dtype is not None and self.__name__ in ("add", "multiply"):
                rest["dtype"] = dtype
            return stored(_REDUCERS[self.__name__](array, axis, keepdims=keepdims, **rest), out)
        if "where" in rest:
            raise UntraceableError(f"np.{self.__name__}.reduce with where=", "mask the array with np.where")
        axes = reductions.reduced_axes(axis, array)
        result = array
        for k in sorted(axes, reverse=True):
            result = self._folded(result.transposed([k, *(j for j in range(result.ndim) if j != k)]))
        if "initial" in rest:
            if self.__name__ not in _ASSOCIATIVE:
                raise UntraceableError(f"np.{self.__name__}.reduce with initial=", "concatenate it in front")
            result = self(rest["initial"], result)
        return stored(reductions.with_axes_kept(result, array, axes, keepdims), out)

    def accumulate(self, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Array:
        array = asarray(array, dtype)
        axis = as_axis(axis, array.ndim)
        if self.__name__ in _COMBINES:
            return stored(reductions.scanned(_COMBINES[self.__name__], array, axis, dtype), out)
        if self.__name__ in ("logical_or", "logical_and"):
            combine = "max" if self.__name__ == "logical_or" else "min"
            return stored(reductions.scanned(combine, array.cast(BOOL), axis), out)
        order = list(range(array.ndim))
        order[0], order[axis] = axis, 0
        return stored(self._running(array.transposed(order)).transposed(order), out)

    def reduceat(self, array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Array:
        array = asarray(array, dtype)
        axis = as_axis(axis, array.ndim)
        way_round = "give each element its segment's number, and use np.add.at"
        starts = asarray(indices).computed("reduceat with indices", way_round).tolist()
        parts = []
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            segment = slice(start, stop if stop is None else max(stop, start + 1))
            parts.append(self.reduce(array[(slice(None),) * axis + (segment,)], axis, dtype, keepdims=True))
        return stored(joined(parts, axis), out)

    def at(self, array: Array, index: Any, update: Any = None) -> None:
        if self.__name__ == "subtract":
            indexing.combine_at("sum", array, index, -asarray(update).cast(array.type))
            return
        combine = {**_COMBINES, "logical_or": "max", "logical_and": "min"}.get(self.__name__)
        if array.type == BOOL:
            combine = {"bitwise_or": "max", "add": "max", "bitwise_and": "min"}.get(self.__name__, combine)
        if combine is None or (self.__name__.startswith("logical") and array.type != BOOL):
            raise UntraceableError(
                f"np.{self.__name__}.at", "use np.add.at, np.multiply.at, np.maximum.at or np.minimum.at"
            )
        update = asarray(update, array.type if is_weak(update) or array.type == BOOL else None)
        counts = array.cast(reductions.U8) if array.type == BOOL else array
        indexing.combine_at(combine, counts, index, update)
        array.assign(counts)

    def _folded(self, array: Array) -> Array:
        """Reduces the first axis."""
        if self.__name__ not in _ASSOCIATIVE:
            return self._running(array)[-1]
        while (count := len(array)) > 1:
            half = count // 2
            pairs = self(array[:half], array[half : 2 * half])
            array = joined([pairs, array[-1:]], 0) if count % 2 else pairs
        return array[0]

    def _running(self, array: Array) -> Array:
        """Accumulates along the first axis."""
        if self.__name__ not in _ASSOCIATIVE:
            rows = [array[:1]]
            for k in range(1, len(array)):
                rows.append(self(rows[-1], array[k : k + 1]))
            return joined(rows, 0)
        reach = 1
        while reach < len(array):
            array = joined([array[:reach], self(array[:-reach], array[reach:])], 0)
            reach *= 2
        return Array.of(array.node)
