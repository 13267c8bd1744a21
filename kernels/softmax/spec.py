"""Softmax over rows too long for one block's registers."""

import numpy as np

M, N = 1024, 131072


def softmax(x: "f32[M, N]") -> "f32[M, N]":
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)
