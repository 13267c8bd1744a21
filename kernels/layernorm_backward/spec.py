"""The gradients of layer normalisation, with the statistics computed again."""

import numpy as np

M, N = 16384, 4096


def layernorm_backward(
    grad: "bf16[M, N]", x: "bf16[M, N]", w: "bf16[N]"
) -> ("bf16[M, N]", "bf16[N]", "bf16[N]"):
    rstd = 1 / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    y = (x - x.mean(-1, keepdims=True)) * rstd
    g = grad * w
    dx = (g - g.mean(-1, keepdims=True) - y * (g * y).mean(-1, keepdims=True)) * rstd
    return dx, (grad * y).sum(0), grad.sum(0)
