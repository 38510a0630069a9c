"""Results go to standard output, and messages to standard error."""

import contextlib
import dataclasses
import json
import sys
from typing import Any

import typer

from logloss.cli.flags import as_flags
from logloss.cli.process import CLOSED_PIPE
from logloss.core.errors import InputError
from logloss.core.phrases import safe

PIPED_WIDTH = 200  # so that a log or a file gets whole lines


def print_result(record: Any, *, as_json: bool, more_json: dict[str, Any] | None = None) -> None:
    """Any of the package's records, with the fixes in its notes spelt as flags."""
    for name in ("notes", "findings"):
        if findings := getattr(record, name, None):
            respelt = tuple(dataclasses.replace(finding, fix=as_flags(finding.fix)) for finding in findings)
            record = dataclasses.replace(record, **{name: respelt})
    try:
        text = json.dumps(record.to_dict() | (more_json or {}), allow_nan=False) if as_json else _rendered(record)
        _write(text, sys.stdout)
    except BrokenPipeError:
        raise typer.Exit(CLOSED_PIPE) from None
    except OSError as error:
        raise InputError(f"The result cannot be written: {error.strerror}.") from None


def _rendered(record: Any) -> str:
    from rich.console import Console

    console = Console(width=None if sys.stdout.isatty() else PIPED_WIDTH)
    with console.capture() as capture:
        console.print(record)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def print_error(error: InputError) -> None:
    print_message(f"Error: {dataclasses.replace(error, fix=as_flags(error.fix))}")


def print_message(text: str) -> None:
    with contextlib.suppress(OSError):  # The exit status must stay right when nobody can be told why.
        _write(safe(text), sys.stderr)


def _write(text: str, stream: Any) -> None:
    """Flushes, and escapes what the stream's encoding lacks."""
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
