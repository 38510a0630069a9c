"""Which model is better, and whether the gap could be noise."""

import copy
import dataclasses
import itertools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from logloss.backends.interface import U, W
from logloss.core.errors import Fix, InputError
from logloss.core.phrases import label
from logloss.core.records import Finding, Record, Serializable
from logloss.core.spec import Spec
from logloss.data.blocks import Array
from logloss.scoring.accumulator import Accumulator, Block
from logloss.scoring.total import Total
from logloss.stats.evaluation import Evaluation
from logloss.stats.figures import spread_of
from logloss.stats.intervals import interval, p_value
from logloss.stats.paired_sums import OTHER_CLIPS, PairedSums
from logloss.stats.summary import Summary

MOST_MODELS = 50  # The work grows with the number of pairs.
_LEVEL = 0.05
_UNFAIR = ("swapped_columns", "double_softmax", "hard_labels")  # These findings would spoil a comparison.


@dataclasses.dataclass(frozen=True)
class Standing(Serializable):
    """One model, set against another: in `Comparison.models`, against the best.

    Attributes:
        name, log_loss: This model's.
        against: The other model's name.
        difference: This model's loss less the other's.
        stderr, interval: The standard error and the 95% interval of that difference, taken alone.
        p_value: Two-sided, and Holm-adjusted over all pairs. It is NaN for the best model against itself.
        clipped: The number of this model's rows that were clipped.
    """

    name: Hashable
    log_loss: float
    against: Hashable
    difference: float
    stderr: float
    interval: tuple[float, float]
    p_value: float
    clipped: int


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison(Record):
    """Models that were scored on the same rows.

    Attributes:
        models: Each model against the best, best first.
        pairs: Each model against each better one.
        verdict: Which is better, in plain words.
        rows, clusters: How many were scored. Without clusters, that count is None.
        dropped: The number of a table's rows that were left out for missing values.
        notes: What would spoil the comparison, and which rows were passed over.
        columns: For a table, the columns that were read, by role.
    """

    models: tuple[Standing, ...]
    pairs: tuple[Standing, ...]
    verdict: str
    rows: int
    clusters: int | None
    dropped: int = 0
    notes: tuple[Finding, ...] = ()
    columns: Mapping[str, Any] | None = None


def check_model_count(count: int, fix: str = "") -> None:
    if not 2 <= count <= MOST_MODELS:
        raise InputError(f"A comparison takes from 2 to {MOST_MODELS} models, not {count:,}.", fix if count < 2 else "")


class Compared(NamedTuple):
    """Each model's summary and, if there are several models, their comparison."""

    summaries: list[Summary]
    comparison: Comparison | None


class Comparing(Accumulator):
    """Each model's evaluation, and the differences of each pair."""

    def __init__(self, spec: Spec) -> None:
        if len(spec.models) > 1:
            check_model_count(len(spec.models))
        self._each, self._pairs = Evaluation(spec), PairedSums.empty(len(spec.models))

    def update(self, block: Block) -> None:
        self._each.update(block)
        if len(block.models) > 1:
            self._pairs.update(block)

    def merge(self, other: Self) -> Self:
        merged = copy.copy(self)
        merged._each, merged._pairs = self._each.merge(other._each), self._pairs.merge(other._pairs)
        return merged

    def detached(self) -> Self:
        new = copy.copy(self)
        new._each = self._each.detached()
        return new

    def result(self, spec: Spec, totals: Sequence[Total]) -> Compared:
        if len({total.divides_by_rows for total in totals}) > 1:
            problem = "That tool averages a single column and several columns differently."
            raise InputError(problem, Fix("Leave out {like=}."))
        summaries = self._each.result(spec, totals)
        return Compared(summaries, self._comparison(spec.models, summaries, totals[0]) if len(totals) > 1 else None)

    @np.errstate(all="ignore")
    def _comparison(self, names: Sequence[Hashable], summaries: Sequence[Summary], total: Total) -> Comparison:
        losses = np.array([summary.log_loss for summary in summaries])
        divisor = total.sums.rows if total.divides_by_rows else total.sums.weight
        ranking = np.argsort(losses, kind="stable").tolist()
        matches = list(itertools.combinations(ranking, 2))
        estimates = [self._difference(worse, better, losses, total.sums.weight / divisor) for better, worse in matches]

        def standing(model: int, against: int, estimate: _Estimate) -> Standing:
            return Standing(
                names[model], summaries[model].log_loss, names[against], *estimate, summaries[model].clipped
            )

        adjusted = holm(np.array([estimate.p_value for estimate in estimates])).tolist()
        pairs = tuple(
            standing(worse, better, estimate._replace(p_value=p))
            for (better, worse), estimate, p in zip(matches, estimates, adjusted, strict=True)
        )
        best = standing(ranking[0], ranking[0], _Estimate(0.0, 0.0, (0.0, 0.0), math.nan))
        models, sums = (best, *pairs[: len(ranking) - 1]), self._each.sums[0]
        clusters = sums.clusters.result(without_keys=len(sums.by))
        clip_note = _clip_note(names, losses, self._pairs.clip_effects / divisor)
        verdict = _verdict(models) + " But the clip decides this ranking." * bool(clip_note)
        notes = (*filter(None, [clip_note]), *_notes_on_models(names, summaries))
        return Comparison(models, pairs, verdict, summaries[0].rows, len(clusters) if clusters else None, notes=notes)

    def _difference(self, worse: int, better: int, losses: Array, scale: float) -> "_Estimate":
        pair, sums = (min(worse, better), max(worse, better)), self._each.sums[0]
        moments = self._pairs.moments[pair].result(without_keys=len(sums.by))
        if moments is None or not np.isfinite(losses[[worse, better]]).all():
            return _Estimate(float(losses[worse] - losses[better]), math.nan, (math.nan, math.nan), math.nan)
        sign, clusters = 1 if worse < better else -1, self._pairs.clusters[pair].result(without_keys=len(sums.by))
        spread = spread_of(moments, clusters, sums.negative_weights).scaled(scale)
        spread = spread._replace(skew=spread.skew * sign, skew_is_noisy=True)
        mean = sign * moments.moments()[U] / moments.moments()[W] * scale + 0.0
        if mean[0] == 0 and spread.stderr[0] == 0:  # The loss is the same on every row.
            return _Estimate(0.0, 0.0, (0.0, 0.0), 1.0)
        low, high = interval(mean, spread)
        return _Estimate(mean.item(), spread.stderr.item(), (low.item(), high.item()), p_value(mean, spread).item())


class _Estimate(NamedTuple):
    mean: float
    stderr: float
    interval: tuple[float, float]
    p_value: float


def holm(p_values: Array) -> Array:
    """Holm's step-down adjustment. An undefined p-value stays so, and counts as a test."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1.0)
    return adjusted


def _verdict(models: tuple[Standing, ...]) -> str:
    best, *others = models
    name = label(best.name)
    if math.isinf(best.log_loss):
        return "Every model's loss is infinite, so none can be ranked."
    close = [model for model in others if not model.p_value < _LEVEL and math.isfinite(model.log_loss)]
    beaten = [model for model in others if model not in close]
    if not close:
        gap = (
            ""
            if math.isinf(others[0].log_loss)
            else f", by {'at least ' * (len(others) > 1)}{others[0].difference:.3g}"
        )
        return f"{name} is better than {_names(others) if len(others) < 4 else 'every other model'}{gap}."
    rest = f" {name} is better than {_names(beaten)}." if beaten else ""
    if all(math.isnan(model.p_value) for model in close):
        why = f"{name} has the lowest loss, but the data cannot show how much of that is noise"
    elif all(model.stderr == 0 == model.difference for model in close):
        why = f"{_names([best, *close])} have the same loss on every row"
    else:
        why = f"{name} has the lowest loss, but its lead over {_names(close)} could be noise"
    return f"It is too close to call: {why}.{rest}"


def _names(models: list[Standing]) -> str:
    *most, last = (label(model.name) for model in models)
    return f"{', '.join(most)} and {last}" if most else last


def _clip_note(names: Sequence[Hashable], losses: Array, effects: Array) -> Finding | None:
    ranking = np.argsort(losses, kind="stable")
    for eps, effect in zip(OTHER_CLIPS, effects, strict=True):
        other = (losses + effect)[ranking]
        if (np.diff(other) < -1e-9 * other[1:]).any():
            order = ", ".join(label(names[model]) for model in ranking[np.argsort(other, kind="stable")])
            return Finding(
                "clip_decides",
                f"Clipping decides the ranking: with a clip of {eps:.1g}, it is {order}. A few rows whose true class "
                "got next to no probability outweigh the rest.",
                Fix("Look at those rows, or set {eps=} to the least probability that you would believe."),
            )
    return None


def _notes_on_models(names: Sequence[Hashable], summaries: Sequence[Summary]) -> Iterator[Finding]:
    named = list(zip(map(label, names), summaries, strict=True))
    for name, summary in named:
        yield from (dataclasses.replace(n, message=f"{name}: {n.message}") for n in summary.notes if n.code in _UNFAIR)
    yield from (note for note in summaries[0].notes if note.code == "whole_weights")
    if counts := [f"{summary.clipped:,} for {name}" for name, summary in named if summary.clipped]:
        yield Finding("clipped", f"Rows in which the true class's probability was clipped: {', '.join(counts)}.")
