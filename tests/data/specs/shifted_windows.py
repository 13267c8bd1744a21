"""Rolls an image and cuts it into windows, as Swin does."""
import numpy as np

H, W, C, SIZE = 6, 9, 5, 3


def shifted_windows(x: "bf16[H, W, C]") -> "bf16[H * W // SIZE**2, SIZE**2, C]":
    x = np.roll(x, shift=(-1, -2), axis=(0, 1))
    return x.reshape(H // SIZE, SIZE, W // SIZE, SIZE, C).swapaxes(1, 2).reshape(-1, SIZE * SIZE, C)
