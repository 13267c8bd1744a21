"""Neo-Hookean stress of each tetrahedron."""

import numpy as np
import numpy.linalg as la

TETS = 21
MU, LAMBDA = 1.0, 10.0


def deform_stress(strain: "f64[TETS, 3, 3] in -0.2..0.2", load: "f64[TETS, 3]") -> ("f64[TETS, 3, 3]", "f64[TETS, 3]"):
    F = np.identity(3) + strain
    J = la.det(F)
    F_inv_T = la.inv(F).mT
    stress = MU * (F - F_inv_T) + LAMBDA * np.log(J)[:, None, None] * F_inv_T
    return stress, la.solve(F, load[..., None]).squeeze(-1)
