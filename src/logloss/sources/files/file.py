"""The bytes of one file, which can be read more than once."""

import contextlib
import io
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

import pyarrow as pa

from logloss.core.errors import InputError
from logloss.sources.files.addresses import redacted, scheme_of
from logloss.sources.files.database import Database
from logloss.sources.files.paths import STANDARD_INPUT

if TYPE_CHECKING:
    from logloss.sources.files.remote import RemoteFile

Compression = Literal["gzip", "zstd"] | None

_COMPRESSIONS: dict[bytes, Compression] = {b"\x1f\x8b": "gzip", b"(\xb5/\xfd": "zstd", b"P*M\x18": "zstd"}
_SMALL_OBJECT = 1 << 20  # Up to this size, one request for all the bytes is quicker than several for some.


@dataclass(frozen=True)
class File:
    """`name` is what the user calls it, and `path` is where its bytes are, which may be a scratch copy.

    A `remote` file is read from its store, and has no bytes at `path` until `on_disk` puts them there.
    """

    name: str
    path: Path
    compression: Compression = None
    encoding: str | None = None
    remote: "RemoteFile | None" = None

    @property
    def size(self) -> int:
        return self.remote.size if self.remote else self.path.stat().st_size

    def open(self, buffer_size: int = 1 << 16) -> BinaryIO:
        """The bytes as they are stored."""
        return self.remote.open(buffer_size) if self.remote else self.path.open("rb")

    def on_disk(self) -> "File":
        """The file, for a library that takes only a local path."""
        if self.remote:
            self.remote.download(str(self.path))
        return replace(self, remote=None)

    def chunks(self, size: int) -> Iterator[tuple[bytes, float]]:
        """The bytes, unpacked and in UTF-8, each time with the share of the file that has been read.

        Arrow verifies the checksum of a compressed file, and notices if it is cut short.
        """
        total = max(1, self.size)
        with self.open(max(size, 1 << 16)) as raw:
            stream = pa.input_stream(raw, compression=self.compression) if self.compression else raw
            try:
                text = io.TextIOWrapper(stream, self.encoding, newline="") if self.encoding else None
            except LookupError:
                raise InputError(f"There is no text encoding called {self.encoding!r}.") from None
            is_plain = not (self.compression or self.remote)
            while (
                chunk := text.read(size).encode()
                if text
                else stream.read(_to_line_end(raw, size) if is_plain else size)
            ):
                yield chunk, raw.tell() / total

    def head(self, size: int) -> bytes:
        return next(self.chunks(size), (b"", 0))[0][:size]


def _to_line_end(stream: BinaryIO, size: int) -> int:
    """A little more than `size`, if that ends a line. Such a chunk need not be copied to be cut into whole lines."""
    start = stream.tell()
    stream.seek(start + size)
    extra = stream.read(min(size, 1 << 16)).find(b"\n") + 1
    stream.seek(start)
    return size + extra


def fetch(name: str, database: Database) -> File:
    """A pipe can be read only once, so it is copied to the scratch folder first."""
    if scheme_of(name):
        from logloss.sources.files.remote import RemoteFile

        file = File(redacted(name), database.scratch_file(), remote=RemoteFile(name))
        file = file.on_disk() if file.size <= _SMALL_OBJECT else file
    elif name == STANDARD_INPUT or not Path(name).is_file():
        file = File("standard input" if name == STANDARD_INPUT else name, database.scratch_file())
        with contextlib.ExitStack() as stack:
            original = sys.stdin.buffer if name == STANDARD_INPUT else stack.enter_context(open(name, "rb"))
            shutil.copyfileobj(original, stack.enter_context(file.path.open("wb")))
    else:
        file = File(name, Path(name))
    magic = file.head(4)
    return replace(
        file,
        compression=next((kind for mark, kind in _COMPRESSIONS.items() if magic == mark or magic[:2] == mark), None),
    )
