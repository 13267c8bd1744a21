"""The modules that a traced spec gets when it imports numpy, scipy or math."""

from __future__ import annotations

import math
from types import ModuleType
from typing import Any

import numpy as np

from ..arrays.array import Array
from ..arrays.convert import asarray, common_type, holds, node_type
from ..arrays.operand import Dim, Operand, call
from ..graph.trace import current
from . import creation, joining
from .constants import on_constants, real_attribute
from .table import Function

# Where math's name is not NumPy's. Those that give an int are in _MATH_TO_INTEGER.
_MATH_NAMES = {
    "erf": "scipy.special.erf",
    "erfc": "scipy.special.erfc",
    "lgamma": "scipy.special.gammaln",
    "pow": "float_power",
    "fsum": "sum",
}
_MATH_TO_INTEGER = ("floor", "ceil", "trunc")
_MATH_WITH_OTHER_MEANING = ("remainder", "isclose")


class _TypeStandIn(type):
    """The class of the stand-ins for float, np.float32 and the like. Real NumPy reads their `dtype`."""

    real_type: Any

    def __call__(cls, *args: Any, **keywords: Any) -> Any:
        if cls.real_type is np.ndarray:
            return call("empty", *args, **keywords)
        if not args or isinstance(args[0], str):
            return cls.real_type(*args, **keywords)
        if issubclass(cls.real_type, np.generic):
            return Array.of(asarray(args[0], cls.real_type).node)
        item = args[0]
        if isinstance(item, Dim) and cls.real_type is int:
            return item
        if isinstance(item, Operand) and (asarray(item).node.varies or cls.real_type is float):
            return call("ndarray.item", asarray(item).cast(node_type(cls.real_type)))
        return cls.real_type(*args, **keywords)

    def __instancecheck__(cls, item: object) -> bool:
        if isinstance(item, Array):
            return (
                bool(item.ndim)
                if cls.real_type is np.ndarray
                else not item.ndim and issubclass(item.dtype.type, cls.real_type)
            )
        return cls.real_type is int if isinstance(item, Dim) else isinstance(item, cls.real_type)

    def __eq__(cls, other: object) -> bool:
        return bool(cls.real_type == getattr(other, "real_type", other))

    def __hash__(cls) -> int:
        return hash(cls.real_type)

    def __getitem__(cls, parameters: object) -> _TypeStandIn:
        return cls

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(cls.real_type, name)


def type_stand_in(real: type) -> type:
    dtype = {} if real is np.ndarray else {"dtype": np.dtype(real)}
    return _TypeStandIn(real.__name__, (), {"real_type": real, **dtype})


class _Indexed:
    """np.r_, np.c_, np.mgrid and np.ogrid."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getitem__(self, index: Any) -> Any:
        parts = [
            self._range(item) if isinstance(item, slice) else item
            for item in (index if isinstance(index, tuple) else (index,))
        ]
        if self._name == "r_":
            return joining.concatenate([call("atleast_1d", part) for part in parts])
        if self._name == "c_":
            return joining.column_stack(parts)
        if not isinstance(index, tuple):
            return parts[0]
        dtype = common_type(parts)
        grids = creation.meshgrid(
            *(part.cast(dtype) for part in parts), sparse=self._name == "ogrid", indexing="ij"
        )
        return grids if self._name == "ogrid" else asarray(grids)

    @staticmethod
    def _range(item: slice) -> Any:
        start = 0 if item.start is None else item.start
        if isinstance(item.step, complex):
            return creation.linspace(start, item.stop, int(abs(item.step)))
        return creation.arange(start, item.stop, item.step)


class LibraryModule(ModuleType):
    """numpy, scipy, or a module in one of them."""

    def __getattr__(self, attribute: str) -> Any:
        name = f"{self.__name__}.{attribute}".removeprefix("numpy.")
        if attribute == "__all__":
            listed = (key.rpartition(".") for key in current().library)
            own = [last for first, _, last in listed if first == name.rpartition(".")[0]]
            return own if name.startswith("scipy") else [n for n in real_attribute(name) if n[0] != "_"]
        if attribute.startswith("__") and attribute != "__version__":
            raise AttributeError(attribute)
        found = self._resolve(name)
        setattr(self, attribute, found)
        return found

    @staticmethod
    def _resolve(name: str) -> Any:
        library = current().library
        if name in library:
            return library[name]
        if name in ("r_", "c_", "mgrid", "ogrid"):
            return _Indexed(name)
        # SciPy need not be installed for the functions that have stand-ins.
        if name.startswith("scipy.") and any(key.startswith(f"{name}.") for key in library):
            return LibraryModule(name)
        real = real_attribute(name)
        if name == "typing":
            return real
        if isinstance(real, ModuleType):
            return LibraryModule(name if name.startswith("scipy") else f"numpy.{name}")
        if isinstance(real, type) and not name.startswith("random."):
            return type_stand_in(real) if real is np.ndarray or real in np.sctypeDict.values() else real
        return on_constants(real, name) if callable(real) else real


class MathModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [name for name in dir(math) if not name.startswith("_")]
        real = getattr(math, name)
        return _math_function(name, real) if callable(real) else real


def _math_function(name: str, real: Function) -> Function:
    def function(*args: Any, **keywords: Any) -> Any:
        stand_in = _MATH_NAMES.get(name, name)
        if name == "prod" or name in _MATH_WITH_OTHER_MEANING or not holds(args, Operand):
            return real(*args, **keywords)
        if stand_in not in current().library or (
            name in _MATH_TO_INTEGER and not asarray(args[0]).node.varies
        ):
            return real(*args, **keywords)
        if name == "log" and len(args) == 2:
            return call("log", args[0]) / call("log", args[1])
        if name == "hypot":
            return sum(arg * arg for arg in args) ** 0.5
        result = call(stand_in, *args)
        return result.astype(int) if name in _MATH_TO_INTEGER else result

    return function
