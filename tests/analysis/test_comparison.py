"""Intervals and comparisons, against textbook formulas and by simulation."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from oracle import close, sound
from scipy import stats

from bench import coverage
from logloss import InputError, compare, evaluate, log_loss, row_losses
from logloss.stats.differences import holm


def jackknife(values, weights, clusters):
    means = [np.average(values[clusters != c], weights=weights[clusters != c]) for c in np.unique(clusters)]
    return np.std(means) * math.sqrt(len(means) - 1)


def test_standard_errors():
    truth, proba = sound(400, 3)
    losses, weights, clusters = row_losses(truth, proba), sound(400, seed=1)[1], np.sqrt(np.arange(400)).astype(int)
    assert evaluate(truth, proba).stderr == close(stats.sem(losses), rel=1e-12)
    assert evaluate(truth, proba, sample_weight=np.full(400, 7)).interval == pytest.approx(
        evaluate(truth, proba).interval
    )
    linearised = np.linalg.norm(weights * (losses - np.average(losses, weights=weights))) / weights.sum()
    assert evaluate(truth, proba, sample_weight=weights).stderr == close(linearised, rel=5e-3)
    summary = evaluate(truth, proba, sample_weight=weights, cluster=clusters, by=truth == 1)
    assert summary.stderr == close(jackknife(losses, weights, clusters), rel=1e-12)
    own = truth == 1
    assert summary.groups[True].stderr == close(jackknife(losses[own], weights[own], clusters[own]), rel=1e-12)


def test_without_skew_the_interval_is_students():
    losses = np.linspace(0.5, 1.5, 25)
    expected = stats.t.interval(0.95, 24, 1, stats.sem(losses))
    assert evaluate(np.ones(25), np.exp(-losses)).interval == close(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (1, {}),
        (9, {}),
        (99, {"cluster": np.arange(99) % 4}),
        (99, {"sample_weight": np.r_[1e6, np.ones(98)]}),
        (99, {"sample_weight": np.r_[-1, np.ones(98)]}),
    ],
)
def test_too_little_data_gives_no_interval(rows, options):
    truth, proba = sound(rows)
    assert np.isnan(evaluate(truth, proba, **options).interval).all()
    comparison = compare(truth, {"a": proba, "b": proba / 2}, **options)
    assert math.isnan(comparison.models[1].p_value)
    assert ("takes 5 clusters" if "cluster" in options else "too close to call") in comparison.verdict


def test_identical_losses_give_no_interval():
    summary = evaluate(np.zeros(500), np.full(500, 0.003))
    assert summary.stderr == 0
    assert np.isnan(summary.interval).all()


@pytest.mark.parametrize(
    "name", ["1% positives, 500 rows", "10 classes, 200 rows", "weighted, 500 rows", "30 unequal clusters"]
)
def test_coverage(name):
    assert 0.92 <= coverage.covered(coverage.SETTINGS[name], trials=600) <= 0.99


@pytest.mark.parametrize(
    "name", ["balanced, 200 rows", "1% positives, 500 rows", "weighted, 500 rows", "30 unequal clusters"]
)
def test_false_positives(name):
    least = 0.01 if name.startswith("1%") else 0.02  # With five events expected, the test is cautious on purpose.
    assert least <= coverage.false_positives(coverage.SETTINGS[name], trials=600) <= 0.085


def test_differences_are_paired():
    truth, good = sound(200_000, 3)
    models = {"flat": np.full_like(good, 1 / 3), "rough": good**1.01 / (good**1.01).sum(1, keepdims=True), "good": good}
    weights, clusters = sound(200_000, seed=1)[1], np.arange(200_000) % 25
    comparison = compare(truth, models, sample_weight=weights, cluster=clusters)
    assert [model.log_loss for model in comparison.models] == close(
        sorted(log_loss(truth, proba, sample_weight=weights) for proba in models.values()), rel=1e-15
    )
    for pair in comparison.pairs:
        gaps = row_losses(truth, models[pair.name]) - row_losses(truth, models[pair.against])
        assert pair.difference == close(np.average(gaps, weights=weights), rel=1e-11)
        assert pair.stderr == close(jackknife(gaps, weights, clusters), rel=1e-8)
    assert (comparison.rows, comparison.clusters, len(comparison.pairs)) == (200_000, 25, 3)
    assert json.dumps(comparison.to_dict(), allow_nan=False)


def test_the_order_of_the_models_does_not_matter():
    truth, proba = sound(300)
    first, second = (
        compare(truth, {"a": proba, "b": proba**2}),
        compare(truth, pd.DataFrame({"b": proba**2, "a": proba})),
    )
    assert first.to_dict() == second.to_dict()
    assert first.verdict.startswith("a is better than b")


def test_p_values_are_adjusted_over_all_pairs():
    assert holm(np.array([0.04, 0.01, np.nan, 0.03])).tolist() == pytest.approx([0.09, 0.04, np.nan, 0.09], nan_ok=True)
    truth, proba = sound(500)
    models = {"a": proba, "b": proba**1.3, "c": proba**0.6}
    pairs = compare(truth, models).pairs
    alone = [compare(truth, {name: models[name] for name in (p.name, p.against)}).models[1].p_value for p in pairs]
    assert [pair.p_value for pair in pairs] == pytest.approx(holm(np.array(alone)))


def test_equal_and_infinite_models():
    truth, proba = sound(50)
    same = compare(truth, {"a": proba, "b": proba})
    assert (same.models[1].p_value, "same loss" in same.verdict) == (1, True)
    infinite = compare(truth, {"certain": 1.0 - truth, "b": proba}, eps=0)
    assert (infinite.models[1].difference, infinite.verdict) == (math.inf, "b is better than certain.")


def test_a_ranking_that_the_clip_decides():
    truth, bold = np.ones(100), np.r_[0.0, np.full(99, 0.9)]
    comparison = compare(truth, {"bold": bold, "timid": np.full(100, 0.7)})
    assert [model.name for model in comparison.models] == ["timid", "bold"]
    assert "bold, timid" in comparison.notes[0].message
    assert "clip decides" in comparison.verdict
    assert [note.code for note in compare(truth, {"bold": bold, "poor": np.full(100, 0.1)}).notes] == ["clipped"]


def test_the_clip_may_swap_the_losers():
    models = {"bold": np.r_[0.0, np.full(99, 0.9)], "timid": np.full(100, 0.7), "best": np.full(100, 0.99)}
    comparison = compare(np.ones(100), models)
    assert "clip_decides" not in [note.code for note in comparison.notes]
    assert "clip" not in comparison.verdict


@pytest.mark.parametrize("varies", [0, 0.005])
@pytest.mark.parametrize("reference", [None, "plain", "inflated"])
def test_a_margin_is_not_skill(varies, reference):
    truth, proba = sound(3000, 3)
    proba = 0.1 + 0.7 * proba
    models = {"plain": proba, "inflated": proba * (1.01 + varies * sound(3000, seed=1)[1][:, None])}
    comparison = compare(truth, models, reference=reference, by=np.arange(3000) % 2)
    assert all("too close to call" in each.verdict for each in (comparison, *comparison.groups.values()))
    assert (comparison.notes[0].code, "renormalize=True" in comparison.notes[0].fix) == ("rescaling_decides", True)
    assert reference is None or not comparison.regressions()
    assert "too close to call" in compare(truth, models, reference=reference, renormalize=True).verdict


def test_a_margin_hides_no_regression_and_spoils_no_real_lead():
    truth, proba = sound(20_000, 3)
    proba, flat = 0.02 + 0.94 * proba, 0.04 + 0.88 * proba
    hidden = compare(truth, {"old": proba, "new": flat * 1.019}, reference="old")
    assert hidden.models[0].name == "new"
    assert "is better" not in hidden.verdict
    assert hidden.regressions()[0].difference == close(log_loss(truth, flat) - log_loss(truth, proba), rel=1e-9)
    real = compare(truth, {"old": np.full_like(proba, 1 / 3), "new": proba * 1.01})
    assert (real.verdict.startswith("new is better"), real.notes) == (True, ())


def test_a_verdict_gives_its_estimate_as_one():
    truth, proba = sound(5000)
    comparison = compare(truth, {"a": proba, "b": 0.2 + 0.6 * proba, "c": 0.3 + 0.4 * proba})
    gap = f"{100 * comparison.models[1].relative:.2g}%"
    assert comparison.verdict == f"a is better than b and c. The nearest, b, has a log loss about {gap} higher."


def test_one_odd_cluster_moves_an_end_at_most_twofold():
    means, clusters = np.r_[1.0, np.linspace(3.2, 4.3, 13)], np.arange(700) // 50
    summary = evaluate(np.ones(700), np.exp(-means[clusters]), cluster=clusters)
    reach = stats.t.ppf(0.975, 13) * summary.stderr
    assert summary.interval == close((summary.log_loss - 2 * reach, summary.log_loss + reach), rel=1e-9)


def test_a_p_value_is_small_exactly_when_the_interval_leaves_0_out():
    random = np.random.default_rng(0)
    for _ in range(200):
        proba, clusters = random.beta(0.5, 3, 60), random.integers(8, size=60) if random.random() < 0.5 else None
        models = {"a": proba, "b": proba ** random.uniform(0.3, 2)}
        other = compare(random.random(60) < proba, models, cluster=clusters).models[1]
        assert (other.p_value < 0.05) == (other.interval[0] > 0)


def test_errors_name_the_model():
    with pytest.raises(InputError, match=r"Model 'b', row 1.*1\.5"):
        compare([1, 0], {"a": [0.5, 0.5], "b": [0.5, 1.5]})
    with pytest.raises(InputError, match="from 2"):
        compare([1, 0], {"a": [0.5, 0.5]})


def test_models_whose_indexes_disagree():
    proba = pd.Series([0.9, 0.2, 0.6], ["a", "b", "c"])
    with pytest.raises(InputError, match="another order"):
        compare([1, 0, 1], {"a": proba, "b": proba[::-1]})


def test_too_many_pairs_and_clusters():
    truth, proba = sound(60_000)
    with pytest.raises(InputError, match="reference="):
        compare(truth, dict.fromkeys(range(50), proba), cluster=np.arange(len(truth)))
