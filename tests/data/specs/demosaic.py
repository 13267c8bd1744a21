"""Bilinear demosaicking of an RGGB image, with white balance and gamma."""

import numpy as np
import scipy.ndimage as ndi

H, W = 8, 10
CROSS = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
BOX = np.outer([1, 2, 1], [1, 2, 1]) / 4


def demosaic(raw: "u16[H, W] in 0..4096", gains: "f32[3] in 0.5..2") -> "u8[H, W, 3]":
    masks = {channel: np.zeros((H, W), dtype=bool) for channel in "RGB"}
    for channel, (y, x) in zip("RGGB", np.ndindex(2, 2), strict=True):
        masks[channel][y::2, x::2] = True
    cfa = raw / 4095.0
    planes = [ndi.convolve(cfa * masks[c], CROSS if c == "G" else BOX, mode="mirror") for c in "RGB"]
    linear = np.clip(np.dstack(planes) * gains, 0, 1)
    srgb = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.uint8(np.around(255 * srgb))
