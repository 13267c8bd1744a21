"""Blockwise 4-bit quantisation to a code book, two codes to a byte."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

ROWS, COLS, BLOCK = 6, 32, 16


@dataclass(frozen=True)
class CodeBook:
    levels: np.ndarray

    @classmethod
    def normal(cls, bits):
        quantiles = norm.ppf(np.linspace(0.03, 0.97, 1 << bits))
        return cls(quantiles / np.abs(quantiles).max())

    def encode(self, values):
        return np.abs(np.subtract.outer(values, self.levels)).argmin(-1).astype("uint8")


BOOK = CodeBook.normal(4)


def nf4_quantize(w: "f16[ROWS, COLS]") -> tuple["u8[ROWS, COLS // 2]", "f32[ROWS * COLS // BLOCK]"]:
    blocks = w.astype("f4").flatten().reshape(-1, BLOCK)
    absmax = np.linalg.norm(blocks, ord=np.inf, axis=1).clip(min=np.finfo("float32").tiny)
    high, low = BOOK.encode(blocks / absmax[:, None]).reshape(-1, 2).T
    return np.bitwise_or(np.left_shift(high, 4), low).reshape(ROWS, -1), absmax
