"""Open a file in whatever format its first bytes show. Its name is not trusted."""

import dataclasses
import re

from logloss.core.errors import InputError
from logloss.sources.files.database import Database
from logloss.sources.files.delimited import DelimitedFile
from logloss.sources.files.file import fetch
from logloss.sources.files.json_records import JsonFile
from logloss.sources.files.part import Part, reading

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_FORMATS = {b"BZh9": "bzip2", b"\xfd7zXZ": "xz", b"ARROW1": "Feather", b"\x93NUMPY": "NumPy", b"\x80": "pickle"}
_JSON = re.compile(rb'(\xef\xbb\xbf)?(\s*(//|#|`).*\n)*\s*(\[\s*)?\{\s*"')


def open_file(name: str, database: Database, encoding: str | None = None, sheet: str | None = None) -> Part:
    with reading(name):
        file = fetch(name, database)
    with reading(file.name):
        magic = file.head(8)
        if magic.startswith(b"PAR1"):
            from logloss.sources.files.parquet import ParquetFile

            return ParquetFile(file, database.threads)
        if magic.startswith(_WORKBOOK):
            from logloss.sources.files.workbook import Sheet

            return Sheet(file, database, sheet)
        if encoding:
            file = dataclasses.replace(file, encoding=encoding)
        elif kind := next((kind for start, kind in _OTHER_FORMATS.items() if magic.startswith(start)), None):
            fix = "Save it as CSV (plain, gzip or zstd), Parquet or JSON Lines."
            raise InputError(f"This is a {kind} file, which is not read.", fix, place=file.name)
        return JsonFile(file, database) if _JSON.match(file.head(1024)) else DelimitedFile(file, database.threads)
