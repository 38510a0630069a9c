"""Balanced class weights for a stream: its sums are kept by class, and are weighed when a result is asked for."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from logloss.backends.interface import POWER_OF_U, POWER_OF_W, U, W
from logloss.core.errors import Fix, InputError
from logloss.core.spec import Spec
from logloss.data.blocks import Array
from logloss.scoring.accumulator import Block
from logloss.scoring.balance import balanced_weights
from logloss.scoring.total import Total
from logloss.stats.comparing import Compared, Comparing
from logloss.stats.evaluation import Evaluation
from logloss.stats.loss_sums import LossSums
from logloss.stats.sums import GroupedSums, Sums, weighted_form

_GIVE_WEIGHTS = Fix("Give {class_weight=} the weights themselves.")


class Balancing(Comparing):
    """For one model with labels, scored without class weights."""

    def update(self, block: Block) -> None:
        if len(block.models) > 1 or not block.models[0].has_labels or block.lengths is not None:
            raise InputError(
                "A tally balances the classes only of one model, with labels and no length.", _GIVE_WEIGHTS
            )
        super().update(
            dataclasses.replace(block, groupings=block.groupings._replace(groups=block.groupings.classes[0]))
        )

    def total(self, total: Total) -> Total:
        """The bare loss, once the classes weigh the same."""
        weights, moments = self._by_class()
        loss, weight = (weights[weights > 0] * moments[field][weights > 0] for field in (U, W))
        return total._replace(sums=total.sums._replace(loss_terms=loss.tolist(), weight_terms=weight.tolist()))

    def result(self, spec: Spec, totals: Sequence[Total]) -> Compared:
        sums, evaluation = self._loss_sums, Evaluation(spec)
        if sums.cluster_keys:
            fix = Fix("Call log_loss(), pass {cluster=False}, or give {class_weight=} the weights themselves.")
            raise InputError("A tally keeps no sums by cluster and class, which a balanced interval needs.", fix)
        weights, groups = self._by_class()[0], slice(0, len(sums.by))
        evaluation.sums[0] = dataclasses.replace(
            sums,
            moments=_weighed(sums.moments, weights, len(POWER_OF_W), slice(None)),
            clipped=_weighed(sums.clipped, weights, 3, groups),
            predicted=_weighed(sums.predicted, weights, 3, groups),
        )
        return Compared(evaluation.result(spec, [self.total(totals[0])]), None)

    @property
    def _loss_sums(self) -> LossSums:
        sums: LossSums = self.sums()["losses"][0]
        return sums

    def _by_class(self) -> tuple[Array, list[Array]]:
        """Each column's balancing weight, and its moments up to the loss."""
        cells = self._loss_sums.moments.result()
        if cells is None:
            return np.zeros(0), [np.zeros(0)] * 3
        moments = [np.bincount(cells.keys[-1], field) for field in cells.moments()[:3]]
        return balanced_weights(moments[W]), moments


@np.errstate(invalid="ignore")
def _weighed(sums: GroupedSums, weights: Array, fields: int, kept: slice) -> GroupedSums:
    """The first fields of sums whose last key is the class, had each row its class's weight, by the kept keys."""
    if (cells := sums.result()) is None:
        return sums
    factors = weights[cells.keys[-1], None, None] ** np.add(POWER_OF_W, POWER_OF_U)[:fields]
    return GroupedSums((Sums(cells.keys, weighted_form(cells.table, fields) * factors).by(kept),))
