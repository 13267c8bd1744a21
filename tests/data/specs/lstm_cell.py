"""One step of an LSTM."""
from __future__ import annotations

from numpy import concatenate, exp, split, tanh

B, I, H = 3, 7, 5


def sigmoid(x):
    return 1.0 / (1.0 + exp(-x))


def lstm_cell(
    x: "f32[B, I]", h: "f32[B, H]", c: "f32[B, H]", w: "f32[I + H, 4 * H] in -0.5..0.5"
) -> tuple["f32[B, H]", "f32[B, H]"]:
    i, f, g, o = split(concatenate((x, h), axis=1).dot(w), 4, axis=1)
    c = sigmoid(f) * c + sigmoid(i) * tanh(g)
    return sigmoid(o) * tanh(c), c
