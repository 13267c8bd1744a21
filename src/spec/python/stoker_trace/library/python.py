"""The builtins of a traced spec, where Python's own would need a value that a trace does not have."""

from __future__ import annotations

import builtins
import functools
from types import ModuleType
from typing import Any

from ..arrays.array import Array
from ..arrays.operand import call
from .modules import LibraryModule, MathModule, type_stand_in
from .table import Function


def traced_builtins() -> dict[str, Any]:
    roots = {"numpy": LibraryModule("numpy"), "scipy": LibraryModule("scipy"), "math": MathModule("math")}

    def import_module(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        root, *path = name.split(".")
        if level or root not in roots:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module: ModuleType = functools.reduce(getattr, path, roots[root])
        return module if fromlist else roots[root]

    return vars(builtins) | {
        "__import__": import_module,
        "len": _length,
        "sum": _sum,
        "max": _extreme(max, "maximum"),
        "min": _extreme(min, "minimum"),
        "any": _quantifier(any, "logical_or"),
        "all": _quantifier(all, "logical_and"),
        "print": lambda *args, **keywords: None,
        **{real.__name__: type_stand_in(real) for real in (int, float, bool)},
    }


def _varies(item: object) -> bool:
    return isinstance(item, Array) and item.node.varies


def _length(item: Any) -> Any:
    return item.shape[0] if isinstance(item, Array) and item.ndim else len(item)


def _sum(items: Any, /, start: Any = 0) -> Any:
    if isinstance(items, Array) and items.ndim:
        return start + items.sum(0, None if items.type.kind == "b" else items.type)
    return sum(items, start)


def _extreme(real: Function, ufunc: str) -> Function:
    def function(*args: Any, **keywords: Any) -> Any:
        if keywords:
            return real(*args, **keywords)
        if len(args) == 1 and isinstance(args[0], Array) and args[0].ndim == 1:
            return call(real.__name__, args[0])
        items = list(args[0] if len(args) == 1 else args)
        return (
            functools.reduce(functools.partial(call, ufunc), items)
            if any(map(_varies, items))
            else real(items)
        )

    return function


def _quantifier(real: Function, ufunc: str) -> Function:
    def function(items: Any) -> Any:
        if _varies(items) and items.ndim == 1:
            return call(real.__name__, items)
        result: Any = real(())
        for item in items:
            if _varies(item):
                result = call(ufunc, result, item)
            elif bool(item) != real(()):
                return bool(item)
        return result

    return function
