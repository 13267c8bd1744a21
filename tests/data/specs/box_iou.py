"""The intersection over union of each pair of boxes, given as corner and size."""
import numpy as np

M, N = 9, 13


def corners(boxes):
    x, y, w, h = boxes.T
    return x, y, x + w, y + h, w * h


def box_iou(a: "f32[M, 4] in 0.1..1", b: "f32[N, 4] in 0.1..1") -> "f32[M, N]":
    ax0, ay0, ax1, ay1, a_area = corners(a)
    bx0, by0, bx1, by1, b_area = corners(b)
    w = np.minimum.outer(ax1, bx1) - np.maximum.outer(ax0, bx0)
    h = np.minimum.outer(ay1, by1) - np.maximum.outer(ay0, by0)
    shared = w.clip(min=0) * h.clip(min=0)
    return shared / (np.add.outer(a_area, b_area) - shared)
