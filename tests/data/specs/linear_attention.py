"""Causal linear attention by running sums."""
import numpy as np

H, S, D = 2, 9, 3


def feature(x):
    return np.where(x > 0, x + 1, np.exp(np.minimum(x, 0)))


def linear_attention(q: "f32[H, S, D] in -3..3", k: "f32[H, S, D] in -3..3", v: "f32[H, S, D]") -> "f32[H, S, D]":
    q, k = feature(q), feature(k)
    state = np.cumsum(np.einsum("hsd,hse->hsde", k, v), axis=1)
    return np.einsum("hsd,hsde->hse", q, state) / (q * k.cumsum(1)).sum(-1)[..., None]
