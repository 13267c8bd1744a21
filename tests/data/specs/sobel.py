"""The strength of edges, with a reflected border."""
import numpy as np

H, W = 9, 11
KERNEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], dtype=np.float32)


def filtered(padded, kernel):
    out = np.zeros((H, W), np.float32)
    for (i, j), weight in np.ndenumerate(kernel):
        out += weight * padded[i : i + H, j : j + W]
    return out


def sobel(image: "u8[H, W]") -> "f32[H, W]":
    padded = np.pad(image.astype(np.float32), 1, mode="reflect")
    return np.hypot(filtered(padded, KERNEL), filtered(padded, KERNEL.T))
