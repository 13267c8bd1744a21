"""One step of AdamW, written with in-place updates."""
import numpy as np

N = 203
BETA1, BETA2 = 0.9, 0.999


def adam_step(
    p: "f32[N]", g: "f32[N]", m: "f32[N]", v: "f32[N] in 0..4", step: "i32 in 1..100", lr: float = 1e-2
) -> ("f32[N]", "f32[N]", "f32[N]"):
    m = BETA1 * m + (1 - BETA1) * g
    v = v.copy()
    v *= BETA2
    v += (1 - BETA2) * np.square(g)
    update = m / (1 - BETA1**step)
    np.divide(update, np.sqrt(v / (1 - BETA2**step)) + 1e-8, out=update)
    return p - lr * (update + 0.01 * p), m, v
