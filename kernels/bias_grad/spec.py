"""The gradient of a bias behind a ReLU: a masked sum down each column."""

import numpy as np

M, N = 32768, 4096


def bias_grad(grad: "bf16[M, N]", y: "bf16[M, N]") -> "f32[N]":
    return np.where(y > 0, grad, 0).sum(axis=0)
