"""A table of exact sums by key, which is all that a tally stores."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from logloss import backends
from logloss.backends.interface import ROWS
from logloss.core.errors import Fix, InputError
from logloss.data.blocks import Array
from logloss.data.codes import Cells, as_objects, cross, encode
from logloss.tally.moments import weighted_form

MOST_BYTES = 2_000_000_000  # in one table: 31 million pairs of a group and a class, or 62 million clusters
_LOOSE_PARTS = 64


@dataclasses.dataclass(frozen=True)
class Sums:
    keys: tuple[Array, ...]  # an array for each key column
    table: Array  # (key, 2, field): each sum, then what rounding took from it

    def __len__(self) -> int:
        return len(self.table)

    def values(self) -> Array:
        """(key, field)"""
        high, low = self.table[:, 0], self.table[:, 1]
        values: Array = high + low
        return values if np.isfinite(values).all() else np.where(np.isfinite(high), values, high)

    def by(self, columns: slice) -> "Sums":
        """Summed over all keys but these."""
        return Sums(self.keys[columns], self.table).compacted()

    def compacted(self) -> "Sums":
        """With each key once."""
        cells = cross([encode(key) for key in self.keys])
        codes = np.zeros(len(self), np.intp) if cells.codes is None else np.asarray(cells.codes[:], np.intp)
        table = _empty_table((cells.size, *self.table.shape[1:]))
        backends.current().add_tables(table, codes, np.ascontiguousarray(self.table))
        used = np.flatnonzero(np.bincount(codes, minlength=cells.size))
        return Sums(cells.keys_of(used), _rows(table, used))


def positions(keys: Sequence[Array], among: Sequence[Array], count: int) -> Array:
    """Where each of `count` keys stands among distinct keys that include it."""
    if not among:
        return np.zeros(count, np.intp)
    cells = cross([encode(_joined(pair)) for pair in zip(among, keys, strict=True)])
    assert cells.codes is not None
    codes, position = cells.codes[:], np.empty(cells.size, np.intp)
    position[codes[: len(among[0])]] = np.arange(len(among[0]))
    return position.take(codes[len(among[0]) :])


def concatenated(parts: Sequence[Sums]) -> Sums:
    fields = max(part.table.shape[2] for part in parts)
    tables = [part.table if part.table.shape[2] == fields else weighted_form(part.table, fields) for part in parts]
    return Sums(tuple(map(_joined, zip(*(part.keys for part in parts), strict=True))), np.concatenate(tables))


def _joined(keys: Sequence[Array]) -> Array:
    if len({key.dtype.kind for key in keys}) == 1:
        return np.concatenate(keys)
    return np.fromiter((item for key in keys for item in as_objects(key)), object)


@dataclasses.dataclass(frozen=True)
class Pile:
    """Sums whose parts are merged only once the new ones outweigh the old, so that time stays linear in the rows."""

    parts: tuple[Sums, ...] = ()

    def __add__(self, other: "Pile") -> "Pile":
        if not self.parts or not other.parts:
            return self if self.parts else other
        parts = self.parts + other.parts
        if len(parts) > _LOOSE_PARTS or len(parts[-1]) > _LOOSE_PARTS:
            largest, *rest = sorted(map(len, parts), reverse=True)
            if sum(rest) >= largest:
                return Pile(parts).settled()
            if len(parts) > _LOOSE_PARTS:
                parts = (parts[0], concatenated(parts[1:]).compacted())
        return Pile(parts)

    def settled(self) -> "Pile":
        return Pile((concatenated(self.parts).compacted(),)) if len(self.parts) > 1 else self

    def merged(self) -> Sums | None:
        return self.settled().parts[0] if self.parts else None


class Collector:
    """Gathers one task's rows into the cells of a batch. A cell's first field counts its rows."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._table: Array | None = None

    def _prepared(self, rows: slice, fields: int) -> tuple[Array, Array]:
        if self._table is None:
            self._table = _empty_table((self._cells.size, 2, fields))
        codes = self._cells.codes
        return self._table, np.zeros(rows.stop - rows.start, np.intp) if codes is None else codes[rows]

    def add_moments(self, rows: slice, losses: Array, weights: Array | None) -> None:
        """Rows whose loss is NaN are left out, here and below."""
        self._add_powers(rows, losses, weights, 4 if weights is None else 10)

    def add_totals(self, rows: slice, losses: Array, weights: Array | None) -> None:
        """Only the moments up to U."""
        self._add_powers(rows, losses, weights, 2 if weights is None else 3)

    def _add_powers(self, rows: slice, losses: Array, weights: Array | None, fields: int) -> None:
        backends.current().add_moments(*self._prepared(rows, fields), losses, weights)

    def add_terms(self, rows: slice, losses: Array, terms: Array) -> None:
        """Each row of `terms`, as the fields after the count."""
        backends.current().add_terms(*self._prepared(rows, 1 + terms.shape[1]), losses, terms)

    @staticmethod
    def piled(collectors: Sequence["Collector"]) -> Pile:
        tables = [collector._table for collector in collectors if collector._table is not None]
        if not tables:
            return Pile()
        table = tables[0]
        for other in tables[1:]:
            backends.current().add_tables(table, np.arange(len(table)), other)
        (used,) = table[:, 0, ROWS].nonzero()
        sums = Sums(collectors[0]._cells.keys_of(used), _rows(table, used))
        return Pile((sums,) if len(used) else ())


def _rows(table: Array, used: Array) -> Array:
    return table if len(used) == len(table) else table.take(used, axis=0)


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
