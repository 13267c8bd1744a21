"""Normalization layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arrays.array import Array
from ...graph.layout import element_count
from ...graph.trace import current, facts
from ...library.elementwise import real
from ...library.reductions import mean
from .table import Rules, affine, on_channels

RULES = Rules()


def _standardized(x: Array, axes: Sequence[int], eps: Any) -> Array:
    centered = x - mean(x, axes, keepdims=True)
    return centered / real("sqrt", mean(centered * centered, axes, keepdims=True) + eps)


def _by_statistics(x: Array, axes: Sequence[int], eps: Any) -> Array:
    """Statistics of one element test nothing, and PyTorch may refuse them, so other dims must leave two."""
    facts().less(1, element_count(x.extents[k] for k in axes))
    return _standardized(x, axes, eps)


def _by_running(x: Array, running_mean: Array, running_variance: Array, eps: Any) -> Array:
    return (x - on_channels(running_mean, x)) / on_channels(real("sqrt", running_variance + eps), x)


def _channel_affine(x: Array, *parameters: Array | None) -> Array:
    return affine(x, *(None if vector is None else on_channels(vector, x) for vector in parameters))


@RULES.implements("layer_norm")
def _layer_norm(x: Array, shape: Any, weight: Array | None, bias: Array | None, eps: Any, _: bool) -> Array:
    return affine(_standardized(x, range(-len(shape), 0), eps), weight, bias)


@RULES.implements("rms_norm")
def _rms_norm(x: Array, shape: Any, weight: Array | None, eps: Any) -> Array:
    eps = float(np.finfo(current().real_dtype).eps) if eps is None else eps
    return affine(x / real("sqrt", mean(x * x, range(-len(shape), 0), keepdims=True) + eps), weight, None)


@RULES.implements("group_norm")
def _group_norm(x: Array, groups: Any, weight: Array | None, bias: Array | None, eps: Any, _: bool) -> Array:
    batch, channels, *space = x.extents
    count = int(groups)
    grouped = x.reshaped((batch, count, element_count([facts().floor_divide(channels, count), *space])))
    return _channel_affine(_by_statistics(grouped, [2], eps).reshaped(x.extents), weight, bias)


def _running_norm(own_axes: Any) -> Any:
    def rule(
        x: Array,
        weight: Array | None,
        bias: Array | None,
        running_mean: Array,
        running_variance: Array,
        uses_own_statistics: bool,
        _momentum: float,
        eps: Any,
        _cudnn: bool,
    ) -> Array:
        if uses_own_statistics:
            return _channel_affine(_by_statistics(x, own_axes(x), eps), weight, bias)
        return _channel_affine(_by_running(x, running_mean, running_variance, eps), weight, bias)

    return rule


@RULES.implements("_native_batch_norm_legit_no_training")
def _functional_batch_norm(
    x: Array, weight: Any, bias: Any, running_mean: Array, running_variance: Array, _: float, eps: Any
) -> tuple[Array]:
    """What functionalization makes of batch_norm in eval mode. Its other results are for training."""
    return (_channel_affine(_by_running(x, running_mean, running_variance, eps), weight, bias),)


@RULES.implements("_native_batch_norm_legit.no_stats")
def _functional_own_norm(x: Array, weight: Any, bias: Any, _: bool, __: float, eps: Any) -> tuple[Array]:
    return (_channel_affine(_by_statistics(x, [0, *range(2, x.ndim)], eps), weight, bias),)


RULES.add(
    {
        "batch_norm": _running_norm(lambda x: [0, *range(2, x.ndim)]),
        "instance_norm": _running_norm(lambda x: range(2, x.ndim)),
    }
)
