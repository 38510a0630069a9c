"""The reliability curve, by isotonic regression on pooled predictions."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logloss.backends.interface import Scale
from logloss.core.records import Serializable
from logloss.data.blocks import Array
from logloss.stats.calibration.logits import all_edges, as_logits, cell_of, sigmoid
from logloss.stats.figures import base_rate_loss

_FEW_VALUES, _MOST_PASSES = 2**17, 24


@dataclasses.dataclass(frozen=True, eq=False)
class Curve(Serializable):
    """A step for each run of predictions that isotonic regression pools, in rising order."""

    low: Array
    high: Array
    predicted: Array
    """The mean prediction in the step, which runs from `low` to `high`."""
    observed: Array
    """How often the event happened."""
    weight: Array

    def of_other_class(self) -> "Curve":
        chances = (1 - column[::-1] for column in (self.high, self.low, self.predicted, self.observed))
        return Curve(*chances, weight=self.weight[::-1])  # type: ignore[misc]


class Pooled(NamedTuple):
    """Runs of predictions in rising order, each with its rows' sums.

    Attributes:
        scale: That of `low` and `high`: probabilities, or logits, where rounding would make ties of probabilities.
        low, high: The run's least and greatest prediction.
        weight, positive, expected: The sums of the weights, and of those times the outcome and the probability.
        square_weight: The sum of the squared weights.
    """

    scale: Scale
    low: Array
    high: Array
    weight: Array
    positive: Array
    expected: Array
    square_weight: Array

    @property
    def sums(self) -> tuple[Array, ...]:
        return self.weight, self.positive, self.expected, self.square_weight

    def joined_from(self, starts: Array) -> "Pooled":
        """With a run from each start to the next."""
        if len(starts) == len(self.low):
            return self
        weight, positive, expected = (np.add.reduceat(column, starts) for column in self.sums[:3])
        square = weight if self.square_weight is self.weight else np.add.reduceat(self.square_weight, starts)
        high = self.high[np.append(starts[1:], len(self.high)) - 1]
        return Pooled(self.scale, self.low[starts], high, weight, positive, expected, square)

    def cell_starts(self, resolution: int) -> Array:
        """The first run in each cell of a grid."""
        edges = all_edges(resolution)
        starts = np.searchsorted(self.low, edges if self.scale == "logits" else sigmoid(edges))
        return np.unique(np.append(0, starts[starts < len(self.low)]))

    def logits(self) -> Array:
        """Of each run's mean prediction."""
        low, high = as_logits(self.low, self.scale), as_logits(self.high, self.scale)
        return np.clip(as_logits(self.expected / self.weight, "probabilities"), low, high)


def as_chances(values: Array, scale: Scale) -> Array:
    if scale == "logits":
        return sigmoid(values)
    return values if values.min() >= 0 and values.max() <= 1 else np.clip(values, 0.0, 1.0)


def pooled(values: Array, scale: Scale, outcomes: Array, weights: Array | None, squares: Array | None) -> Pooled:
    """A run for each distinct prediction. Ties are pooled, so that their order cannot pass for skill."""
    values = values.astype(np.float64, copy=False)
    if scale != "logits":
        values = as_chances(values, scale)
    if weights is None and outcomes.dtype == np.bool_ and scale != "logits":
        # A float that is not negative sorts as its bits do and has one to spare. Sorting is far quicker than argsort.
        packed = values.view(np.uint64) << np.uint64(1)
        packed |= outcomes
        packed.sort()
        positive = (packed & np.uint64(1)).astype(np.float64)
        values = np.right_shift(packed, np.uint64(1), out=packed).view(np.float64)
    else:
        order = np.argsort(values)
        values, positive = values[order], outcomes[order].astype(np.float64, copy=False)
        weights, squares = (None if column is None else column[order] for column in (weights, squares))
    chances = sigmoid(values) if scale == "logits" else values
    if weights is None or squares is None:
        weights = squares = np.ones(len(values))
    else:
        positive, chances = positive * weights, chances * weights
    rows = Pooled(scale, values, values, weights, positive, chances, squares)
    is_new = values[1:] != values[:-1]
    return rows if is_new.all() else rows.joined_from(_starts(is_new))


def on_grid(parts: Sequence[Pooled], resolution: int) -> Pooled:
    """A run for each cell of a grid, from parts whose runs each lie within a cell."""
    scale = parts[0].scale
    low, high, *sums = (np.concatenate(columns) for columns in zip(*(part[1:] for part in parts), strict=True))
    order = np.argsort(low, kind="stable")
    starts = _starts(np.diff(cell_of(as_logits(low[order], scale), resolution)) != 0)
    high = np.maximum.reduceat(high[order], starts)
    return Pooled(scale, low[order[starts]], high, *(np.add.reduceat(column[order], starts) for column in sums))


def _starts(is_new: Array) -> Array:
    return np.append(0, np.flatnonzero(is_new) + 1)


def steps(weight: Array, positive: Array) -> Array:
    """Where each step of the isotonic regression starts."""
    starts = None
    # A few passes that pool all adjacent violators at once finish a small input long before SciPy has loaded.
    for _ in range(_MOST_PASSES if len(weight) <= _FEW_VALUES else 0):
        rates = positive / weight
        kept = _starts(rates[1:] > rates[:-1])
        starts = kept if starts is None else starts[kept]
        if len(kept) == len(weight):
            return starts
        weight, positive = np.add.reduceat(weight, kept), np.add.reduceat(positive, kept)
    from scipy.optimize import isotonic_regression

    kept = isotonic_regression(positive / weight, weights=weight).blocks[:-1]
    return kept if starts is None else starts[kept]


@np.errstate(all="ignore")
def own_losses(weight: Array, positive: Array) -> Array:
    """The summed loss of predicting, for each set of rows, its own frequency."""
    losses: Array = base_rate_loss(positive, weight) + base_rate_loss(np.maximum(weight - positive, 0), weight)
    return losses


def curve_of(rows: Pooled) -> Curve:
    fit = rows.joined_from(steps(rows.weight, rows.positive))
    low, high = as_chances(fit.low, fit.scale), as_chances(fit.high, fit.scale)
    return Curve(low, high, fit.expected / fit.weight, fit.positive / fit.weight, fit.weight)


def least_loss(weight: Array, positive: Array) -> float:
    """The summed loss after isotonic regression."""
    starts = steps(weight, positive)
    return float(own_losses(np.add.reduceat(weight, starts), np.add.reduceat(positive, starts)).sum())


def least_loss_in_any_order(rows: Pooled) -> float:
    """The summed loss after isotonic regression, had every run's negatives come before its positives."""
    apart = np.where(rows.low < rows.high, rows.positive, 0.0)
    weight = np.column_stack([rows.weight - apart, apart]).ravel()
    positive = np.column_stack([rows.positive - apart, apart]).ravel()
    return least_loss(weight[weight > 0], positive[weight > 0])
