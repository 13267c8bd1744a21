"""One step of a D2Q9 lattice Boltzmann fluid round obstacles."""

from itertools import product

from numpy import array, einsum, empty_like, newaxis, roll

NX, NY = 7, 5
TAU = 0.6
C = array(list(product((0, 1, -1), repeat=2)))
WEIGHTS = array([{0: 4 / 9, 1: 1 / 9, 2: 1 / 36}[int(abs(c).sum())] for c in C])
OPPOSITE = [C.tolist().index((-c).tolist()) for c in C]


def lattice_boltzmann(f: "f32[9, NX, NY] in 0.05..0.5", solid: "bool[NX, NY]") -> "f32[9, NX, NY]":
    rho = f.sum(axis=0)
    u = einsum("ia,ixy->axy", C, f) / rho
    cu = 3 * einsum("ia,a...", C, u).transpose(2, 0, 1)
    equilibrium = rho * WEIGHTS[:, newaxis, newaxis] * (1 + cu + cu**2 / 2 - 1.5 * (u**2).sum(0))
    relaxed = f - (f - equilibrium) / TAU
    for i, j in enumerate(OPPOSITE):
        relaxed[i, solid] = f[j, solid]
    streamed = empty_like(f)
    for i, shift in enumerate(C):
        streamed[i] = roll(relaxed[i], shift, axis=(0, 1))
    return streamed
