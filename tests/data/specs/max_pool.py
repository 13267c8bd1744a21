"""Overlapping max pooling, with the winner's place in its window."""
import numpy as np

B, C, H, W = 2, 3, 7, 9
OH, OW = (H + 1) // 2, (W + 1) // 2


def max_pool(x: "f16[B, C, H, W]") -> ("f16[B, C, OH, OW]", "u8[B, C, OH, OW]"):
    padded = np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1)), constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))[:, :, ::2, ::2]
    return windows.max(axis=(-2, -1)), windows.reshape(B, C, OH, OW, 9).argmax(-1)
