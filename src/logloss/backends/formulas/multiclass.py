"""The loss of one class out of several, from each scale that a row of values can be on.

`label` is the class's column and must be a valid one. Each function also checks the whole row.
"""

import math
from typing import NamedTuple

from logloss.backends.formulas.losses import Clip, Loss, clip_loss, event_loss, margin, rounding_error
from logloss.backends.formulas.primitives import Cursor, Mask, Operand, Ops, Vector
from logloss.core.tolerances import RANGE_SLACK

# Whole numbers up to this, less the largest exponent, are exact in float32 too.
_LARGEST_OFFSET_LOGIT = 1e6


class ClassLoss(NamedTuple):
    loss: Loss
    valid: Mask
    gap: Vector  # This is how far the row's probabilities are from summing to 1.


def known_label(at: Cursor, truth: Operand) -> tuple[Vector, Mask]:
    """Each row's label, or 0 where it names no column, and whether it names one."""
    label = at.load(truth)
    known = (label >= 0.0) & (label < at.width) & (label == at.ops.rint(label))
    return at.ops.where(known, label, 0.0), known


def from_probabilities(at: Cursor, values: Operand, label: Vector, clip: Clip) -> ClassLoss:
    ops, (total, valid), own = at.ops, sum_in_range(at, values, RANGE_SLACK), at.pick(values, label)
    return ClassLoss(event_loss(ops, ops.full(True), own, margin(ops, own), clip), valid, abs(total - 1.0))


def sum_in_range(at: Cursor, matrix: Operand, slack: float, doubt: Mask = None) -> tuple[Vector, Mask]:
    """Each row's sum, and whether its cells are within `slack` of [0, 1].

    With less than the usual slack, `doubt` must be true somewhere if any cell is above 1.
    """
    ops = at.ops

    def check_range() -> tuple[Mask]:
        outside = at.reduction("any")
        for step in at.steps():
            outside.add(~(margin(ops, step.load(matrix, 0.0)) >= -slack))
        return (~outside.result(),)

    total, suspect = at.sum_and_screen(matrix)
    suspect = suspect if doubt is None else suspect | doubt
    (valid,) = ops.if_any(suspect, check_range, (ops.full(True),))  # Rounding may have put a value just outside.
    return total, valid


def from_scores(at: Cursor, values: Operand, label: Vector, clip: Clip) -> ClassLoss:
    """Scores are probabilities up to a factor: the row is divided by its sum."""
    ops, rest, negative = at.ops, at.reduction("exact_sum"), at.reduction("any")
    for step in at.steps():
        value = step.load(values, 0.0)
        negative.add(~(value >= -RANGE_SLACK))
        rest.add(ops.where(step.column == label, 0.0, ops.maximum(value, 0.0)))
    own, others = ops.maximum(at.pick(values, label), 0.0), rest.result()
    valid = ~negative.result() & (own + others > 0.0) & (own + others < math.inf)
    return ClassLoss(clip_loss(ops, neg_log_share(ops, own, others), clip), valid, ops.full(0.0))


def from_logits(at: Cursor, values: Operand, label: Vector, clip: Clip) -> ClassLoss:
    ops, logit, largest = at.ops, at.pick(values, label), at.ops.largest_exponent

    def exponentiate(shift: Vector | None) -> tuple[Vector, ...]:
        def exp(x: Vector) -> Vector:
            return capped_exp(ops, x if shift is None else x - shift)

        return exp(logit), *at.sums_except(label, lambda step: [exp(step.load(values, -math.inf))], 1)

    def shift_and_exponentiate() -> tuple[Vector, ...]:
        top, valid = _highest_logit(at, values)
        # A whole shift that brings the logits that matter nearer to 0 is subtracted without rounding.
        headroom = ops.where((top > 0.0) & (top < _LARGEST_OFFSET_LOGIT), largest - 2, 0.0)
        shift = ops.where(safe, 0.0, ops.rint(top) - headroom)
        return *exponentiate(shift), shift, valid

    def subtract_logs() -> tuple[Vector]:
        return (ops.where(remote, (shift - logit) - ops.neg_log(others), plain),)

    # Ordinary logits need no shift, which saves a pass for the maximum and the rounding of each difference.
    own, others = exponentiate(None)
    safe = needs_no_shift(ops, own, others)
    own, others, shift, valid = ops.if_any(~safe, shift_and_exponentiate, (own, others, ops.full(0.0), ops.full(True)))
    # A remote class's probability may underflow, but then nothing cancels in the difference of logarithms.
    plain, remote = neg_log_share(ops, own, others), is_remote(ops, own, others)
    (loss,) = ops.if_any(remote, subtract_logs, (plain,))
    return ClassLoss(clip_loss(ops, loss, clip), valid, ops.full(0.0))


def from_log_proba(at: Cursor, values: Operand, label: Vector, clip: Clip) -> ClassLoss:
    return ClassLoss(clip_loss(at.ops, 0.0 - at.pick(values, label), clip), *check_log_proba(at, values))


def check_log_proba(at: Cursor, values: Operand) -> tuple[Mask, Vector]:
    """Whether no value is above 0, and by how much the probabilities' sum exceeds 1."""
    ops, total, highest = at.ops, at.reduction("sum"), at.reduction("max")
    for step in at.steps():
        value = ops.fmin(step.load(values, -math.inf), 1.0)  # NaN then counts as too high.
        highest.add(value)
        total.add(ops.exp(value))
    return highest.result() <= RANGE_SLACK, ops.maximum(total.result() - 1.0, 0.0)


def capped_exp(ops: Ops, logit: Vector) -> Vector:
    """NaN counts as the largest exponent. A NaN logit then forces a shift, and infinite logits tie."""
    return ops.exp(ops.fmin(logit, ops.largest_exponent))


def needs_no_shift(ops: Ops, own: Vector, others: Vector) -> Mask:
    """Whether no exponential reached the cap, and none that matters underflowed. GPT-2's logits lie around -100."""
    total, largest = own + others, ops.largest_exponent
    large_enough = (total > math.exp(-largest / 16)) | (ops.minimum(own, others) > math.exp(-0.9 * largest))
    return large_enough & (total < math.exp(largest - 1))


def is_remote(ops: Ops, own: Vector, others: Vector) -> Mask:
    return own < others * math.exp(-0.9 * ops.largest_exponent)


def neg_log_share(ops: Ops, own: Vector, others: Vector) -> Vector:
    total = own + others
    share = own / total
    return ops.neg_log(share, ops.where(share > 0.5, rounding_error(share, others / total), 0.0))


def _highest_logit(at: Cursor, values: Operand) -> tuple[Vector, Mask]:
    highest, missing = at.reduction("max"), at.reduction("any")
    for step in at.steps():
        logit = step.load(values, -math.inf)
        highest.add(logit)
        missing.add(logit != logit)
    top = highest.result()
    return top, ~missing.result() & (top > -math.inf)


# These give the loss of any class, from its value and from the value and unclipped loss of the row's likeliest class.
# Both terms are positive, so nothing cancels.


def probability_loss(ops: Ops, value: Vector, top: Vector, top_loss: Vector, clip: Clip) -> Loss:
    loss = ops.neg_log(ops.maximum(value, clip.eps), None, clip.normal)
    return Loss(ops.maximum(value, 0.0) < clip.eps, ops.maximum(loss, clip.floor))


def score_loss(ops: Ops, value: Vector, top: Vector, top_loss: Vector, clip: Clip) -> Loss:
    return clip_loss(ops, top_loss + ops.neg_log(value / top), clip)


def log_proba_loss(ops: Ops, value: Vector, top: Vector, top_loss: Vector, clip: Clip) -> Loss:
    return clip_loss(ops, 0.0 - value, clip)


def logit_loss(ops: Ops, value: Vector, top: Vector, top_loss: Vector, clip: Clip) -> Loss:
    return clip_loss(ops, top_loss + ops.where(value == top, 0.0, top - value), clip)
