"""A loss whose logarithm is not yet taken, and the clip that applies to it."""

from typing import NamedTuple

from logloss.backends.compiled.jit.arithmetic import neg_log
from logloss.backends.compiled.jit.compile import inline
from logloss.backends.compiled.jit.lanes import Lanes, Mask, lanes, maximum, minimum, where


class Loss(NamedTuple):
    """`extra - ln(chance + error)`. A plain sum of losses can multiply the chances and share one logarithm."""

    extra: Lanes
    chance: Lanes
    error: Lanes
    clipped: Mask


class Clip(NamedTuple):
    eps: Lanes
    floor: Lanes  # the loss of 1 - eps
    ceiling: Lanes  # the loss of eps
    well_clipped: bool  # eps keeps chances far from underflow; a constant in each kernel


@inline
def clipped_neg_log(chance: Lanes, error: Lanes, clip: Clip) -> Lanes:
    """-ln(chance + error), for a chance that has been clipped."""
    return neg_log(chance, error, clip.well_clipped)


@inline
def value_of(loss: Loss, clip: Clip) -> Lanes:
    return clipped_neg_log(loss.chance, loss.error, clip) + loss.extra


@inline
def taken(value: Lanes, clipped: Mask) -> Loss:
    return Loss(value, lanes(1), lanes(0), clipped)


@inline
def rounding_error(chance: Lanes, rest: Lanes) -> Lanes:
    """What a chance of at least a half lacks of `1 - rest`. A tiny loss has all its digits here."""
    return (1.0 - chance) - rest


@inline
def clip_at(eps: float, well_clipped: bool) -> Clip:
    low, high = lanes(eps), lanes(1.0 - eps)
    return Clip(low, neg_log(high, rounding_error(high, low), True), neg_log(low, lanes(0), well_clipped), well_clipped)


@inline
def clipped_loss(value: Lanes, clip: Clip) -> Loss:
    """Clipping a loss is the same as clipping its probability, which logits never have to form."""
    return taken(minimum(maximum(value, clip.floor), clip.ceiling), value > clip.ceiling)


@inline
def margin(value: Lanes) -> Lanes:
    """How far inside [0, 1] a value is. Losses and range checks share it, so a check is nearly free."""
    return minimum(value, 1.0 - value)


@inline
def loss_of_probability(happened: Mask, probability: Lanes, clip: Clip) -> Loss:
    """The loss of an event that had this probability, or of its failure."""
    smaller = margin(probability)  # exact, which the larger side is not
    rest = maximum(smaller, clip.eps)
    upset = happened ^ (probability > 0.5)
    error = where(upset, 0.0, rounding_error(1.0 - rest, rest))
    return Loss(lanes(-0.0), where(upset, rest, 1.0 - rest), error, upset & (maximum(smaller, 0.0) < clip.eps))
