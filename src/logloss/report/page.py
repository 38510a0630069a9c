"""Write the report as one HTML file that needs no network and no script."""

import io
import math
import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Unpack

import jinja2
from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

from logloss.analysis.comparison import shown_p
from logloss.api.reading import Models, TableOptions, open_survey
from logloss.core.phrases import count
from logloss.report import plots
from logloss.report.contents import Contents, gathered
from logloss.sources.files.export import replacing
from logloss.sources.tables.table import paths_in
from logloss.summary import display
from logloss.summary.records import SHOWN, spelt_columns

_PLOT_WIDTH = 5.0  # inches; still legible when a phone shrinks it
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "logloss", "font.family": "sans-serif", "font.size": 10.5}


def write_report(
    *sources: Any,
    output: str | os.PathLike[str],
    models: Models | None = None,
    **keywords: Unpack[TableOptions],
) -> str:
    """Write a report on one model or several, and return its verdict. The file appears whole or not at all.

    `sources`, `models` and the keywords are as in `compare_table`; `by` adds the loss by segment.
    """
    with replacing(output, paths_in([*sources, keywords.get("truth_file")])) as draft:
        with open_survey(sources, keywords, models) as survey:
            contents = gathered(survey)
        draft.write_text(rendered(contents), encoding="utf-8", errors="backslashreplace")
    return contents.verdict


def rendered(contents: Contents) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("logloss.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(display, name) for name in ("label", "number", "percent", "span")}
    environment.filters |= {"count": count, "p": shown_p, "printable": display.safe, "spelt": spelt_columns}
    summaries = {model.name: model.summary for model in contents.models}
    curves = {model.name: model.calibration for model in contents.models if not isinstance(model.calibration, str)}
    best, lane = contents.models[0].summary, 0.16 + 0.1 * min(len(summaries), 6)
    drawings = {
        "loss": _svg(plots.plot_loss, summaries, 1.1 + 0.4 * len(summaries)),
        "reliability": _svg(plots.plot_reliability, curves, 4.4) if curves else "",
        "classes": _svg(plots.plot_by_class, summaries, 1.1 + lane * min(len(best.by_class), SHOWN)),
        "groups": _svg(plots.plot_by_group, summaries, 1.1 + lane * min(len(best.groups), SHOWN)) if best.by else "",
    }
    return environment.get_template("page.html").render(
        report=contents, best=best, plots=drawings, most=SHOWN, undefined_loss=math.nan
    )


def _svg(plot: Callable[..., Any], results: Mapping[str, Any], height: float) -> Markup:
    text = io.StringIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently|constrained_layout")  # the browser sets the text
        figure = Figure((_PLOT_WIDTH, height), layout="constrained")
        plot(results, figure.add_subplot())
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Markup("<svg" + text.getvalue().partition("<svg")[2])  # Matplotlib has escaped the text in it
