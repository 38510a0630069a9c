"""Compiled loops that add rows to a table of exact sums, shaped (cell, 2, field): each sum, then its rounding error."""

from typing import Any

import numpy as np

from logloss.backends.compiled.jit.arithmetic import add_exactly, folded
from logloss.backends.compiled.jit.compile import inline, kernel
from logloss.backends.compiled.jit.lanes import WIDTH, lanes, where
from logloss.backends.compiled.jit.memory import add_to_sums, load, prefetch_cell
from logloss.backends.interface import POWER_OF_U, POWER_OF_W, ROWS, Array

_ROWS_AHEAD = 24  # A large table is not in cache, so its cells are asked for early.
_FEW_SUMS = 8


def add_moments(table: Array, cells: Array, losses: Array, weights: Array | None) -> None:
    add = _add_moments_by_cell if len(table) * table.shape[2] <= _FEW_SUMS else _add_moments_by_row
    add(table, _plain(cells, np.intp), losses, _plain(weights, np.float64))


def add_terms(table: Array, cells: Array, losses: Array, terms: Array) -> None:
    _add_terms(table, _plain(cells, np.intp), losses, _plain(terms, np.float64))


def add_tables(table: Array, cells: Array, other: Array) -> None:
    _add_tables(table, _plain(cells, np.intp), _plain(other, np.float64))


def _plain(array: Any, dtype: type) -> Any:
    """One dtype and layout, so that each kernel here is compiled once."""
    return None if array is None else array.astype(dtype, order="C", copy=not array.flags.writeable)


@inline
def _add(table: Array, cell: int, field: int, term: float) -> None:
    table[cell, 0, field], table[cell, 1, field] = add_exactly(table[cell, 0, field], table[cell, 1, field], term)


@kernel
def _add_tables(table: Array, cells: Array, other: Array) -> None:
    for row in range(len(cells)):
        for field in range(table.shape[2]):
            _add(table, cells[row], field, other[row, 0, field])
            table[cells[row], 1, field] += other[row, 1, field]


@kernel
def _add_terms(table: Array, cells: Array, losses: Array, terms: Array) -> None:
    for row in range(len(cells)):
        if losses[row] == losses[row]:
            table[cells[row], 0, ROWS] += 1.0
            for field in range(terms.shape[1]):
                _add(table, cells[row], field + 1, terms[row, field])


@kernel
def _add_moments_by_row(table: Array, cells: Array, losses: Array, weights: Array | None) -> None:
    for row in range(len(losses)):
        prefetch_cell(table, cells[min(row + _ROWS_AHEAD, len(losses) - 1)])
        cell, u = cells[row], losses[row]
        if u != u:
            continue
        if weights is None:
            if table.shape[2] == 2:
                add_to_sums(table, cell, (1.0, u))
            else:
                add_to_sums(table, cell, (1.0, u, u * u, u * u * u))
        else:
            w = weights[row]
            u = w * u if w else 0.0
            if table.shape[2] == 3:
                add_to_sums(table, cell, (1.0, w, u))
            else:
                add_to_sums(table, cell, (1.0, w, u, w * w, w * u, u * u, w * w * w, w * w * u, w * u * u, u * u * u))


@kernel
def _add_moments_by_cell(table: Array, cells: Array, losses: Array, weights: Array | None) -> None:
    """A vectorised pass for each sum. With few cells, adding by row would wait on the last row's store."""
    for first in range(0, len(losses), 1024):
        for cell in range(len(table)):
            for field in range(table.shape[2]):
                total, error = lanes(0), lanes(0)
                for row in range(first, min(first + 1024, len(losses)), WIDTH):
                    left = len(losses) - row
                    u = load(losses, (row,), 0, left, np.nan)
                    term, power = lanes(1), field
                    counts = (u == u) & (load(cells, (row,), 0, left, None) == cell)
                    if weights is not None:
                        w, power = load(weights, (row,), 0, left, None), POWER_OF_U[field]
                        u = where(w == 0.0, 0.0, w * u)
                        for _ in range(POWER_OF_W[field]):
                            term *= w
                    for _ in range(power):
                        term *= u
                    total, error = add_exactly(total, error, where(counts, term, 0.0))
                high, low = folded(total, error)
                _add(table, cell, field, high)
                table[cell, 1, field] += low
