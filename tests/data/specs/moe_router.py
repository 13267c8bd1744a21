"""The top experts for each token, and their weights."""
import numpy as np

M, E, K = 9, 13, 3


def moe_router(logits: "f32[M, E]") -> ("f32[M, K]", "i32[M, K]"):
    index = np.argsort(-logits, axis=-1, kind="stable")[:, :K]
    top = np.take_along_axis(logits, index, axis=-1)
    weight = np.exp(top - top[:, :1])
    return weight / weight.sum(-1, keepdims=True), index
