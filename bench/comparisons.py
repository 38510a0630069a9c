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
    y, old, new, gap = map(pl.col, ("y", "old", "new", "gap"))
    # The logarithm of a ratio spares Polars one of the two logarithms.
    ratio = pl.when(y == 1).then(old / new).otherwise((1 - old) / (1 - new))
    frame = pl.DataFrame({"y": truth, "key": keys, **models}).lazy().with_columns(gap=ratio.log())
    query = frame.group_by("key").agg(gap.mean(), gap.std().alias("deviation"), pl.len())

    def in_polars(engine):
        _, mean, deviation, rows = query.collect(engine=engine).row(by_predicate=pl.col("key") == 0)
        return mean / deviation * rows**0.5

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
