"""Lazy frames, datasets and streams give what the same rows in a frame give."""

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from files.expected import loss, loss_of, predictions, refusal

from logloss import compare_table, evaluate_table

TABLE = predictions(5000).sort_values("label", ignore_index=True)
SOURCES = {
    "lazy frame": lambda table: pl.from_pandas(table).lazy(),
    "dataset": lambda table: ds.dataset(pa.table(table).to_batches(700)),
    "scanner": lambda table: ds.dataset(pa.table(table)).scanner(batch_size=700),
    "reader": lambda table: pa.table(table).to_reader(700),
    "relation": lambda table: duckdb.connect().from_df(table),
}


@pytest.fixture(autouse=True)
def _short_memory(small_batches, monkeypatch):
    monkeypatch.setattr("logloss.sources.tables.lazy.MOST_HELD", 50_000)


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
class TestEverySource:
    def test_the_same_as_a_frame(self, source):
        """The second class comes late, so the rows are read more than once."""
        table, keywords = TABLE.assign(label=TABLE.label + 1), {"by": "day", "cluster": "shard", "where": "id > 9"}
        assert evaluate_table(source(table), **keywords).to_dict() == evaluate_table(table, **keywords).to_dict()

    def test_a_bad_cell(self, source):
        table = TABLE.assign(p=np.where(TABLE.index == 4321, "oops", TABLE.p.astype(str)))
        assert "row 4321: 'p' holds 'oops'" in refusal(source(table))

    def test_no_rows(self, source):
        assert "no rows" in refusal(
            source(TABLE[:0]) if source is not SOURCES["dataset"] else ds.dataset(pa.table(TABLE[:0]))
        )

    def test_named_models(self, source):
        comparison = compare_table({"old": source(TABLE.assign(p=0.1 + 0.8 * TABLE.p)), "new": source(TABLE)})
        assert (comparison.models[0].name, comparison.models[0].log_loss) == ("new", loss_of(TABLE))


def test_a_lazy_frame_computes_only_the_columns_in_use():
    fails_late = pl.when(pl.int_range(pl.len()) > 4000).then(pl.lit("x")).otherwise(pl.lit("1"))
    frame = pl.from_pandas(TABLE).with_columns(other=fails_late, big=pl.lit(1, pl.Int128)).lazy()
    frame = frame.with_columns(pl.col("other").cast(pl.Int8)).rename({"p": "^p.*$"})
    assert loss(frame, truth="label", proba="^p.*$") == loss_of(TABLE)
    assert "Cannot be read" in refusal(frame, by="other")


def test_a_dataset_keeps_its_filter_and_its_checksums(tmp_path):
    pq.write_to_dataset(pa.table(TABLE), tmp_path, ["day"], write_page_checksum=True, compression="none")
    dataset = ds.dataset(tmp_path, partitioning="hive")
    assert loss(dataset.filter(ds.field("day") > "2024-01-01")) == loss_of(TABLE[TABLE.day > "2024-01-01"])
    path = next(tmp_path.glob("day=2024-01-10/*"))
    number = TABLE.p[TABLE.day == "2024-01-10"].iloc[500]
    path.write_bytes(path.read_bytes().replace(number.tobytes(), np.float64(0.5).tobytes()))
    assert "checksum" in refusal(dataset)


def test_a_stream_that_fails_is_never_taken_for_a_shorter_one():
    def batches():
        yield from pa.table(TABLE.assign(label=TABLE.label + 1)).to_batches(700)[:-1]
        raise ConnectionError("the line went dead")

    reader = pa.RecordBatchReader.from_batches(pa.table(TABLE).schema, batches())
    assert "the line went dead" in refusal(reader)


@pytest.mark.parametrize("name", ["lazy frame", "dataset", "reader"])
def test_ordered_categories_count_as_in_a_frame(name):
    labels = (
        TABLE.label.map({0: "low", 1: "high"}).astype("category").cat.reorder_categories(["low", "high"], ordered=True)
    )
    table = TABLE.assign(label=labels)
    frame = pl.from_pandas(table).with_columns(pl.col("label").cast(pl.String).cast(pl.Enum(["low", "high"])))
    eager, lazy = (frame, frame.lazy()) if name == "lazy frame" else (table, SOURCES[name](table))
    assert refusal(lazy) == refusal(eager)
