"""The number of bits in which each pair of codes differs."""
import numpy as np

M, N, BYTES = 5, 7, 3


def hamming_distance(a: "u8[M, BYTES]", b: "u8[N, BYTES]") -> "i32[M, N]":
    return np.unpackbits(a[:, None] ^ b[None], axis=-1).sum(-1)
