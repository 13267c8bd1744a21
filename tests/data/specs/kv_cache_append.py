"""Writes each sequence's new key at its position."""
import numpy as np

B, H, S, D = 3, 2, 7, 5


def kv_cache_append(cache: "f16[B, H, S, D]", key: "f16[B, H, D]", position: "i32[B] in -S..S") -> "f16[B, H, S, D]":
    cache = np.array(cache)
    cache[np.arange(B), :, position] = key
    return cache
