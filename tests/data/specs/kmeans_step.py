"""Assigns points to their nearest centre, and moves each centre to their mean."""
import numpy as np

N, K, D = 41, 5, 3


def kmeans_step(points: "f32[N, D]", centres: "f32[K, D]") -> ("i32[N]", "f32[K, D]"):
    nearest = np.argmin(((points[:, None, :] - centres[None, :, :]) ** 2).sum(-1), axis=1)
    one_hot = np.eye(K)[nearest]
    return nearest, one_hot.T @ points / np.maximum(one_hot.sum(0), 1)[:, None]
