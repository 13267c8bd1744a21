"""Mamba's recurrence, a step at a time."""
import numpy as np

B, L, D, N = 2, 6, 5, 3


def selective_scan(
    u: "f32[B, L, D]", delta: "f32[B, L, D] in -4..1", a: "f32[D, N] in -2..-0.1", b: "f32[B, L, N]", c: "f32[B, L, N]"
) -> "f32[B, L, D]":
    delta = np.logaddexp(0, delta)
    state = np.zeros((B, D, N))
    ys = []
    for t in range(L):
        step = delta[:, t, :, None]
        state = np.exp(step * a) * state + step * b[:, t, None] * u[:, t, :, None]
        ys.append(np.einsum("bdn,bn->bd", state, c[:, t]))
    return np.stack(ys, axis=1)
