"""The summary of a set of predictions, as a frozen record."""

import dataclasses
import functools
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from logloss.core.phrases import count, label
from logloss.core.records import Finding, Record, plain
from logloss.data.codes import as_objects
from logloss.stats.figures import Figures

SHOWN = 20  # With more classes or groups than this, only the worst are shown.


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
        keys: Iterable[Any] = self.groups if len(self.by) > 1 else ([key] for key in self.groups)
        fields["groups"] = [
            {"key": plain(dict(zip(self.by, key, strict=True))), **group.to_dict()}
            for key, group in zip(keys, self.groups.values(), strict=True)
        ]
        return fields

    def shown_groups(self) -> list[tuple[Hashable, "Summary"]]:
        """All groups in order of their keys or, if there are many, the worst first."""
        if isinstance(self.groups, Groups) and len(self.groups) > SHOWN:
            return self.groups.worst(SHOWN)
        return list(self.groups.items())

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


class Groups(Mapping[Hashable, Summary]):
    """Each group's summary, in order of key. They are made when asked for, so a million groups stay cheap."""

    def __init__(self, figures: Figures, classes: Sequence[Hashable]) -> None:
        self._figures, self._classes = figures, classes

    def _keys(self, groups: Any = slice(None)) -> list[Any]:
        columns = [as_objects(column[groups]) for column in self._figures.keys]
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

    @functools.cached_property
    def _positions(self) -> dict[Hashable, int]:
        keys = self._keys()
        try:
            order = sorted(range(len(keys)), key=keys.__getitem__)
        except TypeError:
            order = sorted(range(len(keys)), key=lambda group: _mixed_order(keys[group]))
        return {keys[group]: group for group in order}

    def __getitem__(self, key: Hashable) -> Summary:
        return summary_at(self._figures, self._positions[key], self._classes)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._figures.rows)

    def __repr__(self) -> str:
        return (
            f"<{count(len(self), 'group')}: {'; '.join(map(label, self._keys(slice(8))))}{'; ...' * (len(self) > 8)}>"
        )

    def worst(self, most: int) -> list[tuple[Hashable, Summary]]:
        groups = np.argsort(-self._figures.log_loss, kind="stable")[:most]
        return [
            (key, summary_at(self._figures, group, self._classes))
            for key, group in zip(self._keys(groups), groups, strict=True)
        ]


def _mixed_order(key: Any) -> Any:
    """Numbers, then the rest as text, then missing."""
    if isinstance(key, tuple):
        return (1, "", tuple(map(_mixed_order, key)))
    return (2, "", ()) if key is None else (0, key, ()) if isinstance(key, int | float) else (1, str(key), ())
