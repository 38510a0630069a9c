"""Compute the number that a recipe gives, on the same kernels as our own."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from logloss.analysis.causes import Recipe
from logloss.analysis.sample import one_hot, truth_shares
from logloss.backends.interface import InvalidRow
from logloss.core.conventions import CONVENTIONS
from logloss.core.tolerances import DEFAULT_EPS
from logloss.data.batch import Batch
from logloss.data.blocks import Array, Blocks, Rows, converted, slices
from logloss.scoring.losses import class_losses, each_loss, entries


def probabilities_of(block: Batch) -> Array:
    """A block's probabilities before any clip, in the shape of its values."""
    if block.scale == "probabilities":
        return block.values[:]
    flat = entries(block) if block.form == "multilabel" else block
    chances = np.exp(-class_losses(replace(flat, eps=0.0)))
    return chances[:, 1].reshape(block.values.shape) if flat.form == "binary" else chances


def _weighted(losses: Array, weights: Array | None) -> Array:
    return losses if weights is None else np.where(weights == 0, 0.0, losses * weights)


class Replay:
    """Recipes on one batch, which is in memory and has no wholly ignored rows."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self._latest: Recipe | None = None
        self._kept: dict[Recipe, Array] = {}
        self._reordered: tuple[tuple[int, ...], Rows] | None = None
        self._totals: dict[Recipe, float] = {}
        self._weights = None if batch.weights is None else batch.weights[:].astype(np.float64)
        self.weight = len(batch) if self._weights is None else float(self._weights.sum())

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
                recipe.average == "over rows" or weights is None or self._with_guard(self.batch, recipe).divides_by_rows
            )
            return loss if recipe.average == "sum" else loss / (len(self.batch) if by_rows else self.weight)
        if self._latest != recipe.of_rows:
            self._losses, self._latest = self._row_losses(recipe.of_rows), recipe.of_rows
            self.__dict__.pop("_from_the_end", None)
        if recipe.average == "over classes":
            labels = self.batch.truth[:].astype(np.intp)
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
        count = len(self.batch)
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
        one_term = self.batch.truth.ndim == 1 and not self.batch.soft and recipe.formula == "true class"
        if recipe.eps and one_term:
            return np.clip(self._row_losses(recipe._replace(eps=0.0)), -math.log1p(-recipe.eps), -math.log(recipe.eps))
        if recipe in self._kept:
            return self._kept[recipe]
        batch, factor = self._prepared(recipe)
        losses = each_loss(batch)
        losses *= factor
        if recipe.eps == 0 or (recipe.like and recipe == Recipe(like=recipe.like)):
            self._kept = {kept: rows for kept, rows in self._kept.items() if kept.like or recipe.like} | {
                recipe: losses
            }
        return losses

    def _prepared(self, recipe: Recipe) -> tuple[Batch, float]:
        """A batch whose rows' losses, times the factor, are the recipe's."""
        batch = self._with_values(recipe)
        order = recipe.order or (self._sorted_order if recipe.like and CONVENTIONS[recipe.like].sorts_labels else None)
        if order is not None:
            if self._reordered is None or self._reordered[0] != order:
                self._reordered = order, batch.reordered(order).truth[:]
            batch = replace(batch, truth=self._reordered[1])
        factor = 1.0
        if recipe.formula == "positives":
            batch = self._positives(batch)
        elif recipe.formula != "true class":
            factor = len(batch.classes.labels) if recipe.formula == "sum of columns" else 1.0
            if batch.form != "binary":
                batch = replace(
                    batch, form="multilabel", truth=self._lazily(batch, truth_shares), soft=batch.form != "labelled"
                )
        return self._with_guard(batch, recipe), factor

    def _with_values(self, recipe: Recipe) -> Batch:
        batch = self.batch
        plain = replace(
            batch, scale="probabilities", eps=batch.eps if batch.scale != "logits" or batch.eps else DEFAULT_EPS
        )
        if recipe.values == "as probabilities":
            return plain
        if recipe.values == "hard":
            return replace(plain, values=self._hard_labels)
        keeps_scale = recipe.like is None and recipe.formula == "true class"
        if recipe.values == "given" and (batch.scale == "probabilities" or keeps_scale):
            return batch
        if recipe.values == "given":
            return replace(plain, values=self._probabilities)
        logits = self._probabilities
        if recipe.values == "as two logits":
            logits = converted(logits, lambda block: 2.0 * block.astype(np.float64) - 1.0)
        return replace(batch, scale="logits", values=logits)

    def _with_guard(self, batch: Batch, recipe: Recipe) -> Batch:
        if recipe.like is not None:
            convention = CONVENTIONS[recipe.like]
            eps = (
                convention.eps(batch.epsilon, batch.form in ("binary", "multilabel"))
                if batch.scale != "logits"
                else 0.0
            )
            return replace(batch, convention=convention, eps=eps, slack=math.inf)
        return batch if recipe.eps is None else replace(batch, eps=recipe.eps)

    def _positives(self, batch: Batch) -> Batch:
        def shares(block: Batch) -> Array:
            if block.form == "multilabel":
                return np.where(block.truth[:] == block.ignore, 0.0, block.truth[:])
            return np.where([False, True], truth_shares(block), 0.0)

        values = batch.values
        if batch.form == "binary":  # the first column is never read, as its share is 0
            values = converted(values, lambda block: np.column_stack([np.zeros_like(block), block]))
        return replace(
            batch, form="distribution", truth=self._lazily(batch, shares), values=values, slack=math.inf, ignore=None
        )

    @staticmethod
    def _lazily(batch: Batch, of_block: Callable[[Batch], Array]) -> Rows:
        first = of_block(batch.part(slice(0, 1)))
        return Blocks((len(batch), *first.shape[1:]), first.dtype, lambda rows: of_block(batch.part(rows)))

    @functools.cached_property
    def _probabilities(self) -> Rows:
        if self.batch.scale == "probabilities":
            return self.batch.values
        return np.concatenate(
            [probabilities_of(self.batch.part(rows)) for rows in slices(len(self.batch), self.batch.width)]
        )

    @functools.cached_property
    def _hard_labels(self) -> Array:
        values = self.batch.values[:]
        if self.batch.form in ("binary", "multilabel"):
            return values > (0.0 if self.batch.scale == "logits" else 0.5)
        return one_hot(values.argmax(axis=1), self.batch.width)

    @functools.cached_property
    def _sorted_order(self) -> tuple[int, ...] | None:
        """The column that scikit-learn gives each class, where names or options gave another here."""
        names = self.batch.classes.names
        if self.batch.truth.ndim > 1 or self.batch.soft or len({type(name) is str for name in names}) > 1:
            return None
        order = tuple(np.argsort(sorted(range(len(names)), key=names.__getitem__)).tolist())  # type: ignore[arg-type]
        return None if order == tuple(range(len(names))) else order
