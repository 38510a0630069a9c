"""The summary of a set of predictions, as a frozen record."""

import dataclasses
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from logloss.core.records import Finding, Record
from logloss.stats.figures import Figures
from logloss.stats.groups import SHOWN, as_dicts


@dataclasses.dataclass(frozen=True, repr=False)
class Summary(Record):
    """The log loss of some rows, with what it takes to judge it. An undefined figure is NaN.

    Attributes:
        log_loss: The weighted mean of the rows' losses.
        rows, weight: The number and the total weight of the rows that were scored.
        baseline: The unclipped loss of always predicting the class frequencies.
        skill: 1 - log_loss / baseline.
        normalized_entropy: log_loss / baseline.
        predicted, observed: For two classes, the mean probability and the rate of the positive one.
        stderr, interval: The loss's standard error and 95% interval.
        clipped: The number of rows whose true class got less than `eps`.
        by_class: The mean loss of each class's rows.
        dropped: The number of a table's rows that were left out for missing values.
        groups: The summary of each group, by key. Several keys make a tuple.
        notes: What looks wrong, and which rows were passed over.
        by: The names of the groups' keys.
        columns: For a table, the columns that were read, by role.
    """

    log_loss: float
    rows: int
    weight: float
    baseline: float
    skill: float
    normalized_entropy: float
    predicted: float
    observed: float
    stderr: float
    interval: tuple[float, float]
    clipped: int
    by_class: Mapping[Hashable, float]
    dropped: int = 0
    groups: Mapping[Hashable, "Summary"] = dataclasses.field(default_factory=dict)
    notes: tuple[Finding, ...] = ()
    by: tuple[str, ...] = ()
    columns: Mapping[str, Any] | None = None

    def to_dict(self) -> dict[str, Any]:
        fields = Record.to_dict(dataclasses.replace(self, groups={}) if self.groups else self)
        return fields | {"groups": as_dicts(self.by, self.groups.items())}

    def shown_classes(self) -> list[tuple[Hashable, float]]:
        items = list(self.by_class.items())
        return items if len(items) <= SHOWN else sorted(items, key=lambda item: -item[1])[:SHOWN]


def summary_at(figures: Figures, group: int, classes: Sequence[Hashable]) -> Summary:
    loss, baseline = float(figures.log_loss[group]), float(figures.baseline[group])
    own = slice(*figures.by_class.group.searchsorted([group, group + 1]))
    columns, weights, losses = (column[own].tolist() for column in figures.by_class[1:])
    return Summary(
        log_loss=loss,
        rows=int(figures.rows[group]),
        weight=float(figures.weight[group]),
        baseline=baseline,
        skill=1 - loss / baseline if baseline > 0 else math.nan,
        normalized_entropy=loss / baseline if baseline > 0 else math.nan,
        predicted=float(figures.predicted[group]),
        observed=float(figures.observed[group]),
        stderr=float(figures.spread.stderr[group]),
        interval=(float(figures.low[group]), float(figures.high[group])),
        clipped=int(figures.clipped[group]),
        by_class={classes[c]: total / weight for c, weight, total in zip(columns, weights, losses, strict=True)},
    )
