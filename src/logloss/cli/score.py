"""`logloss score`."""

import math
from typing import Annotated, Any

import typer

from logloss.cli.flags import Files, Json, with_shared_flags
from logloss.cli.output import Csv, check_one_form, print_result
from logloss.cli.process import GateFailed
from logloss.cli.progress import progress_bar
from logloss.core.errors import InputError


@with_shared_flags
def score(
    files: Files,
    *,
    json: Json = False,
    csv: Csv = False,
    fail_above: Annotated[
        float | None, typer.Option(metavar="X", help="Exit with 1 if the log loss exceeds X.")
    ] = None,
    rows: Annotated[str | None, typer.Option(metavar="OUT", help="Write each row's loss to CSV or Parquet.")] = None,
    **keywords: Any,
) -> None:
    """Give the log loss, its interval and its baseline.

    It is also given by class and by group, with any findings. The columns that were read are printed.

    \b
    Examples:
      logloss score predictions.csv
      logloss score 'parts/*.parquet' --truth clicked --proba p_click --by day --every week
      logloss score submission.csv --truth-file solution.csv --id id --fail-above 0.45
    """
    from logloss.api.tables import evaluate_table

    check_one_form(json, csv)
    if fail_above is not None and math.isnan(fail_above):
        raise InputError("--fail-above needs a number.")
    with progress_bar() as progress:
        summary = evaluate_table(files, rows=rows, progress=progress, **keywords)
    print_result(summary, as_json=json, as_csv=csv)
    if fail_above is not None and not summary.log_loss <= fail_above:  # an undefined loss fails too
        raise GateFailed(f"the log loss is {summary.log_loss}, and the limit is {fail_above}.")
