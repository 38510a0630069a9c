"""The commands."""

from collections.abc import Sequence
from typing import Annotated

import typer

from logloss.cli.calibration import calibration
from logloss.cli.compare import compare
from logloss.cli.explain import explain
from logloss.cli.help import GroupedCommand
from logloss.cli.output import print_error, print_message
from logloss.cli.process import BAD_INPUT, CLOSED_PIPE, GATE_FAILED, GateFailed
from logloss.cli.report import report
from logloss.cli.score import score
from logloss.core.errors import InputError
from logloss.core.phrases import without_passwords

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (score, explain, compare, calibration, report):
    app.command(cls=GroupedCommand, no_args_is_help=True)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"logloss {version('logloss')}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
def logloss(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """The log loss of predicted probabilities.

    Exit status: 0 done, 1 the gate failed, 2 bad input or usage.
    """


def run(arguments: Sequence[str]) -> int:
    """Run a command in this process, and return its exit status."""
    try:
        # Typer would quote an address that stands where the command should.
        app([*map(without_passwords, arguments[:1]), *arguments[1:]], prog_name="logloss")
    except InputError as error:
        print_error(error)
        return BAD_INPUT
    except GateFailed as failure:
        print_message(f"Failed: {failure}")
        return GATE_FAILED
    except OSError as error:
        print_message(f"Error: {error}.")
        return BAD_INPUT
    except SystemExit as end:
        if end.code == GATE_FAILED:  # Typer and Rich exit so when a pipe closes or they give up.
            return CLOSED_PIPE if isinstance(end.__context__, BrokenPipeError) else BAD_INPUT
        return int(end.code or 0)
    return 0
