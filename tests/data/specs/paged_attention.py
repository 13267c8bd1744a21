"""One decode step over a paged cache, with a length for each sequence."""
import numpy as np

B, D, PAGES, PAGE, SLOTS = 3, 5, 7, 4, 3


def paged_attention(
    q: "f16[B, D]",
    cache: "f16[2, PAGES, PAGE, D]",
    table: "i32[B, SLOTS] in 0..PAGES",
    length: "i32[B] in 1..SLOTS * PAGE + 1",
) -> "f16[B, D]":
    k, v = cache[:, table].reshape(2, B, -1, D)
    scores = np.einsum("bd,bsd->bs", q, k) * D**-0.5
    scores = np.where(np.arange(SLOTS * PAGE) < length[:, None], scores, -np.inf)
    p = np.exp(scores - np.maximum.reduce(scores, axis=1)[:, None])
    return (p[:, None] @ v)[:, 0] / p.sum(1)[:, None]
