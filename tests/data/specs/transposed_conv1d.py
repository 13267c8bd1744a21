"""A transposed convolution that adds into strided slices."""
import numpy as np

L, C, F, K, STRIDE = 7, 3, 5, 4, 2


def transposed_conv1d(x: "f32[L, C]", w: "f32[K, C, F]") -> "f32[(L - 1) * STRIDE + K, F]":
    out = np.zeros(((L - 1) * STRIDE + K, F))
    for k, tap in enumerate(w):
        out[k : k + L * STRIDE - 1 : STRIDE] += x @ tap
    return out
