"""Input that could be read in two ways gets the right reading, or is refused."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.special import log_softmax

import logloss
from logloss import InputError

RNG = np.random.default_rng(0)
LOGITS, TOKENS = RNG.normal(size=(6, 5, 7)), RNG.integers(7, size=(6, 5))
LOSSES = -np.take_along_axis(log_softmax(LOGITS, -1), TOKENS[..., None], -1)[..., 0]
COUNT = np.array([3, 1, 2, 0, 4, 1])


def close(value):
    return pytest.approx(value, rel=1e-9)


def lazy(array, rows=2):
    return pytest.importorskip("dask.array").from_array(array, chunks=(rows, *array.shape[1:]))


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pa.table])
@pytest.mark.parametrize("cell", [list, np.array])
def test_a_nan_token_is_refused_in_every_container(table, cell):
    with pytest.raises(InputError, match=r"(?i)row 0"):
        logloss.evaluate_table(table({"l": [cell([-1.0, math.nan]), cell([-2.0])]}), loglik="l")


def test_null_tokens_and_missing_cells_are_still_left_out():
    table = pd.DataFrame({"l": [[None, -1.0], math.nan, [pd.NA, -2.0]]})
    assert logloss.evaluate_table(table, loglik="l", drop_missing=True).log_loss == 1.5


@pytest.mark.parametrize("shape", [(6, 50, 3), (6, 5, 5)])
@pytest.mark.parametrize("option", ["mask", "count"])
def test_padding_does_not_decide_the_class_axis(shape, option):
    rng = np.random.default_rng(1)
    truth, logits = np.eye(shape[-1])[rng.integers(shape[-1], size=shape[:2])], rng.normal(size=shape)
    mask = np.broadcast_to(np.arange(shape[1]) < 2, shape[:2])
    truth[~mask] = 0
    expected = -(truth * log_softmax(logits, -1)).sum() / mask.sum()
    assert logloss.log_loss(truth, logits, logits=True, **{option: mask}) == close(expected)


def test_a_masked_row_does_not_make_one_hot_truth_a_single_column():
    truth, logits = np.diag([1.0, 1, 0])[:, None], np.diag([2.0, 1, 3])[:, None]
    with pytest.raises(InputError, match="axis=-1"):
        logloss.log_loss(truth, logits, logits=True, mask=[1, 1, 0])
    assert round(logloss.log_loss(truth, logits, logits=True, mask=[1, 1, 0], axis=-1), 4) == 0.3955


@pytest.mark.parametrize("options", [{"shift": True}, {"length": [9] * 4}, {"normalize": False}])
def test_multilabel_images_need_an_axis_for_more_than_the_mean(options):
    truth, values = np.ones((4, 3, 5, 6)), np.full((4, 3, 5, 6), 0.5)
    assert logloss.log_loss(truth, values, multilabel=True) == close(math.log(2))
    with pytest.raises(InputError, match="axis=1"):
        logloss.log_loss(truth, values, multilabel=True, **options)


def test_tokens_of_a_table_can_be_independent():
    summary = logloss.evaluate_table({"l": (-LOSSES).tolist()}, loglik="l", cluster=False)
    assert summary.stderr == close(LOSSES.std(ddof=1) / math.sqrt(30))


def test_a_count_for_each_text_repeats_the_text():
    means, by = LOSSES.mean(axis=1).repeat(COUNT), np.array([0, 0, 0, 1, 1, 1])
    table = {"l": (-LOSSES).tolist(), "n": COUNT, "g": by}
    tally = logloss.Tally(logits=True)
    for rows in (slice(4), slice(4, 6)):
        tally.update(TOKENS[rows], LOGITS[rows], count=COUNT[rows, None], by=by[rows])
    for summary in (
        logloss.evaluate(TOKENS, LOGITS, logits=True, count=COUNT, by=by),
        logloss.evaluate_table(table, loglik="l", count="n", by="g"),
        tally.summary(),
    ):
        assert summary.stderr == close(means.std(ddof=1) / math.sqrt(11))
        assert summary.groups[0].stderr == close(means[:6].std(ddof=1) / math.sqrt(6))


def test_counted_texts_are_compared_as_repeated_ones():
    def interval(tokens, logits, **options):
        models = {"a": logits, "b": logits / 2}
        comparison = logloss.compare(tokens, models, logits=True, shift=True, reference="a", **options)
        return next(model.interval for model in comparison.models if model.name == "b")

    expanded = interval(TOKENS.repeat(COUNT, 0), LOGITS.repeat(COUNT, 0))
    assert interval(TOKENS, LOGITS, count=COUNT) == close(expanded)


@pytest.mark.parametrize(
    "by", [[[0, 1, 2, 3, 4]], TOKENS.tolist(), [np.arange(6) % 2, np.arange(6) % 3], pd.DataFrame({"k": COUNT})]
)
def test_dask_reads_keys_as_memory_does(by):
    summaries = (logloss.evaluate(TOKENS, values, logits=True, by=by) for values in (LOGITS, lazy(LOGITS)))
    ours, theirs = ({key: group.log_loss for key, group in each.groups.items()} for each in summaries)
    assert theirs == close(ours)


def test_one_chunk_settles_the_class_axis_for_all():
    truth, logits = np.eye(3)[[[0, 1, 2], [0, 0, 1]]], LOGITS[:2, :3, :3]
    expected = -(truth * log_softmax(logits, -1)).sum() / 6
    assert logloss.log_loss(lazy(truth, 1), lazy(logits, 1), logits=True) == close(expected)
    truth[0] = truth[1].T
    with pytest.raises(InputError):
        logloss.log_loss(lazy(truth, 1), lazy(logits, 1), logits=True)


def test_nulls_in_different_places_are_not_paired():
    table = {"a": [[None, -1.0, -2.0]] * 6, "b": [[-5.0, -1.0, None]] * 6, "n": [3] * 6}
    with pytest.raises(InputError, match="different tokens"):
        logloss.compare_table(table, loglik=["a", "b"])
    assert [model.log_loss for model in logloss.compare_table(table, loglik=["a", "b"], length="n").models] == [1, 2]


@pytest.mark.parametrize("labels", [np.array([True, False, True]), np.array([3, 1, 3], np.uint64) + np.uint64(2**62)])
def test_a_mask_keeps_the_labels(labels):
    by_class = logloss.evaluate(labels, [0.9, 0.2, 0.5], mask=[1, 1, 0]).by_class
    assert list(map(repr, by_class)) == list(map(repr, sorted(labels[:2].tolist())))
    assert list(by_class.values()) == close([-math.log(0.8), -math.log(0.9)])


def test_only_a_count_of_texts_adds_length():
    sizes, counts = np.arange(1, 7) * 10, TOKENS % 3
    loss = logloss.log_loss(TOKENS, LOGITS, logits=True, count=counts, length=sizes)
    assert loss == close((LOSSES * counts).sum() / sizes.sum())
    loss = logloss.log_loss(TOKENS, LOGITS, logits=True, count=COUNT, length=sizes)
    assert loss == close(LOSSES.sum(axis=1) @ COUNT / (sizes @ COUNT))


@pytest.mark.parametrize("length", [10, [[10]], np.array(10)])
def test_a_single_length_is_refused(length):
    with pytest.raises(InputError, match="could be each row's"):
        logloss.log_loss(TOKENS, LOGITS, logits=True, length=length)


@pytest.mark.parametrize("option", ["sample_weight", "count"])
def test_a_tensor_with_no_axes_is_a_number(option):
    given = {option: pytest.importorskip("torch").tensor(2)}
    assert logloss.log_loss(TOKENS, LOGITS, logits=True, **given) == close(LOSSES.mean())
    assert logloss.log_loss(TOKENS, lazy(LOGITS), logits=True, normalize=False, **given) == close(2 * LOSSES.sum())
