"""Comparisons, calibration and reports on each engine, which must agree with those of a local table."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from engines.contract import clicks, split
from oracle import close

from logloss import calibration_table, compare_table, write_report
from logloss.cli.app import run

FRAME = clicks(3000).assign(old=lambda frame: 0.15 + 0.7 * frame.p)
FRAME = FRAME.assign(new=np.where(FRAME.site == "s1", 0.5, FRAME.p))
PARTS = split(FRAME, 3, 1100, 2999)
ROLES = {"truth": "label", "weight": "w", "cluster": "user"}
MODELS = {"models": ["old", "new"], "reference": "old", "by": "site"}
FLAGS = ["--truth", "label", "--weight", "w", "--cluster", "user"]
MODEL_FLAGS = ["--model", "old", "--model", "new", "--reference", "old", "--by", "site"]


@pytest.fixture
def pattern(tmp_path):
    for index, part in enumerate(PARTS):
        part.to_parquet(tmp_path / f"part{index}.parquet", index=False)
    return str(tmp_path / "*.parquet")


@pytest.fixture(params=["dask", "spark"])
def spread(request, pattern):
    """The table in partitions, and the keywords that go with it."""
    if request.param == "spark":
        return request.getfixturevalue("spark").read.parquet(pattern), {}
    return pytest.importorskip("dask.dataframe").read_parquet(pattern), {"scheduler": request.getfixturevalue("client")}


def body(path):
    """A report's words and figures, from its verdict to the rows, whose places differ."""
    source = path.read_text(encoding="utf-8").partition("<h1>")[2].partition("Costliest rows")[0]
    return re.sub(r"<svg.*?</svg>", "", source, flags=re.DOTALL)


def test_a_comparison(spread):
    got, local = compare_table(spread[0], **spread[1], **ROLES, **MODELS), compare_table(FRAME, **ROLES, **MODELS)
    pd.testing.assert_frame_equal(got.to_pandas(), local.to_pandas(), rtol=1e-9, atol=0)
    assert (got.verdict, got.notes) == (local.verdict, local.notes)
    assert ("new", "s1") in [(found.name, found.key) for found in got.regressions("1%")]


def test_calibration(spread):
    got, local = (calibration_table(table, **more, **ROLES, proba="old") for table, more in (spread, (FRAME, {})))
    figures = ("log_loss", "miscalibration", "discrimination", "noise_floor")
    assert [getattr(got, name) for name in figures] == close([getattr(local, name) for name in figures], rel=1e-9)
    assert got.verdict == local.verdict


def test_a_report(spread, tmp_path):
    write_report(spread[0], **spread[1], **ROLES, **MODELS, output=tmp_path / "spread.html")
    write_report(FRAME, **ROLES, **MODELS, output=tmp_path / "local.html")
    assert "s1" in body(tmp_path / "local.html")
    assert body(tmp_path / "spread.html") == body(tmp_path / "local.html")


def test_the_commands(cluster, pattern, tmp_path, capsys):
    flags = [pattern, *FLAGS, "--scheduler", cluster.scheduler_address]
    local = compare_table(FRAME, **ROLES, **MODELS)
    assert run(["compare", *flags, *MODEL_FLAGS, "--fail-if-worse", "--json"]) == 1
    got = json.loads(capsys.readouterr().out)
    assert (got["verdict"], got["models"][0]["log_loss"]) == (local.verdict, close(local.models[0].log_loss, rel=1e-14))
    assert run(["report", *flags, *MODEL_FLAGS, "-o", str(tmp_path / "r.html")]) == 0
    assert " ".join(capsys.readouterr().out.split()).startswith(local.verdict)
    assert run(["calibration", *flags, "--proba", "old", "--json"]) == 0
    expected = calibration_table(FRAME, **ROLES, proba="old").miscalibration
    assert json.loads(capsys.readouterr().out)["miscalibration"] == close(expected, rel=1e-9)


@pytest.mark.parametrize(("method", "word"), [("get", "Per"), ("set", "Per"), ("set", "Bytes"), ("unset", "Bytes")])
def test_spark_settings_that_are_refused_are_passed_over(method, word, spark, pattern, monkeypatch):
    from pyspark.errors import AnalysisException

    kind, names = type(spark.conf), [f"spark.sql.execution.arrow.max{what}PerBatch" for what in ("Records", "Bytes")]
    allowed, refused = getattr(kind, method), []

    def guarded(settings, name, *values):
        if name in names and word in name:
            refused.append(name)
            raise AnalysisException(f"[CONFIG_NOT_AVAILABLE] Configuration {name} is not available.")
        return allowed(settings, name, *values)

    with monkeypatch.context() as patch:
        patch.setattr(kind, method, guarded)
        got = compare_table(spark.read.parquet(pattern), **ROLES, **MODELS, classes=[0, 1])
    left = [name for name in names if spark.conf.get(name, None) is not None]
    spark.conf.unset(names[1])
    assert (got.rows, bool(refused), left) == (3000, True, names[1:] * (method == "unset"))
