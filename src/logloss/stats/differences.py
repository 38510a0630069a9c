"""The differences between models and their tests, worked out for all groups at once."""

import dataclasses
import enum
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logloss.backends.interface import ROWS, UU, U, W
from logloss.data.blocks import Array
from logloss.stats.clusters import cluster_counts
from logloss.stats.divergences import Divergences
from logloss.stats.figures import spread_of
from logloss.stats.frames import Fields
from logloss.stats.intervals import Spread, allow_for_rare_rows, interval, p_value, spread_less_share
from logloss.stats.loss_sums import LossSums
from logloss.stats.margins import Margin
from logloss.stats.paired_sums import Pair, PairedSums
from logloss.stats.sums import GroupedSums, positions

LEVEL = 0.05
ROUNDING = 1e-9  # A difference below this share of the loss is never called, however steady it is.


class Call(enum.IntEnum):
    """What a test shows of one model against another. The value is the sign of the difference in loss."""

    BETTER = -1
    UNCLEAR = 0
    WORSE = 1

    @property
    def word(self) -> str:
        return self.name.lower()


class Difference(NamedTuple):
    """One model's loss less another's, with an item for each group. Each call is the value of a `Call`.

    Attributes:
        p_value: Holm-adjusted over all pairs and groups.
        same: Whether the two have the same loss on every row.
        call_as_given, call_rescaled: What the test shows of the rows as they are, and once they sum to 1.
    """

    mean: Array
    stderr: Array
    low: Array
    high: Array
    p_value: Array
    same: Array
    call_as_given: Array
    call_rescaled: Array

    @property
    def call(self) -> Array:
        """What holds whether the rows are rescaled or not."""
        return np.where(self.call_as_given == self.call_rescaled, self.call_as_given, 0)


@dataclasses.dataclass(frozen=True)
class Differences:
    """Some pairs of models in some groups, which are one family of tests. All rows together are one group with no key.

    Attributes:
        keys, rows, clusters: An item for each group. Without clusters, that count is 0.
        loss, clipped: A row for each model, and a column for each group.
        rescale_effect: Likewise, what rescaling the rows to sum to 1 would add to the loss.
        pairs: Each pair's row in the arrays below. Its difference is the first model's loss less the second's.
        mean, spread, same: A row for each pair, and a column for each group.
        seen_stderr: Likewise, the standard error before any allowance for rare rows.
        loss_spreads: The spread of each model's own loss, if there is a reference.
        divergences: Each model's from the reference, if they were asked for.
    """

    keys: tuple[Array, ...]
    rows: Array
    clusters: Array
    loss: Array
    clipped: Array
    rescale_effect: Array
    pairs: dict[Pair, int]
    mean: Array
    spread: Spread
    same: Array
    seen_stderr: Array
    loss_spreads: Spread | None
    divergences: Divergences | None = None

    def between(self, model: int, against: int, groups: int | slice | Array = slice(None)) -> Difference:
        found = Difference(*(part[self.pairs[min(model, against), max(model, against)], groups] for part in self._all))
        if model < against:
            return found
        mean, stderr, low, high, p, same, as_given, rescaled = found
        return Difference(0.0 - mean, stderr, 0.0 - high, 0.0 - low, p, same, -as_given, -rescaled)

    def standing(self, model: int, against: int, groups: int | Array) -> Fields:
        """The numbers in a model's `Standing` in one group, or in several."""
        loss, zero = self.loss[model, groups], np.zeros(np.shape(groups))
        mean, stderr, low, high, p = (
            (zero, zero, zero, zero, zero + np.nan) if model == against else self.between(model, against, groups)[:5]
        )
        fields = {
            "log_loss": loss,
            "difference": mean,
            "relative": relative(mean, self.loss[against, groups]),
            "stderr": stderr,
            "interval": (low, high),
            "p_value": p,
            "clipped": self.clipped[model, groups].astype(np.int64),
        }
        if self.divergences is None:
            return fields
        mean, low, high = (figure[model, groups] for figure in self.divergences)
        return fields | {"divergence": mean, "divergence_interval": (low, high)}

    @functools.cached_property
    @np.errstate(all="ignore")
    def _all(self) -> Difference:
        low, high = (np.where(self.same, 0.0, end) for end in interval(self.mean, self.spread))
        p, call = self._test(self.mean, self.spread)
        rescaled = self._test(self._rescaled, self.spread)[1] if self.rescale_effect.any() else call
        return Difference(self.mean, self.spread.stderr, low, high, p, self.same, call, rescaled)

    @property
    def _models(self) -> Array:
        """The first model of each pair, and the second."""
        return np.transpose(list(self.pairs))

    @property
    def _rescaled(self) -> Array:
        first, second = self.rescale_effect[self._models]
        shifted: Array = self.mean + (first - second)
        return shifted

    def _test(self, mean: Array, spread: Spread) -> tuple[Array, Array]:
        """The adjusted p-values and the calls, were these the means. An infinite difference needs no test."""
        p = holm(np.where(self.same & (mean == 0), 1.0, p_value(mean, spread)).ravel()).reshape(mean.shape)
        clear = (p < LEVEL) & (np.abs(mean) > ROUNDING * self.loss[self._models].min(axis=0))
        return p, np.where(clear | np.isinf(mean), np.sign(mean), Call.UNCLEAR).astype(np.int8)

    @np.errstate(all="ignore")
    def worse_than(self, reference: int, margin: Margin) -> list[tuple[int, int, float, float]]:
        """Each model and group that trails the reference by more than the margin, beyond noise.

        Each has its difference and p-value. Rows count as rescaled, so that no model gains by summing to more than 1.
        """
        first, second = self._models
        sign = np.where(second == reference, 1.0, -1.0)[:, None]
        rivals, spread = np.where(second == reference, first, second), self.spread
        if margin.is_relative and margin.size:  # The margin is then as noisy as the reference's loss.
            assert self.loss_spreads is not None
            own, base = (self.loss_spreads.part(models) for models in (rivals, slice(reference, reference + 1)))
            spread = spread_less_share(spread.signed(sign), self.seen_stderr, own, base, margin.size).signed(sign)
        p, call = self._test(self._rescaled - sign * margin.on(self.loss[reference]), spread)
        found = np.nonzero(call == sign)
        columns = (rivals[found[0]], found[1], (sign * self._rescaled)[found], p[found])
        return list(zip(*(column.tolist() for column in columns), strict=True))


@np.errstate(all="ignore")  # A group without weight, or with an infinite loss, gets NaN.
def differences_of(
    models: Sequence[LossSums], paired: PairedSums, divides_by_rows: bool, grouped: bool, for_margins: bool
) -> Differences:
    """The differences in each group or, unless `grouped`, in all rows as one group."""
    key_count = len(models[0].by)
    without, kept = (0, slice(0, key_count)) if grouped else (key_count, slice(0, 0))
    cells = models[0].moments.result(without)
    assert cells is not None
    groups = cells.by(kept)

    def group_of(keys: Sequence[Array], count: int) -> Array:
        return positions(keys[kept], groups.keys, count)

    def by_group(sums: GroupedSums, field: int) -> Array:
        """One of the sums, for each group. It is 0 where no row was added."""
        values = np.zeros(len(groups))
        if (found := sums.result(without)) is not None:
            found = found.by(kept) if len(found.keys) > len(groups.keys) else found
            values[group_of(found.keys, len(found))] = found.moments()[field]
        return values

    rows, weight = groups.moments()[:2]
    divisor = rows if divides_by_rows else np.where(weight > 0, weight, np.nan)
    loss = np.array([by_group(own.moments, U) for own in models]) / divisor
    per_length = by_group(models[0].unsized, W) / weight if models[0].unsized.result() else np.ones(len(groups))

    def spread_of_loss(sums: LossSums) -> Array:
        own, cells = np.full((4, len(groups)), np.nan), sums.moments.result(without)
        assert cells is not None
        cells = cells.by(kept)
        at = group_of(cells.keys, len(cells))
        spread = spread_of(cells, sums.clusters.result(without), sums.negative_weights)
        own[:, at] = spread.scaled((weight / divisor)[at])[:4]
        return own

    of_losses = np.stack(list(map(spread_of_loss, models)), axis=1) if for_margins else None
    shape = (len(paired.moments), len(groups))
    seen_stderr = np.full(shape, np.nan)
    mean, same, spreads = np.empty(shape), np.zeros(shape, np.bool_), np.full((4, *shape), np.nan)
    for row, (pair, sums) in enumerate(paired.moments.items()):
        first, second = loss[list(pair)]
        finite = np.isfinite(first) & np.isfinite(second)
        # The sums leave out a row in which both losses are infinite, so it counts as the same.
        same[row] = ~np.isnan(first + second) & (by_group(sums, UU) == 0)
        mean[row] = np.where(finite | same[row], by_group(sums, U) / divisor + 0.0, first - second)
        if (moments := sums.result(without)) is not None:
            own = group_of(moments.keys, len(moments))
            spread = spread_of(moments, paired.clusters[pair].result(without), models[0].negative_weights)
            seen_stderr[row, own] = spread.stderr * (weight / divisor)[own]
            if not paired.soft:
                gaps, variance = (by_group(paired.swings[pair], field)[own] for field in (W, U))
                gaps, variance = gaps * per_length[own], variance * per_length[own] ** 2
                spread = allow_for_rare_rows(spread, moments.moments(), gaps, variance)
            spreads[:, row, own] = spread.scaled((weight / divisor)[own])[:4]
        spreads[0, row] = np.where(same[row], 0.0, np.where(finite, spreads[0, row], np.nan))
    clusters = models[0].clusters.result(without)
    of_cluster = group_of(clusters.keys, len(clusters)) if clusters else np.zeros(0, np.intp)
    return Differences(
        groups.keys,
        rows,
        np.bincount(of_cluster, cluster_counts(clusters) if clusters else None, len(groups)).astype(np.int64),
        loss,
        np.array([by_group(own.clipped, ROWS) for own in models]),
        np.nan_to_num(np.array([by_group(sums, U) for sums in paired.rescale_effects.values()]) / divisor),
        {pair: row for row, pair in enumerate(paired.moments)},
        mean,
        Spread(spreads[0], spreads[1], spreads[2], spreads[3], skew_is_noisy=True),
        same,
        seen_stderr,
        None if of_losses is None else Spread(of_losses[0], of_losses[1], of_losses[2], of_losses[3]),
    )


@np.errstate(all="ignore")
def relative(difference: Array | float, loss: Array) -> Array:
    """A finite loss is 100% lower than an infinite one."""
    return np.where(difference == 0, 0.0, np.where(difference == -np.inf, -1.0, np.divide(difference, loss)))


def holm(p_values: Array) -> Array:
    """Holm's step-down adjustment. An undefined p-value stays so, and counts as a test."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1.0)
    return adjusted
