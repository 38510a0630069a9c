"""A tally's state as plain data: dicts, lists, text, finite numbers and None. docs/stored-tallies.md has the format.

The names under which things are stored are those in `NAMES` and `_REASONS`. Any change to those makes a new version.
"""

import contextlib
import dataclasses
import datetime
import decimal
import json
import math
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from logloss.backends.interface import Totals
from logloss.core.classes import Classes, Reason, Unseen
from logloss.core.errors import InputError
from logloss.core.options import Options
from logloss.core.spec import Spec
from logloss.data.blocks import Array
from logloss.data.class_axis import ClassAxes
from logloss.scoring.accumulator import AccumulatorType, State
from logloss.scoring.total import Total
from logloss.stats.clusters import ClusterSums
from logloss.stats.comparing import Comparing
from logloss.stats.divergences import DivergenceSums
from logloss.stats.loss_sums import LossSums
from logloss.stats.paired_sums import PairedSums
from logloss.stats.sums import GroupedSums, Sums

FORMAT, VERSION = "logloss.Tally", 1

# For each kind of record, the stored name and then the attribute. Renaming an attribute changes only the second.
NAMES: dict[type, dict[str, str]] = {
    Classes: {"labels": "labels", "headers": "headers", "single": "single", "exact": "exact", "doubtful": "doubtful"},
    Totals: {"loss_terms": "loss_terms", "weight_terms": "weight_terms", "rows": "rows", "gap": "gap"},
    Total: {
        "divides_by_rows": "divides_by_rows",
        "certain": "certain",
        "soft": "soft",
        "other_gain": "other_gain",
        "length": "length",
    },
    LossSums: {
        "moments": "moments",
        "unsized": "unsized",
        "shares": "shares",
        "clipped": "clipped",
        "clusters": "clusters",
        "predicted": "predicted",
        "by": "by",
        "cluster_keys": "cluster_keys",
        "multilabel": "multilabel",
        "eps": "eps",
        "gap": "gap",
        "negative_weights": "negative_weights",
        "whole_weight": "whole_weight",
        "sequences": "sequences",
    },
    PairedSums: {
        "moments": "moments",
        "clusters": "clusters",
        "swings": "swings",
        "rescale_effects": "rescale_effects",
        "clip_effects": "clip_effects",
        "soft": "soft",
    },
    DivergenceSums: {"moments": "moments", "clusters": "clusters"},
}
_REASONS = {
    "CLASSES": Reason.CLASSES,
    "POS_LABEL": Reason.POS_LABEL,
    "NAMES": Reason.NAMES,
    "LABELS": Reason.LABELS,
    "SORTED": Reason.SORTED,
    "PAIR": Reason.PAIR,
    "NUMBERS": Reason.NUMBERS,
    "TRUTH_COLUMNS": Reason.TRUTH_COLUMNS,
    "NO_TRUTH": Reason.NO_TRUTH,
}

# Labels and keys that JSON lacks are stored as {name: text}. A subclass comes before its base.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "datetime": (datetime.datetime, lambda time: str(time.isoformat()), lambda text: _read_time(text)),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "microseconds": (
        datetime.timedelta,
        lambda span: str(span // datetime.timedelta.resolution),
        lambda text: datetime.timedelta(microseconds=int(text)),
    ),
    "datetime64": (np.datetime64, str, np.datetime64),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "uuid": (uuid.UUID, str, uuid.UUID),
}


def _read_time(text: str) -> Any:
    """Python's times end at microseconds, and would merge two of pandas' that differ beyond those."""
    if len(text.partition(".")[2].split("+")[0].split("-")[0]) > 6:
        import pandas

        return pandas.Timestamp(text)
    return datetime.datetime.fromisoformat(text)


def store(settings: Mapping[str, Any], state: State | None, axes: ClassAxes) -> dict[str, Any]:
    """`settings` are the keywords that the tally was made with."""
    stored = {
        "format": FORMAT,
        "version": VERSION,
        "settings": {name: _write(value) for name, value in settings.items()},
        "models": []
        if state is None
        else list(map(_write_model, state.spec.models, state.spec.classes, state.totals, axes)),
        "sums": None if state is None else _write_sums(sums_of(state)),
    }
    return stored | {"checksum": _checksum(stored)}


def read_settings(stored: Any) -> dict[str, Any]:
    """Refuses what is not a whole state of a version that is known."""
    if not isinstance(stored, Mapping) or stored.get("format") != FORMAT:
        raise InputError("This is not a tally's state.", "Pass what Tally.state_dict() gave.")
    if type(version := stored.get("version")) is not int or version < 1:
        problem = f"The state's version is {version!r:.60}, but versions are whole numbers from 1."
        raise InputError(problem, "Pass what Tally.state_dict() gave, unchanged.")
    if version > VERSION:
        problem = f"The state has version {version}, but this release of logloss reads none above {VERSION}."
        raise InputError(problem, "Upgrade logloss.")
    with _refusing_damage():
        if stored["checksum"] != _checksum(stored):
            raise ValueError("its checksum does not match")
        return {name: _read(value) for name, value in stored["settings"].items()}


def read_state(
    stored: Mapping[str, Any], options: Options, accumulator: AccumulatorType
) -> tuple[State | None, ClassAxes]:
    with _refusing_damage():
        if stored["sums"] is None:
            return None, ()
        names, classes, totals = zip(*map(_read_model, stored["models"]), strict=True)
        spec = Spec(options, names, classes)
        state = State(spec, totals, (accumulator(spec),))
        _read_sums(stored["sums"], sums_of(state))
        return state, tuple(model["axis"] for model in stored["models"])


@contextlib.contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"The state is damaged: {reason}.", "Use a copy, or score the rows again.") from None


def _checksum(stored: Mapping[str, Any]) -> int:
    content = {name: stored[name] for name in ("settings", "models", "sums")}
    return zlib.crc32(json.dumps(content, sort_keys=True, separators=(",", ":")).encode())


def sums_of(state: State) -> dict[str, Any]:
    (comparing,) = state.accumulators
    assert isinstance(comparing, Comparing)
    return comparing.sums()


def _write(value: Any) -> Any:
    """A label, a key or an option."""
    value = value.item() if isinstance(value, np.number | np.character | np.bool_) else value
    if value is None or type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value)):
        return value
    if isinstance(value, list):
        return list(map(_write, value))
    if isinstance(value, tuple):
        return {"tuple": list(map(_write, value))}
    if isinstance(value, dict):
        return {"pairs": [[_write(key), _write(item)] for key, item in value.items()]}
    if isinstance(value, Unseen):
        return {"unseen": list(map(_write, value.names))}
    if isinstance(value, range):
        return {"range": len(value)}
    if isinstance(value, str | int):  # An enumeration's member equals its value.
        return str.__str__(value) if isinstance(value, str) else int(value)
    for name, (kind, as_text, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return {name: as_text(value)}
    raise InputError(f"A {type(value).__name__} such as {value!r:.60} cannot be stored.", "Use text or numbers.")


def _read(stored: Any) -> Any:
    if not isinstance(stored, Mapping):
        return list(map(_read, stored)) if isinstance(stored, list) else stored
    ((name, content),) = stored.items()
    if name in _AS_TEXT:
        return _AS_TEXT[name][2](content)
    containers: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "pairs": dict, "range": range}
    return Unseen(tuple(_read(content))) if name == "unseen" else containers[name](_read(content))


def _write_model(name: Any, classes: Classes, total: Total, axis: int | None) -> dict[str, Any]:
    reason = next(text for text, own in _REASONS.items() if own is classes.reason)
    parts = {"classes": _fields(classes) | {"reason": reason}, "sums": _fields(total.sums), "total": _fields(total)}
    written = {part: {key: _write(value) for key, value in own.items()} for part, own in parts.items()}
    return {"name": _write(name), "axis": axis, **written}


def _read_model(stored: Mapping[str, Any]) -> tuple[Any, Classes, Total]:
    def fields(part: str, kind: type) -> dict[str, Any]:
        return {attribute: _read(stored[part][name]) for name, attribute in NAMES[kind].items()}

    classes = Classes(reason=_REASONS[stored["classes"]["reason"]], **fields("classes", Classes))
    return _read(stored["name"]), classes, Total(Totals(**fields("sums", Totals)), **fields("total", Total))


def _fields(record: Any) -> dict[str, Any]:
    return {name: getattr(record, attribute) for name, attribute in NAMES[type(record)].items()}


def _name(key: Any) -> str:
    """A model goes by its position, and a pair by both."""
    return "-".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _write_sums(sums: Any) -> Any:
    if isinstance(sums, GroupedSums):
        return _write_table(sums.result())
    if isinstance(sums, ClusterSums):
        sums = sums.closed()
        return {"keyed": _write_sums(sums.keyed), "folded": list(map(_write_sums, sums.folded))}
    if isinstance(sums, dict) or dataclasses.is_dataclass(sums):
        parts = sums if isinstance(sums, dict) else _fields(sums)
        return {_name(key): _write_sums(part) for key, part in parts.items()}
    return _write_numbers(sums) if isinstance(sums, np.ndarray) else _write(sums)


def _read_sums(stored: Any, empty: Any) -> Any:
    """Sums like the empty ones, which show what to expect. Their dicts and dataclasses are filled in place."""
    if isinstance(empty, GroupedSums):
        return GroupedSums(() if stored is None else (_read_table(stored),))
    if isinstance(empty, ClusterSums):
        keyed, *folded = (_read_sums(part, empty.keyed) for part in (stored["keyed"], *stored["folded"]))
        return ClusterSums(keyed, tuple(folded))
    if isinstance(empty, dict) or dataclasses.is_dataclass(empty):
        parts = empty if isinstance(empty, dict) else vars(empty)
        names = {_name(key): key for key in parts} if isinstance(empty, dict) else NAMES[type(empty)]
        parts.update({key: _read_sums(stored[name], parts[key]) for name, key in names.items()})
        return empty
    return _read_numbers(stored).reshape(empty.shape) if isinstance(empty, np.ndarray) else _read(stored)


def _write_numbers(numbers: Array) -> list[Any]:
    items: list[Any] = numbers.ravel().tolist()
    return items if numbers.dtype.kind != "f" or np.isfinite(numbers).all() else list(map(_write, items))


def _read_numbers(stored: list[Any], dtype: Any = np.float64) -> Array:
    return np.array([_read(item) if type(item) is dict else item for item in stored], dtype)


def _write_table(sums: Sums | None) -> dict[str, Any] | None:
    if sums is None:
        return None
    return {
        "keys": list(map(_write_keys, sums.keys)),
        "fields": sums.table.shape[2],
        "sums": _write_numbers(sums.table[:, 0]),
        "errors": _write_numbers(sums.table[:, 1]),
    }


def _read_table(stored: Mapping[str, Any]) -> Sums:
    table = np.stack([_read_numbers(stored[half]).reshape(-1, stored["fields"]) for half in ("sums", "errors")], axis=1)
    keys = tuple(map(_read_keys, stored["keys"]))
    if not len(table) or any(key.shape != (len(table),) for key in keys):
        raise ValueError("a table's keys do not match its sums")
    return Sums(keys, table)


def _write_keys(keys: Array) -> dict[str, Any]:
    if keys.dtype.kind in "biufMm":
        numbers = keys.astype(np.int64) if keys.dtype.kind in "Mm" else keys
        return {"dtype": keys.dtype.name, "values": _write_numbers(numbers)}
    return {"dtype": "object", "values": list(map(_write, keys.tolist()))}


def _read_keys(stored: Mapping[str, Any]) -> Array:
    if stored["dtype"] == "object":
        return np.fromiter(map(_read, stored["values"]), object)
    return _read_numbers(stored["values"], stored["dtype"])
