"""The loss of a yes-or-no outcome, from one truth and one value. Each function also says if both were valid."""

from logloss.backends.formulas.losses import Clip, Loss, clip_loss, event_loss, margin, rounding_error, weigh
from logloss.backends.formulas.primitives import Mask, Ops, Vector
from logloss.core.tolerances import RANGE_SLACK


def label_and_probability(ops: Ops, truth: Vector, probability: Vector, clip: Clip) -> tuple[Loss, Mask]:
    smaller = margin(ops, probability)
    return event_loss(ops, truth == 1.0, probability, smaller, clip), _is_label(truth) & (smaller >= -RANGE_SLACK)


def soft_label_and_probability(ops: Ops, truth: Vector, probability: Vector, clip: Clip) -> tuple[Loss, Mask]:
    smaller = margin(ops, probability)
    unlikely = ops.maximum(smaller, clip.eps)
    likely = 1.0 - unlikely
    best = Loss(ops.maximum(smaller, 0.0) < clip.eps, None, likely, rounding_error(likely, unlikely))
    log_odds = ops.log_odds(likely, unlikely, clip.normal)
    loss = _mix(ops, truth, probability > 0.5, best, log_odds, clip)
    return loss, _is_soft_label(truth) & (smaller >= -RANGE_SLACK)


def label_and_logit(ops: Ops, truth: Vector, logit: Vector, clip: Clip) -> tuple[Loss, Mask]:
    against = ops.where(truth == 1.0, -logit, logit)
    return _from_logit(ops, logit, ops.maximum(against, 0.0), clip), _is_label(truth) & (logit == logit)


def soft_label_and_logit(ops: Ops, truth: Vector, logit: Vector, clip: Clip) -> tuple[Loss, Mask]:
    worst = _from_logit(ops, logit, abs(logit), clip)
    return _mix(ops, truth, logit > 0.0, worst, worst.offset, clip), _is_soft_label(truth) & (logit == logit)


def _from_logit(ops: Ops, logit: Vector, log_odds: Vector, clip: Clip) -> Loss:
    """The likelier side's loss, plus these log odds, after the clip."""
    odds, largest = ops.exp(-abs(logit)), clip.ceiling - clip.floor
    if clip.off:
        return Loss(ops.full(False), log_odds, odds=odds)
    return Loss(log_odds > largest, ops.minimum(log_odds, largest), odds=ops.maximum(odds, clip.eps / (1.0 - clip.eps)))


def label_and_log_proba(ops: Ops, truth: Vector, log_proba: Vector, clip: Clip) -> tuple[Loss, Mask]:
    yes = 0.0 - log_proba

    def either() -> tuple[Vector]:
        return (ops.where(truth == 0.0, _neg_log1mexp(ops, log_proba), yes),)

    (loss,) = ops.if_any(truth == 0.0, either, (yes,))  # Log-probabilities of what happened have no other side.
    return clip_loss(ops, loss, clip), _is_label(truth) & (log_proba <= RANGE_SLACK)


def soft_label_and_log_proba(ops: Ops, truth: Vector, log_proba: Vector, clip: Clip) -> tuple[Loss, Mask]:
    yes, no = clip_loss(ops, 0.0 - log_proba, clip), clip_loss(ops, _neg_log1mexp(ops, log_proba), clip)
    loss = weigh(ops, truth, yes.offset, clip.normal) + weigh(ops, 1.0 - truth, no.offset, clip.normal)
    clipped = (yes.clipped & (truth > 0.0)) | (no.clipped & (truth < 1.0))
    return Loss(clipped, loss), _is_soft_label(truth) & (log_proba <= RANGE_SLACK)


def _neg_log1mexp(ops: Ops, x: Vector) -> Vector:
    """-ln(1 - e**x), from whichever side is the smaller, as in Mächler's note on log1mexp (2012)."""
    x = ops.minimum(x, 0.0)
    yes = ops.exp(x)
    no = ops.where(yes < 0.5, 1.0 - yes, -ops.expm1(x))
    return ops.neg_log(no, ops.where(yes < 0.5, rounding_error(no, yes), 0.0))


def _is_label(truth: Vector) -> Mask:
    return (truth == 1.0) | (truth == 0.0)


def _is_soft_label(truth: Vector) -> Mask:
    return (truth >= 0.0) & (truth <= 1.0)


def _mix(ops: Ops, truth: Vector, predicts_yes: Mask, best: Loss, log_odds: Vector, clip: Clip) -> Loss:
    """The likelier side's loss, plus the log odds for the truth's share on the other side. Nothing cancels."""
    missed = ops.where(predicts_yes, 1.0 - truth, truth)
    return best._replace(clipped=best.clipped & (missed > 0.0), offset=weigh(ops, missed, log_odds, clip.normal))
