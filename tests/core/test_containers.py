"""Every container gives NumPy's number, unchanged and without a whole copy."""

import tracemalloc

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from oracle import close, nats, sound

from logloss import InputError, Tally, evaluate, log_loss, row_losses
from logloss.backends.compiled.hashing import factorize


def chunked(array):
    return pa.chunked_array([array[:7], array[7:7], array[7:]])


def arrow_table(make):
    return lambda a: make(a) if a.ndim == 1 else pa.table({f"column_{k}": make(c.copy()) for k, c in enumerate(a.T)})


def in_pandas(a):
    return pd.Series(a) if a.ndim == 1 else pd.DataFrame(a)


NUMBERS = {
    "list": lambda a: a.tolist(),
    "objects": lambda a: a.astype(object),
    "masked": lambda a: np.ma.array(a, mask=False),
    "pandas": in_pandas,
    "pandas by column": lambda a: pd.Series(a) if a.ndim == 1 else pd.concat(map(pd.Series, a.T), axis=1),
    "nullable": lambda a: in_pandas(a).astype("Int64" if a.dtype.kind == "i" else "Float64"),
    "Arrow-backed": lambda a: in_pandas(a).astype(pd.ArrowDtype(pa.from_numpy_dtype(a.dtype))),
    "polars": lambda a: pl.Series(a) if a.ndim == 1 else pl.DataFrame(a),
    "polars arrays": pl.Series,
    "Arrow": arrow_table(pa.array),
    "Arrow chunks": arrow_table(chunked),
    "Arrow lists": lambda a: pa.chunked_array([pa.array(a[:7].tolist()), pa.array(a.tolist())[7:]]),
    "torch": lambda a: pytest.importorskip("torch").tensor(a, requires_grad=a.dtype.kind == "f"),
    "jax": lambda a: pytest.importorskip("jax").numpy.asarray(a),
}
TEXT = {
    "list": list,
    "tuple": tuple,
    "numpy": np.array,
    "bytes": lambda labels: np.char.encode(labels),
    "objects": lambda labels: np.array(labels, object),
    "numpy strings": lambda labels: np.array(labels, np.dtypes.StringDType()),
    "pandas": pd.Series,
    "pandas objects": lambda labels: pd.Series(labels, dtype=object),
    "pandas index": pd.Index,
    "categorical": lambda labels: pd.Series(labels, dtype=pd.CategoricalDtype(["猫", "unused", "dog", "bird"])),
    "polars": pl.Series,
    "polars categorical": lambda labels: pl.Series(labels, dtype=pl.Categorical),
    "Arrow chunks": chunked,
    "Arrow dictionaries": lambda labels: pa.chunked_array(
        [pa.array(part).dictionary_encode() for part in (labels[:2], labels[2:])]
    ),
}


@pytest.mark.parametrize("container", NUMBERS)
@pytest.mark.parametrize(("rows", "classes"), [(40, None), (40, 3), (70_000, None), (70_000, 3)])
def test_numbers(container, rows, classes):
    truth, proba = sound(rows, classes)
    arrays = truth, proba.astype(np.float32).astype(float), np.arange(rows) % 5 + 0.5
    y, p, w = map(NUMBERS[container], arrays)
    assert log_loss(y, p, sample_weight=w) == log_loss(*arrays[:2], sample_weight=arrays[2])


@pytest.mark.parametrize("container", TEXT)
def test_text_as_labels_and_as_keys(container):
    truth, proba = sound(300, 3)
    labels = TEXT[container](np.array(["bird", "dog", "猫"])[truth].tolist())
    summary = evaluate(labels, proba, by=labels)
    assert summary.log_loss == evaluate(truth, proba).log_loss
    assert [group.rows for group in summary.groups.values()] == np.bincount(truth).tolist()


def test_sparse_truth():
    truth, proba = sound(50, 4)
    assert log_loss(scipy.sparse.csr_array(np.eye(4)[truth]), proba) == close(log_loss(truth, proba), rel=1e-15)


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_bfloat16(library):
    module = pytest.importorskip(library)
    truth, proba = sound(80_000)
    if library == "torch":
        narrow = module.tensor(proba).bfloat16()
        wide = narrow.double().numpy()
    else:
        narrow = module.numpy.asarray(proba, "bfloat16")
        wide = np.asarray(narrow).astype(float)
    assert log_loss(truth, narrow) == close(log_loss(truth, wide), rel=1e-15)
    assert log_loss(truth, narrow, eps="auto") == close(log_loss(truth, wide, eps=2**-7), rel=1e-15)


@pytest.mark.parametrize("vocabulary", [7, 3_000])
def test_a_language_model_shifted_by_one_token(vocabulary):
    random = np.random.default_rng(0)
    logits, tokens = random.normal(size=(3, 50, vocabulary)), random.integers(vocabulary, size=(3, 50))
    tokens[1, 30:] = -100
    truth, values, options = tokens[:, 1:], logits[:, :-1], {"logits": True, "ignore": -100}
    picked = np.take_along_axis(scipy.special.log_softmax(values, -1), np.maximum(truth, 0)[..., None], -1)[..., 0]
    expected = np.where(truth < 0, np.nan, -picked)
    np.testing.assert_allclose(row_losses(truth, values, **options), expected, rtol=1e-14)
    assert log_loss(truth, values, sample_weight=[1, 0, 1], **options) == close(expected[::2].mean(), rel=1e-14)
    groups = evaluate(truth, values, by=["a", "b", "c"], **options).groups
    assert [group.log_loss for group in groups.values()] == close(np.nanmean(expected, axis=1), rel=1e-14)


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "float16": lambda a: a.astype(np.float16),
    "pandas": pd.DataFrame,
    "pandas by column": NUMBERS["pandas by column"],
    "polars": pl.DataFrame,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("score", [log_loss, evaluate])
def test_extra_memory_is_small_and_the_input_untouched(layout, score):
    truth, proba = sound(1_500_000, 4)
    values = LAYOUTS[layout](proba)
    before = np.array(values)
    score(truth + 1, values)
    truth += 1
    tracemalloc.start()
    score(truth, values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < proba.nbytes / 4
    assert np.array_equal(np.array(values), before)


def test_frames_of_other_makes_keep_their_names():
    relation = duckdb.sql("SELECT * FROM (VALUES (0.8::DOUBLE, 0.2::DOUBLE), (0.3, 0.7)) AS t(low, high)")
    assert log_loss(["low", "high"], relation) == nats(0.8, 0.7)


def test_a_dask_frame_keeps_its_names_where_it_is_computed():
    frame = pytest.importorskip("dask.dataframe").from_pandas(pd.DataFrame({"low": [0.8, 0.3], "high": [0.2, 0.7]}))
    assert row_losses(["low", "high"], frame).mean() == nats(0.8, 0.7)


def test_small_input_takes_no_short_cut_past_names_and_indexes():
    assert log_loss([0, 1], pd.Series([0.8, 0.3], name="p_no")) == nats(0.8, 0.7)
    assert log_loss([0, 1], pd.DataFrame({"p_1": [0.2, 0.7], "p_0": [0.8, 0.3]})) == nats(0.8, 0.7)
    with pytest.raises(InputError, match="another order"):
        log_loss(pd.Series([0, 1], ["a", "b"]), [0.2, 0.7], sample_weight=pd.Series([1, 2], ["b", "a"]))


@pytest.mark.parametrize("dtype", ["i8", "f8", "U3", "U20"])
def test_many_keys_are_numbered_in_order_of_appearance(dtype):
    keys = np.random.default_rng(0).integers(-(2**50), 2**50, 40_000).astype(dtype).repeat(3)
    np.random.default_rng(1).shuffle(keys)
    for ours, theirs in zip(factorize(keys), pd.factorize(keys), strict=True):
        assert np.array_equal(ours, theirs)


def test_a_pandas_column_of_lists():
    assert log_loss([0, 1], pd.Series([[0.8, 0.2], np.array([0.3, 0.7])])) == nats(0.8, 0.7)


def test_losses_go_only_to_writable_memory():
    with pytest.raises(InputError, match="writable"):
        Tally().update([0, 1], [0.2, 0.7], out=np.frombuffer(bytes(16)))


def test_keys_a_nanosecond_apart():
    assert len(list(evaluate([1, 1], [0.5, 0.5], by=np.array([1, 2], "M8[ns]")).groups)) == 2
