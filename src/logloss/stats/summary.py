"""The summary of a set of predictions, as a frozen record."""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from logloss.core.records import Finding, Record
from logloss.data.blocks import Array
from logloss.stats.figures import Figures
from logloss.stats.frames import Fields, Tabular, fields_of, plain_fields
from logloss.stats.groups import SHOWN, Groups, as_dicts


@dataclasses.dataclass(frozen=True, repr=False)
class Summary(Tabular):
    """The log loss of some rows, with what it takes to judge it. An undefined figure is NaN.

    Attributes:
        log_loss: The weighted mean of the rows' losses or, given lengths, their total over the total length.
        perplexity, bits: e to the loss, and the loss in bits.
        rows, weight: The number and the total weight of the rows that were scored.
        length: Their total length, if the loss is divided by that.
        baseline: The unclipped loss of always predicting the class frequencies.
        skill: 1 - log_loss / baseline.
        normalized_entropy: log_loss / baseline.
        predicted, observed: For two classes, the mean probability and the rate of the positive one.
        stderr, interval: The loss's standard error and 95% interval.
        clipped: The number of rows whose true class got less than `eps`.
        by_class: The mean loss of each class's rows.
        sequences: Whether the rows are the tokens of texts, which are printed as language models' are.
        dropped: The number of a table's rows that were left out for missing values.
        groups: The summary of each group, by key. Several keys make a tuple.
        notes: What looks wrong, and which rows were passed over.
        by: The names of the groups' keys.
        columns: For a table, the columns that were read, by role.
    """

    log_loss: float
    perplexity: float
    bits: float
    rows: int
    weight: float
    length: float
    baseline: float
    skill: float
    normalized_entropy: float
    predicted: float
    observed: float
    stderr: float
    interval: tuple[float, float]
    clipped: int
    by_class: Mapping[Hashable, float]
    sequences: bool = False
    dropped: int = 0
    groups: Mapping[Hashable, "Summary"] = dataclasses.field(default_factory=dict)
    notes: tuple[Finding, ...] = ()
    by: tuple[str, ...] = ()
    columns: Mapping[str, Any] | None = None
    _model: Hashable = dataclasses.field(default=None, kw_only=True, compare=False)

    @property
    def rates_are_far_apart(self) -> bool:
        """Whether `predicted` is off by over a fifth of the rarer class's rate, and by more than the rows explain."""
        gap, variance = abs(self.predicted - self.observed), self.predicted * (1 - self.predicted)
        return gap > 0.2 * min(self.observed, 1 - self.observed) and gap**2 * self.rows > 3**2 * variance

    def to_dict(self) -> dict[str, Any]:
        fields = Record.to_dict(dataclasses.replace(self, groups={}) if self.groups else self)
        return fields | {"groups": as_dicts(self.by, self.groups.items())}

    def _table(self) -> tuple[Sequence[Array], Fields]:
        keys, fields = self.groups.table() if isinstance(self.groups, Groups) else ([], fields_of([self]))
        return keys, {"model": np.fromiter([self._model], object).repeat(len(fields["rows"])), **fields}

    def shown_classes(self) -> list[tuple[Hashable, float]]:
        items = list(self.by_class.items())
        return items if len(items) <= SHOWN else sorted(items, key=lambda item: -item[1])[:SHOWN]


@np.errstate(all="ignore")
def summary_fields(figures: Figures, groups: int | Array) -> Fields:
    """The numbers in one group's summary, or in those of several."""
    loss, baseline = figures.log_loss[groups], figures.baseline[groups]
    normalized_entropy = np.where(baseline > 0, loss / baseline, np.nan)
    return {
        "log_loss": loss,
        "perplexity": np.exp(loss),
        "bits": loss / np.log(2),
        "rows": figures.rows[groups].astype(np.int64),
        "weight": figures.weight[groups],
        "length": figures.length[groups],
        "baseline": baseline,
        "skill": 1 - normalized_entropy,
        "normalized_entropy": normalized_entropy,
        "predicted": figures.predicted[groups],
        "observed": figures.observed[groups],
        "stderr": figures.spread.stderr[groups],
        "interval": (figures.low[groups], figures.high[groups]),
        "clipped": figures.clipped[groups].astype(np.int64),
        "sequences": np.full(np.shape(groups), figures.sequences),
        "dropped": np.zeros(np.shape(groups), np.int64),
    }


def summary_at(figures: Figures, group: int, classes: Sequence[Hashable], model: Hashable) -> Summary:
    own = slice(*figures.by_class.group.searchsorted([group, group + 1]))
    columns, weights, losses = (column[own].tolist() for column in figures.by_class[1:])
    by_class = {classes[c]: total / weight for c, weight, total in zip(columns, weights, losses, strict=True)}
    return Summary(**plain_fields(summary_fields(figures, group)), by_class=by_class, _model=model)
