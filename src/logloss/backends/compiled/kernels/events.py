"""The loss of a yes-or-no outcome, from one truth and one value. Each function also says if both were valid."""

from logloss.backends.compiled.jit.arithmetic import exp
from logloss.backends.compiled.jit.compile import inline
from logloss.backends.compiled.jit.lanes import Lanes, Mask, lanes, mask, maximum, minimum, where
from logloss.backends.compiled.kernels.losses import (
    Clip,
    Loss,
    clipped_neg_log,
    loss_of_probability,
    margin,
    rounding_error,
)
from logloss.core.tolerances import RANGE_SLACK


@inline
def is_probability(value: Lanes) -> Mask:
    return margin(value) >= -RANGE_SLACK


@inline
def _is_label(truth: Lanes) -> Mask:
    return (truth == 1.0) | (truth == 0.0)


@inline
def _is_share(truth: Lanes) -> Mask:
    return (truth >= 0.0) & (truth <= 1.0)


@inline
def _mixed(truth: Lanes, favoured: Mask, likely: Loss, log_odds: Lanes, beyond_clip: Mask, clip: Clip) -> Loss:
    """The likelier side's loss, plus the log odds for the truth's share on the other side. Nothing cancels."""
    upset = where(favoured, 1.0 - truth, truth)
    extra = (
        upset * log_odds if clip.well_clipped else where(upset > 0.0, upset * log_odds, 0.0)
    )  # no share, no infinite loss
    return Loss(extra, likely.chance, likely.error, beyond_clip & (upset > 0.0))


@inline
def label_and_probability(truth: Lanes, probability: Lanes, clip: Clip) -> tuple[Loss, Mask]:
    return loss_of_probability(truth == 1.0, probability, clip), _is_label(truth) & is_probability(probability)


@inline
def share_and_probability(truth: Lanes, probability: Lanes, clip: Clip) -> tuple[Loss, Mask]:
    favoured = probability > 0.5
    likely, unlikely = (
        loss_of_probability(favoured, probability, clip),
        loss_of_probability(~favoured, probability, clip),
    )
    log_odds = clipped_neg_log(unlikely.chance / likely.chance, lanes(0), clip)
    loss = _mixed(truth, favoured, likely, log_odds, unlikely.clipped, clip)
    return loss, _is_share(truth) & is_probability(probability)


@inline
def _likelier_side(logit: Lanes, clip: Clip) -> Loss:
    odds = maximum(exp(-abs(logit)), clip.eps / (1.0 - clip.eps))
    chance = 1.0 / (1.0 + odds)
    return Loss(lanes(0), chance, rounding_error(chance, odds * chance), mask(False))


@inline
def label_and_logit(truth: Lanes, logit: Lanes, clip: Clip) -> tuple[Loss, Mask]:
    likely, against, largest = (
        _likelier_side(logit, clip),
        where(truth == 1.0, -logit, logit),
        clip.ceiling - clip.floor,
    )
    loss = Loss(minimum(maximum(against, 0.0), largest), likely.chance, likely.error, against > largest)
    return loss, _is_label(truth) & (logit == logit)


@inline
def share_and_logit(truth: Lanes, logit: Lanes, clip: Clip) -> tuple[Loss, Mask]:
    size, largest = abs(logit), clip.ceiling - clip.floor
    loss = _mixed(truth, logit > 0.0, _likelier_side(logit, clip), minimum(size, largest), size > largest, clip)
    return loss, _is_share(truth) & (logit == logit)
