"""What must not change a result. Each way scores another form of the data, and must match plain arrays."""

from typing import NamedTuple

import numpy as np
import pytest
from contract.ways import Can
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import close, exact

import logloss

EDGES = [0.0, 1.0, 0.5, 1e-17, 1 - 2**-53]
SEEDS = st.integers(0, 2**32)


class Data(NamedTuple):
    truth: np.ndarray
    proba: np.ndarray
    weights: np.ndarray
    seed: int

    @property
    def classes(self):
        return list(range(self.proba.shape[1]))

    @property
    def random(self):
        return np.random.default_rng(self.seed)


def seeded_binary(seed, rows=40):
    random = np.random.default_rng(seed)
    proba = random.permutation([*EDGES, *random.random(rows - len(EDGES))])
    return Data(random.integers(2, size=rows), proba, random.integers(1, 5, rows), seed)


def seeded_multiclass(seed, rows=40, count=4):
    random = np.random.default_rng(seed)
    return Data(random.integers(count, size=rows), random.dirichlet([0.3] * count, rows), np.ones(rows), seed)


@st.composite
def drawn_binary(draw):
    row = st.tuples(st.integers(0, 1), st.floats(0, 1) | st.sampled_from(EDGES), st.integers(1, 4))
    rows = draw(st.lists(row, min_size=1, max_size=70))
    return Data(*map(np.array, zip(*rows, strict=True)), draw(SEEDS))


BINARY = seeded_binary, drawn_binary()
MULTICLASS = seeded_multiclass, st.builds(seeded_multiclass, SEEDS, st.integers(1, 70), st.integers(2, 6))


def for_all(seeded, drawn):
    """Make a test of `check(way, data)`. Each way gets two seeded examples, and then its share of drawn ones."""

    def decorate(check):
        def test(way):
            for seed in range(2):
                check(way, seeded(seed))
            if way.examples:
                settings(max_examples=way.examples)(given(data=drawn)(check))(way)

        return test

    return decorate


def plain(truth, proba, **options):
    return close(logloss.log_loss(truth, proba, **options), rel=2e-15)


@for_all(*BINARY)
def test_the_loss_is_exact(way, data):
    summary = way.evaluate(data.truth, data.proba, sample_weight=data.weights)
    assert summary.log_loss == close(exact(data.truth, data.proba, data.weights), rel=1e-15)


@for_all(*BINARY)
def test_row_order(way, data):
    order = data.random.permutation(len(data.truth))
    assert way.evaluate(data.truth[order], data.proba[order]).log_loss == plain(data.truth, data.proba)


@for_all(*MULTICLASS)
def test_renaming_labels(way, data):
    names = data.random.permutation(list("uvwxyz"))[data.classes]
    renamed = way.evaluate(names[data.truth], data.proba, classes=names.tolist())
    assert renamed.log_loss == plain(data.truth, data.proba, classes=data.classes)


@for_all(*BINARY)
def test_one_column_is_two(way, data):
    proba = 1 - (1 - data.proba)  # Both columns are then exact.
    assert way.evaluate(data.truth, np.column_stack([1 - proba, proba]), classes=[0, 1]).log_loss == plain(
        data.truth, proba
    )


@for_all(*BINARY)
def test_a_whole_weight_is_a_repeated_row(way, data):
    weighted = way.evaluate(data.truth, data.proba, sample_weight=data.weights)
    assert weighted.log_loss == plain(data.truth.repeat(data.weights), data.proba.repeat(data.weights))


@for_all(*MULTICLASS)
def test_labels_are_one_hot_rows(way, data):
    one_hot = np.eye(len(data.classes))[data.truth]
    assert way.evaluate(one_hot, data.proba, classes=data.classes).log_loss == plain(
        data.truth, data.proba, classes=data.classes
    )


@for_all(*MULTICLASS)
def test_ignoring_is_leaving_out_whatever_the_row_holds(way, data):
    truth, proba = np.insert(data.truth, 1, -100), np.insert(data.proba, 1, np.nan, axis=0)
    weights = np.insert(data.weights, 1, np.nan)
    padded = way.evaluate(truth, proba, sample_weight=weights, classes=data.classes, ignore=-100)
    assert padded.log_loss == plain(data.truth, data.proba, classes=data.classes)


@for_all(*MULTICLASS)
def test_logits_are_log_probabilities_up_to_a_shift(way, data):
    logits = np.log(data.proba) + data.random.uniform(-50, 50)
    expected = logloss.log_loss(data.truth, data.proba, classes=data.classes, eps=0)
    # The shift rounds each logit by up to 7e-15, however small the loss is.
    assert way.evaluate(data.truth, logits, logits=True, classes=data.classes).log_loss == pytest.approx(
        expected, rel=1e-12, abs=1e-13
    )


def figures(summary):
    own = [summary.rows, summary.clipped, summary.log_loss, summary.weight, summary.baseline, *summary.interval]
    return [*own, *summary.by_class.values(), *(x for group in summary.groups.values() for x in figures(group))]


@pytest.mark.needs(Can.SUMMARY)
@for_all(*BINARY)
def test_the_whole_summary_is_the_same(way, data):
    rows = np.arange(len(data.truth))
    keywords = {"sample_weight": data.weights, "by": np.array(list("abc"))[rows % 3], "cluster": rows % 7}
    found, expected = (each.evaluate(data.truth, data.proba, **keywords) for each in (way, logloss))
    assert list(found.groups) == list(expected.groups)
    assert figures(found) == close(figures(expected), nan_ok=True)


@given(drawn_binary(), st.lists(st.integers(0, 70), max_size=5), st.randoms())
def test_batches_and_merges_do_not_change_a_bit(data, cuts, random):
    truth, proba, weights, _ = data
    keys = np.arange(len(truth)) % 3
    parts = zip(*(np.split(column, sorted(cuts)) for column in (truth, proba, weights, keys)), strict=True)
    tallies = [logloss.Tally().update(y, p, w, by=key) for y, p, w, key in parts]
    random.shuffle(tallies)
    merged, whole = sum(tallies).summary(), logloss.evaluate(truth, proba, sample_weight=weights, by=keys)
    assert merged.to_dict() == whole.to_dict()
