"""Rows that sum up the others: a mean that would pass for soft truth, or a total that would pass for trials."""

import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from logloss.core.errors import Fix, InputError
from logloss.core.phrases import count
from logloss.core.spec import Spec
from logloss.scoring.accumulator import Accumulator, Block
from logloss.scoring.driver import Check
from logloss.scoring.total import Total
from logloss.sources.tables.request import Request
from logloss.sources.tables.source import TableSource

FEWEST_ROWS, MOST_SUMMARIES = 20, 3  # These are for each file.
_MOST_HELD = 30_000  # More fractions than this are meant, however many files there are.


class Fractions(Accumulator):
    """The positions of the rows whose truth is neither 0, 1 nor a tie. The result is None if they are many."""

    def __init__(self, spec: Spec) -> None:
        self._positions: list[int] = []

    def update(self, block: Block) -> None:
        if block.models[0].has_labels or len(self._positions) > _MOST_HELD:
            return
        truth = block.batch.truth.numbers("The truth")[block.rows]
        fractions = ((truth > 0) & (truth < 1) & (truth != 0.5)).reshape(len(truth), -1).any(axis=1)
        rows = np.flatnonzero(fractions & ~np.isnan(block.scores[0].losses))[: _MOST_HELD + 1]
        self._positions += block.batch.positions_of(rows + block.rows.start).tolist()

    def merge(self, other: Self) -> Self:
        return self if len(self._positions) > _MOST_HELD else self._with(self._positions + other._positions)

    def after(self, rows: int) -> Self:
        return self._with([position + rows for position in self._positions])

    def _with(self, positions: list[int]) -> Self:
        new = copy.copy(self)
        new._positions = positions
        return new

    def result(self, spec: Spec, totals: Sequence[Total]) -> list[int] | None:
        few = len(self._positions) <= _MOST_HELD
        return sorted(self._positions) if few else None


class Largest(Accumulator):
    """The row with the most trials. The result is its position, if it has as many trials and positives as the rest."""

    def __init__(self, spec: Spec) -> None:
        self._rows, self._position = 0, 0
        self._own, self._sums = np.zeros(2), np.zeros(2)  # Each has the positives, and then the negatives.

    def update(self, block: Block) -> None:
        assert block.counts is not None
        counts = block.counts.reshape(-1, 2)
        row = int(counts.sum(axis=1).argmax())
        if counts[row].sum() > self._own.sum():
            self._own = counts[row].copy()
            self._position = int(block.batch.positions_of(np.array([block.rows.start + 2 * row]))[0])
        self._rows, self._sums = self._rows + len(counts), self._sums + counts.sum(axis=0)

    def merge(self, other: Self) -> Self:
        merged = copy.copy(self if self._own.sum() >= other._own.sum() else other)
        merged._rows, merged._sums = self._rows + other._rows, self._sums + other._sums
        return merged

    def after(self, rows: int) -> Self:
        new = copy.copy(self)
        new._position += rows
        return new

    def result(self, spec: Spec, totals: Sequence[Total]) -> int | None:
        is_telling = self._rows > 2 and self._own.sum() >= FEWEST_ROWS  # Small counts may add up by chance.
        return self._position if is_telling and (2 * self._own == self._sums).all() else None


def summary_row_checks(source: TableSource, request: Request) -> Iterator[Check]:
    if request.get("soft"):
        return
    if "trials" in source.layout.per_row:
        yield Check(Largest, functools.partial(_refuse_total, source))
    else:
        yield Check(Fractions, functools.partial(_refuse_means, source))


def _refuse_total(source: TableSource, position: int | None) -> None:
    if position is not None:
        raise InputError(
            "This row has as many trials and positives as all the others together, as a row of totals has.",
            Fix("Delete it, or leave it out with {where=}. If it is a row like the others, pass {soft=True}."),
            position,
            source.line_of(position),
        )


def _refuse_means(source: TableSource, positions: list[int] | None) -> None:
    files = source.files()
    if not positions or files[-1].stop < FEWEST_ROWS:
        return
    in_each = np.diff(np.searchsorted(positions, [0, *(rows.stop for rows in files)]))
    in_long_files = all(len(rows) >= FEWEST_ROWS for rows, found in zip(files, in_each, strict=True) if found)
    if len(positions) <= MOST_SUMMARIES or (in_each.max() <= MOST_SUMMARIES and in_long_files):
        places = "; ".join(map(source.line_of, positions[:MOST_SUMMARIES])) + "; ..." * (
            len(positions) > MOST_SUMMARIES
        )
        raise InputError(
            f"The truth is 0 or 1 in all but {count(len(positions), 'row')}, as it is beside a summary such as a mean.",
            Fix("Delete such rows, or leave them out with {where=}. If the fractions are meant, pass {soft=True}."),
            positions[0],
            places,
        )
