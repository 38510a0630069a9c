"""Number the distinct items of a fixed-width array (numbers, dates, NumPy text) by hashing their bytes."""

import math

import numpy as np

from logloss.backends.compiled.jit.compile import inline, kernel
from logloss.backends.compiled.jit.memory import prefetch_cell
from logloss.backends.interface import Array

_FIRST_SLOTS = 2**10
_ROWS_AHEAD = 16  # a large table is not in cache, so its slots are asked for early
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_DIGEST, _NUMBER = range(2)  # a slot's fields; the number is the code plus 1, and 0 in an empty slot


def factorize(array: Array) -> tuple[Array, Array]:
    """Each item's code, and the distinct items in order of appearance."""
    if array.dtype.kind == "f":
        array = np.where(np.isnan(array), np.nan, array + 0.0)  # one NaN and one zero
    word = math.gcd(array.itemsize, 8)
    words = np.ascontiguousarray(array).view(f"u{word}").reshape(len(array), array.itemsize // word)
    codes, first_rows = np.empty(len(array), np.intp), np.empty(len(array), np.intp)
    slots, done, count = _FIRST_SLOTS, 0, 0
    while done < len(array):
        done, count = _number_rows(words, np.zeros((slots, 2), np.int64), codes, first_rows, done, count)
        slots *= 4
    return codes, array[first_rows[:count]]


@inline
def _digest(words: Array, row: int) -> int:
    """Each step can be undone, so items of one word are equal if their digests are."""
    digest = np.uint64(0)
    for column in range(words.shape[1]):
        digest = (digest ^ np.uint64(words[row, column])) * _GOLDEN_RATIO
        digest ^= digest >> np.uint64(32)
    return int(np.int64(digest * _GOLDEN_RATIO))


@inline
def _home(digest: int, table: Array) -> int:
    return (digest >> 24) & (len(table) - 1)


@inline
def _same(words: Array, row: int, other: int) -> bool:
    same = True
    for column in range(words.shape[1]):
        same &= words[other, column] == words[row, column]
    return same


@inline
def _slot_of(words: Array, row: int, table: Array, first_rows: Array) -> int:
    """The slot that holds this row's code, or the empty one where it belongs, which gets its digest."""
    digest = _digest(words, row)
    slot = _home(digest, table)
    while table[slot, _NUMBER]:
        if table[slot, _DIGEST] == digest and (
            words.shape[1] == 1 or _same(words, row, first_rows[table[slot, _NUMBER] - 1])
        ):
            return slot
        slot = (slot + 1) & (len(table) - 1)
    table[slot, _DIGEST] = digest
    return slot


@kernel
def _number_rows(
    words: Array, table: Array, codes: Array, first_rows: Array, start: int, count: int
) -> tuple[int, int]:
    """Carry on numbering distinct rows in a fresh table. Stop when it is half full; return the row and the count."""
    for code in range(count):
        prefetch_cell(table, _home(_digest(words, first_rows[min(code + _ROWS_AHEAD, count - 1)]), table))
        table[_slot_of(words, first_rows[code], table, first_rows), _NUMBER] = code + 1
    for row in range(start, len(words)):
        if len(table) > 16 * _FIRST_SLOTS:
            prefetch_cell(table, _home(_digest(words, min(row + _ROWS_AHEAD, len(words) - 1)), table))
        slot = _slot_of(words, row, table, first_rows)
        if not table[slot, _NUMBER]:
            if 2 * count >= len(table):
                return row, count
            table[slot, _NUMBER], first_rows[count] = count + 1, row
            count += 1
        codes[row] = table[slot, _NUMBER] - 1
    return len(words), count
