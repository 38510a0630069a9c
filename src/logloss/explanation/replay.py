"""Compute the number that a recipe gives, on the same kernels as our own."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logloss.backends.interface import InvalidRow
from logloss.core.conventions import CONVENTIONS
from logloss.core.errors import InputError
from logloss.core.tolerances import DEFAULT_EPS
from logloss.data.blocks import Array, Blocks, Rows, converted, each_block, slices
from logloss.data.predictions import Predictions, one_hot
from logloss.explanation.averages import Averages
from logloss.explanation.estimates import Estimates
from logloss.explanation.recipes import HALF_BITS, Batches, ByClass, Reading, Recipe
from logloss.explanation.subject import WIDE, Subject
from logloss.scoring.losses import each_loss, probabilities_of

HALFWAY = {"probabilities": 0.5, "scores": 0.5, "logits": 0.0, "log_proba": math.log(0.5)}
_OURS = Recipe()
_KEPT_ROWS = 2**16  # Up to so many rows, every recipe's losses are kept. Past that, only the latest one's are.


class Result(NamedTuple):
    """A number, and how far the recipe's own may be from it."""

    value: float
    slack: float = 0.0


class Replay:
    """Follows recipes. It is quickest if those that share their rows' losses come together."""

    def __init__(self, subject: Subject, baseline: float) -> None:
        self._subject, self._baseline = subject, baseline
        self._readings: dict[tuple[Reading | None, str | None], _Rows | None] = {}
        self._means: dict[tuple[object, ...], Result] = {}

    def subject_of(self, recipe: Recipe) -> Subject:
        """The rows as a recipe that could be followed reads them."""
        rows = self._rows(recipe)
        assert rows is not None
        return rows.subject

    def value(self, recipe: Recipe) -> float:
        """NaN if the recipe cannot be followed."""
        return recipe.shown(self._mean(recipe, roughly=False).value, self._baseline)

    def estimate(self, recipe: Recipe) -> Result:
        """The value itself, unless that would be slow."""
        mean, slack = self._mean(recipe, roughly=True)
        value = recipe.shown(mean, self._baseline)
        return Result(value, slack and abs(recipe.shown(mean + slack, self._baseline) - value))

    def _mean(self, recipe: Recipe, roughly: bool) -> Result:
        if (mean := self._means.get(key := (recipe[:10], roughly))) is None:
            rows = self._rows(recipe)
            with np.errstate(all="ignore"):
                mean = self._means[key] = Result(math.nan) if rows is None else rows.mean(recipe, roughly)
        return mean

    def _rows(self, recipe: Recipe) -> "_Rows | None":
        if (key := (recipe.reading, recipe.without)) not in self._readings:
            try:
                subject = recipe.reading.subject() if recipe.reading else self._subject
                self._readings[key] = _Rows(subject.without(recipe.without) if recipe.without else subject)
            except InputError:
                self._readings[key] = None
        return self._readings[key]


class _Rows:
    """One reading of the rows, and their losses under each recipe."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.predictions = subject, subject.predictions
        self._averages: dict[tuple[Recipe, bool], tuple[Averages | None, float]] = {}
        self._sums: dict[tuple[Recipe, bool], tuple[float, float]] = {}
        self._kept: dict[Recipe, Array] = {}
        self._invalid: set[Recipe] = set()
        self._reordered: tuple[tuple[int, ...], Rows] | None = None

    def mean(self, recipe: Recipe, roughly: bool) -> Result:
        is_linear = not (isinstance(recipe.average, Batches) and recipe.average.of_perplexities)
        if recipe.formula == "sum of columns" and is_linear:  # It shares its slow pass with the mean of the columns.
            mean, slack = self.mean(recipe._replace(formula="mean of columns"), roughly)
            return Result(mean * len(self.predictions.classes.labels), slack * len(self.predictions.classes.labels))
        of_rows, average = Recipe(None, None, *recipe[2:9]), recipe.average
        key = of_rows, roughly and of_rows != _OURS and self._estimates is not None
        if isinstance(average, Batches | ByClass):
            averages, slack = self._averages_of(*key)
            if averages is None or self.predictions.lengths is not None:
                return Result(math.nan)
            mean = averages.of_batches(average) if isinstance(average, Batches) else averages.by_class(average)
            if isinstance(average, Batches) and average.of_perplexities and mean > math.e:
                slack *= 2 * math.log(mean)
        else:
            if key not in self._sums:
                averages, slack = self._averages_of(*key)
                self._sums[key] = averages.sum if averages else math.nan, slack
            loss, slack = self._sums[key]
            divisor = average.number if average else self.subject.divisor(recipe.like, recipe.formula != "true class")
            mean = loss / (divisor or math.nan)
        return Result(mean, slack and slack * abs(mean))

    @functools.cached_property
    def _estimates(self) -> Estimates | None:
        return Estimates.of(self.subject)

    def _averages_of(self, recipe: Recipe, roughly: bool) -> tuple[Averages | None, float]:
        if (recipe, roughly) not in self._averages:
            estimate = self._estimates.of_rows(recipe) if roughly and self._estimates else None
            try:
                losses, slack = estimate or (self._row_losses(recipe), 0.0)
            except InvalidRow:
                losses, slack = None, 0.0
            if len(self.predictions) > _KEPT_ROWS:
                self._averages.clear()
            self._averages[recipe, roughly] = None if losses is None else Averages(self.subject, losses), slack
        return self._averages[recipe, roughly]

    def _row_losses(self, recipe: Recipe) -> Array:
        """Kept for each tool, whose habits are slow, and for the latest unclipped recipe, which any clip can use."""
        if recipe == _OURS or recipe == Recipe(eps=self.predictions.eps):
            return self.subject.own_losses
        convention = self.predictions.convention  # A tool may do more with its clip than cap the true class's loss.
        if recipe.smoothing:
            return (1 - recipe.smoothing) * self.subject.own_losses + recipe.smoothing * self._uniform_losses
        if recipe.eps and self.predictions.has_labels and recipe.formula == "true class" and not convention:
            return np.clip(self._row_losses(recipe._replace(eps=0.0)), -math.log1p(-recipe.eps), -math.log(recipe.eps))
        if recipe in self._kept:
            return self._kept[recipe]
        if (values := Recipe(values=recipe.values)) in self._invalid and recipe.like is None:
            raise InvalidRow(0)
        predictions, factor = self._prepared(recipe)
        try:
            losses = self.subject.losses(0.0) if recipe == Recipe(eps=0.0) else each_loss(predictions)
        except InvalidRow:
            self._invalid |= {values} if recipe._replace(eps=None) == values else set()
            raise
        losses *= factor
        if recipe.eps == 0 or (recipe.like and recipe == Recipe(like=recipe.like)):
            self._kept = {kept: rows for kept, rows in self._kept.items() if kept.like or recipe.like}
            self._kept[recipe] = losses
        return losses

    @functools.cached_property
    def _uniform_losses(self) -> Array:
        """Were the truth spread evenly. A loss is linear in the truth, so these give any smoothing's."""
        predictions = self.predictions
        if predictions.form in ("binary", "multilabel"):
            return each_loss(replace(predictions, truth=np.broadcast_to(0.5, predictions.values.shape), soft=True))
        truth = np.broadcast_to(1 / predictions.width, predictions.values.shape)
        return each_loss(replace(predictions, truth=truth, form="distribution"))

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
        is_logarithm = predictions.scale in ("logits", "log_proba")
        plain = replace(predictions, scale="probabilities", eps=predictions.eps or DEFAULT_EPS * is_logarithm)
        if recipe.values in HALF_BITS:
            rounded = converted(predictions.values, functools.partial(_rounded, name=recipe.values))
            return replace(predictions, values=rounded)
        if odds := recipe.odds:
            column = self.subject.positive
            return replace(plain, values=converted(self._probabilities, lambda p: _with_odds(p, odds, column)))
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
        if self.predictions.width > WIDE:
            return self._lazily(self.predictions, probabilities_of)
        blocks = slices(len(self.predictions), self.predictions.width)
        return np.concatenate([probabilities_of(self.predictions.part(rows)) for rows in blocks])

    @functools.cached_property
    def _hard_labels(self) -> Rows:
        predictions = self.predictions
        if predictions.form in ("binary", "multilabel"):
            hard: Array = predictions.values[:] > HALFWAY[predictions.scale]
            return hard
        labels = np.concatenate([block.argmax(axis=1) for block in each_block(predictions.values)])
        hard_rows = Blocks(predictions.values.shape, np.bool_, lambda rows: one_hot(labels[rows], predictions.width))
        return hard_rows if predictions.width > WIDE else hard_rows[:]

    @functools.cached_property
    def _sorted_order(self) -> tuple[int, ...] | None:
        """The column that scikit-learn gives each class, where names or options gave another here."""
        names = self.predictions.classes.names
        if self.predictions.truth.ndim > 1 or self.predictions.soft or len({type(name) is str for name in names}) > 1:
            return None
        order = tuple(np.argsort(sorted(range(len(names)), key=names.__getitem__)).tolist())  # type: ignore[arg-type]
        return None if order == tuple(range(len(names))) else order


def _rounded(values: Array, name: str) -> Array:
    """To the nearest number of a 16-bit type. bfloat16 has the range of float32, so only its digits matter."""
    if name == "float16":
        return values.astype(np.float16).astype(np.float32)
    fractions, exponents = np.frexp(values)
    rounded: Array = np.ldexp(np.round(fractions * 2 ** HALF_BITS[name]), exponents - HALF_BITS[name])
    return rounded


def _with_odds(chances: Array, factor: float, positive: int) -> Array:
    chances = chances.astype(np.float64)
    if chances.ndim == 1:
        moved: Array = factor * chances / (factor * chances + 1 - chances)
        return moved
    chances[:, positive] *= factor
    chances /= chances.sum(axis=1, keepdims=True)
    return chances
