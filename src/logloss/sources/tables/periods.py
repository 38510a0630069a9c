"""Cut the dates and times among the keys to the start of their hour, day, week or month, in UTC."""

import contextlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logloss.core.errors import Fix, InputError
from logloss.core.phrases import listed
from logloss.data.buffers import nulls, values
from logloss.sources.files.arrays import from_numpy, from_texts, matches, rewritten
from logloss.sources.tables.cells import CODED_TEXT, TEXT, TIME, CellReader, decoded, is_dated
from logloss.sources.tables.contents import MONTH, Content
from logloss.sources.tables.layout import Layout
from logloss.sources.tables.table import Table
from logloss.sources.tables.texts import ISO_DATE

PERIODS = ("hour", "day", "week", "month")

# A version such as 1.2.3 does not fit, so it may be a key beside the dates.
_OTHER_DATE = (
    rf"([a-z]+,? )?([0-9]{{1,4}}/[0-9]{{1,2}}/[0-9]{{1,4}}|[0-9]{{1,2}}[-.][0-9]{{1,2}}[-.][0-9]{{4}}"
    rf"|[0-9]{{4}}-[0-9]{{1,2}}-[0-9]{{1,2}}|([0-9]{{1,4}}[-/. ]+{MONTH}|{MONTH}[-/. ]+[0-9]{{1,2}})"
    r"[-/., ]+[0-9]{2,4})([ T,].*)?"
)
_DIGITS = "[0-9]{6,}"  # Among dates, these are dates without hyphens, or seconds since 1970.
_WRITE_ISO = "Save dates as 2024-05-31, and times as 2024-05-31T08:30:00."


def check_period(tables: Sequence[Table], layout: Layout) -> None:
    """Refuse a period that would cut nothing."""
    if (every := tables[0].every) is None:
        return
    if every not in PERIODS:
        raise InputError(f"{every!r} is not a period.", Fix("Set {every=} to hour, day, week or month."))
    keys = [(tables[pick.table], pick.names[0]) for pick in (*layout.by, *layout.cluster)]
    if not keys:
        raise InputError("There are no dates to cut to a period.", Fix("Name their column with {by=} or {cluster=}."))
    if any(matches(from_texts(table.sample[name].labels), ISO_DATE).any() for table, name in keys):
        return
    if not any(Content.DATE in table.contents(name) for table, name in keys):
        problem = f"There are no dates in ISO order in {listed([name for _, name in keys])}, to cut to the {every}."
        raise InputError(problem, _WRITE_ISO, place=tables[0].name)


def period_keys(cells: CellReader, every: str, name: str, column: pa.Array) -> pa.Array:
    """Keys as a dictionary of text. Those that are no dates stay as they are."""
    if not cells.na and (times := _as_times(column)) is not None:
        return _starts(times, every)
    keys = cells.keys(column, TEXT)
    is_date = matches(keys.dictionary, ISO_DATE)
    other_date = f"{_OTHER_DATE}|{_DIGITS}" if is_date.any() else _OTHER_DATE
    if (is_other := ~is_date & matches(keys.dictionary, f"({other_date})")).any():
        text = keys.dictionary[int(is_other.argmax())].as_py()
        raise InputError(f"{name!r} holds {text[:60]!r}, which is no date in ISO order.", _WRITE_ISO, place=cells.place)
    levels = rewritten(keys.dictionary, is_date, lambda dates: decoded(_starts(cells.dates(dates)[0], every)))
    distinct = levels.dictionary_encode()
    return pa.DictionaryArray.from_arrays(distinct.indices.take(keys.indices), distinct.dictionary)


def _as_times(column: pa.Array) -> pa.Array | None:
    """A short cut for stored times and plain text, in which nearly every row may differ."""
    if is_dated(column.type):
        return column.cast(TIME, safe=False)
    if column.type == CODED_TEXT:
        return None if (times := _as_times(column.dictionary)) is None else times.take(column.indices)
    if column.type != TEXT or np.isin(values(pc.binary_length(column)), range(11, 16)).any():
        return None  # Arrow would take an hour with no minutes, which is no time to the rest of the reader.
    for kind in (pa.timestamp("us"), TIME):
        with contextlib.suppress(pa.ArrowInvalid):
            return column.cast(kind)
    return None


def _starts(times: pa.Array, every: str) -> pa.Array:
    """The start of each time's period, as a dictionary of ISO text."""
    step = np.timedelta64(1, "h" if every == "hour" else "D")
    counted = from_numpy(values(times.view(pa.int64())) // (step // np.timedelta64(1, "us")), nulls(times))
    coded = counted.dictionary_encode()
    starts = np.datetime64(0, "D") + values(coded.dictionary) * step
    if every == "week":
        starts = np.busday_offset(starts, 0, roll="backward", weekmask="Mon")
    elif every == "month":
        starts = starts.astype("datetime64[M]")
    distinct = from_texts(np.datetime_as_string(starts, "s" if every == "hour" else "D").tolist()).dictionary_encode()
    return pa.DictionaryArray.from_arrays(distinct.indices.take(coded.indices), distinct.dictionary)
