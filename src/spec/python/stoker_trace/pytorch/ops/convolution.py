"""Convolutions of any rank, as contractions of window views."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...arrays.array import Array
from ...arrays.convert import as_size, filled
from ...graph import build
from ...graph.formula import Size
from ...graph.layout import Layout, element_count
from ...graph.trace import facts
from ...library.products import Labels, contracted
from .table import Rules, affine, on_channels
from .windows import Window, for_each_axis, padded_for, sliding, window_view, windows_of

RULES = Rules()


def _grouped(x: Array, axis: int, groups: Size) -> Array:
    extents = x.extents
    within = facts().floor_divide(extents[axis], groups)
    return x.reshaped((*extents[:axis], groups, within, *extents[axis + 1 :]))


def _labels(kind: str, rank: int) -> Labels:
    return [(kind, axis) for axis in range(rank)]


def _forward(x: Array, weight: Array, groups: Size, windows: Sequence[Window]) -> Array:
    places, taps = _labels("place", len(windows)), _labels("tap", len(windows))
    result = contracted(
        [windows_of(_grouped(x, 1, groups), windows, 0), _grouped(weight, 0, groups)],
        [["batch", "group", "in", *places, *taps], ["group", "out", "in", *taps]],
        ["batch", "group", "out", *places],
    )
    return result.reshaped((x.extents[0], weight.extents[0], *(window.places for window in windows)))


class _Phases(NamedTuple):
    """Along one axis, the results of a transposed convolution repeat with the period of its stride.

    Each phase of that period is an ordinary convolution with some of the taps. These are neighbouring phases
    that read the same windows, and so are one contraction.
    """

    phases: int
    window: Window  # of no taps where nothing lands on these phases
    first_tap: int  # of the first phase; each next one starts a tap later
    tap_step: int


def _phases(taps: int, stride: int, dilation: int, first: int, periods: Size) -> list[_Phases]:
    """Element i and tap t land on `i * stride + t * dilation`. `first` is the first period that is wanted."""
    common = math.gcd(stride, dilation)
    runs: list[_Phases] = []
    for phase in range(stride):
        own = [tap for tap in range(taps) if (phase - tap * dilation) % stride == 0]
        start = first + (phase - own[0] * dilation) // stride if own else 0
        window = Window(periods, len(own), 1, -dilation // common, start)
        last = runs[-1] if runs else None
        if last and last.window == window and (not own or own[0] == last.first_tap + last.phases):
            runs[-1] = last._replace(phases=last.phases + 1)
        else:
            runs.append(_Phases(1, window, own[0] if own else 0, stride // common))
    return runs


def _of_phases(x: Array, weight: Array, margins: Sequence[int], chosen: Sequence[_Phases]) -> Array:
    """The results for one run of phases on each axis, with a period and a phase in place of each axis."""
    rank = len(chosen)
    places, phases, taps = (_labels(kind, rank) for kind in ("place", "phase", "tap"))
    if any(run.window.taps == 0 for run in chosen):
        space = (extent for run in chosen for extent in (run.window.places, run.phases))
        return filled((*x.extents[:2], weight.extents[2], *space), 0, x.type)
    axes, offset = weight.layout.axes(), weight.layout.offset
    along = [(step, run) for (_, step), run in zip(axes[-rank:], chosen, strict=True)]
    some_taps = Layout.of_axes(
        [
            *axes[:-rank],
            *((run.phases, step) for step, run in along),
            *((run.window.taps, step * run.tap_step) for step, run in along),
        ],
        sum((step * run.first_tap for step, run in along), offset),
    )
    return contracted(
        [window_view(x, [run.window for run in chosen], margins), weight.viewed(some_taps)],
        [["batch", "group", "in", *places, *taps], ["group", "in", "out", *phases, *taps]],
        ["batch", "group", "out", *(label for pair in zip(places, phases, strict=True) for label in pair)],
    )


def _transposed(x: Array, weight: Array, groups: Size, settings: Sequence[Sequence[int]]) -> Array:
    runs, kept = [], []
    for extent, (taps, stride, dilation, padding, extra) in zip(x.extents[2:], settings, strict=True):
        beyond = dilation * (taps - 1) + extra - padding  # the last result, from the last element's start
        periods = extent + beyond // stride - padding // stride
        runs.append(_phases(taps, stride, dilation, padding // stride, periods))
        kept.append((periods * stride, padding % stride, (extent - 1) * stride + beyond - padding + 1))
    reading = [[run.window for run in along if run.window.taps] for along in runs]
    padded, margins = padded_for(_grouped(x, 1, groups), reading, 0)
    filters = _grouped(weight, 0, groups)

    def interleaved(chosen: list[_Phases]) -> Array:
        if len(chosen) == len(runs):
            return _of_phases(padded, filters, margins, chosen)
        parts = [interleaved([*chosen, run]).node for run in runs[len(chosen)]]
        return Array.of(build.concat(parts, 4 + 2 * len(chosen)))

    channels = element_count([groups, weight.extents[1]])
    result = interleaved([]).reshaped((x.extents[0], channels, *(whole for whole, _, _ in kept)))
    for axis, (_, start, length) in enumerate(kept, 2):
        result = result.section(axis, start, start + length)
    return result


@RULES.implements("convolution")
def _convolution(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    is_transposed: bool,
    extra: Any,
    groups: Any,
) -> Array:
    if x.ndim < weight.ndim:
        return _convolution(x[None], weight, bias, stride, padding, dilation, is_transposed, extra, groups)[0]
    rank = weight.ndim - 2
    taps, strides, dilations = (for_each_axis(given, rank) for given in (weight.shape[2:], stride, dilation))
    count = as_size(groups)
    if is_transposed:
        settings = zip(
            taps, strides, dilations, *(for_each_axis(n, rank) for n in (padding, extra)), strict=True
        )
        result = _transposed(x, weight, count, list(settings))
    else:
        if padding == "same":
            spans = [step * (n - 1) for step, n in zip(dilations, taps, strict=True)]
            ends = [(span // 2, span - span // 2) for span in spans]
        else:
            ends = [(n, n) for n in for_each_axis(0 if padding == "valid" else padding, rank)]
        result = _forward(x, weight, count, list(map(sliding, x.extents[2:], taps, strides, dilations, ends)))
    return affine(result, None, None if bias is None else on_channels(bias, result))


@RULES.implements("conv1d conv2d conv3d")
def _ordinary(
    x: Array, weight: Array, bias: Any, stride: Any, padding: Any, dilation: Any, groups: Any
) -> Array:
    return _convolution(x, weight, bias, stride, padding, dilation, False, 0, groups)


@RULES.implements("conv_transpose1d conv_transpose2d conv_transpose3d")
def _spreading(
    x: Array, weight: Array, bias: Any, stride: Any, padding: Any, extra: Any, groups: Any, dilation: Any
) -> Array:
    return _convolution(x, weight, bias, stride, padding, dilation, True, extra, groups)
