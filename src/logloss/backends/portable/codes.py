"""Whole-array operations on integer codes."""

import numpy as np

from logloss.backends.interface import Array


def mark(codes: Array, seen: Array) -> None:
    seen[codes] = True


def extremes(numbers: Array) -> tuple[int, int]:
    return int(numbers.min()), int(numbers.max())


def combine(outer: Array | None, width: int, inner: Array) -> Array:
    if len(inner) and not (inner.min() >= 0 and inner.max() < width):
        inner = np.where((inner >= 0) & (inner < width), inner, 0)
    if outer is None:
        return inner.astype(np.intp)
    joined: Array = np.multiply(outer, width, dtype=np.intp, casting="unsafe")
    joined += inner.astype(np.intp, copy=False)
    return joined
