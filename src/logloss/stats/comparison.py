"""Which model is better, where it is worse, and whether the gap could be noise."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from logloss.core.errors import Fix, InputError
from logloss.core.records import Finding, Record, Serializable
from logloss.data.blocks import Array
from logloss.stats import verdicts
from logloss.stats.differences import Differences, relative
from logloss.stats.frames import Fields, Tabular, plain_fields
from logloss.stats.groups import Groups, as_dicts, keys_at
from logloss.stats.margins import Margin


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
    _tests: "Tests" = dataclasses.field(kw_only=True, compare=False)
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
        return self._tests.regressions(Margin.of(margin), self._group)

    def setbacks(self, most: int) -> tuple[list["Setback"], int]:
        """The worst of the setbacks that are beyond noise, for display, and how many there are in all."""
        found = self._tests.setbacks if self._group is None else []
        return [self._tests.setback(*setback) for setback in found[:most]], len(found)

    def _table(self) -> tuple[Sequence[Array], Fields]:
        if isinstance(self.groups, Groups):
            return self.groups.table()
        return (), self._tests.fields(*self._tests.place(self._group))

    def to_dict(self) -> dict[str, Any]:
        fields = Record.to_dict(dataclasses.replace(self, groups={}) if self.groups else self)
        return fields | {"groups": as_dicts(self.by, self.groups.items())}


class Setback(NamedTuple):
    """A group in which a model is worse than the reference or, without one, better than the best overall."""

    key: Hashable
    group: Comparison
    model: Standing


@dataclasses.dataclass(frozen=True, eq=False)
class Tests:
    """All that a comparison and those of its groups are made from. Models are known here by their numbers.

    Attributes:
        names: The models'.
        reference: The model that the caller wants the others set against, if any.
        whole, grouped: The differences in all rows, and in each group if there are groups.
        by: The names of the groups' keys.
    """

    names: tuple[Hashable, ...]
    reference: int | None
    whole: Differences
    grouped: Differences | None
    by: tuple[str, ...]

    @functools.cached_property
    def anchor(self) -> int:
        """The model that the others are set against."""
        return _ranking(self.whole, 0)[0] if self.reference is None else self.reference

    @property
    def _rivals(self) -> list[int]:
        return [model for model in _ranking(self.whole, 0) if model != self.anchor]

    def comparison(self, notes: tuple[Finding, ...], caveats: list[str]) -> Comparison:
        """The comparison of all rows, whose verdict ends with the caveats."""
        whole, each = self._comparison(None), self.grouped
        groups = (
            {}
            if each is None
            else Groups(each.keys, self._comparison, functools.partial(self.fields, each), self._badness(each))
        )
        verdict = " ".join([whole.verdict, *self._on_groups(), *caveats])
        return dataclasses.replace(whole, verdict=verdict, groups=groups, by=self.by, notes=notes)

    def _comparison(self, group: int | None) -> Comparison:
        found, at = self.place(group)
        ranking, anchor = _ranking(found, at), self.anchor
        models = {model: self._standing(found, at, model, anchor) for model in ranking}
        if self.reference is None:
            pairs = [self._standing(found, at, worse, better) for better, worse in itertools.combinations(ranking, 2)]
        else:
            pairs = [models[model] for model in ranking if model != anchor]
        rivals = [
            verdicts.Rival(self.names[model], found.between(model, anchor, at), models[model].relative)
            for model in ranking
            if model != anchor
        ]
        if np.isinf(found.loss[:, at]).all():
            sentences = ["Every model's loss is infinite, so none can be ranked."]
        elif self.reference is None and ranking[0] == anchor:
            sentences = verdicts.against_best(self.names[anchor], rivals)
        else:
            sentences = verdicts.against_reference(self.names[anchor], rivals)
        return Comparison(
            tuple(models.values()),
            tuple(pairs),
            " ".join(sentences),
            int(found.rows[at]),
            int(found.clusters[at]) or None,
            None if self.reference is None else self.names[anchor],
            _tests=self,
            _group=group,
        )

    def _standing(self, found: Differences, group: int, model: int, against: int) -> Standing:
        fields = plain_fields(found.standing(model, against, group))
        return Standing(self.names[model], against=self.names[against], **fields)

    def fields(self, found: Differences, groups: Array | int) -> Fields:
        """A row for each of these groups and each model. The models keep the order that they have in the whole."""
        at, models = np.atleast_1d(groups), _ranking(self.whole, 0)
        each = [found.standing(model, self.anchor, at) for model in models]
        names = np.fromiter(self.names, object)
        counts = {"rows": found.rows} | ({"clusters": found.clusters} if found.clusters.any() else {})
        return {
            "model": np.tile(names[models], len(at)),
            "against": names[[self.anchor]].repeat(len(at) * len(models)),
            **{name: values[at].astype(np.int64).repeat(len(models)) for name, values in counts.items()},
            **{name: _interleaved([own[name] for own in each]) for name in each[0]},
        }

    def place(self, group: int | None) -> tuple[Differences, int]:
        """Where the figures of a group are, or for None those of the whole."""
        return (self.whole, 0) if group is None or self.grouped is None else (self.grouped, group)

    @property
    def _bad_sign(self) -> int:
        """Bad news is a rival that trails the reference or, without one, a rival that beats the best."""
        return -1 if self.reference is None else 1

    def _badness(self, found: Differences) -> Array:
        """Groups with a setback come first, and then each by its size."""
        sizes = []
        for model in self._rivals:
            difference = found.between(model, self.anchor)
            size = np.arctan(self._bad_sign * relative(difference.mean, found.loss[self.anchor]))
            sizes.append(size + np.pi * (difference.call == self._bad_sign))
        badness: Array = np.fmax.reduce(sizes)
        return badness

    @functools.cached_property
    def setbacks(self) -> list[tuple[int, int]]:
        """Each group and rival that is bad news beyond noise, the worst group first."""
        if self.grouped is None:
            return []
        found = [
            (group, model)
            for model in self._rivals
            for group in np.flatnonzero(self.grouped.between(model, self.anchor).call == self._bad_sign).tolist()
        ]
        badness = self._badness(self.grouped)
        return sorted(found, key=lambda setback: -badness[setback[0]])

    def setback(self, group: int, model: int) -> Setback:
        assert self.grouped is not None
        (key,) = keys_at(self.grouped.keys, slice(group, group + 1))
        return Setback(key, self._comparison(group), self._standing(self.grouped, group, model, self.anchor))

    def _on_groups(self) -> list[str]:
        """The sentence on setbacks, other than those of a model that is worse overall."""
        calls = {model: self.whole.between(model, self.anchor, 0).call for model in self._rivals}
        news = [(group, model) for group, model in self.setbacks if calls[model] != self._bad_sign]
        if self.grouped is None or not news:
            return []
        groups, rivals = (list(dict.fromkeys(column)) for column in zip(*news, strict=True))
        worse, than = ([self.names[model] for model in rivals], [self.names[self.anchor]])[:: self._bad_sign]
        keys = keys_at(self.grouped.keys, np.array(groups))
        return [verdicts.in_groups(worse, than, self.by, keys, len(self.grouped.rows))]

    def regressions(self, margin: Margin, only: int | None) -> list[Regression]:
        """Those in one group, or all."""
        regressions = []
        for found in filter(None, (self.whole if only is None else None, self.grouped)):
            base, overall = found.loss[self.anchor], found is self.whole
            worse = [own for own in found.worse_than(self.anchor, margin.on(base)) if only in (None, own[1])]
            keys = [None] * len(worse) if overall else keys_at(found.keys, np.array([own[1] for own in worse], np.intp))
            regressions += [
                Regression(
                    self.names[model], key, int(found.rows[at]), mean, float(relative(mean, base[at])), p, overall
                )
                for (model, at, mean, p), key in zip(worse, keys, strict=True)
            ]
        return sorted(regressions, key=lambda regression: (not regression.overall, -regression.relative))


def _interleaved(values: Sequence[Any]) -> Array:
    """An item from each in turn, along the last axis."""
    stacked = np.stack(values, axis=-1)
    return stacked.reshape(*stacked.shape[:-2], -1)


def _ranking(found: Differences, group: int) -> list[int]:
    return np.argsort(found.loss[:, group], kind="stable").tolist()  # type: ignore[no-any-return]
