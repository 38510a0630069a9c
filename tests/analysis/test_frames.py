"""Summaries and comparisons as tables, and the order in which groups are listed."""

import csv
import datetime
import io
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from oracle import close, sound

from logloss import compare, evaluate, evaluate_table
from logloss.cli.app import run

TRUTH, PROBA = sound(600)
MODELS = {"rough": PROBA**2, "old": PROBA**1.5, "new": PROBA}
KEYS = {"site": np.resize(["web", "app", None], 600), "fold": np.arange(600) // 300}


def assert_holds(row, record, names):
    for name in names:
        assert row[name] == close(getattr(record, name), rel=0, nan_ok=True), name
    assert (row["low"], row["high"]) == close(record.interval, rel=0, nan_ok=True)


def test_a_summary_has_a_row_for_each_group():
    summary = evaluate(TRUTH, PROBA, by=KEYS)
    table, whole = summary.to_arrow(), evaluate(TRUTH, PROBA).to_arrow()
    numbers = [name for name, value in summary.to_dict().items() if isinstance(value, int | float)]
    assert (table.drop_columns(list(KEYS)).schema, len(whole)) == (whole.schema, 1)
    assert [(row["site"], row["fold"]) for row in table.to_pylist()] == list(summary.groups)
    for row, record in zip(table.to_pylist() + whole.to_pylist(), [*summary.groups.values(), summary], strict=True):
        assert_holds(row, record, numbers)


@pytest.mark.parametrize("reference", [None, "old"])
def test_a_comparison_has_a_row_for_each_group_and_model(reference):
    comparison = compare(TRUTH, MODELS, by=KEYS, cluster=np.arange(600) % 31, reference=reference)
    frame = comparison.to_pandas()
    assert list(frame.model) == ["new", "old", "rough"] * 6
    for row in comparison.to_arrow().to_pylist():
        group = comparison.groups[row["site"], row["fold"]]
        (model,) = (model for model in group.models if model.name == row["model"])
        assert_holds(row, model, ["log_loss", "difference", "relative", "stderr", "p_value", "clipped"])
        assert (row["rows"], row["clusters"], row["against"]) == (group.rows, group.clusters, reference or "new")
    pd.testing.assert_frame_equal(comparison.groups["app", 0].to_pandas(), frame[:3].drop(columns=list(KEYS)))
    assert len(compare(TRUTH, MODELS, reference=reference).to_arrow()) == 3


@pytest.mark.parametrize(
    ("keys", "expected", "kind"),
    [
        ([2.5, np.nan, 1.0], [1.0, 2.5, None], pa.float64()),
        ([2**60 + 1, 3, 2**60], [3, 2**60, 2**60 + 1], pa.int64()),
        (np.array([2, "a", 2.5], object), ["2", "2.5", "a"], pa.string()),
        (np.array(["2024-03-01", "NaT", "NaT"], "datetime64[D]"), [datetime.date(2024, 3, 1), None], pa.date32()),
        ([None] * 3, [None], pa.string()),
    ],
)
def test_keys_keep_their_values_and_give_way_to_fields(keys, expected, kind):
    column = evaluate([1, 0, 1], [0.9, 0.2, 0.6], by={"rows": keys}).to_arrow()["rows_"]
    assert (column.to_pylist(), column.type) == (expected, kind)


@pytest.mark.parametrize("command", [["score", "--proba", "new"], ["compare", "--model", "=old", "--model", "new"]])
def test_csv_keeps_text_as_text(command, tmp_path, capsys):
    sites = ["=1+1", "@x", 'a,"b"', "-3"]
    frame = pd.DataFrame({"y": TRUTH, "=old": MODELS["old"], "new": PROBA, "+site": np.resize(sites, 600), "w": 2})
    frame.to_csv(tmp_path / "p.csv", index=False)
    arguments = [command[0], str(tmp_path / "p.csv"), *command[1:], "--by", "+site", "--weight", "w", "--csv"]
    assert run(arguments) == 0
    output, messages = capsys.readouterr()
    rows = list(csv.DictReader(io.StringIO(output)))
    assert {row["'+site"] for row in rows} == {"'=1+1", "'@x", 'a,"b"', "-3"}
    assert {row["model"] for row in rows} == ({"'=old", "new"} if command[0] == "compare" else {"p"})
    assert float(rows[0]["log_loss"]) == close(evaluate(TRUTH[3::4], PROBA[3::4]).log_loss, rel=1e-14)
    assert ("nan" in output.lower(), "--count" in messages) == (False, True)
    assert run([*arguments, "--json"]) == 2


DAYS = pd.date_range("2023-12-10", periods=60)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("keys", [list(DAYS.date), list(DAYS.strftime("%F")), list(range(-5, 55))])
def test_dates_and_numbers_are_listed_whole_and_in_order(keys, suffix, tmp_path):
    frame = pd.DataFrame({"y": TRUTH, "p": PROBA, "key": keys * 10}).sample(frac=1, random_state=0)
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"p.{suffix}", index=False)
    records = (evaluate_table(path, proba="p", by="key"), compare(frame.y, {"a": frame.p, "b": frame.p}, by=frame.key))
    for record in records:
        assert re.findall(r"^(\S+) +(?:b +)?10 ", repr(record), re.MULTILINE) == list(map(str, keys))


def test_of_very_many_numbers_the_worst_are_listed_in_order():
    summary = evaluate(TRUTH, PROBA, by=np.arange(600))
    worst = sorted(sorted(summary.groups, key=lambda key: -summary.groups[key].log_loss)[:20])
    assert "(worst 20 of 600)" in repr(summary)
    assert re.findall(r"^(\d+) +1 ", repr(summary), re.MULTILINE) == list(map(str, worst))


def test_a_summary_names_its_model():
    summary = evaluate_table({"y": TRUTH, "new": PROBA, "site": ["a", "b"] * 300}, proba="new", by="site")
    assert summary.to_arrow().select([0, 1]).to_pydict() == {"site": ["a", "b"], "model": ["new", "new"]}
    assert summary.groups["a"].to_arrow()["model"].to_pylist() == ["new"]
