"""Many small linear systems."""

import numpy as np

B, N = 6, 5


def solve(a: "f32[B, N, N]", b: "f32[B, N]") -> "f32[B, N]":
    return np.linalg.solve(a, b[..., None])[..., 0]
