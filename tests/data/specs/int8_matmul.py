"""An exact product of 8-bit matrices, requantised by a shift."""
import numpy as np

M, N, K = 5, 9, 35


def int8_matmul(a: "i8[M, K]", b: "i8[K, N]", bias: "i32[N] in -1000..1000") -> ("i32[M, N]", "i8[M, N]"):
    acc = a.astype(np.int32) @ b.astype(np.int32) + bias
    return acc, np.clip(acc >> 8, -128, 127).astype(np.int8)
