"""One step of PageRank on a graph whose edges are grouped by offsets."""

import numpy as np

V, E = 23, 90


def csr_pagerank(
    rank: "f32[V] in 0..1", cuts: "i32[V - 1] in 0..E", targets: "i32[E] in 0..V", damping: float = 0.85
) -> "f32[V]":
    indptr = np.concatenate(([0], np.sort(cuts), [E]))
    degree = np.ediff1d(indptr)
    source = np.searchsorted(indptr[1:-1], np.arange(E), side="right")
    share = np.divide(rank, degree, out=np.zeros_like(rank), where=degree > 0)
    dangling = rank[degree == 0].sum()
    spread = np.bincount(targets, weights=share[source], minlength=V)
    return (1 - damping) / V + damping * (spread + dangling / V)
