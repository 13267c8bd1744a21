"""The strongest Harris corner response round each pixel."""

import numpy as np
from scipy import ndimage

HEIGHT, WIDTH = 9, 12


def harris_corners(rgb: "u8[HEIGHT, WIDTH, 3]", k=0.04) -> "f32[HEIGHT, WIDTH]":
    gray = rgb.dot([0.299, 0.587, 0.114]) / 255
    ix, iy = ndimage.sobel(gray, axis=1), ndimage.sobel(gray, axis=0)
    xx, xy, yy = (ndimage.gaussian_filter(p, sigma=1.0) for p in (ix * ix, ix * iy, iy * iy))
    tensor = np.stack([np.stack([xx, xy], -1), np.stack([xy, yy], -1)], -2)
    response = np.linalg.det(tensor) - k * np.trace(tensor, axis1=-2, axis2=-1) ** 2
    return ndimage.maximum_filter(response, size=3)
