"""Results go to standard output, and messages to standard error."""

import contextlib
import dataclasses
import io
import json
import sys
from typing import Annotated, Any

import typer

from logloss.cli.flags import as_flags
from logloss.cli.process import CLOSED_PIPE
from logloss.core.errors import InputError
from logloss.core.phrases import safe, without_passwords

PIPED_WIDTH = 200  # so that a log or a file gets whole lines


Csv = Annotated[bool, typer.Option("--csv", help="Print CSV: a row for each group and model.")]


def check_one_form(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise InputError("The result is printed in one form.", "Pass only one of --json and --csv.")


def print_result(record: Any, *, as_json: bool, as_csv: bool = False, more_json: dict[str, Any] | None = None) -> None:
    """Any of the package's records, with the fixes in its notes spelt as flags."""
    for name in ("notes", "findings"):
        if findings := getattr(record, name, None):
            respelt = tuple(dataclasses.replace(finding, fix=as_flags(finding.fix)) for finding in findings)
            record = dataclasses.replace(record, **{name: respelt})
    if as_json:
        text = json.dumps(record.to_dict() | (more_json or {}), allow_nan=False)
    else:
        text = _as_csv(record) if as_csv else _rendered(record)
    try:
        _write(text, sys.stdout)
    except BrokenPipeError:
        raise typer.Exit(CLOSED_PIPE) from None
    except OSError as error:
        raise InputError(f"The result cannot be written: {error.strerror}.") from None
    for note in record.notes if as_csv else ():  # A table has no place for them.
        print_message(f"Note: {note}")


def _as_csv(record: Any) -> str:
    """An undefined figure is an empty cell. Users' text can steer neither a spreadsheet nor a terminal."""
    import pyarrow as pa
    import pyarrow.csv

    from logloss.sources.files.export import as_plain_text

    table, sink = record.to_arrow(), io.BytesIO()
    columns = [
        pa.array(column.to_numpy(), from_pandas=True) if pa.types.is_floating(column.type) else column.combine_chunks()
        for column in table.columns
    ]
    pyarrow.csv.write_csv(as_plain_text(pa.record_batch(columns, table.column_names)), sink)
    text = sink.getvalue().decode().removesuffix("\n")
    return safe(text) if sys.stdout.isatty() else text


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
        _write(safe(without_passwords(text)), sys.stderr)


def _write(text: str, stream: Any) -> None:
    """Flushes, and escapes what the stream's encoding lacks."""
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
