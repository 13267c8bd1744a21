"""The gate of a Llama MLP."""

import numpy as np

M, N = 8192, 14336


def swiglu(gate: "bf16[M, N]", up: "bf16[M, N]") -> "bf16[M, N]":
    return gate / (1 + np.exp(-gate)) * up
