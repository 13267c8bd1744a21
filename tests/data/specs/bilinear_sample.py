"""Samples an image at fractional positions."""
import numpy as np

H, W, C, P = 7, 9, 3, 13


def bilinear_sample(image: "f32[H, W, C]", y: "f32[P] in -1..H", x: "f32[P] in -1..W") -> "f32[P, C]":
    y0, x0 = np.floor(y).astype(int), np.floor(x).astype(int)
    out = np.zeros((P, C), dtype=np.float32)
    for dy in (0, 1):
        for dx in (0, 1):
            weight = (1 - np.abs(y - (y0 + dy))) * (1 - np.abs(x - (x0 + dx)))
            out += weight[:, np.newaxis] * image[np.clip(y0 + dy, 0, H - 1), np.clip(x0 + dx, 0, W - 1)]
    return out
