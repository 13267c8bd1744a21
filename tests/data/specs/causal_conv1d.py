"""A depthwise causal convolution with SiLU, as in Mamba."""
import numpy as np
from scipy.special import expit

B, C, L, K = 2, 5, 19, 4


def causal_conv1d(x: "bf16[B, C, L]", w: "bf16[C, K]", bias: "bf16[C]") -> "bf16[B, C, L]":
    padded = np.pad(x, [(0, 0), (0, 0), (K - 1, 0)])
    y = sum(padded[..., k : k + L] * w[:, k, None] for k in range(K)) + bias[:, None]
    return y * expit(y)
