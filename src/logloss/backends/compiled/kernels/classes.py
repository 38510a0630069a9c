"""The loss of one class out of several, from each scale that a row of values can be on.

`label` is the class's column and must be a valid one. Each function also checks the whole row.
"""

import math
from typing import Any, NamedTuple

from logloss.backends.compiled.jit.arithmetic import add_exactly, exp, neg_log
from logloss.backends.compiled.jit.compile import inline
from logloss.backends.compiled.jit.lanes import Lanes, Mask, any_lane, lanes, mask, maximum, minimum, rint, where
from logloss.backends.compiled.jit.memory import pick
from logloss.backends.compiled.kernels.cursor import (
    Cursor,
    cells,
    column_numbers,
    row_any,
    row_max,
    row_sum,
    row_totals,
    step,
)
from logloss.backends.compiled.kernels.events import is_probability
from logloss.backends.compiled.kernels.losses import (
    Clip,
    Loss,
    clipped_loss,
    clipped_neg_log,
    loss_of_probability,
    rounding_error,
    taken,
)
from logloss.core.tolerances import RANGE_SLACK

_LARGEST_EXPONENT = 640.0  # a sum of many such exponentials is still within reach of the logarithm
_SAFE_TOTALS = (math.exp(-40), math.exp(_LARGEST_EXPONENT - 1))
_SMALLEST_CHANCE = 1e-250
_PLAIN_STEPS = 16  # this many exponentials can be added without compensation


class Outcome(NamedTuple):
    loss: Loss
    valid: Mask
    gap: Lanes  # how far the row's probabilities are from summing to 1


@inline
def _loss_of_share(own: Lanes, others: Lanes) -> Lanes:
    chance = own / (own + others)
    return neg_log(chance, where(chance > 0.5, rounding_error(chance, others / (own + others)), 0.0), False)


@inline
def from_probabilities(values: Any, at: Cursor, label: Lanes, clip: Clip) -> Outcome:
    total, in_range = row_totals(values, at)
    if not in_range:  # rounding may have put a value just outside
        outside = mask(False)
        for column in range(0, at.columns, step(at)):
            outside |= ~is_probability(cells(values, at, column, 0.0))
        total = where(row_any(at, outside), math.nan, total)
    gap = abs(total - 1.0)  # NaN, and so too wide, if a value is no probability
    return Outcome(loss_of_probability(mask(True), pick(values, at.row, at.rows, label), clip), mask(True), gap)


@inline
def from_scores(values: Any, at: Cursor, label: Lanes, clip: Clip) -> Outcome:
    """Scores are probabilities up to a factor: the row is divided by its sum."""
    others, error, negative = lanes(0), lanes(0), mask(False)
    for column in range(0, at.columns, step(at)):
        value = cells(values, at, column, 0.0)
        negative |= ~(value >= -RANGE_SLACK)
        others, error = add_exactly(others, error, where(column_numbers(at, column) == label, 0.0, maximum(value, 0.0)))
    own, others = maximum(pick(values, at.row, at.rows, label), 0.0), row_sum(at, others + error)
    valid = ~row_any(at, negative) & (own + others > 0.0) & (own + others < math.inf)
    return Outcome(clipped_loss(_loss_of_share(own, others), clip), valid, lanes(0))


@inline
def from_logits(values: Any, at: Cursor, label: Lanes, clip: Clip) -> Outcome:
    # Ordinary logits need no shift, which saves a pass for the maximum and the rounding of each difference.
    logit, shift, valid = pick(values, at.row, at.rows, label), lanes(0), mask(True)
    for attempt in range(2):
        own, others = _shifted_exp(logit, shift), _sum_of_others(values, at, label, shift)
        safe = (own + others > _SAFE_TOTALS[0]) & (own + others < _SAFE_TOTALS[1])
        if attempt or not any_lane(~safe):
            break
        top, valid = _highest_logit(values, at)
        # A whole shift that brings the logits that matter nearer to 0 is subtracted without rounding.
        shift = where(safe, 0.0, rint(top) - where((top > 0.0) & (top < 1e6), _LARGEST_EXPONENT - 2, 0.0))
    loss = _loss_of_share(own, others)
    remote = own < others * _SMALLEST_CHANCE
    if any_lane(remote):  # too small a chance to hold, but then nothing cancels in the difference of logarithms
        loss = where(remote, (shift - logit) - neg_log(others, lanes(0), False), loss)
    return Outcome(clipped_loss(loss, clip), valid, lanes(0))


@inline
def _shifted_exp(logit: Lanes, shift: Lanes) -> Lanes:
    """NaN counts as the largest exponent: a NaN logit then forces the second attempt, and infinite logits tie."""
    return exp(minimum(logit - shift, _LARGEST_EXPONENT))


@inline
def _sum_of_others(values: Any, at: Cursor, label: Lanes, shift: Lanes) -> Lanes:
    total, error = lanes(0), lanes(0)
    for first in range(0, at.columns, _PLAIN_STEPS * step(at)):
        partial, distance = lanes(0), label - column_numbers(at, first)
        for column in range(first, min(first + _PLAIN_STEPS * step(at), at.columns), step(at)):
            partial = where(
                distance == 0.0, partial, partial + _shifted_exp(cells(values, at, column, -math.inf), shift)
            )
            distance -= step(at)
        total, error = add_exactly(total, error, partial)
    return row_sum(at, total + error)


@inline
def _highest_logit(values: Any, at: Cursor) -> tuple[Lanes, Mask]:
    top, missing = lanes(-math.inf), mask(False)
    for column in range(0, at.columns, step(at)):
        logit = cells(values, at, column, -math.inf)
        top, missing = maximum(logit, top), missing | ~(abs(logit) >= 0.0)
    top = row_max(at, top)
    return top, ~row_any(at, missing) & (top > -math.inf)


# The loss of any class, from its value and from the value and unclipped loss of the row's likeliest class.
# Both terms are positive, so nothing cancels.


@inline
def probability_beside(value: Lanes, top: Lanes, top_loss: Lanes, clip: Clip) -> Loss:
    loss = maximum(clipped_neg_log(maximum(value, clip.eps), lanes(0), clip), clip.floor)
    return taken(loss, maximum(value, 0.0) < clip.eps)


@inline
def score_beside(value: Lanes, top: Lanes, top_loss: Lanes, clip: Clip) -> Loss:
    return clipped_loss(top_loss + neg_log(value / top, lanes(0), False), clip)


@inline
def logit_beside(value: Lanes, top: Lanes, top_loss: Lanes, clip: Clip) -> Loss:
    return clipped_loss(top_loss + where(value == top, 0.0, top - value), clip)
