"""Counts each pair of true and predicted class."""
import numpy as np

M, C = 67, 5


def confusion_matrix(logits: "f32[M, C]", label: "i64[M] in 0..C") -> "i32[C, C]":
    return np.bincount(label * C + logits.argmax(1), minlength=C * C).reshape(C, C)
