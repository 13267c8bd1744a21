"""The real library, for functions that have no stand-in. They work on arrays that depend on no input."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arrays.array import Array
from ..arrays.convert import asarray
from ..arrays.operand import Dim
from .table import Function

_USUAL_WAY_ROUND = "write it with the functions that docs/specs.md lists"
_WAYS_ROUND = {
    "fft": "multiply by the transform's cosine and sine matrices",
    "linalg": "write its steps out as array operations, or make its result an input",
    "random": "make the random numbers an input",
    "unique": "its length depends on the values, so count with np.bincount(x, minlength=N) instead",
    "ma": "keep the mask as an array of bools, and use np.where",
}


def real_attribute(name: str) -> Any:
    """The real library's object for a name of the catalogue."""
    root, *path = (name if name.startswith("scipy") else f"numpy.{name}").split(".")
    found: Any = importlib.import_module(root)
    for part in path:
        found = getattr(found, part)
    return found


def on_constants(function: Function, name: str) -> Function:
    """The real function, for arguments that depend on no input."""

    def stand_in(*args: Any, **keywords: Any) -> Any:
        given = (*args, *keywords.values())
        real = [_concrete(item, name) for item in given]
        before = [item.tobytes() if isinstance(item, np.ndarray) else None for item in real]
        result = function(*real[: len(args)], **dict(zip(keywords, real[len(args) :], strict=True)))
        for array, entries, old in zip(given, real, before, strict=True):
            if isinstance(array, Array) and old is not None and entries.tobytes() != old:
                array.assign(asarray(entries))
        return _traced(result)

    return stand_in


class _Generator:
    """A random generator whose arrays can meet traced ones."""

    def __init__(self, real: object) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Function:
        return on_constants(getattr(self._real, name), f"random.{name}")


def _concrete(item: Any, name: str) -> Any:
    if type(item) in (list, tuple):
        return type(item)(_concrete(part, name) for part in item)
    if isinstance(item, Dim):
        return int(item)
    if isinstance(item, type):
        return getattr(item, "real_type", item)
    if not isinstance(item, Array):
        return item
    words = name.replace("_", ".").split(".")
    way_round = next((_WAYS_ROUND[word] for word in words if word in _WAYS_ROUND), _USUAL_WAY_ROUND)
    entries = item.computed(f"{name if words[0] == 'scipy' else f'np.{name}'} of this array", way_round)
    return entries if entries.ndim else entries[()]


def _traced(result: Any) -> Any:
    if isinstance(result, np.ndarray) and result.dtype.kind in "biuf":
        return asarray(result)
    if isinstance(result, list | tuple):
        parts: Iterator[Any] = map(_traced, result)
        return type(result)(*parts) if hasattr(result, "_fields") else type(result)(parts)
    return _Generator(result) if type(result).__name__ in ("Generator", "RandomState") else result
