"""Each kind of source beside its own library's bare read of the same two columns, and its memory as the rows grow.

Each run is a whole process. PostgreSQL and the S3 server run on loopback, on the same cores.
"""

import contextlib
import sys
import time
from functools import cache
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench.files import PEAK, folder, python, written
from bench.race import shown
from tests.files import servers

TURNS = 2
ROWS, SLOW_ROWS = 2_000_000, 400_000
OURS = "import logloss, sys; name = sys.argv[1]; {}; logloss.evaluate_table({})"
DRAIN = "for _ in {}: pass"
DATASET = "import pyarrow.dataset as ds; data = ds.dataset(name)"
BARE_DATASET = f"{DATASET}\n" + DRAIN.format("data.to_batches(columns=['label', 'p'])")
STREAM = "import pyarrow as pa; data = pa.ipc.open_stream(pa.OSFile(name))"
LAZY = "import polars as pl; data = pl.scan_parquet(name)"
BARE_ADBC = "from adbc_driver_{}.dbapi import connect; cursor = connect(name).cursor()\n"
BARE_ADBC += "cursor.execute('SELECT label, p FROM scores')\n" + DRAIN.format("cursor.fetch_record_batch()")

stack = contextlib.ExitStack()


@cache
def table(rows):
    random = np.random.default_rng(0)
    p = random.uniform(0.001, 0.999, rows)
    return pa.table({"label": (random.random(rows) < p).astype(np.int32), "p": p, "day": np.arange(rows) * 40 // rows})


def parts(rows):
    if not (path := folder() / f"parts{rows}").exists():
        pq.write_to_dataset(table(rows), path, ["day"])
    return path


def stream(rows):
    with pa.ipc.new_stream(str(path := folder() / f"{rows}.arrows"), table(rows).schema) as writer:
        writer.write_table(table(rows), 1 << 17)
    return path


def duckdb_file(rows):
    import duckdb

    with duckdb.connect(path := folder() / f"{rows}.duckdb") as connection:
        connection.execute("SET enable_progress_bar = false").from_arrow(table(rows)).create("scores")
    return path


def ingested(dbapi, address, rows):
    with dbapi.connect(address) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("scores", table(rows), mode="replace")
        connection.commit()
    return address


def sqlite_file(rows):
    from adbc_driver_sqlite import dbapi

    return ingested(dbapi, str(folder() / f"{rows}.sqlite"), rows)


@cache
def server(start):
    return stack.enter_context(start())


def postgres(rows):
    from adbc_driver_postgresql import dbapi

    password = quote(servers.PASSWORD, safe="")
    return ingested(dbapi, f"postgresql://tester:{password}@{server(servers.postgres_server)}/postgres", rows)


def s3(rows):
    for path in parts(rows).glob("*/*"):
        server(servers.s3_server).put(str(path.relative_to(folder())), path.read_bytes())
    return f"s3://bucket/{parts(rows).name}"


def arrays(save, suffix):
    def write(rows):
        save(path := folder() / f"{rows}.{suffix}", {name: table(rows)[name].to_numpy() for name in ("label", "p")})
        return path

    return write


def save_tensors(path, columns):
    from safetensors.numpy import save_file

    save_file(columns, path)


def save_npy(path, columns):
    np.save(path, columns["p"])
    np.save(path.with_name("label.npy"), columns["label"])


def logits(rows):
    """Sequences of 500 tokens, with 50 classes."""
    random, path = np.random.default_rng(0), folder() / f"logits{rows}.safetensors"
    shape = (rows // 500, 500)
    save_tensors(path, {"y": random.integers(50, size=shape), "logits": random.random((*shape, 50), np.float32)})
    return path


def records(rows):
    scores = "[{'label': 'spam', 'score': p}, {'label': 'ham', 'score': 1 - p}]"
    drawn = f"SELECT 0.001 + 0.998 * random() AS p FROM range({rows})"
    query = f"SELECT if(random() < p, 'spam', 'ham') AS truth, {scores} AS output FROM ({drawn})"
    return written(f"records{rows}.parquet", query)


BARE_DUCKDB = "import duckdb; result = duckdb.connect(name, read_only=True).sql('SELECT label, p FROM scores')\n"
BARE_S3 = "import fsspec, pyarrow.dataset as ds; system, path = fsspec.url_to_fs(name)\n"
BARE_S3 += DRAIN.format("ds.dataset(path, filesystem=system).to_batches(columns=['label', 'p'])")
NPY_TRUTH = "import os; truth = os.path.join(os.path.dirname(name), 'label.npy')"

# Each source has its rows, what writes it, our preparation and arguments, and the library with its bare read.
SOURCES = {
    "Partitioned Parquet": (ROWS, parts, "pass", "name", "Arrow", BARE_DATASET),
    "Arrow dataset": (ROWS, parts, DATASET, "data", "Arrow", BARE_DATASET),
    "Polars LazyFrame": (
        *(ROWS, parts, LAZY, "data", "Polars"),
        f"{LAZY}\n" + DRAIN.format("data.select('label', 'p').collect_batches()"),
    ),
    "Arrow stream": (ROWS, stream, STREAM, "data", "Arrow", f"{STREAM}\n" + DRAIN.format("data")),
    "DuckDB": (ROWS, duckdb_file, "pass", "name", "DuckDB", BARE_DUCKDB + DRAIN.format("result.to_arrow_reader()")),
    "SQLite": (SLOW_ROWS, sqlite_file, "pass", "name", "ADBC", BARE_ADBC.format("sqlite")),
    "PostgreSQL": (SLOW_ROWS, postgres, "pass", "name", "ADBC", BARE_ADBC.format("postgresql")),
    "Parquet on S3": (ROWS, s3, "pass", "name", "Arrow on s3fs", BARE_S3),
    ".npy": (
        *(ROWS, arrays(save_npy, "npy"), NPY_TRUTH, "name, truth_file=truth, proba='*'", "NumPy"),
        f"import numpy; {NPY_TRUTH}; [numpy.load(each, 'r').sum() for each in (name, truth)]",
    ),
    ".npz": (
        *(ROWS, arrays(lambda path, columns: np.savez(path, **columns), "npz"), "pass", "name", "NumPy"),
        "import numpy; dict(numpy.load(name))",
    ),
    ".safetensors": (
        *(ROWS, arrays(save_tensors, "safetensors"), "pass", "name", "safetensors"),
        "from safetensors.numpy import load_file; load_file(name)",
    ),
    ".safetensors, logits with 3 axes": (
        *(SLOW_ROWS, logits, "pass", "name, logits=True", "safetensors"),
        "from safetensors.numpy import load_file; load_file(name)",
    ),
    "Records in Parquet": (
        *(SLOW_ROWS, records, "pass", "name", "Arrow"),
        "import pyarrow.parquet as pq\n" + DRAIN.format("pq.ParquetFile(name).iter_batches()"),
    ),
}


def measured(code, name):
    """The seconds and the peak megabytes of a process."""
    start = time.perf_counter()
    peak = int(python(PEAK, sys.executable, "-c", code, name))
    return time.perf_counter() - start, peak / 1e6


def print_rows(words):
    print("| Source | Rows | logloss | Bare read | Ratio | Peak at a tenth | Peak |\n|---|---|---|---|---|---|---|")
    with stack:
        for source, (rows, write, preparation, arguments, library, read) in SOURCES.items():
            if words and not any(word in source for word in words):
                continue
            ours, bare = OURS.format(preparation, arguments), f"import sys; name = sys.argv[1]\n{read}"
            small = measured(ours, write(rows))[1]
            name = write(10 * rows)
            turns = [(measured(ours, name), measured(bare, name)) for _ in range(TURNS)]
            (seconds, peak), (theirs, _) = map(min, zip(*turns, strict=True))
            cells = source, f"{rows // 100_000}M", shown(seconds), f"{library}, {shown(theirs)}"
            print(f"| {' | '.join(cells)} | {theirs / seconds:.2f}x | {small:.0f} MB | {peak:.0f} MB |", flush=True)
