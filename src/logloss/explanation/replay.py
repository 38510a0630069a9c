"""Compute the number that a recipe gives, on the same kernels as our own."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from logloss.backends.interface import InvalidRow
from logloss.core.conventions import CONVENTIONS
from logloss.core.tolerances import DEFAULT_EPS
from logloss.data.blocks import Array, Blocks, Rows, converted, slices
from logloss.data.predictions import Predictions, one_hot
from logloss.explanation.causes import Recipe
from logloss.scoring.losses import each_loss, probabilities_of


def _weighted(losses: Array, weights: Array | None) -> Array:
    return losses if weights is None else np.where(weights == 0, 0.0, losses * weights)


class Replay:
    """Follows recipes on predictions that are in memory and have no wholly ignored rows."""

    def __init__(self, predictions: Predictions) -> None:
        self.predictions = predictions
        self._latest: Recipe | None = None
        self._kept: dict[Recipe, Array] = {}
        self._reordered: tuple[tuple[int, ...], Rows] | None = None
        self._totals: dict[Recipe, float] = {}
        self._weights = None if predictions.weights is None else predictions.weights[:].astype(np.float64)
        self.weight = len(predictions) if self._weights is None else float(self._weights.sum())

    def value(self, recipe: Recipe) -> float:
        """NaN if the recipe cannot be followed. Quickest if recipes that share their rows' losses come together."""
        try:
            with np.errstate(all="ignore"):
                return self._average(recipe) * recipe.unit
        except InvalidRow:
            return math.nan

    def _average(self, recipe: Recipe) -> float:
        weights = self._weights if recipe.weighted else None
        if recipe.average in ("mean", "sum", "over rows"):
            loss = self._total(recipe.of_rows._replace(weighted=weights is not None))
            by_rows = (
                recipe.average == "over rows"
                or weights is None
                or self._with_guard(self.predictions, recipe).divides_by_rows
            )
            return loss if recipe.average == "sum" else loss / (len(self.predictions) if by_rows else self.weight)
        if self._latest != recipe.of_rows:
            self._losses, self._latest = self._row_losses(recipe.of_rows), recipe.of_rows
            self.__dict__.pop("_from_the_end", None)
        if recipe.average == "over classes":
            labels = self.predictions.truth[:].astype(np.intp)
            weight = np.bincount(labels, weights)
            return float(np.mean((np.bincount(labels, _weighted(self._losses, weights)) / weight)[weight != 0]))
        return self._mean_of_batch_means(int(recipe.average), weights)

    @functools.cached_property
    def _from_the_end(self) -> tuple[Array, Array]:
        """The sums of the last 0, 1, 2... rows' weighted losses, and of their weights."""
        weights = np.ones(0) if self._weights is None else self._weights
        loss, weight = (
            np.concatenate([[0.0], np.cumsum(x[::-1])]) for x in (_weighted(self._losses, self._weights), weights)
        )
        return loss, weight

    def _mean_of_batch_means(self, size: int, weights: Array | None) -> float:
        count = len(self.predictions)
        if self._weights is None:  # the full batches' means add up to their rows' sum over the size
            loss, last = self._from_the_end[0], count % size
            return float(((loss[-1] - loss[last]) / size + loss[last] / last) / (count // size + 1))
        edges = np.append(np.arange(count, 0, -size), 0)
        if weights is None:
            return float(np.mean(np.add.reduceat(self._losses, count - edges[:-1]) / -np.diff(edges)))
        loss, weight = self._from_the_end
        return float(np.mean(np.diff(loss[edges]) / np.diff(weight[edges])))

    def _total(self, recipe: Recipe) -> float:
        if recipe not in self._totals:
            losses = self._row_losses(recipe.of_rows)
            self._totals[recipe] = float(_weighted(losses, self._weights if recipe.weighted else None).sum())
        return self._totals[recipe]

    def _row_losses(self, recipe: Recipe) -> Array:
        """Kept for each tool, whose habits are slow, and for the latest unclipped recipe, which any clip can use."""
        one_term = self.predictions.has_labels and recipe.formula == "true class"
        if recipe.eps and one_term:
            return np.clip(self._row_losses(recipe._replace(eps=0.0)), -math.log1p(-recipe.eps), -math.log(recipe.eps))
        if recipe in self._kept:
            return self._kept[recipe]
        predictions, factor = self._prepared(recipe)
        losses = each_loss(predictions)
        losses *= factor
        if recipe.eps == 0 or (recipe.like and recipe == Recipe(like=recipe.like)):
            self._kept = {kept: rows for kept, rows in self._kept.items() if kept.like or recipe.like} | {
                recipe: losses
            }
        return losses

    def _prepared(self, recipe: Recipe) -> tuple[Predictions, float]:
        """A batch whose rows' losses, times the factor, are the recipe's."""
        predictions = self._with_values(recipe)
        order = recipe.order or (self._sorted_order if recipe.like and CONVENTIONS[recipe.like].sorts_labels else None)
        if order is not None:
            if self._reordered is None or self._reordered[0] != order:
                self._reordered = order, predictions.reordered(order).truth[:]
            predictions = replace(predictions, truth=self._reordered[1])
        factor = 1.0
        if recipe.formula == "positives":
            predictions = self._positives(predictions)
        elif recipe.formula != "true class":
            factor = len(predictions.classes.labels) if recipe.formula == "sum of columns" else 1.0
            if predictions.form != "binary":
                predictions = replace(
                    predictions,
                    form="multilabel",
                    truth=self._lazily(predictions, Predictions.shares),
                    soft=predictions.form != "labelled",
                )
        return self._with_guard(predictions, recipe), factor

    def _with_values(self, recipe: Recipe) -> Predictions:
        predictions = self.predictions
        plain = replace(
            predictions,
            scale="probabilities",
            eps=predictions.eps if predictions.scale != "logits" or predictions.eps else DEFAULT_EPS,
        )
        if recipe.values == "as probabilities":
            return plain
        if recipe.values == "hard":
            return replace(plain, values=self._hard_labels)
        keeps_scale = recipe.like is None and recipe.formula == "true class"
        if recipe.values == "given" and (predictions.scale == "probabilities" or keeps_scale):
            return predictions
        if recipe.values == "given":
            return replace(plain, values=self._probabilities)
        logits = self._probabilities
        if recipe.values == "as two logits":
            logits = converted(logits, lambda block: 2.0 * block.astype(np.float64) - 1.0)
        return replace(predictions, scale="logits", values=logits)

    def _with_guard(self, predictions: Predictions, recipe: Recipe) -> Predictions:
        if recipe.like is not None:
            convention = CONVENTIONS[recipe.like]
            eps = (
                convention.eps(predictions.epsilon, predictions.form in ("binary", "multilabel"))
                if predictions.scale != "logits"
                else 0.0
            )
            return replace(predictions, convention=convention, eps=eps, slack=math.inf)
        return predictions if recipe.eps is None else replace(predictions, eps=recipe.eps)

    def _positives(self, predictions: Predictions) -> Predictions:
        def shares(block: Predictions) -> Array:
            if block.form == "multilabel":
                return np.where(block.truth[:] == block.ignore, 0.0, block.truth[:])
            return np.where([False, True], block.shares(), 0.0)

        values = predictions.values
        if predictions.form == "binary":  # the first column is never read, as its share is 0
            values = converted(values, lambda block: np.column_stack([np.zeros_like(block), block]))
        return replace(
            predictions,
            form="distribution",
            truth=self._lazily(predictions, shares),
            values=values,
            slack=math.inf,
            ignore=None,
        )

    @staticmethod
    def _lazily(predictions: Predictions, of_block: Callable[[Predictions], Array]) -> Rows:
        first = of_block(predictions.part(slice(0, 1)))
        return Blocks((len(predictions), *first.shape[1:]), first.dtype, lambda rows: of_block(predictions.part(rows)))

    @functools.cached_property
    def _probabilities(self) -> Rows:
        if self.predictions.scale == "probabilities":
            return self.predictions.values
        return np.concatenate(
            [
                probabilities_of(self.predictions.part(rows))
                for rows in slices(len(self.predictions), self.predictions.width)
            ]
        )

    @functools.cached_property
    def _hard_labels(self) -> Array:
        values = self.predictions.values[:]
        if self.predictions.form in ("binary", "multilabel"):
            return values > (0.0 if self.predictions.scale == "logits" else 0.5)
        return one_hot(values.argmax(axis=1), self.predictions.width)

    @functools.cached_property
    def _sorted_order(self) -> tuple[int, ...] | None:
        """The column that scikit-learn gives each class, where names or options gave another here."""
        names = self.predictions.classes.names
        if self.predictions.truth.ndim > 1 or self.predictions.soft or len({type(name) is str for name in names}) > 1:
            return None
        order = tuple(np.argsort(sorted(range(len(names)), key=names.__getitem__)).tolist())  # type: ignore[arg-type]
        return None if order == tuple(range(len(names))) else order
