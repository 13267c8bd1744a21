"""The domains of a model's inputs, which its file does not state.

A float may be any finite number, whatever get_inputs() draws, so that a kernel cannot lean on torch.rand
being positive. The exceptions are here.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

from .program import operator_name

Ends = tuple[Any, Any]  # as numbers or symbolic sizes; the upper is excluded

# The number after 1 in float64, so that 1 itself is inside.
_PROBABILITY = (0, math.nextafter(1, 2))
# These give some of their first argument's values.
_KEEPING = frozenset(
    [
        *(
            "empty_like",
            "clone",
            "contiguous",
            "detach",
            "alias",
            "to",
            "_to_copy",
            "view",
            "reshape",
            "flatten",
        ),
        *("unsqueeze", "squeeze", "permute", "transpose", "t", "expand", "repeat", "select", "slice"),
    ]
)


def _value(item: Any) -> Any:
    return item.meta["val"] if hasattr(item, "meta") else item


def _axis(tensor: Any, axis: int) -> Ends:
    return 0, _value(tensor).shape[axis]


def _drawn(*args: Any) -> Ends:
    """The shape comes last."""
    return (0, _value(args[0])) if len(args) == 2 else (_value(args[0]), _value(args[1]))


def _permuted(count: Any) -> Ends:
    return 0, _value(count)


def _probability(*_: Any) -> Ends:
    return _PROBABILITY


def _running_variance(*_: Any) -> dict[int, Ends]:
    return {4: (0, math.inf)}


def _along(tensor: Any, axis: int, *_: Any) -> dict[int, Ends]:
    return {2: _axis(tensor, axis)}


def _classes(scores: Any, target: Any, *_: Any) -> dict[int, Ends]:
    return {} if _value(target).is_floating_point() else {1: _axis(scores, min(_value(scores).ndim - 1, 1))}


def _indices(tensor: Any, indices: list[Any]) -> dict[int, Ends]:
    """Only a lone index is told of, as the place of the list."""
    given = [axis for axis, index in enumerate(indices) if index is not None]
    return {1: _axis(tensor, given[0])} if len(given) == 1 else {}


# From an operator's arguments, the domain of its result.
_MADE: dict[str, Callable[..., Ends]] = {
    "randint": _drawn,
    "randperm": _permuted,
    "softmax": _probability,
    "sigmoid": _probability,
}
# From an operator's arguments, the domains that it needs of some of them.
_NEEDED: dict[str, Callable[..., dict[int, Ends]]] = {
    **dict.fromkeys(("batch_norm", "instance_norm"), _running_variance),
    **dict.fromkeys(("cross_entropy_loss", "nll_loss", "nll_loss_nd"), _classes),
    **dict.fromkeys(
        ("gather", "index_select", "scatter", "scatter_add", "scatter_reduce", "index_add"), _along
    ),
    "embedding": lambda table, *_: {1: _axis(table, 0)},
    "index": _indices,
    "binary_cross_entropy": lambda *_: {0: _PROBABILITY, 1: _PROBABILITY},
}


def domains_of(mark: Any) -> list[Ends]:
    """All that hold for the input at this node of the program, before any decomposition."""
    found = list(_needed_of(mark))
    maker, is_real = mark, _value(mark).is_floating_point()
    while operator_name(maker) in _KEEPING:
        maker = maker.args[0]
    # Whole numbers in a float type, such as labels, stand for any floats.
    if operator_name(maker) in _MADE and _value(maker).is_floating_point() == is_real:
        found.append(_MADE[operator_name(maker)](*maker.args))
    return found


def _needed_of(node: Any) -> Iterator[Ends]:
    for user in node.users:
        name = operator_name(user).removesuffix("_")
        if name in _KEEPING and user.args[0] is node:
            yield from _needed_of(user)
        elif name in _NEEDED:
            for place, ends in _NEEDED[name](*user.args).items():
                given = user.args[place] if place < len(user.args) else None
                if node in (given if isinstance(given, list) else [given]):
                    yield ends
