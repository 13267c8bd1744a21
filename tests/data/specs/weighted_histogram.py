"""Sums weights into equal bins, and smooths the result."""
import numpy as np

N, BINS = 157, 9


def weighted_histogram(x: "f32[N] in 0..1", weight: "f32[N]") -> "f32[BINS]":
    index = np.minimum((x * BINS).astype(np.int32), BINS - 1)
    return np.convolve(np.bincount(index, weight, BINS), [0.25, 0.5, 0.25], mode="same")
