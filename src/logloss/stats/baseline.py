"""One model's loss against the baseline's, row by row."""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from logloss.backends.interface import POWER_OF_U, POWER_OF_W, U, W
from logloss.core.spec import Spec
from logloss.data.blocks import Array
from logloss.data.grouping import WHOLE, Grouping
from logloss.scoring.accumulator import Accumulator, Block
from logloss.scoring.total import Total
from logloss.stats.differences import ROUNDING, Call
from logloss.stats.figures import base_rate_loss
from logloss.stats.intervals import interval, spread_of_clusters, spread_of_rows
from logloss.stats.sums import GroupedSums, Sums, positions

_FIELDS = {powers: field for field, powers in enumerate(zip(POWER_OF_W, POWER_OF_U, strict=True))}
_LUCK = 0.6  # A baseline that is fitted to these very rows gains a little over half a nat for each free frequency.


class Lead(NamedTuple):
    """What the paired test shows of a model against the baseline. The call is None if the test is undefined."""

    call: Call | None


class AgainstBaseline(Accumulator):
    """The paired test of a lone model, or None if its rows have no label each, have lengths or are a batch's own texts.

    The baseline's loss is the same for all rows of a class, so sums by class hold those of the rows' differences.
    """

    def __init__(self, spec: Spec) -> None:
        self._sums, self._applies = GroupedSums(), len(spec.models) == 1
        self._grouping: Grouping | None = None

    def update(self, block: Block) -> None:
        model, clusters, weights = block.models[0], block.batch.cluster, block.weights
        losses = block.scores[0].losses
        self._applies &= model.has_labels and block.batch.has_truth and block.lengths is None
        self._applies &= not clusters.per_batch
        self._applies &= weights is None or not (weights[losses == losses] < 0).any()
        if self._applies:
            if self._grouping is None:
                self._grouping = WHOLE.split(clusters.columns).split_by_number(model.truth, len(model.classes.labels))
            (self._sums.add_totals if clusters.columns else self._sums.add_moments)(self._grouping, block, losses)

    def merge(self, other: Self) -> Self:
        merged = copy.copy(self)
        merged._sums, merged._applies = self._sums.merge(other._sums), self._applies and other._applies
        merged._grouping = None
        return merged

    def result(self, spec: Spec, totals: Sequence[Total]) -> Lead | None:
        return Lead(_call(cells)) if self._applies and (cells := self._sums.result()) else None


@np.errstate(all="ignore")
def _call(cells: Sums) -> Call | None:
    """The cells are by class or, before that, by cluster."""
    m, classes = cells.moments(), cells.keys[-1].astype(np.intp)
    weight = np.bincount(classes, m[W])
    baseline = np.where(weight > 0, base_rate_loss(weight, weight.sum()) / weight, 0.0)[classes]
    if len(cells.keys) == 1:
        whole = [np.sum(_less(m, baseline, *powers), keepdims=True) for powers in _FIELDS]
        spread = spread_of_rows(whole)._replace(skew_is_noisy=True)
    else:
        clusters = cells.by(slice(0, -1))
        own = positions(cells.keys[:-1], clusters.keys, len(cells))
        totals = [np.bincount(own, _less(m, baseline, *powers)) for powers in list(_FIELDS)[: U + 1]]
        whole = [np.sum(each, keepdims=True) for each in totals]
        spread = spread_of_clusters(whole, totals, np.zeros(len(clusters), np.intp), None)
    mean, rounding = whole[U] / whole[W], ROUNDING * m[U].sum() / weight.sum()
    low, high = (end.item() for end in interval(mean, spread))
    if abs(mean) <= rounding:
        return Call.UNCLEAR
    if math.isnan(low):
        return None
    luck = _LUCK * (np.count_nonzero(weight) - 1) / spread.units.item()
    return Call.BETTER if high < 0 else Call.WORSE if low > luck else Call.UNCLEAR


def _less(m: Sequence[Array], baseline: Array, of_w: int, of_u: int) -> Array:
    """Each cell's moment with these powers, once the baseline's loss is taken off each row's."""
    terms = [math.comb(of_u, k) * (-baseline) ** k * m[_FIELDS[of_w + k, of_u - k]] for k in range(of_u + 1)]
    moment: Array = np.sum(terms, axis=0)
    return moment
