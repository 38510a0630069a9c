"""The ways to make one number of the rows' losses."""

import functools
import math

import numpy as np

from logloss.data.blocks import Array
from logloss.explanation.recipes import Batches, ByClass
from logloss.explanation.subject import Subject


class Averages:
    """Of the losses of a subject's rows that count."""

    def __init__(self, subject: Subject, losses: Array) -> None:
        weights = subject.predictions.weights
        self._subject, self._weights = subject, None if weights is None else weights[:].astype(np.float64, copy=False)
        self._terms = losses if self._weights is None else np.where(self._weights == 0, 0.0, losses * self._weights)
        self.sum = float(self._terms.sum())

    def by_class(self, average: ByClass) -> float:
        loss, weight = self._by_class
        if average.negatives is None:
            return float(np.mean((loss / weight)[weight != 0]))
        factors = np.where(np.arange(2) == self._subject.positive, 1.0, average.negatives)
        return float(factors @ loss / (factors @ weight))

    @functools.cached_property
    def _by_class(self) -> tuple[Array, Array]:
        labels = self._subject.predictions.truth[:].astype(np.intp, copy=False)
        return np.bincount(labels, self._terms, 2), np.bincount(labels, self._weights, 2)

    def of_batches(self, batches: Batches) -> float:
        """Batches in which no row counts are passed over."""
        count, (loss, weight) = len(self._terms), self._from_the_end
        if batches.of == "kept rows" and self._weights is None:
            # The full batches' means add up to their rows' sum over the size.
            full, last = divmod(count, batches.size)
            return float(((loss[-1] - loss[last]) / batches.size + (last and loss[last] / last)) / (full + bool(last)))
        starts = np.arange(0, count, batches.size) if batches.of == "kept rows" else self._starts(batches)
        edges = count - np.append(starts, count)
        filled = edges[:-1] > edges[1:]
        if not filled.all():
            edges = np.append(edges[:-1][filled], 0)
        losses, weights = loss[edges], edges if weight is None else weight[edges]
        means = (losses[:-1] - losses[1:]) / (weights[:-1] - weights[1:])
        if batches.by_size:
            assert self._subject.sequence_starts is not None
            sizes = np.minimum(len(self._subject.sequence_starts) - batches.size * np.arange(len(filled)), batches.size)
            return float(means @ sizes / sizes.sum()) if filled.all() else math.nan
        return float((np.exp(means) if batches.of_perplexities else means).sum() / len(means))

    def _starts(self, batches: Batches) -> Array:
        """How many rows that count come before each batch."""
        before, sequences = self._subject.kept_before, self._subject.sequence_starts
        return (
            before[:: batches.size] if batches.of == "rows" or sequences is None else before[sequences[:: batches.size]]
        )

    @functools.cached_property
    def _from_the_end(self) -> tuple[Array, Array | None]:
        """The sums of the last 0, 1, 2... rows' weighted losses, and of their weights."""
        loss, weight = (None if x is None else np.append(0.0, np.cumsum(x[::-1])) for x in (self._terms, self._weights))
        assert loss is not None
        return loss, weight
