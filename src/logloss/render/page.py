"""The report as one HTML page that needs no network and no script."""

import functools
import io
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

from logloss.core import phrases
from logloss.render import plots
from logloss.render.text import spell_columns, spell_scope
from logloss.stats.contrasts import Segment
from logloss.stats.groups import SHOWN, SHOWN_IN_ORDER, shown
from logloss.stats.report import Report
from logloss.stats.verdicts import joined

_PLOT_WIDTH = 5.0  # This many inches are still legible when a phone shrinks them.
_WIDE_PLOT = 10.5
_STYLE = {
    "date.converter": "concise",
    "svg.fonttype": "none",
    "svg.hashsalt": "logloss",
    "font.family": "sans-serif",
    "font.size": 11,
}
_MOST_OVERLAID = 3  # More models than this hide each other in one plot.


def render_page(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("logloss.render", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    spelt = ("count", "label", "number", "percent", "share", "span")
    environment.filters |= {name: getattr(phrases, name) for name in spelt}
    environment.filters |= {"p": phrases.p_text, "printable": phrases.safe, "spelt": spell_columns, "shown": shown}
    environment.filters |= {"scope": spell_scope, "joined": joined, "tone": plots.tone, "axis": _axis}
    environment.filters["label"] = lambda key: report.labels.get(key) or phrases.label(key)
    environment.filters |= {"change": _change, "changes": _changes}
    return environment.get_template("page.html").render(
        report=report,
        plots=_drawings(report),
        tones=plots.TONES,
        most=SHOWN,
        most_in_order=SHOWN_IN_ORDER,
        undefined_loss=math.nan,
    )


def _drawings(report: Report) -> dict[str, Any]:
    best, contrasts = report.best, report.contrasts
    anchor = None if contrasts is None else contrasts.names[contrasts.anchor]
    models = report.models
    if len(models) > _MOST_OVERLAID:
        rival = next(model for model in models if model.name != anchor)
        models = [model for model in models if model.name in (anchor, rival.name)]
    summaries, lane = {model.name: model.summary for model in models}, 0.16 + 0.1 * len(models)
    curves = {model.name: model.calibration for model in models if not isinstance(model.calibration, str)}
    trend = functools.partial(plots.plot_trend, anchor=anchor)
    drawings: dict[str, Any] = {"trends": {name: _svg(trend, own, 2.9) for name, own in report.trends.items()}}
    if len(report.trends) == 1:
        drawings["wide_trend"] = _svg(trend, next(iter(report.trends.values())), 3.2, _WIDE_PLOT)
    if contrasts:
        drawings["lead"] = _svg(
            plots.plot_contrasts, contrasts.segment(None).contrasts, 0.7 + 0.36 * len(report.models)
        )
    else:
        drawings["lead"] = _svg(plots.plot_loss, summaries, 1.5)
        if best.by and not report.trends:
            drawings["groups"] = _svg(plots.plot_by_group, summaries, 1.1 + lane * min(len(best.groups), SHOWN))
    if curves:
        drawings["reliability"] = _svg(plots.plot_reliability, curves, 4.0)
    if best.by_class:
        drawings["classes"] = _svg(plots.plot_by_class, summaries, 1.1 + lane * min(len(best.by_class), SHOWN))
    return drawings


def _svg(plot: Callable[..., Any], results: Any, height: float, width: float = _PLOT_WIDTH) -> Markup:
    text = io.StringIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently|constrained_layout")  # The browser sets the text.
        figure = Figure((width, height), layout="constrained")
        plot(results, figure.add_subplot())
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Markup("<svg" + text.getvalue().partition("<svg")[2])  # Matplotlib has escaped the text in it.


def _change(share: float) -> str:
    return phrases.share(share, 2, "+").replace("-", "\N{MINUS SIGN}")


def _changes(interval: tuple[float, float]) -> str:
    return "undefined" if math.isnan(interval[0]) else " to ".join(map(_change, interval))


def _axis(segments: Sequence[Segment]) -> Callable[[float], str]:
    """From a relative difference to its place in a table's cell, with 0 in the middle. Wide intervals may run off."""
    contrasts = [contrast for segment in segments for contrast in segment.contrasts]
    figures = np.nan_to_num([(own.standing.relative, *own.relative_interval) for own in contrasts], posinf=0, neginf=0)
    reach = 2 * np.abs(figures[:, 0]).max() or 1.0
    reach = np.clip(np.abs(figures).max(), reach / 20, reach)
    return lambda share: f"{np.interp(share, [-reach, reach], [2, 98]):.1f}%"
