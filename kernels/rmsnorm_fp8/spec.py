"""RMSNorm, then quantisation to fp8 with one scale for each token."""

import numpy as np

M, N = 16384, 7168


def rmsnorm_fp8(x: "bf16[M, N]", w: "bf16[N]") -> ("f8e4m3[M, N]", "f32[M]"):
    y = x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + 1e-6) * w
    scale = np.maximum(np.abs(y).max(-1), 1e-6) / 448
    return y / scale[:, None], scale
