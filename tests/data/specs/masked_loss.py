"""The mean log loss over the tokens that count, with label smoothing."""
import numpy as np
from scipy.special import logsumexp

M, V = 13, 17


def masked_loss(logits: "f32[M, V]", label: "i64[M] in -1..V") -> "f32":
    log_p = logits - logsumexp(logits, axis=-1, keepdims=True)
    keep = label != -1
    picked = np.take_along_axis(log_p, label[:, None], axis=1)[:, 0]
    loss = -0.9 * picked - 0.1 * log_p.mean(-1)
    return loss[keep].sum() / max(keep.sum(), 1)
