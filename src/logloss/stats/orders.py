"""Other assignments of columns to classes, and what each would cost."""

import math
from collections.abc import Sequence

import numpy as np

from logloss.core.class_rules import MOST_LISTED
from logloss.core.classes import Unseen
from logloss.core.errors import Option
from logloss.core.phrases import listed
from logloss.data.blocks import Array, slices
from logloss.data.predictions import Predictions
from logloss.scoring.losses import class_losses

MOST_CLASSES = 2_000  # the cost matrix has the square of this, and solving it up to the cube
_LARGE_LOSS = 1e6  # stands for an infinite one, which an assignment cannot weigh


def cost_matrix(predictions: Predictions) -> Array:
    """The summed loss of each class's rows (first axis) if each column (second axis) were theirs."""
    count = len(predictions.classes.labels)
    costs = np.zeros((count, count))
    for rows in slices(len(predictions), predictions.width, 2**18):
        block = predictions.part(rows)
        losses, truth = np.minimum(class_losses(block), _LARGE_LOSS), block.truth[:]
        if block.weights is not None:
            losses *= block.weights[:][:, None]
        if block.form == "labelled":
            cells = truth.astype(np.intp)[:, None] * count + np.arange(count)
            np.add.at(costs.reshape(-1), cells.ravel(), losses.ravel())
        else:
            costs += (truth.T if truth.ndim == 2 else np.array([1.0 - truth, truth])) @ losses
    return costs


def best_order(costs: Array) -> tuple[int, ...]:
    """The column for each class that gives the lowest loss. Where that is a tie, a class keeps its own."""
    costs = costs - np.eye(len(costs)) * 1e-9 * np.abs(costs).max()
    if len(set(cheapest := costs.argmin(axis=1).tolist())) == len(costs):  # This usual case needs no SciPy.
        return tuple(cheapest)
    from scipy.optimize import linear_sum_assignment

    return tuple(linear_sum_assignment(costs)[1].tolist())


def classes_in(order: Sequence[int], predictions: Predictions) -> list[object]:
    """The class of each column, under an order that gives the column of each class."""
    return [predictions.classes.names[position] for position in np.argsort(order)]


def option_for(order: Sequence[int], predictions: Predictions) -> Option:
    """The option that gives the columns this order."""
    classes = predictions.classes
    if predictions.width == 1:
        return Option("pos_label", ... if classes.labels[order[1]] == Unseen() else classes.names[order[1]])
    return Option("classes", classes_in(order, predictions) if len(order) <= MOST_LISTED else ...)


def described(order: Sequence[int], predictions: Predictions) -> str:
    names = predictions.classes.names
    if predictions.width == 1:
        return f"the column refers to {names[0]!r:.40}, not {names[1]!r:.40}"
    return f"the columns stand for {listed(classes_in(order, predictions))}, not {listed(names)}"


def log_count_like(order: Sequence[int]) -> float:
    """The logarithm of how many orders move no more columns than this one, at most."""
    moved = sum(column != position for position, column in enumerate(order))
    return math.lgamma(len(order) + 1) - math.lgamma(len(order) - moved + 1)
