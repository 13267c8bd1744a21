"""Softmax over scores that hold masked entries, beside a sink that is never masked."""
import numpy as np
from scipy.special import softmax

M, N = 7, 35


def masked_softmax(scores: "f32[M, N] or -inf", sink: "f32[M]") -> "f32[M, N]":
    return softmax(np.hstack([scores, sink[:, None]]), axis=1)[:, :-1]
