"""The summary of a set of predictions, as a frozen record."""

import dataclasses
import functools
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from logloss.core.phrases import count
from logloss.data.codes import as_objects
from logloss.summary import display
from logloss.summary.display import label, number, percent, span
from logloss.summary.figures import Figures

if TYPE_CHECKING:
    from rich.console import RenderableType

SHOWN = 20  # classes or groups; with more, only the worst are printed


@dataclasses.dataclass(frozen=True)
class Finding(display.Plain):
    """Something about the predictions that a reader should know. `fix` is apart so that it can be spelt as flags."""

    code: str
    message: str
    fix: str = ""

    def __str__(self) -> str:
        return f"{self.message} {self.fix}".rstrip()


def listed_findings(findings: Sequence[Finding]) -> "RenderableType | None":
    return display.facts(("note", str(finding)) for finding in findings) if findings else None


@dataclasses.dataclass(frozen=True, repr=False)
class Summary(display.Record):
    """The log loss of some rows, with what it takes to judge it. An undefined figure is NaN."""

    log_loss: float
    rows: int
    weight: float
    baseline: float
    """The unclipped loss of always predicting the class frequencies."""
    skill: float
    """1 - log_loss / baseline."""
    stderr: float
    interval: tuple[float, float]
    """95%."""
    clipped: int
    """Rows whose true class got less than `eps`."""
    by_class: Mapping[Hashable, float]
    dropped: int = 0
    """Rows of a table that were left out for missing values."""
    groups: Mapping[Hashable, "Summary"] = dataclasses.field(default_factory=dict)
    notes: tuple[Finding, ...] = ()
    by: tuple[str, ...] = ()
    """The names of the groups' keys."""
    columns: Mapping[str, Any] | None = None
    """For a table: the columns that were read, by role."""

    def to_dict(self) -> dict[str, Any]:
        fields = display.Record.to_dict(dataclasses.replace(self, groups={}) if self.groups else self)
        keys: Iterable[Any] = self.groups if len(self.by) > 1 else ([key] for key in self.groups)
        fields["groups"] = [
            {"key": display.plain(dict(zip(self.by, key, strict=True))), **group.to_dict()}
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

    def __rich__(self) -> "RenderableType":
        rows = f"{self.rows:,}" + (f", weighing {self.weight:,.6g}" if self.weight != self.rows else "")
        facts = [
            ("log loss", number(self.log_loss)),
            ("95% interval", span(self.interval)),
            ("baseline", f"{number(self.baseline)} (always predicting the class frequencies)"),
            ("skill", percent(self.skill) + ("" if math.isnan(self.skill) else " (1 - log loss / baseline)")),
            ("rows", rows),
            ("clipped", count(self.clipped, "row")),
            *([("dropped", f"{count(self.dropped, 'row')} with missing values")] if self.dropped else []),
        ]
        classes = display.table(
            [_heading("class", len(self.by_class)), "log loss"],
            ([label(name), number(loss)] for name, loss in self.shown_classes()),
        )
        groups = display.table(
            [_heading(", ".join(self.by), len(self.groups)), "rows", "log loss", "95% interval", "baseline", "skill"],
            (
                [
                    label(key),
                    f"{g.rows:,}",
                    number(g.log_loss),
                    span(g.interval),
                    number(g.baseline, 4),
                    percent(g.skill),
                ]
                for key, g in self.shown_groups()
            ),
        )
        return display.stacked(
            listed_columns(self.columns),
            display.facts(facts),
            classes,
            groups if self.groups else None,
            listed_findings(self.notes),
        )


def spelt_columns(columns: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each role, with its columns and their classes as text."""

    def spelt(chosen: Any) -> str:
        if isinstance(chosen, Mapping):
            return _first_few([f"{label(column)} = {spelt(meaning)}" for column, meaning in chosen.items()])
        return _first_few(list(map(label, chosen))) if isinstance(chosen, list | tuple) else label(chosen)

    return [(display.safe(role, 60), spelt(chosen)) for role, chosen in columns.items()]


def _first_few(texts: list[str]) -> str:
    return ", ".join(texts[:SHOWN]) + f" and {len(texts) - SHOWN:,} more" * (len(texts) > SHOWN)


def listed_columns(columns: Mapping[str, Any] | None) -> "RenderableType | None":
    return display.facts(spelt_columns(columns)) if columns else None


def _heading(name: str, total: int) -> str:
    return name if total <= SHOWN else f"{name} (worst {SHOWN} of {total:,})"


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
