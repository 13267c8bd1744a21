"""A linear layer with bias and tanh-approximated GELU."""

import numpy as np

M, N, K = 8192, 4096, 1024


def linear_gelu(x: "bf16[M, K]", w: "bf16[N, K] in -0.05..0.05", b: "bf16[N]") -> "bf16[M, N]":
    y = x @ w.T + b
    return 0.5 * y * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3)))
