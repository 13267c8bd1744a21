"""Symmetric 8-bit quantisation of each row."""
import numpy as np

M, N = 7, 39


def quantize_int8(x: "f32[M, N]") -> ("i8[M, N]", "f32[M, 1]"):
    scale = np.maximum(np.amax(abs(x), axis=1, keepdims=True), 1e-8) / 127
    return np.round(x / scale).clip(-127, 127).astype(np.int8), scale
