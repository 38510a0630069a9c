"""The sums that set models against each other on the same rows."""

import dataclasses
import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from logloss import backends
from logloss.backends.interface import InvalidRow
from logloss.core.errors import Fix, InputError
from logloss.data.blocks import Array
from logloss.data.predictions import Predictions
from logloss.scoring.accumulator import Block
from logloss.scoring.losses import score_block
from logloss.stats.clusters import ClusterSums
from logloss.stats.intervals import FEW_EVENTS
from logloss.stats.sums import MOST_BYTES, GroupedSums

OTHER_CLIPS = (1e-7, math.exp(-100))  # These are the tightest and the loosest in common use: Keras's and PyTorch's.
_CELL_BYTES = 32  # A cluster's totals take at least this much.

Pair = tuple[int, int]
Key = TypeVar("Key")
Merging = TypeVar("Merging", GroupedSums, ClusterSums)


@dataclasses.dataclass
class PairedSums:
    """For some pairs of models, the sums of the first one's losses less the second's.

    Attributes:
        moments: The moments of the differences, by group.
        clusters: Their totals by group and cluster.
        swings: By group, with each row's gap between the models as its weight, the gap under the other outcome.
        rescale_effects: For each model, the totals by group of what rescaling a row to sum to 1 adds to its loss.
        clip_effects: What each model's summed loss would gain under each of `OTHER_CLIPS`, with a row for each clip.
        soft: Whether any truth is a share and not an outcome, which leaves `swings` without meaning.
    """

    moments: dict[Pair, GroupedSums]
    clusters: dict[Pair, ClusterSums]
    swings: dict[Pair, GroupedSums]
    rescale_effects: dict[int, GroupedSums]
    clip_effects: Array
    soft: bool = False

    @classmethod
    def empty(cls, models: int, reference: int | None) -> "PairedSums":
        """For every pair, or for each model with the reference."""
        pairs = [pair for pair in itertools.combinations(range(models), 2) if reference is None or reference in pair]
        moments, swings = ({pair: GroupedSums() for pair in pairs} for _ in range(2))
        clusters = {pair: ClusterSums() for pair in pairs}
        rescale_effects = {model: GroupedSums() for model in range(models)}
        return cls(moments, clusters, swings, rescale_effects, np.zeros((len(OTHER_CLIPS), models)))

    @np.errstate(all="ignore")  # Where both losses are infinite, the models' own sums show that.
    def update(self, block: Block, eventful: frozenset[Pair]) -> frozenset[Pair]:
        """Takes and returns the pairs whose rows so far expect so many events that no further swings could matter."""
        groups, first = block.groupings.groups, block.models[0]
        cells = (block.groupings.clusters or groups).grid.size
        if _CELL_BYTES * cells * len(self.moments) > MOST_BYTES:
            raise InputError(
                f"The sums of {len(self.moments):,} pairs of models in {cells:,} groups or clusters "
                f"would take more than {MOST_BYTES / 1e9:g} GB.",
                Fix("Name a {reference=}, which leaves one pair for each model, or use coarser keys."),
            )
        self.soft = self.soft or (not first.has_labels and first.part(block.rows).has_soft_truth())
        for pair in self.moments:
            ours, theirs = (block.scores[model].losses for model in pair)
            if self.soft or pair in eventful:
                differences = ours - theirs
            else:  # A multilabel row is a mean over its outcomes.
                scale = 1 / first.width if first.form == "multilabel" else 1.0
                differences, gaps, swings = backends.current().pair(ours, theirs, scale)
                if self._add_swings(block, pair, gaps, swings):
                    eventful |= {pair}
            self.moments[pair].add_moments(groups, block, differences)
            if clusters := block.groupings.clusters:
                self.clusters[pair].add_totals(clusters, block, differences)
        for model in range(len(block.models)):
            self._add_clip_effects(block, model)
            self._add_rescale_effects(block, model)
        return eventful

    def _add_swings(self, block: Block, pair: Pair, gaps: Array, swings: Array) -> bool:
        """Returns whether the block makes the pair eventful."""
        if block.weights is not None:
            gaps *= (block.weights != 0) * (1 if block.counts is None else block.counts)
        is_plain = block.weights is block.lengths is None and not (block.groupings.clusters or block.batch.by.columns)
        alone = replace(block, weights=gaps, counts=None, lengths=None)
        self.swings[pair].add_totals(block.groupings.groups, alone, swings)
        # No swing is above 2, so all the rows will expect at least half as many events as these gaps add up to.
        return bool(is_plain and np.nansum(gaps) >= 2 * FEW_EVENTS and np.fmax.reduce(gaps) > 2 * np.fmin.reduce(gaps))

    def _add_clip_effects(self, block: Block, model: int) -> None:
        predictions, scores = block.models[model], block.scores[model]
        # A row with a label has one term, so its loss shows whether any clip could reach it. Some tools add their clip
        # to the probability, which doubles it.
        if predictions.eps and (
            not predictions.has_labels
            or np.fmax.reduce(scores.losses) >= -math.log(2.5 * max(predictions.eps, *OTHER_CLIPS))
        ):
            others = (score_block(replace(predictions, eps=eps, convention=None), block.rows) for eps in OTHER_CLIPS)
            self.clip_effects[:, model] += [other.loss - scores.totals.loss for other in others]

    def _add_rescale_effects(self, block: Block, model: int) -> None:
        predictions, scores = block.models[model], block.scores[model]
        if predictions.scale != "probabilities" or scores.totals.gap <= 2 * predictions.epsilon:
            return
        try:
            rescaled = _losses(replace(predictions, scale="scores", convention=None), block.rows)
        except InvalidRow:  # Other tools score rows that sum to 0, which have no rescaling.
            return
        self.rescale_effects[model].add_totals(block.groupings.groups, block, rescaled - scores.losses)

    def merge(self, other: "PairedSums") -> "PairedSums":
        return PairedSums(
            _merged(self.moments, other.moments),
            _merged(self.clusters, other.clusters),
            _merged(self.swings, other.swings),
            _merged(self.rescale_effects, other.rescale_effects),
            self.clip_effects + other.clip_effects,
            self.soft or other.soft,
        )


def _losses(predictions: Predictions, rows: slice) -> Array:
    losses = np.empty(rows.stop - rows.start)
    score_block(predictions, rows, losses, np.empty(len(losses), np.bool_))
    return losses


def _merged(ours: Mapping[Key, Merging], theirs: Mapping[Key, Merging]) -> dict[Key, Merging]:
    return {key: sums.merge(theirs[key]) for key, sums in ours.items()}
