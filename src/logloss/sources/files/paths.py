"""Which files a path, a pattern or a folder stands for, and whether together they hold each row once."""

import glob
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from logloss.core.errors import InputError

STANDARD_INPUT = "-"
KEEP_ONE = "Move the copy away, or name only the files that count."

_MARKER = re.compile(r"_(SUCCESS|metadata|common_metadata|(started|committed)_.*)")
_MAY_BE_EMPTY = re.compile(r"part[^.]*(\.c?[0-9]+)*(\.(csv|tsv|txt|json|jsonl))?")  # Other formats always have bytes.
# These are the marks that file managers, browsers, editors and people add to the name of a copy.
_COPY_MARK = re.compile(r"( ?\([^()]*\)|[ _-]+(copy|backup|bak)( ?[0-9]+)?)+(?=\.|$)|^copy of |~$", re.IGNORECASE)
_SERIAL = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}|[0-9]+")
_CODEC = re.compile(r"\.(snappy|gz|gzip|zstd|lz4|lz4raw|brotli)(?=\.parquet$)")
_TABLE_LOGS = {"_delta_log": "Delta", "metadata/*.metadata.json": "Iceberg", ".hoodie": "Hudi"}


def expand(pattern: str | os.PathLike[str]) -> list[str]:
    """The files that a path, a pattern or a folder of parts stands for, in order of name."""
    name = os.path.expanduser(pattern)
    if os.path.isdir(name):
        return _parts_in(name)
    if name == STANDARD_INPUT or os.path.exists(name):
        return [name]
    matches = sorted(glob.glob(name, recursive=True))
    _check_folders(matches)
    # A match may itself be a folder of parts. With `**` its files have been offered to the pattern already.
    folders = [] if "**" in name else [match for match in matches if os.path.isdir(match) and os.listdir(match)]
    if files := sorted([*filter(_is_data, matches), *(part for folder in folders for part in _parts_in(folder))]):
        return files
    if "://" in name:
        raise InputError(f"{name} is not a local file.", "Download it, or pipe it to standard input.")
    raise InputError(f"No file matches {name}." if glob.escape(name) != name else f"There is no file {name}.")


def _parts_in(folder: str) -> list[str]:
    found = sorted(glob.glob(os.path.join(glob.escape(folder), "**", "*"), recursive=True))
    _check_folders(found)
    parts = list(filter(_is_data, found))
    if not parts or not all(os.path.basename(part).startswith("part") for part in parts):
        example = os.path.join(folder, "*.csv")
        raise InputError(f"{folder} is a folder, but not of parts alone. Name its files, as in '{example}'.")
    usual = Counter(map(_name_shape, parts)).most_common(1)[0][0]
    for stray in (part for part in parts if _name_shape(part) != usual):
        other = next(part for part in parts if _name_shape(part) == usual)
        raise InputError(f"{stray} is not named like {other}, so one of them may be a stray copy.", KEEP_ONE)
    return parts


def _name_shape(path: str) -> str:
    """What the parts of one table have in common, even if several jobs wrote them."""
    return _SERIAL.sub("0", _CODEC.sub("", os.path.basename(path)))


def _is_data(match: str) -> bool:
    """Spark and Dask write markers, metadata and empty parts beside the data."""
    path = Path(match)
    is_empty_part = _MAY_BE_EMPTY.fullmatch(path.name) and path.is_file() and path.stat().st_size == 0
    return not (path.is_dir() or is_empty_part or _MARKER.fullmatch(path.name))


def check_together(paths: Sequence[str]) -> None:
    """Refuse files whose names or folders show that they are not one table. A shell may have expanded the pattern."""
    if len(paths) < 2:
        return
    for path, times in Counter(map(os.path.realpath, paths)).most_common(1):
        if times > 1:
            raise InputError(f"{os.path.basename(path)} is named twice, so its rows would count twice.")
    _check_folders(paths)
    known = set(paths)
    for path in paths:
        folder, name = os.path.split(path)
        stem, suffix = os.path.splitext(name)
        for original in (_COPY_MARK.sub("", name), name if suffix[1:].isdigit() else stem):  # p.csv.1 is an older log.
            if original != name and os.path.join(folder, original) in known:
                raise InputError(f"{path} looks like a copy of {original}, so rows would count twice.", KEEP_ONE)


def _check_folders(paths: Sequence[str]) -> None:
    """Refuse files that lie in a table with a log, or in the folder of a job that has not finished."""
    folders = {Path(os.path.abspath(path)).parent for path in paths if path != STANDARD_INPUT}
    for folder in sorted({above for own in folders for above in (own, *own.parents)}):
        for log, kind in _TABLE_LOGS.items():
            if glob.glob(log, root_dir=folder):
                raise InputError(
                    f"{folder} is a table in {kind} format, whose files also hold rows that were replaced or deleted.",
                    f"Read it with a library for {kind}, and pass or save the result.",
                )
    # A job's markers lie beside its parts, or above folders such as day=1.
    roots = {next(above for above in (folder, *folder.parents) if "=" not in above.name) for folder in folders}
    for folder in sorted(folders | roots):
        started = glob.glob("_started_*", root_dir=folder)
        is_open = any(not (folder / name.replace("_started_", "_committed_")).exists() for name in started)
        if is_open or (folder / "_temporary").is_dir():
            problem = f"The job that writes {folder} has not finished, so rows may be missing."
            raise InputError(problem, "Wait for it, or run it again.")
