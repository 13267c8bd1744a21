"""The three gradients of layer normalisation."""
import numpy as np

M, N = 11, 29


def layernorm_backward(dy: "f32[M, N]", x: "f32[M, N]", w: "f32[N]") -> ("f32[M, N]", "f32[N]", "f32[N]"):
    rstd = np.reciprocal(np.sqrt(x.std(-1, keepdims=True) ** 2 + 1e-5))
    xhat = (x - x.mean(-1, keepdims=True)) * rstd
    g = dy * w
    dx = rstd * (g - g.mean(-1, keepdims=True) - xhat * (g * xhat).sum(-1, keepdims=True) / N)
    return dx, np.einsum("mn,mn->n", dy, xhat), np.add.reduce(dy)
