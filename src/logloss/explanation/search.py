"""Find the causes that turn our number into someone else's, and tell them from coincidences."""

import decimal
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from logloss.core.conventions import CONVENTIONS
from logloss.core.errors import Fix, InputError
from logloss.data.blocks import Array
from logloss.data.predictions import Predictions
from logloss.explanation.causes import Cause, Recipe, causes_for, swap, together
from logloss.explanation.replay import Replay
from logloss.scoring.losses import total
from logloss.stats.orders import MOST_CLASSES, cost_matrix

_FLOAT32_EPSILON = 2.0**-23
_MOST_CHANCE = 0.02  # that an unrelated number would fit as well
_EVERY_ORDER_UP_TO, _EVERY_PAIR_UP_TO = 7, 64  # classes


class Target(NamedTuple):
    value: float
    half_digit: float
    float32: bool  # the number, or the input, was held as float32

    def tolerance(self, float32: bool = False) -> float:
        if math.isinf(self.value):
            return 0.0
        size = abs(self.value)
        return max(self.half_digit * (1 + 1e-9), 1e-5 * size + 1e-7 if self.float32 or float32 else 1e-9 * size)

    def distance(self, value: float) -> float:
        return 0.0 if value == self.value else abs(value - self.value)


def read_target(expected: Any, predictions: Predictions) -> Target:
    try:
        given = expected if isinstance(expected, str | np.generic) or not hasattr(expected, "item") else expected.item()
        written = decimal.Decimal(str(given).strip().replace("\N{MINUS SIGN}", "-"))
        value = float(written)
    except (decimal.InvalidOperation, ValueError, RuntimeError):
        problem = f"{expected!r:.60} is not a number to look for."
        raise InputError(problem, Fix("Give {expected=} a number, such as 0.25.")) from None
    _, digits, exponent = written.as_tuple()
    with np.errstate(over="ignore"):
        was_float32 = isinstance(given, np.float32) or (len(digits) > 9 and float(np.float32(value)) == value)
    half_digit = 0.5 * 10.0 ** min(exponent, 300) if isinstance(exponent, int) else 0.0
    return Target(value, half_digit, was_float32 or predictions.epsilon >= _FLOAT32_EPSILON)


class Candidate(NamedTuple):
    causes: tuple[Cause, ...]
    recipe: Recipe
    value: float

    @property
    def codes(self) -> tuple[str, ...]:
        return tuple(cause.code for cause in self.causes)


class Found(NamedTuple):
    matches: list[Candidate]
    coincidence: bool  # something fitted, but with too few digits to believe it


def search(predictions: Predictions, ours: float, target: Target) -> Found:
    """Go from likelier explanations to less likely ones, and stop at the first that hold."""
    if target.distance(ours) <= target.tolerance():
        return Found([Candidate((), Recipe(), ours)], False)
    tried: list[float] = []
    coincidence = False
    for candidates in _Rounds(predictions, ours, target):
        tried += [candidate.value for candidate in candidates]
        fits = [c for c in candidates if target.distance(c.value) <= _tolerance(c, target)]
        matches = [c for c in fits if _chance(c, candidates, np.array(tried), target) <= _MOST_CHANCE]
        if matches:
            # Differences in the last bits say nothing, so there the order of the causes stands.
            matches.sort(key=lambda c: max(target.distance(c.value), target.half_digit, 1e-14 * abs(target.value)))
            return Found(_first_of_each(matches), False)
        coincidence |= bool(fits)
    return Found([], coincidence)


def _first_of_each(matches: Sequence[Candidate]) -> list[Candidate]:
    first: dict[tuple[str, ...], Candidate] = {}
    for match in matches:
        first.setdefault(match.codes, match)
    return list(first.values())


def _tolerance(candidate: Candidate, target: Target) -> float:
    return target.tolerance(candidate.recipe.like is not None and CONVENTIONS[candidate.recipe.like].float32)


def _chance(fit: Candidate, peers: Sequence[Candidate], tried: Array, target: Target) -> float:
    """How likely an unrelated number is to fit this well: the share of its surroundings that candidates cover."""
    tolerance, reach = _tolerance(fit, target), abs(target.value) / 2
    if math.isinf(target.value) or reach == 0:
        return 0.0 if fit.value == target.value or tolerance < 1e-6 else 1.0
    near = tried[np.abs(tried - target.value) <= max(reach, tolerance)]
    chance = len(np.unique(np.round((near - fit.value) / (2 * tolerance)))) * tolerance / reach
    # One cause with many settings, such as every batch size, can crowd a narrow range.
    family = np.sort([target.distance(peer.value) for peer in peers if peer.codes == fit.codes])
    family = np.unique(np.round(family[np.isfinite(family)] / tolerance))
    return max([chance, *(rank / family[rank] for rank in range(3, min(len(family), 10)))])


class _Rounds:
    """Candidates in rounds: one cause, then one unusual cause, then the same in pairs."""

    def __init__(self, predictions: Predictions, ours: float, target: Target) -> None:
        self._predictions, self._ours, self._target, self._replay = predictions, ours, target, Replay(predictions)
        self._gap = total(predictions).gap
        can_swap = predictions.form != "multilabel" and predictions.width <= MOST_CLASSES
        self._costs = cost_matrix(predictions) if can_swap else None

    def __iter__(self) -> Iterator[list[Candidate]]:
        causes = list(causes_for(self._predictions, self._costs))
        usual, unusual = ([cause for cause in causes if cause.unusual is flag] for flag in (False, True))
        yield self._tried([(cause,) for cause in usual])
        yield self._tried([(cause,) for cause in unusual]) + self._every_order(())
        yield self._tried(list(itertools.combinations(usual, 2)))
        scalings = [cause for cause in usual if cause.code in ("sum", "base_2", "base_10", "negated")]
        yield self._tried(list(itertools.product(unusual, scalings))) + [
            candidate for scaling in scalings for candidate in self._every_order((scaling,))
        ]

    def _tried(self, combinations: list[tuple[Cause, ...]]) -> list[Candidate]:
        by_rows: dict[Recipe, list[tuple[int, tuple[Cause, ...], Recipe]]] = {}
        for position, causes in enumerate(combinations):
            if (recipe := together(*causes)) is not None and self._is_worth_trying(causes, recipe):
                by_rows.setdefault(recipe.of_rows, []).append((position, causes, recipe))
        found = {
            position: Candidate(causes, recipe, self._replay.value(recipe))
            for group in by_rows.values()
            for position, causes, recipe in group
        }
        return [found[position] for position in sorted(found)]

    def _is_worth_trying(self, causes: tuple[Cause, ...], recipe: Recipe) -> bool:
        """Skip a second cause that changes nothing, and a tool's slow habits where its clip alone is far off."""
        guard = recipe.eps is not None or recipe.like is not None
        if len(causes) == 1 or not guard:
            return True
        unguarded = recipe.of_rows._replace(eps=None, like=None)
        if unguarded == Recipe():
            return self._replay.value(recipe.of_rows) != self._ours
        if recipe.like is None:
            # A small clip changes nothing if a larger one does not.
            tighter = [
                unguarded._replace(eps=eps)
                for eps in (1e-9, 1e-6, 1e-3)
                if eps >= max(recipe.eps or 0, self._predictions.eps)
            ]
            return all(self._replay.value(clip) != self._replay.value(unguarded) for clip in tighter[:1])
        floor = CONVENTIONS[recipe.like].eps(self._predictions.epsilon, self._predictions.form != "labelled")
        clipped, well_clipped = (self._replay.value(unguarded._replace(eps=eps)) for eps in (floor, 1e-3))
        # Habits other than the clip move a loss by a row's gap from 1, or act on probabilities close to 0.
        margin = 2e-4 + 2 * self._gap + abs(clipped - well_clipped) / 2
        scales = (1.0, self._replay.weight / len(self._predictions))
        return math.isinf(clipped) or any(self._target.distance(clipped * scale) <= margin * scale for scale in scales)

    def _every_order(self, scaling: tuple[Cause, ...]) -> list[Candidate]:
        """With few classes every order, and with more every exchange of two, each priced from the cost matrix."""
        if self._costs is None or not 3 < len(self._costs) <= _EVERY_PAIR_UP_TO:
            return []
        same = np.arange(len(self._costs))
        if len(same) <= _EVERY_ORDER_UP_TO:
            orders = list(itertools.permutations(same.tolist()))[1:]
        else:
            pairs = itertools.combinations(same, 2)
            orders = [tuple(np.where(same == a, b, np.where(same == b, a, same)).tolist()) for a, b in pairs]
        factor = self._replay.value(together(*scaling) or Recipe()) / (
            self._replay.value(Recipe(average="sum")) or math.nan
        )
        values = self._costs[same, np.array(orders)].sum(axis=1) * factor
        combinations = [(swap(order, self._predictions), *scaling) for order in orders]
        return [Candidate(c, together(*c) or Recipe(), v) for c, v in zip(combinations, values.tolist(), strict=True)]
