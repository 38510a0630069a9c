"""Figures of groups whose keys are dates, in order of time."""

import datetime
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from logloss.data.blocks import Array
from logloss.data.codes import as_objects
from logloss.stats.contrasts import Contrasts
from logloss.stats.differences import relative
from logloss.stats.groups import Groups, is_date

_LEAST_DATES, _MOST_DATES = 3, 10_000  # A year of hours is drawn.
_YEARS = range(1000, 9000)  # Other dates stand for "always" or "never", and would leave no room for the real ones.


class Trend(NamedTuple):
    """A figure with its 95% interval for each date, the level that it is judged by, and whether it is a setback."""

    dates: Array
    values: Array
    low: Array
    high: Array
    level: Array
    marked: Array


def trend_of_loss(groups: Groups[Any]) -> Trend | None:
    """A summary's loss against its baseline."""
    if (dates := _dates(groups)) is None:
        return None
    fields = groups.table()[1]
    columns = (fields["log_loss"], *fields["interval"], fields["baseline"], np.zeros(len(dates), np.bool_))
    return _dated(Trend(dates, *columns))


def trends_of_differences(groups: Groups[Any], contrasts: Contrasts) -> dict[Hashable, Trend]:
    """Each rival's difference, as a share of the anchor's loss."""
    if (dates := _dates(groups)) is None or contrasts.grouped is None:
        return {}
    trends, base = {}, contrasts.grouped.loss[contrasts.anchor, groups.order]
    for model in contrasts.rivals:
        own = contrasts.grouped.between(model, contrasts.anchor, groups.order)
        values, low, high = (relative(part, base) for part in (own.mean, own.low, own.high))
        marked = own.call == contrasts.setback_call
        trends[contrasts.names[model]] = _dated(Trend(dates, values, low, high, np.zeros(len(dates)), marked))
    return trends


def _dates(groups: Groups[Any]) -> Array | None:
    """The keys in their order as times in UTC, if there is one key and it is a date. One that is no time is NaT."""
    if len(groups.key_columns) > 1 or not _LEAST_DATES <= len(groups) <= _MOST_DATES:
        return None
    keys = as_objects(groups.key_columns[0][groups.order])
    if not all(key is None or is_date(key) for key in keys):
        return None
    try:
        dates = np.array([None if key is None else _in_utc(str(key)) for key in keys], "datetime64[us]")
    except ValueError:  # The text only looks like a date.
        return None
    return dates if np.count_nonzero(~np.isnat(dates)) >= _LEAST_DATES else None


def _in_utc(text: str) -> datetime.datetime | None:
    time = datetime.datetime.fromisoformat(text + "-01" * (text.count("-") == 1))
    if time.year not in _YEARS:
        return None
    return time.astimezone(datetime.UTC).replace(tzinfo=None) if time.tzinfo else time


def _dated(trend: Trend) -> Trend:
    order = np.argsort(trend.dates, kind="stable")[: np.count_nonzero(~np.isnat(trend.dates))]
    return Trend(*(column[order] for column in trend))
