"""The filters of scipy.ndimage, as reductions over windows of a padded array."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays.array import Array
from ..arrays.convert import as_axes, as_axis, asarray, is_sequence, node_type
from ..arrays.operand import call
from ..errors import UntraceableError
from ..graph.node import REAL
from .constants import on_constants, real_attribute
from .joining import pad
from .products import contracted
from .shapes import windows
from .table import Function, Table, stored

FUNCTIONS = Table()

# As np.pad names them.
_MODES = {
    "reflect": "symmetric", "grid-mirror": "symmetric", "mirror": "reflect", "nearest": "edge",
    "wrap": "wrap", "grid-wrap": "wrap", "constant": "constant", "grid-constant": "constant",
}  # fmt: skip


def _filter(name: str) -> Callable[[Function], Function]:
    """On constants the real function is used, which takes every option."""
    path = f"scipy.ndimage.{name}"

    def register(function: Function) -> Function:
        def stand_in(input: Any, *args: Any, **keywords: Any) -> Any:
            if not any(isinstance(x, Array) and x.node.varies for x in (input, *args, *keywords.values())):
                return on_constants(real_attribute(path), path)(input, *args, **keywords)
            known = function.__code__.co_varnames[: function.__code__.co_argcount]
            if unknown := sorted(keywords.keys() - known):
                raise UntraceableError(f"{path} with {unknown[0]}=", "leave that option out")
            return function(asarray(input), *args, **keywords)

        FUNCTIONS[path] = stand_in
        return function

    return register


def _each(given: Any, count: int) -> list[Any]:
    return list(given) if is_sequence(given) else [given] * count


def _on_axis(axis: Any, rank: int, given: Any, usual: Any) -> list[Any]:
    return [given if k == as_axis(axis, rank) else usual for k in range(rank)]


def _neighbourhoods(array: Array, sizes: Any, mode: Any, cval: Any, origin: Any) -> Array:
    """The array's axes, then those of the window round each element."""
    if not isinstance(mode, str):
        raise UntraceableError("a filter with a mode for each axis", "pad the array with np.pad")
    if mode not in _MODES:
        raise ValueError(f"a filter's mode must be one of {', '.join(_MODES)}, not {mode!r}")
    before = [n // 2 + shift for n, shift in zip(sizes, _each(origin, array.ndim), strict=True)]
    widths = [(width, n - 1 - width) for n, width in zip(sizes, before, strict=True)]
    return windows(pad(array, widths, _MODES[mode], constant_values=cval), tuple(sizes))


def _real(array: Array, output: Any) -> Array:
    """SciPy truncates each pass's sums to an integer output, so the last bit of a sum decides the result."""
    target = array.type if output is None else output.type if isinstance(output, Array) else node_type(output)
    if target != REAL:
        raise UntraceableError("a weighted filter with an integer result", "convert the array to float first")
    return array.cast(REAL)


def _given_back(result: Array, output: Any) -> Array:
    if output is None or isinstance(output, Array):
        return stored(result, output)
    return result.cast(node_type(output))


@_filter("correlate")
def _correlate(
    array: Array, weights: Any, output: Any = None, mode: Any = "reflect", cval: Any = 0.0, origin: Any = 0
) -> Array:
    taps = asarray(weights, REAL)
    places: list[Any] = list(range(array.ndim))
    offsets: list[Any] = [k + array.ndim for k in places]
    view = _neighbourhoods(_real(array, output), taps.shape, mode, cval, origin)
    return _given_back(contracted([view, taps], [places + offsets, offsets], places), output)


@_filter("convolve")
def _convolve(
    array: Array, weights: Any, output: Any = None, mode: Any = "reflect", cval: Any = 0.0, origin: Any = 0
) -> Array:
    taps = call("flip", weights)
    shifts = [n % 2 - 1 - shift for n, shift in zip(taps.shape, _each(origin, array.ndim), strict=True)]
    return _correlate(array, taps, output, mode, cval, shifts)


def _along_an_axis(function: Function) -> Function:
    def along(
        array: Array,
        weights: Any,
        axis: Any = -1,
        output: Any = None,
        mode: Any = "reflect",
        cval: Any = 0.0,
        origin: Any = 0,
    ) -> Any:
        taps = asarray(weights)[tuple(_on_axis(axis, array.ndim, slice(None), None))]
        return function(array, taps, output, mode, cval, _on_axis(axis, array.ndim, origin, 0))

    return along


_correlate_1d = _filter("correlate1d")(_along_an_axis(_correlate))
_convolve_1d = _filter("convolve1d")(_along_an_axis(_convolve))


def _in_turn(array: Array, taps: dict[int, Any], output: Any, mode: Any, cval: Any) -> Array:
    """A pass along each of the axes, in their order."""
    array = _real(array, output)
    for (axis, weights), own_mode in zip(taps.items(), _each(mode, len(taps)), strict=True):
        array = _correlate_1d(array, weights, axis, None, own_mode, cval)
    return _given_back(array if taps else array.copy(), output)


def _gaussian_taps(sigma: float, order: int, truncate: float, radius: Any) -> Any:
    reach = int(truncate * sigma + 0.5 if radius is None else radius)
    x = np.arange(reach, -reach - 1, -1) / sigma
    bell = np.exp(-x * x / 2)
    return np.polynomial.hermite_e.hermeval(x, [0] * order + [1]) * (-1 / sigma) ** order * bell / bell.sum()


def _number(item: Any) -> float:
    return float(asarray(item).computed("a filter's width", "make it a constant"))


@_filter("gaussian_filter")
def _gaussian(
    array: Array,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    radius: Any = None,
    axes: Any = None,
) -> Array:
    chosen = [as_axis(axis, array.ndim) for axis in _each(axes, 1)] if axes is not None else range(array.ndim)
    options = (_each(option, len(chosen)) for option in (sigma, order, radius, mode))
    taps, modes = {}, []
    for axis, width, derivative, reach, own_mode in zip(chosen, *options, strict=True):
        if _number(width) > 0:
            taps[axis] = _gaussian_taps(_number(width), int(derivative), _number(truncate), reach)
            modes.append(own_mode)
    return _in_turn(array, taps, output, modes, cval)


@_filter("gaussian_filter1d")
def _gaussian_1d(
    array: Array,
    sigma: Any,
    axis: Any = -1,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    radius: Any = None,
) -> Any:
    return _gaussian(array, sigma, order, output, mode, cval, truncate, radius, axis)


@_filter("uniform_filter")
def _uniform(
    array: Array, size: Any = 3, output: Any = None, mode: Any = "reflect", cval: Any = 0.0
) -> Array:
    taps = {axis: call("full", n, 1 / n) for axis, n in enumerate(_each(size, array.ndim))}
    return _in_turn(array, taps, output, mode, cval)


@_filter("uniform_filter1d")
def _uniform_1d(
    array: Array, size: Any, axis: Any = -1, output: Any = None, mode: Any = "reflect", cval: Any = 0.0
) -> Any:
    return _correlate_1d(array, call("full", size, 1 / size), axis, output, mode, cval)


def _edges(smoothing: list[int]) -> Function:
    def edges(
        array: Array, axis: Any = -1, output: Any = None, mode: Any = "reflect", cval: Any = 0.0
    ) -> Array:
        across = as_axis(axis, array.ndim)
        taps = {across: [-1, 0, 1]} | {k: smoothing for k in range(array.ndim) if k != across}
        return _in_turn(array, taps, output, [_each(mode, array.ndim)[k] for k in taps], cval)

    return edges


_filter("sobel")(_edges([1, 2, 1]))
_filter("prewitt")(_edges([1, 1, 1]))


@_filter("laplace")
def _laplace(array: Array, output: Any = None, mode: Any = "reflect", cval: Any = 0.0) -> Array:
    modes, array = _each(mode, array.ndim), _real(array, output)
    parts = [_correlate_1d(array, [1, -2, 1], k, None, modes[k], cval) for k in as_axes(None, array.ndim)]
    return _given_back(sum(parts[1:], parts[0]), output)


def _ranked(pick: Callable[[Array], Any]) -> Function:
    def ranked(
        array: Array,
        size: Any = None,
        footprint: Any = None,
        output: Any = None,
        mode: Any = "reflect",
        cval: Any = 0.0,
        origin: Any = 0,
    ) -> Array:
        if size is None and footprint is None:
            raise ValueError("a filter needs a size or a footprint")
        sizes = _each(size, array.ndim) if footprint is None else asarray(footprint).shape
        view = _neighbourhoods(array, sizes, mode, cval, origin).reshape(*array.shape, -1)
        if footprint is not None:
            view = view[..., np.flatnonzero(asarray(footprint).computed("a footprint", "make it a constant"))]
        return _given_back(asarray(pick(view)), output)

    return ranked


_filter("maximum_filter")(_ranked(lambda view: view.max(-1)))
_filter("minimum_filter")(_ranked(lambda view: view.min(-1)))
_filter("median_filter")(_ranked(lambda view: call("sort", view)[..., view.shape[-1] // 2]))
