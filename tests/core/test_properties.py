"""What must not change a result, through each entry point."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import logloss


def streamed(truth, proba, sample_weight=None, **options):
    return logloss.Tally(**options).update(truth, proba, sample_weight).summary().log_loss


ENTRY_POINTS = pytest.mark.parametrize(
    "score",
    [logloss.log_loss, lambda *a, **k: logloss.evaluate(*a, **k).log_loss, streamed],
    ids=["number", "summary", "tally"],
)
CHANCES = st.floats(0, 1) | st.sampled_from([0.0, 1.0, 0.5, 1e-17, 1 - 2**-53])


@st.composite
def binary(draw):
    rows = draw(st.lists(st.tuples(st.integers(0, 1), CHANCES, st.integers(1, 4)), min_size=1, max_size=70))
    return tuple(map(np.array, zip(*rows, strict=True)))


@st.composite
def multiclass(draw):
    random, count = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(2, 6))
    rows = draw(st.integers(1, 70))
    return random.integers(count, size=rows), random.dirichlet([0.3] * count, rows), list(range(count))


def same(value):
    return pytest.approx(value, rel=2e-15, abs=0)


@ENTRY_POINTS
@given(binary(), st.randoms())
def test_row_order(score, data, random):
    truth, proba, _ = data
    order = random.sample(range(len(truth)), len(truth))
    assert score(truth[order], proba[order]) == same(score(truth, proba))


@ENTRY_POINTS
@given(multiclass(), st.permutations("uvwxyz"))
def test_renaming_labels(score, data, names):
    truth, proba, classes = data
    assert score(np.array(names)[truth], proba, classes=names[: len(classes)]) == same(
        score(truth, proba, classes=classes)
    )


@ENTRY_POINTS
@given(binary())
def test_one_column_is_two(score, data):
    truth, proba, _ = data
    proba = 1 - (1 - proba)  # so that both columns are exact
    assert score(truth, np.column_stack([1 - proba, proba])) == same(score(truth, proba))


@ENTRY_POINTS
@given(binary())
def test_a_whole_weight_is_a_repeated_row(score, data):
    truth, proba, weights = data
    assert score(truth, proba, sample_weight=weights) == same(score(truth.repeat(weights), proba.repeat(weights)))


@ENTRY_POINTS
@given(multiclass())
def test_labels_are_one_hot_rows(score, data):
    truth, proba, classes = data
    assert score(np.eye(len(classes))[truth], proba) == same(score(truth, proba, classes=classes))


@ENTRY_POINTS
@given(multiclass())
def test_ignoring_is_leaving_out_whatever_the_row_holds(score, data):
    truth, proba, classes = data
    padded = np.insert(truth, 1, -100), np.insert(proba, 1, np.nan, axis=0)
    weights = np.insert(np.ones(len(truth)), 1, np.nan)
    assert score(*padded, sample_weight=weights, classes=classes, ignore=-100) == same(
        score(truth, proba, classes=classes)
    )


@ENTRY_POINTS
@given(multiclass(), st.floats(-50, 50))
def test_logits_are_log_probabilities_up_to_a_shift(score, data, shift):
    truth, proba, classes = data
    expected = score(truth, proba, classes=classes, eps=0)
    assert score(truth, np.log(proba) + shift, logits=True) == pytest.approx(expected, rel=1e-12, abs=1e-13)


@given(binary(), st.lists(st.integers(0, 70), max_size=5), st.randoms())
def test_batches_and_merges_do_not_change_a_bit(data, cuts, random):
    truth, proba, weights = data
    keys = np.arange(len(truth)) % 3
    parts = zip(*(np.split(column, sorted(cuts)) for column in (truth, proba, weights, keys)), strict=True)
    tallies = [logloss.Tally().update(y, p, w, by=key) for y, p, w, key in parts]
    random.shuffle(tallies)
    merged, whole = sum(tallies).summary(), logloss.evaluate(truth, proba, sample_weight=weights, by=keys)
    assert merged.to_dict() == whole.to_dict()
