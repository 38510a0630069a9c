"""Formats, paths and tables in memory."""

import datetime
import decimal
import gzip
import json
import subprocess
import sys
import uuid

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from files.expected import loss, refusal
from oracle import nats

from logloss import evaluate_table

CSV = "label,prob\n1,0.9\n0,0.2\n1,0.6\n"
DATA = {"label": [1, 0, 1], "prob": [0.9, 0.2, 0.6]}
RECORDS = [{"label": label, "prob": prob} for label, prob in zip(*DATA.values(), strict=True)]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
RIGHT = nats(0.9, 0.8, 0.6)


def parquet(columns):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


FORMATS = {
    "gzip": gzip.compress(CSV.encode()),
    "zstd": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "parquet": parquet(DATA),
    "json lines": JSON_LINES,
    "json lines, gzip": gzip.compress(JSON_LINES.encode()),
    "json lines from Windows": "\ufeff" + JSON_LINES.replace("\n", "\r\n"),
    "json lines from an old Mac": JSON_LINES.replace("\n", "\r"),
    "json array": json.dumps(RECORDS, indent=2),
    "json lists": '{"label":true,"prob":[0.1,0.9]}\n{"label":false,"prob":[0.8,0.2]}\n{"prob":[0.4,0.6],"label":true}',
}


@pytest.mark.parametrize("name", FORMATS)
def test_the_content_tells_the_format(name, save):
    assert loss(save(FORMATS[name], "predictions")) == RIGHT


@pytest.mark.parametrize("name", ["gzip", "zstd", "parquet", "json lines"])
def test_a_file_cut_short_is_refused(name, save):
    assert "Cannot be read" in refusal(save(FORMATS[name][:-6]))


def test_json_errors_name_the_line(save):
    assert "line 5: 'prob' is missing" in refusal(save(JSON_LINES + '\n{"label": 1}\n'))


def test_workbook(tmp_path):
    rows = [["Churn model"], [], ["id", "label", "prob"], [7, True, 0.9], [8, False, "20%"], [], [9, True, 0.6]]
    path = workbook(tmp_path / "p.xlsx", Scores=rows, Notes=[["Made on Monday"]])
    assert loss(path) == RIGHT
    assert list(evaluate_table(path, by="id").groups) == ["7", "8", "9"]
    assert "sheet Scores, row 8" in refusal(workbook(path, Scores=[*rows, [10, True, "oops"]]))
    assert "2 sheets" in refusal(workbook(path, Old=rows[:4], New=rows))
    assert loss(path, sheet="new") == RIGHT


def test_merged_cells_share_their_value(tmp_path):
    frame = pd.DataFrame({"g": list("aab"), "id": range(3), "label": [1, 0, 1], "prob": [0.9, 0.2, 0.6]})
    frame.set_index(["g", "id"]).to_excel(tmp_path / "p.xlsx")
    assert loss(tmp_path / "p.xlsx", where="g = 'a'") == nats(0.9, 0.8)


def test_workbook_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("logloss.sources.files.workbook.LARGEST_WORKBOOK", 100)
    assert "limit" in refusal(workbook(tmp_path / "p.xlsx", Scores=[["label", "prob"], [1, 0.9]]))


@pytest.mark.parametrize(
    "name", ["it's.csv", "a[1]*?.csv", "back\\slash[.csv", "label=0/p.csv", "é 垃圾.csv", "\udcff.csv"]
)
def test_odd_paths_stay_paths(name, save):
    save("label,prob\n1,0.1\n", "a1xy.csv")
    assert loss(save(CSV, name)) == RIGHT


def test_several_files_match_their_columns_by_name(save, tmp_path):
    save("label,prob\n", "part0.csv")
    save("label,prob,fold\n1,0.9,1\n", "part1.csv")
    save("Fold;PROB;Label\n2;0,2;0\n", "part2.csv")
    last = save(parquet({"prob": [0.6], "label": [True], "fold": [1]}), "part3.pq")
    assert loss(tmp_path / "part*") == RIGHT
    groups = evaluate_table([tmp_path / "part[12].csv", last], by="fold").groups
    assert {key: group.rows for key, group in groups.items()} == {"1": 2, "2": 1}
    assert "bad.csv, line 3" in refusal([last, save("label,prob\n1,0.5\n1,2\n", "bad.csv")])
    assert "other.csv: No column is called 'prob'" in refusal([last, save("label,p\n1,0.5\n", "other.csv")])
    assert "twice" in refusal([last, tmp_path / "part*"])


def test_paths_that_lead_nowhere(tmp_path):
    assert "no file" in refusal(tmp_path / "absent.csv")
    assert "No file matches" in refusal(tmp_path / "*.csv")
    assert "is a folder" in refusal(tmp_path)


@pytest.mark.parametrize("make", [dict, pa.table, pa.record_batch, pd.DataFrame, pl.DataFrame])
def test_tables_in_memory(make):
    assert loss(make(DATA)) == RIGHT
    assert loss(make({"y": ["b", "a"], "p": [[0.1, 0.9], [0.8, 0.2]]}), classes=["a", "b"]) == nats(0.9, 0.8)
    assert "row 1: 'prob' is missing" in refusal(make({"label": [1, 0], "prob": [0.9, None]}))
    assert "row 1: 'p' holds" in refusal(make({"y": [1, 0], "p": [[0.1, 0.9], [0.8, 0.1, 0.1]]}))


def test_pandas_oddities():
    frame = pd.DataFrame({"label": pd.Categorical(["b", "a", "b"]), "a": [0.1, 0.8, 0.4], "b": [0.9, "0.2", 0.6]})
    frame[7] = [{"x": 1}, 2, None]
    summary = evaluate_table(frame.set_index(pd.Index([5, 5, 6], name="user")), by="user")
    assert (summary.log_loss, list(summary.groups)) == (RIGHT, [5, 6])


def test_column_types(save):
    days = [datetime.date(2024, 1, day) for day in (1, 1, 2)]
    exact = [decimal.Decimal(text) for text in ("0.9", "0.2", "0.6")]
    summary = evaluate_table(save(parquet({"label": [1.0, 0.0, 1.0], "prob": exact, "day": days})), by="day")
    assert (summary.log_loss, list(summary.groups)) == (RIGHT, ["2024-01-01", "2024-01-02"])


def test_float32_keeps_its_epsilon(save):
    path = save(parquet({"label": [1, 0], "prob": np.float32([0, 0.5])}))
    assert loss(path, eps="auto") == nats(2**-23, 0.5)
    assert loss(path) == nats(2**-52, 0.5)


@pytest.mark.parametrize("as_lists", [False, True])
def test_float16_keeps_its_epsilon(as_lists, save):
    proba = pa.FixedSizeListArray.from_arrays(np.float16([1, 0, 0.5, 0.5]), 2) if as_lists else np.float16([0, 0.5])
    table = {"id": [1, 2], "label": [1, 0], "prob": proba}
    for source in (table, save(parquet(table))):
        assert loss(source, eps="auto") == nats(2**-10, 0.5)
        assert loss(source, eps="auto", truth_file={"id": [2, 1], "label": [0, 1]}) == nats(2**-10, 0.5)


def test_what_is_not_a_table():
    assert "cannot be read as a table" in refusal(np.zeros((2, 2)))
    assert "weight=" in refusal(DATA, sample_weight=[1, 2, 3])
    with pytest.raises(TypeError, match="logits"):
        evaluate_table(DATA, logit=True)


@pytest.mark.parametrize("site", [" a", "a\u200b", "e\u0301"])
def test_a_key_that_needs_tidying_may_come_late(site, save, small_batches):
    text = "label,prob,site\n" + "1,0.5,a\n0,0.5,\xe9\n"[: None if site[0] == "e" else 8] * 3000 + f"1,0.5,{site}\n"
    assert set(evaluate_table(save(text), by="site").groups) <= {"a", "\xe9"}


def test_a_long_last_line_in_a_compressed_file(save):
    assert "limit" in refusal(save(gzip.compress(b"label,prob\n" + b"1,0.9\n" * 500 + b"1,0.5" + b"0" * 40_000_000)))


@pytest.mark.parametrize("line", ["1,{}\n", '{{"label": 1, "prob": {}}}\n'])
def test_a_large_zstd_file_cut_short(line, save):
    text = "label,prob\n" * (line[0] == "1") + "".join(map(line.format, np.random.default_rng(0).random(300_000)))
    assert "Cannot be read" in refusal(save(pa.compress(text.encode(), "zstd", asbytes=True)[:-100_000]))


def test_an_object_of_columns_is_not_one_row(save):
    assert "records" in refusal(save('{"label": [0, 0, 1], "p": [0.1, 0.3, 0.6]}'))


def test_spark_vectors_in_parquet(save):
    kind = pa.struct(
        {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    )
    vectors = [(1, None, None, [0.1, 0.9, 0.0]), (0, 3, [0, 2], [0.8, 0.2])]
    table = {
        "label": [1, 0],
        "raw": pa.array([(1, None, None, [-1.0, 1.0, 0])] * 2, kind),
        "p": pa.array(vectors, kind),
    }
    assert loss(save(parquet(table))) == nats(0.9, 0.8)


def test_polars_categories():
    frame = pl.DataFrame({"label": pl.Series(["cat", "dog"], dtype=pl.Categorical), "p_cat": [0.8, 0.3]})
    summary = evaluate_table(frame.with_columns(site=pl.lit("a").cast(pl.Enum(["b", "a"]))), by="site")
    assert (summary.log_loss, list(summary.groups)) == (nats(0.8, 0.7), ["a"])


@pytest.mark.parametrize(
    "keys",
    [
        pd.period_range("2024-01", periods=3, freq="M"),
        pd.cut([1, 5, 9], [0, 2, 6, 10]),
    ],
)
def test_pandas_keys_read_as_pandas_prints_them(keys):
    summary = evaluate_table(pd.DataFrame({"label": [1, 0, 1], "prob": [0.9, 0.2, 0.6], "key": keys}), by="key")
    assert (summary.log_loss, set(summary.groups)) == (RIGHT, set(map(str, keys)))


def test_columns_named_as_pandas_users_do():
    frame = pd.DataFrame({0: [1, 0], "label": [0, 0], "a": [0.1, 0.8], "b": [0.9, 0.2]})
    assert loss(frame, truth=0, proba=frame.columns[2:]) == nats(0.9, 0.8)
    assert "not its values" in refusal(frame, by=frame.label)


def test_tall_rows_in_a_workbook_are_not_repeated(tmp_path):
    book = openpyxl.load_workbook(workbook(tmp_path / "p.xlsx", S=[["y", "p"], [], [1, 0.9], [], [0, 0.2]]))
    for cells in ("A1:A2", "B1:B2", "A3:A4", "B3:B4"):
        book["S"].merge_cells(cells)
    book.save(tmp_path / "p.xlsx")
    assert loss(tmp_path / "p.xlsx") == nats(0.9, 0.8)


def test_times_with_a_zone_stay_times():
    times = pd.date_range("2024-03-01", periods=3, freq="h", tz="UTC")
    frame = pd.DataFrame({"label": [1, 0, 1], "prob": [0.9, 0.2, 0.6], "ts": times})
    assert loss(frame, where="ts >= '2024-03-01T01:00:00Z'") == nats(0.8, 0.6)


def test_spreadsheet_errors_are_no_blank_row(tmp_path):
    path = workbook(
        tmp_path / "p.xlsx", S=[["label", "prob"], [1, 0.9], ["#REF!", "#REF!"], ["#N/A", "#N/A"], [0, 0.2]]
    )
    assert "row 3: 'label' holds '#REF!'" in refusal(path)
    summary = evaluate_table(path, na="#REF!", drop_missing=True)
    assert (summary.log_loss, summary.dropped) == (nats(0.9, 0.8), 2)


def test_names_that_differ_only_in_case(save):
    columns = {"y": [1, 0], "P": [0.1, 0.8], "p": [0.9, 0.2]}
    lines = '{"y": 1, "P": 0.1, "p": 0.9}\n{"y": 0, "p": 0.2, "P": 0.8}\n'
    for source in (columns, save(parquet(columns), "a"), save(lines, "b"), save("y,P,p\n1,.1,.9\n0,.8,.2\n", "c")):
        assert (loss(source, proba="p"), loss(source, proba="P")) == (nats(0.9, 0.8), nats(0.1, 0.2))


def test_unused_columns_do_no_harm(tmp_path):
    odd = {
        "bytes": [b"\xff\xd8", b"\0", None],
        "record": [{"a": [1]}] * 3,
        "nested": [[[1.5]], [], None],
        "records": [[{"a": 1}]] * 3,
        "words": [["a", "b"], [], None],
        "wait": [datetime.timedelta(1)] * 3,
        "nothing": [None] * 3,
    }
    frame = pl.DataFrame(DATA | odd).with_columns(big=pl.lit(1, pl.Int128))
    frame.write_parquet(tmp_path / "p.parquet")
    objects = DATA | odd | {"object": [object(), 1, "a"], "complex": np.ones(3, complex), "long": [2**70] * 3}
    twice = pa.table(
        [*DATA.values(), [5, 6, 7], pa.array([uuid.UUID(int=7).bytes] * 3, pa.uuid())], ["label", "prob", "x", "x"]
    )
    for source in (frame, tmp_path / "p.parquet", objects, pd.DataFrame(objects), twice):
        assert loss(source) == RIGHT


KEYS = [
    ([2024], [2024.0], "2024.0", "2024"),
    ([True], ["TRUE"], "True", "true"),
    ([2**60 + 1], [decimal.Decimal(2**60 + 1)], f"{2**60 + 1}", f"{2**60 + 1}"),
    ([123456789012.0], [123456789012], "123456789012", "123456789012"),
    (np.float32([0.1]), [decimal.Decimal("0.10")], "0.1", "0.1"),
    ([datetime.date(2024, 1, 2)], [datetime.datetime(2024, 1, 2)], "2024-01-02T00:00:00Z", "2024-01-02"),
    (
        pa.array([datetime.datetime(2024, 1, 2, 8)], pa.timestamp("ns", "Asia/Tokyo")),
        ["2024-01-02 08:00"],
        "2024-01-02T09:00:00.000+01:00",
        "2024-01-02 08:00:00",
    ),
]


@pytest.mark.parametrize(("first", "second", "text", "key"), KEYS)
def test_one_value_is_one_key_in_every_part(first, second, text, key, save):
    parts = [{"y": [1], "p": [0.9], "k": first}, save(parquet({"y": [0], "p": [0.2], "k": second}), "p.parquet")]
    groups = evaluate_table([*parts, save(f"y,p,k\n1,0.6,{text}\n")], proba="p", by="k").groups
    assert {key: group.rows for key, group in groups.items()} == {key: 3}


def test_long_keys_never_pass_through_a_float():
    long = {"y": [1, 0], "p": [0.9, 0.2], "k": [2**60, 2**60 + 1]}
    assert list(evaluate_table([long, {"y": [1], "p": [0.6], "k": [None]}], by="k").groups) == [*long["k"], None]
    assert "more digits than a float" in refusal([long, {"y": [1], "p": [0.6], "k": [7.0]}], by="k")


def test_series_in_another_order_are_refused():
    frame = pd.DataFrame(DATA)
    for columns in ({"label": frame.label, "prob": frame.prob[::-1]}, {"label": frame.label[::-1], "prob": frame.prob}):
        assert "another order" in refusal(columns)
    assert loss({"label": frame.label.set_axis([7, 9, 8]), "prob": frame.prob}) == RIGHT


def test_plain_files_load_neither_pandas_nor_duckdb(save):
    paths = [str(save(CSV.replace("0.9", "90%"))), str(save(parquet(DATA), "p.parquet"))]
    code = f"import logloss, sys; logloss.evaluate_table({paths}, by='label'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert {"pandas", "duckdb"}.isdisjoint(loaded)
