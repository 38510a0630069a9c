"""Tables with the log-probability of what happened."""

import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import logloss
from logloss import InputError
from logloss.cli.app import run
from logloss.sources.tables import table as tables


def close(value, rel=1e-10):
    return pytest.approx(value, rel=rel, abs=0)


def as_lists(losses, mask):
    return [[None, *(-own[kept][1:]).tolist()] for own, kept in zip(losses, mask, strict=True)]


@pytest.fixture
def log(texts):
    return {
        "id": list(range(8)),
        "full": as_lists(texts.losses, texts.mask),
        "rough": as_lists(texts.rough_losses, texts.mask),
        "bytes": [50, 31, 28, 44, 9, 40, 5, 38],
        "kind": ["news", "code"] * 4,
        "w": [1.5, 2, 1, 1, 3, 1, 0.5, 1],
    }


def written(columns, path):
    if path.suffix == ".jsonl":
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        getattr(pd.DataFrame(columns), f"to_{path.suffix[1:]}")(path, index=False)
    return path


@pytest.mark.parametrize("way", ["dict", "pandas", "polars", "dask", "jsonl", "csv", "parquet"])
def test_lists_give_what_arrays_do(way, log, texts, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_CELLS", 900)  # Three texts then make a batch.
    if way == "dask":
        dd, path = pytest.importorskip("dask.dataframe"), written(log, tmp_path / "p.parquet")
        with pytest.raises(InputError, match="dtype_backend"):  # The nulls have become NaN.
            logloss.evaluate_table(dd.read_parquet(path), loglik="full")
        source = dd.read_parquet(path, dtype_backend="pyarrow").repartition(npartitions=3)
    else:
        frames = {"dict": dict, "pandas": pd.DataFrame, "polars": lambda columns: pl.from_arrow(pa.table(columns))}
        source = frames[way](log) if way in frames else written(log, tmp_path / f"p.{way}")
    summary = logloss.evaluate_table(source, loglik="full", by="kind", weight="w", length="bytes")
    per_text = {"by": log["kind"], "sample_weight": log["w"], "length": log["bytes"]}
    right = logloss.evaluate(texts.labels, texts.logits, **per_text, **texts.options)
    for own, theirs in ((summary, right), (summary.groups["code"], right.groups["code"])):
        assert (own.log_loss, own.stderr, own.rows) == close((theirs.log_loss, theirs.stderr, theirs.rows))
    assert (summary.columns["loglik"], summary.by_class, summary.notes) == (["full"], {}, ())


def test_plain_numbers_are_rows():
    summary = logloss.evaluate_table({"lp": [-1.0, -3.0, -0.5], "doc": [1, 1, 2]}, loglik="lp", cluster="doc")
    assert (summary.log_loss, summary.rows, math.isnan(summary.skill)) == (1.5, 3, True)


def test_models_in_columns_or_in_files_are_compared_token_by_token(log, texts, tmp_path):
    right = logloss.compare(texts.labels, {"full": texts.logits, "rough": texts.rough}, **texts.options)
    full = written({"id": log["id"], "lp": log["full"]}, tmp_path / "full.jsonl")
    rough = written({"id": log["id"][::-1], "lp": log["rough"][::-1]}, tmp_path / "rough.parquet")
    for found in (
        logloss.compare_table(log, loglik="full,rough"),
        logloss.compare_table(full, rough, loglik="lp", id="id"),
    ):
        ours, theirs = found.models[1], right.models[1]
        assert (ours.name, found.clusters, found.rows) == (theirs.name, 8, right.rows)
        assert (ours.difference, *ours.interval) == close((theirs.difference, *theirs.interval))
    with pytest.raises(InputError, match="id="):
        logloss.compare_table(full, rough, loglik="lp")


def test_two_tokenizers_need_lengths(log, texts):
    log["rough"] = [[sum(own[1:3]), *own[3:]] for own in log["rough"]]
    with pytest.raises(InputError, match=r"10 scored tokens, but 11.*length="):
        logloss.compare_table(log, loglik=["full", "rough"])
    found = logloss.compare_table(log, loglik=["full", "rough"], length="bytes").models[1]
    models = {"full": texts.logits, "rough": texts.rough}
    right = logloss.compare(texts.labels, models, length=log["bytes"], **texts.options).models[1]
    assert (found.difference, *found.interval) == close((right.difference, *right.interval))


def test_texts_without_tokens_and_each_texts_loss(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_CELLS", 600)
    columns = {
        "lp": [[], [None], [-1, -2.0], None, [math.nan], [-6]],
        "keep": [1, 1, 1, 0, 0, 1],
        "n": [9, 9, 2, 9, 9, 4],
    }
    summary = logloss.evaluate_table(columns, loglik="lp", mask="keep", length="n", rows=tmp_path / "rows.csv")
    assert (summary.log_loss, summary.rows) == (1.5, 3)
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "rows.csv")["loss"], [np.nan, np.nan, 1.5, np.nan, np.nan, 6])


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([-1.0, 0.7], "line 3.*0.7, above 0"),
        ([-1.0, math.nan], "line 3.*not a list of numbers and nulls"),
        (["x"], "line 3.*not a list of numbers and nulls"),
        (None, "line 3.*is missing"),
    ],
)
def test_a_bad_text_is_refused_with_its_line(cell, message, tmp_path):
    path = written({"lp": [[None, -1.0, -2.0], [-3.0], cell, [-1.0]]}, tmp_path / "p.jsonl")
    with pytest.raises(InputError, match=message):
        logloss.evaluate_table(path, loglik="lp")


@pytest.mark.parametrize(
    "keywords", [{"truth": "kind"}, {"logits": True}, {"ignore": -100}, {"loglik": "full,rough"}, {"classes": [0, 1]}]
)
def test_what_makes_no_sense_beside_it(log, keywords):
    with pytest.raises(InputError, match=next(iter(keywords))):
        logloss.evaluate_table(log, **{"loglik": "full", **keywords})


def test_every_command(log, texts, tmp_path, capsys):
    path, loss = str(written(log, tmp_path / "p.jsonl")), np.nanmean(texts.losses)
    for command in (["score"], ["compare", "--loglik", "rough"]):
        assert run([*command, path, "--loglik", "full", "--json"]) == 0
        result = json.loads(capsys.readouterr().out)
        assert result.get("models", [result])[0]["log_loss"] == close(loss)
    assert run(["score", path, "--loglik", "full", "--by", "kind"]) == 0
    assert f"perplexity    {math.exp(loss):#.6g}" in capsys.readouterr().out
    assert run(["report", path, "--loglik", "full", "--id", "id", "--output", str(tmp_path / "r.html")]) == 0
    assert "perplexity" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert run(["calibration", path, "--loglik", "full"]) == 2


def test_a_row_with_a_count_of_zero_may_hold_anything():
    columns = {"y": ["ham", None, "spam", "junk"], "p_spam": [0.5, 0.1, 0.5, None], "n": [1, 0, 2, 0]}
    summary = logloss.evaluate_table(columns, truth="y", count="n")
    assert (summary.log_loss, summary.rows, summary.dropped) == (close(math.log(2)), 3, 0)


def test_ragged_lists_are_sent_here():
    lists = [[None, -1.0, -2.0], [None, -3.0]]
    with pytest.raises(InputError, match="loglik="):
        logloss.log_loss(None, lists, log_proba=True)
    assert logloss.evaluate_table({"lp": lists}, loglik="lp").log_loss == 2
