"""`logloss compare`."""

from typing import Annotated, Any

import typer

from logloss.cli.flags import Json, with_shared_flags
from logloss.cli.output import Csv, check_one_form, print_message, print_result
from logloss.cli.process import GateFailed
from logloss.cli.progress import progress_bar
from logloss.core.errors import InputError

ModelFiles = Annotated[
    list[str], typer.Argument(metavar="FILE", help="A file for each model, or one that holds them all.")
]
Models = Annotated[
    list[str] | None, typer.Option("--model", metavar="COLS", help="One model's probabilities. Repeat it for each.")
]
Reference = Annotated[
    str | None, typer.Option(metavar="NAME", help="The model to set the others against, such as the one in use.")
]


@with_shared_flags
def compare(
    files: ModelFiles,
    *,
    models: Models = None,
    reference: Reference = None,
    divergence: Annotated[
        bool, typer.Option("--divergence", help="Also give each model's KL divergence from the reference.")
    ] = False,
    fail_if_worse: Annotated[
        bool, typer.Option("--fail-if-worse", help="Exit with 1 if a model is worse than the reference, beyond noise.")
    ] = False,
    margin: Annotated[
        str | None, typer.Option(metavar="X", help="How much worse is still fine: a loss, or a share such as 0.5%.")
    ] = None,
    json: Json = False,
    csv: Csv = False,
    **keywords: Any,
) -> None:
    """Say which model is better, and where it is worse.

    Give a file for each model, joined on --id or else by position, or one file that holds them all.

    \b
    Examples:
      logloss compare old.csv new.csv --id id
      logloss compare scores.parquet --model 'old_*' --model 'new_*' --by country
      logloss compare old.csv new.csv --reference old --fail-if-worse --margin 0.5%
    """
    from logloss.api.tables import compare_table
    from logloss.stats.gate import Gate
    from logloss.stats.margins import Margin

    check_one_form(json, csv)
    if fail_if_worse and reference is None:
        raise InputError("--fail-if-worse needs a model to be worse than.", "Name it with --reference.")
    if margin is not None and not fail_if_worse:
        raise InputError("--margin belongs to the gate.", "Add --fail-if-worse.")
    allowed = Margin.of(0 if margin is None else margin)
    with progress_bar() as progress:
        comparison = compare_table(
            *files, models=models or None, reference=reference, divergence=divergence, progress=progress, **keywords
        )
    if not fail_if_worse:
        print_result(comparison, as_json=json, as_csv=csv)
        return
    gate = Gate.of(comparison, allowed)
    print_result(comparison, as_json=json, as_csv=csv, more_json={"gate": gate.to_dict()})
    if not gate.passed:
        raise GateFailed(str(gate))
    print_message(f"Passed: {gate}")
