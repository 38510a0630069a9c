"""Parquet, through Arrow, which verifies page checksums and keeps names and types as they were written."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from logloss.core.errors import InputError
from logloss.sources.files.file import File
from logloss.sources.files.part import Hints, Part, StoredRows

_BATCH_BYTES = 32 << 20
_BUFFER_BYTES = 1 << 20  # Without a buffer, a whole row group is read at once.


class ParquetFile(Part):
    def __init__(self, file: File, threads: int) -> None:
        self._file, self._threads = file, threads
        with file.open() as stream:
            self._metadata, schema = _read_footer(stream)
        super().__init__(file.name, schema.names, schema.types)
        self._stored_names = schema.names
        for index in (schema.pandas_metadata or {}).get("index_columns", ())[:1]:
            if isinstance(index, dict):
                self.index = range(index["start"], index["stop"], index["step"])
            elif index == "__index_level_0__" and index in schema.names:
                self.index = schema.names.index(index)
        if isinstance(self.index, range) and len(self.index) != self._metadata.num_rows:
            self.index = None  # Another tool has changed the rows and kept pandas' note.

    def read(self, columns: Sequence[int], size: int, hints: Hints) -> Iterator[StoredRows]:
        names, done = [self._stored_names[column] for column in columns], 0
        coded = [self._stored_names[column] for column, kind in hints.items() if pa.types.is_dictionary(kind)]
        with self._file.open(1) if self._file.remote else pa.OSFile(os.fsencode(self._file.path)) as stream:
            file = pq.ParquetFile(
                stream,
                metadata=self._metadata,
                read_dictionary=coded,
                buffer_size=_BUFFER_BYTES * (8 if self._file.remote else 1),  # Each refill is a request.
                pre_buffer=False,
                page_checksum_verification=True,
            )
            size = min(size, self._most_rows(names))
            for batch in file.iter_batches(size, columns=list(dict.fromkeys(names)), use_threads=self._threads > 1):
                done += len(batch)
                found = dict(zip(batch.schema.names, batch.columns, strict=True))
                yield StoredRows([found[name] for name in names], done / self._metadata.num_rows)
        if done != self._metadata.num_rows:
            problem = f"The file is damaged: it has {done:,} rows, and says that it has {self._metadata.num_rows:,}."
            raise InputError(problem, place=self.name)

    def _most_rows(self, names: Sequence[str]) -> int:
        """A batch of pictures or long texts must still be small."""
        if not self._metadata.num_row_groups:
            return 1
        group, wanted = self._metadata.row_group(0), set(names)
        chunks = (group.column(index) for index in range(group.num_columns))
        size = sum(
            c.total_uncompressed_size for c in chunks if {c.path_in_schema, c.path_in_schema.split(".")[0]} & wanted
        )
        return max(1, int(_BATCH_BYTES * max(1, group.num_rows) / max(1, size)))


def _read_footer(stream: BinaryIO) -> tuple[Any, pa.Schema]:
    try:
        file = pq.ParquetFile(stream)
    except pa.ArrowNotImplementedError:
        # Polars notes types that Arrow lacks, such as Int128. Without that note, such a column is plain bytes.
        stream.seek(-8, os.SEEK_END)
        stream.seek(-8 - int.from_bytes(stream.read(4), "little"), os.SEEK_END)
        file = pq.ParquetFile(pa.BufferReader(b"PAR1" + stream.read().replace(b"ARROW:schema", b"ARROW:unread")))
    return file.metadata, file.schema_arrow
