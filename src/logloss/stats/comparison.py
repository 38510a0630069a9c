"""Which model is better, where it is worse, and whether the gap could be noise."""

import dataclasses
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from logloss.core.errors import Fix, InputError
from logloss.core.records import Finding, Record, Serializable
from logloss.data.blocks import Array
from logloss.stats.frames import Fields, Tabular
from logloss.stats.groups import Groups, as_dicts
from logloss.stats.margins import Margin

if TYPE_CHECKING:
    from logloss.stats.contrasts import Contrasts


@dataclasses.dataclass(frozen=True)
class Standing(Serializable):
    """One model, set against another: in `Comparison.models`, against the reference or else the best.

    Attributes:
        name, log_loss: This model's.
        against: The other model's name.
        difference: This model's loss less the other's, so a better model's is negative.
        relative: That difference over the other's loss.
        stderr, interval: The standard error and the 95% interval of the difference, taken alone.
        p_value: Two-sided, and Holm-adjusted over all pairs and, in a group, all groups. Against itself it is NaN.
        clipped: The number of this model's rows that were clipped.
        divergence, divergence_interval: The mean of KL(reference, model) and its 95% interval. NaN unless asked for.
    """

    name: Hashable
    log_loss: float
    against: Hashable
    difference: float
    relative: float
    stderr: float
    interval: tuple[float, float]
    p_value: float
    clipped: int
    divergence: float = math.nan
    divergence_interval: tuple[float, float] = (math.nan, math.nan)


@dataclasses.dataclass(frozen=True)
class Regression(Serializable):
    """A model that is worse than the reference by more than a margin, beyond noise.

    Attributes:
        name: The model's.
        key: The group's, or None for all rows.
        rows: How many rows that is.
        difference, relative: Its loss less the reference's, and that over the reference's loss.
        p_value: Holm-adjusted, for the difference being no more than the margin.
        overall: Whether it is in all rows. This tells them from the group whose key is missing.
    """

    name: Hashable
    key: Hashable
    rows: int
    difference: float
    relative: float
    p_value: float
    overall: bool


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison(Tabular):
    """Models that were scored on the same rows.

    Attributes:
        models: Best first. Each is set against the reference or else the best, in a group the best overall.
        pairs: Each model against each better one or, with a reference, each other model against that.
        verdict: Which is better, in plain words.
        rows, clusters: How many were scored. Without clusters, that count is None.
        reference: The name of the model that the others were to be set against, or None.
        groups: The comparison in each group, by key. Several keys make a tuple.
        by: The names of the groups' keys.
        dropped: The number of a table's rows that were left out for missing values.
        notes: What would spoil the comparison, and which rows were passed over.
        columns: For a table, the columns that were read, by role.
    """

    models: tuple[Standing, ...]
    pairs: tuple[Standing, ...]
    verdict: str
    rows: int
    clusters: int | None
    reference: Hashable = None
    groups: Mapping[Hashable, "Comparison"] = dataclasses.field(default_factory=dict)
    by: tuple[str, ...] = ()
    dropped: int = 0
    notes: tuple[Finding, ...] = ()
    columns: Mapping[str, Any] | None = None
    _contrasts: "Contrasts" = dataclasses.field(kw_only=True, compare=False)
    _group: int | None = dataclasses.field(default=None, kw_only=True, compare=False)

    def regressions(self, margin: float | str = 0) -> list[Regression]:
        """Where a model is worse than the reference by more than the margin, beyond noise: overall, then worst first.

        Equally good models give any at most 5% of the time, however many groups there are.

        Args:
            margin: A loss, or a share of the reference's loss in the same rows, such as "0.5%".

        Examples:
            >>> models = {"old": [0.8, 0.1, 0.3, 0.9] * 50, "new": [0.9, 0.1, 0.6, 0.5] * 50}
            >>> found = logloss.compare([1, 0, 0, 1] * 50, models, by=["web", "web", "tv", "tv"] * 50, reference="old")
            >>> [(regression.name, regression.key) for regression in found.regressions("1%")]
            [('new', None), ('new', 'tv')]
        """
        if self.reference is None:
            raise InputError("No model is the reference.", Fix("Name the model to beat with {reference=}."))
        return self._contrasts.regressions(Margin.of(margin), self._group)

    def _table(self) -> tuple[Sequence[Array], Fields]:
        if isinstance(self.groups, Groups):
            return self.groups.table()
        return (), self._contrasts.fields(*self._contrasts.place(self._group))

    def to_dict(self) -> dict[str, Any]:
        fields = Record.to_dict(dataclasses.replace(self, groups={}) if self.groups else self)
        return fields | {"groups": as_dicts(self.by, self.groups.items())}
