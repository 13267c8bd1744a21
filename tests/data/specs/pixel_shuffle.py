"""Moves channels into space, mirrors the image and tiles it."""
import numpy as np

C, R, H, W = 3, 2, 3, 5


def pixel_shuffle(x: "u8[C * R * R, H, W]") -> "u8[H * R, 2 * W * R, C]":
    image = x.reshape(C, R, R, H, W).transpose(0, 3, 1, 4, 2).reshape(C, H * R, W * R)
    return np.tile(np.flip(np.moveaxis(image, 0, -1), axis=1), (2, 1))
