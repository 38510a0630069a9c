"""Weigh each row by its class."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from logloss.core.classes import Classes
from logloss.core.errors import Fix, InputError
from logloss.core.options import BALANCED
from logloss.core.phrases import listed
from logloss.data.blocks import Array, Rows, converted
from logloss.data.containers import read

_FORMS = Fix('Give {class_weight=} a weight for each column, a mapping from class to weight, or "balanced".')


def read_class_weight(given: Any) -> str | dict[Hashable, float] | list[float]:
    """The option as plain values, from whatever container it came in."""
    if isinstance(given, str | int | float) or getattr(given, "ndim", 1) != 1:
        if not (isinstance(given, str) and given == BALANCED):
            raise InputError(f"{given!r:.60} gives no weight to any class.", _FORMS)
        return BALANCED
    if isinstance(given, Mapping) or hasattr(given, "iloc"):  # A pandas Series has the classes as its index.
        labels = [key.item() if isinstance(key, np.generic) else key for key, _ in given.items()]
        return dict(zip(labels, _checked([weight for _, weight in given.items()]), strict=True))
    return _checked(given)


def _checked(given: Any) -> list[float]:
    weights = read(given).numbers("A class's weight")[:].astype(np.float64)
    if weights.ndim != 1 or not ((weights >= 0) & (weights < math.inf)).all():
        raise InputError(f"The classes' weights are {listed(weights.tolist())}.", "Each must be finite, and 0 or more.")
    return list(weights.tolist())


def weights_by_column(class_weight: Any, classes: Classes) -> Array:
    """A class that a mapping leaves out has a weight of 1, as in scikit-learn."""
    count = len(classes.labels)
    if not isinstance(class_weight, Mapping):
        if len(class_weight) != count:
            problem = (
                f"There are {len(class_weight):,} class weights for the {count:,} classes {listed(classes.names)}."
            )
            raise InputError(problem, _FORMS)
        return np.array(class_weight)
    classes, weights = classes.with_seen(list(class_weight)), np.ones(count)
    for label, weight in class_weight.items():
        if (column := classes.column_of(label)) is None:
            raise InputError(f"{label!r:.60} has a weight, but is none of the classes {listed(classes.names)}.", _FORMS)
        weights[column] = weight
    return weights


def weigh_labels(truth: Rows, by_column: Array) -> Rows:
    """Each row's weight. One whose truth is no column gets any, since it is either ignored or refused."""

    @np.errstate(invalid="ignore")
    def weights(block: Array) -> Array:
        return by_column.take(block.astype(np.intp, copy=False), mode="clip")

    return converted(truth, weights)


def weigh_shares(truth: Rows, by_column: Array) -> tuple[Rows, Rows]:
    """Soft truth and its rows' weights, as if each row were repeated for each class with that class's share."""

    def parts(block: Array) -> Array:
        shares = block.astype(np.float64)
        weighted: Array = (shares if block.ndim == 2 else np.column_stack([1.0 - shares, shares])) * by_column
        return weighted

    def sums(block: Array) -> Array:
        return block.sum(axis=1, dtype=np.float64) if block.ndim == 2 else np.ones(len(block))

    @np.errstate(all="ignore")
    def weights(block: Array) -> Array:
        ratio: Array = parts(block).sum(axis=1) / sums(block)
        return ratio

    @np.errstate(all="ignore")
    def shares(block: Array) -> Array:
        # A row keeps its sum, and one that is out of range stays as it is, so that scoring still refuses or ignores it.
        weight = weights(block)
        moved = (parts(block) / weight[:, None]).clip(0, 1)
        valid = ((block >= 0) & (block <= 1)).reshape(len(block), -1).all(axis=1) & (weight > 0)
        return np.where(valid[:, None], moved, block) if block.ndim == 2 else np.where(valid, moved[:, 1], block)

    return converted(truth, shares), converted(truth, weights)
