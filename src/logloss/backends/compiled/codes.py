"""Compiled loops over integer codes."""

import numpy as np

from logloss.backends.compiled.jit.compile import kernel
from logloss.backends.interface import Array


@kernel
def mark(codes: Array, seen: Array) -> None:
    for code in codes:
        seen[code] = True


@kernel
def extremes(numbers: Array) -> tuple[int, int]:
    low = high = numbers[0]
    for row in range(len(numbers)):
        low, high = min(low, numbers[row]), max(high, numbers[row])
    return low, high


def combine(outer: Array | None, width: int, inner: Array) -> Array:
    joined = np.empty(len(inner), np.intp)
    _combine(outer, width, inner, joined)
    return joined


@kernel
def _combine(outer: Array | None, width: int, inner: Array, joined: Array) -> None:
    for row in range(len(joined)):
        code = np.intp(inner[row]) if 0 <= inner[row] < width else 0
        joined[row] = code if outer is None else outer[row] * width + code
