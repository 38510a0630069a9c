"""A model's bare loss, as a sum or a mean."""

import math
from typing import NamedTuple

from logloss.backends.interface import Totals
from logloss.core.classes import Classes
from logloss.core.errors import Fix, InputError, Option, choose_one
from logloss.data.axes import two_axes
from logloss.data.batch import swapped_arguments
from logloss.data.predictions import Predictions
from logloss.scoring.losses import total

_MOST_TERMS = 256


class Total(NamedTuple):
    """One model's bare loss, which scoring gives for free, with what it takes to judge it.

    Attributes:
        sums: The weighted loss, the weight and the number of rows.
        divides_by_rows: Whether the mean is over the rows, as some tools take it, and not over their weight.
        certain: Whether every probability is 0 or 1.
        soft: Whether some truth is a fraction. It is looked for only where the probabilities are certain.
        other_gain: If it is in doubt which class a single column refers to, how much lower the summed loss would be
            were it the other.
        length: The weighted sum of the rows' lengths, if the loss is divided by that.
        doubtful_shape: As in `Batch`. The rows then have a mean, but no one sum.
    """

    sums: Totals
    divides_by_rows: bool
    certain: bool
    soft: bool
    other_gain: float
    length: float | None = None
    doubtful_shape: tuple[int, ...] | None = None

    @classmethod
    def of(cls, predictions: Predictions, sums: Totals) -> "Total":
        certain = predictions.are_certain()
        sums = sums if predictions.counts is None else sums._replace(rows=predictions.counted_rows())
        other_gain = sums.loss - total(predictions.reordered([1, 0])).loss if predictions.classes.doubtful else 0.0
        soft = certain and predictions.has_soft_truth()
        return cls(sums, predictions.divides_by_rows, certain, soft, other_gain, predictions.total_length())

    @property
    def divisor(self) -> float:
        """What the summed loss is divided by."""
        return self.sums.rows if self.divides_by_rows else self.sums.weight if self.length is None else self.length

    def merge(self, other: "Total") -> "Total":
        if (self.length is None) != (other.length is None):
            raise InputError("One batch has lengths, and another has none.", Fix("Give every batch its {length=}."))
        if self.divides_by_rows != other.divides_by_rows:
            raise InputError("One batch has a single column of predictions, and another has several.")
        sums = Totals.of([self.sums, other.sums])
        if len(sums.loss_terms) > _MOST_TERMS:
            sums = sums._replace(
                loss_terms=_two_terms(sums.loss, *sums.loss_terms),
                weight_terms=_two_terms(sums.weight, *sums.weight_terms),
            )
        certain, soft = self.certain and other.certain, self.soft or other.soft
        length = None if self.length is None or other.length is None else self.length + other.length
        other_gain, doubtful_shape = self.other_gain + other.other_gain, self.doubtful_shape or other.doubtful_shape
        return Total(sums, self.divides_by_rows, certain, soft, other_gain, length, doubtful_shape)

    def check(self, classes: Classes, is_only_model: bool) -> None:
        """Refuse what no one batch could show to be a mistake."""
        if self.certain and self.soft:
            raise swapped_arguments()
        loss, weight = self.sums.loss, self.sums.weight
        if weight > 0 and (self.other_gain > 1e-12 * abs(loss) or self.other_gain == math.inf):
            negative, positive = classes.names
            lower = "finite" if loss == math.inf else f"{(loss - self.other_gain) / weight:.4g}"
            raise InputError(
                f"The loss is {loss / weight:.4g} if the column refers to {positive!r:.40}, "
                f"but {lower} if it refers to {negative!r:.40}.",
                choose_one([Option("pos_label", negative), Option("pos_label", positive)])
                if is_only_model
                else Fix(
                    "Give every model the probability of one class, as 1 - p if need be, and name it with {pos_label=}."
                ),
            )

    def sum(self) -> float:
        if self.doubtful_shape:
            raise two_axes(self.doubtful_shape)
        return self._loss()

    def _loss(self) -> float:
        if self.sums.rows == 0:
            raise InputError("There are no rows to score: all are ignored or left out.")
        if math.isnan(loss := self.sums.loss):
            raise InputError("Infinite losses with weights of both signs have no sum.", Fix("Set {eps=} above 0."))
        return loss

    def mean(self) -> float:
        if self.sums.rows and not 0 < self.divisor < math.inf:
            what = "weights" if self.length is None else "lengths"
            raise InputError(f"The {what} sum to {self.divisor:g}, but a mean needs a positive, finite total.")
        return self._loss() / self.divisor


def _two_terms(rounded: float, *terms: float) -> tuple[float, float]:
    """A sum and what rounding took from it, so that a long stream's terms do not pile up."""
    return rounded, math.fsum([*terms, -rounded]) if math.isfinite(rounded) else 0.0
