"""`logloss report`."""

from typing import Annotated, Any

import typer

from logloss.cli.compare import ModelFiles, Models, Reference
from logloss.cli.flags import with_shared_flags
from logloss.cli.output import print_result
from logloss.cli.progress import progress_bar


@with_shared_flags
def report(
    files: ModelFiles,
    *,
    output: Annotated[str, typer.Option("--output", "-o", metavar="OUT", help="The file to write.")] = "report.html",
    models: Models = None,
    reference: Reference = None,
    **keywords: Any,
) -> None:
    """Write one HTML page on one model or several.

    It has the verdict, the differences overall and by group, the findings and the reliability diagram.

    \b
    Examples:
      logloss report predictions.csv --by day --every week
      logloss report old.csv new.csv --reference old --by country -o review.html
    """
    from logloss.api.report import write_report
    from logloss.render.widgets import text

    with progress_bar() as progress:
        verdict = write_report(
            *files, output=output, models=models or None, reference=reference, progress=progress, **keywords
        )
    print_result(text(f"{verdict}\nWrote {output}"), as_json=False)
