"""A loss whose logarithm is not yet taken, and the clip that applies to it."""

from typing import NamedTuple

from logloss.backends.formulas.primitives import Mask, Ops, Vector

# Sixteen probabilities of at least this size have a product, and an error of that product, that do not underflow.
LEAST_NORMAL_EPS = 2.0**-56


class Loss(NamedTuple):
    """`offset - ln(probability + error)` or `offset + ln(1 + odds)`, less any part that is None.

    The odds are at most 1. A sum of these can share one logarithm.
    """

    clipped: Mask
    offset: Vector | None = None
    probability: Vector | None = None
    error: Vector | None = None
    odds: Vector | None = None


class Clip(NamedTuple):
    eps: Vector
    floor: Vector  # This is the loss of 1 - eps.
    ceiling: Vector  # This is the loss of eps.
    normal: bool  # With eps at least LEAST_NORMAL_EPS, no probability is near underflow and no loss is infinite.
    off: bool = False  # This promises that eps is 0.


def make_clip(ops: Ops, eps: Vector, normal: bool, off: bool = False) -> Clip:
    high = 1.0 - eps
    return Clip(eps, ops.neg_log(high, rounding_error(high, eps), True), ops.neg_log(eps, None, normal), normal, off)


def take_log(ops: Ops, loss: Loss, clip: Clip) -> Vector:
    """The loss as a number."""
    if loss.odds is not None:
        value = ops.log1p(loss.odds)
    elif loss.probability is not None:
        value = ops.neg_log(loss.probability, loss.error, clip.normal)
    else:
        return loss.offset
    return value if loss.offset is None else value + loss.offset


def clip_loss(ops: Ops, value: Vector, clip: Clip) -> Loss:
    """Clipping a loss is the same as clipping its probability, which logits never have to form."""
    return Loss(value > clip.ceiling, ops.minimum(ops.maximum(value, clip.floor), clip.ceiling))


def weigh(ops: Ops, weight: Vector, loss: Vector, finite: bool) -> Vector:
    """The product, in which a weight of 0 cancels even an infinite loss. `finite` promises that there is none."""
    return weight * loss if finite else ops.where(weight == 0.0, 0.0, weight * loss)


def rounding_error(probability: Vector, complement: Vector) -> Vector:
    """What a probability of at least a half lacks of `1 - complement`. A tiny loss has all its digits here."""
    return (1.0 - probability) - complement


def margin(ops: Ops, value: Vector) -> Vector:
    """How far inside [0, 1] a value is. Losses and range checks share it, so a check is nearly free."""
    return ops.minimum(value, 1.0 - value)


def event_loss(ops: Ops, happened: Mask, probability: Vector, smaller: Vector, clip: Clip) -> Loss:
    """The loss of an event that had this probability, or of its failure.

    `smaller` is the probability's margin: the smaller side, which is exact, as the larger side is not.
    """
    unlikely = ops.maximum(smaller, clip.eps)
    likely, missed = 1.0 - unlikely, happened ^ (probability > 0.5)
    clipped = missed & (ops.maximum(smaller, 0.0) < clip.eps)
    error = ops.where(missed, 0.0, rounding_error(likely, unlikely))
    return Loss(clipped, None, ops.where(missed, unlikely, likely), error)
