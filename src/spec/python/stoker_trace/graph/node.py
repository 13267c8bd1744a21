"""The graph's node, and the walks over nodes. No walk recurses, since a spec's loop may be very long."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt

from ..errors import UntraceableError
from .formula import Formula, Shape, Size, value, values

DType = np.dtype[Any]
Values = npt.NDArray[Any]

REAL: DType = np.dtype(np.float64)  # the only float type of a node
BOOL: DType = np.dtype(np.bool_)
I32: DType = np.dtype(np.int32)
I64: DType = np.dtype(np.int64)


@dataclass(eq=False, slots=True, repr=False)
class Node:
    op: str
    type: DType
    shape: Shape
    args: tuple[Node, ...]
    fields: dict[str, Any]
    serial: int  # above that of each argument
    varies: bool  # whether it depends on an input
    line: int
    name: str = ""

    @property
    def count(self) -> int:
        return math.prod(values(self.shape))

    def sizes(self) -> Iterator[Size]:
        yield from self.shape
        if self.op == "size":
            yield self.fields["size"]
        elif self.op == "view":
            yield self.fields["offset"]
            yield from self.fields["strides"]


class Selected(Formula):
    """The extent of the axis that `x[mask]` makes, whose true length is known only at run time.

    The axis keeps all `whole` entries, and whatever consumes it skips those where `mask` is false. The extent
    has no terms, so that code which does not know of this fails instead of counting the skipped entries.
    """

    def __init__(self, mask: Node) -> None:
        self.mask = mask
        self.whole = mask.shape[0]
        self.value = value(self.whole)

    def __hash__(self) -> int:
        return hash(self.mask)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Selected) and other.mask is self.mask

    def __getattr__(self, name: str) -> NoReturn:
        refuse_selection()


def refuse_selection() -> NoReturn:
    raise UntraceableError(
        "this use of an array whose length depends on the input's values",
        "keep the full shape and write np.where(mask, x, fill) in place of x[mask]",
    )


def dense(extent: Size) -> Size:
    return extent.whole if isinstance(extent, Selected) else extent


def dense_shape(shape: Iterable[Size]) -> Shape:
    return tuple(map(dense, shape))


def has_selection(shape: Iterable[Size]) -> bool:
    return any(isinstance(extent, Selected) for extent in shape)


def ancestors(
    roots: Iterable[Node], through: Callable[[Node], Sequence[Node]] = lambda node: node.args
) -> list[Node]:
    """The roots and all that they use, each after its arguments."""
    found = set(roots)
    waiting = list(found)
    while waiting:
        for arg in through(waiting.pop()):
            if arg not in found:
                found.add(arg)
                waiting.append(arg)
    return sorted(found, key=lambda node: node.serial)


def integer_range(dtype: DType) -> tuple[int, int]:
    """The least and the greatest value."""
    if dtype == BOOL:
        return 0, 1
    limits = np.iinfo(dtype)
    return int(limits.min), int(limits.max)
