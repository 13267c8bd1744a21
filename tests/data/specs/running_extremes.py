"""The drawdown of a price, its compounded return, and its sum from the end."""
import numpy as np

B, T = 5, 37


def running_extremes(change: "f32[B, T] in -0.1..0.1") -> ("f32[B]", "f32[B, T]"):
    price = np.cumprod(1 + change, axis=1)
    drawdown = 1 - price / np.maximum.accumulate(price, axis=1)
    return drawdown.max(1), np.cumsum(change[:, ::-1], axis=1)[:, ::-1]
