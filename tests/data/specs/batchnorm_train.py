"""Batch normalisation, with the batch's mean and unbiased variance."""
import numpy as np

B, C, H, W = 3, 5, 4, 7


def batchnorm_train(x: "f32[B, C, H, W]", gamma: "f32[C]", beta: "f32[C]") -> ("f32[B, C, H, W]", "f32[C]", "f32[C]"):
    axes = (0, 2, 3)
    mean = np.mean(x, axis=axes, keepdims=True)
    y = (x - mean) / np.sqrt(np.var(x, axis=axes, keepdims=True) + 1e-5)
    return y * gamma.reshape(1, -1, 1, 1) + beta.reshape(1, -1, 1, 1), mean.squeeze(), x.var(axes, ddof=1)
