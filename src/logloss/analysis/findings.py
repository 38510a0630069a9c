"""Findings that need to look at rows: swapped columns and a second softmax.

Each proposes another reading, and is raised only if that makes the truth a thousand times likelier. If the
predictions are sound, Markov's inequality lets any one reading do so in at most one data set of a thousand.
"""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from logloss.analysis.orders import MOST_CLASSES, best_order, cost_matrix, described, log_count_like
from logloss.analysis.sample import sampled
from logloss.core.errors import Fix
from logloss.core.tolerances import DEFAULT_EPS, RANGE_SLACK
from logloss.data.batch import Batch
from logloss.data.blocks import Array
from logloss.scoring.losses import total
from logloss.summary.display import number
from logloss.summary.records import Finding, Summary

_CONVINCING = math.log(1000)
_UNDONE_FLOOR = 1e-3  # rounding leaves an undone probability no surer than this


def with_findings(summary: Summary, batch: Batch | None) -> Summary:
    """The summary, with what its rows or a sample of them show added to its notes."""
    if batch is None or batch.form == "multilabel" or len(batch) == 0:
        return summary
    worse = summary.log_loss > summary.baseline > 0 and batch.width <= MOST_CLASSES
    first = batch.part(slice(0, max(1, 256 // batch.width)))
    squashed = batch.scale != "scores" and any(True for _ in _without_last_softmax(first))
    if not worse and not squashed:
        return summary
    sample = sampled(replace(batch, convention=None, eps=batch.eps or DEFAULT_EPS))
    if len(sample) == 0 or (
        sample.weights is not None and (sample.weights[:].min() < 0 or sample.weights[:].max() == 0)
    ):
        return summary
    found = (_swapped_columns(summary, sample) if worse else None, _double_softmax(sample) if squashed else None)
    return dataclasses.replace(summary, notes=(*filter(None, found), *summary.notes))


def _mean(batch: Batch) -> float:
    totals = total(batch)
    return totals.loss / totals.weight


def _evidence(sample: Batch, other_loss: float) -> float:
    """The logarithm of how much likelier the truth is under another reading."""
    if sample.weights is None:
        return (_mean(sample) - other_loss) * len(sample)
    weights = sample.weights[:] / sample.weights[:].max()
    return float((_mean(sample) - other_loss) * weights.sum() ** 2 / (weights @ weights))


def _swapped_columns(summary: Summary, sample: Batch) -> Finding | None:
    order = (1, 0) if len(sample.classes.labels) == 2 else best_order(cost_matrix(sample))
    loss = _mean(sample.reordered(order))
    if loss >= summary.baseline or _evidence(sample, loss) <= _CONVINCING + log_count_like(order):
        return None
    about = "" if len(sample) == summary.rows else "about "
    return Finding(
        "swapped_columns",
        f"The columns look swapped: if {described(order, sample)}, the loss is {about}{number(loss, 3)}, "
        f"not {number(summary.log_loss, 3)}. Nothing was reordered.",
        Fix("If so, name the column's class with {pos_label=}.")
        if sample.width == 1
        else Fix("If so, give that order in {classes=}."),
    )


def _double_softmax(sample: Batch) -> Finding | None:
    for undone in _without_last_softmax(sample):
        floored = np.clip(undone, _UNDONE_FLOOR / sample.width, 1 - _UNDONE_FLOOR)
        loss = _mean(replace(sample, values=floored, scale="probabilities" if sample.width == 1 else "scores"))
        beyond_doubt = sample.scale == "logits" and sample.width > 1 and len(np.unique(undone)) > 2
        if beyond_doubt or _evidence(sample, loss) > _CONVINCING:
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


def _without_last_softmax(block: Batch) -> Iterator[Array]:
    """What the values were before the last softmax or sigmoid, where that could have been probabilities."""
    values = block.values[:]
    slack = max(4 * block.epsilon * block.width, 100 * RANGE_SLACK)
    with np.errstate(all="ignore"):
        if block.scale == "logits":
            readings = [values] if block.width == 1 or not (np.abs(values.sum(axis=1) - 1) > slack).any() else []
        elif values.min() <= 1 / (math.e + max(block.width - 1, 1)) - slack:
            readings = []
        elif block.width == 1:
            logit = np.log(values / (1.0 - values), dtype=np.float64)
            readings = [logit, (logit + 1) / 2]
        else:
            logs = np.log(values, dtype=np.float64)
            readings = [logs + (1 - logs.sum(axis=1, keepdims=True)) / block.width]
    return (reading for reading in readings if not ((reading < -slack) | (reading > 1 + slack)).any())
