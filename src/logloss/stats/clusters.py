"""The totals of clusters, in memory that does not grow with the number of texts or images."""

import copy
import dataclasses
from typing import Any, Self

import numpy as np

from logloss.backends.interface import POWER_OF_U, POWER_OF_W, ROWS, U, W
from logloss.data.blocks import Array, Rows
from logloss.data.grouping import Grid, Grouping
from logloss.scoring.accumulator import Block
from logloss.stats.sums import GroupedSums, Sums, concatenate, positions

_FEW_CELLS = 1024
_SIZE_BITS = 24


class ClusterSums:
    """Each cluster's totals, by group and cluster.

    A cluster with a key may get more rows from any batch, so it keeps a cell. A batch's own texts or images are
    complete, and the jackknife treats all clusters of one size alike. So once their batch meets another, they are
    folded into moments by group and size, in which each cluster is one row.

    Attributes:
        keyed: The clusters that have a cell each.
        folded: The others: by group and size and, if there are groups, also by size alone.
    """

    def __init__(self, keyed: GroupedSums | None = None, folded: tuple[GroupedSums, ...] = ()) -> None:
        self.keyed, self.folded = keyed or GroupedSums(), folded
        self._open_grid: Grid | None = None  # This is the batch whose texts or images `keyed` still holds.
        self._copies: Rows | None = None  # Each of those stands for so many clusters.
        self._cells = self._binned_cells = 0

    def add_totals(self, grouping: Grouping, block: Block, losses: Array) -> None:
        if block.batch.cluster.per_batch:
            self._open_grid, self._copies = grouping.grid, block.batch.copies
        self.keyed.add_totals(grouping, block, losses)

    def closed(self) -> "ClusterSums":
        """With a batch's own clusters folded."""
        if self._open_grid is None:
            return self
        if (each := self.keyed.result()) is None:
            return ClusterSums()
        withouts = dict.fromkeys([0, len(each.keys) - 1])
        levels = [_fold(self.keyed.result(without) or each, self._copies) for without in withouts]
        closed = ClusterSums(folded=tuple(_holding(level) for level in levels))
        closed._cells = len(levels[0])
        return closed

    def merge(self, other: Self) -> "ClusterSums":
        first, second = (self, other) if self._open_grid is other._open_grid else (self.closed(), other.closed())
        merged = copy.copy(first)
        merged.keyed, merged._cells = first.keyed.merge(second.keyed), first._cells + second._cells
        merged.folded = tuple(map(GroupedSums.merge, first.folded, second.folded)) or first.folded or second.folded
        if merged._cells > max(2 * merged._binned_cells, _FEW_CELLS):
            levels = [sums and _binned(sums) for sums in (level.result() for level in merged.folded)]
            merged.folded = tuple(_holding(level) for level in levels)
            merged._cells = merged._binned_cells = len(levels[0] or ())
        return merged

    def result(self, without_keys: int = 0) -> Sums | None:
        """By group or, without the groups' keys, as a whole. `cluster_counts` tells what the cells are."""
        if self._copies is not None:  # Only folded cells can hold several clusters.
            return self.closed().result(without_keys)
        keyed = self.keyed.result(without_keys)
        folded = self.folded[-1 if without_keys else 0].result() if self.folded else None
        return concatenate([_fold(keyed), folded]) if keyed and folded else keyed or folded


def close_clusters(sums: Any) -> None:
    """Fold a whole batch's own clusters, in place, wherever they lie among these dicts and dataclasses."""
    parts = sums if isinstance(sums, dict) else vars(sums) if dataclasses.is_dataclass(sums) else {}
    for name, part in parts.items():
        if isinstance(part, ClusterSums):
            parts[name] = part.closed()
        else:
            close_clusters(part)


def _holding(sums: Sums | None) -> GroupedSums:
    return GroupedSums(loose=(sums,) if sums else ())


def cluster_counts(clusters: Sums) -> Array | None:
    """How many clusters each cell holds. None if each holds one, which is so unless they have been folded."""
    return clusters.values()[:, ROWS] if clusters.table.shape[2] == len(POWER_OF_W) else None


@np.errstate(all="ignore")
def _fold(clusters: Sums, copies: Rows | None = None) -> Sums:
    totals = clusters.moments()
    weighs = totals[W] != 0
    times = np.ones(weighs.sum()) if copies is None else copies[:][clusters.keys[-1][weighs]]
    weight, loss = totals[W][weighs] / times, totals[U][weighs] / times
    table = np.zeros((len(weight), 2, len(POWER_OF_W)))
    table[:, 0] = times[:, None] * weight[:, None] ** POWER_OF_W * loss[:, None] ** POWER_OF_U
    each = Sums((*(key[weighs] for key in clusters.keys[:-1]), weight), table)
    return _binned(each) if len(each) else each


def _binned(folded: Sums) -> Sums:
    """With one cell for sizes that differ by less than 2**-24 of their group's weight.

    A size enters the jackknife only as the weight that is left without it, so that moves no standard error by more than
    2**-24 of itself, and equal sizes stay exact. The steps widen as the weight grows, which bounds the cells.
    """
    groups, values = folded.keys[:-1], folded.values()
    whole = folded.by(slice(0, len(groups)))
    weight = whole.values()[positions(groups, whole.keys, len(folded)), W]
    exponent = np.frexp(weight)[1] - _SIZE_BITS - 1
    size = np.ldexp(np.rint(np.ldexp(values[:, W] / values[:, ROWS], -exponent)), exponent)
    return Sums((*groups, size), folded.table).compacted()
