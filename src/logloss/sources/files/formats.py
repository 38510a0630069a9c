"""Open a file in whatever format its first bytes show. Its name is not trusted."""

import dataclasses
import re
import zipfile
from typing import NamedTuple

from logloss.core.errors import InputError
from logloss.sources.files.addresses import is_postgres, redacted
from logloss.sources.files.database import Database
from logloss.sources.files.delimited import DelimitedFile
from logloss.sources.files.file import File, fetch
from logloss.sources.files.json_records import JsonFile
from logloss.sources.files.part import Part, reading
from logloss.sources.files.partition_keys import KeyedPart, keys_in
from logloss.sources.files.unread import not_read, refuse_binary, refuse_text

_ZIP, _OLD_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SAFETENSORS = re.compile(rb"(?s:.{4})\0{4}\{")
_JSON = re.compile(rb'(\xef\xbb\xbf)?(\s*(//|#|`).*\n)*\s*(\[\s*)?\{\s*"')


class Choices(NamedTuple):
    """What the user has said about reading. Each applies to the formats that need it."""

    encoding: str | None = None
    sheet: str | None = None
    query: str | None = None


def open_file(name: str, database: Database, choices: Choices) -> Part:
    if is_postgres(name):
        from logloss.sources.databases.postgres import PostgresQuery

        return PostgresQuery(name, database, choices.query)
    with reading(redacted(name)):
        file = fetch(name, database)
    with reading(file.name):
        part = _open_binary(file, database, choices) or _open_text(file, database, choices.encoding)
    return KeyedPart(part, keys) if (keys := keys_in(file.name)) else part


def _open_binary(file: File, database: Database, choices: Choices) -> Part | None:
    """Each format's library is imported only when it is met."""
    magic = file.head(16)
    if magic.startswith(b"PAR1"):
        from logloss.sources.files.parquet import ParquetFile

        return ParquetFile(file, database.threads)
    if magic.startswith(b"SQLite format 3\0"):
        from logloss.sources.databases.sqlite import SqliteQuery

        return SqliteQuery(file, database, choices.query)
    if magic[8:12] == b"DUCK" and b"\0" in magic[12:]:
        from logloss.sources.databases.duck import DuckQuery

        return DuckQuery(file, database, choices.query)
    members = _members(file) if magic.startswith(_ZIP) else []
    if any(member.endswith("data.pkl") for member in members):
        raise not_read("a PyTorch checkpoint", file.name)
    is_npz = bool(members) and all(member.endswith(".npy") for member in members)
    if is_npz or magic.startswith(b"\x93NUMPY") or _SAFETENSORS.match(magic):
        from logloss.sources.files import array_formats

        return array_formats.open_arrays(file, database)
    if magic.startswith((_ZIP, _OLD_WORKBOOK)):
        from logloss.sources.files.workbook import Sheet

        return Sheet(file.on_disk(), database, choices.sheet)
    if not choices.encoding:
        refuse_binary(file)
    return None


def _members(file: File) -> list[str]:
    try:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            return archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise InputError(f"The archive or workbook is damaged or cut short: {error}.", place=file.name) from None


def _open_text(file: File, database: Database, encoding: str | None) -> Part:
    file = dataclasses.replace(file, encoding=encoding or None)
    refuse_text(file)
    return JsonFile(file, database) if _JSON.match(file.head(1024)) else DelimitedFile(file, database.threads)
