"""`logloss compare`."""

from typing import Annotated, Any

import typer

from logloss.cli.flags import Json, with_shared_flags
from logloss.cli.output import print_result
from logloss.cli.progress import progress_bar

ModelFiles = Annotated[
    list[str], typer.Argument(metavar="FILE", help="A file for each model, or one that holds them all.")
]
Models = Annotated[
    list[str] | None, typer.Option("--model", metavar="COLS", help="One model's probabilities. Repeat it for each.")
]


@with_shared_flags
def compare(files: ModelFiles, *, models: Models = None, json: Json = False, **keywords: Any) -> None:
    """Rank models on the same rows, and say whether their differences could be noise.

    Files are joined on --id, or else by position.
    """
    from logloss.api.tables import compare_table

    with progress_bar() as progress:
        comparison = compare_table(*files, models=models or None, progress=progress, **keywords)
    print_result(comparison, as_json=json)
