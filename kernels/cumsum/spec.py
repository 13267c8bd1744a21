"""A running sum along each row."""

import numpy as np

M, N = 2048, 32768


def cumsum(x: "f32[M, N]") -> "f32[M, N]":
    return np.cumsum(x, axis=1)
