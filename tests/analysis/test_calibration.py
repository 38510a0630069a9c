"""The decomposition, against scikit-learn's isotonic regression and a grid of temperatures."""

import json

import numpy as np
import pytest
from oracle import close, sound
from scipy.special import logit, softmax
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

from logloss import InputError, calibration
from logloss.stats import calibration as module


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


def test_ties_are_pooled():
    assert parts(calibration([0, 0, 1, 1], [0.5] * 4)) == pytest.approx((0, 0, np.log(2)), abs=1e-15)


def test_multilabel_and_ignored_rows():
    truth, proba = sound(600)
    expected = pytest.approx(parts(calibration(truth, proba)))
    assert parts(calibration(truth.reshape(-1, 3), proba.reshape(-1, 3), multilabel=True)) == expected
    assert parts(calibration(np.r_[truth, -1], np.r_[proba, np.nan], ignore=-1)) == expected


def test_temperature_scaling():
    truth, proba = sound(20_000, 5)
    logits = 2 * np.log(proba)
    best = min(metrics.log_loss(truth, softmax(logits / t, axis=1)) for t in np.linspace(1.9, 2.1, 41))
    for result in (calibration(truth, logits, logits=True), calibration(truth, softmax(logits, axis=1))):
        assert (result.method, result.temperature) == ("temperature scaling", pytest.approx(2, abs=0.08))
        assert result.uncertainty - result.discrimination == pytest.approx(best, abs=1e-5)
        assert "too confident" in result.verdict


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


def test_refusals():
    with pytest.raises(InputError, match="negative"):
        calibration([0, 1], [0.2, 0.6], sample_weight=[2, -1])
    huge = np.broadcast_to(0.5, module.MOST_ROWS + 1)
    with pytest.raises(InputError, match="50,000,000"):
        calibration(np.broadcast_to(1, len(huge)), huge)


def test_rounded_rows_are_not_miscalibrated():
    truth, proba = sound(20_000, 3, concentration=3)
    parts = calibration(truth, proba * 0.999)
    assert parts.miscalibration == pytest.approx(calibration(truth, proba).miscalibration, abs=1e-9)
    assert parts.miscalibration - parts.discrimination + parts.uncertainty == pytest.approx(parts.log_loss)


def test_extreme_confidence():
    truth, proba = sound(5000, 3)
    assert calibration(truth, np.log(proba) * 5000, logits=True).temperature == close(5000, rel=0.1)
    assert "too confident" in calibration([0, 1, 2, 0], np.eye(3)[[0, 1, 2, 1]], eps=0).verdict
