"""One code for each combination of keys, so that sums by key can be kept in a plain table."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logloss import backends
from logloss.data.blocks import Array, Blocks, Rows
from logloss.data.codes import Coded

_FEW_CELLS = 1024  # A table this small costs less than finding out which of its cells are used.


@dataclasses.dataclass(frozen=True, eq=False)
class Grid:
    """The keys of each cell. It holds nothing about rows, so it can outlive its batch.

    Each cell of `outer` is split by `levels`. If `used` is given, only those combinations have a cell.
    """

    size: int
    outer: "Grid | None" = None
    levels: Array | None = None
    used: Array | None = None

    def keys_of(self, cells: Array) -> tuple[Array, ...]:
        if self.outer is None or self.levels is None:
            return ()
        cells = cells if self.used is None else self.used[cells]
        outer = cells // len(self.levels)
        return (*self.outer.keys_of(outer), self.levels.take(cells - outer * len(self.levels)))


class Grouping(NamedTuple):
    """The cell of each row of a batch. Without keys there are no codes, and all rows are in the one cell."""

    codes: Rows | None
    grid: Grid

    def cells(self, rows: slice) -> Array:
        return np.zeros(rows.stop - rows.start, np.intp) if self.codes is None else self.codes[rows]

    def split(self, keys: Sequence[Coded]) -> "Grouping":
        """These cells, divided further by each of the keys."""
        return functools.reduce(Grouping._split, keys, self)

    def split_by_number(self, numbers: Rows | None, count: int) -> "Grouping":
        """These cells, divided by a number below `count`, such as a class's column. With None, all rows have -1."""
        grid = _numbered_grid(None if numbers is None else count)
        assert grid.levels is not None
        if numbers is None:
            return Grouping(self.codes, grid if self.codes is None else Grid(self.grid.size, self.grid, grid.levels))
        return self._split(Coded(numbers, grid.levels), grid if self.codes is None else None)

    def _split(self, key: Coded, grid: Grid | None = None) -> "Grouping":
        outer, width, rows = self.codes, len(key.levels), len(key.codes)

        def combined(block: slice) -> Array:
            codes = key.codes[block]
            if outer is None and codes.dtype == np.intp:
                return codes
            return backends.current().combine(None if outer is None else outer[block], width, codes)

        codes, size = Blocks((rows,), np.intp, combined), self.grid.size * width
        if size <= max(rows, _FEW_CELLS):
            return Grouping(codes, grid or Grid(size, self.grid, key.levels))
        cells, used = backends.current().factorize(codes[:])
        return Grouping(cells, Grid(len(used), self.grid, key.levels, used))


WHOLE = Grouping(None, Grid(1))


@functools.lru_cache(maxsize=16)
def _numbered_grid(count: int | None) -> Grid:
    """The batches of a stream share this grid, which lets their tables be added without looking up any key."""
    levels = np.array([-1]) if count is None else np.arange(count)
    return Grid(len(levels), WHOLE.grid, levels)
