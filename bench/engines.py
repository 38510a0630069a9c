"""The races on Dask and Spark, and the sizes of what travels."""

import atexit
import math
import os
import pickle
import sys
import tempfile
import tracemalloc
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import logloss
from bench.race import Race, Rivals

FILES, FILE_ROWS = 25, 2_000_000


@cache
def clicks():
    """Parquet files that last as long as this process."""
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    paths, random = [f"{folder.name}/clicks{index:02}.parquet" for index in range(FILES)], np.random.default_rng(0)
    for path in paths:
        p, site = random.uniform(0.001, 0.999, FILE_ROWS), random.integers(1000, size=FILE_ROWS)
        pq.write_table(pa.table({"label": (random.random(FILE_ROWS) < p).astype(int), "p": p, "site": site}), path)
    return paths


@cache
def dask_client():
    from distributed import Client

    hidden = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    client = Client(n_workers=os.cpu_count(), threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=hidden)
    atexit.register(client.close)
    return client


def dask_frame(files=FILES):
    import dask.dataframe as dd

    dask_client()
    copies = [dd.read_parquet(clicks()[:files]) for _ in range(math.ceil(files / FILES))]
    return dd.concat(copies) if len(copies) > 1 else copies[0]


def log_chances(y, p):
    return np.log(y * p + (1 - y) * (1 - p))


def sum_and_count(part):
    import pandas as pd

    return pd.DataFrame({"sum": [log_chances(part.label.to_numpy(), part.p.to_numpy()).sum()], "count": [len(part)]})


def warmed(ours, rivals, times):
    """Workers import, compile and grow their heaps during the first jobs, which would otherwise be the ones timed."""
    for call in [ours, *(call for rival in rivals for call in rival.calls.values())] * times:
        call()
    return Race(ours, rivals)


def dask_table(of_files):
    frame = dask_frame()

    def by_partition():
        sums = frame[["label", "p"]].map_partitions(sum_and_count, meta={"sum": float, "count": int}).compute()
        return -sums["sum"].sum() / sums["count"].sum()

    rivals = [
        Rivals({"a Dask expression": lambda: -log_chances(frame.label, frame.p).mean().compute()}, 1),
        Rivals({"NumPy in map_partitions": by_partition}, 1),
    ]
    source, scheduler = (clicks(), dask_client()) if of_files else (frame, None)
    return warmed(lambda: logloss.evaluate_table(source, scheduler=scheduler).log_loss, rivals, 5)


def dask_arrays():
    frame = dask_frame()
    y, p = (frame[name].values.compute_chunk_sizes().persist() for name in ("label", "p"))
    rivals = Rivals({"a Dask expression": lambda: -log_chances(y, p).mean().compute()}, 1)
    return Race(lambda: logloss.log_loss(y, p), [rivals])


def spark_table(stored_as_vectors):
    from pyspark.ml.evaluation import MulticlassClassificationEvaluator
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql import SparkSession
    from pyspark.sql.functions import array

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.master": "local[*]",
        "spark.driver.memory": "4g",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    spark = SparkSession.builder.config(map=settings).getOrCreate()
    frame = spark.read.parquet(*clicks())
    output = frame.select(  # as a Spark ML model gives it
        frame.label.cast("double"),
        (frame.p > 0.5).cast("double").alias("prediction"),
        array_to_vector(array(1 - frame.p, frame.p)).alias("probability"),
    )
    if stored_as_vectors:
        output.write.parquet(folder := str(Path(clicks()[0]).with_name("vectors")))
        frame = output = spark.read.parquet(folder)
    evaluator = MulticlassClassificationEvaluator(metricName="logLoss")
    rivals = Rivals({"Spark's evaluator": lambda: evaluator.evaluate(output)}, 2)
    return warmed(lambda: logloss.evaluate_table(frame).log_loss, [rivals], 1)


def print_driver_memory():
    """With 1,000 groups. Dask's scheduler runs in this process too, so its memory counts."""
    import psutil

    logloss.evaluate_table(dask_frame(2), by="site")
    print("\n| Rows | Driver's peak allocation | Resident afterwards |\n|---|---|---|")
    for files in (2, FILES, 8 * FILES):
        tracemalloc.start()
        rows = logloss.evaluate_table(dask_frame(files), by="site").rows
        peak, resident = tracemalloc.get_traced_memory()[1], psutil.Process().memory_info().rss
        tracemalloc.stop()
        print(f"| {rows:,} | {peak / 1e6:.1f} MB | {resident / 1e6:.0f} MB |")


def print_state_sizes(count=100_000):
    """With integer keys and two classes, both of which occur under each key."""
    keys, y = np.divmod(np.arange(2 * count), 2)
    roles = {
        "Group": {"by": keys},
        "Cluster": {"cluster": keys},
        "Cluster in a group": {"by": keys % 2, "cluster": keys},
    }
    print("\n| For each | Bytes | With weights |\n|---|---|---|")
    for role, given in roles.items():
        tallies = (logloss.Tally().update(y, 0.2 + y / 2, weights, **given) for weights in (None, 1.0 + y))
        plain, weighted = (len(pickle.dumps(tally)) / count for tally in tallies)
        print(f"| {role} | {plain:.0f} | {weighted:.0f} |")


CASES = {
    "Dask DataFrame, 50M rows of Parquet": lambda: dask_table(of_files=False),
    "Dask `scheduler=`, 50M rows of Parquet": lambda: dask_table(of_files=True),
    "Dask arrays, 50M rows in memory": dask_arrays,
    "Spark, 50M rows of Parquet, one column": lambda: spark_table(stored_as_vectors=False),
    "Spark, 50M rows of Parquet, vectors": lambda: spark_table(stored_as_vectors=True),
}


def print_sizes():
    print_driver_memory()
    print_state_sizes()
