"""Two ways to fill the lanes from a matrix, behind one interface, so that each formula is a plain loop over columns.

Going down, each lane holds one row and a step is one column: best for few columns, or columns that lie together.
Going across, the lanes hold neighbouring columns of a single row, and what belongs to the row is in every lane.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from logloss.backends.compiled.jit.compile import inline
from logloss.backends.compiled.jit.lanes import (
    WIDTH,
    Lanes,
    Mask,
    any_lane,
    lane_max,
    lane_sum,
    lanes,
    larger_bits,
    mask,
    numbered,
    pair_sums,
)
from logloss.backends.compiled.jit.memory import load, load_along_row, store


class Cursor(NamedTuple):
    row: int
    rows: int  # how many remain from `row` on; always 1 going across
    columns: int
    across: bool  # a constant in each kernel, so the branches below cost nothing
    tiled: bool  # likewise: going down rows whose items are adjacent, where `row_totals` serves


# Of a matrix, from a row and a column on, and the largest bits so far.
Tile = Callable[[Any, Cursor, int, int, Lanes], tuple[Lanes, Lanes]]


@inline
def step(at: Cursor) -> int:
    return WIDTH if at.across else 1


@inline
def per_row(array: Any, at: Cursor) -> Lanes:
    return load(array, (at.row,), 0, at.rows, None)


@inline
def cells(matrix: Any, at: Cursor, column: int, past_the_end: float) -> Lanes:
    if at.across:
        return load(matrix, (at.row, column), 1, at.columns - column, past_the_end)
    return load(matrix, (at.row, column), 0, at.rows, None)


@inline
def put_cells(matrix: Any, at: Cursor, column: int, values: Lanes) -> None:
    if at.across:
        store(matrix, (at.row, column), 1, at.columns - column, values)
    else:
        store(matrix, (at.row, column), 0, at.rows, values)


@inline
def column_numbers(at: Cursor, column: int) -> Lanes:
    return numbered(column) if at.across else lanes(column)


@inline
def row_sum(at: Cursor, partial: Lanes) -> Lanes:
    return lane_sum(partial) if at.across else partial


@inline
def row_max(at: Cursor, partial: Lanes) -> Lanes:
    return lane_max(partial) if at.across else partial


@inline
def row_any(at: Cursor, partial: Mask) -> Mask:
    return mask(any_lane(partial)) if at.across else partial


@inline
def _one_row(matrix: Any, at: Cursor, row: int, column: int, top: Lanes) -> tuple[Lanes, Lanes]:
    values = load_along_row(matrix, (at.row + min(row, at.rows - 1), column), at.columns - column)
    return values, larger_bits(top, values)


def _doubled(half: Tile, doubling: int) -> Tile:
    rows = 1 << doubling

    def tile(matrix: Any, at: Cursor, row: int, column: int, top: Lanes) -> tuple[Lanes, Lanes]:
        first, top = half(matrix, at, row, column, top)
        second, top = half(matrix, at, row + rows, column, top)
        return pair_sums(first, second), top

    return inline(tile)


_tile: Tile = functools.reduce(_doubled, range(WIDTH.bit_length() - 1), cast(Tile, _one_row))


@inline
def row_totals(matrix: Any, at: Cursor) -> tuple[Lanes, bool]:
    """Each row's sum, and whether every cell is plainly in [0, 1]. As bits, negatives and NaN are above that range too.

    Gathering a column costs an instruction or two per cell. A tile reads along its rows instead, and adds
    neighbouring lanes until each row is one lane.
    """
    total, top = lanes(0), lanes(1)
    for column in range(0, at.columns, WIDTH if at.tiled else step(at)):
        if at.tiled:
            values, top = _tile(matrix, at, 0, column, top)
        else:
            values = cells(matrix, at, column, 0.0)
            top = larger_bits(top, values)
        total += values
    return row_sum(at, total), not any_lane(~(top == 1.0))
