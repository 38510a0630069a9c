"""The reliability curve by isotonic regression, and how much of its bend is sampling noise."""

import dataclasses
from typing import NamedTuple

import numpy as np

from logloss.core.records import Serializable
from logloss.data.blocks import Array
from logloss.stats.figures import base_rate_loss

_DRAWS, _BINS = 200, 2_000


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


class Pooled(NamedTuple):
    """Distinct predictions in rising order, each with its rows' sums."""

    value: Array
    weight: Array
    positive: Array
    square_weight: Array


def pooled(value: Array, outcome: Array, weights: Array | None) -> Pooled:
    """Ties are pooled before the regression, so that their order cannot pass for skill."""
    if weights is None and outcome.dtype == np.bool_ and value.min() >= 0:
        # A float that is not negative sorts as its bits do and has one to spare. Sorting is far quicker than argsort.
        packed = (value + 0.0).astype(np.float64, copy=False).view(np.uint64) << np.uint64(1)
        packed |= outcome
        packed.sort()
        positive = (packed & np.uint64(1)).astype(np.float64)
        value = np.right_shift(packed, np.uint64(1), out=packed).view(np.float64)
    else:
        order = np.argsort(value)
        value, positive = value[order], outcome[order].astype(np.float64, copy=False)
        weights = None if weights is None else weights[order]
    weight = np.ones(len(value)) if weights is None else weights
    sums = (weight, positive, weight) if weights is None else (weight, positive * weight, weight * weight)
    is_new = value[1:] != value[:-1]
    if is_new.all():
        return Pooled(value, *sums)
    starts = np.concatenate([[0], np.flatnonzero(is_new) + 1])
    return Pooled(value[starts], *(np.add.reduceat(column, starts) for column in sums))


@np.errstate(all="ignore")
def _own_losses(weight: Array, positive: Array) -> Array:
    losses: Array = base_rate_loss(positive, weight) + base_rate_loss(np.maximum(weight - positive, 0), weight)
    return losses


def least_loss(weight: Array, positive: Array) -> float:
    """The summed loss of predicting, for each set of rows, its own frequency."""
    return float(_own_losses(weight, positive).sum())


def curve_of(rows: Pooled, chance: Array) -> Curve:
    from scipy.optimize import isotonic_regression

    starts = isotonic_regression(rows.positive / rows.weight, weights=rows.weight).blocks[:-1]
    weight, positive = np.add.reduceat(rows.weight, starts), np.add.reduceat(rows.positive, starts)
    predicted = np.add.reduceat(chance * rows.weight, starts) / weight
    return Curve(chance[starts], chance[np.append(starts[1:], len(chance)) - 1], predicted, positive / weight, weight)


def noise_floor(rows: Pooled, chance: Array) -> float:
    """The 95th percentile of miscalibration when outcomes are drawn from the predictions themselves.

    Neighbouring predictions are drawn together, in bins far narrower than the fit's steps, so time does not grow.
    """
    from scipy.optimize import isotonic_regression

    starts = np.unique(np.linspace(0, len(chance), _BINS, endpoint=False).astype(np.intp))
    weight, expected, square = (
        np.add.reduceat(x, starts) for x in (rows.weight, chance * rows.weight, rows.square_weight)
    )
    chance, trials = np.clip(expected / weight, 0, 1), np.maximum(np.rint(weight / square * weight), 1).astype(np.int64)
    # One regression serves all draws: each is lifted above the last, so that no step spans two.
    shares = np.random.default_rng(0).binomial(trials[:, None], chance[:, None], (len(trials), _DRAWS)).T / trials
    weights, lifts = np.tile(weight, _DRAWS), 2.0 * np.arange(_DRAWS)[:, None]
    starts = isotonic_regression((shares + lifts).ravel(), weights=weights).blocks[:-1]
    steps = _own_losses(np.add.reduceat(weights, starts), np.add.reduceat(shares.ravel() * weights, starts))
    with np.errstate(divide="ignore"):
        yes, no = (np.where(np.isinf(log), 0.0, -log) * weight for log in (np.log(chance), np.log1p(-chance)))
    gains = (shares * yes + (1 - shares) * no).sum(axis=1) - np.bincount(starts // len(weight), steps, _DRAWS)
    return max(float(np.quantile(gains, 0.95) / weight.sum()), 0.0)
