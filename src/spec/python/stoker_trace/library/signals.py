"""Differences and convolutions."""

from __future__ import annotations

import math
from typing import Any

from ..arrays.array import Array
from ..arrays.convert import as_axes, as_axis, asarray, is_sequence, joined
from ..arrays.operand import call
from ..errors import UntraceableError
from ..graph.node import BOOL, REAL
from .constants import on_constants, real_attribute
from .joining import pad
from .products import contracted
from .reductions import flattened
from .shapes import move_axis, windows
from .table import Table

FUNCTIONS = Table()

_BOUNDARIES = {"fill": "constant", "wrap": "wrap", "symm": "symmetric"}


@FUNCTIONS.implements("diff")
def _difference(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Array:
    array = asarray(a)
    axis = as_axis(axis, array.ndim)
    edge = (*array.extents[:axis], 1, *array.extents[axis + 1 :])
    parts = [asarray(part) for part in (prepend, array, append) if part is not None]
    array = joined([part if part.ndim else part.broadcast(edge) for part in parts], axis)
    for _ in range(n):
        later, earlier = (array[(slice(None),) * axis + (span,)] for span in (slice(1, None), slice(-1)))
        array = later != earlier if array.type == BOOL else later - earlier
    return array


@FUNCTIONS.implements("ediff1d")
def _flat_difference(ary: Any) -> Array:
    return _difference(flattened(ary))


@FUNCTIONS.implements("gradient")
def _gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    array = asarray(f, REAL)
    axes = as_axes(axis, array.ndim)
    if edge_order != 1 or any(map(is_sequence, spacings)):
        raise UntraceableError("np.gradient with coordinates or edge_order=2", "subtract slices of the array")
    results = []
    for k, step in zip(axes, spacings if len(spacings) > 1 else (spacings or (1,)) * len(axes), strict=True):
        x = move_axis(array, k, 0)
        parts = (x[1:2] - x[:1], (x[2:] - x[:-2]) / 2, x[-1:] - x[-2:-1])
        results.append(joined([move_axis(part, 0, k) for part in parts], k) / step)
    return results[0] if len(results) == 1 else tuple(results)


@FUNCTIONS.implements("trapezoid", "scipy.integrate.trapezoid")
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    heights = move_axis(y, axis, -1)
    if x is not None:
        dx = _difference(x if asarray(x).ndim == 1 else move_axis(x, axis, -1))
    return (dx * (heights[..., 1:] + heights[..., :-1]) / 2).sum(-1)


@FUNCTIONS.implements("unwrap")
def _unwrap(p: Any, discont: Any = None, axis: Any = -1, *, period: Any = 2 * math.pi) -> Array:
    phase = move_axis(p, axis, -1)
    step, half = _difference(phase.cast(REAL)), period / 2
    wrapped = (step + half) % period - half
    wrapped = call("where", (wrapped == -half) & (step > 0), half, wrapped)
    turns = call("where", abs(step) < (half if discont is None else discont), 0, wrapped - step)
    result = joined([phase[..., :1].cast(REAL), phase[..., 1:] + turns.cumsum(-1)], phase.ndim - 1)
    is_whole = phase.type != REAL and asarray(period).type != REAL
    return move_axis(result.cast(phase.type) if is_whole else result, -1, axis)


@FUNCTIONS.implements("scipy.signal.lfilter")
def _linear_filter(b: Any, a: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    """Only a filter with no feedback is a convolution."""
    if zi is not None or flattened(a).size != 1:
        return on_constants(real_attribute("scipy.signal.lfilter"), "scipy.signal.lfilter")(b, a, x, axis, zi)
    signal = move_axis(asarray(x, REAL), axis, -1)
    taps = (flattened(b) / flattened(a))[(None,) * (signal.ndim - 1) + (slice(None, None, -1),)]
    return move_axis(_slid(signal, taps, [(n - 1, 0) for n in taps.shape]), -1, axis)


def _reversed(array: Array) -> Array:
    return array[(slice(None, None, -1),) * array.ndim]


def _slid(signal: Array, taps: Array, widths: Any, **padding: Any) -> Array:
    """The correlation of the padded signal with the taps, where they overlap wholly."""
    places: list[Any] = list(range(signal.ndim))
    offsets: list[Any] = [k + signal.ndim for k in places]
    view = windows(pad(signal, widths, **padding), taps.shape)
    return contracted([view, taps], [places + offsets, offsets], places)


def _widths(taps: Array, mode: str) -> list[tuple[Any, Any]]:
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"mode must be 'full', 'same' or 'valid', not {mode!r}")
    return [
        (n - 1, n - 1) if mode == "full" else (n // 2, n - 1 - n // 2) if mode == "same" else (0, 0)
        for n in taps.shape
    ]


@FUNCTIONS.implements("convolve")
def _convolve(a: Any, v: Any, mode: str = "full") -> Array:
    a, v = flattened(a), flattened(v)
    signal, taps = (v, a) if v.size > a.size else (a, v)
    return _slid(signal, taps[::-1], _widths(taps, mode))


@FUNCTIONS.implements("correlate")
def _correlate(a: Any, v: Any, mode: str = "valid") -> Array:
    a, v = asarray(a), asarray(v)
    return _slid(v, a, _widths(a, mode))[::-1] if v.size > a.size else _slid(a, v, _widths(v, mode))


@FUNCTIONS.implements("scipy.signal.correlate")
def _correlate_any(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Array:
    return _slid(asarray(in1), asarray(in2), _widths(asarray(in2), mode))


@FUNCTIONS.implements("scipy.signal.convolve", "scipy.signal.fftconvolve")
def _convolve_any(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Array:
    return _correlate_any(in1, _reversed(asarray(in2)), mode)


@FUNCTIONS.implements("scipy.signal.convolve2d")
def _convolve_2d(in1: Any, in2: Any, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0) -> Array:
    taps = _reversed(asarray(in2))
    return _slid(
        asarray(in1), taps, _widths(taps, mode), mode=_BOUNDARIES[boundary], constant_values=fillvalue
    )


@FUNCTIONS.implements("scipy.signal.correlate2d")
def _correlate_2d(
    in1: Any, in2: Any, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Array:
    widths = [pair[::-1] for pair in _widths(asarray(in2), mode)]
    return _slid(asarray(in1), asarray(in2), widths, mode=_BOUNDARIES[boundary], constant_values=fillvalue)
