"""Mixture-of-experts routing: each token's 8 best of 256 experts, and their softmax weights."""

import numpy as np

T, E, K = 32768, 256, 8


def expert_router(logits: "f32[T, E]") -> ("f32[T, K]", "i32[T, K]"):
    experts = np.argsort(-logits, axis=-1, kind="stable")[:, :K]
    chosen = np.take_along_axis(logits, experts, axis=-1)
    weights = np.exp(chosen - chosen[:, :1])
    return weights / weights.sum(-1, keepdims=True), experts
