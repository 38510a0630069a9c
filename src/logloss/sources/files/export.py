"""Write a table to CSV or Parquet, whole or not at all."""

import contextlib
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from logloss.core.errors import InputError

_FORMULA = r"^([-+=@\t\r])"
_NUMBER = r"^[-+][0-9.,]+([eE][-+]?[0-9]+)?$"  # a sign alone does no harm


@contextlib.contextmanager
def replacing(target: str | os.PathLike[str], inputs: Iterable[str]) -> Iterator[Path]:
    """A path to write to, which becomes `target` if the block ends well and vanishes otherwise."""
    path = Path(target).expanduser().resolve()
    if path.exists() and not path.is_file():
        raise InputError(f"{target} is not a regular file, so it cannot be written.")
    if path.exists() and any(_is_same_file(path, name) for name in inputs):
        raise InputError(f"{target} is one of the inputs.", "Write to another file.")
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        draft.touch()
        yield draft
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{target} cannot be written: {error.strerror or error}.") from None
    finally:
        draft.unlink(missing_ok=True)


def _is_same_file(path: Path, name: str) -> bool:
    with contextlib.suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(0) if name == "-" else os.stat(name))
    return False


@contextlib.contextmanager
def table_writer(target: str | os.PathLike[str], inputs: Iterable[str]) -> Iterator[Callable[[pa.RecordBatch], None]]:
    """A function that appends a batch to `target`, whose ending gives the format."""
    suffix = Path(target).suffix.lower()
    if suffix not in (".csv", ".parquet", ".pq"):
        raise InputError(f"The name {target} does not tell the format.", "End it with .csv or .parquet.")
    with replacing(target, inputs) as draft, draft.open("wb") as sink, contextlib.ExitStack() as stack:
        writer = None

        def append(batch: pa.RecordBatch) -> None:
            nonlocal writer
            columns = [c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in batch.columns]
            batch = pa.record_batch(columns, batch.schema.names)
            if suffix == ".csv":
                batch = as_plain_text(batch)
            if writer is None:
                kind = pyarrow.csv.CSVWriter if suffix == ".csv" else pyarrow.parquet.ParquetWriter
                writer = stack.enter_context(kind(sink, batch.schema))
            writer.write_batch(batch)

        yield append


def as_plain_text(batch: pa.RecordBatch) -> pa.RecordBatch:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""

    def defused(column: pa.Array) -> pa.Array:
        if not pa.types.is_string(column.type):
            return column
        quoted = pc.replace_substring_regex(column, _FORMULA, r"'\1")
        return pc.if_else(pc.match_substring_regex(column, _NUMBER), column, quoted)

    return pa.record_batch(list(map(defused, batch.columns)), defused(pa.array(batch.schema.names)).to_pylist())
