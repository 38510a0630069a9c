"""Rows keep their places in files of many row groups, which are read on several threads."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from logloss import InputError, compare_table, evaluate_table

ROWS, HOLE = 1_200_000, 1_000_000
LONG_IN = "k IN (0, 1, 2, 3, 4, 5, 6)"


@pytest.fixture(scope="module")
def columns():
    random, p = np.random.default_rng(0), np.linspace(0.01, 0.99, ROWS)
    k = random.integers(0, 10, ROWS)
    k[HOLE] = 0
    return {"id": np.arange(ROWS), "y": (random.random(ROWS) < p) * 1, "p": p, "k": k}


def saved(path, columns):
    if path.suffix == ".csv":
        pyarrow.csv.write_csv(pa.table(columns), path)
    else:
        pq.write_table(pa.table(columns), path, row_group_size=20_000)
    return path


def losses(y, p):
    return -np.log(np.where(y == 1, p, 1 - p))


@pytest.mark.parametrize("name", ["p.parquet", "p.csv"])
def test_a_late_gap_under_a_long_in(columns, name, tmp_path):
    hole = columns["id"] == HOLE
    path, kept = saved(tmp_path / name, columns | {"p": pa.array(columns["p"], mask=hole)}), (columns["k"] < 7) & ~hole
    right = losses(columns["y"], columns["p"])[kept]
    for rows in (None, tmp_path / "rows.parquet"):
        summary = evaluate_table(path, where=LONG_IN, drop_missing=True, rows=rows)
        assert (summary.rows, summary.dropped) == (kept.sum(), 1)
        assert summary.log_loss == pytest.approx(right.mean(), rel=1e-13, abs=0)
    written = pq.read_table(tmp_path / "rows.parquet")
    assert np.array_equal(written["row"], np.flatnonzero(kept) + 1)
    np.testing.assert_allclose(written["loss"], right, rtol=1e-13)
    with pytest.raises(InputError) as caught:
        evaluate_table(path, where=LONG_IN)
    assert caught.value.row == HOLE


def test_large_files_pair_by_position(columns, tmp_path):
    timid = 0.1 + 0.8 * columns["p"]
    paths = saved(tmp_path / "a.parquet", columns), saved(tmp_path / "b.parquet", columns | {"p": timid})
    worse = compare_table(*paths).models[1]
    assert worse.log_loss == pytest.approx(losses(columns["y"], timid).mean(), rel=1e-13, abs=0)


@pytest.mark.parametrize("where", ["k IN (SELECT unnest([0, 1, 2]))", "k = ANY (SELECT 1 UNION SELECT 2)"])
def test_a_condition_that_needs_a_join_is_refused(where):
    with pytest.raises(InputError, match="subquery"):
        evaluate_table({"y": [1, 0], "p": [0.9, 0.2], "k": [1, 2]}, where=where)
