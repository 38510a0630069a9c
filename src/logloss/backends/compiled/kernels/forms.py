"""The loss of a row for each form of truth, on any scale of prediction. Each factory returns a building block."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from logloss.backends.compiled.jit.arithmetic import add_exactly, rounded
from logloss.backends.compiled.jit.compile import inline
from logloss.backends.compiled.jit.lanes import Lanes, Mask, any_lane, lanes, mask, maximum, minimum, rint, where
from logloss.backends.compiled.kernels.classes import Outcome, from_probabilities
from logloss.backends.compiled.kernels.cursor import (
    Cursor,
    cells,
    column_numbers,
    per_row,
    put_cells,
    row_any,
    row_max,
    row_sum,
    step,
)
from logloss.backends.compiled.kernels.losses import Clip, Loss, margin, taken, value_of
from logloss.core.tolerances import RANGE_SLACK


class Rules(NamedTuple):
    clip: Clip
    slack: float  # how far from 1 a row may sum
    ignore: float  # NaN if no label is ignored; as a constant, it costs nothing


class ScoredRows(NamedTuple):
    loss: Loss
    kept: Mask
    valid: Mask
    gap: Lanes


Event = Callable[[Lanes, Lanes, Clip], tuple[Loss, Mask]]
OutcomeOf = Callable[[Any, Cursor, Lanes, Clip], Outcome]
# Truth, values, position, rules, and None or a matrix that receives each column's part of the row's loss.
Form = Callable[[Any, Any, Cursor, Rules, Any], ScoredRows]


def binary(event: Event) -> Form:
    """One truth and one value per row."""

    @inline
    def form(truth: Any, values: Any, at: Cursor, rules: Rules, parts: Any) -> ScoredRows:
        label = per_row(truth, at)
        loss, valid = event(label, per_row(values, at), rules.clip)
        return ScoredRows(loss, ~(label == rules.ignore), valid, lanes(0))

    return form


def multilabel(event: Event) -> Form:
    """A yes or no in each column. The row's loss is the mean over the columns that are not ignored."""

    @inline
    def form(truth: Any, values: Any, at: Cursor, rules: Rules, parts: Any) -> ScoredRows:
        total, error, count = lanes(0), lanes(0), lanes(0)
        invalid, clipped = mask(False), mask(False)
        for column in range(0, at.columns, step(at)):
            label = cells(truth, at, column, 0.0)
            loss, valid = event(label, cells(values, at, column, 0.0), rules.clip)
            kept = ~(label == rules.ignore) & (column_numbers(at, column) < at.columns)
            part = where(kept, value_of(loss, rules.clip), 0.0)
            total, error = add_exactly(total, error, part)
            count += where(kept, 1.0, 0.0)
            invalid, clipped = invalid | (kept & ~valid), clipped | (kept & loss.clipped)
        count = row_sum(at, count)
        mean = row_sum(at, rounded(total, error)) / count
        return ScoredRows(taken(mean, row_any(at, clipped)), count > 0.0, ~row_any(at, invalid), lanes(0))

    return form


def labelled(outcome_of: OutcomeOf) -> Form:
    """The truth is a column number."""

    @inline
    def form(truth: Any, values: Any, at: Cursor, rules: Rules, parts: Any) -> ScoredRows:
        label = per_row(truth, at)
        kept = ~(label == rules.ignore)
        if not any_lane(kept):  # padding is often half of a language model's rows
            return ScoredRows(taken(lanes(0), kept), kept, kept, lanes(0))
        known = (label >= 0.0) & (label < at.columns) & (label == rint(label))
        loss, valid, gap = outcome_of(values, at, where(known, label, 0.0), rules.clip)
        return ScoredRows(loss, kept, known & valid & (gap <= rules.slack), gap)

    return form


def distribution(outcome_of: OutcomeOf, loss_beside: Callable[[Lanes, Lanes, Lanes, Clip], Loss]) -> Form:
    """The truth is one-hot or soft: a share for each class."""
    as_given = outcome_of is from_probabilities  # then no class's loss depends on another's, and one pass does all

    @inline
    def form(truth: Any, values: Any, at: Cursor, rules: Rules, parts: Any) -> ScoredRows:
        top, top_loss, valid = lanes(0), taken(lanes(0), mask(False)), mask(True)
        if not as_given:
            top, likeliest = _likeliest(values, at)
            top_loss, valid, _ = outcome_of(values, at, likeliest, Clip(lanes(0), lanes(0), lanes(math.inf), False))
        total = error = shares = chances = share_margin = chance_margin = lanes(0)
        clipped, ignored = mask(False), mask(False)
        for column in range(0, at.columns, step(at)):
            share, value = cells(truth, at, column, 0.0), cells(values, at, column, 0.0)
            ignored |= share == rules.ignore
            loss = loss_beside(value, top, top_loss.extra, rules.clip)
            part = share * value_of(loss, rules.clip)
            part = part if rules.clip.well_clipped else where(share > 0.0, part, 0.0)
            put_cells(parts, at, column, part)
            total, error = add_exactly(total, error, part)
            shares, chances, clipped = shares + share, chances + value, clipped | (loss.clipped & (share > 0.0))
            share_margin, chance_margin = minimum(margin(share), share_margin), minimum(margin(value), chance_margin)
        invalid = (share_margin < 0.0) | (mask(as_given) & (chance_margin < -RANGE_SLACK))  # NaN shows in the sums
        gap = abs(row_sum(at, chances) - 1.0) if as_given else lanes(0)
        valid &= (gap <= rules.slack) & (abs(row_sum(at, shares) - 1.0) <= rules.slack) & ~row_any(at, invalid)
        return ScoredRows(
            taken(row_sum(at, rounded(total, error)), row_any(at, clipped)), ~row_any(at, ignored), valid, gap
        )

    return form


@inline
def _likeliest(values: Any, at: Cursor) -> tuple[Lanes, Lanes]:
    """Each row's highest value, and a column that holds it."""
    top, best = lanes(-math.inf), lanes(0)
    for column in range(0, at.columns, step(at)):
        value = cells(values, at, column, -math.inf)
        top, best = maximum(value, top), where(value > top, column_numbers(at, column), best)
    highest = row_max(at, top)
    return highest, row_max(at, where(top == highest, best, 0.0))
