"""The bytes of one file, which can be read more than once."""

import io
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pyarrow as pa

from logloss.core.errors import InputError
from logloss.sources.files.database import Database
from logloss.sources.files.paths import STANDARD_INPUT

Compression = Literal["gzip", "zstd"] | None

_COMPRESSIONS: dict[bytes, Compression] = {b"\x1f\x8b": "gzip", b"(\xb5/\xfd": "zstd", b"P*M\x18": "zstd"}


@dataclass(frozen=True)
class File:
    """`name` is what the user calls it, and `path` is where its bytes are, which may be a scratch copy."""

    name: str
    path: Path
    compression: Compression = None
    encoding: str | None = None

    def chunks(self, size: int) -> Iterator[tuple[bytes, float]]:
        """The bytes, unpacked and in UTF-8, each time with the share of the file that has been read.

        Arrow verifies the checksum of a compressed file, and notices if it is cut short.
        """
        total = max(1, self.path.stat().st_size)
        with self.path.open("rb") as raw:
            stream = pa.input_stream(raw, compression=self.compression) if self.compression else raw
            try:
                text = io.TextIOWrapper(stream, self.encoding, newline="") if self.encoding else None
            except LookupError:
                raise InputError(f"There is no text encoding called {self.encoding!r}.") from None
            while chunk := text.read(size).encode() if text else stream.read(size):
                yield chunk, raw.tell() / total

    def head(self, size: int) -> bytes:
        return next(self.chunks(size), (b"", 0))[0]


def fetch(name: str, database: Database) -> File:
    """A pipe can be read only once, so it is copied to the scratch folder first."""
    path = Path(name)
    if name == STANDARD_INPUT or not path.is_file():
        path = database.scratch_file()
        with path.open("wb") as copy:
            if name == STANDARD_INPUT:
                name = "standard input"
                shutil.copyfileobj(sys.stdin.buffer, copy)
            else:
                with open(name, "rb") as original:
                    shutil.copyfileobj(original, copy)
    magic = File(name, path).head(4)
    return File(name, path, next((kind for start, kind in _COMPRESSIONS.items() if magic.startswith(start)), None))
