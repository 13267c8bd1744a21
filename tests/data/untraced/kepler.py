"""Solves Kepler's equation by Newton's method, until every orbit has converged."""

import numpy as np

N = 70


def kepler(mean: "f32[N] in -3..3", e: "f32[N] in 0..0.8") -> "f32[N]":
    anomaly = mean.copy()
    while True:
        step = (anomaly - e * np.sin(anomaly) - mean) / (1 - e * np.cos(anomaly))
        anomaly -= step
        if np.abs(step).max() < 1e-12:
            return anomaly
