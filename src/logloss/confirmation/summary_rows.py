"""A row of means among labels of 0 and 1, which would pass for soft truth."""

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
        few = len(self._positions) <= _MOST_HELD and totals[0].sums.rows >= FEWEST_ROWS
        return sorted(self._positions) if few else None


def summary_row_checks(source: TableSource, request: Request) -> Iterator[Check]:
    if not request.get("soft"):
        yield Check(Fractions, functools.partial(_judge, source))


def _judge(source: TableSource, positions: list[int] | None) -> None:
    if not positions:
        return
    files = source.files()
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
