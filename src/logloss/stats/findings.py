"""What looks wrong with a model's predictions, from its sums or from a sample of its rows.

A finding in the rows proposes another reading, and is raised only if that makes the truth a thousand times likelier. If
the predictions are right, Markov's inequality lets any one reading do so in at most one data set of a thousand.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from logloss.core.classes import Classes
from logloss.core.errors import Fix
from logloss.core.phrases import count, number, percent
from logloss.core.records import Finding
from logloss.core.tolerances import DEFAULT_EPS, RANGE_SLACK
from logloss.data.blocks import Array
from logloss.data.predictions import Predictions
from logloss.data.scales import NEXT_TO_NOTHING
from logloss.scoring.losses import total
from logloss.stats import close_calls
from logloss.stats.figures import Figures
from logloss.stats.loss_sums import LossSums
from logloss.stats.orders import (
    MOST_CLASSES,
    best_order,
    cost_matrix,
    described,
    log_count_like,
    option_for,
)
from logloss.stats.sample import Sample
from logloss.stats.shifts import Steps
from logloss.stats.summary import Summary

_NOTABLE_GAP = 5e-4  # Probabilities that are rounded to four places sum to 1 more closely than this.
_FALSE_ALARMS = 0.002
_MOST_ROUNDING = 0.04  # Even in bfloat16 and over a whole vocabulary, probabilities are off by less than this.
_FIRST_VALUES = 256
_CONVINCING = math.log(1000)
_UNDONE_FLOOR = 1e-3  # rounding leaves an undone probability no surer than this


def findings_in_sums(
    summary: Summary, figures: Figures, sums: LossSums, certain: bool, classes: int
) -> Iterator[Finding]:
    """`certain` says that every probability is 0 or 1."""
    if certain and summary.clipped:
        yield Finding(
            "hard_labels",
            "Every prediction is 0 or 1, so the loss only counts mistakes, each at the price that the clip sets.",
            "Score probabilities, such as those of predict_proba(), in place of predicted labels.",
        )
    if summary.clipped:
        share = float(figures.clipped_loss[0]) / summary.log_loss if summary.log_loss else 0.0
        yield Finding(
            "clipped",
            f"In {count(summary.clipped, 'row')} the true class got less than {sums.eps:.3g} and was clipped. "
            f"That is {percent(share)} of the loss, so tools with another clip give another number.",
        )
    if sums.gap > _NOTABLE_GAP:
        yield Finding(
            "row_sums",
            f"Rows sum to as much as {sums.gap:.2g} away from 1, and were scored as given.",
            Fix("To divide each row by its sum, pass {renormalize=True}."),
        )
    if sums.whole_weight > 1:
        yield Finding(
            "whole_weights",
            "The weights are whole numbers, and were read as sampling weights: each row is still one observation.",
            Fix("If a row stands for that many identical rows, pass them as {count=}, which narrows the interval."),
        )
    lead = figures.spread.units[0] * (summary.log_loss - summary.baseline) * _length_of_row(summary)
    if summary.skill < 0 and lead > lead_by_luck(1 if sums.multilabel else classes - 1):
        yield Finding(
            "worse_than_baseline",
            f"The loss, {number(summary.log_loss, 4)}, is worse than the {number(summary.baseline, 4)} "
            "of always predicting the class frequencies.",
        )


def _length_of_row(summary: Summary) -> float:
    """What turns the summary's losses into those of a row."""
    return 1.0 if math.isnan(summary.length) else summary.length / summary.weight


def lead_by_luck(freedom: int) -> float:
    """The most nats by which the baseline, fitted to these very rows, beats true probabilities by chance.

    Twice that lead is a G statistic. Where classes have about one row each, it runs a sixth above chi-squared.
    """
    from scipy.special import chdtri

    return 0.6 * float(chdtri(freedom, _FALSE_ALARMS))


def findings_in_rows(summary: Summary, rows: Sample, steps: Steps, classes: Classes) -> Iterator[Finding]:
    """Where labels take turns, a missed shift also looks like swapped columns, so only the likelier is named."""
    loss = summary.log_loss * _length_of_row(summary)
    if (gain := steps.gain(loss)) is None:
        yield from _findings_in_sample(summary, rows, classes, math.inf)
        return
    # A shift is the likelier for sequences. For plain rows, a swap is if it explains them about as well.
    found = list(_findings_in_sample(summary, rows, classes, 0.0 if steps.in_sequences else loss - 0.9 * gain))
    if all(finding.code != "swapped_columns" for finding in found):
        yield _unshifted(gain / _length_of_row(summary), summary.log_loss, steps.shifted)
    yield from found


def _unshifted(gain: float, loss: float, shifted: bool) -> Finding:
    return Finding(
        "unshifted",
        f"The truth looks one step out of line: against the {'previous' if shifted else 'next'} label, the loss of "
        f"{number(loss, 3)} would be lower by about {number(min(gain, loss), 2)}. Nothing was moved.",
        Fix("If the labels were shifted already, leave out {shift=True}.")
        if shifted
        else Fix("If the values at each position predict the next label, as a language model's do, pass {shift=True}."),
    )


def _findings_in_sample(summary: Summary, rows: Sample, classes: Classes, to_beat: float) -> Iterator[Finding]:
    """The sample is drawn only if the summary or its first rows hint at something. A swap must beat `to_beat`."""
    if (first := rows.first(_FIRST_VALUES)) is None:
        return
    if summary.rows >= close_calls.FEWEST_ROWS and truth_is_prediction(rows):
        yield Finding(
            "truth_is_prediction",
            "The truth is the predicted class even in the closest calls, more often than any model is right.",
            "Check that it is what happened, and not the model's own label.",
        )
    if first.scale == "log_proba" and first.width > 1 and len(first) and _sums_to_nothing(first):
        yield Finding(
            "row_sums",
            "The rows' probabilities sum to next to nothing, as they do for logits that are all negative.",
            Fix("If they are logits, pass {logits=True} in place of {log_proba=True}."),
        )
    worse = summary.log_loss > summary.baseline > 0 and first.width <= MOST_CLASSES and to_beat > 0
    squashed = first.scale != "scores" and (not len(first) or any(True for _ in _without_last_softmax(first)))
    if not (worse or squashed) or (sample := rows.draw()) is None:
        return
    if sample.weights is not None and (sample.weights[:].min() < 0 or sample.weights[:].max() == 0):
        return
    sample = replace(sample, classes=classes, convention=None, eps=sample.eps or DEFAULT_EPS)
    found = (
        _swapped_columns(summary, sample, to_beat) if worse else None,
        _double_softmax(sample) if squashed else None,
    )
    yield from filter(None, found)


def _sums_to_nothing(rows: Predictions) -> bool:
    return bool(np.exp(rows.values[:], dtype=np.float64).sum(axis=1).max() < NEXT_TO_NOTHING)


def truth_is_prediction(rows: Sample) -> bool:
    first = rows.first(_FIRST_VALUES)
    if first is None or not first.has_labels or first.width > close_calls.MOST_CLASSES:
        return False
    sample = rows.draw() if close_calls.seldom_errs(first) else None
    return sample is not None and sample.has_labels and close_calls.is_the_prediction(replace(sample, convention=None))


def mean_loss(predictions: Predictions) -> float:
    totals = total(predictions)
    return totals.loss / totals.weight


def effective_rows(sample: Predictions) -> float:
    """Kish's count: so many rows of equal weight would tell as much."""
    if sample.weights is None:
        return len(sample)
    weights = sample.weights[:] / sample.weights[:].max()
    each = weights if sample.counts is None else weights / sample.counts[:]
    return float(weights.sum() ** 2 / (weights @ each))


def _log_likelihood_ratio(sample: Predictions, other_loss: float) -> float:
    """The logarithm of how much likelier the truth is under another reading."""
    return (mean_loss(sample) - other_loss) * effective_rows(sample)


def better_order(sample: Predictions, baseline: float) -> tuple[Sequence[int], float] | None:
    """Another column for each class, with its loss, if that beats the baseline and is convincing."""
    order = (1, 0) if len(sample.classes.labels) == 2 else best_order(cost_matrix(sample))
    loss = mean_loss(sample.reordered(order))
    is_convincing = _log_likelihood_ratio(sample, loss) > _CONVINCING + log_count_like(order)
    # Among so many orders, the best one of a useless model beats the baseline by a little.
    has_skill = (baseline - loss) * effective_rows(sample) > log_count_like(order)
    return (order, loss) if has_skill and is_convincing else None


def _swapped_columns(summary: Summary, sample: Predictions, to_beat: float) -> Finding | None:
    size = _length_of_row(summary)
    if (found := better_order(sample, min(summary.baseline * size, to_beat))) is None:
        return None
    order, loss = found
    about = "" if sample.counted_rows() == summary.rows else "about "
    return Finding(
        "swapped_columns",
        f"The columns look swapped: if {described(order, sample)}, the loss is {about}{number(loss / size, 3)}, "
        f"not {number(summary.log_loss, 3)}. Nothing was reordered.",
        Fix("If so, pass {}.", option_for(order, sample)),
    )


def _double_softmax(sample: Predictions) -> Finding | None:
    for undone in _without_last_softmax(sample):
        floored = np.clip(undone, _UNDONE_FLOOR / sample.width, 1 - _UNDONE_FLOOR)
        loss = mean_loss(replace(sample, values=floored, scale="probabilities" if sample.width == 1 else "scores"))
        beyond_doubt = sample.scale == "logits" and sample.width > 1 and len(np.unique(undone)) > 2
        if beyond_doubt or _log_likelihood_ratio(sample, loss) > _CONVINCING:
            squash = "sigmoid" if sample.width == 1 and undone is sample.values else "softmax"
            if sample.scale == "logits":
                return Finding(
                    "double_softmax",
                    f"The logits look like probabilities, so {squash} was applied to them a second time.",
                    Fix("Leave out {logits=True}."),
                )
            return Finding(
                "double_softmax",
                f"The probabilities are squeezed as if softmax or sigmoid had been applied twice. With one undone, "
                f"the loss is about {number(loss, 3)}.",
                "Check whether the model's output was already probabilities.",
            )
    return None


def _without_last_softmax(block: Predictions) -> Iterator[Array]:
    """What the values were before the last softmax or sigmoid, where that could have been probabilities."""
    values = block.values[:]
    slack = min(max(4 * block.epsilon * block.width, 100 * RANGE_SLACK), _MOST_ROUNDING)
    with np.errstate(all="ignore"):
        if block.scale == "logits":
            readings = [values] if block.width == 1 or not (np.abs(values.sum(axis=1) - 1) > slack).any() else []
        elif block.scale == "log_proba" or values.min() <= 1 / (math.e + max(block.width - 1, 1)) - slack:
            readings = []
        elif block.width == 1:
            logit = np.log(values / (1.0 - values), dtype=np.float64)
            readings = [logit, (logit + 1) / 2]
        else:
            logs = np.log(values, dtype=np.float64)
            readings = [logs + (1 - logs.sum(axis=1, keepdims=True)) / block.width]
    return (reading for reading in readings if not ((reading < -slack) | (reading > 1 + slack)).any())
