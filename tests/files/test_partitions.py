"""Folders such as `day=2024-01-01` are columns, and a condition on them skips files."""

import shutil

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from files.expected import loss, loss_of, predictions, refusal

from logloss import compare_table, evaluate_table

TABLE = predictions(600).assign(site=np.resize(["a/b", "New York", "50%", None, "x=y"], 600))
RIGHT = loss_of(TABLE)


def with_dask(folder, keys):
    frames = pytest.importorskip("dask.dataframe")
    frames.from_pandas(TABLE, npartitions=2).to_parquet(folder, partition_on=keys, compute_kwargs={"scheduler": "sync"})


def with_duckdb(kind):
    def write(folder, keys):
        with duckdb.connect() as connection:
            connection.register("t", TABLE).execute(
                f"COPY t TO '{folder}' (FORMAT {kind}, PARTITION_BY ({','.join(keys)}))"
            )

    return write


WRITERS = {
    "pandas": lambda folder, keys: TABLE.to_parquet(folder, partition_cols=keys),
    "polars": lambda folder, keys: pl.from_pandas(TABLE).write_parquet(folder, partition_by=keys),
    "arrow": lambda folder, keys: ds.write_dataset(
        pa.table(TABLE), folder, format="csv", partitioning=keys, partitioning_flavor="hive"
    ),
    "duckdb": with_duckdb("parquet"),
    "duckdb csv": with_duckdb("csv"),
    "dask": with_dask,
}


def written(folder, *keys, writer="pandas"):
    WRITERS[writer](folder / "t", list(keys))
    return folder / "t"


@pytest.mark.parametrize("writer", WRITERS)
def test_keys_are_columns(writer, tmp_path):
    folder = written(tmp_path, "day", "label", writer=writer)
    for source in (folder, folder / "*" / "*" / "*", sorted(folder.glob("*/*/*"))):
        summary = evaluate_table(source, by="day", every="week")
        assert summary.log_loss == RIGHT
        assert {key: group.rows for key, group in summary.groups.items()} == {"2024-01-01": 400, "2024-01-08": 200}


@pytest.mark.parametrize("writer", ["pandas", "polars", "duckdb"])
def test_escaped_and_missing_values(writer, tmp_path):
    groups = evaluate_table(written(tmp_path, "site", writer=writer), by="site").groups
    assert {key: group.rows for key, group in groups.items()} == dict.fromkeys(
        ["a/b", "New York", "50%", None, "x=y"], 120
    )


@pytest.mark.parametrize("writer", ["pandas", "polars"])
def test_a_condition_skips_files(writer, tmp_path):
    folder = written(tmp_path, "day", "shard", writer=writer)
    for path in folder.glob("day=2024-01-01/*/*"):
        path.write_bytes(b"PAR1 and damaged")
    summary = evaluate_table(folder, where="day > '2024-01-01' AND shard < 3 AND id >= 300")
    assert summary.log_loss == loss_of(TABLE.query("day > '2024-01-01' and shard < 3 and id >= 300"))
    assert summary.notes[-1].message == "The condition left out 6 files and 150 rows."
    assert "Cannot be read" in refusal(folder, where="day > '2024-01-01' OR id >= 300")


def test_conditions_that_keep_nothing_or_cannot_be_applied(tmp_path):
    folder = written(tmp_path, "day")
    assert "no rows that meet" in refusal(folder, where="day > '2025-01-01'")
    assert "day=2024-01-01" in refusal(folder, where="day > 3")


def test_skipping_does_not_change_the_classes(tmp_path):
    table = TABLE.assign(label=TABLE.label + 1)
    table.to_parquet(tmp_path / "t", partition_cols=["label"])
    for source in (table, tmp_path / "t"):
        assert "leaves out have the labels 2" in refusal(source, where="label = 1", truth="label")
        assert loss(source, where="label = 1", truth="label", classes=[1, 2]) == loss_of(TABLE[TABLE.label == 0])


def test_a_files_own_column_outranks_its_folder(save):
    paths = [save(TABLE[n::2].to_csv(index=False), f"shard={n}/p.csv") for n in (0, 1)]
    for shard in range(4):
        assert loss(paths, where=f"shard = {shard}") == loss_of(TABLE[TABLE.shard == shard])


def test_settings_in_a_path_are_not_guessed(save):
    table = TABLE[["label", "p"]].rename(columns={"label": "churned"})
    first, second = (save(table.to_csv(index=False), f"target=1/run_id={n}/lr=0.{n}/p.csv") for n in (1, 2))
    assert list(evaluate_table(first, by="lr").groups) == ["0.1"]
    assert loss(first) == loss([first, second]) == compare_table(first, second).models[1].log_loss == RIGHT


@pytest.mark.parametrize(
    "name", ["day=2024-01-01.bak", "day=2024-01-01 (1)", "day=2024-01-01 copy", "old/day=2024-01-01"]
)
def test_a_copied_partition(name, tmp_path):
    folder = written(tmp_path, "day")
    shutil.copytree(folder / "day=2024-01-01", folder / name)
    assert "twice" in refusal(folder)


def test_a_table_that_was_written_twice(tmp_path):
    assert written(tmp_path, "day") == written(tmp_path, "day")
    assert "twice" in refusal(tmp_path / "t")


def test_files_of_several_models_are_no_table(save, tmp_path):
    for number in (1, 2):
        save(TABLE.assign(p=TABLE.p / number).to_csv(), f"models/model{number}.csv")
    assert "not of parts alone" in refusal(tmp_path / "models")


def test_a_delta_table_is_told_how_to_open(tmp_path, save):
    folder = written(tmp_path, "day")
    save("{}", "t/_delta_log/0.json")
    assert f"DeltaTable('{folder}').to_pyarrow_dataset()" in refusal(folder)
