"""The loss of a row for each form of truth, on any scale of prediction."""

import math
from typing import NamedTuple

from logloss.backends.formulas import binary, multiclass
from logloss.backends.formulas.losses import Clip, Loss, margin, take_log, weigh
from logloss.backends.formulas.primitives import Cursor, Mask, Operand, Step, Vector
from logloss.backends.interface import Form, Scale
from logloss.core.tolerances import RANGE_SLACK


class Rules(NamedTuple):
    """An `interface.Formula` whose numbers are in a back end's own form."""

    form: Form
    scale: Scale
    soft: bool
    clip: Clip
    slack: Vector
    ignore: Vector  # This is NaN if no label is ignored.


class RowLosses(NamedTuple):
    loss: Loss
    kept: Mask  # The other fields mean nothing in a row that is not kept.
    valid: Mask
    gap: Vector


BINARY_LOSS = {
    ("probabilities", False): binary.label_and_probability,
    ("probabilities", True): binary.soft_label_and_probability,
    ("logits", False): binary.label_and_logit,
    ("logits", True): binary.soft_label_and_logit,
    ("log_proba", False): binary.label_and_log_proba,
    ("log_proba", True): binary.soft_label_and_log_proba,
}
_LABEL_LOSS = {
    "probabilities": multiclass.from_probabilities,
    "scores": multiclass.from_scores,
    "logits": multiclass.from_logits,
    "log_proba": multiclass.from_log_proba,
}
CELL_LOSS = {
    "probabilities": multiclass.probability_loss,
    "scores": multiclass.score_loss,
    "logits": multiclass.logit_loss,
    "log_proba": multiclass.log_proba_loss,
}


def score_rows(at: Cursor, rules: Rules, truth: Operand, values: Operand, parts: Operand | None) -> RowLosses:
    """Check and score the rows at a cursor. `parts` receives each column's part of the loss of a distribution."""
    if rules.form == "distribution" and at.pools_cells:
        return _pooled_distribution(at, rules, truth, values)
    if rules.form == "distribution":
        return _distribution(at, rules, truth, values, parts)
    return {"binary": _binary, "multilabel": _multilabel, "labelled": _labelled}[rules.form](at, rules, truth, values)


def _binary(at: Cursor, rules: Rules, truth: Operand, values: Operand) -> RowLosses:
    """One truth and one value for each row."""
    label = at.load(truth)
    loss, valid = BINARY_LOSS[rules.scale, rules.soft](at.ops, label, at.load(values), rules.clip)
    return RowLosses(loss, label != rules.ignore, valid, at.ops.full(0.0))


def _multilabel(at: Cursor, rules: Rules, truth: Operand, values: Operand) -> RowLosses:
    """A yes or no in each column. The row's loss is the mean over the columns that are not ignored."""
    ops, total, count = at.ops, at.reduction("exact_sum"), at.reduction("sum")
    invalid, clipped = at.reduction("any"), at.reduction("any")
    for step in at.steps():
        label = step.load(truth, 0.0)
        loss, valid = BINARY_LOSS[rules.scale, rules.soft](ops, label, step.load(values, 0.0), rules.clip)
        kept = (label != rules.ignore) & (step.column < at.width)
        total.add(ops.where(kept, take_log(ops, loss, rules.clip), 0.0))
        count.add(ops.where(kept, 1.0, 0.0))
        invalid.add(kept & ~valid)
        clipped.add(kept & loss.clipped)
    labels = count.result()
    return RowLosses(Loss(clipped.result(), total.result() / labels), labels > 0.0, ~invalid.result(), ops.full(0.0))


def _labelled(at: Cursor, rules: Rules, truth: Operand, values: Operand) -> RowLosses:
    """The truth is a column number."""
    label, known = multiclass.known_label(at, truth)
    loss, valid, gap = _LABEL_LOSS[rules.scale](at, values, label, rules.clip)
    return RowLosses(loss, at.load(truth) != rules.ignore, known & valid & (gap <= rules.slack), gap)


def likeliest_class(at: Cursor, scale: Scale, values: Operand) -> tuple[Vector, Vector, Mask]:
    """What `CELL_LOSS` needs of a row, if its classes' losses depend on each other, and whether the row is valid."""
    ops, zero = at.ops, at.ops.full(0.0)
    if scale in ("probabilities", "log_proba"):
        return zero, zero, ops.full(True)
    top, likeliest = at.argmax(values)
    best, valid, _ = _LABEL_LOSS[scale](at, values, likeliest, Clip(zero, zero, ops.full(math.inf), False))
    return top, best.offset, valid


def _pooled_distribution(at: Cursor, rules: Rules, truth: Operand, values: Operand) -> RowLosses:
    """Probabilities, if no row's own loss is needed. The rows are checked apart, so cells can go in any order."""
    ops, highest_share = at.ops, at.reduction("max")

    def part(step: Step) -> Vector:
        highest_share.add(share := step.load(truth, 0.0))
        loss = multiclass.probability_loss(ops, step.load(values, 0.0), None, None, rules.clip)
        return weigh(ops, share, loss.offset, rules.clip.normal)

    total = at.pooled_sum(part)
    shares, shares_valid = multiclass.sum_in_range(at, truth, 0.0, highest_share.result() > 1.0)
    probabilities, valid = multiclass.sum_in_range(at, values, RANGE_SLACK)
    gap = abs(probabilities - 1.0)
    valid = valid & shares_valid & (gap <= rules.slack) & (abs(shares - 1.0) <= rules.slack)
    return RowLosses(Loss(ops.full(False), total), ops.full(True), valid, gap)


def _distribution(at: Cursor, rules: Rules, truth: Operand, values: Operand, parts: Operand | None) -> RowLosses:
    """The truth is one-hot or soft: a share for each class."""
    ops, gap = at.ops, at.ops.full(0.0)
    top, top_loss, valid = likeliest_class(at, rules.scale, values)
    normalized = rules.scale == "probabilities"  # Then one pass does all.
    if rules.scale == "log_proba":
        valid, gap = multiclass.check_log_proba(at, values)
    total, clipped, ignored = at.reduction("exact_sum"), at.reduction("any"), at.reduction("any")
    shares, share_margin = at.reduction("sum"), at.reduction("min")
    probabilities, probability_margin = at.reduction("sum"), at.reduction("min")
    for step in at.steps():
        share, value = step.load(truth, 0.0), step.load(values, 0.0)
        loss = CELL_LOSS[rules.scale](ops, value, top, top_loss, rules.clip)
        part = weigh(ops, share, loss.offset, rules.clip.normal)
        if parts is not None:
            step.store(parts, part)
        total.add(part)
        clipped.add(loss.clipped & (share > 0.0))
        ignored.add(share == rules.ignore)
        shares.add(share)
        share_margin.add(margin(ops, share))
        if normalized:
            probabilities.add(value)
            probability_margin.add(margin(ops, value))
    # A minimum may miss a NaN, but a sum shows it.
    if normalized:
        gap = abs(probabilities.result() - 1.0)
        valid = probability_margin.result() >= -RANGE_SLACK
    valid = valid & (gap <= rules.slack) & (abs(shares.result() - 1.0) <= rules.slack) & (share_margin.result() >= 0.0)
    return RowLosses(Loss(clipped.result(), total.result()), ~ignored.result(), valid, gap)
