"""Per-token loss over GPT-2's vocabulary, whose odd size misaligns the rows."""

import numpy as np

M, V = 8192, 50257


def cross_entropy(logits: "bf16[M, V]", label: "i32[M] in 0..V") -> "f32[M]":
    top = logits.max(axis=-1)
    log_sum = top + np.log(np.exp(logits - top[:, None]).sum(axis=-1))
    return log_sum - logits[np.arange(M), label]
