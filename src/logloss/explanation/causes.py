"""The ways in which another calculation may differ from ours, each as a change to one recipe."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from logloss.core.conventions import CONVENTIONS
from logloss.data.blocks import Array
from logloss.data.predictions import Predictions
from logloss.stats.orders import best_order, described

_ROUND_SIZES = sorted(
    {m * 2**k for m in (1, 3) for k in range(17)} | {m * 10**k for m in (10, 20, 25, 50) for k in range(5)} | {5}
)[1:]
_ANY_SIZE_UP_TO = 1024
_CLIP_POWERS = (*range(1, 21), 30, 50, 100, 300)


class Recipe(NamedTuple):
    """A way to compute a log loss. The defaults are ours. The first five fields decide the rows' losses."""

    order: tuple[int, ...] | None = None  # the column of each class
    values: Literal["given", "hard", "as logits", "as two logits", "as probabilities"] = "given"
    formula: Literal["true class", "mean of columns", "sum of columns", "positives"] = "true class"
    eps: float | None = None
    like: str | None = None
    weighted: bool = True
    average: Literal["mean", "sum", "over rows", "over classes"] | int = "mean"  # a number is a batch size
    base: Literal[0, 2, 10] = 0
    negated: bool = False

    @property
    def of_rows(self) -> "Recipe":
        return Recipe(*self[:5])

    @property
    def unit(self) -> float:
        return (-1.0 if self.negated else 1.0) / (math.log(self.base) if self.base else 1.0)


class Cause(NamedTuple):
    code: str
    sentence: str
    change: dict[str, Any]
    unusual: bool = False  # tried only after the usual ones, so that their number does not drown those


def together(*causes: Cause) -> Recipe | None:
    """The recipe with these changes, unless they contradict each other."""
    fields = [field for cause in causes for field in cause.change]
    if len(set(fields)) < len(fields) or {"eps", "like"} <= set(fields):
        return None
    recipe = Recipe(**{field: value for cause in causes for field, value in cause.change.items()})
    return None if recipe.like and recipe.formula == "positives" else recipe  # no tool has that formula


def swap(order: tuple[int, ...], predictions: Predictions) -> Cause:
    return Cause(
        "swapped_columns", f"The columns are swapped: it is as if {described(order, predictions)}.", {"order": order}
    )


def causes_for(predictions: Predictions, costs: Array | None) -> Iterator[Cause]:
    """Every cause that can apply to these rows."""
    if costs is not None:
        yield from (swap(order, predictions) for order in _usual_orders(predictions, costs))
    yield Cause("base_2", "It is in bits: the logarithm has base 2, not e.", {"base": 2})
    yield Cause("base_10", "Its logarithm has base 10, not e.", {"base": 10})
    yield Cause("sum", "It is the sum of the rows' losses, not their mean.", {"average": "sum"})
    yield Cause(
        "negated", "It is negated, as a score or log-likelihood is, so that higher is better.", {"negated": True}
    )
    if predictions.weights is not None:
        yield Cause("unweighted", "It leaves out the weights.", {"weighted": False})
        sentence = "It divides the weighted sum by the number of rows, not by the sum of the weights."
        yield Cause("weights_over_n", sentence, {"average": "over rows"})
    if predictions.has_labels:
        sentence = "It is the mean of the classes' mean losses, so each class counts equally, however rare."
        yield Cause("class_balanced", sentence, {"average": "over classes"})
    yield from _of_values(predictions)
    yield from _of_formula(predictions)
    for eps in (*(10.0**-power for power in _CLIP_POWERS), 0.0):
        sentence = f"It clips probabilities at {eps:g}" if eps else "It does not clip probabilities"
        yield Cause(
            "clip",
            f"{sentence}; ours is {predictions.eps:.3g}." if predictions.eps else f"{sentence}.",
            {"eps": float(f"{eps:g}")},
        )
    if predictions.convention is None:
        for name, convention in CONVENTIONS.items():
            if name != "sklearn-1.5":  # another name for sklearn
                yield Cause(
                    f"like:{name}",
                    f"It is what {convention.stands_for} gives: {convention.description}.",
                    {"like": name},
                )
    for size in sorted({*_ROUND_SIZES, *range(2, _ANY_SIZE_UP_TO)}):
        if size < len(predictions) and (len(predictions) % size or predictions.weights is not None):
            sentence = f"It is the plain mean of the means of batches of {size:,} rows"
            last = f", so the last batch, of {len(predictions) % size:,}, counts as much as a full one" * bool(
                len(predictions) % size
            )
            yield Cause("batch_means", f"{sentence}{last}.", {"average": size}, size not in _ROUND_SIZES)


def _of_values(predictions: Predictions) -> Iterator[Cause]:
    yield Cause("hard_labels", "It scores the predicted labels, not their probabilities.", {"values": "hard"})
    squash = "sigmoid" if predictions.form in ("binary", "multilabel") else "softmax"
    sentence = f"It took probabilities for logits, and so applied {squash} to them a second time."
    yield Cause("double_softmax", sentence, {"values": "as logits"})
    if predictions.form == "binary":
        sentence = "It took the two classes' probabilities for logits, and so applied softmax to them a second time."
        yield Cause("double_softmax", sentence, {"values": "as two logits"})
    if predictions.scale == "logits":
        sentence = f"It takes the values to be probabilities. If they are, ours applies {squash} a second time."
        yield Cause("double_softmax", sentence, {"values": "as probabilities"})


def _of_formula(predictions: Predictions) -> Iterator[Cause]:
    sentence = "It applies the yes/no formula to every class's column and takes the {} of the columns."
    yield Cause("binary_per_class", sentence.format("sum"), {"formula": "sum of columns"})
    if predictions.form != "multilabel" and predictions.width > 2:
        yield Cause("binary_per_class", sentence.format("mean"), {"formula": "mean of columns"})
    if predictions.convention is None and (predictions.form == "multilabel" or len(predictions.classes.labels) == 2):
        sentence = "It has only the y ln p term of the yes/no formula, so negatives cost nothing."
        yield Cause("positives_only", sentence, {"formula": "positives"})


def _usual_orders(predictions: Predictions, costs: Array) -> list[tuple[int, ...]]:
    count, names = len(costs), predictions.classes.names
    if count <= 3:
        return list(itertools.permutations(range(count)))[1:]
    same = np.arange(count)
    listings = [same[::-1], np.roll(same, 1), np.argsort([str(name) for name in names], kind="stable")]
    if predictions.form == "labelled":
        labels = predictions.truth[:].astype(np.intp)
        first_row = np.full(count, len(labels))
        first_row[labels[::-1]] = np.arange(len(labels))[::-1]
        listings += [
            np.argsort(first_row, kind="stable"),
            np.argsort(-np.bincount(labels, minlength=count), kind="stable"),
        ]
    orders = [
        best_order(costs),
        *(tuple(order.tolist()) for listing in listings for order in (listing, np.argsort(listing))),
    ]
    return [order for order in dict.fromkeys(orders) if order != tuple(range(count))]
