"""Adds each token's gradient to its row of the table."""
import numpy as np

B, S, V, D = 3, 7, 11, 5


def embedding_backward(grad: "f32[B, S, D]", token: "i32[B, S] in 0..V") -> "f32[V, D]":
    table = np.zeros((V, D))
    np.add.at(table, token.ravel(), grad.reshape(-1, D))
    return table
