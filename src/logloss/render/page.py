"""The report as one HTML page that needs no network and no script."""

import io
import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import jinja2
from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

from logloss.core import phrases
from logloss.render import plots
from logloss.render.text import spell_columns
from logloss.stats.groups import SHOWN, shown
from logloss.stats.report import Report

_PLOT_WIDTH = 5.0  # inches; still legible when a phone shrinks it
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "logloss", "font.family": "sans-serif", "font.size": 10.5}


def render_page(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("logloss.render", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(phrases, name) for name in ("count", "label", "number", "percent", "span")}
    environment.filters |= {"p": phrases.p_text, "printable": phrases.safe, "spelt": spell_columns, "shown": shown}
    summaries = {model.name: model.summary for model in report.models}
    curves = {model.name: model.calibration for model in report.models if not isinstance(model.calibration, str)}
    best, lane = report.models[0].summary, 0.16 + 0.1 * min(len(summaries), 6)
    drawings = {
        "loss": _svg(plots.plot_loss, summaries, 1.1 + 0.4 * len(summaries)),
        "reliability": _svg(plots.plot_reliability, curves, 4.4) if curves else "",
        "classes": _svg(plots.plot_by_class, summaries, 1.1 + lane * min(len(best.by_class), SHOWN)),
        "groups": _svg(plots.plot_by_group, summaries, 1.1 + lane * min(len(best.groups), SHOWN)) if best.by else "",
    }
    return environment.get_template("page.html").render(
        report=report, best=best, plots=drawings, most=SHOWN, undefined_loss=math.nan
    )


def _svg(plot: Callable[..., Any], results: Mapping[Any, Any], height: float) -> Markup:
    text = io.StringIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently|constrained_layout")  # the browser sets the text
        figure = Figure((_PLOT_WIDTH, height), layout="constrained")
        plot(results, figure.add_subplot())
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Markup("<svg" + text.getvalue().partition("<svg")[2])  # Matplotlib has escaped the text in it
