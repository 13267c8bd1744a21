"""Strided views of a row-major array, in elements."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from . import formula
from .formula import Formula, Shape, Size, value, values
from .node import Selected, dense, dense_shape, refuse_selection
from .trace import facts


class Axis(NamedTuple):
    extent: Size
    stride: Size


class Layout(NamedTuple):
    shape: Shape
    strides: Shape  # 0 on an axis of extent 1
    offset: Size

    @staticmethod
    def of_axes(axes: Iterable[tuple[Size, Size]], offset: Size) -> Layout:
        pairs = list(axes)
        strides = tuple(0 if extent == 1 else stride for extent, stride in pairs)
        return Layout(tuple(extent for extent, _ in pairs), strides, offset)

    def axes(self) -> list[Axis]:
        return list(map(Axis, self.shape, self.strides))

    def transposed(self, order: Sequence[int]) -> Layout:
        return Layout(tuple(self.shape[k] for k in order), tuple(self.strides[k] for k in order), self.offset)

    def sliced(self, axis: int, start: Size, extent: Size, step: Size = 1) -> Layout:
        axes = self.axes()
        axes[axis] = Axis(extent, self.strides[axis] * step)
        return Layout.of_axes(axes, self.offset + start * self.strides[axis])

    def flipped(self, axis: int) -> Layout:
        return self.sliced(axis, self.shape[axis] - 1, self.shape[axis], -1)

    def broadcast(self, shape: Shape) -> Layout:
        if shape == self.shape:
            return self
        added = len(shape) - len(self.shape)
        if added < 0 or any(
            value(a) not in (1, value(b)) for a, b in zip(self.shape, shape[added:], strict=True)
        ):
            raise ValueError(f"could not broadcast shape {values(self.shape)} to {values(shape)}")
        for old, new in zip(self.shape, shape[added:], strict=True):
            if old not in (1, new):
                facts().equate(old, new if value(old) == value(new) else 1)
        return Layout(shape, (0,) * added + self.strides, self.offset)

    def coalesced(self) -> Layout:
        """The same elements in the same order, on as few axes as can be."""
        merged: list[Axis] = []
        for extent, stride in zip(dense_shape(self.shape), self.strides, strict=True):
            if merged and merged[-1].stride == extent * stride and extent != 1:
                merged[-1] = Axis(merged[-1].extent * extent, stride)
            elif extent != 1:
                merged.append(Axis(extent, stride))
        return Layout.of_axes(merged, self.offset)

    def reshaped(self, shape: Shape) -> Layout | None:
        """None where the new shape needs a copy."""
        runs = self.coalesced().axes()
        axes: list[tuple[Size, Size]] = []
        covered: Size = 1
        for extent in reversed(shape):
            if extent == 1:
                axes.append((1, 0))
                continue
            if not runs:
                return None
            axes.append((extent, runs[-1].stride * covered))
            covered = covered * dense(extent)
            if covered == runs[-1].extent:
                runs.pop()
                covered = 1
        return None if runs else Layout.of_axes(reversed(axes), self.offset)


def element_count(shape: Iterable[Size]) -> Size:
    count: Size = 1
    for extent in shape:
        count = count * dense(extent)
    return count


def is_empty(shape: Shape) -> bool:
    for extent in shape:
        if value(extent) == 0:
            facts().equate(extent, 0)
            return True
    return False


@lru_cache(maxsize=1024)
def row_major(shape: Shape) -> Layout:
    return Layout.of_axes(((extent, element_count(shape[k + 1 :])) for k, extent in enumerate(shape)), 0)


def broadcast_shapes(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes))
    result: list[Size] = [1] * rank
    for shape in shapes:
        for k, extent in enumerate(shape, rank - len(shape)):
            if extent in (1, result[k]):
                continue
            if result[k] == 1 or (value(result[k]) == 1 and value(extent) != 1):
                result[k] = extent
            elif isinstance(extent, Selected) or isinstance(result[k], Selected):
                refuse_selection()
            elif value(extent) not in (1, value(result[k])):
                written = " ".join(str(values(shape)) for shape in shapes)
                raise ValueError(f"operands could not be broadcast together with shapes {written}")
    return tuple(result)


class Placement(NamedTuple):
    """A layout told by the axes of the array beneath it."""

    starts: list[Size]  # the index of its first element
    moves: list[tuple[int, Size] | None]  # for each of its axes: which axis it walks, and by what step
    lows: list[Size]
    highs: list[Size]  # included

    def over(self, beneath: Layout, shape: Shape) -> Layout:
        """The layout, where the array beneath is itself a view."""
        offset = beneath.offset
        for start, stride in zip(self.starts, beneath.strides, strict=True):
            offset = offset + start * stride
        strides = (beneath.strides[move[0]] * move[1] if move else 0 for move in self.moves)
        return Layout.of_axes(zip(shape, strides, strict=True), offset)


def place(layout: Layout, base: Shape) -> Placement | None:
    """None if an axis of the layout crosses from one axis of `base` into another."""
    base = dense_shape(base)
    units = {k: unit for k, unit in enumerate(row_major(base).strides) if base[k] != 1}
    starts: list[Size] = [0] * len(base)
    rest = layout.offset
    for k, unit in units.items():
        starts[k] = _whole_part(rest, unit)
        rest = rest - starts[k] * unit
    found = Placement(starts, [], list(starts), list(starts))
    for extent, stride in layout.axes():
        move = None if stride == 0 else _move(stride, units)
        if move:
            ends = found.highs if value(move[1]) > 0 else found.lows
            ends[move[0]] = ends[move[0]] + move[1] * (dense(extent) - 1)
        elif stride != 0:
            return None
        found.moves.append(move)
    steps = [step if value(step) > 0 else -step for _, step in filter(None, found.moves)]
    margins = [*found.lows, *steps, *(n - 1 - high for n, high in zip(base, found.highs, strict=True))]
    if rest != 0 or any(value(margin) < 0 for margin in margins):
        return None
    for size in margins:
        facts().assume_not_negative(size)
    for size in (*starts, *steps):
        if isinstance(size, Formula):
            facts().assume_whole(size)
    return found


def composed(outer: Layout, inner: Layout) -> Layout | None:
    """One layout for a view of a view, if there is one."""
    if outer.offset == 0 and outer.strides == row_major(outer.shape).strides:
        whole = element_count(outer.shape) == element_count(inner.shape)
        if whole and (reshaped := inner.reshaped(outer.shape)):
            return reshaped
    inner = inner.coalesced()
    if len(inner.shape) <= 1:
        step = inner.strides[0] if inner.shape else 0
        axes = ((extent, stride * step) for extent, stride in outer.axes())
        return Layout.of_axes(axes, inner.offset + outer.offset * step)
    placement = place(outer, inner.shape)
    return placement.over(inner, outer.shape) if placement else None


def _whole_part(size: Size, unit: Size) -> Size:
    """A formula whose value is `size // unit`. Any is right; this guesses the one that assumes least."""
    if unit == 1 or size == 0:
        return size
    number = value(size) // value(unit)
    ratio = formula.quotient(size, unit)
    if not isinstance(ratio, Formula):
        return number
    terms = (formula.from_terms([term]) for term in ratio.terms.items() if any(p > 0 for _, p in term[0]))
    guess: Size = 0
    for term in terms:
        if formula.value_at(term, {}).denominator == 1:
            guess = guess + term
    return guess + (number - value(guess))


def _move(stride: Size, units: dict[int, Size]) -> tuple[int, Size] | None:
    for k, unit in units.items():
        if stride in (unit, -unit):
            return k, 1 if stride == unit else -1
    for k, unit in units.items():
        if value(unit) <= abs(value(stride)):
            step = formula.quotient(stride, unit)
            return (k, step) if step is not None and value(stride) % value(unit) == 0 else None
    return None
