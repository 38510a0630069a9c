"""The decomposition, against scikit-learn's isotonic regression and SciPy's general minimizer."""

import functools
import json
import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from oracle import close, sound
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, softmax
from sklearn import datasets, metrics, naive_bayes
from sklearn.isotonic import IsotonicRegression

from logloss import InputError, calibration, calibration_table, evaluate, log_loss
from logloss.cli.app import run as run_command
from logloss.scoring.driver import run
from logloss.sources.arrays import ArraySource
from logloss.stats.calibration import accumulator, isotonic


def parts(result):
    return result.miscalibration, result.discrimination, result.uncertainty


def test_values_from_the_r_package_reliabilitydiag():
    result = calibration([0, 0, 0, 1, 1, 1], [0.4, 0.3, 0.2, 0.1, 0.5, 0.9])
    assert parts(result) == pytest.approx((0.3237327, 0.3182571, 0.6931472), abs=1e-7)
    assert (result.curve.observed.tolist(), result.curve.low.tolist()) == ([0.25, 1], [0.1, 0.5])
    assert json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("decimals", [2, 15])
def test_against_scikit_learn_in_every_form(weighted, decimals):
    truth, proba = sound(5000)
    proba = np.clip((proba**1.5).round(decimals), 0.001, 0.999)
    weights = np.random.default_rng(0).integers(4, size=5000) if weighted else None
    fitted = IsotonicRegression(out_of_bounds="clip").fit(proba, truth, weights).predict(proba)
    loss, recalibrated, base = (
        metrics.log_loss(truth, p, sample_weight=weights)
        for p in (proba, fitted, np.full(5000, np.average(truth, weights=weights)))
    )
    two = np.column_stack([1 - proba, proba])
    for y, values, options in (
        (truth, proba, {}),
        (truth, logit(proba), {"logits": True}),
        (np.array(["x", "y"])[truth], two, {}),
        (np.eye(2)[truth], np.log(two), {"logits": True}),
    ):
        result = calibration(y, values, sample_weight=weights, **options)
        assert parts(result) == close((loss - recalibrated, base - recalibrated, base), rel=1e-9)
        assert "are miscalibrated" in str(result)


def test_perfect_predictions_are_calibrated():
    assert (calibration([0, 1], [0.0, 1.0]).finding, calibration([0, 1, 2], np.eye(3)).finding) == (None, None)


def test_ties_are_pooled():
    assert parts(calibration([0, 0, 1, 1], [0.5] * 4)) == pytest.approx((0, 0, np.log(2)), abs=1e-15)


def test_multilabel_and_ignored_rows():
    truth, proba = sound(600)
    expected = pytest.approx(parts(calibration(truth, proba)))
    assert parts(calibration(truth.reshape(-1, 3), proba.reshape(-1, 3), multilabel=True)) == expected
    assert parts(calibration(np.r_[truth, -1], np.r_[proba, np.nan], ignore=-1)) == expected


def figures(result):
    names = ("log_loss", "noise_floor", "temperature", "rows")
    curve = result.curve
    steps = (curve.weight @ curve.observed**2, curve.weight @ curve.predicted, curve.low[0], curve.high[-1])
    return (*parts(result), *(getattr(result, name) for name in names), *result.bias.values(), *steps)


def skewed(proba, by):
    return softmax(np.log(proba) + np.log(by), axis=1)


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("soft", [False, True])
def test_the_smooth_fit_against_a_general_minimizer(classes, soft):
    truth, proba = sound(4000, classes)
    shares = 0.9 * np.eye(classes)[truth] + 0.1 * proba if soft else np.eye(classes)[truth]
    logits, weights = 2 * np.log(proba) + np.arange(classes) / 2, np.random.default_rng(0).uniform(0, 2, 4000)

    def loss(x):
        return -np.average((shares * log_softmax(logits * x[0] + x[1:], axis=1)).sum(axis=1), weights=weights)

    best = minimize(loss, np.r_[1, np.zeros(classes)], tol=1e-8)
    for values, options in ((logits, {"logits": True}), (softmax(logits, axis=1), {})):
        result = calibration(shares if soft else truth, values, sample_weight=weights, **options)
        assert result.temperature == close(1 / best.x[0], 2e-3)
        assert list(result.bias.values()) == pytest.approx(best.x[1:] - best.x[1:].mean(), abs=2e-3)
        assert log_loss(shares, result.apply(values), sample_weight=weights) == pytest.approx(best.fun, abs=1e-6)
        assert classes == 2 or result.uncertainty - result.discrimination == pytest.approx(best.fun, abs=1e-6)
        assert "is too confident" in result.direction


def test_the_direction_in_words():
    truth, proba = sound(20_000)
    assert calibration([10, 40], [0.028, 0.112], trials=1000).direction == ("predicts 2.8 times the observed rate",)
    assert calibration(truth, logit(proba) / 2, logits=True).direction[-1] == "is too timid"
    assert calibration(truth, 1 - proba).direction[-1] == "ranks the classes the wrong way round"
    assert calibration([0] * 100, [0.3] * 100).direction == ("predicts an event that never happens",)
    truth, proba = sound(20_000, 4)
    result = calibration(np.array(list("abcd"))[truth], wrong := skewed(proba, [1, 1, 3, 1]))
    assert result.direction == (
        f"predicts {wrong[:, 2].mean() / (truth == 2).mean():.2g} times the observed rate of the class c",
    )
    assert (result.finding.code, result.direction[0] in result.finding.message) == ("miscalibrated", True)
    assert (calibration(truth, proba).finding, calibration(truth, proba).direction) == (None, ())


def test_the_positive_class_is_the_summarys():
    truth, proba = sound(2000)
    labels, columns = np.array(["no", "yes"])[truth], pd.DataFrame({"yes": proba**2, "no": 1 - proba**2})
    result, summary, single = calibration(labels, columns), evaluate(labels, columns), calibration(truth, proba**2)
    assert (result.positive, result.predicted, result.observed) == (
        "yes",
        close(summary.predicted),
        close(summary.observed),
    )
    assert result.curve.observed == pytest.approx(single.curve.observed)
    assert result.direction[0].startswith(single.direction[0])
    assert result.apply(columns)[:, 0] == close(single.apply(proba**2), 1e-3)


def test_rare_classes_share_a_bias():
    random = np.random.default_rng(0)
    logits = random.normal(size=(600, 3000)) + 7 * (np.arange(3000) < 3)
    truth = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    assert calibration(truth, logits, logits=True).finding is None
    result = calibration(truth, logits + (np.arange(3000) == 1), logits=True)
    assert (result.method, len(set(result.bias.values()))) == (
        "temperature scaling, with a bias for the 3 commonest classes",
        4,
    )
    assert result.direction[0].endswith("of the class 1")


def test_apply_keeps_the_shape_and_follows_column_names():
    truth, proba = sound(3000, 3)
    frame = pd.DataFrame(skewed(proba, [4, 1, 2]), columns=list("abc"))
    fitted = pickle.loads(pickle.dumps(calibration(np.array(list("abc"))[truth], frame)))
    corrected = fitted.apply(frame)
    assert corrected == pytest.approx(proba, abs=0.05)
    assert fitted.apply(frame[["c", "a", "b"]]) == close(corrected[:, [2, 0, 1]])
    cube = frame.to_numpy().reshape(100, 30, 3)
    assert fitted.apply(cube) == close(corrected.reshape(cube.shape))
    assert fitted.apply(cube.transpose(0, 2, 1)) == close(corrected.reshape(cube.shape).transpose(0, 2, 1))
    assert fitted.apply(cube[:, :3], axis=-1).shape == (100, 3, 3)
    assert fitted.apply(np.empty((0, 3))).shape == (0, 3)
    for bad, problem in (
        (cube[:, :3], "axis="),
        (proba[:, :2], "3 columns"),
        (proba[0], "3 columns"),
        (2 * proba, "Row 0"),
    ):
        with pytest.raises(InputError, match=problem):
            fitted.apply(bad)


@pytest.mark.parametrize("truth", [[0, 0, 1, 1], [0, 1, 0, 1], [1, 1, 1, 1]])
@pytest.mark.parametrize("proba", [[0.0, 0.2, 0.7, 1.0], [0.5] * 4, [0.0, 0.0, 1.0, 1.0]])
def test_apply_is_never_certain(truth, proba):
    fitted = calibration(truth, proba)
    corrected = fitted.apply([[0.0], [1e-300], [0.5], [1.0]])
    assert corrected.shape == (4, 1)
    assert ((corrected > 0) & (corrected < 1)).all()
    with pytest.raises(InputError, match="single column"):
        fitted.apply([[0.2, 0.8]])


def test_a_forests_zeros_do_not_flatten_the_fit():
    truth, proba = sound(20_000)
    votes = np.random.default_rng(1).binomial(20, proba) / 20
    assert log_loss(truth, calibration(truth, votes).apply(votes)) < log_loss(truth, votes.clip(0.03, 0.97)) + 0.003


@pytest.mark.parametrize("form", ["binary", "classes", "multilabel"])
@pytest.mark.parametrize("extra", [None, "sample_weight", "cluster"])
def test_counts_equal_the_expanded_rows(form, extra):
    random, (truth, proba) = np.random.default_rng(1), sound(1800, 4 if form == "classes" else None)
    proba = skewed(proba, [2, 1, 1, 1]) if form == "classes" else proba**1.3
    if form == "multilabel":
        truth, proba = truth.reshape(-1, 3), proba.reshape(-1, 3)
    count = random.integers(0, 9, len(truth))
    columns = {extra: random.integers(1, 40, len(truth))} if extra else {}
    counted = calibration(truth, proba, count=count, multilabel=form == "multilabel", **columns)
    rows = np.arange(len(truth)).repeat(count)
    columns = {name: column[rows] for name, column in columns.items()}
    expanded = calibration(truth[rows], proba[rows], multilabel=form == "multilabel", **columns)
    assert figures(counted) == close(figures(expanded), 1e-7)
    assert counted.direction == expanded.direction != ()


def test_trials_are_not_expanded():
    proba = np.linspace(0.01, 0.1, 50)
    clicks = np.random.default_rng(0).binomial(10**12, proba)
    assert calibration(clicks, proba, trials=10**12).finding is None
    result = calibration(clicks, 1.001 * proba, trials=10**12)
    assert (result.rows, result.direction[0]) == (50 * 10**12, "predicts 1.001 times the observed rate")


@pytest.mark.parametrize("classes", [None, 4])
def test_repeated_rows_are_worth_one(classes):
    truth, proba = sound(300, classes)
    rows = np.arange(300).repeat(20)
    once, repeated = calibration(truth, proba), calibration(truth[rows], proba[rows], cluster=rows)
    assert repeated.noise_floor == close(once.noise_floor, 0.02)
    assert calibration(truth[rows], proba[rows]).noise_floor < once.noise_floor / 4
    few = calibration(truth[rows], proba[rows], cluster=rows % 4)
    assert (np.isnan(few.noise_floor), few.finding, "5 clusters" in few.verdict) == (True, None, True)


@pytest.mark.parametrize("way", ["two classes", "four classes", "multilabel"])
def test_correlated_rows_rarely_pass_the_noise_floor(way):
    alarms, keys = 0, np.arange(40).repeat(30)
    for seed in range(60):
        random = np.random.default_rng(seed)
        luck, proba = random.random(40)[keys], random.dirichlet([2] * (4 if way == "four classes" else 2), 1200)
        truth = (proba.cumsum(axis=1)[:, :-1] < luck[:, None]).sum(axis=1)
        if way == "multilabel":
            alarms += bool(calibration(truth.reshape(40, 30), proba[:, 1].reshape(40, 30), multilabel=True).finding)
        else:
            alarms += bool(calibration(truth, proba, cluster=keys).finding)
    assert alarms <= 7


def test_the_noise_floor_allows_for_the_rows_within_its_bins():
    assert sum(bool(calibration(*sound(400_000, seed=seed)).finding) for seed in range(8)) <= 1


@pytest.mark.parametrize("form", ["plain", "logits", "ties", "everything"])
def test_the_grid_is_within_its_stated_error(form, monkeypatch):
    random, (truth, proba) = np.random.default_rng(0), sound(300_000)
    proba, options = proba**1.2, {}
    if form == "logits":
        proba, options = logit(proba), {"logits": True}
    elif form == "ties":
        proba = proba.round(2)
    elif form == "everything":
        options = {name: random.integers(low, 900, len(truth)) for name, low in (("count", 0), ("cluster", 1))}
    exact = calibration(truth, proba, **options)
    monkeypatch.setattr(accumulator, "MOST_ROWS", 1000)
    gridded = calibration(truth, proba, **options)
    assert (exact.error, "grid" in exact.method, "grid" in gridded.method) == (0, False, True)
    assert (
        -1e-12
        < exact.miscalibration - gridded.miscalibration
        < gridded.error + 1e-12
        < (1e-11 if form == "ties" else 3e-4)
    )
    assert figures(gridded)[2:4] == close(figures(exact)[2:4])
    assert (gridded.temperature, gridded.rows) == (close(exact.temperature, 1e-3), exact.rows)
    assert gridded.noise_floor == close(exact.noise_floor, 0.25)


def test_the_grids_error_covers_a_ranking_inside_one_cell(monkeypatch):
    truth = np.arange(2000) >= 1000
    monkeypatch.setattr(accumulator, "MOST_ROWS", 1000)
    result = calibration(truth, 0.6 + 1e-12 * np.arange(2000))
    assert (result.discrimination, result.error) == pytest.approx((0, np.log(2)))


def test_partitions_merge_to_the_same_grid(monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    truth, proba = sound(120_000)
    frame = pd.DataFrame({"y": truth, "p": proba**1.1, "user": [f"u{row // 50}" for row in range(120_000)]})
    small = frame[:5000]
    assert figures(calibration_table(dd.from_pandas(small, 3))) == close(figures(calibration_table(small)), 1e-9)
    spread = calibration_table(dd.from_pandas(frame, 7), cluster="user")
    monkeypatch.setattr(accumulator, "MOST_ROWS", 1000)
    assert figures(spread) == close(figures(calibration(frame.y, frame.p, cluster=frame.user)), 1e-9)
    assert "grid" in spread.method


def test_a_sample_of_many_classes_keeps_its_clusters():
    truth, proba = sound(500, 4)
    rows = np.arange(500).repeat(400)
    source = ArraySource(truth[rows], {"a": proba[rows]}, {}, {}, None, rows)
    (result,) = run(
        source, {}, functools.partial(accumulator.Calibrating, most_rows=0, sample_values=60_000)
    ).results()[0]
    assert 7000 < result.rows <= 15_000
    assert result.noise_floor == close(calibration(truth, proba).noise_floor, 0.1)


def test_sequences_are_clusters_and_lengths_scale_every_part():
    truth, proba = sound(600, 4)
    rows = calibration(truth, proba, cluster=np.arange(600) // 20)
    texts = truth.reshape(30, 20), np.log(proba).reshape(30, 20, 4)
    assert figures(calibration(*texts, log_proba=True)) == close(figures(rows), 1e-7)
    assert parts(calibration(*texts, logits=True, length=np.full(30, 80))) == close(np.divide(parts(rows), 4), 1e-7)
    with pytest.raises(InputError, match="needs the truth"):
        calibration(None, [-0.5, -0.1], log_proba=True)


def test_steps_that_take_many_passes():
    weight, positive = np.r_[np.ones(100), 1e4], np.r_[np.linspace(0.1, 0.9, 100), 5e3]
    fitted = IsotonicRegression().fit_transform(np.arange(101), positive / weight, sample_weight=weight)
    assert isotonic.steps(weight, positive).tolist() == np.unique(fitted, return_index=True)[1].tolist()


def test_a_small_call_loads_no_scipy():
    calls = "; ".join(
        f"logloss.calibration([0, 1, 1] * 99, {p} * 99)" for p in ([0.2, 0.6, 0.9], [[0.2, 0.5, 0.3]] * 3)
    )
    code = f"import logloss, sys; {calls}; sys.exit('scipy.optimize' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_command(tmp_path, capsys):
    proba = np.linspace(0.05, 0.3, 20)
    table = pd.DataFrame({"clicks": (1000 * proba / 2).round().astype(int), "shown": 1000, "p": proba, "ad": range(20)})
    table.to_csv(tmp_path / "p.csv", index=False)
    command = ["calibration", str(tmp_path / "p.csv"), "--truth", "clicks", "--trials", "shown", "--cluster", "ad"]
    assert run_command(command) == 0
    assert "predicts 2 times the observed rate" in capsys.readouterr().out
    assert run_command([*command, "--json"]) == 0
    printed, expected = (
        json.loads(capsys.readouterr().out),
        calibration(table.clicks, proba, trials=1000, cluster=table.ad),
    )
    assert (printed["noise_floor"], printed["verdict"]) == (close(expected.noise_floor, 1e-9), expected.verdict)


@pytest.mark.parametrize(("classes", "weighted"), [(None, False), (None, True), (4, False)])
def test_calibrated_predictions_rarely_pass_the_noise_floor(classes, weighted):
    above = 0
    for seed in range(150):
        weights = np.random.default_rng(seed).uniform(0.2, 2, 200) if weighted else None
        result = calibration(*sound(200, classes, seed), sample_weight=weights)
        above += result.miscalibration > result.noise_floor
    assert 1 <= above <= 16


def test_the_noise_floor_is_seeded():
    assert calibration(*sound(9000)).noise_floor == calibration(*sound(9000)).noise_floor


def test_refusals(monkeypatch):
    with pytest.raises(InputError, match="negative"):
        calibration([0, 1], [0.2, 0.6], sample_weight=[3, -1])
    monkeypatch.setattr(accumulator, "MOST_ROWS", 10)
    with pytest.raises(InputError, match="negative"):
        calibration(*sound(100), sample_weight=np.r_[-1, np.ones(99)])
    truth, proba = sound(100, 3)
    table = pd.DataFrame(proba, columns=["p_0", "p_1", "p_2"]).assign(y=truth)
    with pytest.raises(InputError, match="at most 10 of them"):
        calibration_table(pytest.importorskip("dask.dataframe").from_pandas(table, 2))


def test_rounded_rows_are_not_miscalibrated():
    truth, proba = sound(20_000, 3, concentration=3)
    parts = calibration(truth, proba * 0.999)
    assert parts.miscalibration == pytest.approx(calibration(truth, proba).miscalibration, abs=1e-9)
    assert parts.miscalibration - parts.discrimination + parts.uncertainty == pytest.approx(parts.log_loss)


def test_extreme_confidence():
    truth, proba = sound(5000, 3)
    assert calibration(truth, np.log(proba) * 5000, logits=True).temperature == close(5000, rel=0.1)
    assert "ruled out some of what happened" in calibration([0, 1, 2, 0], np.eye(3)[[0, 1, 2, 1]], eps=0).verdict


def test_one_floor_keeps_the_order_and_does_as_well_as_a_clip():
    digits = datasets.load_digits()
    proba = naive_bayes.GaussianNB().fit(digits.data[::3], digits.target[::3]).predict_proba(digits.data)
    (truth, fit), (held_out, new) = ((digits.target[start::3], proba[start::3]) for start in (1, 2))
    fitted, clipped = calibration(truth, fit), calibration(truth, np.log(fit.clip(2**-52)), logits=True)
    assert log_loss(held_out, fitted.apply(new)) < log_loss(held_out, clipped.apply(np.log(new.clip(2**-52)))) + 0.01
    rows = np.zeros((5, 10))
    rows[:, 1] = [0, 1e-300, 1e-10, 1e-4, 0.1]
    rows[:, 0] = 1 - rows[:, 1]
    assert (np.diff(fitted.apply(rows)[:, 1]) >= 0).all()


def test_a_few_zeros_do_not_make_a_timid_model_too_confident():
    truth, proba = sound(5000)
    timid = expit(logit(proba) / 1.5)
    timid[np.flatnonzero(truth)[:3]] = timid[np.flatnonzero(truth == 0)[:30]] = 0
    result = calibration(truth, timid)
    assert result.direction[-2:] == ("is too timid", "ruled out some of what happened")
    assert (np.diff(result.apply([0, 1e-300, 1e-10, 0.01, 0.5, 1 - 1e-10, 1])) >= 0).all()


def test_a_negligible_miscalibration_is_called_so():
    slight, serious = (calibration([3 * 10**6], [p], trials=10**7) for p in (0.31, 0.4))
    assert "negligible: 0.038% of the loss" in slight.verdict
    assert "are miscalibrated" in serious.verdict


def test_the_printout_and_the_dict_hold_the_whole_correction():
    true = np.linspace(0.01, 0.2, 50)
    proba = expit(logit(true) + 1)
    result = calibration((true * 10**7).round(), proba, trials=10**7)
    assert re.search(r"bias +-1.000", str(result))
    fields = result.to_dict()
    assert (fields["finding"]["code"], fields["floor"]) == ("miscalibrated", 0)
    assert fields["curve"]["observed"] == result.curve.observed.tolist()
    assert "`calibration`" in str(evaluate((true * 100).round(), proba, trials=100))
    assert "`calibration`" not in str(evaluate((true * 100).round(), true, trials=100))


@pytest.mark.parametrize("columns", [["p"], ["p_2", "p_0", "p_1"]])
def test_apply_picks_the_fitted_columns(columns):
    truth, proba = sound(500, 3 if len(columns) > 1 else None)
    frame = pd.DataFrame(proba, columns=sorted(columns))
    whole = frame[columns].assign(id=[f"r{row}" for row in range(500)], label=truth)
    for fitted in (calibration(truth, frame.squeeze()), calibration_table(whole)):
        assert fitted.apply(whole) == close(fitted.apply(frame[columns].squeeze()))
