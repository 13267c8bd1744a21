"""Masks all but each row's largest logits, and gives each row's median."""
import numpy as np

M, V, K = 5, 21, 4


def top_k_filter(logits: "f32[M, V]") -> ("f32[M, V]", "f32[M]"):
    least = np.sort(logits, axis=-1)[:, -K, None]
    return np.where(logits >= least, logits, -np.inf), np.median(logits, axis=-1)
