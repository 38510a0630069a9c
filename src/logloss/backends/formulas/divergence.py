"""The Kullback-Leibler divergence KL(reference, model) of a row.

It is the sum over the classes of p ln(p / q) - p + q, where p and q are the two models' probabilities after the clip.
The last two terms cancel if both rows sum to 1. With them no class's part is negative, whatever the rows sum to.
"""

import math

from logloss.backends.formulas import multiclass
from logloss.backends.formulas.forms import BINARY_LOSS, CELL_LOSS, Rules, likeliest_class
from logloss.backends.formulas.losses import take_log, weigh
from logloss.backends.formulas.primitives import Cursor, Operand, Ops, Step, Vector


def diverge_rows(at: Cursor, rules: Rules, truth: Operand, reference: Operand, values: Operand) -> tuple[Vector]:
    """Of rows that have been checked, on any scale. A multilabel row has the mean over the columns that are kept."""
    ops = at.ops
    if rules.form == "binary":
        return (_of_yes_and_no(ops, rules, at.load(reference), at.load(values)),)
    total = at.reduction("exact_sum")
    if rules.form == "multilabel":
        count = at.reduction("sum")
        for step in at.steps():
            kept = (step.load(truth, 0.0) != rules.ignore) & (step.column < at.width)
            part = _of_yes_and_no(ops, rules, step.load(reference, 0.0), step.load(values, 0.0))
            total.add(ops.where(kept, part, 0.0))
            count.add(ops.where(kept, 1.0, 0.0))
        return (total.result() / count.result(),)
    models = [(matrix, likeliest_class(at, rules.scale, matrix)[:2]) for matrix in (reference, values)]
    for step in at.steps():
        losses = (CELL_LOSS[rules.scale](ops, step.load(matrix, 0.0), *top, rules.clip) for matrix, top in models)
        total.add(ops.where(step.column < at.width, _of_one_class(ops, *(loss.offset for loss in losses)), 0.0))
    return (total.result(),)


def _of_yes_and_no(ops: Ops, rules: Rules, reference: Vector, value: Vector) -> Vector:
    def loss(label: float, prediction: Vector) -> Vector:
        return take_log(
            ops, BINARY_LOSS[rules.scale, False](ops, ops.full(label), prediction, rules.clip)[0], rules.clip
        )

    yes, no = (_of_one_class(ops, loss(label, reference), loss(label, value)) for label in (1.0, 0.0))
    return yes + no


def _of_one_class(ops: Ops, reference_loss: Vector, loss: Vector) -> Vector:
    """From -ln p and -ln q. The larger probability is factored out, so that nothing overflows."""
    gain = ops.where(loss == reference_loss, 0.0, loss - reference_loss)
    drop = ops.expm1(-abs(gain))
    part = ops.where(gain > 0.0, gain + drop, weigh(ops, 1.0 + drop, gain, False) - drop)
    return ops.where(gain == math.inf, gain, ops.exp(-ops.minimum(loss, reference_loss)) * ops.maximum(part, 0.0))


def contrast_logits(
    at: Cursor, rules: Rules, truth: Operand, reference: Operand, values: Operand
) -> tuple[Vector, Vector, Vector]:
    """The divergence and both losses of labelled, unclipped logits, from one pass in which they share exponentials.

    The divergence is the difference of the losses, plus the reference's mean of how the other logits moved against the
    label's. It is NaN in a row that is invalid, or whose logits are too extreme for this.
    """
    ops, (label, known) = at.ops, multiclass.known_label(at, truth)
    logits = at.pick(reference, label), at.pick(values, label)
    own_move = logits[0] - logits[1]

    def terms(step: Step) -> list[Vector]:
        first, second = step.load(reference, -math.inf), step.load(values, -math.inf)
        chance = multiclass.capped_exp(ops, first)
        move = ops.where(first == -math.inf, 0.0, chance * ((first - second) - own_move))
        return [chance, multiclass.capped_exp(ops, second), move]

    *others, moves = at.sums_except(label, terms, 3)
    owns = [multiclass.capped_exp(ops, logit) for logit in logits]
    reference_loss, loss = (multiclass.neg_log_share(ops, *pair) for pair in zip(owns, others, strict=True))
    # The two sums may be rounded differently, which must not set equal logits apart.
    loss = ops.where((moves == 0.0) & (abs(loss - reference_loss) <= 2.0**-50 * loss), reference_loss, loss)
    divergence = moves / (owns[0] + others[0]) + (loss - reference_loss)
    plain = known & (abs(divergence) < math.inf)
    for own, rest in zip(owns, others, strict=True):
        plain = plain & multiclass.needs_no_shift(ops, own, rest) & ~multiclass.is_remote(ops, own, rest)
    return ops.where(plain, ops.maximum(divergence, 0.0), math.nan), reference_loss, loss
