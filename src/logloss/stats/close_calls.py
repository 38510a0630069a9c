"""Whether the truth is the predicted class too often to be the truth.

However good or timid a model is, it gets some of its closest calls wrong. A column that was made from the predictions
gets none wrong. So the errors among the close calls are set against what a sharper model than this would make.
"""

import math
from typing import NamedTuple

import numpy as np

from logloss.data.blocks import Array
from logloss.data.predictions import Predictions
from logloss.scoring.losses import probabilities_of

MOST_CLASSES = 100
FEWEST_ROWS = 30
_CLOSE = 1 / 3  # A close call's margin is below this share of the median margin.
_LEAST_SHARPNESS, _SHARPER = 2.0, 1.5
_TIE = 1e-6
_FEW_ERRORS = 0.2  # This is a share of the expected errors.
_NATS_AT_HALF, _NATS_AT_BEST_CUT = math.log(200), math.log(100_000)  # A cut that is fitted to the rows needs more.


class Cut(NamedTuple):
    score: float
    errors: int


def seldom_errs(rows: Predictions) -> bool:
    """A quick test on a few rows, which spares most models the full one."""
    truth, values = rows.truth[:], rows.values[:]
    if rows.width > 2:
        return bool(np.count_nonzero(values.argmax(axis=1) != truth) <= 0.1 * len(rows))
    return not len(rows) or _best_cut(values if rows.width == 1 else values[:, 1], truth == 1).errors <= 0.1 * len(rows)


def is_the_prediction(sample: Predictions) -> bool:
    """For rows with labels, of at least two classes."""
    truth = sample.truth[:]
    if len(sample) < FEWEST_ROWS or truth.min() == truth.max():
        return False
    chances = probabilities_of(sample).astype(np.float64)
    logs = np.log((np.column_stack([1 - chances, chances]) if sample.width == 1 else chances).clip(1e-7))
    second, first = np.partition(logs, -2, axis=1)[:, -2:].T
    if _nats_against_chance(first - second, logs.argmax(axis=1) != truth) > _NATS_AT_HALF:
        return True
    if sample.width > 2:
        return False
    logits = logs[:, 1] - logs[:, 0]
    logits -= _best_cut(logits, truth == 1).score
    return _nats_against_chance(np.abs(logits), (logits > 0) != (truth == 1), logits > 0) > _NATS_AT_BEST_CUT


def _best_cut(scores: Array, positive: Array) -> Cut:
    """The threshold with the fewest errors."""
    order = np.argsort(scores)
    ordered, below = scores[order].astype(np.float64), np.concatenate([[0], np.cumsum(positive[order])])
    errors = below + (len(scores) - np.arange(len(below))) - (below[-1] - below)
    errors[1:-1][ordered[1:] == ordered[:-1]] = len(scores) + 1  # No threshold parts equal scores.
    best = int(errors.argmin())
    return Cut(float(ordered[max(best - 1, 0) : best + 1].mean()), int(errors[best]))


def _nats_against_chance(margins: Array, wrong: Array, above: Array | None = None) -> float:
    """Chernoff's bound, in nats, on a Poisson count of errors as low as this. Ties have no right answer.

    A fitted cut can hug one class, so with `above` only as many close calls count as there are on both of its sides.
    """
    untied = margins > _TIE
    margins, wrong = margins[untied], wrong[untied]
    if len(margins) < FEWEST_ROWS or margins.var() == 0:
        return 0.0
    # Two normal classes whose margins had this mean and variance would have this slope as their true logit.
    sharpness = max(_LEAST_SHARPNESS, _SHARPER * 2 * margins.mean() / margins.var())
    close = margins < _CLOSE * np.median(margins)
    chances = np.exp(-np.logaddexp(0, sharpness * margins[close]))
    expected = float(chances.sum() if above is None else 2 * np.bincount(above[untied][close], chances, 2).min())
    errors = int(np.count_nonzero(wrong[close]))
    if errors >= _FEW_ERRORS * expected:
        return 0.0
    return expected - errors + (errors * math.log(errors / expected) if errors else 0.0)
