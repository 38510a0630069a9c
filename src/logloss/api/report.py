"""The HTML report on files and data frames."""

import os
from typing import Any, Unpack

from logloss.api.reading import Models, TableOptions, comparing, open_source, with_source
from logloss.core.class_rules import positive_class
from logloss.core.errors import InputError
from logloss.core.extras import require
from logloss.scoring.accumulator import State
from logloss.scoring.driver import run
from logloss.sources.files.export import replacing
from logloss.sources.tables.source import TableSource
from logloss.sources.tables.table import paths_in
from logloss.stats.baseline import AgainstBaseline
from logloss.stats.calibration import calibrating
from logloss.stats.costliest import Costliest
from logloss.stats.report import ModelReport, Report


def write_report(
    *sources: Any,
    output: str | os.PathLike[str],
    models: Models | None = None,
    reference: str | None = None,
    **keywords: Unpack[TableOptions],
) -> str:
    """Write a report on one model or several, and return its verdict. Needs the `report` extra.

    Args:
        sources, models, reference, keywords: As in `compare_table`.
        output: The HTML file to write. It appears whole or not at all.

    Examples:
        >>> table = {"label": [1, 0] * 20, "p": [0.9, 0.2, 0.7, 0.1] * 10}
        >>> logloss.write_report(table, output="report.html").partition(":")[0]
        'p beats the baseline by 71.5%'
    """
    require("report")
    from logloss.render.page import render_page

    with replacing(output, paths_in([*sources, keywords.get("truth_file")])) as draft:
        with open_source(sources, keywords, models) as (tables, options):
            accumulators = comparing(tables, reference, summaries=True), calibrating(tables, bounded=True), Costliest
            report = _report(run(tables, options, *accumulators, AgainstBaseline), tables, keywords.get("every"))
        draft.write_text(render_page(report), encoding="utf-8", errors="backslashreplace")
    return report.verdict


def _report(state: State, tables: TableSource, every: str | None) -> Report:
    spec, ((summaries, comparison), calibrations, costliest, lead) = state.spec, state.results()
    models = [
        ModelReport(
            name,
            with_source(summaries[model], tables, spec, model),
            parts.problem if isinstance(parts := calibrations[model], InputError) else parts,
            [
                ({"id": row.identity} if row.identity else tables.place_of(row.position)) | row.details
                for row in costliest[model]
            ],
        )
        for model, name in enumerate(spec.models)
    ]
    pairs = {tuple(classes.names) for classes in spec.classes}
    is_binary = len(pairs) == 1 and len(spec.classes[0].labels) == 2 and not spec.options.get("multilabel")
    return Report(
        [table.given or table.name for table in tables.tables],
        sorted(models, key=lambda model: model.summary.log_loss),
        comparison and with_source(comparison, tables, spec, None),
        spec.classes[0].names[positive_class(spec.classes[0])] if is_binary else None,
        bool(spec.options.get("multilabel")),
        every,
        lead,
    )
