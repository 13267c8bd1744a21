"""Looks up 4-bit codes in a table, and scales each block."""
import numpy as np

N, K, BLOCK = 5, 24, 8
LEVELS = np.array([-1, -0.7, -0.53, -0.39, -0.28, -0.18, -0.09, 0, 0.08, 0.16, 0.25, 0.34, 0.44, 0.56, 0.72, 1])


def nf4_dequantize(packed: "u8[N, K // 2]", scale: "f32[N, K // BLOCK]") -> "bf16[N, K]":
    codes = np.empty((N, K), dtype=np.uint8)
    codes[:, 0::2] = packed >> 4
    codes[:, 1::2] = packed & 0x0F
    return LEVELS[codes] * scale.repeat(BLOCK, axis=1)
