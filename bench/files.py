"""The races on files. Each contestant is a whole process, so start-up counts."""

import atexit
import json
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import duckdb

from bench.race import Race, Rivals

ROWS = 20_000_000

OURS = "from logloss.cli import main; main()"
PANDAS = """
import sys, pandas
from sklearn.metrics import log_loss
read = pandas.read_csv if sys.argv[1].endswith("csv") else pandas.read_parquet
frame = read(sys.argv[1], **{"usecols" if read is pandas.read_csv else "columns": ["label", "prob"]})
print(log_loss(frame.label, frame.prob))
"""
ONE_QUERY = """
import sys, duckdb
duckdb.execute("SET enable_progress_bar = false")
print(duckdb.sql(f"SELECT -avg(ln(if(label = 1, prob, 1 - prob))) FROM '{sys.argv[1]}'").fetchall()[0][0])
"""
BARE_SCAN = """
import sys, duckdb
duckdb.execute("SET enable_progress_bar = false")
print(duckdb.sql(f"SELECT sum(label) + sum(prob) FROM '{sys.argv[1]}'").fetchall()[0][0])
"""
# A child starts with its parent's peak, so a small process in between takes the measurement.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


@cache
def folder():
    """Lasts as long as this process."""
    scratch = tempfile.TemporaryDirectory()
    atexit.register(scratch.cleanup)
    return Path(scratch.name)


def written(name, query):
    if not (path := folder() / name).exists():
        with duckdb.connect() as connection:
            connection.execute(f"SET enable_progress_bar = false; COPY ({query}) TO '{path}'")
    return path


def predictions(suffix, rows):
    """A file of ids, labels and calibrated probabilities."""
    drawn = f"SELECT range AS id, 0.001 + 0.998 * random() AS prob FROM range({rows})"
    return written(f"{rows}.{suffix}", f"SELECT id, (random() < prob)::INTEGER AS label, prob FROM ({drawn})")


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], check=True, stdout=subprocess.PIPE).stdout


def score_file(suffix, rows, over_pandas=None, over_duckdb=None):
    path = predictions(suffix, rows)
    peers = [("pandas and scikit-learn", PANDAS, over_pandas), ("one DuckDB query", ONE_QUERY, over_duckdb)]
    rivals = [Rivals({name: lambda code=code: float(python(code, path))}, aim) for name, code, aim in peers if aim]
    if suffix == "csv":
        rivals.append(Rivals({"DuckDB's bare scan": lambda: float(python(BARE_SCAN, path))}, 1 / 1.5, None))
    return Race(lambda: json.loads(python(OURS, "score", path, "--json"))["log_loss"], rivals)


def peak_megabytes(*arguments):
    return int(python(PEAK, sys.executable, "-c", OURS, *arguments)) / 1e6


CASES = {
    "`logloss score`, 20M rows of CSV": lambda: score_file("csv", ROWS, 3.5, 0.85),
    "`logloss score`, 20M rows of Parquet": lambda: score_file("parquet", ROWS, 4),
    "`logloss score`, 90M rows of Parquet": lambda: score_file("parquet", 90_000_000, over_duckdb=0.7),
}
