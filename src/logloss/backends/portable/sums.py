"""Add rows to a table of exact sums, shaped (cell, 2, field): each sum, and then its rounding error."""

from collections.abc import Iterator, Sequence

import numpy as np

from logloss.backends.formulas.sums import moment_terms, two_sum
from logloss.backends.interface import ROWS, Array
from logloss.backends.portable.ops import HOST
from logloss.backends.portable.summation import exact_sum

_CHUNK_ROWS = 2**14  # A chunk's temporaries stay in cache.


def add_moments(table: Array, cells: Array, losses: Array, weights: Array | None, counts: Array | None = None) -> None:
    with np.errstate(all="ignore"):
        for rows in _scored_rows(losses):
            weight, count = (None if each is None else HOST.convert(each[rows]) for each in (weights, counts))
            _Groups(table, cells[rows]).add_rows(moment_terms(HOST, losses[rows], weight, count, table.shape[2]), count)


def add_terms(table: Array, cells: Array, losses: Array, terms: Array) -> None:
    with np.errstate(all="ignore"):
        for rows in _scored_rows(losses):
            _Groups(table, cells[rows]).add_rows(list(np.ascontiguousarray(terms[rows].T, np.float64)))


def add_tables(table: Array, cells: Array, other: Array) -> None:
    with np.errstate(all="ignore"):
        for start in range(0, len(cells), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            _Groups(table, cells[rows]).add_sums(other[rows])


def _scored_rows(losses: Array) -> Iterator[slice | Array]:
    """The rows whose loss is not NaN, a chunk at a time."""
    for start in range(0, len(losses), _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        ignored = np.isnan(losses[rows])
        yield start + np.flatnonzero(~ignored) if ignored.any() else rows


class _Groups:
    """A chunk's rows, grouped by their cell of a table. The work grows with the rows, however large the table is."""

    def __init__(self, table: Array, cells: Array) -> None:
        cells = cells.astype(np.intp, copy=False)
        self._table, self._size = table, len(table)
        self._cells: slice | Array = slice(None)
        self._groups = cells
        if len(table) > len(cells):
            # Whichever row is written to a cell's slot last stands for that cell, so nothing needs sorting.
            slots, rows = np.empty(len(table), np.intp), np.arange(len(cells))
            slots[cells] = rows
            self._cells = cells[slots.take(cells) == rows]
            self._size = len(self._cells)
            slots[self._cells] = rows[: self._size]
            self._groups = slots.take(cells)

    def add_rows(self, fields: Sequence[Array], counts: Array | None = None) -> None:
        """Count the rows, and add their terms to the fields after the count."""
        sums = np.zeros((2, 1 + len(fields), self._size))
        sums[0, ROWS] = np.bincount(self._groups, counts, self._size)
        for field, terms in enumerate(fields, 1):
            sums[:, field] = self._sum_exactly(terms)
        self._merge(sums)

    def add_sums(self, other: Array) -> None:
        sums = np.empty((2, other.shape[2], self._size))
        for field, (totals, errors) in enumerate(np.ascontiguousarray(other.T)):
            sums[:, field] = self._sum_exactly(totals)
            sums[1, field] += self._sum(errors)
        self._merge(sums)

    def _sum(self, terms: Array) -> Array:
        # Counting into a single bin would wait on each store.
        return terms.sum(keepdims=True) if self._size == 1 else np.bincount(self._groups, terms, self._size)

    def _sum_exactly(self, terms: Array) -> tuple[Array, Array]:
        return exact_sum(HOST, terms, self._sum, lambda sums: sums if self._size == 1 else sums.take(self._groups))

    def _merge(self, sums: Array) -> None:
        """Add sums shaped (2, field, group) to the table."""
        held = self._table[self._cells]
        held[:, 0], lost = two_sum(held[:, 0], sums[0].T)
        held[:, 1] += lost + sums[1].T
        self._table[self._cells] = held
