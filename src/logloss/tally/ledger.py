"""Everything that a summary needs to know of the rows so far, and how a batch of rows is entered."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from logloss.backends.interface import ROWS
from logloss.backends.threads import in_parallel
from logloss.core.errors import Fix, InputError
from logloss.data.batch import Batch
from logloss.data.blocks import BLOCK_CELLS, Array
from logloss.data.classes import Classes
from logloss.data.codes import Cells, Coded, cross
from logloss.data.faults import has_only_certainties, has_soft_truth
from logloss.data.keys import read_keys
from logloss.scoring.losses import blocks_of, class_losses, each_loss, entries, most_threads, score_block
from logloss.tally.sums import Collector, Pile

NO_CLASS = -1  # the class of a row whose truth is spread over several
_TASK_CELLS, _MOST_TASKS = 2**19, 64


@dataclasses.dataclass(frozen=True)
class Layout:
    """What must be the same in every batch."""

    by: tuple[str, ...]
    cluster_keys: int
    multilabel: bool
    divides_by_rows: bool

    def check_matches(self, other: "Layout") -> None:
        if (len(self.by), self.cluster_keys) != (len(other.by), other.cluster_keys):
            raise InputError(
                "The batches have different keys.", Fix("Give each the same number of keys in {by=} and {cluster=}.")
            )
        if self.by != other.by and set(self.by) == set(other.by):
            raise InputError(f"The keys are {other.by} in one batch but {self.by} in another.")
        if (self.multilabel, self.divides_by_rows) != (other.multilabel, other.divides_by_rows):
            raise InputError("One batch has a single column of predictions, and another has several.")


@dataclasses.dataclass(frozen=True)
class Ledger:
    classes: Classes
    layout: Layout
    moments: Pile  # by group and class
    shares: Pile  # by group, of NO_CLASS rows: each class's weight, then its loss, then (multilabel) its positives
    clipped: Pile  # by group
    clusters: Pile  # by group and cluster
    eps: float
    gap: float  # the farthest that a row sums from 1, if that is more than its float type explains
    negative_weights: bool
    soft: bool  # some truth has a fraction; only noted while `certain`
    certain: bool  # every probability is 0 or 1

    def __add__(self, other: "Ledger") -> "Ledger":
        self.layout.check_matches(other.layout)
        return Ledger(
            self.classes.joined(other.classes),
            self.layout,
            self.moments + other.moments,
            self.shares + other.shares,
            self.clipped + other.clipped,
            self.clusters + other.clusters,
            max(self.eps, other.eps),
            max(self.gap, other.gap),
            self.negative_weights or other.negative_weights,
            self.soft or other.soft,
            self.certain and other.certain,
        )

    @property
    def rows(self) -> int:
        return int(sum(part.table[:, 0, ROWS].sum() for part in self.moments.parts))

    def settled(self) -> "Ledger":
        """With each pile in one part."""
        piles = {name: getattr(self, name).settled() for name in ("moments", "shares", "clipped", "clusters")}
        return dataclasses.replace(self, **piles)


def tasks_of(batch: Batch, cells: int) -> list[list[slice]]:
    """Runs of blocks. Each run fills a table of its own, so there are fewer where tables are large."""
    if len(batch) * batch.width <= BLOCK_CELLS:
        return [[slice(0, len(batch))]]
    blocks = blocks_of(batch, BLOCK_CELLS)
    affordable = max(BLOCK_CELLS // cells, 2 if len(batch) > 4 * cells else 1)
    count = max(1, min(len(batch) * batch.width // _TASK_CELLS, _MOST_TASKS, affordable, len(blocks)))
    bounds = [len(blocks) * task // count for task in range(count + 1)]
    return [blocks[start:stop] for start, stop in itertools.pairwise(bounds)]


def enter(batch: Batch, by: Any = None, cluster: Any = None, out: Array | None = None) -> Ledger:
    """Check, score and sum a batch. `out` receives each row's loss."""
    fits = isinstance(out, np.ndarray) and out.shape == (len(batch),) and out.dtype == float and out.flags.writeable
    if out is not None and not fits:
        raise InputError(
            f"Expected room for {len(batch):,} losses.",
            Fix("Give {out=} a writable float64 array with one item per row."),
        )
    groups, clusters = read_keys(by, batch, "by"), read_keys(cluster, batch, "cluster")
    one_class_each = batch.form == "labelled" or (batch.form == "binary" and not batch.soft)
    group_cells = cross(groups.columns)
    class_cells = cross([*groups.columns, _class_key(batch, one_class_each)])
    cluster_cells = cross([*groups.columns, *clusters.columns]) if clusters.columns else group_cells
    all_cells: Sequence[Cells] = (class_cells, group_cells, group_cells, cluster_cells)

    def run(blocks: list[slice]) -> tuple[list[Collector], float, bool]:
        collectors = moments, shares, clipped, by_cluster = [Collector(cells) for cells in all_cells]
        gap, negative = 0.0, False
        for rows in blocks:
            count = rows.stop - rows.start
            losses, was_clipped = np.empty(count) if out is None else out[rows], np.empty(count, np.bool_)
            parts = np.empty((count, batch.width)) if batch.form == "distribution" else None
            gap = max(gap, score_block(batch, rows, losses, was_clipped, parts).gap)
            weights = None if batch.weights is None else batch.weights[rows]
            negative = negative or has_negative(weights, losses)
            moments.add_moments(rows, losses, weights)
            if clusters.columns:
                by_cluster.add_totals(rows, losses, weights)
            if np.count_nonzero(was_clipped):
                clipped.add_totals(rows, np.where(was_clipped, losses, np.nan), weights)
            if not one_class_each:
                shares.add_terms(rows, losses, _class_terms(batch.part(rows), parts))
        return collectors, gap, negative

    tasks = tasks_of(batch, max(class_cells.size * (1 if one_class_each else batch.width), cluster_cells.size))
    collected, gaps, negatives = zip(*in_parallel(run, tasks, most_threads(batch)), strict=True)
    moments, shares, clipped, by_cluster = map(Collector.piled, zip(*collected, strict=True))
    certain = batch.scale == "probabilities" and has_only_certainties(batch)
    return Ledger(
        batch.classes,
        Layout(groups.names, len(clusters.columns), batch.form == "multilabel", batch.divides_by_rows),
        moments,
        shares,
        clipped,
        by_cluster,
        batch.eps,
        max(gaps) if max(gaps) > 2 * batch.epsilon else 0.0,
        any(negatives),
        certain and has_soft_truth(batch),
        certain,
    )


def has_negative(weights: Array | None, losses: Array) -> bool:
    """Whether a row that counts has a negative weight. Ignored rows, whose loss is NaN, may hold anything."""
    return weights is not None and not weights.min() >= 0 and bool((weights[losses == losses] < 0).any())


def _class_key(batch: Batch, one_class_each: bool) -> Coded:
    if one_class_each:
        return Coded(batch.truth, np.arange(len(batch.classes.labels)))
    return Coded(np.broadcast_to(np.intp(0), len(batch)), np.array([NO_CLASS]))


def _class_terms(block: Batch, parts: Array | None) -> Array:
    """What each row adds to each class: as if it were repeated for each, with the class's share as its weight."""
    truth = block.truth[:].astype(np.float64)
    with np.errstate(all="ignore"):  # ignored rows hold anything, and a zero share cancels an infinite loss
        if parts is not None:
            columns = [truth, parts]
        elif block.form == "binary":
            shares = np.column_stack([1.0 - truth, truth])
            columns = [shares, np.where(shares > 0, shares * class_losses(block), 0.0)]
        else:
            kept = truth != block.ignore
            shares = kept / kept.sum(axis=1, keepdims=True)
            losses = each_loss(entries(block)).reshape(truth.shape)
            columns = [shares, np.where(kept, shares * losses, 0.0), np.where(kept, shares * truth, 0.0)]
        terms = np.hstack(columns)
        if block.weights is None:
            return terms
        weights = block.weights[:][:, None]
        return np.where(weights != 0, weights * terms, 0.0)
