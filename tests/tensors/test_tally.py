"""A tally of many batches: small ones that wait, texts that are folded, and several models."""

import copy
import pickle

import numpy as np
import pytest
from scipy.special import expit, log_softmax, softmax

import logloss
from logloss import InputError
from logloss.stats import sums


def close(value, rel=1e-12):
    return pytest.approx(value, rel=rel, abs=0, nan_ok=True)


def figures(summary):
    return summary.log_loss, summary.rows, summary.baseline, summary.stderr, *summary.interval


def in_batches(tally, size, *arrays, **per_row):
    for start in range(0, len(arrays[0]), size):
        rows = slice(start, start + size)
        cut = [{k: v[rows] for k, v in each.items()} if isinstance(each, dict) else each[rows] for each in arrays]
        tally.update(*cut, **{name: each[rows] if len(each) > 1 else each for name, each in per_row.items()})
    return tally


RNG = np.random.default_rng(0)
LOGITS = RNG.normal(size=(700, 4))
LABELS, WEIGHTS = (LOGITS + RNG.gumbel(size=LOGITS.shape)).argmax(1), RNG.random(700)
ONE_HOT = np.eye(4)[LABELS]


@pytest.mark.parametrize(
    ("arrays", "options"),
    [
        ((LABELS, LOGITS), {"logits": True}),
        ((LABELS, softmax(LOGITS, 1), WEIGHTS), {"eps": 0.05}),
        ((np.where(WEIGHTS < 0.3, -100, LABELS), LOGITS), {"logits": True, "ignore": -100}),
        ((LABELS, log_softmax(LOGITS, 1)), {"log_proba": True, "class_weight": [1, 2, 3, 4]}),
        ((LABELS, LOGITS), {"logits": True, "classes": [3, 2, 1, 0]}),
        ((ONE_HOT, LOGITS), {"logits": True}),
        ((ONE_HOT, LOGITS), {"logits": True, "multilabel": True}),
        ((LABELS == 0, expit(LOGITS[:, 0])), {}),
        ((np.where(np.arange(700) < 300, LABELS == 0, WEIGHTS), LOGITS[:, 0]), {"logits": True}),
    ],
)
def test_small_batches_give_what_the_whole_does(arrays, options):
    whole = logloss.evaluate(*arrays[:2], sample_weight=(*arrays, None)[2], **options)
    tally = in_batches(logloss.Tally(**options), 16, *arrays)
    assert figures(tally.summary()) == close(figures(whole))
    assert tally.log_loss() == close(whole.log_loss)


def test_a_long_run_of_small_batches_from_one_reused_tensor():
    torch = pytest.importorskip("torch")
    tally, truth, values = logloss.Tally(logits=True), torch.zeros(7, dtype=int), torch.zeros(7, 4).double()
    for start in [*range(0, 700, 7)] * 50:
        truth.numpy()[:], values.numpy()[:] = LABELS[start : start + 7], LOGITS[start : start + 7]
        tally.update(truth, values)
    assert (tally.summary().rows, tally.log_loss()) == (35_000, close(logloss.log_loss(LABELS, LOGITS, logits=True)))


@pytest.mark.parametrize(
    ("truth", "values", "message"),
    [
        (np.array([0, 4]), LOGITS[:2], "Row 1: No column"),
        (LABELS[:2], LOGITS[:2] * [[1], [np.nan]], "Row 1: The logit"),
        (LABELS[:2], LOGITS[:3], "has 2 rows"),
        (LABELS[:2] * 0, LOGITS[:2, :3], "columns"),
    ],
)
def test_a_bad_small_batch_raises_at_once(truth, values, message):
    tally = in_batches(logloss.Tally(logits=True), 10, LABELS, LOGITS)
    with pytest.raises(InputError, match=message):
        tally.update(truth, values)
    assert tally.summary().rows == 700


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t)), lambda t: sum([t])]
)
def test_a_copy_has_the_waiting_rows_and_no_later_ones(clone):
    tally = in_batches(logloss.Tally(logits=True), 10, LABELS, LOGITS)
    other = clone(tally)
    tally.update(LABELS[:10], LOGITS[:10])
    other.update(LABELS[:5], LOGITS[:5]).update(LABELS[:2], LOGITS[:2])
    assert (tally.summary().rows, other.summary().rows) == (710, 707)


def test_reset_keeps_only_the_options():
    tally = in_batches(logloss.Tally(logits=True), 10, LABELS, LOGITS).reset()
    assert tally.classes is None
    assert tally.update([1], [[0.0, 0.0]]).log_loss() == close(np.log(2))


def corpus(count, seed=1):
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(count, 9, 3)) * rng.uniform(0.5, 3, (count, 1, 1))
    tokens = (logits + rng.gumbel(size=logits.shape)).argmax(-1)
    labels = np.where(np.arange(9) < rng.integers(0, 10, (count, 1)), tokens, -100)
    return labels, {"full": logits, "rough": logits + 0.3 * rng.normal(size=logits.shape)}, rng


@pytest.mark.parametrize(("count", "size"), [(12, 1), (60, 7), (6000, 500)])
@pytest.mark.parametrize("option", [None, "sample_weight", "length"])
def test_folded_texts_give_the_intervals_of_keyed_ones(count, size, option):
    labels, models, rng = corpus(count)
    per_row = {"by": np.arange(9)[None] // 3} | ({option: rng.uniform(1, 50, count)} if option else {})
    options = {"logits": True, "ignore": -100, "reference": "full", "divergence": True}
    folded = in_batches(logloss.Tally(**options), size, labels, models, **per_row)
    keyed = logloss.Tally(**options).update(labels, models, cluster=np.arange(count), **per_row)

    def numbers(tally):
        summary, comparison = tally.summary("rough"), tally.comparison()
        for own, compared in ((summary, comparison), (summary.groups[1], comparison.groups[1])):
            (rough,) = (model for model in compared.models if model.name == "rough")
            yield from (*figures(own), compared.clusters, rough.p_value, *rough.interval, *rough.divergence_interval)

    assert [*numbers(folded)] == close([*numbers(keyed)], 1e-8 if option else 1e-10)


def test_keyed_and_own_clusters_can_be_mixed():
    labels, models, _ = corpus(30)
    tally = logloss.Tally(logits=True, ignore=-100)
    tally.update(labels[:10], models["full"][:10], cluster=np.arange(10)).update(labels[10:], models["full"][10:])
    whole = logloss.evaluate(labels, models["full"], logits=True, ignore=-100)
    assert figures(tally.summary()) == close(figures(whole), 1e-10)


def test_the_state_does_not_grow_with_the_texts():
    def numbers(data):
        return sum(map(numbers, data.values() if isinstance(data, dict) else data)) if type(data) in (dict, list) else 1

    def held(count):
        tally = logloss.Tally(logits=True, ignore=-100, reference="full", divergence=True)
        return numbers(in_batches(tally, 200, *corpus(count)[:2], by=np.arange(9)[None]).state_dict()["sums"])

    assert held(4000) == held(400)


def test_merging_new_text_keys_is_linear(monkeypatch):
    merged, concatenate = [], sums.concatenate
    monkeypatch.setattr(sums, "concatenate", lambda parts: merged.append(sum(map(len, parts))) or concatenate(parts))
    total = sums.GroupedSums()
    for key in range(5000):
        total = total.merge(sums.GroupedSums(loose=(sums.Sums((np.array([f"k{key}"], object),), np.ones((1, 2, 2))),)))
    assert len(total.result()) == 5000
    assert sum(merged) < 5 * 5000
