"""Scales each row by the power of two in its largest element's bits, and projects it."""

import numpy as np

M, K, N = 4, 40, 6


def block_scale(x: "bf16[M, K]", w: "bf16[K, N]") -> ("u8[M]", "bf16[M, N]"):
    exponent = np.maximum((np.abs(x).max(axis=1).view(np.uint32) >> 23), 1)
    scale = (exponent << 23).view(np.float32)
    return exponent, np.tanh(x / scale[:, None]) @ w
