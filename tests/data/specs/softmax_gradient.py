"""The gradient of cross entropy, by subtracting one at each label."""
import numpy as np

M, V = 7, 23


def softmax_gradient(logits: "f32[M, V]", label: "i32[M] in 0..V") -> "f32[M, V]":
    p = logits - logits.max(1, keepdims=True)
    np.exp(p, out=p)
    p /= p.sum(1, keepdims=True)
    p[np.arange(len(label)), label] -= 1
    return p / label.shape[0]
