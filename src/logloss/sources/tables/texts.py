"""Any column as text, and text as keys, so that one value is one key whatever stored it."""

import contextlib
import datetime
import decimal
import json
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logloss.data.buffers import nulls, values
from logloss.sources.files.arrays import from_numpy, from_texts, matches, rewritten, to_mask, with_nulls
from logloss.sources.files.numbers import trimmed

_DAY = "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
_CLOCK = r"[ T][0-2][0-9]:[0-5][0-9](:[0-5][0-9](\.[0-9]+)?)?"
_OFFSET = " ?[-+][0-2][0-9](:?[0-5][0-9])?"
_TIME = f"{_DAY}{_CLOCK}( ?Z| ?UTC|{_OFFSET})?"
ISO_DATE = f"{_DAY}|{_TIME}"

_TRIM_ASCII = "[!-~]([ -~]*[!-~])?"  # Neither trimming nor Unicode normalisation changes such text.
_WHOLE = r"-?[0-9]+\.(0|00|0{4,})"  # pandas writes 7.0 for 7 in a column with a gap. 7.000 may be thousands.
_ROUND = r"(?-i:[1-9](\.[0-9]{1,4})?e\+(0[5-9]|1[0-4]))"  # R writes 1e+05 for 100000.
_BOOLEAN = "true|false"


def as_text(column: pa.Array, errors: str = "strict") -> pa.Array:
    """Strings, with nulls kept. `errors` says what becomes of text that is not UTF-8, as in `bytes.decode`."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return as_text(column.dictionary, errors).take(column.indices)
    if pa.types.is_floating(kind):
        return _floats_as_text(column)
    if pa.types.is_timestamp(kind):
        return _plain_times(column.cast(pa.timestamp(kind.unit)).cast(pa.string()))
    if pa.types.is_decimal(kind):
        return pc.replace_substring_regex(column.cast(pa.string()), r"(\.[0-9]*[1-9])0+$|\.0+$", r"\1")
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if not pa.types.is_duration(kind) and not isinstance(kind, pa.BaseExtensionType):
            texts = column.cast(pa.string())
            texts.validate(full=True)
            return texts
    if pa.types.is_string(kind):
        return from_texts([text and text.decode(errors=errors) for text in column.view(pa.binary()).to_pylist()])
    return from_texts([None if value is None else _spelt(value) for value in column.to_pylist()])


def _spelt(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return json.dumps(value, default=str) if isinstance(value, list | dict) else str(value)


def _floats_as_text(column: pa.Array) -> pa.Array:
    """Whole numbers have all their digits, as they would in a column of integers."""
    numbers, is_null = values(column), nulls(column)
    with np.errstate(all="ignore"):
        is_whole = (numbers == np.round(numbers)) & (np.abs(numbers.astype(np.float64)) < 2**63) & ~is_null
    texts = with_nulls(column, np.isnan(numbers)).cast(pa.string())
    return rewritten(texts, is_whole, lambda _: from_numpy(numbers[is_whole].astype(np.int64)).cast(pa.string()))


def as_keys(texts: pa.Array) -> pa.Array:
    """Each text in the one spelling of its value. Numbers stay text, so long ids and leading zeros survive."""
    if to_mask(pc.ascii_is_decimal(texts)).all():  # Most ids are digits, and patterns take longer than reading them.
        return texts
    texts = rewritten(texts, ~matches(texts, _TRIM_ASCII), _composed)
    return rewritten(texts, matches(texts, f"{_WHOLE}|{_ROUND}|{_BOOLEAN}|{_TIME}"), _respelt)


def _composed(texts: pa.Array) -> pa.Array:
    """Trimmed, and in Unicode's composed form. Arrow 21's own function for that decomposes."""
    return from_texts([text and unicodedata.normalize("NFC", text) for text in trimmed(texts).to_pylist()])


def _respelt(texts: pa.Array) -> pa.Array:
    texts = rewritten(texts, matches(texts, _WHOLE), lambda some: pc.ascii_rtrim(pc.ascii_rtrim(some, "0"), "."))
    texts = rewritten(texts, matches(texts, _BOOLEAN), pc.ascii_lower)
    texts = rewritten(texts, matches(texts, _ROUND), _in_digits)
    return rewritten(texts, matches(texts, _TIME), _plain_times)


def _in_digits(texts: pa.Array) -> pa.Array:
    return from_texts([str(int(decimal.Decimal(text))) for text in texts.to_pylist()])


def _plain_times(texts: pa.Array) -> pa.Array:
    """In UTC with no zone, and with no zeros that say nothing. Midnight is just the day, as pandas writes it."""
    texts = pc.replace_substring_regex(pc.ascii_upper(texts), " ?(Z|UTC|[-+]00(:?00)?)$", "")
    texts = rewritten(texts, matches(texts, _DAY + _CLOCK + _OFFSET), _in_utc)
    texts = pc.replace_substring(texts, "T", " ")
    for pattern, replacement in ((r"(\.[0-9]*[1-9])0+$|\.0+$", r"\1"), (r"( ..:..)$", r"\1:00"), (" 00:00:00$", "")):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _in_utc(texts: pa.Array) -> pa.Array:
    def convert(text: str) -> str:
        with contextlib.suppress(ValueError, OverflowError):
            return str(datetime.datetime.fromisoformat(text).astimezone(datetime.UTC).replace(tzinfo=None))
        return text

    return from_texts(list(map(convert, texts.to_pylist())))
