"""Whether models may replace the reference."""

import dataclasses
import math
from collections.abc import Hashable
from typing import Any

from logloss.core.phrases import count, label, share
from logloss.stats.comparison import Comparison, Regression
from logloss.stats.contrasts import contrasts_of
from logloss.stats.groups import named_key
from logloss.stats.margins import Margin
from logloss.stats.verdicts import joined, only_combinations

_MOST_LISTED = 5
_NEEDS = "A test takes 10 rows, 5 clusters if there are any, finite losses and no negative weight."


@dataclasses.dataclass(frozen=True)
class Gate:
    """A comparison, held to a margin.

    Attributes:
        regressions: Where a model trails the reference by more than the margin, beyond noise.
        untested: The models whose overall test is undefined although their losses differ from the reference's.
        untested_groups: In how many groups that is so for some model.
        tolerated: How many more regressions there would be without the margin.
    """

    comparison: Comparison
    margin: Margin
    regressions: list[Regression]
    untested: list[Hashable]
    untested_groups: int
    tolerated: int

    @classmethod
    def of(cls, comparison: Comparison, margin: Margin) -> "Gate":
        regressions = comparison.regressions(margin.text)
        worse = {regression.name for regression in regressions if regression.overall}
        untested = [
            pair.name
            for pair in comparison.pairs
            if math.isnan(pair.p_value) and pair.name not in worse and pair.difference != -math.inf
        ]
        tolerated = max(len(comparison.regressions()) - len(regressions), 0) if margin.size else 0
        return cls(comparison, margin, regressions, untested, contrasts_of(comparison).untested_groups(), tolerated)

    @property
    def passed(self) -> bool:
        return not (self.regressions or self.untested)

    def __str__(self) -> str:
        return "\n        ".join([*self._outcome(), *self._limits()])

    def _outcome(self) -> list[str]:
        contrasts = contrasts_of(self.comparison)
        names, reference = dict(zip(contrasts.names, contrasts.labels, strict=True)), contrasts.labels[contrasts.anchor]
        worse = f"worse than {reference}" + f" by more than {self.margin.text}" * bool(self.margin.size)
        if self.passed:
            return [f"no model is shown to be {worse}{', overall or in any group' * bool(self.comparison.groups)}."]
        lines = [f"{names[found.name]} is {worse} {self._where(found)}." for found in self.regressions[:_MOST_LISTED]]
        lines += [f"There are {len(self.regressions):,} such regressions."] * (len(self.regressions) > _MOST_LISTED)
        if self.untested:
            lines.append(
                f"{joined([names[name] for name in self.untested])} cannot be tested against {reference}. {_NEEDS}"
            )
        return lines

    def _limits(self) -> list[str]:
        """What a reader might take for tested and fine, or for a failure."""
        lines = []
        if self.tolerated:
            lines.append(
                f"In {count(self.tolerated, 'place')} a model is worse beyond noise, and passes because the data "
                f"does not show that it is so by more than {self.margin.text}."
            )
        if self.untested_groups:
            groups = f"{self.untested_groups:,} of {count(len(self.comparison.groups), 'group')}"
            lines.append(f"{groups} could not be tested, and passed for that. {_NEEDS}")
        return lines + only_combinations(self.comparison.by)

    def _where(self, found: Regression) -> str:
        where = "overall" if found.overall else f"where {label(self.comparison.by)} is {label(found.key)}"
        return f"{where} ({share(found.relative, sign='+')})"

    def to_dict(self) -> dict[str, Any]:
        """Keys are spelt as those of the groups are."""
        regressions = [
            found.to_dict() | {"key": None if found.overall else named_key(self.comparison.by, found.key)}
            for found in self.regressions
        ]
        untested = list(map(str, self.untested))
        return {
            "passed": self.passed,
            "margin": self.margin.text,
            "regressions": regressions,
            "untested": untested,
            "untested_groups": self.untested_groups,
        }
