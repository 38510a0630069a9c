"""The sums of one model's losses that its summary is worked out from."""

import dataclasses

import numpy as np

from logloss.core.errors import Fix, InputError
from logloss.data.blocks import Array
from logloss.data.predictions import Predictions
from logloss.scoring.accumulator import Block
from logloss.scoring.losses import class_losses, each_loss, entries
from logloss.stats.sums import GroupedSums

NO_CLASS = -1  # This is the class of a row whose truth is spread over several.


@dataclasses.dataclass
class LossSums:
    """One model's sums by group. They hold no rows, and grow only with the number of keys.

    Attributes:
        moments: The moments of the losses, by group and class.
        shares: For rows of no one class, by group: each class's weight, then its loss, then its multilabel positives.
        clipped: The totals of the clipped rows, by group.
        clusters: The totals by group and cluster.
        by: The names of the groups' keys.
        cluster_keys: How many keys make a cluster.
        multilabel: Whether each column is its own outcome.
        eps: The largest clip that was applied.
        gap: The farthest that a row sums from 1, if that is more than its float type explains.
        negative_weights: Whether any row that counts has one, which leaves intervals undefined.
    """

    moments: GroupedSums = dataclasses.field(default_factory=GroupedSums)
    shares: GroupedSums = dataclasses.field(default_factory=GroupedSums)
    clipped: GroupedSums = dataclasses.field(default_factory=GroupedSums)
    clusters: GroupedSums = dataclasses.field(default_factory=GroupedSums)
    by: tuple[str, ...] = ()
    cluster_keys: int = 0
    multilabel: bool = False
    eps: float = 0.0
    gap: float = 0.0
    negative_weights: bool = False

    def update(self, block: Block, model: int) -> None:
        predictions, (losses, clipped, parts, totals) = block.models[model], block.scores[model]
        rows, weights, groupings = block.rows, block.weights, block.groupings
        self.moments.add_moments(groupings.classes[model], rows, losses, weights)
        if groupings.clusters:
            self.clusters.add_totals(groupings.clusters, rows, losses, weights)
        if np.count_nonzero(clipped):
            self.clipped.add_totals(groupings.groups, rows, np.where(clipped, losses, np.nan), weights)
        if not predictions.has_labels:
            self.shares.add_terms(groupings.groups, rows, losses, _class_terms(predictions.part(rows), parts))
        self.by, self.cluster_keys = block.batch.by.names, len(block.batch.cluster.names)
        self.multilabel, self.eps = predictions.form == "multilabel", predictions.eps
        self.gap = max(self.gap, totals.gap if totals.gap > 2 * predictions.epsilon else 0.0)
        if weights is not None and not weights.min() >= 0:  # Ignored rows, whose loss is NaN, may hold anything.
            self.negative_weights |= bool((weights[losses == losses] < 0).any())

    def merge(self, other: "LossSums") -> "LossSums":
        if (len(self.by), self.cluster_keys) != (len(other.by), other.cluster_keys):
            fix = Fix("Give each the same number of keys in {by=} and {cluster=}.")
            raise InputError("The batches have different keys.", fix)
        if self.by != other.by and set(self.by) == set(other.by):
            raise InputError(f"The keys are {other.by} in one batch but {self.by} in another.")
        if self.multilabel != other.multilabel:
            raise InputError("One batch has a single column of predictions, and another has several.")
        return LossSums(
            self.moments.merge(other.moments),
            self.shares.merge(other.shares),
            self.clipped.merge(other.clipped),
            self.clusters.merge(other.clusters),
            self.by,
            self.cluster_keys,
            self.multilabel,
            max(self.eps, other.eps),
            max(self.gap, other.gap),
            self.negative_weights or other.negative_weights,
        )


def _class_terms(block: Predictions, parts: Array | None) -> Array:
    """What each row adds to each class: as if it were repeated for each, with the class's share as its weight."""
    truth = block.truth[:].astype(np.float64)
    with np.errstate(all="ignore"):  # Ignored rows hold anything, and a share of 0 cancels an infinite loss.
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
