"""Causal attention as a loop over batches and heads."""
import numpy as np

B, S, H, D = 2, 7, 4, 3
CAUSAL = np.tril(np.ones((S, S), dtype=bool))


def per_head_attention(q: "f32[B, S, H * D]", k: "f32[B, S, H * D]", v: "f32[B, S, H * D]") -> "f32[B, S, H * D]":
    out = np.zeros_like(q)
    for b in range(len(q)):
        for h in range(H):
            head = slice(h * D, (h + 1) * D)
            scores = q[b, :, head] @ k[b, :, head].T / D**0.5
            scores[~CAUSAL] = -np.inf
            p = np.exp(scores - scores.max(1, keepdims=True))
            out[b, :, head] = (p / p.sum(1, keepdims=True)) @ v[b, :, head]
    return out
