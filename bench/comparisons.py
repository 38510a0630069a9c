"""The races of comparisons by group. Each contestant gives the t statistic of the first group's difference."""

import json
from functools import partial

import polars as pl

import logloss
from bench.arrays import M, binary, random
from bench.files import OURS, ROWS, python, written
from bench.race import Race, Rivals

GROUPS = 1_000
QUERY = """
import sys, duckdb
duckdb.execute("SET enable_progress_bar = false")
print(duckdb.sql(f'''
    SELECT avg(gap) / stddev(gap) * sqrt(count(*))
    FROM (SELECT site, ln(if(label = 1, old / new, (1 - old) / (1 - new))) AS gap FROM '{sys.argv[1]}')
    GROUP BY site ORDER BY site
''').fetchall()[0][0])
"""


def on_arrays():
    truth, proba = binary(10 * M)
    models, keys = {"old": proba, "new": proba**1.1}, random.integers(GROUPS, size=10 * M)
    losses = {name: -(1 - pl.col("y") - pl.col(name)).abs().log() for name in models}
    gap = pl.col("new") - pl.col("old")
    frame = pl.DataFrame({"y": truth, "key": keys, **models}).lazy().with_columns(**losses).with_columns(gap=gap)
    query = frame.group_by("key").agg(pl.mean("old", "new"), pl.std("gap"), pl.len())

    def in_polars(engine):
        _, old, new, deviation, rows = query.collect(engine=engine).row(by_predicate=pl.col("key") == 0)
        return (new - old) / deviation * rows**0.5

    def ours():
        (pair,) = logloss.compare(truth, models, by=keys, reference="old").groups[0].pairs
        return pair.difference / pair.stderr

    engines = {f"Polars ({engine})": partial(in_polars, engine) for engine in ("streaming", "in-memory")}
    return Race(ours, [Rivals(engines, 2)])


def on_a_file():
    drawn = f"SELECT (random() * {GROUPS} - 0.5)::INTEGER AS site, 0.001 + 0.998 * random() AS old FROM range({ROWS})"
    query = f"SELECT site, (random() < old)::INTEGER AS label, old, old ** 1.1 AS new FROM ({drawn})"
    path = written("two_models.parquet", query)

    def ours():
        flags = ["--model", "old", "--model", "new", "--reference", "old", "--by", "site", "--json"]
        (pair,) = json.loads(python(OURS, "compare", path, *flags))["groups"][0]["pairs"]
        return pair["difference"] / pair["stderr"]

    return Race(ours, [Rivals({"one DuckDB query": lambda: float(python(QUERY, path))}, 0.7)])


CASES = {
    "`compare(by=)`, 10M rows, 1,000 groups": on_arrays,
    "`logloss compare --by`, 20M rows of Parquet, 1,000 groups": on_a_file,
}
