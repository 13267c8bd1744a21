"""A spec that needs every pass of the reference."""

import numpy as np

M, N, K = 9, 70, 13


def every_pass(
    a: "bf16[2, M, K]",
    b: "f16[K, N] in -1..1",
    q: "i8[M, K]",
    label: "i32[M] in 0..N",
    x: "f32[3, 700] or -inf",
) -> ("f32[2, M, N]", "f32[M]", "i32[M, M]", "i64[M, N]", "f32[N]", "bf16[3, 702]", "f8e4m3[M]", "i64[2, M]"):
    scores = np.tanh(a @ b) + np.arange(N) // 7
    picked = np.sort(scores[0], axis=-1)[np.arange(M), label] ** 3 % 2.5
    whole = q.astype(np.int32)
    counts = np.zeros(N)
    np.add.at(counts, np.floor(abs(scores[1]) * 3).astype(np.int32), scores[0])
    e = np.exp(x - x.max(-1, keepdims=True))
    shares = np.pad(np.cumsum(e, axis=1) / e.sum(-1, keepdims=True), ((0, 0), (1, 1)))
    products = np.prod(1 + np.sin(a[0]) / 8, axis=1) + a[1] @ b[:, 0]
    return scores, picked, whole @ whole.T, np.argsort(scores[1]), counts, shares, products, scores.argmax(-1)
