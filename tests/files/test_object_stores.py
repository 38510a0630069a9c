"""Addresses of object stores, against an S3 server on loopback."""

import gzip
import io

import numpy as np
import pytest
from files.expected import loss, loss_of, predictions, refusal
from files.servers import s3_server, web_server

from logloss import evaluate_table

TABLE = predictions(3000)
RIGHT = loss_of(TABLE)
CSV = TABLE.to_csv(index=False).encode()


def saved_arrays():
    np.savez(sink := io.BytesIO(), label=TABLE.label, p=TABLE.p)
    return sink.getvalue()


FORMATS = {
    "csv": lambda: CSV,
    "csv.gz": lambda: gzip.compress(CSV),
    "parquet": lambda: TABLE.to_parquet(row_group_size=1000),
    "jsonl": lambda: "".join(
        f'{{"label": {y}, "p": {p}}}\n' for y, p in zip(TABLE.label, TABLE.p, strict=True)
    ).encode(),
    "npz": saved_arrays,
}


@pytest.fixture(scope="module")
def server():
    with s3_server() as server:
        yield server


@pytest.fixture
def s3(server, monkeypatch):
    """Every object counts as large, and so is read in ranges."""
    monkeypatch.setattr("logloss.sources.files.file._SMALL_OBJECT", 0)
    server.requests, server.sent, server.fails = [], 0, lambda environ: False
    return server


@pytest.mark.parametrize("kind", FORMATS)
def test_formats(kind, s3):
    assert loss(s3.put(f"formats/p.{kind}", FORMATS[kind]())) == RIGHT


def test_only_the_columns_in_use_are_fetched(s3):
    table = predictions(100_000).assign(
        **{f"x{n}": np.random.default_rng(n).integers(2**60, size=100_000) for n in range(8)}
    )
    data = table.to_parquet(row_group_size=5000)
    assert loss(s3.put("wide.parquet", data)) == loss_of(table)
    assert s3.sent < len(data) / 3


def test_a_listing_of_several_pages(server):
    for number in range(1010):
        server.put(f"many/n={number:04}/part-0.csv", TABLE[number : number + 1].to_csv(index=False).encode())
    server.put("many/_SUCCESS", b"")
    server.put("many/", b"")
    server.requests = []
    summary = evaluate_table("s3://bucket/many", where="n >= 995 OR n < 2", truth="label", proba="p")
    assert summary.log_loss == loss_of(TABLE.iloc[[0, 1, *range(995, 1010)]])
    assert "left out 993 files" in summary.notes[-1].message
    assert len(server.requests) < 100


def test_patterns_and_files_that_come_later(s3):
    for done, day in enumerate(sorted(set(TABLE.day)), 1):
        s3.put(f"days/day={day}/data_0.parquet", TABLE[TABLE.day == day].drop(columns="day").to_parquet())
        for source in ("s3://bucket/days/", "s3://bucket/days/*/*.parquet", "s3://bucket/days/day=*"):
            summary = evaluate_table(source, by="day")
            assert (len(summary.groups), summary.log_loss) == (done, loss_of(TABLE[TABLE.day <= day]))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("_temporary/0/part-1.csv", "has not finished"),
        ("_delta_log/0.json", "DeltaTable('s3://"),
        ("part-1.csv", "twice"),
    ],
)
def test_folders_are_checked_as_local_ones_are(name, words, s3):
    folder = f"checked{len(name)}"
    s3.put(f"{folder}/part-0.csv", CSV)
    s3.put(f"{folder}/{name}", CSV)
    assert words in refusal(f"s3://bucket/{folder}")


@pytest.mark.parametrize("kind", ["csv", "csv.gz", "parquet"])
def test_any_request_may_fail(kind, s3, small_batches):
    source = s3.put(f"failing.{kind}", FORMATS[kind]())
    assert loss(source) == RIGHT
    count = len(s3.requests)
    for first in (0, count // 2, count - 1):
        s3.requests, s3.fails = [], lambda _, first=first: len(s3.requests) > first
        assert refusal(source).startswith(f"{source}: Cannot be read")


def test_what_is_not_there(s3):
    assert "There is no file s3://bucket/none.csv" in refusal("s3://bucket/none.csv")
    assert "No file matches" in refusal("s3://bucket/none*.csv")
    assert "are not read" in refusal("nothing://bucket/p.csv")


def test_a_signed_web_address(s3):
    def app(environ, start_response):
        is_signed, is_cut = environ["QUERY_STRING"] == "sig=s3cr3t", environ["PATH_INFO"] == "/cut.csv"
        start_response("200 OK" if is_signed else "403 Forbidden", [("Content-Length", str(len(CSV)))])
        return [CSV[: CSV.index(b"\n", 5000) + 1] if is_cut else CSV]

    with web_server(app) as site:
        assert loss(f"{site}/p.csv?sig=s3cr3t") == RIGHT
        for message in (refusal(f"{site}/p.csv?sig=s3cr3t0"), refusal(f"{site}/cut.csv?sig=s3cr3t")):
            assert "Cannot be read" in message
            assert "s3cr3t" not in message
