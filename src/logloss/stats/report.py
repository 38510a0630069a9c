"""What a report says. It is all worked out here, so that the page only has to show it."""

import dataclasses
import functools
import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from logloss.core.phrases import label, labels, number, percent
from logloss.core.records import Finding
from logloss.data.codes import as_objects
from logloss.stats.baseline import Lead
from logloss.stats.calibration import Calibration
from logloss.stats.calibration.record import Calibrated
from logloss.stats.comparison import Comparison
from logloss.stats.contrasts import Contrasts, Segment, contrasts_of
from logloss.stats.differences import Call
from logloss.stats.groups import SHOWN, SHOWN_IN_ORDER, Groups, is_date
from logloss.stats.intervals import LEAST_CLUSTERS, LEAST_ROWS
from logloss.stats.summary import Summary
from logloss.stats.trends import Trend, trend_of_loss, trends_of_differences

_DECIDING = ("clip_decides", "rescaling_decides")  # A comparison's other notes repeat those of the summaries.


class ModelReport(NamedTuple):
    """What the report says of one model. `calibration` is a sentence if there is none, and says why."""

    name: Hashable
    summary: Summary
    calibration: Calibration | str
    costliest: list[dict[str, str]]


@dataclasses.dataclass(frozen=True)
class Report:
    """A report on one model or several.

    Attributes:
        sources: The names of the tables.
        models: Best first.
        comparison: Of the models, if there are several.
        positive: The class that the reliability curves are of, if there are two.
        multilabel: Whether each column is its own outcome.
        every: The period that dates were cut to, if any.
        lead: A lone model's paired test against the baseline, if its rows allow one.
    """

    sources: list[str]
    models: list[ModelReport]
    comparison: Comparison | None
    positive: Hashable | None
    multilabel: bool
    every: str | None
    lead: Lead | None

    @functools.cached_property
    def labels(self) -> dict[Hashable, str]:
        """The models' names as they are shown."""
        names = self.contrasts.names if self.contrasts else [self.models[0].name]
        return dict(zip(names, labels(names), strict=True))

    @property
    def by(self) -> list[str]:
        """The names of the groups' keys. Dates that were cut go by their period."""
        record = self.comparison or self.best
        if not (self.every and isinstance(record.groups, Groups)):
            return list(record.by)
        are_dates = [any(map(is_date, as_objects(column[:2]))) for column in record.groups.key_columns]
        named = zip(record.by, are_dates, strict=True)
        return [f"{self.every} ({name})" if is_cut and name != self.every else name for name, is_cut in named]

    @property
    def best(self) -> Summary:
        return self.models[0].summary

    @property
    def verdict(self) -> str:
        return self.comparison.verdict if self.comparison else "{}: {}.".format(*self.against_baseline)

    @property
    def contrasts(self) -> Contrasts | None:
        return contrasts_of(self.comparison) if self.comparison else None

    @property
    def against_baseline(self) -> tuple[str, str]:
        """What is said of the best model, and the figures behind that."""
        name, summary = label(self.models[0].name), self.best
        loss = f"its log loss is {number(summary.log_loss, 3)}"
        if not summary.by_class:
            return f"{name} has a perplexity of {number(summary.perplexity, 4)}", loss
        if not summary.baseline > 0:
            return f"{name} cannot be set against a baseline, as the truth has only one class", loss
        figures = f"{loss}, against {number(summary.baseline, 3)} for always predicting the class frequencies"
        match self._call_on_baseline():
            case Call.BETTER:
                return f"{name} beats the baseline by {percent(summary.skill)}", figures
            case Call.WORSE:
                return f"{name} is worse than the baseline", figures
            case Call.UNCLEAR:
                return f"{name} cannot be told from the baseline on this data", figures
        needs = f"{LEAST_ROWS} rows that vary, {LEAST_CLUSTERS} clusters if there are any, and no negative weight"
        return f"{name} cannot be tested against the baseline", f"{figures}. A test takes {needs}"

    def _call_on_baseline(self) -> Call | None:
        """None if no test is defined. Without a paired test, the loss's own interval decides."""
        baseline, (low, high) = self.best.baseline, self.best.interval
        if math.isinf(self.best.log_loss):
            return Call.WORSE
        if self.lead is not None:
            return self.lead.call
        if math.isnan(low):
            return None
        return Call.BETTER if high < baseline else Call.WORSE if low > baseline else Call.UNCLEAR

    @functools.cached_property
    def findings(self) -> list[tuple[list[Hashable], Finding]]:
        """Each finding once, with the models that it is about. It names none if it is about all."""
        about: dict[Finding, list[Hashable]] = {}
        for model in self.models:
            for note in model.summary.notes:
                about.setdefault(note, []).append(model.name)
        deciding = [note for note in self.comparison.notes if note.code in _DECIDING] if self.comparison else []
        own = [(names if len(names) < len(self.models) else [], note) for note, names in about.items()]
        return [*(([], note) for note in deciding), *own]

    @property
    def miscalibrated(self) -> list[tuple[Hashable, Calibration]]:
        """The models that are so beyond noise, and not negligibly. Together they make one more finding."""
        parts = ((model.name, model.calibration) for model in self.models)
        return [(name, own) for name, own in parts if not isinstance(own, str) and own.calibrated is Calibrated.NO]

    @property
    def checks(self) -> list[str]:
        """What was looked for in every model."""
        parts = [model.calibration for model in self.models]
        is_tested = all(not isinstance(own, str) and own.calibrated is not Calibrated.UNCLEAR for own in parts)
        has_truth = bool(self.best.by_class)
        return [
            *["miscalibration"] * is_tested,
            *["swapped columns", "a second softmax", "rows that do not sum to 1"] * (has_truth and not self.multilabel),
            *["hard labels"] * has_truth,
            *["a loss worse than the baseline"] * (self.best.baseline > 0),
            "clipped rows",
        ]

    @functools.cached_property
    def trends(self) -> dict[Hashable, Trend]:
        """If the groups are dates: each rival's difference over time, or the loss of a lone model."""
        groups = (self.comparison or self.best).groups
        if not isinstance(groups, Groups):
            return {}
        if self.contrasts:
            return trends_of_differences(groups, self.contrasts)
        return {self.models[0].name: trend} if (trend := trend_of_loss(groups)) else {}

    @functools.cached_property
    def segments(self) -> tuple[list[Segment], list[Segment]]:
        """A comparison's groups: those to lead with and, if these are not all and there are not too many, all.

        Setbacks come first. Unless a trend shows the other groups, the worst of those follow.
        """
        if not (self.comparison and isinstance(groups := self.comparison.groups, Groups)):
            return [], []
        contrasts = contrasts_of(self.comparison)
        others = [] if self.trends else contrasts.shown_groups(groups, SHOWN)
        if not groups.is_series:
            others.sort(key=lambda group: -np.nan_to_num(contrasts.sizes[group], nan=-np.inf))
        first = list(dict.fromkeys([*contrasts.setback_groups()[:SHOWN], *others]))[:SHOWN]
        every = groups.order.tolist() if len(first) < len(groups) <= SHOWN_IN_ORDER else []
        return list(map(contrasts.segment, first)), list(map(contrasts.segment, every))
