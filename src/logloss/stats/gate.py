"""Whether models may replace the reference."""

import dataclasses
import math
from collections.abc import Hashable
from typing import Any

from logloss.core.phrases import label, share
from logloss.stats.comparison import Comparison, Regression
from logloss.stats.groups import named_key
from logloss.stats.margins import Margin
from logloss.stats.verdicts import joined

_MOST_LISTED = 5


@dataclasses.dataclass(frozen=True)
class Gate:
    """A comparison, held to a margin.

    Attributes:
        regressions: Where a model trails the reference by more than the margin, beyond noise.
        untested: The models whose overall test is undefined although their losses differ from the reference's.
    """

    comparison: Comparison
    margin: Margin
    regressions: list[Regression]
    untested: list[Hashable]

    @classmethod
    def of(cls, comparison: Comparison, margin: Margin) -> "Gate":
        regressions = comparison.regressions(margin.text)
        worse = {regression.name for regression in regressions if regression.overall}
        untested = [pair.name for pair in comparison.pairs if math.isnan(pair.p_value) and pair.name not in worse]
        return cls(comparison, margin, regressions, untested)

    @property
    def passed(self) -> bool:
        return not (self.regressions or self.untested)

    def __str__(self) -> str:
        reference = label(self.comparison.reference)
        worse = f"worse than {reference}" + f" by more than {self.margin.text}" * bool(self.margin.size)
        if self.passed:
            return f"no model is shown to be {worse}{', overall or in any group' * bool(self.comparison.groups)}."
        lines = [f"{label(found.name)} is {worse} {self._where(found)}." for found in self.regressions[:_MOST_LISTED]]
        lines += [f"There are {len(self.regressions):,} such regressions."] * (len(self.regressions) > _MOST_LISTED)
        if self.untested:
            lines.append(
                f"{joined(self.untested)} cannot be tested against {reference}. That takes 10 rows, 5 clusters if "
                "there are any, finite losses and no negative weight."
            )
        return "\n        ".join(lines)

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
        return {"passed": self.passed, "margin": self.margin.text, "regressions": regressions, "untested": untested}
