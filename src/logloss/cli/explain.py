"""`logloss explain`."""

import dataclasses
from typing import Annotated, Any

import typer

from logloss.cli.flags import Files, Json, as_flags, with_shared_flags
from logloss.cli.output import print_result
from logloss.cli.progress import progress_bar


@with_shared_flags
def explain(
    files: Files,
    *,
    expected: Annotated[str | None, typer.Option(metavar="NUMBER", help="Another number, to find its cause.")] = None,
    json: Json = False,
    **keywords: Any,
) -> None:
    """Say why another number differs.

    It shows the working of the log loss too, and what looks wrong.

    \b
    Examples:
      logloss explain predictions.csv
      logloss explain predictions.csv --expected 0.31840
    """
    from logloss.api.tables import explain_table

    with progress_bar() as progress:
        explanation = explain_table(files, expected=expected, progress=progress, **keywords)
    matches = tuple(
        dataclasses.replace(match, fix=as_flags(match.fix), call=match.call if json or not match.fix else "")
        for match in explanation.matches
    )
    print_result(dataclasses.replace(explanation, matches=matches), as_json=json)
