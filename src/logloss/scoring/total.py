"""A model's bare loss, as a sum or a mean."""

import math
from typing import NamedTuple

from logloss.backends.interface import Totals
from logloss.core.errors import Fix, InputError
from logloss.data.predictions import Predictions

_MOST_TERMS = 256


class Total(NamedTuple):
    """One model's bare loss, which scoring gives for free, with what it takes to judge it.

    Attributes:
        sums: The weighted loss, the weight and the number of rows.
        divides_by_rows: Whether the mean is over the rows, as some tools take it, and not over their weight.
        certain: Whether every probability is 0 or 1.
        soft: Whether some truth is a fraction. It is looked for only where the probabilities are certain.
    """

    sums: Totals
    divides_by_rows: bool
    certain: bool
    soft: bool

    @classmethod
    def of(cls, predictions: Predictions, sums: Totals) -> "Total":
        certain = predictions.are_certain()
        return cls(sums, predictions.divides_by_rows, certain, certain and predictions.has_soft_truth())

    def merge(self, other: "Total") -> "Total":
        if self.divides_by_rows != other.divides_by_rows:
            raise InputError("One batch has a single column of predictions, and another has several.")
        sums = Totals.of([self.sums, other.sums])
        if len(sums.loss_terms) > _MOST_TERMS:
            sums = sums._replace(
                loss_terms=_two_terms(sums.loss, *sums.loss_terms),
                weight_terms=_two_terms(sums.weight, *sums.weight_terms),
            )
        return Total(sums, self.divides_by_rows, self.certain and other.certain, self.soft or other.soft)

    def sum(self) -> float:
        if self.sums.rows == 0:
            raise InputError("There are no rows to score: all are ignored.")
        if math.isnan(loss := self.sums.loss):
            raise InputError("Infinite losses with weights of both signs have no sum.", Fix("Set {eps=} above 0."))
        return loss

    def mean(self) -> float:
        divisor = self.sums.rows if self.divides_by_rows else self.sums.weight
        if self.sums.rows and not 0 < divisor < math.inf:
            raise InputError(f"The weights sum to {divisor:g}, but a mean needs a positive, finite total.")
        return self.sum() / divisor


def _two_terms(rounded: float, *terms: float) -> tuple[float, float]:
    """A sum and what rounding took from it, so that a long stream's terms do not pile up."""
    return rounded, math.fsum([*terms, -rounded]) if math.isfinite(rounded) else 0.0
