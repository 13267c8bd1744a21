"""A matrix transpose."""

M, N = 8192, 12288


def transpose(x: "bf16[M, N]") -> "bf16[N, M]":
    return x.T
