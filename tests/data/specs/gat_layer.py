"""Graph attention over an edge list."""

import numpy as np

NODES, EDGES, HEADS, FEATURES = 9, 40, 2, 5


def segment_softmax(scores, segments, count):
    peak = np.full((count,) + scores.shape[1:], -np.inf, dtype=scores.dtype)
    np.maximum.at(peak, segments, scores)
    weights = np.exp(scores - peak[segments])
    total = np.zeros_like(peak)
    np.add.at(total, segments, weights)
    return weights / total.take(segments, axis=0)


def gat_layer(
    h: "f32[NODES, HEADS, FEATURES]", a: "f32[2, HEADS, FEATURES]", edges: "i64[2, EDGES] in 0..NODES"
) -> "f32[NODES, HEADS * FEATURES]":
    src, dst = edges
    left, right = (np.einsum("nhf,hf->nh", h, part) for part in a)
    e = left[src] + right[dst]
    e[e < 0] *= 0.2
    alpha = segment_softmax(e, dst, len(h))
    out = np.zeros(h.shape, h.dtype)
    np.add.at(out, (dst, slice(None)), alpha[..., np.newaxis] * h[src])
    return out.reshape(len(h), -1)
