"""Rotary embedding of neighbouring pairs, with its tables made at import."""
import numpy as np

S, H, D = 7, 3, 10
ANGLES = np.outer(np.arange(S), 1.0 / 10000 ** (np.arange(0, D, 2) / D))
COS, SIN = np.cos(ANGLES)[:, None], np.sin(ANGLES)[:, None]


def rope_interleaved(x: "bf16[S, H, D]") -> "bf16[S, H, D]":
    out = np.empty_like(x)
    out[..., ::2] = x[..., ::2] * COS - x[..., 1::2] * SIN
    out[..., 1::2] = x[..., ::2] * SIN + x[..., 1::2] * COS
    return out
