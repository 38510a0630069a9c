"""Rows that are kept for what sums cannot give: a bounded sample of them."""

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from logloss.data.blocks import Array
from logloss.data.predictions import Predictions, concatenate

MOST_ROWS = 50_000_000
MOST_VALUES = 250_000_000  # They take 2 GB, and as much again while they are joined.
_MOST_PARTS = 256
_GOLDEN = (math.sqrt(5) - 1) / 2  # The fractional parts of its multiples spread evenly, and have no period.


class _Drawn(NamedTuple):
    """Copied rows, which are this share of those that they were drawn from."""

    rows: Predictions
    rate: float


class Sample:
    """An even sample of one model's rows, or all of them while they are few. The same rows give the same sample.

    A single batch is only referred to, since most samples are never looked at. Its rows are drawn, and so copied, when
    it is merged with another batch or sent to another process.
    """

    def __init__(self, most_rows: int = 2**15, most_values: int = 2**21) -> None:
        self._most_rows, self._most_values = most_rows, most_values
        self._batch: Predictions | None = None
        self._parts: tuple[_Drawn, ...] = ()
        self._seen = self._held = self._width = 0

    def update(self, predictions: Predictions) -> None:
        """Take in the batch that a block is part of."""
        self._batch, self._seen, self._width = predictions, len(predictions), predictions.width

    def merge(self, other: "Sample") -> "Sample":
        if other._width and not self._width:  # A tally that was restored has no sample of its earlier rows.
            return other.copied()
        if self._batch is other._batch is not None or other._width not in (self._width, 0):
            return self if self._batch is other._batch else self.copied()  # Rows of two widths cannot be joined.
        merged = copy.copy(self)
        merged._batch, merged._seen = None, self._seen + other._seen
        new = [part for part in (self._draw(merged._rate, 0), other._draw(merged._rate, self._seen)) if part]
        merged._parts = (*self._parts, *other._parts, *new)
        merged._held = self._held + other._held + sum(len(part.rows) for part in new)
        if len(merged._parts) > _MOST_PARTS or merged._held > 1.5 * merged._rate * merged._seen:
            rows = merged.draw()
            merged._parts, merged._held = ((_Drawn(rows, merged._rate),), len(rows)) if rows else ((), 0)
        return merged

    def copied(self) -> "Sample":
        """A sample that refers to no array of the caller's."""
        return self.merge(Sample())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self if self._batch is None else self.copied())

    def __copy__(self) -> "Sample":
        new = Sample()
        vars(new).update(vars(self))
        return new

    @property
    def _rate(self) -> float:
        return min(1.0, max(1, min(self._most_rows, self._most_values // max(self._width, 1))) / max(self._seen, 1))

    def _draw(self, rate: float, seed: int) -> _Drawn | None:
        rows = self._batch and _thinned(self._batch, rate, seed)
        return _Drawn(rows, rate) if rows else None

    def first(self, values: int) -> Predictions | None:
        """The rows that count among about so many of the first values, which takes no drawing."""
        rows = self._batch or next((part.rows for part in self._parts), None)
        return rows and rows.part(slice(0, max(1, values // rows.width))).without_ignored()

    def draw(self) -> Predictions | None:
        """The sample, without ignored rows. None if that leaves none."""
        parts = [*([_Drawn(self._batch, 1.0)] if self._batch else []), *self._parts]
        kept = [rows for seed, part in enumerate(parts) if (rows := _thinned(part.rows, self._rate / part.rate, seed))]
        return concatenate(kept) if kept else None


def _thinned(rows: Predictions, rate: float, seed: int) -> Predictions | None:
    """A copy of one row from each run of 1 / rate rows. Every n-th row would miss classes that take turns."""
    count = min(len(rows), int(len(rows) * rate + seed * _GOLDEN % 1))
    if count == 0:
        return None
    chosen = np.arange(count) if count == len(rows) else _one_from_each_run(len(rows), count, seed)
    part = rows.part(chosen)
    return part if part.ignore is None else part.without_ignored()


def _one_from_each_run(rows: int, runs: int, seed: int) -> Array:
    """It works in place, as a stream of small batches would otherwise spend a tenth of its time on new arrays here."""
    bounds, turns = np.arange(0, (runs + 1) * rows, rows), np.arange(seed, seed + runs, dtype=np.float64)
    bounds //= runs
    turns *= _GOLDEN
    turns -= np.floor(turns)
    turns *= np.diff(bounds)
    chosen: Array = turns.astype(np.intp)
    chosen += bounds[:-1]
    return chosen
