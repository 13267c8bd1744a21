"""A pairwise ranking loss over the valid items of each list."""

import numpy as np

LISTS, ITEMS = 5, 7


def contrastive_pairs(score: "f32[LISTS, ITEMS]", grade: "i8[LISTS, ITEMS] in -1..5") -> "f32[LISTS]":
    i, j = np.triu_indices(ITEMS, k=1)
    valid = np.logical_and.reduce([grade[:, i] >= 0, grade[:, j] >= 0, grade[:, i] != grade[:, j]])
    margin = np.sign(grade[:, i] - grade[:, j]) * (score[:, i] - score[:, j])
    with np.errstate(invalid="ignore"):
        loss = np.nanmean(np.where(valid, np.logaddexp(0, -margin), np.nan), axis=1)
    loss[np.isnan(loss)] = 0
    return loss
