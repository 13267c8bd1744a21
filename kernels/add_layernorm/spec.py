"""Residual add, then layer normalisation; both results are kept."""

import numpy as np

M, N = 16384, 5120


def add_layernorm(
    x: "bf16[M, N]", residual: "bf16[M, N]", w: "bf16[N]", b: "bf16[N]"
) -> ("bf16[M, N]", "bf16[M, N]"):
    h = x + residual
    y = (h - h.mean(-1, keepdims=True)) / np.sqrt(h.var(-1, keepdims=True) + 1e-5)
    return y * w + b, h
