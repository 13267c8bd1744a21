"""The sliding windows of convolutions and pooling, as strided views."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...arrays.array import Array
from ...arrays.operand import public_size
from ...graph.formula import Size
from ...graph.layout import Layout
from ...graph.trace import facts
from ...library.joining import pad


class Window(NamedTuple):
    """Along one axis, tap t of window i reads the element `first + i * stride + t * dilation`."""

    places: Size  # how many windows there are
    taps: int
    stride: int
    dilation: int
    first: int  # below zero in the padding

    def reach(self) -> tuple[int, Size]:
        """The first element that is read, and the one after the last."""
        span = (self.taps - 1) * self.dilation
        return self.first + min(span, 0), self.first + max(span, 0) + (self.places - 1) * self.stride + 1


def for_each_axis(given: Any, rank: int) -> list[int]:
    """A setting as PyTorch takes it: one number for all axes, or one for each. This pins their dims."""
    numbers = [int(number) for number in (given if isinstance(given, list | tuple) else [given])]
    return numbers * rank if len(numbers) == 1 else numbers


def sliding(
    extent: Size, taps: int, stride: int, dilation: int, padding: tuple[int, int], rounds_up: bool = False
) -> Window:
    """All windows of a padded axis. With `rounds_up`, the last may hang over its end."""
    room = extent + sum(padding) - dilation * (taps - 1) - 1
    count = facts().floor_divide(room + (stride - 1 if rounds_up else 0), stride) + 1
    if rounds_up and facts().at_most(extent + padding[0], (count - 1) * stride):
        count = count - 1
    return Window(count, taps, stride, dilation, -padding[0])


def padded_for(x: Array, windows: Sequence[Sequence[Window]], fill: Any) -> tuple[Array, list[int]]:
    """Pads the last axes as far as any of their windows reads. Also gives the padding before each."""
    widths: list[tuple[int, Any]] = []
    for extent, along in zip(x.extents[-len(windows) :], windows, strict=True):
        before, after = 0, extent
        for low, end in (window.reach() for window in along):
            before, after = max(before, -low), facts().larger(after, end)
        widths.append((before, public_size(after - extent)))
    if any(width != (0, 0) for width in widths):
        x = pad(x, [(0, 0)] * (x.ndim - len(widths)) + widths, constant_values=fill)
    return x, [before for before, _ in widths]


def window_view(padded: Array, windows: Sequence[Window], margins: Sequence[int]) -> Array:
    """The last axes become the windows' positions, and then their taps."""
    axes = padded.layout.axes()
    rank, offset = len(windows), padded.layout.offset
    places, taps = [], []
    for (_, step), window, margin in zip(axes[-rank:], windows, margins, strict=True):
        places.append((window.places, step * window.stride))
        taps.append((window.taps, step * window.dilation))
        offset = offset + (window.first + margin) * step
    return padded.viewed(Layout.of_axes([*axes[:-rank], *places, *taps], offset))


def windows_of(x: Array, windows: Sequence[Window], fill: Any) -> Array:
    padded, margins = padded_for(x, [[window] for window in windows], fill)
    return window_view(padded, windows, margins)
