"""Root-mean-square normalisation of each row."""

import numpy as np

M, N = 16384, 4096


def rmsnorm(x: "bf16[M, N]", w: "bf16[N]") -> "bf16[M, N]":
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + 1e-6) * w
