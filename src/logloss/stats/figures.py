"""The figures of a summary, worked out for all groups at once."""

import dataclasses
from typing import NamedTuple

import numpy as np

from logloss.backends.interface import ROWS, U, W
from logloss.core.class_rules import positive_class
from logloss.core.classes import Classes
from logloss.data.blocks import Array
from logloss.stats.clusters import ClusterSums, cluster_counts
from logloss.stats.intervals import Spread, interval, spread_of_clusters, spread_of_rows
from logloss.stats.loss_sums import NO_CLASS, LossSums
from logloss.stats.sums import NO_LENGTH, GroupedSums, Sums, concatenate, in_blocks, positions, weighted_form


class ByClass(NamedTuple):
    """A row for each group and class that has weight, in order of group, then column."""

    group: Array
    column: Array
    weight: Array
    loss: Array


@dataclasses.dataclass(frozen=True)
class Figures:
    """The figures of a summary as arrays, with an item for each group."""

    keys: tuple[Array, ...]
    log_loss: Array
    rows: Array
    weight: Array
    length: Array  # This is NaN unless the loss is per unit of length.
    baseline: Array
    spread: Spread
    low: Array
    high: Array
    clipped: Array
    clipped_loss: Array  # This is the clipped rows' part of `log_loss`.
    by_class: ByClass
    predicted: Array
    observed: Array
    sequences: bool


def spread_of(moments: Sums, clusters: Sums | None, negative_weights: bool) -> Spread:
    """`clusters` has the keys of `moments`, and then those of the clusters."""
    values = moments.moments()
    if clusters is None:
        figures = in_blocks(lambda own: spread_of_rows([each[own] for each in values])[:4], len(moments))
        spread = Spread(figures[0], figures[1], figures[2], figures[3])
    else:
        group = positions(clusters.keys[: len(moments.keys)], moments.keys, len(clusters))
        spread = spread_of_clusters(values, clusters.moments(), group, cluster_counts(clusters))
    return spread.scaled(np.nan) if negative_weights else spread


@np.errstate(all="ignore")  # a group without weight, or with an infinite loss, gets NaN
def figures_of(loss_sums: LossSums, classes: Classes, divides_by_rows: bool, grouped: bool) -> Figures:
    """The figures of each group or, unless `grouped`, of all rows as one group."""
    key_count = len(loss_sums.by)
    kept = slice(0, key_count if grouped else 0)

    def regrouped(sums: GroupedSums | ClusterSums) -> Sums | None:
        return sums.result(without_keys=0 if grouped else key_count)

    cells = regrouped(loss_sums.moments)
    assert cells is not None
    groups = cells.by(kept)

    def group_of(sums: Sums) -> Array:
        return positions(sums.keys[kept], groups.keys, len(sums))

    rows, weight, loss = groups.moments()[:3]
    counted, length = weight, np.full(len(groups), np.nan)
    if (unsized := regrouped(loss_sums.unsized)) is not None:
        cells, weight = unsized, np.bincount(group_of(unsized), unsized.moments()[W], len(groups))
        counted = length = np.where(np.abs(counted) > 2 * NO_LENGTH * np.abs(weight), counted, 0.0)
    divisor = rows if divides_by_rows else np.where(counted > 0, counted, np.nan)
    clipped = np.zeros((len(groups), 3))
    if (sums := regrouped(loss_sums.clipped)) is not None:
        clipped[group_of(sums)] = weighted_form(sums.values(), 3)

    shares = regrouped(loss_sums.shares)
    if loss_sums.multilabel:
        assert shares is not None
        by_class, entropy = _multilabel(shares, group_of(shares), len(groups))
    else:
        each = _class_sums(cells, shares)
        by_class = _ordered(ByClass(group_of(each), each.keys[-1], *each.fields))
        total = np.bincount(by_class.group, by_class.weight, len(groups))
        (entropies,) = in_blocks(
            lambda own: [base_rate_loss(by_class.weight[own], total[by_class.group[own]])], len(by_class.group)
        )
        entropy = np.bincount(by_class.group, entropies, len(groups))

    predicted, observed = np.full((2, len(groups)), np.nan)
    if (sums := regrouped(loss_sums.predicted)) is not None:
        predicted[group_of(sums)] = sums.moments()[U]
        positive = by_class.weight * (by_class.column == positive_class(classes))
        observed = np.bincount(by_class.group, positive, len(groups))

    spread = spread_of(groups, regrouped(loss_sums.clusters), loss_sums.negative_weights).scaled(counted / divisor)
    mean = loss / divisor
    low, high = in_blocks(lambda own: interval(mean[own], spread.part(own)), len(groups))
    return Figures(
        groups.keys,
        mean,
        rows,
        weight,
        length,
        entropy / divisor if classes.are_known else np.full(len(groups), np.nan),
        spread,
        np.maximum(low, 0.0),
        high,
        clipped[:, ROWS],
        clipped[:, U] / divisor,
        by_class if classes.are_known else ByClass(*(column[:0] for column in by_class)),
        predicted / np.where(weight > 0, weight, np.nan),
        observed / np.where(weight > 0, weight, np.nan),
        loss_sums.sequences,
    )


def base_rate_loss(weight: Array, total: Array) -> Array:
    """The summed loss of a class's rows when its frequency is predicted; exact for a class that is nearly all."""
    return np.where(weight == 0, 0.0, weight * np.log1p((total - weight) / weight))


def _class_sums(cells: Sums, shares: Sums | None) -> Sums:
    """Weight and loss by group and class."""
    sums = cells.weight_and_loss()
    if shares is None:
        return sums
    whole = cells.keys[-1] != NO_CLASS
    sums = Sums(tuple(key[whole] for key in sums.keys), sums.table[whole])
    count = shares.table.shape[2] // 2
    keys = (*(key.repeat(count) for key in shares.keys), np.tile(np.arange(count), len(shares)))
    table = shares.table[..., 1:].reshape(len(shares), 2, 2, count).transpose(0, 3, 1, 2).reshape(-1, 2, 2)
    return concatenate([sums, Sums(keys, table)]).compacted()


def _multilabel(shares: Sums, group: Array, groups: int) -> tuple[ByClass, Array]:
    weight, loss, positive = np.split(shares.values()[:, 1:], 3, axis=1)
    entropy = np.zeros(groups)
    entropy[group] = (base_rate_loss(positive, weight) + base_rate_loss(weight - positive, weight)).sum(axis=1)
    count = weight.shape[1]
    return _ordered(
        ByClass(group.repeat(count), np.tile(np.arange(count), groups), weight.ravel(), loss.ravel())
    ), entropy


def _ordered(by_class: ByClass) -> ByClass:
    rank = by_class.group * (by_class.column.max() + 1) + by_class.column
    if (rank[1:] > rank[:-1]).all() and by_class.weight.all():
        return by_class
    order = np.argsort(rank, kind="stable")
    order = order[by_class.weight[order] != 0]
    return ByClass(*(column[order] for column in by_class))
