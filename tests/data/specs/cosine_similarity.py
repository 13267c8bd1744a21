"""The cosine of each pair of rows."""
import numpy as np
from numpy.linalg import norm

M, N, D = 7, 11, 37


def cosine_similarity(a: "f32[M, D]", b: "f32[N, D]") -> "f32[M, N]":
    return np.dot(a, b.T) / np.maximum(np.outer(norm(a, axis=1), norm(b, axis=1)), 1e-8)
