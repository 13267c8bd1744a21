"""Softmax over the edges that enter each node of a graph."""
import numpy as np

E, N = 53, 7


def segment_softmax(score: "f32[E]", target: "i32[E] in 0..N") -> "f32[E]":
    top = np.full(N, -np.inf)
    np.maximum.at(top, target, score)
    e = np.exp(score - top[target])
    return e / np.bincount(target, weights=e, minlength=N)[target]
