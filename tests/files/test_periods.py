"""`every` cuts dates and times to the same periods, however they are stored."""

import numpy as np
import pandas as pd
import pytest
from files.expected import refusal
from oracle import close, exact, sound

from logloss import compare_table, evaluate, evaluate_table

pytestmark = pytest.mark.usefixtures("small_batches")

Y, P = sound(1200)
# The times lie on both sides of 1970, where rounding towards zero would go wrong.
TIMES = pd.Series(pd.Timestamp("1969-12-20") + pd.to_timedelta(np.arange(len(Y)) * 1009, "s")).dt.tz_localize("UTC")
TABLE = pd.DataFrame({"label": Y, "p": P})
STORED = {
    "no zone": TIMES.dt.tz_localize(None).astype("datetime64[ns]"),
    "zone": TIMES.dt.tz_convert("Asia/Kolkata"),
    "text": TIMES.dt.strftime("%F %T"),
    "offsets": TIMES.dt.tz_convert("America/New_York").map(pd.Timestamp.isoformat),
    "mixed": TIMES.dt.strftime("%F %T").where(TIMES.index % 2 == 0, TIMES.dt.strftime(" %FT%T.000Z")),
}


def starts(every):
    periods = TIMES.dt.tz_localize(None).dt.to_period({"hour": "h", "day": "D", "week": "W-SUN", "month": "M"}[every])
    return periods.dt.start_time.dt.strftime("%FT%T" if every == "hour" else "%F")


@pytest.mark.parametrize("every", ["hour", "day", "week", "month"])
@pytest.mark.parametrize("stored", STORED)
def test_groups(every, stored, tmp_path):
    table, keys = TABLE.assign(at=STORED[stored]), starts(every)
    table.to_csv(tmp_path / "p.csv", index=False)
    for source in (table, tmp_path / "p.csv"):
        groups = evaluate_table(source, by="at", every=every).groups
        assert [(key, group.rows) for key, group in groups.items()] == sorted(keys.value_counts().items())
        assert groups[keys[0]].log_loss == close(exact(Y[keys == keys[0]], P[keys == keys[0]]))


def test_clusters_and_comparisons():
    table = TABLE.assign(at=TIMES.dt.date, q=0.1 + 0.8 * P)
    expected = evaluate(Y, P, cluster=starts("week"))
    assert evaluate_table(table, proba="p", cluster="at", every="week").stderr == close(expected.stderr)
    assert list(compare_table(table, by="at", every="month").groups) == ["1969-12-01", "1970-01-01"]


def test_other_keys_stay_as_they_are():
    table = TABLE[:4].assign(day=["2024-02-29", "unknown", None, "2024-02-01"], version="1.2.3", shard=7)
    groups = evaluate_table(table, by=["day", "version", "shard"], every="month").groups
    assert {key: group.rows for key, group in groups.items()} == {
        ("2024-02-01", "1.2.3", 7): 2,
        ("unknown", "1.2.3", 7): 1,
        (None, "1.2.3", 7): 1,
    }


def test_dates_that_come_late():
    table = TABLE.assign(day=[None] * 1199 + ["2024-02-29"])
    assert set(evaluate_table(table, by="day", every="month").groups) == {None, "2024-02-01"}


@pytest.mark.parametrize(
    ("days", "keywords", "words"),
    [
        ("2024-01-02", {"every": "year"}, "hour, day, week or month"),
        ("2024-01-02", {"by": None}, "by="),
        (20240102, {}, "no dates in ISO order"),
        ("02/01/2024", {}, "no dates in ISO order"),
        (["2024-01-02"] * 1199 + ["02/01/2024"], {}, "'02/01/2024', which is no date in ISO order"),
    ],
)
def test_refusals(days, keywords, words):
    assert words in refusal(TABLE.assign(day=days), **{"by": "day", "every": "week"} | keywords)


@pytest.mark.parametrize("other", ["20240108", "1704700000"])
def test_digits_among_dates_are_refused(other):
    table = {"label": [1, 0], "p": [0.9, 0.2], "day": ["2024-01-07", other]}
    assert other in refusal(table, by="day", every="week")
