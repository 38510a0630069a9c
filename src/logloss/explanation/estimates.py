"""Close estimates of the rows' losses for recipes that would each take a slow pass over very many classes.

One pass finds each row's few classes with a probability that matters. All others add to any formula in proportion to
their probability, so their sum is enough.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from logloss.backends.threads import in_parallel
from logloss.core.conventions import CONVENTIONS
from logloss.core.tolerances import DEFAULT_EPS
from logloss.data.blocks import Array, slices
from logloss.explanation.recipes import HALF_BITS, Recipe
from logloss.explanation.subject import WIDE, Subject

_LEAST_VALUES = 2**20
_MATTERS = 1e-3
_ROUNDING = 1e-5


class Estimate(NamedTuple):
    """Each row's loss, and the share of their mean by which that may be off. No losses mean that it is not tried."""

    losses: Array | None
    slack: float = 0.0


class _Profile(NamedTuple):
    """For each row: whether its likeliest class is the true one, and sums over its classes.

    Attributes:
        mass, mean_loss: The sum of p, and the mean of -ln p.
        exponentials, negatives: The sum of exp(p) - 1 - p, and that of -ln(1 - p) - p over the wrong classes.
    """

    hit: Array
    mass: Array
    mean_loss: Array
    exponentials: Array
    negatives: Array


class Estimates:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._predictions = subject, subject.predictions

    @classmethod
    def of(cls, subject: Subject) -> "Estimates | None":
        """None where it is as quick to follow every recipe, or where rows are no whole distributions."""
        predictions = subject.predictions
        is_large = predictions.width > WIDE and len(predictions) * predictions.width > _LEAST_VALUES
        if not is_large or predictions.form != "labelled" or predictions.convention or predictions.scale == "scores":
            return None
        estimates = cls(subject)
        return estimates if np.isfinite(estimates._losses).any() and estimates._gap < _MATTERS else None

    def of_rows(self, recipe: Recipe) -> Estimate | None:
        """None if the recipe is quick to follow."""
        if recipe.values in HALF_BITS:
            return Estimate(self._subject.own_losses, 2.0 ** (2 - HALF_BITS[recipe.values]))
        is_plain = recipe.values == "given" and recipe.formula == "true class" and recipe.smoothing is None
        if (is_plain and recipe.like is None) or recipe.values == "as probabilities":
            return None
        changes_formula, is_guarded = recipe.formula != "true class", recipe.like or recipe.eps is not None
        if recipe.order or (changes_formula and (is_guarded or recipe.values != "given")):
            return Estimate(None)
        (losses, slack), rescaled = self._unclipped(recipe), 0.0
        eps = self._predictions.eps if recipe.eps is None else recipe.eps
        if recipe.like and recipe.values != "as logits":
            convention = CONVENTIONS[recipe.like]
            eps = convention.eps(self._predictions.epsilon, yes_or_no=False)
            if convention.rescale != "never":
                rescaled = self._gap + self._predictions.width * eps * (convention.rescale == "after")
        elif recipe.like:
            eps = 0.0
        elif recipe.eps is None and (changes_formula or recipe.values == "hard"):
            eps = eps or DEFAULT_EPS
        losses = np.clip(losses, -math.log1p(-eps), -math.log(eps)) if eps else losses
        slack += rescaled / max(float(losses.mean()), 1e-9)
        profile, width = self._profile, self._predictions.width
        if changes_formula:
            losses = losses + profile.mass - np.exp(-self._losses) + np.minimum(profile.negatives, -math.log(eps))
            losses = losses / width if recipe.formula == "mean of columns" else losses
        elif recipe.smoothing:
            losses = (1 - recipe.smoothing) * losses + recipe.smoothing * profile.mean_loss
            # A clip would cap the losses of the least likely classes, which one mean cannot tell.
            slack = max(slack, float(eps > 0 and profile.mean_loss.max() > -math.log(eps) / 2))
        return Estimate(losses, slack)

    def _unclipped(self, recipe: Recipe) -> tuple[Array, float]:
        profile = self._profile
        if recipe.values == "hard":
            return np.where(profile.hit, 0.0, np.inf), _ROUNDING
        if recipe.values == "as logits":
            return np.log(self._predictions.width + profile.mass + profile.exponentials) - np.exp(
                -self._losses
            ), _ROUNDING
        return self._losses, _ROUNDING if recipe.formula == "true class" else _MATTERS

    @functools.cached_property
    def _losses(self) -> Array:
        return self._subject.losses(eps=0.0) if self._predictions.eps else self._subject.own_losses

    @property
    def _gap(self) -> float:
        return float(np.abs(self._profile.mass - 1).max())

    @functools.cached_property
    def _profile(self) -> _Profile:
        blocks = slices(len(self._predictions), self._predictions.width, 2**19)
        return _Profile(*map(np.concatenate, zip(*in_parallel(self._profile_of, blocks), strict=True)))

    @np.errstate(all="ignore")
    def _profile_of(self, rows: slice) -> _Profile:
        scale, values = self._predictions.scale, self._predictions.values[rows]
        truth, every = self._predictions.truth[rows].astype(np.intp), np.arange(len(values))
        logs = np.log(values) if scale == "probabilities" else values
        # A row's loss gives away what softmax subtracts from its logits.
        offset = logs[every, truth] + self._losses[rows] if scale == "logits" else np.zeros(len(values))
        if not np.isfinite(offset).all():
            offset = np.logaddexp.reduce(logs, axis=1, dtype=np.float64)
        row, column = np.divmod(
            np.flatnonzero(logs > (offset + math.log(_MATTERS)).astype(logs.dtype)[:, None]), logs.shape[1]
        )
        chance = np.minimum(np.exp(logs[row, column] - offset[row]), 1.0)
        return _Profile(
            values.argmax(axis=1) == truth,
            np.ones(len(values))
            if scale == "logits"
            else (values if scale == "probabilities" else np.exp(logs)).sum(axis=1),
            offset - np.einsum("ij->i", logs) / logs.shape[1],
            np.bincount(row, np.expm1(chance) - chance, len(values)),
            np.bincount(row, np.where(column == truth[row], 0.0, -np.log1p(-chance) - chance), len(values)),
        )
