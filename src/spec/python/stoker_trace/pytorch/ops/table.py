"""Where each rule is listed under the names of its operators."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from ...arrays.array import Array
from ...arrays.operand import call

Rule = Callable[..., Any]
R = TypeVar("R", bound=Rule)


class Rules(dict[str, Rule]):
    """A name is an operator's, as in "max", or one overload's, as in "max.dim", which comes first."""

    def implements(self, names: str) -> Callable[[R], R]:
        def register(rule: R) -> R:
            self.update(dict.fromkeys(names.split(), rule))
            return rule

        return register

    def add(self, rules: dict[str, Rule | str]) -> None:
        """A key lists names. A text stands for the NumPy function that takes the same arguments."""
        for names, rule in rules.items():
            self.implements(names)(partial(call, rule) if isinstance(rule, str) else rule)


def unchanged(x: Array, *_: Any, **__: Any) -> Array:
    return x


def on_channels(vector: Array, x: Array) -> Array:
    """One value for each channel, laid along axis 1 of `x`."""
    return vector.reshaped(vector.extents + (1,) * (x.ndim - 2))


def affine(x: Array, weight: Array | None, bias: Array | None) -> Array:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias
