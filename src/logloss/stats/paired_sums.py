"""The sums that set models against each other on the same rows."""

import contextlib
import dataclasses
import itertools
import math
from dataclasses import replace

import numpy as np

from logloss.backends.interface import InvalidRow
from logloss.data.blocks import Array
from logloss.scoring.accumulator import Block
from logloss.scoring.losses import score_block
from logloss.stats.sums import GroupedSums

OTHER_CLIPS = (1e-7, math.exp(-100))  # These are the tightest and the loosest in common use: Keras's and PyTorch's.
_LEAST_CLIPPED_LOSS = -math.log(max(OTHER_CLIPS))

Pair = tuple[int, int]


@dataclasses.dataclass
class PairedSums:
    """For each pair of models, the sums of the first one's losses less the second's.

    Attributes:
        moments: The moments of the differences, by group.
        clusters: Their totals by group and cluster.
        clip_effects: What each model's summed loss would gain under each of `OTHER_CLIPS`, with a row for each clip.
        rescale_effects: What each model's summed loss would gain if its rows were rescaled to sum to 1.
    """

    moments: dict[Pair, GroupedSums]
    clusters: dict[Pair, GroupedSums]
    clip_effects: Array
    rescale_effects: Array

    @classmethod
    def empty(cls, models: int) -> "PairedSums":
        pairs = list(itertools.combinations(range(models), 2))
        moments, clusters = ({pair: GroupedSums() for pair in pairs} for _ in range(2))
        return cls(moments, clusters, np.zeros((len(OTHER_CLIPS), models)), np.zeros(models))

    def update(self, block: Block) -> None:
        for first, second in self.moments:
            with np.errstate(invalid="ignore"):  # Where both losses are infinite, the models' own sums show that.
                differences = block.scores[first].losses - block.scores[second].losses
            self.moments[first, second].add_moments(block.groupings.groups, block, differences)
            if clusters := block.groupings.clusters:
                self.clusters[first, second].add_totals(clusters, block, differences)
        for model, (predictions, scores) in enumerate(zip(block.models, block.scores, strict=True)):
            # A row with a label has one term, so its loss shows whether any clip could reach it.
            in_reach = (
                not predictions.has_labels
                or scores.clipped.any()
                or np.fmax.reduce(scores.losses) > _LEAST_CLIPPED_LOSS
            )
            if predictions.eps and in_reach:
                others = (
                    score_block(replace(predictions, eps=eps, convention=None), block.rows) for eps in OTHER_CLIPS
                )
                self.clip_effects[:, model] += [other.loss - scores.totals.loss for other in others]
            if scores.totals.gap > 2 * predictions.epsilon:
                with contextlib.suppress(InvalidRow):  # Other tools score rows that sum to 0, which have no rescaling.
                    rescaled = score_block(replace(predictions, scale="scores", convention=None), block.rows)
                    as_given = (
                        score_block(replace(predictions, convention=None), block.rows)
                        if predictions.convention
                        else scores.totals
                    )
                    self.rescale_effects[model] += rescaled.loss - as_given.loss

    def merge(self, other: "PairedSums") -> "PairedSums":
        return PairedSums(
            {pair: sums.merge(other.moments[pair]) for pair, sums in self.moments.items()},
            {pair: sums.merge(other.clusters[pair]) for pair, sums in self.clusters.items()},
            self.clip_effects + other.clip_effects,
            self.rescale_effects + other.rescale_effects,
        )
