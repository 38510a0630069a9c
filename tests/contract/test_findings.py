"""Every way in makes the same findings, and the same comparisons, calibrations and explanations."""

import numpy as np
import pytest
from contract.ways import Can
from oracle import close, sound
from scipy.special import softmax

import logloss

WORSE = "worse_than_baseline"

# Each fault has its number of classes (None for one column), what it does to sound predictions, options and findings.
FAULTS = {
    "sound": (3, lambda p: p, {}, set()),
    "other class": (None, lambda p: 1 - p, {}, {"swapped_columns", WORSE}),
    "rolled columns": (3, lambda p: np.roll(p, 1, axis=1), {}, {"swapped_columns", WORSE}),
    "second softmax": (3, lambda p: softmax(p, axis=1), {}, {"double_softmax"}),
    "taken for logits": (None, lambda p: p, {"logits": True}, {"double_softmax"}),
    "predicted labels": (None, np.round, {}, {"hard_labels", "clipped", WORSE}),
    "wide clip": (None, lambda p: p, {"eps": 0.1}, {"clipped"}),
    "short rows": (3, lambda p: p * 0.99, {}, {"row_sums"}),
    "unrelated": (3, lambda p: sound(len(p), 3, seed=1)[1], {}, {WORSE}),
}


def codes(notes):
    return sorted(note.code for note in notes)


@pytest.mark.needs(Can.SUMMARY)
@pytest.mark.parametrize("rows", [1_000, 40_000])  # Findings sample the rows when there are more than 32,768.
@pytest.mark.parametrize("fault", FAULTS)
def test_findings(way, fault, rows):
    count, spoil, options, expected = FAULTS[fault]
    truth, proba = sound(rows, count, concentration=0.4)
    order = np.argsort(truth, kind="stable")  # No batch or partition is then typical of the whole.
    summary = way.evaluate(truth[order], spoil(proba)[order], classes=list(range(count or 2)), **options)
    assert codes(summary.notes) == sorted(expected)


def standings(comparison):
    return [x for m in comparison.pairs for x in (m.log_loss, m.difference, m.stderr, *m.interval, m.p_value)]


@pytest.mark.needs(Can.ANALYSES)
def test_comparison(way):
    truth, proba = sound(2000)
    models = {"bold": proba**1.2, "true": proba, "timid": 0.1 + 0.8 * proba}
    keywords = {"sample_weight": 0.5 + np.arange(2000) % 4, "cluster": np.arange(2000) % 50}
    found, expected = (each.compare(truth, models, **keywords) for each in (way, logloss))
    assert [model.name for model in found.models] == [model.name for model in expected.models]
    assert (found.verdict, found.rows, found.clusters, found.notes) == (expected.verdict, 2000, 50, ())
    assert standings(found) == close(standings(expected), rel=1e-12)


@pytest.mark.needs(Can.ANALYSES)
def test_a_comparison_has_each_models_findings(way):
    truth, proba = sound(2000)
    notes, expected = (each.compare(truth, {"p_old": 1 - proba, "p_new": proba}).notes for each in (way, logloss))
    assert "swapped_columns" in codes(notes)
    assert codes(notes) == codes(expected)
    assert all(note.message.startswith("p_old:") for note in notes)


@pytest.mark.needs(Can.ANALYSES)
def test_a_comparison_says_when_the_clip_decides(way):
    truth, proba = sound(200)
    sure = np.concatenate([[1.0 - truth[0]], proba[1:]])
    assert codes(way.compare(truth, {"sure": sure, "timid": 0.25 + 0.5 * proba}).notes) == ["clip_decides", "clipped"]


def parts(result):
    figures = [result.log_loss, result.miscalibration, result.discrimination, result.uncertainty, result.noise_floor]
    return [*figures, result.temperature, *result.curve.predicted, *result.curve.observed, *result.curve.weight]


@pytest.mark.needs(Can.ANALYSES)
@pytest.mark.parametrize("count", [None, 3])
def test_calibration(way, count):
    truth, proba = sound(2000, count)
    bold = softmax(2 * np.log(proba), axis=1) if count else proba**2
    found, expected = (each.calibration(truth, bold) for each in (way, logloss))
    assert (found.method, found.verdict) == (expected.method, expected.verdict)
    assert parts(found) == close(parts(expected), rel=1e-12, nan_ok=True)


@pytest.mark.needs(Can.ANALYSES)
def test_explanation(way):
    truth, proba = sound(2000)
    keywords = {"sample_weight": 0.5 + truth, "expected": logloss.log_loss(truth, 1 - proba)}
    found, expected = (each.explain(truth, 1 - proba, **keywords) for each in (way, logloss))
    assert (found.log_loss, found.verdict) == (close(expected.log_loss), expected.verdict)
    assert [step.title for step in found.steps] == [step.title for step in expected.steps]
    assert codes(found.findings) == ["swapped_columns", WORSE]
    assert found.matches[0].causes == ("unweighted",)
    assert [match.causes for match in found.matches] == [match.causes for match in expected.matches]
