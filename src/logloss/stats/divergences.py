"""Each model's mean divergence from the reference, with its interval."""

import dataclasses
from typing import NamedTuple

import numpy as np

from logloss.backends.interface import U, W
from logloss.data.blocks import Array
from logloss.scoring.accumulator import Block
from logloss.stats.clusters import ClusterSums
from logloss.stats.figures import spread_of
from logloss.stats.intervals import interval
from logloss.stats.loss_sums import LossSums
from logloss.stats.sums import GroupedSums, positions


class Divergences(NamedTuple):
    """A row for each model, and a column for each group. The reference's are 0."""

    mean: Array
    low: Array
    high: Array


@dataclasses.dataclass
class DivergenceSums:
    """For each model but the reference, the moments of its rows' divergences by group, and their totals by cluster."""

    moments: dict[int, GroupedSums]
    clusters: dict[int, ClusterSums]

    @classmethod
    def empty(cls, models: int, reference: int) -> "DivergenceSums":
        others = [model for model in range(models) if model != reference]
        return cls({model: GroupedSums() for model in others}, {model: ClusterSums() for model in others})

    def update(self, block: Block) -> None:
        for model, sums in self.moments.items():
            divergences = block.divergences[model]
            sums.add_moments(block.groupings.groups, block, divergences)
            if clusters := block.groupings.clusters:
                self.clusters[model].add_totals(clusters, block, divergences)

    def merge(self, other: "DivergenceSums") -> "DivergenceSums":
        return DivergenceSums(
            {model: sums.merge(other.moments[model]) for model, sums in self.moments.items()},
            {model: sums.merge(other.clusters[model]) for model, sums in self.clusters.items()},
        )

    @np.errstate(all="ignore")  # A group without weight, or with an infinite divergence, gets NaN.
    def result(self, losses: LossSums, keys: tuple[Array, ...]) -> Divergences:
        """In the groups that have these keys or, with none, in all rows. `losses` are any model's."""
        without = len(losses.by) - len(keys)
        figures = np.zeros((3, len(self.moments) + 1, len(keys[0]) if keys else 1))
        for model, sums in self.moments.items():
            moments = sums.result(without)
            assert moments is not None
            values = moments.moments()
            mean = values[U] / np.where(values[W] > 0, values[W], np.nan)
            low, high = interval(
                mean, spread_of(moments, self.clusters[model].result(without), losses.negative_weights)
            )
            ends = (np.where(mean == 0, 0.0, np.maximum(end, 0.0)) for end in (low, high))
            figures[:, model, positions(moments.keys, keys, len(moments))] = mean, *ends
        return Divergences(*figures)
