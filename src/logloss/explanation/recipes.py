"""A way to compute a log loss, and a cause as a change to ours."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from logloss.core.conventions import CONVENTIONS
from logloss.explanation.subject import Subject

HALF_BITS = {"bfloat16": 8, "float16": 11}  # These are the significant bits of each type.

Unit = Literal["nats", "base_2", "base_10", "perplexity", "deviance", "normalized_entropy", "skill"]


@dataclasses.dataclass(frozen=True, eq=False)
class Reading:
    """Another way to read the caller's arguments. `options` are those that it takes, if it takes nothing else."""

    subject: Callable[[], Subject]
    options: dict[str, Any] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Divisor:
    """The summed loss over this number."""

    number: float


@dataclasses.dataclass(frozen=True)
class Batches:
    """The mean of the means of runs of `size` rows that count, rows as given, or sequences.

    Attributes:
        by_size: Whether the last and shorter run counts for less.
        of_perplexities: Whether e is raised to each mean first.
    """

    of: Literal["kept rows", "rows", "sequences"]
    size: int
    by_size: bool = False
    of_perplexities: bool = False


@dataclasses.dataclass(frozen=True)
class ByClass:
    """The mean with the negative class weighing so much, or else with all classes weighing the same."""

    negatives: float | None = None


class Recipe(NamedTuple):
    """The defaults are ours. The fields before `average` decide the rows, their weights and their losses."""

    reading: Reading | None = None
    without: str | None = None  # This option is left out.
    order: tuple[int, ...] | None = None  # This is the column of each class.
    values: Literal["given", "hard", "as logits", "as two logits", "as probabilities", "bfloat16", "float16"] = "given"
    odds: float | None = None  # The positive class's odds are multiplied by this.
    formula: Literal["true class", "mean of columns", "sum of columns", "positives"] = "true class"
    smoothing: float | None = None  # This share of the truth is spread over all classes.
    eps: float | None = None
    like: str | None = None
    average: Divisor | Batches | ByClass | None = None
    rounding: tuple[float, int] | None = None  # The mean goes to a multiple of a step, and then so many steps further.
    unit: Unit = "nats"
    negated: bool = False

    @property
    def of_rows(self) -> "Recipe":
        return Recipe(*self[:9])

    def shown(self, mean: float, baseline: float) -> float:
        """A mean in the recipe's unit."""
        if self.rounding and math.isfinite(mean):
            mean = (round(mean / self.rounding[0]) + self.rounding[1]) * self.rounding[0]
        if self.unit == "perplexity":
            mean = math.nan if mean > 700 else math.exp(mean)
        elif self.unit in ("normalized_entropy", "skill"):
            mean = mean / baseline if self.unit == "normalized_entropy" else 1 - mean / baseline
        else:
            mean /= _UNITS[self.unit]
        return -mean if self.negated else mean

    def mean_of(self, shown: float) -> float:
        """The mean that is shown as this number, for a unit that needs no baseline."""
        shown = -shown if self.negated else shown
        if self.unit == "perplexity":
            return math.log(shown) if shown > 0 else math.nan
        return shown * _UNITS[self.unit]


_UNITS = {"nats": 1.0, "base_2": math.log(2), "base_10": math.log(10), "deviance": 0.5}


class Cause(NamedTuple):
    """One thing that another calculation may have done differently.

    Attributes:
        change: The fields of the recipe that it sets.
        unusual: Whether it is tried only after the usual ones, so that its many settings do not drown those.
        partners: The only fields that a second cause may set, if not any.
    """

    code: str
    sentence: str
    change: dict[str, Any]
    unusual: bool = False
    partners: frozenset[str] | None = None


UNITS_ONLY = frozenset({"unit", "negated"})
AVERAGES_ONLY = UNITS_ONLY | {"average"}


def together(first: Cause, second: Cause | None = None) -> Recipe | None:
    """The recipe with these changes, unless they do not go together."""
    if second is None:
        return Recipe(**first.change)
    ours, theirs = first.change.keys(), second.change.keys()
    if not ours.isdisjoint(theirs):
        return None
    if (first.partners and not theirs <= first.partners) or (second.partners and not ours <= second.partners):
        return None
    recipe = Recipe(**first.change, **second.change)
    if recipe.like:
        lacks_logits = recipe.values.endswith("logits") and not CONVENTIONS[recipe.like].takes_logits
        if lacks_logits or recipe.eps is not None or recipe.formula == "positives":  # No tool has that formula.
            return None
    is_perplexity = isinstance(recipe.average, Batches) and recipe.average.of_perplexities
    return None if is_perplexity and recipe.unit != "nats" else recipe
