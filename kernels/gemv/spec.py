"""One token through one weight matrix."""

N, K = 14336, 4096


def gemv(w: "bf16[N, K]", x: "bf16[K]") -> "bf16[N]":
    return w @ x
