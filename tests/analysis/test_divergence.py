"""KL(reference, model), against mpmath and SciPy."""

import json
import math

import array_api_strict
import numpy as np
import pandas as pd
import pytest
from mpmath import mp, mpf
from oracle import close, sound
from scipy import special, stats

import logloss
from logloss.cli.app import run

pytestmark = pytest.mark.usefixtures("backend")


def compare(truth, reference, values, **options):
    """The model's standing and its comparison."""
    found = logloss.compare(truth, {"new": values, "old": reference}, reference="old", divergence=True, **options)
    return new(found), found


def new(comparison):
    return next(model for model in comparison.models if model.name == "new")


def each_row(truth, reference, values, **options):
    groups = compare(truth, reference, values, by=np.arange(len(truth)), **options)[1].groups
    return [new(groups[row]).divergence for row in range(len(truth))]


def exact(reference, values):
    """Of two rows of logits."""
    p, q = ([mp.exp(mpf(float(logit))) for logit in row] for row in (reference, values))
    ratio = mp.fsum(q) / mp.fsum(p)
    return float(
        mp.fsum(a * mp.log(a / b * ratio) if b else mp.inf for a, b in zip(p, q, strict=True) if a) / mp.fsum(p)
    )


def logits(rows, width, noise=0.5):
    reference = np.random.default_rng(width).normal(size=(rows, width)) * 2
    return np.arange(rows) % width, reference, reference + np.random.default_rng(1).normal(size=(rows, width)) * noise


SCALES = {
    "probabilities": (lambda z: special.softmax(z, axis=1), {}),
    "scores": (np.exp, {"renormalize": True}),
    "logits": (lambda z: z, {"logits": True}),
    "log_proba": (lambda z: special.log_softmax(z, axis=1), {"log_proba": True}),
    "clipped logits": (lambda z: z, {"logits": True, "eps": 1e-15}),
}


@pytest.mark.parametrize(("scale", "width"), [*((scale, 5) for scale in SCALES), ("logits", 300), ("scores", 300)])
def test_every_scale(scale, width):
    (truth, reference, values), (convert, options) = logits(19, width), SCALES[scale]
    expected = list(map(exact, reference, values))
    assert each_row(truth, convert(reference), convert(values), **options) == pytest.approx(expected, rel=0, abs=1e-14)


@pytest.mark.parametrize("as_logits", [False, True])
def test_yes_or_no(as_logits):
    _, reference, values = logits(20, 3)
    truth, convert = (reference > 1).astype(int), (lambda z: z) if as_logits else special.expit
    expected = np.vectorize(lambda a, b: exact([0, a], [0, b]))(reference, values)
    reference, values = convert(reference), convert(values)
    assert each_row(truth[:, 0], reference[:, 0], values[:, 0], logits=as_logits) == close(expected[:, 0], 1e-11)
    truth[:, 1], values[:, 1] = -1, np.nan
    found = each_row(truth, reference, values, logits=as_logits, multilabel=True, ignore=-1)
    assert found == close(expected[:, ::2].mean(axis=1), 1e-11)


def test_extreme_logits():
    inf = math.inf
    pairs = [
        ([-100, -103, -99], [-101, -100, -99]),
        ([1000, 1001, 998], [-900, -901, -899]),
        ([0, -inf, 1], [0.5, -inf, 1]),
        ([0, -inf, 1], [0.5, 3, 1]),
        ([0, 2, 1], [0.5, -inf, 1]),
        ([0, 2, 1], [0.5, -2000, 1]),
        ([-700, 2, 1], [0, 1, 2]),
    ]
    for reference, values in pairs:
        found = compare([0], np.array([reference], float), np.array([values], float), logits=True)[0].divergence
        assert found == close(exact(reference, values), 1e-13)


@pytest.mark.parametrize("scale", SCALES)
def test_it_is_never_negative_and_equal_models_have_none(scale):
    (truth, reference, values), (convert, options) = logits(40, 5, noise=1e-13), SCALES[scale]
    assert 0 <= min(found := each_row(truth, convert(reference), convert(values), **options)) <= max(found) < 1e-14
    for model in compare(truth, convert(reference), convert(reference), **options)[1].models:
        assert (model.divergence, model.divergence_interval) == (0, (0, 0))


def test_rows_that_sum_to_more_than_one_gain_nothing():
    proba = np.array([[0.2, 0.3, 0.5]])
    assert compare([0], proba, proba * 1.01)[0].divergence == close(special.kl_div(proba, proba * 1.01).sum(), 1e-11)


def test_a_probability_of_zero_is_clipped_as_in_the_loss():
    assert compare([0], [0.5], [0.0])[0].divergence == close(26 * math.log(2) - math.log(2))
    assert compare([0], [0.5], [0.0], eps=0)[0].divergence == math.inf


@pytest.mark.parametrize(
    "move", [np.asarray, lambda x: array_api_strict.asarray(x, device=array_api_strict.Device("device1"))]
)
def test_padding_weights_and_clusters_over_many_blocks(move):
    truth, reference, values = logits(700, 300)
    rows = stats.entropy(special.softmax(reference, axis=1), special.softmax(values, axis=1), axis=1)
    truth[50:400], reference[60], values[61] = -100, np.nan, np.nan
    weights, cluster, kept = np.arange(700) % 3 + 0.5, np.arange(700) // 10, truth >= 0
    options = {"logits": True, "ignore": -100, "sample_weight": weights, "cluster": cluster}
    model = compare(truth, move(reference), move(values), **options)[0]
    as_losses = logloss.evaluate(
        np.ones(kept.sum()), np.exp(-rows[kept]), sample_weight=weights[kept], cluster=cluster[kept]
    )
    assert (model.divergence, *model.divergence_interval) == close((as_losses.log_loss, *as_losses.interval), 1e-11)
    plain = new(logloss.compare(truth, {"new": values, "old": reference}, reference="old", **options))
    assert (model.log_loss, model.difference, model.stderr) == close(
        (plain.log_loss, plain.difference, plain.stderr), 1e-12
    )
    assert math.isnan(plain.divergence)


@pytest.mark.parametrize("bad", ["old", "new"])
def test_a_bad_row_is_named(bad):
    truth, *models = logits(30, 5)
    models[bad == "new"][17, 3] = np.nan
    with pytest.raises(logloss.InputError, match=f"Model '{bad}', row 17"):
        compare(truth, *models, logits=True)


def test_columns_are_paired_by_class():
    truth, *models = logits(30, 3)
    old, proba = (pd.DataFrame(special.softmax(each, axis=1), columns=list("abc")) for each in models)
    labels, expected = np.array(list("abc"))[truth], stats.entropy(old, proba, axis=1).mean()
    assert compare(labels, old, proba[["c", "a", "b"]])[0].divergence == close(expected, 1e-13)
    with pytest.raises(logloss.InputError, match="same classes"):
        compare(labels[truth < 2], old[truth < 2], proba[truth < 2].rename(columns={"c": "d"}))
    one, two = old["a"].to_numpy(), np.column_stack([1 - proba["a"], proba["a"]])
    expected = stats.entropy(np.column_stack([1 - one, one]), two, axis=1).mean()
    assert compare(truth == 0, one, two)[0].divergence == close(expected, 1e-13)


def test_a_tally_a_table_and_the_command_agree(tmp_path, capsys):
    truth, old = sound(60)
    proba = old**1.2
    expected = compare(truth, old, proba)[0]
    halves = [
        logloss.Tally(reference="old", divergence=True).update(truth[rows], {"old": old[rows], "new": proba[rows]})
        for rows in (slice(25), slice(25, None))
    ]
    pd.DataFrame({"label": truth, "old": old, "new": proba}).to_csv(path := tmp_path / "p.csv", index=False)
    for found in (sum(halves).comparison(), logloss.compare_table(path, reference="old", divergence=True)):
        figures = new(found).divergence, *new(found).divergence_interval
        assert figures == close((expected.divergence, *expected.divergence_interval), 1e-12)
        assert f"{expected.divergence:.4g}" in str(found)
    assert run(["compare", str(path), "--reference", "old", "--divergence", "--json"]) == 0
    models = json.loads(capsys.readouterr().out)["models"]
    assert max(model["divergence"] for model in models) == close(expected.divergence, 1e-12)
    with pytest.raises(logloss.InputError, match="cannot be added"):
        halves[0] + logloss.Tally(reference="old")


def test_it_needs_a_reference_and_every_class():
    with pytest.raises(logloss.InputError, match="every class"):
        compare(None, [-0.5, -1.0], [-0.6, -0.9], log_proba=True)
    with pytest.raises(logloss.InputError, match="reference="):
        logloss.compare([0, 1], {"a": [0.1, 0.6], "b": [0.2, 0.9]}, divergence=True)
