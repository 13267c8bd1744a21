"""Rotary position embedding, halves rotated against each other."""

import numpy as np

B, S, H, D = 4, 4096, 32, 128


def rope(
    x: "bf16[B, S, H, D]", cos: "f32[S, D // 2] in -1..1", sin: "f32[S, D // 2] in -1..1"
) -> "bf16[B, S, H, D]":
    a, b = np.split(x, 2, axis=-1)
    c, s = cos[:, None, :], sin[:, None, :]
    return np.concatenate([a * c - b * s, b * c + a * s], axis=-1)
