"""Shrinks values through masks, and reports which rows kept any."""
import numpy as np

M, N = 7, 19


def threshold_mask(x: "f32[M, N]", keep: "bool[N]") -> ("f32[M, N]", "bool[M]", "i32"):
    y = x.copy()
    y[x < 0] *= 0.25
    y[np.abs(x) < 0.5] = 0
    y[:, ~keep] = 0
    return y, np.any(y > 1, axis=1), np.count_nonzero(y)
