"""How each record is laid out in a terminal and a notebook."""

import dataclasses
import io
import math
import shutil
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Console, RenderableType

from logloss.core.phrases import count, label, labels, number, p_text, percent, safe, share, span
from logloss.core.records import Finding, Record
from logloss.render.widgets import facts, indented, stacked, table, text, titled
from logloss.stats.groups import SHOWN, SHOWN_IN_ORDER, Groups, shown
from logloss.stats.summary import Summary

if TYPE_CHECKING:
    from logloss.explanation.explanation import Explanation, Match
    from logloss.explanation.steps import Step
    from logloss.stats.calibration import Calibration
    from logloss.stats.comparison import Comparison, Standing
    from logloss.stats.contrasts import Contrasts

_DIFFERENCE = ("difference", "95% interval", "relative", "p-value")
_HTML = '<pre style="font-family:Menlo,Consolas,monospace;line-height:1.3;overflow-x:auto">{code}</pre>'


def layout(record: Record) -> RenderableType:
    # The table goes by name so that printing one kind of record does not import the others.
    return _LAYOUTS[type(record).__name__](record)


def as_text(record: Record) -> str:
    lines = _printed(record, min(shutil.get_terminal_size((100, 0)).columns, 120)).export_text().splitlines()
    return "\n".join(line.rstrip() for line in lines)


def as_html(record: Record) -> str:
    return _printed(record, 100).export_html(inline_styles=True, code_format=_HTML)


def _printed(record: Record, width: int) -> Console:
    console = Console(file=io.StringIO(), width=width, record=True, force_jupyter=False)
    console.print(record)
    return console


def _summary(summary: Summary) -> RenderableType:
    rows = f"{summary.rows:,}" + (f", weighing {summary.weight:,.6g}" if summary.weight != summary.rows else "")
    skill = percent(summary.skill)
    if not math.isnan(summary.skill):
        skill += f" (1 - log loss / baseline; the normalized entropy is {number(summary.normalized_entropy, 4)})"
    has_rates = not math.isnan(summary.predicted)
    far = " (far apart: `calibration` tests that and fits a correction)" * summary.rates_are_far_apart
    baseline = f"{number(summary.baseline)} (always predicting the class frequencies)"
    figures = [
        ("log loss", number(summary.log_loss)),
        ("95% interval", span(summary.interval)),
        *(_as_perplexity(summary) if summary.sequences else []),
        *([("baseline", baseline), ("skill", skill)] if summary.by_class else []),
        *[("positives", f"{share(summary.predicted)} predicted, {share(summary.observed)} observed{far}")] * has_rates,
        ("rows", rows),
        *([] if math.isnan(summary.length) else [("length", f"{summary.length:,.12g}, which the loss is divided by")]),
        ("clipped", count(summary.clipped, "row")),
        *([("dropped", f"{count(summary.dropped, 'row')} with missing values")] if summary.dropped else []),
    ]
    classes = table(
        [_heading("class", SHOWN, len(summary.by_class)), "log loss"],
        ([label(name), number(loss)] for name, loss in summary.shown_classes()),
    )
    groups = _summarized_groups(summary, has_rates)
    shown_classes = None if summary.sequences else classes  # Token ids say little.
    return stacked(_columns(summary.columns), facts(figures), shown_classes, groups, _notes(summary.notes))


def _summarized_groups(summary: Summary, has_rates: bool) -> RenderableType | None:
    if not (some := shown(summary.groups)):
        return None
    name = ", ".join(summary.by)
    header = [name, "rows", "log loss", "95% interval"]
    rows = (
        [key, f"{g.rows:,}", number(g.log_loss), span(g.interval)]
        + ([number(g.perplexity)] if summary.sequences else [number(g.baseline, 4), percent(g.skill)])
        + [share(g.predicted), share(g.observed)] * has_rates
        for key, (_, g) in zip(labels(key for key, _ in some), some, strict=True)
    )
    header += ["perplexity"] if summary.sequences else ["baseline", "skill"]  # A text is no baseline for itself.
    grid = table([*header, *["predicted", "observed"] * has_rates], rows)
    # In the header, these words would make the table too wide for 80 columns.
    return (
        titled(_heading(f"By {name}", len(some), len(summary.groups)), grid)
        if len(some) < len(summary.groups)
        else grid
    )


def _as_perplexity(summary: Summary) -> list[tuple[str, str]]:
    with np.errstate(over="ignore"):  # A whole text's loss can be that large.
        low, high = np.exp(summary.interval).tolist()
    interval = "" if math.isnan(low) else f" (95% interval {span((low, high))})"
    return [("perplexity", number(summary.perplexity) + interval), ("bits", number(summary.bits))]


def _comparison(comparison: "Comparison") -> RenderableType:
    role, names = "best" if comparison.reference is None else "reference", _names(comparison)
    models = (
        [names[m.name], number(m.log_loss), *([role, "", "", ""] if m.name == m.against else _difference(m))]
        for m in comparison.models
    )
    return stacked(
        _columns(comparison.columns),
        text(comparison.verdict, "bold"),
        _setbacks(comparison),
        table(["model", "log loss", *_DIFFERENCE], models),
        _divergences(comparison),
        _compared_groups(comparison),
        text(spell_scope(comparison)),
        _notes(comparison.notes),
    )


def _divergences(comparison: "Comparison") -> RenderableType | None:
    rivals = [m for m in comparison.models if m.name != m.against and not math.isnan(m.divergence)]
    rows = [[_names(comparison)[m.name], f"{m.divergence:.4g}", span(m.divergence_interval)] for m in rivals]
    return table(["model", "KL divergence", "95% interval"], rows) if rows else None


def _difference(model: "Standing") -> list[str]:
    difference = "undefined" if math.isnan(model.difference) else f"{model.difference:+.4g}"
    return [difference, span(model.interval), share(model.relative, sign="+"), p_text(model.p_value)]


def _names(comparison: "Comparison") -> dict[Hashable, str]:
    contrasts = _contrasts(comparison)
    return dict(zip(contrasts.names, contrasts.labels, strict=True))


def _contrasts(comparison: "Comparison") -> "Contrasts":
    from logloss.stats.contrasts import contrasts_of

    return contrasts_of(comparison)


def _setbacks(comparison: "Comparison") -> RenderableType | None:
    contrasts = _contrasts(comparison)
    if not comparison.groups or not (groups := contrasts.setback_groups()):
        return None
    segments = map(contrasts.segment, groups[:SHOWN])
    rows = [(own.key, own.rows, each.standing) for own in segments for each in own.contrasts if each.is_setback]
    title = f"{contrasts.setback_call.word.title()} than {contrasts.labels[contrasts.anchor]}, beyond noise"
    return _by_group(title, rows, _heading(label(comparison.by), SHOWN, len(groups)), _names(comparison))


def _compared_groups(comparison: "Comparison") -> RenderableType | None:
    if not isinstance(groups := comparison.groups, Groups):
        return None
    contrasts = _contrasts(comparison)
    if not (some := contrasts.shown_groups(groups, SHOWN_IN_ORDER // len(contrasts.rivals))):
        return text(f"In even the worst of the {len(groups):,} groups, {contrasts.no_setback_in_words}.")
    rows = [(own.key, own.rows, each.standing) for own in map(contrasts.segment, some) for each in own.contrasts]
    heading = _heading(label(comparison.by), len(some), len(groups))
    return _by_group(f"By group, against {contrasts.labels[contrasts.anchor]}", rows, heading, _names(comparison))


def _by_group(
    title: str, rows: Sequence[tuple[Hashable, int, "Standing"]], heading: str, names: Mapping[Hashable, str]
) -> RenderableType:
    keyed = zip(labels(key for key, _, _ in rows), rows, strict=True)
    cells = ([key, names[model.name], f"{size:,}", *_difference(model)] for key, (_, size, model) in keyed)
    return titled(title, table([heading, "model", "rows", *_DIFFERENCE], cells, left=2))


def spell_scope(comparison: "Comparison") -> str:
    """Which rows were compared, and what the p-values allow for."""
    from logloss.stats.verdicts import only_combinations

    return " ".join([_rows_and_adjustment(comparison), *only_combinations(comparison.by)])


def _rows_and_adjustment(comparison: "Comparison") -> str:
    scope = count(comparison.rows, "row")
    scope += f" in {count(comparison.clusters, 'cluster')}" if comparison.clusters else ""
    scope += f"; {count(comparison.dropped, 'row')} with missing values dropped" if comparison.dropped else ""
    over = "all pairs" if comparison.reference is None else "the models"
    if len(comparison.models) > 2:
        in_groups = ", and in groups over all groups too" * bool(comparison.groups)
        return f"{scope}. The p-values are Holm-adjusted over {over}{in_groups}."
    return f"{scope}." + " The groups' p-values are Holm-adjusted." * bool(comparison.groups)


def _calibration(calibration: "Calibration") -> RenderableType:
    parts = ("log_loss", "miscalibration", "noise_floor", "discrimination", "uncertainty")
    figures = [(name.replace("_", " "), number(getattr(calibration, name), 4)) for name in parts]
    if calibration.positive is not None:
        rates = f"{number(calibration.predicted, 4)} predicted, {number(calibration.observed, 4)} observed"
        figures.append((f"rate of {label(calibration.positive)}", rates))
    method = calibration.method + f", which is off by at most {calibration.error:.1g}" * bool(calibration.error)
    dropped = f"; {count(calibration.dropped, 'row')} with missing values dropped" * bool(calibration.dropped)
    figures.append(("temperature", number(calibration.temperature, 4)))
    if calibration.positive is not None:
        figures.append(("bias", f"{calibration.positive_bias:+.3f}, added to the log-odds after the temperature"))
    if calibration.floor:
        figures.append(("floor", f"{calibration.floor:.2g} of a row's greatest probability"))
    figures.append(("method", method))
    largest = sorted(calibration.bias, key=lambda name: -abs(calibration.bias[name]))[:SHOWN]
    shown = [name for name in largest if len(calibration.bias) <= SHOWN or abs(calibration.bias[name]) >= 0.0005]
    biases = table(
        [_heading("class", len(shown), len(calibration.bias)), "bias"],
        ([label(name), f"{calibration.bias[name]:+.3f}"] for name in shown),
    )
    return stacked(
        _columns(calibration.columns),
        text(calibration.verdict, "bold"),
        facts([*figures, ("rows", f"{calibration.rows:,}{dropped}")]),
        biases if calibration.of_likeliest_class and shown else None,
    )


def _explanation(explanation: "Explanation") -> RenderableType:
    return stacked(
        _columns(explanation.columns),
        *(dataclasses.replace(step, title=f"{n}. {step.title}") for n, step in enumerate(explanation.steps, 1)),
        _notes(explanation.findings),
        text(explanation.verdict, "bold") if explanation.verdict else None,
        *(match for match in explanation.matches if match.causes),
    )


def _step(step: "Step") -> RenderableType:
    return titled(
        step.title, indented(text(step.text)), *([indented(table(step.header, step.rows))] if step.rows else [])
    )


def _match(match: "Match") -> RenderableType:
    lines = (match.message, safe(match.call or match.fix, 400), f"= {match.value!r}")
    return titled(" + ".join(match.causes) or "no difference", *(indented(text(line)) for line in lines))


_LAYOUTS: Mapping[str, Callable[[Any], RenderableType]] = {
    "Summary": _summary,
    "Comparison": _comparison,
    "Calibration": _calibration,
    "Explanation": _explanation,
    "Step": _step,
    "Match": _match,
}


def _notes(findings: Sequence[Finding]) -> RenderableType | None:
    return facts(("note", str(finding)) for finding in findings) if findings else None


def _columns(columns: Mapping[str, Any] | None) -> RenderableType | None:
    return facts(spell_columns(columns)) if columns else None


def spell_columns(columns: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each role, with its columns and their classes as text."""

    def spelt(chosen: Any) -> str:
        if isinstance(chosen, Mapping):
            return _first_few([f"{label(column)} = {spelt(meaning)}" for column, meaning in chosen.items()])
        return _first_few(list(map(label, chosen))) if isinstance(chosen, list | tuple) else label(chosen)

    return [(safe(role, 60), spelt(chosen)) for role, chosen in columns.items()]


def _first_few(texts: list[str]) -> str:
    return ", ".join(texts[:SHOWN]) + f" and {len(texts) - SHOWN:,} more" * (len(texts) > SHOWN)


def _heading(name: str, listed: int, total: int) -> str:
    return name if total <= listed else f"{name} (worst {listed} of {total:,})"
