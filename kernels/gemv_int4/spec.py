"""One token through 4-bit weights, two to a byte, with one scale for each group."""

import numpy as np

N, K, G = 28672, 8192, 128


def gemv_int4(packed: "u8[N, K // 2]", scale: "f16[N, K // G] in 0.001..0.02", x: "f16[K]") -> "f16[N]":
    q = np.stack([packed & 15, packed >> 4], axis=-1).reshape(N, K // G, G)
    w = (q.astype(scale.dtype) - 8) * scale[:, :, None]
    return w.reshape(N, K) @ x
