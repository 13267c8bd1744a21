"""All stand-ins by name. A function with none still works on constants, through the real library."""

from __future__ import annotations

from typing import Any

from . import (
    creation,
    elementwise,
    filters,
    joining,
    mapping,
    ordering,
    products,
    reductions,
    selection,
    shapes,
    signals,
    small_matrices,
    special,
)
from .constants import on_constants, real_attribute
from .table import Function

_MODULES = (
    creation,
    elementwise,
    filters,
    joining,
    mapping,
    ordering,
    products,
    reductions,
    selection,
    shapes,
    signals,
    small_matrices,
    special,
)


class Catalogue(dict[str, Function]):
    def __init__(self) -> None:
        super().__init__(entry for module in _MODULES for entry in module.FUNCTIONS.items())

    def __missing__(self, name: str) -> Function:
        def function(*args: Any, **keywords: Any) -> Any:
            found = real_attribute(name)
            return on_constants(found if callable(found) else found.__get__, name)(*args, **keywords)

        return function
