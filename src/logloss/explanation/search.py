"""Find the causes that turn our number into someone else's, and tell them from coincidences."""

import decimal
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from logloss.core.conventions import CONVENTIONS
from logloss.core.errors import Fix, InputError
from logloss.data.predictions import Predictions
from logloss.explanation.causes import causes_for, other_divisor, swap
from logloss.explanation.recipes import Cause, Divisor, Recipe, together
from logloss.explanation.replay import Replay
from logloss.explanation.subject import Subject
from logloss.scoring.losses import total
from logloss.stats.orders import MOST_CLASSES, cost_matrix

_FLOAT32_EPSILON = 2.0**-23
_MOST_CHANCE = 0.015  # An unrelated number would fit as well so often. With a free divisor's, that stays under 2%.
_MOST_DIVISOR_CHANCE = 0.0015  # This is for each unit in which a divisor is solved for.
_EVERY_ORDER_UP_TO, _EVERY_PAIR_UP_TO = 7, 64  # These count classes.
_SCALINGS = ("sum", "base_2", "base_10", "negated")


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

    def could_print(self, value: float) -> bool:
        """Whether a value has no more digits than the number."""
        return round(value, -round(math.log10(2 * self.half_digit))) == value

    def closeness(self, value: float, float32: bool = False) -> float:
        """How well a value fits. It may be far within the tolerance, which has to allow for careless arithmetic."""
        rounding = abs(self.value) * (_FLOAT32_EPSILON if self.float32 or float32 else 1e-14)
        return min(self.tolerance(float32), max(self.half_digit, 2 * self.distance(value), rounding))


def read_target(expected: Any, predictions: Predictions) -> Target:
    try:
        given = expected if isinstance(expected, str | np.generic) or not hasattr(expected, "item") else expected.item()
        is_half = getattr(getattr(expected, "dtype", None), "itemsize", 0) == 2 and "float" in str(expected.dtype)
        given = f"{float(given):.16e}" if is_half else given  # Such a number is exact, however few digits it prints.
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

    @property
    def is_exact(self) -> bool:
        """Whether it is a 16-bit number, which the other must equal in every digit."""
        return self.recipe.rounding is not None and self.recipe.unit == "nats"


class Found(NamedTuple):
    """What a search came to.

    Attributes:
        matches: The fewest causes that give the number.
        doubtful: Failing those, the first that fit it, though with too few digits to be believed.
        codes, calculations: The causes that were tried, and the number of recipes.
    """

    matches: list[Candidate]
    doubtful: Candidate | None = None
    codes: Sequence[str] = ()
    calculations: int = 0


def search(replay: Replay, subject: Subject, ours: float, baseline: float, target: Target) -> Found:
    """Go from likelier explanations to less likely ones, and stop at the first that hold."""
    if target.distance(ours) <= target.tolerance():
        return Found([Candidate((), Recipe(), ours)])
    rounds, doubtful = _Rounds(replay, subject, ours, baseline, target), None
    tried: list[Candidate] = []
    for candidates in rounds:
        values = np.array([candidate.value for candidate in candidates])
        tried += itertools.compress(candidates, ~np.isnan(values))
        with np.errstate(invalid="ignore"):
            near = (values == target.value) | (np.abs(values - target.value) <= target.tolerance(float32=True))
        fits = [c for c in itertools.compress(candidates, near) if _fits(c, target)]
        matches = [c for c in fits if _chance(c, tried, ours, target) <= _MOST_CHANCE]
        if matches:
            # Differences in the last bits say nothing, so there the order of the causes stands.
            matches.sort(key=lambda c: max(target.distance(c.value), target.half_digit, 1e-14 * abs(target.value)))
            if any("shift" in match.codes for match in matches):  # Where labels take turns, a shift looks like a swap.
                matches = [match for match in matches if "swapped_columns" not in match.codes]
            return Found(_first_of_each(matches))
        doubtful = doubtful or next(iter(fits), None)
    for candidate in filter(lambda candidate: _fits(candidate, target), rounds.other_divisors()):
        if (chance := _divisor_chance(candidate, target)) <= _MOST_DIVISOR_CHANCE:
            return Found([candidate])
        doubtful = doubtful or (candidate if chance <= _MOST_CHANCE else None)
    return Found([], doubtful, rounds.codes, len(tried))


def _first_of_each(matches: Sequence[Candidate]) -> list[Candidate]:
    first: dict[tuple[str, ...], Candidate] = {}
    for match in matches:
        first.setdefault(match.codes, match)
    return list(first.values())


def _recipe_of(causes: Sequence[Cause]) -> Recipe:
    return Recipe(**{field: value for cause in causes for field, value in cause.change.items()})


def _in_float32(candidate: Candidate) -> bool:
    return candidate.recipe.like is not None and CONVENTIONS[candidate.recipe.like].float32


def _fits(candidate: Candidate, target: Target) -> bool:
    if candidate.is_exact:
        return target.distance(candidate.value) <= target.half_digit * (1 + 1e-9)
    return target.distance(candidate.value) <= target.tolerance(_in_float32(candidate))


def _chance(fit: Candidate, tried: Sequence[Candidate], ours: float, target: Target) -> float:
    """How likely an unrelated number is to fit this well: the share of its surroundings that candidates cover.

    A number from other rows or another seed lies close to ours, as many candidates do, so its surroundings are narrow.
    """
    if math.isinf(target.value) or target.value == 0:
        return 0.0 if fit.value == target.value or target.tolerance() < 1e-6 else 1.0
    width, reach = target.closeness(fit.value, _in_float32(fit)), min(abs(target.value) / 2, 2 * target.distance(ours))
    near = [other for other in tried if target.distance(other.value) <= max(reach, width)]
    if fit.is_exact and fit.value == target.value:  # Only a number with as few digits could fit so well.
        near = [other for other in near if other.is_exact and target.could_print(other.value)]
    elif width > 2 * target.half_digit:  # The rest cover far more than those that must be exact.
        near = [other for other in near if other.is_exact == fit.is_exact]
    chance = len({round((other.value - fit.value) / (2 * width)) for other in near}) * width / reach
    # One cause with many settings, such as every batch size, can crowd a narrow range.
    family = np.array([target.distance(other.value) for other in near if other.codes == fit.codes])
    family = np.unique(np.round(family / width))
    return float(max([chance, *(rank / family[rank] for rank in range(3, min(len(family), 10)))]))


def _divisor_chance(fit: Candidate, target: Target) -> float:
    """Some whole divisor comes near any number, so it counts only if it fits far better than its neighbours."""
    assert isinstance(fit.recipe.average, Divisor)
    gap = abs(fit.value) * (math.log(fit.value) if fit.recipe.unit == "perplexity" else 1) / fit.recipe.average.number
    return 2 * max(target.half_digit, target.distance(fit.value)) / gap if gap else 1.0


class _Rounds:
    """Candidates in rounds: one cause, then one unusual cause, then the same in pairs."""

    def __init__(self, replay: Replay, subject: Subject, ours: float, baseline: float, target: Target) -> None:
        self._replay, self._subject, self._ours, self._target = replay, subject, ours, target
        self._predictions = predictions = subject.predictions
        self._gap = total(predictions).gap if predictions.scale == "probabilities" else 0.0
        can_swap = predictions.form != "multilabel" and predictions.width <= MOST_CLASSES and subject.batch.has_truth
        self._costs = cost_matrix(predictions) if can_swap else None
        self._causes = list(causes_for(subject, self._costs, ours, baseline))
        self._worth: dict[Recipe, bool] = {}

    @property
    def codes(self) -> list[str]:
        return list(dict.fromkeys([*(cause.code.partition(":")[0] for cause in self._causes), "other_divisor"]))

    def _usual(self, *codes: str) -> list[Cause]:
        return [cause for cause in self._causes if not cause.unusual and (not codes or cause.code in codes)]

    def __iter__(self) -> Iterator[list[Candidate]]:
        usual, unusual = self._usual(), [cause for cause in self._causes if cause.unusual]
        yield self._tried([(cause,) for cause in usual])
        yield self._tried([(cause,) for cause in unusual]) + self._every_order(())
        yield self._tried(list(itertools.combinations(usual, 2)))
        yield self._tried(list(itertools.product(unusual, self._usual(*_SCALINGS, "perplexity")))) + [
            candidate for scaling in self._usual(*_SCALINGS) for candidate in self._every_order((scaling,))
        ]

    def other_divisors(self) -> Iterator[Candidate]:
        """In nats, in bits and as a perplexity, the whole divisor that comes closest."""
        loss = self._replay.value(Recipe(average=Divisor(1)))
        for units in ((), *((cause,) for cause in self._usual("base_2", "perplexity"))):
            mean = _recipe_of(units).mean_of(self._target.value)
            if mean > 0 and 1.5 < loss / mean < 2**53:
                yield from self._tried([(other_divisor(round(loss / mean), self._subject), *units)])

    def _tried(self, combinations: list[tuple[Cause, ...]]) -> list[Candidate]:
        by_rows: dict[tuple[Any, ...], list[tuple[int, tuple[Cause, ...], Recipe]]] = {}
        for position, causes in enumerate(combinations):
            if (recipe := together(*causes)) is not None and (len(causes) == 1 or self._is_worth_trying(recipe)):
                by_rows.setdefault(recipe[:9], []).append((position, causes, recipe))
        found = {
            position: Candidate(causes, recipe, self._value(recipe))
            for group in by_rows.values()
            for position, causes, recipe in group
        }
        return [found[position] for position in sorted(found)]

    def _value(self, recipe: Recipe) -> float:
        """An estimate serves for a recipe that cannot fit."""
        value, slack = self._replay.estimate(recipe)
        could_fit = slack and self._target.distance(value) <= slack + self._target.tolerance(float32=True)
        return self._replay.value(recipe) if could_fit else value

    def _is_worth_trying(self, recipe: Recipe) -> bool:
        """Skip a second cause that changes nothing, and a tool's slow habits where its clip alone is far off."""
        if recipe.eps is None and recipe.like is None:
            return True
        if (of_rows := recipe.of_rows) not in self._worth:
            self._worth[of_rows] = self._guard_matters(of_rows)
        return self._worth[of_rows]

    def _guard_matters(self, recipe: Recipe) -> bool:
        def value(recipe: Recipe) -> float:
            return self._replay.estimate(recipe).value

        unguarded = recipe._replace(eps=None, like=None)
        if unguarded == Recipe():
            return not math.isclose(value(recipe), value(unguarded), rel_tol=1e-13)
        if recipe.like is None:
            # A small clip changes nothing if a larger one does not.
            tighter = [eps for eps in (1e-9, 1e-6, 1e-3) if eps >= max(recipe.eps or 0, self._predictions.eps)]
            return all(value(unguarded._replace(eps=eps)) != value(unguarded) for eps in tighter[:1])
        floor = CONVENTIONS[recipe.like].eps(self._predictions.epsilon, self._predictions.form != "labelled")
        clipped, well_clipped = (value(unguarded._replace(eps=eps)) for eps in (floor, 1e-3))
        # Habits other than the clip move a loss by a row's gap from 1, or act on probabilities close to 0.
        margin = 2e-4 + 2 * self._gap + abs(clipped - well_clipped) / 2
        scales = (1.0, self._subject.weight / self._subject.counted_rows)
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
        scaled, summed = _recipe_of(scaling), Recipe(average=Divisor(1))
        factor = self._replay.value(scaled) / (self._replay.value(summed) or math.nan)
        values = self._costs[same, np.array(orders)].sum(axis=1) * factor
        combinations = [(swap(order, self._predictions), *scaling) for order in orders]
        return [Candidate(c, _recipe_of(c), v) for c, v in zip(combinations, values.tolist(), strict=True)]
