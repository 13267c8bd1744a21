"""Where each stand-in is listed under the names of the NumPy functions that it replaces."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ..arrays.array import Array
from ..arrays.convert import asarray
from ..graph.formula import values

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)

# These change how NumPy computes or stores a result, never its value.
IGNORED_KEYWORDS = ("subok", "like", "device", "casting", "optimize", "copy", "order", "overwrite_input")


class Table(dict[str, Function]):
    """Names are relative to `numpy`, as in "sum", "linalg.norm" and "ndarray.sum", or start with "scipy"."""

    def implements(self, *names: str, method: bool = False) -> Callable[[F], F]:
        """Lists the function. With `method`, the first name is also a method of arrays."""

        def register(function: F) -> F:
            for name in (*names, *([f"ndarray.{names[0]}"] if method else [])):
                self[name] = _with_common_keywords(function, name)
            return function

        return register


def stored(result: Array, out: Any) -> Array:
    """The result, or `out` once it holds the result."""
    target = out[0] if isinstance(out, tuple) else out
    if target is None:
        return result
    if not isinstance(target, Array):
        raise TypeError("out= must be an array made by NumPy's own functions")
    if result.type.kind == "f" and target.type.kind != "f":
        raise TypeError(f"cannot store a float result in an array of {target.dtype}")
    if result.ndim > target.ndim:
        raise ValueError(f"a result of shape {values(result.extents)} does not fit {values(target.extents)}")
    target.assign(result)
    return target


def _with_common_keywords(function: Function, name: str) -> Function:
    code = function.__code__
    own = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]

    def stand_in(*args: Any, **keywords: Any) -> Any:
        if not keywords:
            return function(*args)
        kept = {key: item for key, item in keywords.items() if key in own or key not in IGNORED_KEYWORDS}
        out = None if "out" in own else kept.pop("out", None)
        result = function(*args, **kept)
        return result if out is None else stored(asarray(result), out)

    stand_in.__name__ = function.__qualname__ = name.rpartition(".")[2]
    return stand_in
