"""GELU by the error function, from math and from SciPy."""
import math

import numpy as np
import scipy.special

M, N = 5, 43
erf = np.vectorize(math.erf)


def exact_gelu(x: "f32[M, 2 * N]") -> "f32[M, N]":
    a, b = x[:, :N], x[:, N:]
    return 0.5 * a * (1 + erf(a / math.sqrt(2))) + 0.5 * b * scipy.special.erfc(-b / np.sqrt(2.0))
