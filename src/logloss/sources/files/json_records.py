"""JSON Lines, or one array of records, through DuckDB."""

import codecs
import glob
import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

import pyarrow as pa

from logloss.core.errors import InputError
from logloss.sources.files.blocks import first_lines, whole_lines
from logloss.sources.files.database import Database, literal
from logloss.sources.files.file import File
from logloss.sources.files.part import LONGEST_LINE, Hints, Part, StoredRows

KEY_SAMPLE = 2000  # The keys of so many records become the columns.
_CHUNK = 1 << 20


class JsonFile(Part):
    def __init__(self, file: File, database: Database) -> None:
        file = file.on_disk()
        self._file, self._database = _plain_copy(file, database) if _needs_copy(file) else file, database
        self._is_array = self._file.head(1024).lstrip().startswith(b"[")
        # Only lines can be read on several threads.
        is_lines = not self._is_array and all(
            re.fullmatch(rb"\s*(\{.*\}\s*)?(?<!\r)", line) for line in first_lines(self._file, 20)
        )
        layout = "array" if self._is_array else "newline_delimited" if is_lines else "unstructured"
        pattern = literal(glob.escape(str(self._file.path.absolute())))
        self._options = (
            f"{pattern}, compression = '{self._file.compression or 'none'}',"
            f" format = '{layout}', maximum_object_size = {LONGEST_LINE}, hive_partitioning = false"
        )
        self._keys, self._is_checked = self._find_keys(), False
        super().__init__(file.name, self._keys, [pa.string()] * len(self._keys))

    def _find_keys(self) -> list[str]:
        records = self._fetch(f"SELECT json_keys(json) FROM read_json_objects({self._options}) LIMIT {KEY_SAMPLE}")
        if len(records) == 1:
            (record,) = self._fetch(f"SELECT json FROM read_json_objects({self._options})")
            if all(isinstance(value, list | dict) for value in json.loads(record).values()):
                fix = 'Save a record for each row, as to_json(orient="records") does.'
                raise InputError("This is one object of columns.", fix, place=self._file.name)
        if keys := list(dict.fromkeys(key for keys in records for key in keys or () if key)):
            return keys
        raise InputError("There are no rows.", place=self._file.name)

    def _fetch(self, query: str) -> list[str]:
        batches = self._database.stream(query, KEY_SAMPLE, reads_files=True)
        return [value for batch in batches for value in batch[0].to_pylist()]

    def read(self, columns: Sequence[int], size: int, hints: Hints) -> Iterator[StoredRows]:
        keys = [self._keys[column] for column in columns]
        if len({key.lower() for key in keys}) == len(keys):
            types = ", ".join(f"{literal(key)}: 'VARCHAR'" for key in keys)
            query = f"FROM read_json({self._options}, records = true, columns = {{{types}}})"
        else:  # DuckDB cannot have columns that differ only in letter case.
            pointers = (literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys)
            query = f"SELECT {', '.join(f'json ->> {p}' for p in pointers)} FROM read_json_objects({self._options})"
        for batch in self._database.stream(query, size, reads_files=True):
            yield StoredRows(batch.columns, 0.0)
        self._check_whole()

    def _check_whole(self) -> None:
        """DuckDB passes over a failed checksum, an array that stops after a comma and a very long last line."""
        if self._is_checked:
            return
        if not self._is_array:
            deque(whole_lines(self._file, _CHUNK), maxlen=0)
        elif deque((end for chunk, _ in self._file.chunks(_CHUNK) for end in chunk.rstrip()[-1:]), 1).pop() != ord("]"):
            raise InputError("The file is cut short: its array has no end.", place=self.name)
        self._is_checked = True

    def locate(self, row: int) -> str:
        lines = (line for block in whole_lines(self._file, _CHUNK) for line in block.data.splitlines())
        starts = (number for number, line in enumerate(lines, 1) if line.lstrip().startswith(b"{"))
        line = None if self._is_array else next(islice(starts, row, None), None)
        return f"line {line}" if line else f"record {row + 1}"


def _needs_copy(file: File) -> bool:
    """DuckDB reads only UTF-8 with no byte order mark, from Unicode paths, which it splits at backslashes."""
    path = file.path.absolute().as_posix()
    is_odd_path = "\\" in path or path.encode(errors="replace").decode() != path
    return is_odd_path or bool(file.encoding) or file.head(3) == codecs.BOM_UTF8


def _plain_copy(file: File, database: Database) -> File:
    path = database.scratch_file()
    with path.open("wb") as copy:
        for chunk, _ in file.chunks(_CHUNK):
            copy.write(chunk if copy.tell() else chunk.removeprefix(codecs.BOM_UTF8))
    return File(file.name, path)
