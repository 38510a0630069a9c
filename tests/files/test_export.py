"""Each row's loss, written to a file."""

import csv
import math

import pyarrow.parquet as pq
import pytest
from files.expected import refusal
from oracle import close

from logloss import evaluate_table


def test_parquet_has_each_rows_loss_beside_its_keys(save, tmp_path):
    first = save("id,label,prob\n007,1,0.9\nb,1,\nc,0,0.2\n", "a.csv")
    second = save("id,label,prob\nd,1,0.6\n", "b.csv")
    evaluate_table([first, second], id="id", drop_missing=True, rows=tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {
        "file": [str(first), str(first), str(second)],
        "row": [1, 3, 1],
        "id": ["007", "c", "d"],
        "label": [1, 0, 1],
        "prob": [0.9, 0.2, 0.6],
        "loss": close([-math.log(p) for p in (0.9, 0.8, 0.6)], rel=1e-15),
    }


def test_csv_cells_cannot_run_in_a_spreadsheet(save, tmp_path):
    keys = ["=1+1", "@SUM(A1)", "-A1", "+1+1", "-5", "a=b"]
    path = save("label,prob,=tag\n" + "".join(f"yes,0.5,{key}\n" for key in keys))
    evaluate_table(path, by="=tag", rows=tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["'=tag"] for row in rows] == ["'=1+1", "'@SUM(A1)", "'-A1", "'+1+1", "-5", "a=b"]
    assert [float(row["loss"]) for row in rows] == close([math.log(2)] * 6, rel=1e-15)


@pytest.mark.usefixtures("small_batches")
def test_the_file_appears_whole_or_not_at_all(save, tmp_path):
    earlier = save("earlier", "out.csv")
    refusal(save("label,prob\n" + "1,0.9\n" * 3000 + "1,1.9\n"), rows=earlier)
    assert earlier.read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"out.csv", "p.csv"}


def test_inputs_are_never_replaced(save, tmp_path):
    predictions, truth = save("id,prob\na,0.9\n"), save("id,label\na,1\n", "truth.csv")
    (tmp_path / "link.csv").symlink_to(truth)
    for target in (predictions, truth, tmp_path / "link.csv"):
        assert "one of the inputs" in refusal(tmp_path / "p*.csv", truth_file=truth, rows=target)


def test_targets_that_cannot_be_written(save, tmp_path):
    path = save("label,prob\n1,0.9\n")
    assert ".csv or .parquet" in refusal(path, rows=tmp_path / "out.txt")
    assert "cannot be written" in refusal(path, rows=tmp_path / "absent" / "out.csv")
