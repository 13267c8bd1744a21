"""Matrix products and attention."""

from __future__ import annotations

import math
from typing import Any

from ...arrays.array import Array
from ...arrays.convert import asarray, positions
from ...arrays.operand import call
from ...graph.node import BOOL, REAL
from ...graph.trace import facts
from ...library.elementwise import choose, real
from .activations import softmax, without_dropout
from .table import Rules, affine

RULES = Rules()


@RULES.implements("linear")
def _linear(x: Array, weight: Array, bias: Array | None) -> Array:
    return affine(x @ weight.T, None, bias)


@RULES.implements("addmm addmv baddbmm")
def _added_product(x: Array, a: Array, b: Array, beta: Any, alpha: Any) -> Array:
    return a @ b * alpha + x * beta if beta else a @ b * alpha


@RULES.implements("bilinear")
def _bilinear(a: Array, b: Array, weight: Array, bias: Array | None) -> Array:
    return affine(call("einsum", "...i,oij,...j->...o", a, weight, b), None, bias)


def _by_group(x: Array, groups: Any) -> Array:
    """Splits the axis of the heads, so that those which share keys are an axis of their own."""
    return x.reshape(*x.shape[:-3], groups, -1, *x.shape[-2:])


@RULES.implements("scaled_dot_product_attention")
def _attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None,
    dropout: float,
    is_causal: bool,
    scale: Any,
    enable_gqa: bool,
) -> Array:
    without_dropout(q, dropout, True)
    heads = q.shape[:-2]
    is_grouped = enable_gqa and not facts().equal(q.extents[-3], k.extents[-3])
    if is_grouped:
        if mask is not None:
            mask = _by_group(mask.broadcast((*q.extents[:-1], k.extents[-2])), k.shape[-3])
        q, k, v = _by_group(q, k.shape[-3]), k[..., None, :, :], v[..., None, :, :]
    scores = q @ k.mT
    scores = scores / real("sqrt", asarray(q.shape[-1], REAL)) if scale is None else scores * scale
    if is_causal:
        scores = choose(positions(k.extents[-2]) <= positions(q.extents[-2])[:, None], scores, -math.inf)
    if mask is not None:
        scores = choose(mask, scores, -math.inf) if mask.type == BOOL else scores + mask
    result = softmax(scores, -1) @ v
    if mask is not None:
        # A query that may see no key gives zeros.
        result = choose((mask if mask.type == BOOL else mask > -math.inf).any(-1, keepdims=True), result, 0)
    return result.reshape(*heads, *result.shape[-2:]) if is_grouped else result


RULES.add(
    {
        "matmul linalg_matmul mm bmm mv dot": "matmul",
        "inner": "inner",
        "outer": "outer",
        "einsum": lambda equation, operands, path: call("einsum", equation, *operands),
        "tensordot": lambda a, b, left, right: call("tensordot", a, b, (left, right)),
        "trace": "trace",
    }
)
