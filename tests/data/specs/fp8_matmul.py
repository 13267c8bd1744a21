"""A product of fp8 matrices, with a scale for each row and column."""
import numpy as np

M, N, K = 5, 7, 33


def fp8_matmul(
    a: "f8e4m3[M, K]", b: "f8e5m2[N, K]", row: "f32[M] in 0.01..1", column: "f32[N] in 0.01..1"
) -> "bf16[M, N]":
    return (a.astype(np.float32) @ b.astype(np.float32).T) * np.multiply.outer(row, column)
