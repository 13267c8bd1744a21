"""The softened gravity on each body."""
import numpy as np

N = 19


def nbody(position: "f32[N, 3]", mass: "f32[N] in 0.5..2") -> "f32[N, 3]":
    gap = position[None] - position[:, None]
    pull = (np.sum(gap**2, axis=2) + 0.1) ** -1.5
    np.fill_diagonal(pull, 0)
    return np.einsum("ij,j,ijk->ik", pull, mass, gap)
