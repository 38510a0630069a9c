"""A condition chooses the same rows in every format."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from files.expected import loss, refusal
from oracle import nats

from logloss import evaluate_table

pytestmark = pytest.mark.usefixtures("small_batches")

N = np.arange(3000)
DAY = pd.Timestamp("2024-01-01") + pd.to_timedelta(N % 300, "D")
TABLE = pd.DataFrame(
    {
        "label": N % 2,
        "prob": np.random.default_rng(0).uniform(0.01, 0.99, len(N)),
        "day": DAY.date,
        "time": DAY + pd.to_timedelta(N % 3 * 12, "h"),
        "zoned": DAY.tz_localize("+09:00"),
        "n": N % 120,
        "least": N % 50,
        "x": np.where(N % 7 == 0, np.nan, N % 20 / 2),
        "long": 2**60 + N,
        "flag": N % 3 == 0,
        "zip": [f"{n % 12:05}" for n in N],
        "version": np.array(["1.1", "1.10", "2.0"])[N % 3],
        "site": np.array(["NA", "b", "a 9", "a 10"])[N % 4],
    }
)
T = TABLE
CONDITIONS = {
    "day <= '2024-05-05'": DAY <= "2024-05-05",
    "day < '2024-05-05 12:00'": DAY <= "2024-05-05",
    "day BETWEEN DATE '2024-02-01' AND DATE '2024-02-29'": DAY.month == 2,
    "time <= '2024-05-05'": T.time <= "2024-05-05",
    "time IN ('2024-01-01', '2024-01-02T12:00')": T.time.isin(pd.to_datetime(["2024-01-01 00:00", "2024-01-02 12:00"])),
    "time::DATE = '2024-01-02'": T.time.dt.normalize() == "2024-01-02",
    "month(day) = 3 AND time > day": (DAY.month == 3) & (N % 3 > 0),
    "zoned >= '2024-05-05'": DAY > "2024-05-05",
    "zoned >= '2024-05-05 00:00:00+09:00'": DAY >= "2024-05-05",
    "n > 9": T.n > 9,
    "n > '9'": T.n > 9,
    "n >= '9.4'": T.n > 9,
    "n > least": T.n > T.least,
    "n % 7 = 0 OR n IN (1, 2, 3, 4, 5, 6)": (T.n % 7 == 0) | (T.n < 7),
    "x > 2": T.x > 2,
    "x = '2'": T.x == 2,
    "x IS NULL": T.x.isna(),
    "abs(x - 5) < 1": abs(T.x - 5) < 1,
    f"long = {2**60 + 1}": N == 1,
    f"long > {2**60 + 2}": N > 2,
    "flag": T.flag,
    "NOT flag": ~T.flag,
    "flag = true": T.flag,
    "flag = 1": T.flag,
    "flag = 'True'": T.flag,
    "zip = '00007'": N % 12 == 7,
    "zip LIKE '0001%'": N % 12 >= 10,
    "length(n::VARCHAR) = 3": T.n > 99,
    "version = '1.10'": N % 3 == 1,
    "version IN ('2.0', '1.1')": N % 3 != 1,
    "site = 'NA' OR site > 'a 5'": N % 4 < 3,
    "upper(site) = 'B'": N % 4 == 1,
    "true": N >= 0,
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("where")
    TABLE.to_csv(folder / "p.csv", index=False, na_rep="NaN")
    TABLE.to_parquet(folder / "p.parquet", row_group_size=500)
    TABLE.to_json(folder / "p.json", orient="records", date_format="iso", double_precision=15)
    TABLE[:1000].to_csv(folder / "head.csv", index=False)
    return [TABLE, folder / "p.csv", folder / "p.parquet", folder / "p.json", [folder / "head.csv", TABLE[1000:]]]


@pytest.mark.parametrize("where", CONDITIONS)
def test_every_format_keeps_the_same_rows(where, sources, monkeypatch):
    monkeypatch.setattr("logloss.sources.tables.table.BATCH_CELLS", 2400)
    kept = TABLE[np.asarray(CONDITIONS[where])]
    for source in sources:
        summary = evaluate_table(source, truth="label", proba="prob", where=where)
        assert (summary.rows, summary.log_loss) == (len(kept), nats(*abs(1 - kept.label - kept.prob))), source


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%b %d, %Y", "%Y/%m/%d"])
def test_dates_in_another_order_are_refused_until_their_order_is_given(spelling, tmp_path):
    table = TABLE[["label", "prob"]].assign(day=DAY.strftime(spelling), end=DAY[-1].strftime(spelling))
    table.to_csv(path := tmp_path / "p.csv", index=False)
    limit = f"{pd.Timestamp('2024-05-05'):{spelling}}"
    for where in ("day <= '2024-05-05'", "day = '2024-05-05'", f"day <= '{limit}'", "day < end_", "day > '2024'"):
        assert "condition" in refusal(path, where=where.replace("end_", '"end"'))
    assert (
        evaluate_table(path, where=f"strptime(day, '{spelling}') <= '2024-05-05'").rows == (DAY <= "2024-05-05").sum()
    )


def test_a_month_bounds_dates_in_text(save):
    assert loss(save("y,p,day\n1,0.9,2024-04-30\n1,0.6,2024-05-01\n"), where="day >= '2024-05'") == nats(0.6)


@pytest.mark.parametrize("where", ["age > 30", "age > '30'", "age = 40", "age > label"])
@pytest.mark.parametrize("before", [0, 5000])
def test_a_word_among_numbers(where, before, save):
    path = save("label,prob,age\n" + "1,0.9,40\n" * before + "1,0.2,unknown\n1,0.9,40\n")
    assert f"line {before + 2}: 'age' holds 'unknown'" in refusal(path, where=where)
    assert loss(path, where=where, na="unknown") == nats(0.9)


@pytest.mark.parametrize(
    "where",
    [
        "n > (SELECT 1)",
        "EXISTS (FROM 'other.csv')",
        "row_number() OVER () < 9",
        "random() < 0.5",
        "#1 = 1",
        "n > avg(n)",
    ],
)
def test_a_condition_sees_only_its_row(where):
    assert "condition" in refusal(TABLE, truth="label", proba="prob", where=where)


def test_the_machines_time_zone_changes_nothing(sources):
    call = f"logloss.evaluate_table({str(sources[2])!r}, proba='prob', where='day(zoned) = 1', by='zoned')"
    code = f"import logloss; print(*{call}.groups, sep='\\n')"
    environment = os.environ | {"TZ": "Asia/Tokyo"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, check=True, capture_output=True, text=True)
    assert done.stdout.splitlines() == [f"2024-{month:02}-01 15:00:00" for month in range(1, 11)]
