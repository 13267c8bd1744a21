"""Group normalisation and SiLU, as in a diffusion U-Net."""

import numpy as np

B, C, H, W, G = 16, 320, 64, 64, 32


def groupnorm_silu(x: "f16[B, C, H, W]", w: "f16[C]", b: "f16[C]") -> "f16[B, C, H, W]":
    g = x.reshape(B, G, -1)
    g = (g - g.mean(-1, keepdims=True)) / np.sqrt(g.var(-1, keepdims=True) + 1e-5)
    y = g.reshape(x.shape) * w[:, None, None] + b[:, None, None]
    return y / (1 + np.exp(-y))
