"""An int8 layer with a fixed-point multiplier, as in integer-only inference."""

import numpy as np

M, K, N = 5, 24, 7
INT8 = np.iinfo(np.int8)


def rounding_shift(value, shift):
    quotient, remainder = divmod(value, 1 << shift)
    return quotient + (2 * remainder >= np.left_shift(1, shift))


def requantize(
    x: "u8[M, K]",
    w: "i8[N, K]",
    zero_point: "u8",
    multiplier: "i32[N] in 2**30..2**31",
    shift: "i32[N] in 8..12",
) -> "i8[M, N]":
    acc = np.matmul(x.astype(np.int32) - zero_point.item(), w.T, dtype=np.int32)
    scaled = (np.int64(acc) * multiplier + (1 << 30)) >> 31
    y = rounding_shift(scaled, shift.astype(np.int64))
    np.clip(y, INT8.min, INT8.max, out=y)
    return y.astype(np.int8, copy=False)
