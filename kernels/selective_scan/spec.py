"""Mamba's selective scan: a linear recurrence with N states for each channel, and input-dependent steps."""

import numpy as np

B, L, D, N = 16, 256, 4096, 16


def selective_scan(
    x: "bf16[B, L, D]",
    dt: "bf16[B, L, D] in 0.001..0.1",
    a: "f32[D, N] in -16..-1",
    b: "bf16[B, L, N]",
    c: "bf16[B, L, N]",
    skip: "f32[D]",
) -> "bf16[B, L, D]":
    state = np.zeros((B, D, N))
    ys = []
    for t in range(L):
        step = dt[:, t, :, None]
        state = np.exp(step * a) * state + step * x[:, t, :, None] * b[:, t, None, :]
        ys.append((state * c[:, t, None, :]).sum(-1))
    return np.stack(ys, axis=1) + x * skip
