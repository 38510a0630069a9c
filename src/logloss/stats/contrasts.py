"""From the differences between models to what a comparison says of them, overall and in each group."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from logloss.core.phrases import labels
from logloss.core.records import Finding
from logloss.data.blocks import Array
from logloss.stats import verdicts
from logloss.stats.comparison import Comparison, Regression, Standing
from logloss.stats.differences import Call, Difference, Differences, relative
from logloss.stats.frames import Fields, plain_fields
from logloss.stats.groups import Groups, keys_at
from logloss.stats.margins import Margin


class Contrast(NamedTuple):
    """A rival against the anchor."""

    standing: Standing
    call: Call
    is_setback: bool
    relative_interval: tuple[float, float]

    @property
    def word(self) -> str:
        return "beats best" if self.is_setback and self.call is Call.BETTER else self.call.word


class Segment(NamedTuple):
    """A group, with each rival's contrast in it. The rivals keep the order that they have in the whole."""

    key: Hashable
    rows: int
    contrasts: list[Contrast]


@dataclasses.dataclass(frozen=True, eq=False)
class Contrasts:
    """Models that are set against one, the anchor. The others are its rivals. Models and groups go by their numbers.

    A setback is a rival that is worse than the reference or, without a reference, one that is better than the best.

    Attributes:
        names: The models'.
        reference: The anchor, if the caller chose it. Otherwise it is the best model.
        whole, grouped: The differences in all rows, and in each group if there are groups.
        by: The names of the groups' keys.
        caveats: Sentences for the end of the overall verdict.
    """

    names: tuple[Hashable, ...]
    reference: int | None
    whole: Differences
    grouped: Differences | None
    by: tuple[str, ...]
    caveats: tuple[str, ...]

    @functools.cached_property
    def anchor(self) -> int:
        return _ranking(self.whole, 0)[0] if self.reference is None else self.reference

    @functools.cached_property
    def rivals(self) -> list[int]:
        """Best first."""
        return [model for model in _ranking(self.whole, 0) if model != self.anchor]

    @property
    def setback_call(self) -> Call:
        return Call.BETTER if self.reference is None else Call.WORSE

    @functools.cached_property
    def labels(self) -> list[str]:
        """The names as they are shown."""
        return labels(self.names)

    @property
    def setback_in_words(self) -> str:
        return self._claim("a model", self.setback_call)

    @property
    def no_setback_in_words(self) -> str:
        return self._claim("every other model", Call(-self.setback_call))

    def _claim(self, several: str, call: Call) -> str:
        rival = self.labels[self.rivals[0]] if len(self.rivals) == 1 else several
        return f"{rival} is {call.word} than {self.labels[self.anchor]} beyond noise"

    def worse_and_better(self, rivals: Sequence[int]) -> tuple[list[str], list[str]]:
        """The labels of the two sides where these rivals are setbacks."""
        theirs, anchors = [self.labels[model] for model in rivals], [self.labels[self.anchor]]
        return (theirs, anchors) if self.setback_call is Call.WORSE else (anchors, theirs)

    def place(self, group: int | None) -> tuple[Differences, int]:
        """Where the figures of a group are, or for None those of the whole."""
        return (self.whole, 0) if group is None or self.grouped is None else (self.grouped, group)

    def comparison(self, notes: tuple[Finding, ...]) -> Comparison:
        whole = self._comparison(None)
        verdict = " ".join([whole.verdict, *self.warnings()])
        if (each := self.grouped) is None:
            return dataclasses.replace(whole, verdict=verdict, notes=notes)
        groups = Groups(each.keys, self._comparison, functools.partial(self.fields, each), self.badness)
        return dataclasses.replace(whole, verdict=verdict, notes=notes, groups=groups, by=self.by)

    def _comparison(self, group: int | None) -> Comparison:
        found, at = self.place(group)
        ranking = _ranking(found, at)
        models = {model: self._standing(found, at, model, self.anchor) for model in ranking}
        if self.reference is None:
            pairs = [self._standing(found, at, worse, better) for better, worse in itertools.combinations(ranking, 2)]
        else:
            pairs = [models[model] for model in ranking if model != self.anchor]
        return Comparison(
            tuple(models.values()),
            tuple(pairs),
            " ".join(self.sentences(group)),
            int(found.rows[at]),
            int(found.clusters[at]) or None,
            None if self.reference is None else self.names[self.anchor],
            _contrasts=self,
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

    def sentences(self, group: int | None = None) -> list[str]:
        """The verdict on a group or on the whole, without its warnings."""
        found, at = self.place(group)
        if np.isinf(found.loss[:, at]).all():
            return ["Every model's loss is infinite, so none can be ranked."]
        ranking, base = _ranking(found, at), found.loss[self.anchor, at]
        differences = {model: found.between(model, self.anchor, at) for model in ranking if model != self.anchor}
        rivals = [
            verdicts.Rival(self.labels[m], own, float(relative(own.mean, base))) for m, own in differences.items()
        ]
        is_best = self.reference is None and ranking[0] == self.anchor
        against = verdicts.against_best if is_best else verdicts.against_reference
        return against(self.labels[self.anchor], rivals, int(found.clusters[at]))

    def warnings(self) -> list[str]:
        """The sentence on setbacks in groups, other than those of a rival that is one overall; and the caveats."""
        calls = {model: self.whole.between(model, self.anchor, 0).call for model in self.rivals}
        news = {model: groups for model, groups in self._setbacks.items() if calls[model] != self.setback_call}
        if self.grouped is None or not news:
            return [*self.caveats]
        worse, than = self.worse_and_better(list(news))
        keys = keys_at(self.grouped.keys, self._worst_first(list(news.values())))
        return [verdicts.in_groups(worse, than, self.by, keys, len(self.grouped.rows)), *self.caveats]

    @functools.cached_property
    def _setbacks(self) -> dict[int, Array]:
        """The groups in which each rival is a setback, for the rivals that have any."""
        if self.grouped is None:
            return {}
        calls = {model: self.grouped.between(model, self.anchor).call for model in self.rivals}
        return {model: own for model, call in calls.items() if len(own := np.flatnonzero(call == self.setback_call))}

    def setback_groups(self) -> list[int]:
        """The groups that have a setback, worst first."""
        return self._worst_first(list(self._setbacks.values())).tolist() if self._setbacks else []

    def setbacks_of_leader(self) -> tuple[int, str, str]:
        """In how many groups the best rival is worse than the reference or, without one, the best model is beaten.

        That count is followed by the worse model and the better.
        """
        rivals = self.rivals if self.reference is None else self.rivals[:1]
        groups = self.setback_groups() if self.reference is None else self._setbacks.get(rivals[0], ())
        worse, better = self.worse_and_better(rivals)
        return len(groups), worse[0], better[0] if len(better) == 1 else "another"

    def shown_groups(self, groups: "Groups[Comparison]", most_in_order: int) -> list[int]:
        """All that there is room for. A list of only the worst has none that is clearly fine for every rival."""
        assert self.grouped is not None
        if len(some := groups.shown_numbers(most_in_order)) < len(groups):
            calls = np.array([self.grouped.between(model, self.anchor, some).call for model in self.rivals])
            some = some[(calls != -self.setback_call).any(axis=0)]
        return list(map(int, some))

    def untested_groups(self) -> int:
        """In how many groups some rival has neither a test nor a call."""
        if self.grouped is None:
            return 0
        each = [self.grouped.between(model, self.anchor) for model in self.rivals]
        return int(np.any([np.isnan(own.p_value) & (own.call == Call.UNCLEAR) for own in each], axis=0).sum())

    def _worst_first(self, groups: Sequence[Array]) -> Array:
        distinct = np.unique(np.concatenate(groups))
        return distinct[np.argsort(-self.badness[distinct], kind="stable")]

    @functools.cached_property
    def sizes(self) -> Array:
        """For each group, the relative difference that leans most towards a setback."""
        return self._leaning(lambda difference: difference.mean)

    @functools.cached_property
    def badness(self) -> Array:
        """Groups with a setback rank first, by size. The rest go by their intervals, so that tiny ones do not lead."""
        badness = np.arctan(self._leaning(lambda own: own.low if self.setback_call is Call.WORSE else own.high))
        for groups in self._setbacks.values():
            badness[groups] = np.pi + np.arctan(self.sizes[groups])
        return badness

    def _leaning(self, figure: Callable[[Difference], Array]) -> Array:
        assert self.grouped is not None
        figures = np.array([figure(self.grouped.between(model, self.anchor)) for model in self.rivals])
        worst: Array = np.fmax.reduce(self.setback_call * relative(figures, self.grouped.loss[self.anchor]))
        return worst

    def segment(self, group: int | None) -> Segment:
        """A group, or for None the whole, as it is shown."""
        found, at = self.place(group)
        contrasts = []
        for model in self.rivals:
            standing = self._standing(found, at, model, self.anchor)
            call = Call(int(found.between(model, self.anchor, at).call))
            low, high = relative(np.array(standing.interval), found.loss[self.anchor, at]).tolist()
            contrasts.append(Contrast(standing, call, call is self.setback_call, (low, high)))
        return Segment(
            keys_at(found.keys, slice(at, at + 1))[0] if found.keys else None, int(found.rows[at]), contrasts
        )

    def regressions(self, margin: Margin, only: int | None) -> list[Regression]:
        """Those in one group, or all."""
        regressions = []
        for found in filter(None, (self.whole if only is None else None, self.grouped)):
            base, overall = found.loss[self.anchor], found is self.whole
            for model, at, mean, p in found.worse_than(self.anchor, margin):
                if only in (None, at):
                    key = None if overall else keys_at(found.keys, slice(at, at + 1))[0]
                    share, rows = float(relative(mean, base[at])), int(found.rows[at])
                    regressions.append(Regression(self.names[model], key, rows, mean, share, p, overall))
        return sorted(regressions, key=lambda regression: (not regression.overall, -regression.relative))


def contrasts_of(comparison: Comparison) -> Contrasts:
    return comparison._contrasts


def _interleaved(values: Sequence[Any]) -> Array:
    """An item from each in turn, along the last axis."""
    stacked = np.stack(values, axis=-1)
    return stacked.reshape(*stacked.shape[:-2], -1)


def _ranking(found: Differences, group: int) -> list[int]:
    ranking: list[int] = np.argsort(found.loss[:, group], kind="stable").tolist()
    return ranking
