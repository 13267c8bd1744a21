"""A multiplicative hash that wraps at 32 bits, and the count in each bucket."""
import numpy as np

N, BUCKETS = 101, 7


def hash_buckets(key: "i32[N]") -> ("u8[N]", "i64[BUCKETS]"):
    h = key.astype(np.uint32) * np.uint32(2654435761)
    h ^= h >> 15
    bucket = (h % BUCKETS).astype(np.int64)
    return bucket, np.bincount(bucket, minlength=BUCKETS)
