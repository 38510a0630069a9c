"""Compiled loops that add rows to a table of exact sums, shaped (cell, 2, field): each sum, then its rounding error."""

import numpy as np

from logloss.inputs.blocks import Array
from logloss.jit.arithmetic import add_exactly, folded
from logloss.jit.compile import inline, kernel
from logloss.jit.lanes import WIDTH, lanes, where
from logloss.jit.memory import add_to_sums, load, prefetch_cell

# With w a row's weight and u = w * loss, the moments are the sums of these products. Intervals need all ten.
ROWS, W, U, WW, WU, UU, WWW, WWU, WUU, UUU = range(10)
_POWER_OF_W = (0, 1, 0, 2, 1, 0, 3, 2, 1, 0)
# Without weights only the powers of u differ, so a table then has one field for each of those.
_POWER_OF_U = (0, 0, 1, 0, 1, 2, 0, 1, 2, 3)
_ROWS_AHEAD = 24  # a large table is not in cache, so its cells are asked for early


def weighted_form(moments: Array, fields: int) -> Array:
    """The first `fields` moments in the layout that has weights, whichever layout they are in."""
    return np.take(moments, _POWER_OF_U[:fields], axis=-1) if moments.shape[-1] in (2, 4) else moments[..., :fields]


def weighted_columns(moments: Array) -> list[Array]:
    """As `weighted_form`, with an array for each field."""
    columns = list(np.ascontiguousarray(moments.T))
    return (
        [columns[power] for power in _POWER_OF_U[: 10 if len(columns) == 4 else 3]]
        if len(columns) in (2, 4)
        else columns
    )


@inline
def _add(table: Array, cell: int, field: int, term: float) -> None:
    table[cell, 0, field], table[cell, 1, field] = add_exactly(table[cell, 0, field], table[cell, 1, field], term)


@kernel
def add_tables(table: Array, cells: Array, other: Array) -> None:
    for row in range(len(cells)):
        for field in range(table.shape[2]):
            _add(table, cells[row], field, other[row, 0, field])
            table[cells[row], 1, field] += other[row, 1, field]


@kernel
def add_terms(table: Array, cells: Array, losses: Array, terms: Array) -> None:
    for row in range(len(cells)):
        if losses[row] == losses[row]:
            table[cells[row], 0, ROWS] += 1.0
            for field in range(terms.shape[1]):
                _add(table, cells[row], field + 1, terms[row, field])


@kernel
def add_moments_by_row(table: Array, cells: Array, losses: Array, weights: Array | None) -> None:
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
def add_moments_by_cell(table: Array, cells: Array, losses: Array, weights: Array | None) -> None:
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
                        w, power = load(weights, (row,), 0, left, None), _POWER_OF_U[field]
                        u = where(w == 0.0, 0.0, w * u)
                        for _ in range(_POWER_OF_W[field]):
                            term *= w
                    for _ in range(power):
                        term *= u
                    total, error = add_exactly(total, error, where(counts, term, 0.0))
                high, low = folded(total, error)
                _add(table, cell, field, high)
                table[cell, 1, field] += low
