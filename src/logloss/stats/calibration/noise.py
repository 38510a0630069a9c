"""How much miscalibration calibrated predictions show by chance, with independent rows or with clusters."""

import math
from typing import NamedTuple

import numpy as np

from logloss.data.blocks import Array, slices
from logloss.stats.calibration.isotonic import Pooled, own_losses, steps
from logloss.stats.calibration.logits import as_logits, cell_of, logit_at, sigmoid
from logloss.stats.intervals import LEAST_CLUSTERS

MOST_CLUSTERS = 1024  # More are joined into so many. Those are independent too, and enough to estimate a variance.
_DRAWS = 200
_NORMAL_95 = 1.6448536269514722
_MARGIN = 1.25  # How bands move together is estimated, and without this live forecasts raise 7.5% of false alarms.
_BEYOND_DOUBT = 9.14  # One of two squared normal deviates passes this in 0.5% of samples.
_RESOLUTION, _SIDE = 8, 96  # Residuals are summed in so many cells on each side of 0, which reach a logit of 40.
_CELLS = 2 * _SIDE
_CELL_LOGITS = logit_at(np.arange(-_SIDE, _SIDE) + 0.5, _RESOLUTION)


def quantile_of_squares(covariance: Array) -> float:
    """The 95th percentile of the squared length of a normal vector with this covariance.

    That is about a multiple of chi-squared (Satterthwaite), whose cube root is about normal (Wilson and Hilferty).
    """
    mean = float(np.trace(covariance))
    if not mean > 0:
        return 0.0
    spread = 2 / 9 * float(np.sum(covariance / mean * covariance.T / mean))
    return mean * (1 - spread + _NORMAL_95 * math.sqrt(spread)) ** 3


def past_rounding(floor: float) -> float:
    """An outcome that ties with the floor, or the default clip's cost on perfect predictions, must not pass it."""
    return floor * (1 + 1e-8) + 1e-15


def are_too_few(cluster_weights: Array) -> bool:
    """Whether clusters are too few, or too unequal, to tell anything from noise. Intervals have the same limits."""
    shares = cluster_weights / cluster_weights.sum()
    return bool(np.count_nonzero(shares) < LEAST_CLUSTERS or shares @ shares > 0.5)


def simulated_floor(bins: Pooled, design_effects: Array | float = 1.0) -> float:
    """The 95th percentile of miscalibration when outcomes are drawn from the predictions themselves.

    Neighbouring predictions are drawn together, in bins, so that time does not grow with the rows. Each
    bin is worth as many trials as Kish's effective row count, over its design effect.
    """
    worth = np.cumsum(bins.weight / bins.square_weight * bins.weight / design_effects)
    # Bins are joined until they hold a whole trial. Rounding keeps the last bits of a sum from changing the draws.
    totals = np.rint(np.append(0.0, worth[:-1]).round(6))
    totals, starts = np.unique(totals[totals < (last := max(np.rint(worth[-1].round(6)), 1))], return_index=True)
    weight, expected = np.add.reduceat(bins.weight, starts), np.add.reduceat(bins.expected, starts)
    trials, chance = np.diff(np.append(totals, last)).astype(np.int64), np.clip(expected / weight, 0, 1).round(10)
    # The seed follows from the predictions, so that the luck of one set of draws is not built into every floor.
    random = np.random.default_rng(int(chance.sum() * 1000))
    shares = random.binomial(trials[:, None], chance[:, None], (len(trials), _DRAWS)).T / trials
    # One regression serves all draws: each is lifted above the last, so that no step spans two.
    weights = np.tile(weight, _DRAWS)
    starts = steps(weights, ((shares + 2.0 * np.arange(_DRAWS)[:, None]) * weight).ravel())
    fitted = own_losses(np.add.reduceat(weights, starts), np.add.reduceat(shares.ravel() * weights, starts))
    with np.errstate(divide="ignore"):
        yes, no = (np.where(np.isinf(log), 0.0, -log) * weight for log in (np.log(chance), np.log1p(-chance)))
    gains = shares @ (yes - no) + no.sum() - np.bincount(starts // len(weight), fitted, _DRAWS)
    # Whole trials changed the variance a little, and an isotonic fit's gain goes as its power of 2/3.
    change = np.sum(bins.square_weight * design_effects) / np.sum(weight / trials * weight)
    return max(float(np.quantile(gains, 0.95, method="higher") / weight.sum() * change ** (2 / 3)), 0.0)


class Residuals(NamedTuple):
    """Sums of weight x (outcome - probability) in the cells of a coarse grid. They show how rows move together.

    Attributes:
        squares: For each cell, the sum of its rows' squared residuals.
        sums, weights: For each cluster and cell, the sum of the residuals and of the weights.
        products: For clusters that are known to be whole, the summed products of their cells' sums.
    """

    squares: Array
    sums: Array
    weights: Array
    products: Array

    @classmethod
    def of_clusters(
        cls, logits: Array, residuals: Array, weights: Array, counts: Array, clusters: Array
    ) -> "Residuals":
        """`clusters` are numbers below `MOST_CLUSTERS`."""
        cells, count = _cells(logits), int(clusters.max()) + 1
        places = clusters * _CELLS + cells
        sums, weights = (np.bincount(places, x, count * _CELLS).reshape(count, _CELLS) for x in (residuals, weights))
        return cls(np.bincount(cells, residuals**2 / counts, _CELLS), sums, weights, np.zeros((_CELLS, _CELLS)))

    @classmethod
    def of_rows(cls, logits: Array, residuals: Array, counts: Array, rows: Array) -> "Residuals":
        """For multilabel entries, where each of the `rows` is a cluster and its copies are others."""
        from scipy.sparse import csr_array

        cells, products, scaled = _cells(logits), np.zeros((_CELLS, _CELLS)), residuals / np.sqrt(counts)
        for block in slices(int(rows[-1]) + 1):
            own = slice(*np.searchsorted(rows, [block.start, block.stop]))
            sums = csr_array((scaled[own], (rows[own] - block.start, cells[own])), (block.stop - block.start, _CELLS))
            products += (sums.T @ sums).toarray()
        return cls(np.bincount(cells, scaled * scaled, _CELLS), np.zeros((0, _CELLS)), np.zeros((0, _CELLS)), products)

    def merge(self, other: "Residuals") -> "Residuals":
        fewer, more = sorted((self, other), key=lambda part: len(part.sums))
        sums, weights = more.sums.copy(), more.weights.copy()
        sums[: len(fewer.sums)] += fewer.sums
        weights[: len(fewer.sums)] += fewer.weights
        return Residuals(self.squares + other.squares, sums, weights, self.products + other.products)

    def _design_effects(self, features: Array) -> Array:
        """The covariance of sums over the cells, each in units of the deviation that independent rows would give it."""
        deviations = np.sqrt(self.squares @ features**2)
        features = features / np.where(deviations > 0, deviations, np.inf)
        by_cluster = self.sums @ features
        effects: Array = by_cluster.T @ by_cluster + features.T @ self.products @ features
        np.fill_diagonal(effects, np.maximum(effects.diagonal(), 1.0))
        return effects

    def _rate_and_slope(self) -> Array:
        centre = self.squares @ _CELL_LOGITS / (self.squares.sum() or 1.0)
        return np.column_stack([np.ones(_CELLS), _CELL_LOGITS - centre])

    def effects_on_rate_and_slope(self) -> Array:
        return self._design_effects(self._rate_and_slope()).diagonal()

    def without_bias(self, bins: Pooled, fitted: Array) -> "Residuals":
        """About the smooth fit's probabilities for the bins, if the predictions' rate or slope is off beyond doubt.

        An error that all clusters share would otherwise pass for dependence within each, and so hide itself.
        """
        features, cells = self._rate_and_slope(), _cells(as_logits(bins.low, bins.scale))
        # Residuals are small where rare events have not come, and the predictions then tell the variance better.
        chance = bins.expected / bins.weight
        predicted = np.bincount(cells, bins.square_weight * chance * (1 - chance), _CELLS)
        variances = self.effects_on_rate_and_slope() * (np.stack([self.squares, predicted]) @ features**2).max(axis=0)
        if not ((self.sums.sum(axis=0) @ features) ** 2 > _BEYOND_DOUBT * variances).any():
            return self
        bias, weight = (np.bincount(cells, x, _CELLS) for x in (fitted * bins.weight - bins.expected, bins.weight))
        return self._replace(sums=self.sums - self.weights * (bias / np.where(weight > 0, weight, 1.0)))

    def floor(self, bins: Pooled) -> float:
        """The noise floor, after Rao and Scott's (1984) corrections of chi-squared tests for clustered samples.

        The predictions are cut into bands about as wide as the steps of the fit. Rows that move together within a band
        make it worth fewer trials. Bands that move together raise a chi-squared statistic, and raise the floor by as
        much or in proportion, whichever is more.
        """
        if len(self.sums) and are_too_few(self.weights.sum(axis=1)):
            return math.nan
        used, cell = np.unique(_cells(as_logits(bins.low, bins.scale)), return_inverse=True)
        trials = np.bincount(cell, bins.weight / bins.square_weight * bins.weight)
        band = _bands(trials, sigmoid(_CELL_LOGITS[used]))
        features = np.zeros((_CELLS, band[-1] + 1))
        features[used, band] = 1.0
        effects = self._design_effects(features)
        scale = np.sqrt(np.bincount(band[cell], bins.square_weight) / np.bincount(band[cell], bins.weight))
        covariance = effects * scale * scale[:, None]
        together, apart = quantile_of_squares(covariance), quantile_of_squares(np.diag(covariance.diagonal()))
        floor = simulated_floor(bins, effects.diagonal()[band[cell]])
        return floor + _MARGIN * (together - apart) * max(floor / apart, float(0.5 / bins.weight.sum()))


def _cells(logits: Array) -> Array:
    cells: Array = np.clip(cell_of(logits, _RESOLUTION) + _SIDE, 0, _CELLS - 1)
    return cells


def _bands(trials: Array, chances: Array) -> Array:
    """Each cell's band. A step of an isotonic fit is about so wide that the predictions in it differ by their noise."""
    if len(trials) == 1:
        return np.zeros(1, np.intp)
    widths = np.gradient(2 * np.arcsin(np.sqrt(chances)))  # On this scale one trial has a variance of 1.
    spanned = np.minimum(np.cbrt(trials * widths**2), 1.0)
    return np.unique(np.floor((np.cumsum(spanned) - spanned).round(6)), return_inverse=True)[1]
