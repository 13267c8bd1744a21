"""Losses and distances."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...arrays.array import Array
from ...arrays.operand import call
from ...graph import ranges
from ...graph.node import I64, REAL
from ...library.elementwise import choose, real
from ...library.reductions import mean, total
from ...library.shapes import move_axis
from .activations import log_softmax
from .reductions import vector_norm
from .table import Rule, Rules, affine

RULES = Rules()

_NONE, _MEAN = 0, 1  # ATen's numbers for `reduction`; 2 is the sum
_LEAST_LOGARITHM = -100  # binary_cross_entropy clamps there


def _reduced(losses: Array, reduction: int) -> Array:
    return losses if reduction == _NONE else mean(losses) if reduction == _MEAN else total(losses)


def _of_difference(loss: Callable[..., Array]) -> Rule:
    return lambda x, target, reduction, *rest: _reduced(loss(x - target, *rest), reduction)


def _smooth_l1(difference: Array, beta: float) -> Array:
    return call("scipy.special.huber", beta, difference) / beta if beta else abs(difference)


def _class_loss(
    scores: Array, target: Array, weight: Array | None, reduction: int, ignored: Any, smoothing: float = 0
) -> Array:
    """`scores` are logarithms of probabilities, with the classes last."""
    reach = ranges.bounds(target.node)
    counts = target != ignored if reach.low <= int(ignored) <= reach.high else None
    if counts is not None:
        target = choose(counts, target.cast(I64), 0).clip(0, scores.shape[-1] - 1)
    shares = None if weight is None else weight[target]
    losses = affine(-call("take_along_axis", scores, target[..., None], -1)[..., 0], shares, None)
    if smoothing:
        losses = losses * (1 - smoothing) - mean(affine(scores, weight, None), -1) * smoothing
    if counts is not None:
        losses, shares = choose(counts, losses, 0), choose(counts, 1.0 if shares is None else shares, 0)
    if reduction == _MEAN and shares is not None:
        return total(losses) / total(shares)
    return _reduced(losses, reduction)


def _classes_last(x: Array) -> Array:
    return move_axis(x, min(x.ndim - 1, 1), -1)


@RULES.implements("nll_loss nll_loss_nd nll_loss2d")
def _negative_log_likelihood(scores: Array, *rest: Any) -> Array:
    return _class_loss(_classes_last(scores), *rest)


@RULES.implements("cross_entropy_loss")
def _cross_entropy(
    logits: Array, target: Array, weight: Array | None, reduction: int, ignored: Any, smoothing: float
) -> Array:
    scores = log_softmax(_classes_last(logits), -1)
    if target.type != REAL:
        return _class_loss(scores, target, weight, reduction, ignored, smoothing)
    target = _classes_last(target)
    if smoothing:
        target = target * (1 - smoothing) + smoothing / scores.shape[-1]
    return _reduced(-total(affine(scores * target, weight, None), -1), reduction)


@RULES.implements("kl_div")
def _divergence(scores: Array, target: Array, reduction: int, log_target: bool) -> Array:
    if log_target:
        return _reduced(real("exp", target) * (target - scores), reduction)
    return _reduced(call("scipy.special.xlogy", target, target) - target * scores, reduction)


@RULES.implements("binary_cross_entropy")
def _binary_cross_entropy(p: Array, target: Array, weight: Array | None, reduction: int) -> Array:
    yes, no = (real("max", score, _LEAST_LOGARITHM) for score in (real("log", p), real("log1p", -p)))
    return _reduced(affine((target - 1) * no - target * yes, weight, None), reduction)


@RULES.implements("binary_cross_entropy_with_logits")
def _logistic_loss(
    logits: Array, target: Array, weight: Array | None, positive_weight: Array | None, reduction: int
) -> Array:
    yes = affine(target * real("logaddexp", -logits, 0), positive_weight, None)
    return _reduced(affine(yes + (1 - target) * real("logaddexp", logits, 0), weight, None), reduction)


@RULES.implements("pairwise_distance")
def _distance(a: Array, b: Array, order: float, eps: float, keepdim: bool = False) -> Array:
    return vector_norm(a - b + eps, order, -1, keepdim)


@RULES.implements("triplet_margin_loss")
def _triplet_loss(
    anchor: Array,
    near: Array,
    far: Array,
    margin: float,
    order: float,
    eps: float,
    swaps: bool,
    reduction: int,
) -> Array:
    apart = _distance(anchor, far, order, eps)
    if swaps:
        apart = real("min", apart, _distance(near, far, order, eps))
    return _reduced(real("max", margin + _distance(anchor, near, order, eps) - apart, 0), reduction)


@RULES.implements("cosine_similarity")
def _cosine(a: Array, b: Array, dim: Any, eps: float) -> Array:
    a, b = call("broadcast_arrays", a, b)
    lengths = [real("max", vector_norm(x, 2, dim), eps) for x in (a, b)]
    return total(a * b, dim) / (lengths[0] * lengths[1])


RULES.add(
    {
        "mse_loss": _of_difference(lambda difference: difference * difference),
        "l1_loss": _of_difference(abs),
        "smooth_l1_loss": _of_difference(_smooth_l1),
        "huber_loss": _of_difference(
            lambda difference, delta: call("scipy.special.huber", delta, difference)
        ),
        "cdist _cdist_forward": lambda a, b, order, _: vector_norm(
            a[..., None, :] - b[..., None, :, :], order, -1
        ),
    }
)
