"""Labels and group keys as integer codes, without a Python loop over rows."""

import collections
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from logloss import backends
from logloss.backends.threads import in_parallel
from logloss.core.errors import InputError
from logloss.data.blocks import Array, Rows, converted, slices


class Coded(NamedTuple):
    """Each row is `levels[code]`. Levels are distinct and may be unused. Missing is None, or NaN among floats."""

    codes: Rows
    levels: Array
    ordered: bool = False  # the order of the levels is the user's own

    def present(self) -> Array:
        """The codes that occur."""
        seen = np.zeros(len(self.levels), np.bool_)
        for block in slices(len(self.codes)):
            backends.current().mark(self.codes[block], seen)
        return np.flatnonzero(seen)


def with_rows(column: Any, change: Callable[[Rows], Rows]) -> Any:
    """Numbers or codes, with their rows moved or repeated. None stays None."""
    if isinstance(column, Coded):
        return column._replace(codes=change(column.codes))
    return None if column is None else change(column)


def as_objects(levels: Array) -> list[Any]:
    """Plain Python values, with None for every kind of missing."""
    if levels.dtype.kind == "M" and np.datetime_data(levels.dtype)[0] == "ns":
        coarse = levels.astype("datetime64[us]")  # which `tolist` would otherwise turn into integers
        if not np.array_equal(coarse, levels, equal_nan=True):
            return [None if np.isnat(level) else level for level in levels]
        levels = coarse
    items: list[Any] = levels.tolist()
    return [None if item != item else item for item in items] if levels.dtype.kind == "f" else items


def encode(rows: Rows | Coded) -> Coded:
    if isinstance(rows, Coded):
        return rows
    if len(rows) == 0:
        return Coded(np.empty(0, np.intp), rows[:0])
    if rows.dtype.kind in "OT":
        return encode_objects(rows[:].tolist())
    if rows.dtype.kind == "b":
        return Coded(converted(rows, lambda block: block.astype(np.intp)), np.array([False, True]))
    if rows.dtype.kind in "iu":
        extremes = in_parallel(lambda block: backends.current().extremes(rows[block]), slices(len(rows), cells=2**18))
        low, high = int(min(pair[0] for pair in extremes)), int(max(pair[1] for pair in extremes))
        if high - low <= len(rows) and high < 2**63 - 1:  # close enough together to be their own codes
            levels = np.arange(low, high + 1, dtype=rows.dtype)
            if low == 0 and rows.dtype != np.uint64:
                return Coded(rows, levels)
            return Coded(converted(rows, lambda block: block.astype(np.intp, copy=False) - low), levels)
    return Coded(*backends.current(len(rows)).factorize(rows[:]))


def encode_objects(items: Sequence[Any]) -> Coded:
    numbers: dict[Hashable, int] = collections.defaultdict(itertools.count().__next__)
    try:
        codes = np.fromiter(map(numbers.__getitem__, items), np.intp, len(items))
    except TypeError as error:
        raise InputError(f"Labels and keys must be single values: {error}.") from None
    if set(map(type, numbers)) <= {str, int, bool, type(None)}:
        return Coded(codes, np.fromiter(numbers, object, len(numbers)))
    levels = [_plain(level) for level in numbers]
    numbers = {level: number for number, level in enumerate(dict.fromkeys(levels))}
    return Coded(np.take([numbers[level] for level in levels], codes), np.fromiter(numbers, object, len(numbers)))


def _plain(level: Any) -> Any:
    """One spelling for each value: None for NaN, NaT and pandas' NA, and Python's types for NumPy's."""
    if type(level).__name__ == "NAType" or level != level:
        return None
    return level.item() if isinstance(level, np.number | np.character | np.bool_) else level


def from_dictionary(codes: Array, levels: Array, ordered: bool = False) -> Coded:
    """From another library's encoding, in which -1 is missing and levels might repeat."""
    if len(codes) and codes.min() < 0:
        levels = np.fromiter([*as_objects(levels), None], object)
    distinct = (
        encode_objects(levels.tolist()) if levels.dtype == object else Coded(*backends.current().factorize(levels))
    )
    if len(distinct.levels) == len(levels) and (len(codes) == 0 or codes.min() >= 0) and codes.dtype != np.uint64:
        return Coded(codes, distinct.levels, ordered)
    return Coded(converted(codes, distinct.codes[:].take), distinct.levels, ordered)
