"""The mean of each bag's embeddings; -1 pads a bag."""
import numpy as np

B, L, V, D = 5, 7, 13, 9


def embedding_bag(table: "f16[V, D]", index: "i32[B, L] in -1..V") -> "f16[B, D]":
    valid = index >= 0
    return (table[index] * valid[..., None]).sum(1) / np.maximum(valid.sum(1, keepdims=True), 1)
