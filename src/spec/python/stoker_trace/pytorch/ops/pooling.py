"""Maximum and average pooling of any rank, as reductions of window views."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from ...arrays.array import Array
from ...arrays.convert import as_sizes, positions
from ...arrays.operand import call, public_size
from ...graph import build
from ...graph.formula import Size, value
from ...graph.trace import facts
from ...library.elementwise import choose
from ...library.reductions import largest, mean, total
from ...library.shapes import expand_dims, move_axis
from .table import Rules
from .windows import Window, for_each_axis, sliding, windows_of

RULES = Rules()


def _windows(
    x: Array, rank: int, size: Any, stride: Any, padding: Any, dilation: Any, up: bool
) -> list[Window]:
    settings = (for_each_axis(given, rank) for given in (size, stride or size, dilation, padding))
    return [
        sliding(extent, taps, step, spread, (margin, margin), up)
        for extent, taps, step, spread, margin in zip(x.extents[-rank:], *settings, strict=True)
    ]


def _starts(windows: Sequence[Window], axis: int) -> Array:
    """The first element of each window along one axis, shaped for the pooled result."""
    window = windows[axis]
    return expand_dims(positions(window.places) * window.stride + window.first, range(1, len(windows) - axis))


def _maximum(rank: int, x: Array, *settings: Any) -> tuple[Array, Array]:
    """The values, and their places in the flattened axes."""
    windows = _windows(x, rank, *settings)
    view = windows_of(x, windows, build.identity("max", x.type))
    winner = view.reshaped((*view.extents[:-rank], math.prod(window.taps for window in windows))).argmax(-1)
    place: Any = 0
    for axis, tap in enumerate(call("unravel_index", winner, [window.taps for window in windows])):
        place = place * x.shape[axis - rank] + _starts(windows, axis) + tap * windows[axis].dilation
    return largest(view, range(-rank, 0)), place


def _average(
    rank: int,
    x: Array,
    size: Any,
    stride: Any,
    padding: Any,
    up: bool,
    counts_padding: bool,
    divisor: Any = None,
) -> Array:
    windows = _windows(x, rank, size, stride, padding, 1, up)
    view = windows_of(x, windows, 0)
    if divisor is None and not up and (counts_padding or not any(window.first for window in windows)):
        return mean(view, range(-rank, 0))
    if divisor is None:
        divisor = 1
        for axis, window in enumerate(windows):
            margin, start = -window.first if counts_padding else 0, _starts(windows, axis)
            end = call("minimum", start + window.taps, x.shape[axis - rank] + margin)
            divisor = divisor * (end - call("maximum", start, -margin))
    return total(view, range(-rank, 0)) / divisor


def _adaptive_mask(extent: Size, count: Size) -> Array:
    """For each result, which elements it takes in."""
    results, elements = positions(count)[:, None], positions(extent)
    length, parts = public_size(extent), public_size(count)
    return ((elements + 1) * parts > results * length) & (elements * parts < (results + 1) * length)


def _adaptive(is_average: bool, x: Array, size: Any) -> Array:
    counts = as_sizes(size)
    rank = len(counts)
    pairs = list(zip(x.extents[-rank:], counts, strict=True))
    if all(value(extent) % value(count) == 0 for extent, count in pairs):
        split = (part for extent, count in pairs for part in (count, facts().floor_divide(extent, count)))
        return (mean if is_average else largest)(
            x.reshaped((*x.extents[:-rank], *split)), range(1 - 2 * rank, 0, 2)
        )
    for axis, (extent, count) in enumerate(pairs, -rank):
        mask, rows = _adaptive_mask(extent, count), move_axis(x, axis, -1)[..., None, :]
        if is_average:
            pooled = total(choose(mask, rows, 0), -1) / total(mask, -1)
        else:
            pooled = largest(choose(mask, rows, -math.inf), -1)
        x = move_axis(pooled, -1, axis)
    return x


for _rank in (1, 2, 3):
    RULES.add(
        {
            f"max_pool{_rank}d": lambda *args, rank=_rank: _maximum(rank, *args)[0],
            f"max_pool{_rank}d_with_indices": partial(_maximum, _rank),
            f"avg_pool{_rank}d": partial(_average, _rank),
            f"adaptive_avg_pool{_rank}d _adaptive_avg_pool{_rank}d": partial(_adaptive, True),
            f"adaptive_max_pool{_rank}d": lambda x, size: (_adaptive(False, x, size),),
        }
    )
