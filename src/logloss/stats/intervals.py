"""Standard errors and 95% intervals of weighted means, for many groups at once. docs/statistics.md has the reasons."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logloss.backends.interface import ROWS, UU, UUU, WU, WUU, WW, WWU, WWW, U, W
from logloss.data.blocks import Array
from logloss.stats.student import both_tails, upper_quantile

LEAST_ROWS, LEAST_CLUSTERS = 10, 5  # with fewer, an interval is undefined
_MOST_REACH = 2  # Hall's correction has no bound, and one odd cluster can throw it eight standard errors out.
FEW_EVENTS = 40  # Of more events than this, a quarter or fewer come once in a hundred million times.
_ROUNDING = 16 * 2.0**-52  # a central moment smaller than this share of its raw terms is noise


class Spread(NamedTuple):
    """How a mean would vary from sample to sample. NaN where the data cannot tell."""

    stderr: Array
    skew: Array  # of the mean itself, so it falls as the root of the row count
    freedom: Array  # Student's degrees of freedom
    units: Array  # how many independent rows or clusters the data is worth
    skew_is_noisy: bool = False  # as it is for clusters and differences, unlike the losses of rows

    def part(self, groups: slice | Array) -> "Spread":
        return Spread(
            self.stderr[groups], self.skew[groups], self.freedom[groups], self.units[groups], self.skew_is_noisy
        )

    def scaled(self, factor: Array | float) -> "Spread":
        return self._replace(stderr=self.stderr * factor)

    def signed(self, sign: Array) -> "Spread":
        """That of the mean times 1 or -1."""
        return self._replace(skew=self.skew * sign)


def spread_of_rows(m: Sequence[Array]) -> Spread:
    """Weights are sampling weights: the mean is a ratio, and each row moves it by w (loss - mean) / W."""
    mean, units = m[U] / m[W], m[W] / m[WW] * m[W]
    second, third = _central(m, mean)
    stderr = np.where(units >= 2 - 1e-9, np.sqrt(second * units / (units - 1)) / m[W], np.nan)
    skew = np.where(second > 0, (third / (second * np.sqrt(second))).clip(-1, 1), 0.0)
    return Spread(stderr, skew, np.where(units >= LEAST_ROWS - 1e-9, units - 1, np.nan), units)


def _unless_noise(*terms: Array) -> Array:
    total, size = functools.reduce(np.add, terms), functools.reduce(np.add, map(np.abs, terms))
    return np.where(np.abs(total) <= _ROUNDING * size, 0.0, total)


def _central(m: Sequence[Array], mean: Array) -> tuple[Array, Array]:
    """The sums of the squares and of the cubes of u - w * mean."""
    second = _unless_noise(m[UU], -2 * mean * m[WU], mean**2 * m[WW])
    return second, _unless_noise(m[UUU], -3 * mean * m[WUU], 3 * mean**2 * m[WWU], -(mean**2) * mean * m[WWW])


def spread_of_clusters(moments: Sequence[Array], totals: Sequence[Array], group: Array, many: Array | None) -> Spread:
    """The delete-one-cluster jackknife. `totals` has each cluster's moments up to U, and `group` its group.

    Given `many`, each cell holds that many clusters of one size, and `totals` has all their moments.
    """
    counts = totals[W] != 0
    weight, loss, group = totals[W][counts], totals[U][counts], group[counts]

    def per_group(values: Array | None) -> Array:
        if values is not None and len(moments[W]) == 1:
            return np.sum(values, keepdims=True)  # pairwise, so a million clusters lose no digits
        return np.bincount(group, values, len(moments[W])).astype(np.float64)

    # A cluster's move is the mean less the mean without it, which is its residual over the weight of the rest.
    mean = (moments[U] / moments[W])[group]
    residuals = _unless_noise(loss, -weight * mean)
    if many is None:
        count, rest, squared_weights = per_group(None), moments[W][group] - weight, weight * weight
        squares, cubes = residuals * residuals, residuals * residuals * residuals
    else:
        count, rest = per_group(many[counts]), moments[W][group] - weight / many[counts]
        (squares, cubes), squared_weights = _central([own[counts] for own in totals], mean), totals[WW][counts]
    move = per_group(residuals / rest) / count
    second = per_group(squares / (rest * rest)) - count * move**2
    third = per_group(cubes / (rest * rest * rest)) - 3 * move * second - count * move**3
    stderr = np.where(count >= 2, np.sqrt(second * (count - 1) / count), np.nan)
    skew = np.where(second > 0, third / second**1.5, 0.0)
    units = moments[W] / per_group(squared_weights) * moments[W]  # unequal clusters are worth fewer equal ones
    return Spread(stderr, skew, np.where((count >= LEAST_CLUSTERS) & (units >= 2), units - 1, np.nan), units, True)


def allow_for_rare_rows(spread: Spread, m: Sequence[Array], gaps: Array, variance: Array) -> Spread:
    """The spread of a difference, unless the rare rows that would balance it may simply not have come.

    Without them the bolder model wins every row, and by a steady amount. So where the rows vary less than half as
    much as the predictions imply, and the predictions expect few such events, their own standard error stands in.
    `gaps` is the sum of the rows' absolute differences, and `variance` that of their variances if the models are equal.
    """
    units = m[W] / m[WW] * m[W]
    implied, events = np.sqrt(variance / m[ROWS] / units), gaps**2 / variance * units / m[ROWS]
    missing = (_MOST_REACH * spread.stderr < implied) & ((events < FEW_EVENTS) | (spread.stderr == 0))
    return spread._replace(stderr=np.where(missing, implied, spread.stderr), skew=np.where(missing, 0.0, spread.skew))


def spread_less_share(difference: Spread, seen_stderr: Array, new: Spread, old: Spread, share: float) -> Spread:
    """The spread of new - (1 + share) x old, from those of new - old, of new and of old.

    The variance is exact. For the skew, what the old loss does not explain of the difference is taken as independent.
    """
    covariance = (new.stderr**2 - old.stderr**2 - seen_stderr**2) / 2
    stderr = np.sqrt(np.maximum(difference.stderr**2 + share * (share * old.stderr**2 - 2 * covariance), 0.0))
    slope = np.where(old.stderr > 0, covariance / old.stderr**2, 0.0)
    third = difference.skew * difference.stderr**3 + ((slope - share) ** 3 - slope**3) * old.skew * old.stderr**3
    return difference._replace(stderr=stderr, skew=np.where(stderr > 0, third / stderr**3, 0.0).clip(-1, 1))


def interval(mean: Array, spread: Spread) -> tuple[Array, Array]:
    """Student's interval with Hall's correction for skewness. A noisy skew may widen a side, up to twofold.

    Identical losses give no interval: they only mean that the rare, costly row has not come yet.
    """
    quantile = np.where(spread.stderr > 0, upper_quantile(spread.freedom), np.nan)

    def bound(normal: Array) -> Array:
        # Inverts `_symmetric`, in a form that stays exact as the skew vanishes.
        centred = normal - spread.skew / 6
        root = np.cbrt(1 + spread.skew * centred)
        return mean - spread.stderr * 3 * centred / (root * root + root + 1)  # type: ignore[no-any-return]

    low, high = bound(quantile), bound(-quantile)
    if not spread.skew_is_noisy:
        return low, high
    reach = quantile * spread.stderr
    return np.clip(low, mean - _MOST_REACH * reach, mean - reach), np.clip(
        high, mean + reach, mean + _MOST_REACH * reach
    )


def p_value(mean: Array, spread: Spread) -> Array:
    """Two-sided, for a true mean of 0 and a noisy skew: below 0.05 exactly when `interval` leaves 0 out."""
    t = mean / spread.stderr
    weaker = np.maximum(np.minimum(np.abs(t), np.sign(t) * _symmetric(t, spread.skew)), np.abs(t) / _MOST_REACH)
    return np.where(spread.stderr > 0, both_tails(weaker, spread.freedom), np.nan)


def _symmetric(t: Array, skew: Array) -> Array:
    """Hall's (1992) monotone transformation, which removes the skew of a t statistic."""
    return t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6  # type: ignore[no-any-return]
