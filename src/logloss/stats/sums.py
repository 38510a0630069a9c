"""Exact sums by key, which merge without losing a digit."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from logloss import backends
from logloss.backends.interface import POWER_OF_U, ROWS, W
from logloss.backends.threads import in_parallel
from logloss.core.errors import Fix, InputError
from logloss.data.blocks import BLOCK_CELLS, Array, slices
from logloss.data.codes import as_objects, encode
from logloss.data.grouping import WHOLE, Grid, Grouping
from logloss.scoring.accumulator import Block

MOST_BYTES = 2_000_000_000  # One table then holds 31 million pairs of a group and a class, or 62 million clusters.
_CELLS_IN_CACHE = 2**15
_LOOSE_PARTS, _LOOSE_CELLS = 64, 256
NO_LENGTH = 2.0**-200  # This stands for a length of 0: it adds nothing to any other, and a loss can be divided by it.


@dataclasses.dataclass(frozen=True)
class Sums:
    """A table of sums, as `backends.interface` lays it out, with an array for each key of its cells."""

    keys: tuple[Array, ...]
    table: Array

    def __len__(self) -> int:
        return len(self.table)

    def values(self) -> Array:
        """The sums, rounded, with a row for each cell."""
        high, low = self.table[:, 0], self.table[:, 1]
        values: Array = high + low
        return values if np.isfinite(values).all() else np.where(np.isfinite(high), values, high)

    def moments(self) -> list[Array]:
        """An array for each moment, numbered as they are with weights."""
        return [self.fields[field] for field in _weighted_fields(self.table.shape[2])]

    @functools.cached_property
    def fields(self) -> Sequence[Array]:
        """The sums, rounded, with an array for each field."""
        return in_blocks(lambda cells: list(np.ascontiguousarray(Sums((), self.table[cells]).values().T)), len(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Sums, (self.keys, self.table)  # The rounded sums need not travel.

    def weight_and_loss(self) -> "Sums":
        """A view of just those two of the moments."""
        weight = _weighted_fields(self.table.shape[2])[W]
        return Sums(self.keys, self.table[..., weight : weight + 2])

    def by(self, columns: slice) -> "Sums":
        """Summed over all keys but these."""
        return Sums(self.keys[columns], self.table).compacted()

    def compacted(self) -> "Sums":
        """With each key once."""
        grouping = WHOLE.split([encode(key) for key in self.keys])
        cells = grouping.cells(slice(0, len(self)))
        table = _empty_table((grouping.grid.size, *self.table.shape[1:]))
        backends.current(len(cells)).add_tables(table, cells, self.table)
        return _used_cells(grouping.grid, table, np.flatnonzero(np.bincount(cells, minlength=len(table))))


def in_blocks(work: Callable[[slice], Sequence[Array]], count: int) -> Sequence[Array]:
    """`work(slice(0, count))`, for work that gives floats for each cell on its own: in the cache, and on all cores."""
    if count <= BLOCK_CELLS:
        return work(slice(0, count))
    results = np.empty((len(work(slice(0, 1))), count))

    def fill(cells: slice) -> None:
        for whole, part in zip(results, work(cells), strict=True):
            whole[cells] = part

    in_parallel(fill, slices(count, cells=_CELLS_IN_CACHE))
    return list(results)


def _weighted_fields(count: int) -> Sequence[int]:
    """Where a table of so many moments has each of those that a weighted one has."""
    return {2: POWER_OF_U[:3], 4: POWER_OF_U}.get(count, range(count))


def weighted_form(moments: Array, fields: int) -> Array:
    """The first moments along the last axis, numbered as they are with weights."""
    return np.take(moments, _weighted_fields(moments.shape[-1])[:fields], axis=-1)


def positions(keys: Sequence[Array], among: Sequence[Array], count: int) -> Array:
    """Where each of `count` keys stands among distinct keys that include it."""
    if not among:
        return np.zeros(count, np.intp)
    if all(a.dtype == b.dtype != object and np.array_equal(a, b) for a, b in zip(keys, among, strict=True)):
        return np.arange(count)
    grouping = WHOLE.split([encode(_concatenate_keys(pair)) for pair in zip(among, keys, strict=True)])
    cells, position = grouping.cells(slice(0, len(among[0]) + count)), np.empty(grouping.grid.size, np.intp)
    position[cells[: len(among[0])]] = np.arange(len(among[0]))
    return position.take(cells[len(among[0]) :])


def concatenate(parts: Sequence[Sums]) -> Sums:
    fields = max(part.table.shape[2] for part in parts)
    tables = [part.table if part.table.shape[2] == fields else weighted_form(part.table, fields) for part in parts]
    keys = zip(*(part.keys for part in parts), strict=True)
    return Sums(tuple(map(_concatenate_keys, keys)), np.concatenate(tables))


def _concatenate_keys(keys: Sequence[Array]) -> Array:
    if len({key.dtype.kind for key in keys}) == 1:
        return np.concatenate(keys)
    return np.fromiter((item for key in keys for item in as_objects(key)), object)


class GroupedSums:
    """Sums by key over any number of batches. Rows whose loss is NaN are left out.

    A batch's rows go into a dense table with a cell for each of its keys. Tables on the same grid merge by plain
    addition. Others are set aside with their keys, and are bundled once there are many. Bundles are combined only once
    the new outweigh the old, so that time stays linear in the rows.
    """

    def __init__(
        self, bundles: tuple[Sums, ...] = (), loose: tuple[Sums, ...] = (), dense: tuple[Grid, Array] | None = None
    ) -> None:
        self._bundles, self._loose, self._dense = bundles, loose, dense

    def add_moments(self, grouping: Grouping, block: Block, losses: Array) -> None:
        """The block gives the rows' weights and counts. With lengths, the weight of a row is that of its length."""
        weights, counts = block.weights, block.counts
        if block.lengths is not None:
            lengths = np.maximum(block.lengths, NO_LENGTH)
            weights, losses = lengths if weights is None else weights * lengths, losses / lengths
        table = self._table(grouping, 4 if weights is None else 10)
        if weights is not None and counts is not None:
            with np.errstate(all="ignore"):  # The rows whose count is 0 are left out.
                weights = weights / counts
        backends.current().add_moments(table, grouping.cells(block.rows), losses, weights, counts)

    def add_totals(self, grouping: Grouping, block: Block, losses: Array) -> None:
        """Only the count, the weight and the weighted loss."""
        self._table(grouping, 2 if block.weights is None and block.lengths is None else 3)
        self.add_moments(grouping, block, losses)

    def add_terms(self, grouping: Grouping, rows: slice, losses: Array, terms: Array) -> None:
        """Each row of `terms`, as the fields after the count."""
        backends.current().add_terms(self._table(grouping, 1 + terms.shape[1]), grouping.cells(rows), losses, terms)

    def _table(self, grouping: Grouping, fields: int) -> Array:
        self._dense = self._dense or (grouping.grid, _empty_table((grouping.grid.size, 2, fields)))
        return self._dense[1]

    def merge(self, other: "GroupedSums") -> "GroupedSums":
        if not (other._dense or other._loose or other._bundles):
            return self
        loose, dense = self._loose + other._loose, other._dense or self._dense
        if self._dense and other._dense:
            (grid, table), (other_grid, other_table) = self._dense, other._dense
            if grid is other_grid and table.shape == other_table.shape:
                dense = grid, _added(table, other_table)
            else:
                loose += self._dense_cells()
        bundles = self._bundles + other._bundles
        if len(loose) > _LOOSE_PARTS or (loose and len(loose[-1]) > _LOOSE_CELLS):
            bundles, loose = (*bundles, _combined(loose)), ()
        if bundles is not self._bundles and len(bundles) > 1 and sum(sizes := [*map(len, bundles)]) >= 2 * max(sizes):
            bundles = (_combined(bundles),)
        return GroupedSums(bundles, loose, dense)

    def _dense_cells(self) -> tuple[Sums, ...]:
        used = self._dense and _used_cells(*self._dense, np.flatnonzero(self._dense[1][:, 0, ROWS] != 0))
        return (used,) if used else ()

    def _keyed(self) -> tuple[Sums, ...]:
        return self._bundles + self._loose + self._dense_cells()

    @functools.cached_property
    def _sums(self) -> Sums | None:
        return _combined(parts) if (parts := self._keyed()) else None

    def result(self, without_keys: int = 0) -> Sums | None:
        """With each key once, and summed over so many of the first keys. None if no row was added."""
        return self._sums.by(slice(without_keys, None)) if self._sums and without_keys else self._sums

    def __reduce__(self) -> tuple[Any, ...]:
        return GroupedSums, (self._keyed(),)  # Cells that no row is in need not travel.


def _combined(parts: Sequence[Sums]) -> Sums:
    return concatenate(parts).compacted() if len(parts) > 1 else parts[0]


def _used_cells(grid: Grid, table: Array, used: Array) -> Sums:
    if len(used) == len(table) or len(used) <= BLOCK_CELLS:
        return Sums(grid.keys_of(used), table if len(used) == len(table) else table.take(used, axis=0))
    kept = np.empty((len(used), *table.shape[1:]))

    def take(cells: slice) -> tuple[Array, ...]:
        table.take(used[cells], axis=0, out=kept[cells], mode="clip")  # Any other mode goes through a copy.
        return grid.keys_of(used[cells])

    return Sums(tuple(map(np.concatenate, zip(*in_parallel(take, slices(len(used))), strict=True))), kept)


def _added(table: Array, other: Array) -> Array:
    """Two tables on one grid, cell by cell."""
    total, backend = np.empty_like(table), backends.current(len(table))

    def add(cells: slice) -> None:
        total[cells] = table[cells]
        backend.add_tables(total[cells], np.arange(cells.stop - cells.start), other[cells])

    in_parallel(add, slices(len(table), cells=_CELLS_IN_CACHE))
    return total


def _empty_table(shape: tuple[int, ...]) -> Array:
    """Starting on a cache line, so that a cell of 64 bytes is one line and not two."""
    size = math.prod(shape)
    if 8 * size > MOST_BYTES:
        raise InputError(
            f"There are too many groups or clusters: their sums would take more than {MOST_BYTES / 1e9:g} GB.",
            Fix(
                "Use coarser keys in {by=} and {cluster=}. For the loss of each row, ask for the rows' losses instead."
            ),
        )
    if size <= 1024:
        return np.zeros(shape)
    spare = np.zeros(size + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][:size].reshape(shape)
