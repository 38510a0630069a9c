"""Number the distinct items of a fixed-width array (numbers, dates, NumPy text) by hashing their bytes.

`np.unique` sorts, which is about ten times slower for text.
"""

import itertools
import math

import numpy as np

from logloss.backends.interface import Array

GOLDEN_RATIO = 0x9E3779B97F4A7C15  # Multiplying by 2**64 / phi spreads any bits into the high ones (Fibonacci hashing).
_ROWS_IN_CACHE = 2**13


def as_words(items: Array) -> tuple[Array, Array]:
    """The items with one spelling for NaN and one for zero, and each item's bytes as a row of unsigned integers."""
    if items.dtype.kind == "f":
        with np.errstate(invalid="ignore"):  # A signalling NaN would warn.
            items = np.where(np.isnan(items), np.nan, items + 0.0)
    word = math.gcd(items.itemsize, 8)
    return items, np.ascontiguousarray(items).view(f"u{word}").reshape(len(items), items.itemsize // word)


def factorize(items: Array) -> tuple[Array, Array]:
    items, words = as_words(items)
    first_rows = _find_first_rows(words)
    distinct = np.flatnonzero(first_rows == np.arange(len(items)))
    codes = np.empty(len(items), np.intp)
    codes[distinct] = np.arange(len(distinct))
    return codes.take(first_rows), items[distinct]


def _find_first_rows(words: Array, seed: int = 0) -> Array:
    """For each row, the first that equals it. Each slot goes to its first row, and rows that lose theirs try again."""
    count, bits = len(words), len(words).bit_length() + 1
    blocks = [slice(*pair) for pair in itertools.pairwise([*range(0, count, _ROWS_IN_CACHE), count])]
    winners, first_rows, collided = np.full(2**bits, count), np.empty(count, np.intp), np.zeros(count, np.bool_)
    for rows in blocks:
        slots = (_digest(words[rows], seed) >> np.uint64(64 - bits)).astype(np.intp)
        np.minimum.at(winners, slots, np.arange(rows.start, rows.stop))
        first_rows[rows] = winners.take(slots)
        differs = words.take(first_rows[rows], axis=0) != words[rows]
        if differs.any():
            collided[rows] = differs.any(axis=1)
    if len(losers := np.flatnonzero(collided)):
        first_rows[losers] = losers.take(_find_first_rows(words.take(losers, axis=0), seed + 1))
    return first_rows


def _digest(words: Array, seed: int) -> Array:
    digest: Array = np.full(len(words), seed * GOLDEN_RATIO % 2**64, np.uint64)
    for column in words.T:
        digest ^= column
        digest *= np.uint64(GOLDEN_RATIO)
        digest ^= digest >> np.uint64(32)
    digest *= np.uint64(GOLDEN_RATIO)
    return digest
