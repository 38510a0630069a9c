"""Dask arrays and Series are one data set, however they are cut."""

import math

import numpy as np
import pandas as pd
import pytest
from engines.contract import assert_same
from oracle import close, exact, nats, sound

from logloss import InputError, evaluate, log_loss

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

pytestmark = pytest.mark.usefixtures("client")

SIZES = (1, 0, 120, 9, 70)
Y, P = sound(200)
Y3, P3 = sound(200, 3)
W = np.random.default_rng(1).uniform(-0.2, 2, 200)
ORDER = np.argsort(Y3, kind="stable")
SOFT = np.concatenate([Y[:150], P[:50]])


def cut(array, sizes=SIZES):
    array = np.asarray(array)
    return da.from_array(array, chunks=(sizes, *array.shape[1:]))


def test_uneven_chunks_are_not_averaged():
    assert log_loss(cut([1, 0, 1, 1], (3, 1)), cut([0.9, 0.2, 0.7, 0.1], (3, 1))) == nats(0.9, 0.8, 0.7, 0.1)


@pytest.mark.parametrize(
    ("truth", "values", "options"),
    [
        (Y, P, {}),
        (Y, P, {"sample_weight": W}),
        (SOFT, P, {"eps": 0.05}),
        (Y3[ORDER], P3[ORDER], {}),
        (np.eye(3)[Y3], P3 * 4, {"renormalize": True}),
        (Y3, P3 * 9 - 4, {"logits": True}),
        (np.eye(3)[Y3], P3, {"multilabel": True}),
    ],
)
def test_against_exact_arithmetic(truth, values, options):
    expected = close(exact(truth, values, **options))
    assert log_loss(cut(truth), cut(values), **options) == expected
    assert evaluate(cut(truth), cut(values), **options).log_loss == expected


@pytest.mark.parametrize("labels", [["a", "b", "c"], [1, 2, 3], [-5.0, 0.0, 7.0]])
def test_sorted_labels_are_those_of_all_chunks(labels):
    truth = np.array(labels)[Y3[ORDER]][::-1]
    assert log_loss(cut(truth), cut(P3)) == close(exact(Y3[ORDER][::-1], P3))


def test_a_first_chunk_of_ones_does_not_settle_the_classes():
    assert log_loss(cut([1, 1, 2], (2, 1)), cut([0.1, 0.2, 0.7], (2, 1))) == nats(0.9, 0.8, 0.7)


def test_options_that_name_labels():
    truth, values = cut(["x", "pad", "b", "x"], (2, 2)), cut([0.1, 0.5, 0.8, 0.3], (2, 2))
    assert log_loss(truth, values, ignore="pad", pos_label="b") == nats(0.9, 0.8, 0.7)
    assert log_loss(truth, values, ignore="pad", classes=["x", "b"], normalize=False) == close(-math.log(0.504))


def test_arguments_may_be_cut_differently_or_not_at_all():
    expected = close(exact(Y3, P3, W))
    assert log_loss(cut(Y3, (77, 123)), da.from_array(P3, chunks=(30, 2)), sample_weight=cut(W)) == expected
    assert log_loss(Y3.tolist(), cut(P3), sample_weight=pd.Series(W)) == expected
    assert log_loss(dd.from_pandas(pd.Series(Y3), npartitions=3), cut(P3), sample_weight=W) == expected


def test_chunks_of_unknown_size():
    kept = cut(W) > 1
    expected = close(exact(Y[W > 1], P[W > 1]))
    assert log_loss(cut(Y)[kept], cut(P)[kept]) == expected
    assert log_loss(Y[W > 1], cut(P)[kept]) == expected
    with pytest.raises(InputError, match="compute_chunk_sizes"):
        log_loss(cut(Y)[kept], cut(P)[~kept])


def test_sequences_of_logits():
    truth, logits = Y3.reshape(20, 10).copy(), P3.reshape(20, 10, 3)
    truth[:, 7:] = -100
    loss = log_loss(cut(truth, (3, 17)), cut(logits, (3, 17)), logits=True, ignore=-100)
    assert loss == close(exact(truth[:, :7].ravel(), logits[:, :7].reshape(-1, 3), logits=True))


def test_columns_of_a_shuffled_frame_stay_paired_and_their_names_count():
    frame = pd.DataFrame({"y": np.array(["a", "b", "c"])[Y3], "p_c": P3[:, 2], "p_a": P3[:, 0], "p_b": P3[:, 1]})
    lazy = dd.from_pandas(frame.assign(key=np.arange(200) % 7), npartitions=5).shuffle("key")
    assert log_loss(lazy.y, lazy[["p_c", "p_a", "p_b"]]) == close(exact(Y3, P3))


def test_an_ordered_categorical_gives_a_second_order():
    truth = pd.Categorical(np.array(["low", "mid", "high"])[Y3], ["low", "mid", "high"], ordered=True)
    with pytest.raises(InputError, match="categories are ordered"):
        log_loss(dd.from_pandas(pd.Series(truth), npartitions=3), cut(P3))


@pytest.mark.parametrize("shape", [lambda a, b: a, lambda a, b: [a, b], lambda a, b: {"site": a, "day": b}])
def test_groups_and_clusters(shape):
    site, day, user = np.array(["n", "s"])[np.arange(200) // 130], np.arange(200) % 3, np.arange(200) % 41
    spread = evaluate(cut(Y3), cut(P3), by=shape(cut(site), day), cluster=cut(user), sample_weight=cut(W + 1))
    assert_same(spread, evaluate(Y3, P3, by=shape(site, day), cluster=user, sample_weight=W + 1))


@pytest.mark.parametrize(
    ("truth", "values"),
    [
        (Y, np.where(np.isin(np.arange(200), [125, 190]), 1.5, P)),
        (np.where(np.arange(200) == 140, np.nan, Y), P),
        (np.where(np.arange(200) == 140, 7, Y3), P3),
        (np.where(np.arange(200) == 140, 0.5, Y3), P3),
        (np.where(Y3 == 0, 1, Y3), P3),
        (np.array(["spam", "ham"])[Y], P),
        (np.array(["2", "10", "30"])[Y3], P3),
        (SOFT, Y * 1.0),
    ],
)
@pytest.mark.parametrize("score", [log_loss, evaluate])
def test_refusals_are_those_of_numpy_arrays(score, truth, values):
    with pytest.raises(InputError) as local:
        score(truth, values)
    with pytest.raises(InputError) as spread:
        score(cut(truth), cut(values))
    assert str(spread.value) == str(local.value)


def test_lengths_and_emptiness():
    with pytest.raises(InputError, match="truth has 199 rows, but the predictions have 200"):
        log_loss(cut(Y)[1:], cut(P))
    with pytest.raises(InputError, match="no rows"):
        log_loss(cut(Y)[:0], cut(P)[:0])


def test_a_deep_tree_without_a_cluster():
    truth, values = sound(1100)
    with dask.config.set(scheduler="threads"):
        assert log_loss(cut(truth, 1), cut(values, 1)) == close(exact(truth, values))


@pytest.mark.parametrize("argument", ["y_proba", "sample_weight"])
def test_series_whose_partitions_are_in_another_order(argument):
    def series(values, index):
        return dd.from_pandas(pd.Series(values, index), 2, sort=False)

    given = {"y_proba": series([0.2, 0.7, 0.4, 0.6], range(4)), argument: series([0.2, 0.7, 0.4, 0.6], [2, 3, 0, 1])}
    with pytest.raises(InputError):
        log_loss(series([0, 1, 1, 0], range(4)), **given)


def test_series_whose_indexes_disagree():
    frame = pd.DataFrame(dict(zip("yp", sound(100), strict=True)))
    with pytest.raises(InputError, match="indexes"):
        log_loss(dd.from_pandas(frame, npartitions=4).y, frame.p.sample(frac=1, random_state=0))
