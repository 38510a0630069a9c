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


def test_the_first_batch_settles_the_class_axis():
    rng = np.random.default_rng(0)
    tokens, logits = rng.integers(7, size=(6, 7)), rng.normal(size=(6, 7, 7))
    losses = -np.take_along_axis(log_softmax(logits, -1), tokens[..., None], -1)[..., 0]
    first = logloss.Tally(logits=True).update(tokens[:, :5], logits[:, :5])
    for tally in (logloss.Tally().load_state_dict(first.state_dict()), logloss.Tally(logits=True) + first, first):
        assert tally.update(tokens, logits).log_loss() == close(np.append(losses[:, :5], losses).mean())
        with pytest.raises(InputError, match="Earlier rows had their classes on axis -1"):
            tally.update(tokens[:, :5], logits[..., :5])


@pytest.mark.parametrize("options", [{"shift": True}, {"ignore": 0}, {"ignore": np.nan}, {"eps": 0}])
def test_tallies_that_score_differently_cannot_be_added(options):
    tally = logloss.Tally(**options).update([1, 1], [0.5, 0.5])
    assert (tally + logloss.Tally(logits=False, pos_label=1, **options)).log_loss() == close(np.log(2))
    with pytest.raises(InputError, match=next(iter(options))):
        tally + logloss.Tally()


def test_a_tally_added_to_itself_has_each_text_twice(texts):
    tally = logloss.Tally(**texts.options).update(texts.labels, texts.logits)
    twice = logloss.evaluate(texts.labels.repeat(2, 0), texts.logits.repeat(2, 0), **texts.options)
    assert (tally + tally).summary().stderr == close(twice.stderr, 1e-9)


@pytest.mark.parametrize("cluster", [None, False, np.arange(8)])
@pytest.mark.parametrize("options", [{}, {"reference": "a", "divergence": True}])
def test_the_order_of_the_models_does_not_matter_to_a_sum(texts, cluster, options):
    def fed(order, scale):
        models = {"a": texts.logits, "b": texts.rough * scale, "c": texts.logits / 2}
        tally = logloss.Tally(**texts.options, **options)
        return tally.update(texts.labels, {name: models[name] for name in order}, cluster=cluster)

    def numbers(tally):
        return [x for m in tally.comparison().models for x in (m.log_loss, m.difference, *m.interval, m.divergence)]

    expected = numbers(fed("abc", 1) + fed("abc", 2))
    assert numbers(fed("abc", 1) + fed("bca", 2)) == pytest.approx(expected, rel=1e-9, nan_ok=True)


def test_a_weight_that_overflows_with_its_class_weight_is_refused_at_once():
    truth, proba = np.array([0, 1]), np.array([0.5, 0.5])
    tally = logloss.Tally(class_weight=[1, 1e300]).update(truth, proba, np.ones(2))
    with pytest.raises(InputError):
        tally.update(truth, proba, np.full(2, 1e300))
    assert tally.log_loss() == close(np.log(2))


def test_there_are_no_classes_without_a_truth():
    assert logloss.Tally(log_proba=True).update(None, [-1.0]).classes is None


@pytest.mark.parametrize("weighted", [False, True])
def test_balanced_weights_are_those_of_all_the_rows(weighted):
    rng = np.random.default_rng(0)
    truth, proba, by = (rng.random(90) < 0.2).astype(int), rng.random(90), rng.integers(2, size=90)
    weights, options = rng.random(90) if weighted else np.ones(90), {"class_weight": "balanced", "eps": 0.05}
    tally = logloss.Tally(**options)
    for rows in np.split(np.arange(90), 3):
        tally.update(truth[rows], proba[rows], weights[rows] if weighted else None, by=by[rows])
        tally = logloss.Tally().load_state_dict(tally.state_dict())
    losses = -np.log(np.where(truth, proba, 1 - proba).clip(0.05, 0.95))
    assert tally.log_loss() == close(np.mean([np.average(losses, weights=weights * (truth == k)) for k in (0, 1)]))
    summaries = tally.summary(), logloss.evaluate(truth, proba, sample_weight=weights, by=by, **options)
    for ours, right in (summaries, [summary.groups[1] for summary in summaries]):
        for name in ("log_loss", "stderr", "interval", "baseline", "predicted", "observed", "clipped", "by_class"):
            assert getattr(ours, name) == close(getattr(right, name), 1e-10)


def test_what_a_tally_cannot_balance_is_refused():
    tally = logloss.Tally(class_weight="balanced")
    for batch in (([0.3], [0.5]), ([1], {"a": [0.5], "b": [0.6]})):
        with pytest.raises(InputError, match="only of one model"):
            tally.update(*batch)
    assert tally.update([0, 1], [0.5, 0.5], cluster=[1, 2]).log_loss() == close(np.log(2))
    with pytest.raises(InputError, match="cluster=False"):
        tally.summary()
