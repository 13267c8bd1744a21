"""A square matrix product."""

M, N, K = 4096, 4096, 4096


def matmul(a: "bf16[M, K]", b: "bf16[K, N]") -> "bf16[M, N]":
    return a @ b
