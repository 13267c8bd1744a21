"""How many steps each point takes to leave the circle of radius 2, and whether it does."""

import numpy as np

N, STEPS = 12, 20


def escape(re: "f32[N] in -2..1", im: "f32[N] in -1.5..1.5") -> ("i32[N]", "bool[N]"):
    steps = np.zeros(N, np.int32)
    for i in range(N):
        c, z = complex(re[i], im[i]), 0j
        while steps[i] < STEPS and abs(z) < 2:
            z = z * z + c
            steps[i] += 1
    return steps, steps < STEPS
