"""Turn what a user types into files that can be read more than once."""

import glob
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pyarrow as pa

from logloss.core.errors import InputError
from logloss.sources.files.database import Database, literal

STANDARD_INPUT = "-"
MAGIC_BYTES = 8
_MARKER = re.compile(r"_(SUCCESS|metadata|common_metadata|(started|committed)_.*)")

Compression = Literal["gzip", "zstd"] | None


@dataclass(frozen=True)
class File:
    name: str  # as the user knows it
    path: Path  # where its bytes are, which may be a scratch copy
    compression: Compression = None

    def open(self) -> pa.NativeFile:
        """The bytes, decompressed."""
        return pa.input_stream(self.path.open("rb"), compression=self.compression)

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return bytes(stream.read(size))

    @property
    def sql(self) -> str:
        """The path for DuckDB, which takes every path as a pattern."""
        return literal(glob.escape(str(self.path.absolute())))

    @property
    def sql_options(self) -> str:
        # Left on, a folder named like `label=1` would overwrite the column of that name.
        return f"compression = '{self.compression or 'none'}', hive_partitioning = false"


def expand(pattern: str | os.PathLike[str]) -> list[str]:
    """The files that a path, a pattern or a folder of parts stands for, in order of name."""
    name = os.path.expanduser(pattern)
    if os.path.isdir(name):
        parts = _files_matching(os.path.join(glob.escape(name), "**", "*"))
        if parts and all(os.path.basename(part).startswith("part") for part in parts):  # unlike a Delta table's log
            return parts
        raise InputError(
            f"{name} is a folder, but not of parts alone. Name its files, as in '{os.path.join(name, '*.csv')}'."
        )
    if name == STANDARD_INPUT or os.path.exists(name):
        return [name]
    if matches := _files_matching(name):
        return matches
    if "://" in name:
        raise InputError(f"{name} is not a local file.", "Download it, or pipe it to standard input.")
    raise InputError(f"No file matches {name}." if glob.escape(name) != name else f"There is no file {name}.")


def _files_matching(pattern: str) -> list[str]:
    """Without what Spark and Dask write beside the data: markers, metadata, unfinished work and empty parts."""

    def is_data(path: Path) -> bool:
        is_empty_part = path.name.startswith("part") and path.is_file() and path.stat().st_size == 0
        is_unfinished = "_temporary" in path.parts and "_temporary" not in pattern
        return not (path.is_dir() or is_empty_part or is_unfinished or _MARKER.fullmatch(path.name))

    return sorted(match for match in glob.glob(pattern, recursive=True) if is_data(Path(match)))


def fetch(name: str, database: Database) -> File:
    """A pipe can be read only once, so it is copied to the scratch folder first."""
    path = Path(name)
    if name == STANDARD_INPUT or not path.is_file() or _misleads_duckdb(path):
        path = database.scratch_file()
        with path.open("wb") as copy:
            if name == STANDARD_INPUT:
                name = "standard input"
                shutil.copyfileobj(sys.stdin.buffer, copy)
            else:
                with open(name, "rb") as original:
                    shutil.copyfileobj(original, copy)
    magic = File(name, path).head(MAGIC_BYTES)
    compression: Compression = "gzip" if magic[:2] == b"\x1f\x8b" else "zstd" if magic[:4] == b"(\xb5/\xfd" else None
    return File(name, path, compression)


def _misleads_duckdb(path: Path) -> bool:
    """DuckDB takes only Unicode paths, and splits a pattern at backslashes on every system."""
    text = path.absolute().as_posix()
    return "\\" in text or text.encode(errors="replace").decode() != text
