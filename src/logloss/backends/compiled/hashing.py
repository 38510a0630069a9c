"""Number the distinct items of a fixed-width array (numbers, dates, NumPy text) with an open-addressing hash table."""

from typing import Any

import numpy as np

from logloss.backends.compiled.jit.arithmetic import VectorCode
from logloss.backends.compiled.jit.compile import kernel, trace
from logloss.backends.compiled.jit.memory import Buffer
from logloss.backends.compiled.jit.tracing import Value, Variable
from logloss.backends.interface import Array
from logloss.backends.portable.hashing import GOLDEN_RATIO, as_words

_FIRST_SLOTS = 2**10
_SLOTS_IN_CACHE = 2**14
_ROWS_AHEAD = 16  # A large table is not in cache, so its slots are asked for early.
_DIGEST, _NUMBER = range(2)  # These are a slot's fields. The number is the code plus 1, and 0 in an empty slot.


def factorize(items: Array) -> tuple[Array, Array]:
    items, words = as_words(items)
    codes, first_rows = np.empty(len(items), np.intp), np.empty(len(items), np.intp)
    slots, done, count = _FIRST_SLOTS, 0, 0
    while done < len(items):
        done, count = _number_rows(words, np.zeros((slots, 2), np.int64), codes, first_rows, done, count)
        slots *= 4
    return codes, items[first_rows[:count]]


class _HashTable:
    def __init__(self, code: VectorCode, words: Buffer, slots: Buffer, first_rows: Buffer) -> None:
        self._code, self._words, self._slots, self._first_rows = code, words, slots, first_rows

    def prefetch(self, row: Value) -> None:
        self._slots.prefetch(self._slots.offset((self._home(self._digest(row)),)))

    def find(self, row: Value) -> Value:
        """The slot that holds this row's code, or the empty one where it belongs, which gets its digest."""
        code, slots, digest = self._code, self._slots, self._digest(row)
        slot, home = Variable(code, 0), self._home(digest)
        with code.escapable() as stop:
            for probe in code.range(home, home + slots.shape[0]):
                slot.value = probe & (slots.shape[0] - 1)
                number = slots[slot.value, _NUMBER]
                with code.when(number == 0, likely=False):
                    slots[slot.value, _DIGEST] = digest
                    stop()
                with code.when(slots[slot.value, _DIGEST] == digest), code.when(self._holds(row, number)):
                    stop()
        return slot.value

    def _digest(self, row: Value) -> Value:
        """Each step can be undone, so items of one word are equal if their digests are."""
        digest = Variable(self._code, 0)
        for column in self._code.range(0, self._words.shape[1]):
            mixed = (digest.value ^ self._words[row, column]) * GOLDEN_RATIO
            digest.value = mixed ^ (mixed >> 32)
        return digest.value * GOLDEN_RATIO

    def _home(self, digest: Value) -> Value:
        return (digest >> 24) & (self._slots.shape[0] - 1)

    def _holds(self, row: Value, number: Value) -> Value:
        code, words, same = self._code, self._words, Variable(self._code, True)
        with code.when(words.shape[1] > 1):
            other = self._first_rows[number - 1]
            for column in code.range(0, words.shape[1]):
                same.value &= words[other, column] == words[row, column]
        return same.value


def _write_number_rows(
    code: VectorCode, words: Buffer, slots: Buffer, codes: Buffer, first_rows: Buffer, start: Value, known: Value
) -> tuple[Value, Value]:
    table, rows = _HashTable(code, words, slots, first_rows), words.shape[0]
    for index in code.range(0, known):
        table.prefetch(first_rows[code.minimum(index + _ROWS_AHEAD, known - 1)])
        slots[table.find(first_rows[index]), _NUMBER] = index + 1
    done, count = Variable(code, rows), Variable(code, known)
    with code.escapable() as stop:
        for row in code.range(start, rows):
            with code.when(slots.shape[0] > _SLOTS_IN_CACHE):
                table.prefetch(code.minimum(row + _ROWS_AHEAD, rows - 1))
            slot = table.find(row)
            with code.when(slots[slot, _NUMBER] == 0):
                with code.when(2 * count.value >= slots.shape[0]):
                    done.value = row
                    stop()
                first_rows[count.value] = row
                count.value += 1
                slots[slot, _NUMBER] = count.value
            codes[row] = slots[slot, _NUMBER] - 1
    return done.value, count.value


_BODY = trace(_write_number_rows, (int, int))


@kernel
def _number_rows(words: Array, slots: Array, codes: Array, first_rows: Array, start: int, known: int) -> Any:
    """Carry on numbering distinct rows in a fresh table. Stop when it is half full; return the row and the count."""
    return _BODY((words, slots, codes, first_rows, start, known))
