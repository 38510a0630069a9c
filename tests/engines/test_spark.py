"""Spark DataFrames on local Spark."""

import functools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from engines.contract import TableContract, assert_same, clicks
from oracle import close, exact, nats, sound

from logloss import InputError, calibration_table, evaluate_table

sql = pytest.importorskip("pyspark.sql")
linalg = pytest.importorskip("pyspark.ml.linalg")

BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"


class TestFrames(TableContract):
    row_1204 = "Row 1204"

    @pytest.fixture
    def score(self, spark, tmp_path):
        def run(parts, **keywords):
            frames = []
            schema = pa.Schema.from_pandas(pd.concat(parts), preserve_index=False)  # an empty part shows no types
            for index, part in enumerate(parts):
                part.to_parquet(
                    path := tmp_path / f"{index}.parquet", index=False, schema=None if len(part) else schema
                )
                frames.append(spark.read.parquet(str(path)))
            return evaluate_table(functools.reduce(sql.DataFrame.union, frames), **keywords)

        return run


def test_the_output_of_a_spark_model(spark):
    from pyspark.ml.classification import NaiveBayes
    from pyspark.ml.evaluation import MulticlassClassificationEvaluator

    truth, features = sound(300, 3)
    rows = [(float(y), linalg.Vectors.dense(x)) for y, x in zip(truth, features, strict=True)]
    data = spark.createDataFrame(rows, ["label", "features"])
    output = NaiveBayes().fit(data).transform(data)
    summary = evaluate_table(output)
    assert summary.columns == {"truth": ["label"], "proba": {"probability": [0, 1, 2]}}
    theirs = MulticlassClassificationEvaluator(metricName="logLoss").evaluate(output)
    assert summary.log_loss == close(theirs, rel=1e-13)


def test_sparse_vectors_and_awkward_columns(spark):
    features = linalg.Vectors.sparse(2**30, {5: 1.0})
    vectors = [linalg.Vectors.dense(0.2, 0.3, 0.5), linalg.Vectors.sparse(3, {1: 0.4, 2: 0.6}), None]
    rows = [(y, vector, features, {"a": 1}) for y, vector in zip([0, 2, 1], vectors, strict=True)]
    frame = spark.createDataFrame(rows, ["true.class", "p`s", "features", "tags"])
    summary = evaluate_table(frame, truth="true.class", proba="p`s", drop_missing=True)
    assert (summary.log_loss, summary.dropped) == (nats(0.2, 0.6), 1)
    assert spark.conf.get(BATCH_BYTES, None) is None


def test_many_partitions_and_large_states(spark):
    frame = clicks(40_000).assign(user=np.arange(40_000) % 20_000)
    keywords = {"proba": "p", "cluster": "user", "classes": [0, 1]}
    assert_same(
        evaluate_table(spark.createDataFrame(frame).repartition(40), **keywords), evaluate_table(frame, **keywords)
    )


def test_a_retried_task_is_counted_once(spark, tmp_path):
    truth, proba = sound(3000)
    failed = tmp_path / "failed"

    def flaky(batches):
        from pyspark import TaskContext

        yield from batches
        if TaskContext.get().partitionId() == 1 and TaskContext.get().attemptNumber() == 0:
            failed.touch()
            raise OSError("The disk went away.")

    frame = spark.createDataFrame(pd.DataFrame({"y": truth, "p": proba})).repartition(2)
    summary = evaluate_table(frame.mapInArrow(flaky, frame.schema))
    assert failed.exists()
    assert (summary.rows, summary.log_loss) == (3000, close(exact(truth, proba), rel=1e-14))


def test_a_stream_is_refused(spark):
    with pytest.raises(InputError, match="foreachBatch"):
        evaluate_table(spark.readStream.format("rate").load())


def test_calibration_merges_sums_on_a_grid(spark):
    truth, proba = sound(120_000)
    frame = pd.DataFrame({"y": truth, "p": proba**1.1, "user": np.arange(120_000) // 50})
    found = calibration_table(spark.createDataFrame(frame).repartition(3), cluster="user")
    whole = calibration_table(frame, cluster="user")
    assert 0 < whole.miscalibration - found.miscalibration < found.error < 3e-4
    assert (found.log_loss, found.direction) == (close(whole.log_loss), whole.direction)
