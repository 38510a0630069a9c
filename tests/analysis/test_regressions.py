"""Comparisons by group and against a reference, and the regressions that they show."""

import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from oracle import close, sound
from scipy import optimize, stats

from bench import gate
from logloss import InputError, Tally, compare, compare_table, row_losses
from logloss.core.phrases import labels
from logloss.stats.differences import holm

ROWS = 70_000  # This is more than one block.
TRUTH, PROBA = sound(ROWS)
SITE = np.random.default_rng(0).choice(["app", "tv", "web"], ROWS, p=[0.5, 0.05, 0.45])
MODELS = {"old": 0.1 + 0.8 * PROBA, "new": np.where(SITE == "tv", 0.3 + 0.4 * PROBA, PROBA), "flat": 0.3 + 0.4 * PROBA}
TWO = {name: MODELS[name] for name in ("old", "new")}


def named(comparison, name):
    return next(model for model in comparison.models if model.name == name)


def found(comparison, margin=0):
    return [(regression.name, regression.key) for regression in comparison.regressions(margin)]


def test_differences_from_the_reference():
    comparison = compare(TRUTH, MODELS, by=SITE, reference="old")
    assert [(model.name, model.against) for model in comparison.models] == [(n, "old") for n in ("new", "old", "flat")]
    assert [pair.name for pair in comparison.pairs] == ["new", "flat"]
    old = row_losses(TRUTH, MODELS["old"])
    for key, group in [(None, comparison), *comparison.groups.items()]:
        rows = np.full(ROWS, True) if key is None else key == SITE
        assert (group.rows, group.reference) == (rows.sum(), "old")
        assert [model.log_loss for model in group.models] == sorted(model.log_loss for model in group.models)
        for name in ("new", "flat"):
            gaps, model = (row_losses(TRUTH, MODELS[name]) - old)[rows], named(group, name)
            expected = (gaps.mean(), gaps.mean() / old[rows].mean(), stats.sem(gaps))
            assert (model.difference, model.relative, model.stderr) == close(expected, rel=1e-10)


@pytest.mark.parametrize("reference", ["b", None])
def test_a_group_is_its_rows_alone_with_p_values_adjusted_over_all(reference):
    truth, proba = sound(1200)
    random = np.random.default_rng(1)
    keys, weights, clusters = random.integers(4, size=1200), random.random(1200), random.integers(40, size=1200)
    models = {"a": proba**1.3, "b": proba, "c": proba**0.7}
    comparison = compare(truth, models, by=keys, sample_weight=weights, cluster=clusters, reference=reference)
    pairs, alone = [], []
    for key, group in comparison.groups.items():
        assert {model.against for model in group.models} == {comparison.models[0].against}
        for pair in group.pairs:
            own = keys == key
            two = {name: models[name][own] for name in (pair.name, pair.against)}
            by_itself = compare(
                truth[own], two, sample_weight=weights[own], cluster=clusters[own], reference=pair.against
            )
            assert pair.interval == close(by_itself.pairs[0].interval, rel=1e-9)
            assert group.clusters == by_itself.clusters
            pairs.append(pair.p_value)
            alone.append(by_itself.pairs[0].p_value)
    assert len(pairs) == 4 * (2 if reference else 3)
    assert pairs == close(holm(np.array(alone)).tolist(), rel=1e-8)


def test_regressions_and_margins():
    comparison = compare(TRUTH, MODELS, by=SITE, reference="old")
    assert found(comparison)[0] == ("flat", None)
    assert set(found(comparison)[1:]) == {("new", "tv"), ("flat", "app"), ("flat", "tv"), ("flat", "web")}
    assert found(comparison.groups["web"]) == [("flat", "web")]
    comparison = compare(TRUTH, TWO, by={"site": SITE}, reference="old")
    assert comparison.verdict.startswith("new is better than old: its log loss is about")
    assert comparison.verdict.endswith("lower. But new is worse than old where site is tv.")
    tv = named(comparison.groups["tv"], "new")
    assert comparison.regressions()[0].p_value == tv.p_value
    for size, expected in ((tv.difference - 4 * tv.stderr, [("new", "tv")]), (tv.difference - tv.stderr, [])):
        assert found(comparison, size) == found(comparison, f"{100 * size / tv.difference * tv.relative}%") == expected


def test_without_a_reference_groups_are_set_against_the_best():
    comparison = compare(TRUTH, TWO, by={"site": SITE})
    assert comparison.verdict.endswith("But new is worse than old where site is tv.")
    assert (comparison.reference, comparison.groups["tv"].models[0].against) == (None, "new")
    assert comparison.groups["tv"].verdict.startswith("old is better than new")
    with pytest.raises(InputError, match="reference="):
        comparison.regressions()


def test_every_way_in_agrees(tmp_path):
    frame = pd.DataFrame({"y": TRUTH, "site": SITE, **MODELS})
    frame.to_parquet(tmp_path / "p.parquet")
    tallies = [
        Tally(reference="old").update(part.y, {name: part[name] for name in MODELS}, by=part.site)
        for part in (frame[:100], frame[100:40_000], frame[40_000:])
    ]
    expected = compare(TRUTH, MODELS, by=frame.site, reference="old")
    keywords = {"models": list(MODELS), "by": "site", "reference": "old"}
    others = (compare_table(frame, **keywords), compare_table(tmp_path / "p.parquet", **keywords))
    for other in (*others, sum(tallies).comparison(), pickle.loads(pickle.dumps(expected))):
        assert (other.verdict, found(other)) == (expected.verdict, found(expected))
        for key, group in expected.groups.items():
            assert named(other.groups[key], "new").interval == close(named(group, "new").interval, rel=1e-12)
    fields = json.loads(json.dumps(expected.to_dict(), allow_nan=False))
    assert [group["key"] for group in fields["groups"]] == [{"site": site} for site in ("app", "tv", "web")]


def test_an_event_that_has_not_come_decides_nothing():
    """Both models expect about two positives, so seeing none is no evidence. Among 20,000 rows it would be."""
    for rows, regressions in ((200, []), (20_000, [("high", None)])):
        for proba in (np.full(rows, 0.01), np.linspace(0.005, 0.015, rows)):
            assert (
                found(compare(np.zeros(rows), {"low": proba / 1.3, "high": proba * 1.3}, reference="low"))
                == regressions
            )


@pytest.mark.parametrize(
    "name", [name for name, own in gate.SETTINGS.items() if own.errs_by != "noise" and own.rows < 999]
)
def test_the_gate_holds_its_rate_where_t_tests_do_not(name):
    ours, plain = gate.alarms(gate.SETTINGS[name], groups=50, trials=100)
    assert (ours <= 0.08, plain > 0.8) == (True, True)


def test_the_gate_finds_one_harmed_group_among_many():
    assert gate.alarms(gate.HARMED["1,000, balanced"], groups=10, trials=40, harm=gate.HARM)[0] > 0.8


def test_rare_rows_count_the_same_however_the_rows_are_cut():
    """Once a run of rows expects many events, its later blocks skip the work. In groups they never do."""
    models = {"low": np.r_[PROBA, np.full(ROWS, 1e-4)] / 1.3, "high": np.r_[PROBA, np.full(ROWS, 1e-4)]}
    for truth in (np.r_[TRUTH, np.zeros(ROWS)], np.zeros(2 * ROWS)):
        whole, grouped = (compare(truth, models, by=by).models[1] for by in (None, np.zeros(2 * ROWS)))
        assert whole.interval == close(grouped.interval, rel=1e-12)


def test_one_hot_truth_is_tested_as_labels_are():
    proba = np.linspace(0.005, 0.015, 200)
    models = {name: np.column_stack([1 - proba * k, proba * k]) for name, k in (("low", 0.8), ("high", 1.3))}
    labels, one_hot = (compare(truth, models).models[1] for truth in (np.zeros(200), np.eye(2)[np.zeros(200, int)]))
    assert one_hot.p_value == close(labels.p_value, rel=1e-9)


def test_awkward_groups():
    truth, proba = sound(400)
    keys = np.repeat(np.array(["fine", "infinite", "weightless", None], object), 100)
    keys[0] = "lone"
    new = np.where(keys == None, 1 - proba, proba)  # noqa: E711
    new[100] = 1 - truth[100]
    weights = (keys != "weightless") * 1.0
    comparison = compare(truth, {"old": proba, "new": new}, by=keys, sample_weight=weights, eps=0, reference="old")
    assert [(r.key, r.overall) for r in comparison.regressions()] == [(None, True), ("infinite", False), (None, False)]
    assert [named(comparison.groups[key], "new").p_value for key in ("fine", "lone")] == [1, 1]
    assert math.isnan(named(comparison.groups["weightless"], "new").difference)
    assert "(missing)" in repr(comparison)
    json.dumps(comparison.to_dict(), allow_nan=False)


def test_the_printout_leads_with_the_verdict_and_the_regressions():
    lines = repr(compare(TRUTH, TWO, by={"site": SITE}, reference="old")).splitlines()
    start = lines.index("Worse than old, beyond noise")
    assert lines[0].startswith("new is better than old")
    assert (lines[start + 3].split()[:2], lines[start + 4]) == (["tv", "new"], "")


@pytest.mark.parametrize("margin", [-1, "-1%", "a little", math.nan, math.inf, None, "1%%"])
def test_bad_margins(margin):
    with pytest.raises(InputError, match="margin="):
        compare([1, 0], {"a": [0.6, 0.4], "b": [0.7, 0.4]}, reference="a").regressions(margin)


def test_bad_references():
    models = {"a": [0.6, 0.4], "b": [0.7, 0.4]}
    with pytest.raises(InputError, match=r"No model is called 'c'.*\n  reference='a'\n  reference='b'"):
        compare([1, 0], models, reference="c")
    with pytest.raises(InputError, match="reference"):
        Tally(reference="a").update([1, 0], models) + Tally(reference="b").update([1, 0], models)
    assert compare([1, 0], pd.DataFrame([[0.6, 0.7], [0.4, 0.4]]), reference=0).models[0].against == 0


@pytest.mark.parametrize("more", [(), ("sample_weight",), ("cluster",), ("sample_weight", "cluster")])
def test_counts_and_trials_equal_the_expanded_rows(more):
    """The first site's events are so rare that its standard error comes from the predictions."""
    random = np.random.default_rng(0)
    site = np.arange(90) % 3
    trials, proba = random.integers(0, 60, 90), random.uniform(0.01, 0.2, 90) / np.where(site, 1, 300)
    clicks, models = random.binomial(trials, proba), {"old": proba, "new": 1.6 * proba, "low": proba / 1.1}
    each = {"sample_weight": random.uniform(0.5, 2, 90), "cluster": random.integers(12, size=90)}

    def compared(truth, rows, **keywords):
        keywords |= {name: each[name][rows] for name in more}
        return compare(truth, {n: p[rows] for n, p in models.items()}, by=site[rows], reference="old", **keywords)

    truth = np.concatenate([np.arange(n) < k for k, n in zip(clicks, trials, strict=True)])
    expanded = compared(truth, np.arange(90).repeat(trials))
    counted = compared(np.repeat([1, 0], 90), np.tile(np.arange(90), 2), count=np.r_[clicks, trials - clicks])
    for got in (counted, compared(clicks, np.arange(90), trials=trials)):
        assert (got.verdict, found(got), got.rows) == (expanded.verdict, found(expanded), expanded.rows)
        assert got.clusters == expanded.clusters
        for ours, theirs in zip([got, *got.groups.values()], [expanded, *expanded.groups.values()], strict=True):
            for a, b in zip(ours.pairs, theirs.pairs, strict=True):
                assert (a.relative, *a.interval, a.p_value) == close((b.relative, *b.interval, b.p_value), rel=1e-8)


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("names", [("old", "new"), ("new", "old")])
def test_a_percentage_margin_is_as_noisy_as_the_reference(names, clustered):
    """Hedging costs nearly the same on every row, so the margin varies far more than the difference."""
    truth, proba = sound(3000, 4)
    old = np.c_[proba, np.zeros(3000)]
    models = {"old": old, "new": 0.95 * old + [0, 0, 0, 0, 0.05]}
    models["new"][:, :4] *= np.random.default_rng(0).uniform(0.999, 1.001, (3000, 4))
    models["new"] /= models["new"].sum(axis=1, keepdims=True)
    old, new = (row_losses(truth, models[name], classes=range(5)) for name in ("old", "new"))
    keywords = {"classes": range(5), "reference": "old", "cluster": np.arange(3000) // 10 if clustered else None}
    comparison = compare(truth, {name: models[name] for name in names}, **keywords)

    def margin_at(t):
        def t_of(margin):
            return stats.ttest_1samp((new - (1 + margin) * old).reshape(-1, 10 if clustered else 1).mean(axis=1), 0)[0]

        return f"{100 * optimize.brentq(lambda margin: t_of(margin) - t, 0, 1)}%"

    assert (found(comparison, margin_at(1.9)), found(comparison, margin_at(2.2))) == ([], [("new", None)])


def test_long_names_stay_apart():
    for pattern in ("experiments_click_model_lightgbm_2024_05_01_{}", "a" * 30 + "{}" + "z" * 30):
        verdict = compare(TRUTH, {pattern.format("v1"): PROBA, pattern.format("v2"): MODELS["flat"]}).verdict
        assert ["v1" in verdict.partition(" is better")[0], "v2" in verdict.partition(" is better")[2]] == [True] * 2
    names = [f"{'a' * 30}{first}{'m' * 40}{second}{'z' * 30}" for first in "12" for second in "12"]
    assert len(set(labels(names))) == 4


def test_too_few_clusters_are_not_a_close_call():
    verdict = compare(TRUTH, TWO, cluster=SITE).verdict
    assert verdict == "old cannot be tested against new: that takes 5 clusters, and the rows are in 3 clusters."


def test_the_worst_groups_are_none_that_are_clearly_better():
    keys = np.array([f"g{row % 30}" for row in range(ROWS)])
    models = {"old": MODELS["flat"], "new": np.where(keys == "g7", MODELS["flat"], PROBA)}
    assert "(worst 1 of 30)" in repr(compare(TRUTH, models, by=keys, reference="old"))
    printout = repr(compare(TRUTH, models | {"new": PROBA}, by=keys, reference="old"))
    assert "In even the worst of the 30 groups, new is better than old beyond noise." in printout
