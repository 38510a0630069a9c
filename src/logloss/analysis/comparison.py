"""Which model is better, and whether the gap could be noise."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from logloss.analysis.contest import OTHER_CLIPS, Contest, Series
from logloss.core.errors import Fix
from logloss.core.phrases import count
from logloss.data.blocks import Array
from logloss.summary import display
from logloss.summary.display import label, number, span
from logloss.summary.figures import spread_of
from logloss.summary.intervals import interval, p_value
from logloss.summary.records import Finding, listed_columns, listed_findings
from logloss.tally.intake import mean_of
from logloss.tally.moments import weighted_form

if TYPE_CHECKING:
    from rich.console import RenderableType

_LEVEL = 0.05


@dataclasses.dataclass(frozen=True)
class Standing(display.Plain):
    """One model, set against another: in `Comparison.models`, the best."""

    name: str
    log_loss: float
    against: str
    difference: float
    """Its loss less the other's."""
    stderr: float
    interval: tuple[float, float]
    """95%, for this difference taken alone."""
    p_value: float
    """Two-sided, and Holm-adjusted over all pairs. NaN for the best model against itself."""
    clipped: int


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison(display.Record):
    """Models scored on the same rows, best first."""

    models: tuple[Standing, ...]
    pairs: tuple[Standing, ...]
    """Each model against each better one."""
    verdict: str
    rows: int
    clusters: int | None
    dropped: int = 0
    notes: tuple[Finding, ...] = ()
    columns: Mapping[str, Any] | None = None

    def __rich__(self) -> "RenderableType":
        best, *others = self.models
        rows = [
            [label(best.name), number(best.log_loss), "best", "", ""],
            *(
                [label(m.name), number(m.log_loss), f"{m.difference:+.4g}", span(m.interval), shown_p(m.p_value)]
                for m in others
            ),
        ]
        scope = count(self.rows, "row") + (f" in {count(self.clusters, 'cluster')}" if self.clusters else "")
        scope += f"; {count(self.dropped, 'row')} with missing values dropped" * bool(self.dropped)
        scope += ". The p-values are Holm-adjusted over all pairs." if len(others) > 1 else "."
        return display.stacked(
            listed_columns(self.columns),
            display.text(self.verdict, "bold"),
            display.table(["model", "log loss", "difference", "95% interval", "p-value"], rows),
            display.text(scope),
            listed_findings(self.notes),
        )


def shown_p(p: float) -> str:
    return "undefined" if math.isnan(p) else "< 0.0001" if p < 1e-4 else f"{p:.2g}"


class _Estimate(NamedTuple):
    mean: float
    stderr: float
    interval: tuple[float, float]
    p_value: float


@np.errstate(all="ignore")
def compared(contest: Contest) -> Comparison:
    totals = [contest.moments[(model,)].merged() for model in range(len(contest.names))]
    sums = [(0.0, 0.0, 0.0) if total is None else weighted_form(total.values(), 3)[0].tolist() for total in totals]
    losses = np.array([mean_of(loss, weight, int(rows), contest.divides_by_rows) for rows, weight, loss in sums])
    rows, weight, _ = sums[0]
    divisor = rows if contest.divides_by_rows else weight
    ranking = np.argsort(losses, kind="stable").tolist()
    matches = list(itertools.combinations(ranking, 2))
    estimates = [_difference(contest, worse, better, losses, weight / divisor) for better, worse in matches]

    def standing(model: int, against: int, estimate: _Estimate) -> Standing:
        return Standing(
            contest.names[model], float(losses[model]), contest.names[against], *estimate, int(contest.clipped[model])
        )

    adjusted = holm(np.array([estimate.p_value for estimate in estimates])).tolist()
    pairs = tuple(
        standing(worse, better, estimate._replace(p_value=p))
        for (better, worse), estimate, p in zip(matches, estimates, adjusted, strict=True)
    )
    models = (standing(ranking[0], ranking[0], _Estimate(0.0, 0.0, (0.0, 0.0), math.nan)), *pairs[: len(ranking) - 1])
    clusters = contest.clusters[(0,)].merged()
    notes = tuple(_clipping_notes(contest, losses, divisor))
    verdict = _verdict(models) + " But the clip decides this ranking." * any(n.code == "clip_decides" for n in notes)
    return Comparison(models, pairs, verdict, int(rows), None if clusters is None else len(clusters), notes=notes)


def _difference(contest: Contest, worse: int, better: int, losses: Array, scale: float) -> _Estimate:
    series: Series = (min(worse, better), max(worse, better))
    moments = contest.moments[series].merged()
    if moments is None or not np.isfinite(losses[[worse, better]]).all():
        return _Estimate(float(losses[worse] - losses[better]), math.nan, (math.nan, math.nan), math.nan)
    sign = 1 if worse < better else -1
    spread = spread_of(moments, contest.clusters[series].merged(), contest.negative_weights).scaled(scale)
    spread = spread._replace(skew=spread.skew * sign, skew_is_noisy=True)
    _, weight, total = weighted_form(moments.values(), 3).T
    mean = sign * total / weight * scale + 0.0
    if mean[0] == 0 and spread.stderr[0] == 0:  # the same loss on every row
        return _Estimate(0.0, 0.0, (0.0, 0.0), 1.0)
    low, high = interval(mean, spread)
    return _Estimate(mean.item(), spread.stderr.item(), (low.item(), high.item()), p_value(mean, spread).item())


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


def _clipping_notes(contest: Contest, losses: Array, divisor: float) -> Iterator[Finding]:
    ranking = np.argsort(losses, kind="stable")
    for eps, effect in zip(OTHER_CLIPS, contest.clip_effect, strict=True):
        other = (losses + effect / divisor)[ranking]
        if (np.diff(other) < -1e-9 * other[1:]).any():
            order = ", ".join(label(contest.names[model]) for model in ranking[np.argsort(other, kind="stable")])
            yield Finding(
                "clip_decides",
                f"Clipping decides the ranking: with a clip of {eps:.1g}, it is {order}. A few rows whose true class "
                "got next to no probability outweigh the rest.",
                Fix("Look at those rows, or set {eps=} to the least probability that you would believe."),
            )
            break
    if contest.clipped.any():
        counts = (
            f"{rows:,} for {label(name)}" for name, rows in zip(contest.names, contest.clipped, strict=True) if rows
        )
        yield Finding("clipped", f"Rows in which the true class's probability was clipped: {', '.join(counts)}.")
