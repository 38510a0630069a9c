"""The sums of one model's losses that its summary is worked out from."""

import dataclasses
import math

import numpy as np

from logloss.core.class_rules import positive_class
from logloss.core.errors import Fix, InputError
from logloss.core.names import is_fraction
from logloss.data.blocks import Array
from logloss.data.counts import is_count
from logloss.data.predictions import Predictions
from logloss.scoring.accumulator import Block
from logloss.scoring.losses import class_losses, each_loss, entries, probabilities_of
from logloss.stats.clusters import ClusterSums
from logloss.stats.sums import GroupedSums

NO_CLASS = -1  # This is the class of a row whose truth is spread over several.


@dataclasses.dataclass
class LossSums:
    """One model's sums by group. They hold no rows, and grow only with the number of keys.

    Attributes:
        moments: The moments of the losses, by group and class.
        unsized: If those are per unit of length, the totals by group and class without regard to length.
        shares: For rows of no one class, by group: each class's weight, then its loss, then its multilabel positives.
        clipped: The totals of the clipped rows, by group.
        clusters: The totals by group and cluster.
        predicted: For two classes, the totals of the positive one's probability, by group.
        by: The names of the groups' keys.
        cluster_keys: How many keys make a cluster.
        multilabel: Whether each column is its own outcome.
        eps: The largest clip that was applied.
        gap: The farthest that a row sums from 1, if that is more than its float type explains.
        negative_weights: Whether any row that counts has one, which leaves intervals undefined.
        whole_weight: The greatest weight if all are whole numbers, and so might be meant as counts. Otherwise NaN.
        sequences: Whether the rows are the tokens of texts.
    """

    moments: GroupedSums = dataclasses.field(default_factory=GroupedSums)
    unsized: GroupedSums = dataclasses.field(default_factory=GroupedSums)
    shares: GroupedSums = dataclasses.field(default_factory=GroupedSums)
    clipped: GroupedSums = dataclasses.field(default_factory=GroupedSums)
    clusters: ClusterSums = dataclasses.field(default_factory=ClusterSums)
    predicted: GroupedSums = dataclasses.field(default_factory=GroupedSums)
    by: tuple[str, ...] = ()
    cluster_keys: int = 0
    multilabel: bool = False
    eps: float = 0.0
    gap: float = 0.0
    negative_weights: bool = False
    whole_weight: float = 0.0
    sequences: bool = False

    def update(self, block: Block, model: int) -> None:
        predictions, (losses, clipped, parts, totals) = block.models[model], block.scores[model]
        rows, weights, groupings = block.rows, block.weights, block.groupings
        self.moments.add_moments(groupings.classes[model], block, losses)
        if groupings.clusters:
            self.clusters.add_totals(groupings.clusters, block, losses)
        if np.count_nonzero(clipped):
            self.clipped.add_totals(groupings.groups, block, np.where(clipped, losses, np.nan))
        if block.lengths is not None:
            block = dataclasses.replace(block, lengths=None)
            self.unsized.add_totals(groupings.classes[model], block, losses)
        if not predictions.has_labels:
            self.shares.add_terms(groupings.groups, rows, losses, _class_terms(predictions.part(rows), parts))
        if block.batch.weights is not None and not math.isnan(self.whole_weight):
            self.whole_weight = float(np.maximum(self.whole_weight, _greatest_whole_weight(block, losses)))
        self.by, self.cluster_keys = block.batch.by.names, len(block.batch.cluster.names)
        self.multilabel, self.eps = predictions.form == "multilabel", predictions.eps
        self.sequences = block.batch.in_sequences
        self.gap = max(self.gap, totals.gap if totals.gap > 2 * predictions.epsilon else 0.0)
        if weights is not None and not weights.min() >= 0:  # Ignored rows, whose loss is NaN, may hold anything.
            self.negative_weights |= bool((weights[losses == losses] < 0).any())

    def add_predicted(self, block: Block, model: int) -> None:
        predictions = block.models[model]
        if len(predictions.classes.labels) == 2 and predictions.form != "multilabel" and block.batch.has_truth:
            block = block if block.lengths is None else dataclasses.replace(block, lengths=None)
            self.predicted.add_totals(block.groupings.groups, block, _positive_probabilities(block, model))

    def merge(self, other: "LossSums") -> "LossSums":
        if (len(self.by), self.cluster_keys) != (len(other.by), other.cluster_keys):
            fix = Fix(
                "Give each the same number of keys in {by=} and {cluster=}. "
                "Rows with several axes have one cluster key of their own, unless you pass {cluster=False}."
            )
            raise InputError("The batches have different keys.", fix)
        if self.by != other.by and set(self.by) == set(other.by):
            raise InputError(f"The keys are {other.by} in one batch but {self.by} in another.")
        if self.multilabel != other.multilabel:
            raise InputError("One batch has a single column of predictions, and another has several.")
        return LossSums(
            self.moments.merge(other.moments),
            self.unsized.merge(other.unsized),
            self.shares.merge(other.shares),
            self.clipped.merge(other.clipped),
            self.clusters.merge(other.clusters),
            self.predicted.merge(other.predicted),
            self.by,
            self.cluster_keys,
            self.multilabel,
            max(self.eps, other.eps),
            max(self.gap, other.gap),
            self.negative_weights or other.negative_weights,
            float(np.maximum(self.whole_weight, other.whole_weight)),
            self.sequences and other.sequences,
        )


@np.errstate(all="ignore")
def _positive_probabilities(block: Block, model: int) -> Array:
    """NaN where a row is ignored."""
    predictions, scores = block.models[model], block.scores[model]
    column, losses = positive_class(predictions.classes), scores.losses
    if predictions.scale == "logits" and predictions.has_labels and not predictions.eps:
        # A row's loss already holds its probability, which spares a second sigmoid.
        return np.where(predictions.truth[block.rows] == column, np.exp(-losses), -np.expm1(-losses))
    values = probabilities_of(predictions.part(block.rows))
    chances = (values if values.ndim == 1 else values[:, column]).astype(np.float64, order="C", copy=False)
    return chances if predictions.ignore is None else np.where(np.isnan(losses), np.nan, chances)


def _greatest_whole_weight(block: Block, losses: Array) -> float:
    assert block.batch.weights is not None
    weights = block.batch.weights[block.rows]
    if block.counts is not None or (is_fraction(float(weights[0])) and not np.isnan(losses[0])):
        return math.nan
    weights = weights if block.models[0].ignore is None else weights[~np.isnan(losses)]
    return float(weights.max(initial=0)) if is_count(weights).all() else math.nan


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
