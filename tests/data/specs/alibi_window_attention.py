"""Sliding-window attention with ALiBi slopes and shared key heads."""
import math

import numpy as np

H, G, S, D, WINDOW = 4, 2, 11, 6, 5
SLOPES = 2.0 ** (-8.0 * np.arange(1, H + 1) / H)


def softmax(x: np.ndarray, axis: int = -1) -> np.ndarray:
    e = np.exp(x - np.max(x, axis=axis, keepdims=True))
    return e / np.sum(e, axis=axis, keepdims=True)


def alibi_window_attention(q: "f16[H, S, D]", k: "f16[G, S, D]", v: "f16[G, S, D]") -> "f16[H, S, D]":
    k, v = np.repeat(k, H // G, axis=0), np.repeat(v, H // G, axis=0)
    distance = np.subtract.outer(np.arange(S), np.arange(S))
    scores = np.matmul(q, k.transpose(0, 2, 1)) / math.sqrt(q.shape[-1])
    scores -= SLOPES[:, None, None] * distance
    scores[:, (distance < 0) | (distance >= WINDOW)] = float("-inf")
    return softmax(scores) @ v
