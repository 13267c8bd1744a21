"""The power spectrum of each windowed frame."""

import numpy as np

B, N = 3, 24


def spectrum(x: "f32[B, N]") -> "f32[B, N // 2 + 1]":
    return np.abs(np.fft.rfft(x * np.hanning(N))) ** 2
