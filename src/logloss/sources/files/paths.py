"""Which files a path, a pattern or a folder stands for, and whether together they hold each row once."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from logloss.core.errors import Fix, InputError
from logloss.sources.files.addresses import is_postgres, is_web, redacted, scheme_of
from logloss.sources.files.part import reading
from logloss.sources.files.partition_keys import keys_in
from logloss.sources.files.stores import Store, store_of

STANDARD_INPUT = "-"
KEEP_ONE = "Move the copy away, or name only the files that count."

_MARKER = re.compile(r"_(SUCCESS|metadata|common_metadata|(started|committed)_.*)")
_MAY_BE_EMPTY = re.compile(r"part[^.]*(\.c?[0-9]+)*(\.(csv|tsv|txt|json|jsonl))?")  # Other formats always have bytes.
# These are the marks that file managers, browsers, editors and people add to the name of a copy.
_COPY_MARK = re.compile(
    r"( ?\([^()/]*\)|[ _-]+(copy|backup|bak)( ?[0-9]+)?)+(?=[./]|$)|(?<![^/])copy of |(~|\.(bak|old|orig))(?=/|$)",
    re.IGNORECASE,
)
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}"
_SERIAL = re.compile(f"{_UUID}|[0-9]+")
# Spark, Dask and Arrow write `part`, DuckDB `data_0`, pandas and Trino a UUID, and Polars, Hive and BigQuery digits.
_WRITTEN_AS_PART = re.compile(rf"part|data_[0-9]+\.|[0-9]+\.part|0[0-9]{{4}}|.*({_UUID})")
_CODEC = re.compile(r"\.(snappy|gz|gzip|zstd|lz4|lz4raw|brotli)(?=\.parquet$)")
_OPEN_WITH_ITS_LIBRARY = {
    "Delta": "Open it in Python: logloss.evaluate_table(deltalake.DeltaTable({!r}).to_pyarrow_dataset())",
    "Iceberg": "Load it with PyIceberg, and pass table.scan().to_arrow_batch_reader().",
    "Hudi": "Read it with a library for Hudi, and pass or save the result.",
}


def expand(pattern: str | os.PathLike[str]) -> list[str]:
    """The files that a path, a pattern or a folder of parts stands for, in order of name."""
    name = os.path.expanduser(pattern)
    if name == STANDARD_INPUT or is_postgres(name) or is_web(name):
        return [name]
    store = store_of(name)
    store.forget_listings()
    with reading(redacted(name)):
        if store.is_folder(name):
            return _parts_in(store, name)
        if store.exists(name):
            return [name]
        matches = store.matching(name)
        _check_folders(matches)
        # A match may itself be a folder of parts. With `**` its files have been offered to the pattern already.
        folders = [] if "**" in name else [m for m, size in matches.items() if size is None and store.names_in(m)]
        files = [*_data_among(matches), *(part for folder in folders for part in _parts_in(store, folder))]
    if not files:
        raise InputError(f"{'No file matches' if glob.escape(name) != name else 'There is no file'} {redacted(name)}.")
    return sorted(files, key=_with_numbers_in_order)


def _with_numbers_in_order(name: str) -> tuple[str, str]:
    """Part 10 comes after part 9, so that rows keep the order in which they were written."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name), name


def _parts_in(store: Store, folder: str) -> list[str]:
    found = store.below(folder)
    _check_folders(found)
    parts = sorted(_data_among(found), key=_with_numbers_in_order)
    if not parts or not all(_is_part(part.removeprefix(folder)) for part in parts):
        example = os.path.join(redacted(folder), "*.csv")
        raise InputError(
            f"{redacted(folder)} is a folder, but not of parts alone.",
            Fix("Name its files, as in {}. If some may hold the same rows, pass {id=} to be sure.", repr(example)),
        )
    usual = Counter(map(_name_shape, parts)).most_common(1)[0][0]
    for stray in (part for part in parts if _name_shape(part) != usual):
        other = next(part for part in parts if _name_shape(part) == usual)
        problem = f"{redacted(stray)} is not named like {redacted(other)}, so one of them may be a stray copy."
        raise InputError(problem, KEEP_ONE)
    return parts


def _is_part(path: str) -> bool:
    """Files with other names, such as model1.csv and model2.csv, may well hold the same rows."""
    return bool(keys_in(path) or _WRITTEN_AS_PART.match(os.path.basename(path)))


def _name_shape(path: str) -> str:
    """What the parts of one table have in common, even if several jobs wrote them."""
    return _SERIAL.sub("0", _CODEC.sub("", os.path.basename(path)))


def _data_among(listing: dict[str, int | None]) -> list[str]:
    """Spark and Dask write markers, metadata and empty parts beside the data."""
    names = ((path, os.path.basename(path), size) for path, size in listing.items() if size is not None)
    return [
        p for p, name, size in names if not (_MARKER.fullmatch(name) or (not size and _MAY_BE_EMPTY.fullmatch(name)))
    ]


def check_together(paths: Sequence[str]) -> None:
    """Refuse files whose names or folders show that they are not one table. A shell may have expanded the pattern."""
    if len(paths) < 2:
        return
    for path, times in Counter(path if scheme_of(path) else os.path.realpath(path) for path in paths).most_common(1):
        if times > 1:
            raise InputError(f"{os.path.basename(redacted(path))} is named twice, so its rows would count twice.")
    _check_folders(paths)
    known = set(paths)
    for path in paths:
        stem, suffix = os.path.splitext(path)
        for original in (*_without_a_copy_mark(path), path if suffix[1:].isdigit() else stem):  # p.csv.1 is a log.
            if original != path and original in known:
                problem = f"{redacted(path)} looks like a copy of {redacted(original)}, so rows would count twice."
                raise InputError(problem, KEEP_ONE)


def _without_a_copy_mark(path: str) -> list[str]:
    """A partition's value may have brackets of its own, as in `city=Paris (Texas)`."""
    marks = (
        mark for mark in _COPY_MARK.finditer(path) if not re.match(r" ?\((?!copy|[0-9]+\)).*/", path[mark.start() :])
    )
    return [path[: mark.start()] + path[mark.end() :] for mark in marks]


def _check_folders(paths: Iterable[str]) -> None:
    """Refuse files that lie in a table with a log, or in the folder of a job that has not finished."""
    files = {os.path.dirname(path): path for path in paths if path != STANDARD_INPUT and not is_postgres(path)}
    lines = [line for path in files.values() if (line := store_of(path).folders_above(path))]
    # A job's markers lie beside its parts, or above folders such as day=1.
    roots = {next((folder for folder in line if "=" not in os.path.basename(folder)), line[0]) for line in lines}
    listed = {folder: store_of(folder).names_in(folder) for folder in sorted(roots | {line[0] for line in lines})}
    for folder in sorted({folder for line in lines for folder in line}):
        if kind := _table_format(store_of(folder), folder):
            problem = f"This is a table in {kind} format, whose files also hold rows that were replaced or deleted."
            raise InputError(problem, _OPEN_WITH_ITS_LIBRARY[kind].format(redacted(folder)), place=redacted(folder))
    for folder, names in listed.items():
        awaited = {name.replace("_started_", "_committed_") for name in names if name.startswith("_started_")}
        if "_temporary" in (*names, *PurePath(folder).parts) or not awaited.issubset(names):
            problem = f"The job that writes {redacted(folder)} has not finished, so rows may be missing."
            raise InputError(problem, "Wait for it, or run it again.")


def _table_format(store: Store, folder: str) -> str | None:
    for log, kind in (("_delta_log", "Delta"), (".hoodie", "Hudi")):
        if store.exists(os.path.join(folder, log)):
            return kind
    names = store.names_in(metadata) if store.exists(metadata := os.path.join(folder, "metadata")) else []
    return "Iceberg" if any(name.endswith(".metadata.json") for name in names) else None
