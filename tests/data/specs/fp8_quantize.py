"""RMSNorm, then fp8 with a scale for each token."""
import numpy as np

M, N = 7, 45
FP8_MAX = 448.0


def fp8_quantize(x: "bf16[M, N]", w: "bf16[N]") -> ("f8e4m3[M, N]", "f32[M]"):
    y = x * (np.mean(x**2, -1, keepdims=True) + 1e-6) ** -0.5 * w
    scale = np.maximum(np.abs(y).max(-1), 1e-6) / FP8_MAX
    return np.clip(y / scale[:, None], -FP8_MAX, FP8_MAX), scale
