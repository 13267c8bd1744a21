"""Arithmetic of lower precision, made by moving each inexact result at random.

Two runs with one seed and opposite signs move every value in opposite directions. So where a kernel's
rounding could take a comparison either way, one of the two takes the other way than the reference.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np

# How much coarser than a kernel's the arithmetic is. A few runs then bound what any honest kernel does.
MARGIN = 64
_TABLE_SIZE = 1 << 16
_F32_LARGEST, _F32_LEAST = 2.0**126, 2.0**-126


class Constant(np.float64):
    """What NumPy made of plain Python numbers, as in np.log2(N). It is as exact as they are."""


def is_plain(item: object) -> bool:
    return type(item) in (int, float, bool, complex, Constant)


def is_real(item: object) -> bool:
    """Whether it is NumPy's, and of a float or complex type."""
    return isinstance(item, np.ndarray | np.generic) and item.dtype.kind in "fc"


def fits(item: Any, bits: int) -> Any:
    """Whether each element has at most that many significant bits."""
    if isinstance(item, float):
        split = item * (2.0 ** (53 - bits) + 1)
        return split - (split - item) == item
    if np.iscomplexobj(item):
        return fits(item.real, bits) & fits(item.imag, bits)
    return np.asarray(item, np.float64).view(np.uint64) & np.uint64((1 << 53 - bits) - 1) == 0


def _draws(seed: int, count: int) -> Any:
    """Of either sign, and from 1/2 to 1 in size: no rounding is missed by a draw near zero."""
    draws = np.random.default_rng(seed).random(count, np.float32) - np.float32(0.5)
    return draws + np.copysign(np.float32(0.5), draws)


@cache
def _table() -> tuple[Any, list[float]]:
    draws = _draws(0, 2 * _TABLE_SIZE).astype(np.float64)
    return draws, draws.tolist()


class Noise:
    """One run's rounding errors."""

    def __init__(self, seed: int, sign: int, is_double: bool) -> None:
        self.unit = MARGIN * (2.0**-53 if is_double else 2.0**-24)
        self.strength = float(sign)
        self.overflowed = False
        self._is_double = is_double
        self._key = seed
        self._array, self._list = _table()

    def in_step(self, items: Iterable[Any]) -> Iterator[Any]:
        """Gives each step of a loop its own draws, whatever branches the steps before it took."""
        key = self._key
        try:
            for step, item in enumerate(items):
                self._key = hash((key, step))
                yield item
        finally:
            self._key = hash((key, -2))

    def moved(self, item: Any, reach: Any) -> Any:
        """A copy in which each finite element is up to `reach` away."""
        if isinstance(item, float):
            step = self._next() * reach
            return self._in_range(item + step) if step - step == 0 else item
        step = self._many(item.shape)
        if item.dtype.kind == "c":
            step = step + 1j * self._many(item.shape)
        step = step * (reach * self.strength)
        result = (item + np.where(np.isfinite(step), step, 0)).astype(item.dtype, copy=False)
        if not self._is_double and item.dtype.itemsize >= 8:
            result = self._all_in_range(result)
        return np.asanyarray(result) if isinstance(item, np.ndarray) else result[()]

    def _next(self) -> float:
        self._key = hash((self._key, -3))
        return self._list[(self._key >> 20) % _TABLE_SIZE] * self.strength

    def _many(self, shape: tuple[int, ...]) -> Any:
        self._key = hash((self._key, -3))
        count, start = int(np.prod(shape)), (self._key >> 20) % _TABLE_SIZE
        draws = self._array[start : start + count] if count <= _TABLE_SIZE else _draws(abs(self._key), count)
        return draws.reshape(shape)

    def _in_range(self, number: Any) -> Any:
        if self._is_double or _F32_LEAST <= abs(number) <= _F32_LARGEST:
            return number
        return self._all_in_range(number)[()]

    def _all_in_range(self, item: Any) -> Any:
        """The array is the caller's own, and is changed."""
        item = np.asanyarray(item)
        entries = np.asarray(item)
        size = np.abs(entries)
        if (too_large := size > _F32_LARGEST).any():
            self.overflowed = self.overflowed or bool(np.isfinite(size[too_large]).any())
            np.multiply(entries, np.inf, out=entries, where=too_large)
        np.multiply(entries, 0, out=entries, where=size < _F32_LEAST)
        return item
