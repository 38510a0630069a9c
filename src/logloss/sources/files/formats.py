"""Open a file in whatever format its first bytes show; its name is not trusted."""

import codecs
import dataclasses
import json
import re
from itertools import islice

from logloss.core.errors import InputError
from logloss.sources.files.database import Database, literal
from logloss.sources.files.delimited import open_delimited
from logloss.sources.files.header import Names
from logloss.sources.files.paths import MAGIC_BYTES, File, fetch
from logloss.sources.files.source import LONGEST_LINE, MOST_COLUMNS, TEXT, Source, reading
from logloss.sources.files.text import first_lines, last_lines, open_text, tidy_copy
from logloss.sources.files.workbook import open_workbook

JSON_SAMPLE = 2000  # records whose keys become the columns

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_FORMATS = {b"BZh9": "bzip2", b"\xfd7zXZ": "xz", b"ARROW1": "Feather", b"\x93NUMPY": "NumPy", b"\x80": "pickle"}
# Spark ML saves a vector as a struct. A sparse one is filled out, unless it is too wide to be probabilities.
_SPARK_VECTOR = re.compile(r'STRUCT\("?type"? TINYINT, "?size"? INTEGER, indices INTEGER\[], "?values"? DOUBLE\[]\)')
_AS_LIST = (
    "CASE WHEN {vector}.type = 1 THEN {vector}.values WHEN {vector}.size <= {most} THEN"
    " list_transform(range({vector}.size), lambda i: coalesce({vector}.values[list_position({vector}.indices, i)], 0))"
    " END"
)


def open_file(name: str, database: Database, encoding: str | None = None, sheet: str | None = None) -> Source:
    with reading(name):
        file = fetch(name, database)
    with reading(file.name):
        magic = file.head(MAGIC_BYTES)
        if magic.startswith(b"PAR1"):
            return _open_parquet(file, database)
        if magic.startswith(_WORKBOOK):
            return open_workbook(file, database, sheet)
        if encoding:
            file = tidy_copy(file, database, encoding)
        elif kind := next((kind for start, kind in _OTHER_FORMATS.items() if magic.startswith(start)), None):
            fix = "Save it as CSV (plain, gzip or zstd), Parquet or JSON Lines."
            raise InputError(f"This is a {kind} file, which is not read.", fix, place=file.name)
        with open_text(file) as text:
            is_json = re.match(r'(\s*(//|#|`).*\n)*\s*(\[\s*)?\{\s*"', text.read(1024))
        return _open_json(file, database) if is_json else open_delimited(file, database)


def typed_source(name: str, relation: str, database: Database) -> Source:
    """A relation that knows its own columns."""
    names, types, *_ = zip(*database.rows(f"DESCRIBE FROM {relation}"), strict=True)
    return Source(name, relation, Names(name.strip() for name in names), types)


def _open_parquet(file: File, database: Database) -> Source:
    source = typed_source(file.name, f"read_parquet({file.sql}, hive_partitioning = false)", database)
    vectors = [Source.column(index) for index, kind in enumerate(source.types) if _SPARK_VECTOR.fullmatch(kind)]
    if not vectors:
        return source
    lists = ", ".join(f"{_AS_LIST.format(vector=vector, most=MOST_COLUMNS)} AS {vector}" for vector in vectors)
    types = tuple("DOUBLE[]" if _SPARK_VECTOR.fullmatch(kind) else kind for kind in source.types)
    return dataclasses.replace(source, relation=f"(SELECT * REPLACE ({lists}) FROM {source.sql})", types=types)


def _open_json(file: File, database: Database) -> Source:
    """JSON Lines, or one array of records."""
    if file.head(3) == codecs.BOM_UTF8:
        file = tidy_copy(file, database)  # DuckDB would stop at the mark
    last_lines(file)  # refuses a file that is cut short
    is_array = file.head(1024).lstrip().startswith(b"[")
    # This also refuses a line past the limit at once. Only lines can be read on several threads.
    is_lines = not is_array and all(re.fullmatch(r"\s*(\{.*\}\s*)?(?<!\r)", line) for line in first_lines(file, 20))
    options = (
        f"{file.sql}, {file.sql_options}, maximum_object_size = {LONGEST_LINE},"
        f" format = '{'array' if is_array else 'newline_delimited' if is_lines else 'unstructured'}'"
    )
    records = database.rows(f"SELECT json_keys(json) FROM read_json_objects({options}) LIMIT {JSON_SAMPLE}")
    if len(records) == 1:
        (record,) = database.row(f"SELECT json FROM read_json_objects({options})")
        if all(isinstance(value, list | dict) for value in json.loads(record).values()):
            fix = 'Save a record for each row, as to_json(orient="records") does.'
            raise InputError("This is one object of columns.", fix, place=file.name)
    keys = dict.fromkeys(key for (keys,) in records for key in keys or () if key)
    if len({key.lower() for key in keys}) < len(keys):
        raise InputError("Two keys differ only in letter case.", "Spell each key one way.", place=file.name)
    columns = ", ".join(f"{literal(key)}: '{TEXT}'" for key in keys)

    def locate(row: int) -> str:
        with open_text(file) as text:
            starts = (number for number, line in enumerate(text, 1) if line.lstrip().startswith("{"))
            line = None if is_array else next(islice(starts, row, None), None)
        return f"line {line}" if line else f"record {row + 1}"

    relation = f"read_json({options}, columns = {{{columns}}})"
    return Source(file.name, relation, Names(key.strip() for key in keys), (TEXT,) * len(keys), locate)
