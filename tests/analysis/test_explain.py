"""Each cause is named from a number made by plain NumPy, and its call gives that number back."""

import json
import math

import numpy as np
import pandas as pd
import pytest
import scipy.special
from oracle import close, sound
from sklearn import metrics

import logloss
from logloss import InputError, explain

Y = [0, 0, 1, 1]
P = [[0.9, 0.1], [0.8, 0.2], [0.3, 0.7], [0.01, 0.99]]


def losses(y, p, eps=2.0**-52):
    chances = np.where(y == 1, p, 1 - p) if p.ndim == 1 else p[np.arange(len(y)), y]
    return -np.log(np.clip(chances, eps, 1 - eps))


def hard(p):
    return p.round() if p.ndim == 1 else np.eye(p.shape[1])[p.argmax(axis=1)]


def swapped(p):
    return 1 - p if p.ndim == 1 else p[:, ::-1]


def per_class(y, p):
    return np.column_stack([losses(y == k, p[:, k]) for k in range(p.shape[1])])


def batch_means(values, size, weights=None):
    starts = range(0, len(values), size)
    return np.mean(
        [np.average(values[s : s + size], weights=None if weights is None else weights[s : s + size]) for s in starts]
    )


def softmax(p):
    return scipy.special.expit(p) if p.ndim == 1 else scipy.special.softmax(p, axis=1)


ANY = {
    "swapped_columns": lambda y, p: losses(y, swapped(p)).mean(),
    "clip": lambda y, p: losses(y, p, 1e-2).mean(),
    "base_2": lambda y, p: losses(y, p).mean() / math.log(2),
    "base_10": lambda y, p: losses(y, p).mean() / math.log(10),
    "sum": lambda y, p: losses(y, p).sum(),
    "negated": lambda y, p: -losses(y, p).mean(),
    "class_balanced": lambda y, p: pd.Series(losses(y, p)).groupby(y).mean().mean(),
    "batch_means": lambda y, p: batch_means(losses(y, p), 64),
    "hard_labels": lambda y, p: losses(y, hard(p)).mean(),
    "double_softmax": lambda y, p: losses(y, softmax(p)).mean(),
    "swapped_columns sum": lambda y, p: losses(y, swapped(p)).sum(),
    "swapped_columns clip": lambda y, p: losses(y, swapped(p), 1e-4).mean(),
    "hard_labels clip": lambda y, p: losses(y, hard(p), 1e-5).mean(),
    "hard_labels like:sklearn-0.19": lambda y, p: logloss.log_loss(y, hard(p), like="sklearn-0.19"),
    "base_2 negated": lambda y, p: -losses(y, p).mean() / math.log(2),
    "double_softmax batch_means": lambda y, p: batch_means(losses(y, softmax(p)), 32),
    "like:tf.keras": lambda y, p: logloss.log_loss(y, p, like="tf.keras"),
}
CASES = [
    *(
        (causes, classes, other)
        for causes, other in ANY.items()
        for classes in (None, 4)
        if (causes, classes) != ("like:tf.keras", 4)
    ),
    ("batch_means", None, lambda y, p: batch_means(losses(y, p), 78)),
    ("double_softmax", None, lambda y, p: losses(y, softmax(np.column_stack([1 - p, p]))).mean()),
    ("positives_only", None, lambda y, p: (y * losses(y, p)).mean()),
    ("positives_only", 2, lambda y, p: (y * losses(y, p)).mean()),
    ("positives_only sum", None, lambda y, p: (y * losses(y, p)).sum()),
    ("binary_per_class", 4, lambda y, p: per_class(y, p).mean()),
    ("binary_per_class", 4, lambda y, p: per_class(y, p).sum(axis=1).mean()),
    ("swapped_columns", 5, lambda y, p: losses(y, p[:, [3, 0, 2, 4, 1]]).mean()),
    ("swapped_columns", 12, lambda y, p: losses(y, p[:, np.argsort(np.arange(12).astype(str))]).mean()),
    ("swapped_columns", 12, lambda y, p: losses(y, p[:, [0, 7, 2, 3, 4, 5, 6, 1, 8, 9, 10, 11]]).mean()),
]


def check(causes, expected, y_true, y_proba, **options):
    matches = explain(y_true, y_proba, expected=expected, **options).matches
    assert set(causes.split()) in [set(match.causes) for match in matches]
    assert {len(match.causes) for match in matches} == {len(causes.split())}
    names = {"logloss": logloss, "np": np, "scipy": scipy, "y_true": y_true, "y_proba": y_proba, **options}
    for match in matches:
        assert eval(match.call, names) == close(match.value, rel=1e-11), match.call
    return matches


@pytest.mark.parametrize(("causes", "classes", "other"), CASES)
def test_the_cause_is_named(causes, classes, other):
    truth, proba = sound(1001, classes, concentration=0.4)
    check(causes, float(other(truth, proba)), truth, proba)


@pytest.mark.parametrize("form", ["logits", "named", "one-hot", "padded", "scores"])
@pytest.mark.parametrize("causes", ["swapped_columns", "hard_labels", "double_softmax", "batch_means", "clip"])
@pytest.mark.parametrize("classes", [None, 4])
def test_on_other_forms_of_input(form, causes, classes):
    truth, proba = sound(1001, classes, concentration=0.4)
    expected, options, names = float(ANY[causes](truth, proba)), {}, np.array(list("zyxw"))
    if form == "logits":
        proba, options = np.log(proba) if classes else scipy.special.logit(proba), {"logits": True}
    elif form == "named":
        truth, proba = names[truth], pd.DataFrame(proba, columns=names) if classes else pd.Series(proba, name="p_y")
    elif form == "one-hot":
        truth = np.eye(classes or 2)[truth]
    elif form == "padded":
        truth, proba, options = np.r_[-100, truth], np.insert(proba, 0, proba[0], axis=0), {"ignore": -100}
    else:
        proba, options = proba * (3 if classes else 1), {"renormalize": True}
    check(causes, expected, truth, proba, **options)


@pytest.mark.parametrize(
    ("causes", "other"),
    [
        ("unweighted", lambda rows, w: rows.mean()),
        ("weights_over_n", lambda rows, w: (rows * w).mean()),
        ("like:keras", lambda rows, w: (rows * w).mean()),
        ("unweighted sum", lambda rows, w: rows.sum()),
        ("batch_means", lambda rows, w: batch_means(rows, 100, w)),
        ("unweighted batch_means", lambda rows, w: batch_means(rows, 128)),
    ],
)
def test_with_weights(causes, other):
    truth, proba = sound(1001, 3, concentration=2)
    weights = np.random.default_rng(1).uniform(0, 3, 1001)
    check(causes, float(other(losses(truth, proba), weights)), truth, proba, sample_weight=weights)


def test_multilabel_truth_whose_negatives_went_unscored():
    truth, proba = (array.reshape(-1, 3) for array in sound(300))
    check("positives_only", float(-(truth * np.log(proba)).sum(axis=1).mean()), truth, proba, multilabel=True)


def test_scikit_learn_ignoring_column_names():
    truth, proba = ["low", "high"], pd.DataFrame([[0.8, 0.2], [0.3, 0.7]], columns=["low", "high"])
    check("like:sklearn", metrics.log_loss(truth, proba), truth, proba)


def test_probabilities_that_we_were_told_are_logits():
    truth, proba = sound(200, 3)
    check("double_softmax", float(losses(truth, proba).mean()), truth, proba, logits=True)


def test_an_infinite_number():
    check("clip", math.inf, [1, 0], [0.0, 0.5])


def test_a_thousand_classes():
    truth, proba = sound(3000, 1000, concentration=0.002)
    order = np.random.default_rng(0).permutation(1000)
    truth[:1000], proba[:1000] = np.arange(1000), (np.eye(1000) + 1e-3) / 2
    explanation = explain(truth, proba[:, order], expected=float(losses(truth, proba).mean()))
    assert explanation.findings[0].code == "swapped_columns"
    assert explanation.matches[0].causes == ("swapped_columns",)
    assert len(str(explanation).splitlines()) < 120


@pytest.mark.parametrize(
    "expected", [0.1738073366910675, "0.1738", 0.17, np.float32(0.1738073), float(np.float32(0.1738073))]
)
def test_agreement_has_no_causes(expected):
    assert [match.causes for match in explain(Y, P, expected=expected).matches] == [()]


def test_digits():
    assert explain(Y, P, expected="2.430").matches[0].causes == ("swapped_columns",)
    assert not explain(Y, P, expected="0.1700").matches
    assert "too few digits" in str(explain(Y, P, expected=0.7))
    assert "were tried, alone and in pairs: shift, swapped_columns" in explain(Y, P, expected=0.918273645).verdict
    with pytest.raises(InputError, match="not a number"):
        explain(Y, P, expected="about one")


@pytest.mark.parametrize("digits", [2, 3, 4, 6])
def test_unrelated_numbers_are_rarely_explained(digits):
    truth, proba = sound(300, 3)
    numbers = np.random.default_rng(digits).uniform(0.05, 3, 60)
    explained = [explain(truth, proba, expected=f"{x:.{digits}g}").matches for x in numbers]
    assert sum(bool(matches and matches[0].causes) for matches in explained) <= 2


def test_the_steps_show_the_working():
    explanation = explain(["b", "a", "?", "b"], [0.9, 0.2, 0.5, 0.0], pos_label="b", ignore="?", eps=0.01)
    steps = {step.title: step for step in explanation.steps}
    assert "probability of 'b'" in steps["Classes"].text
    assert steps["Truth"].rows == (("0", "0", "1"), ("1", "1", "0"), ("3", "0", "1"))
    assert steps["Probabilities"].rows[1] == ("1", "0.8", "0.2")
    assert "1 row" in steps["Clip"].text
    assert steps["Loss of each row"].rows[2] == ("3", "b", "0", "4.60517")
    assert repr(explanation.log_loss) in steps["Mean"].text
    assert json.dumps(explanation.to_dict(), allow_nan=False)


def test_large_inputs_show_the_costliest_rows():
    truth, proba = sound(5000, 3)
    (step,) = (step for step in explain(truth, proba).steps if step.title == "Costliest rows")
    assert [int(row[0]) for row in step.rows] == np.argsort(-losses(truth, proba))[:5].tolist()


@pytest.mark.parametrize("causes", ["hard_labels", "binary_per_class", "batch_means"])
def test_calls_for_padded_sequences(causes):
    truth, proba = sound(1001, 4)
    truth[::13] = -100
    y, p = truth[truth >= 0], proba[truth >= 0]
    expected = per_class(y, p).mean() if causes == "binary_per_class" else ANY[causes](y, p)
    check(causes, float(expected), truth.reshape(7, 143), np.log(proba).reshape(7, 143, 4), logits=True, ignore=-100)


def test_calls_for_other_shapes_and_names():
    y, p = sound(101)
    check("positives_only", float((y * losses(y, p)).mean()), y[:, None], p[:, None])
    check(
        "hard_labels", float((y + 2) / 5 @ losses(1, hard(p)) + (3 - y) / 5 @ losses(0, hard(p))) / 101, (y + 2) / 5, p
    )
    truth, proba = pd.get_dummies(np.where(y, "high", "low")), pd.DataFrame({"low": 1 - p, "high": p})
    check("swapped_columns", float(losses(y, 1 - p).mean()), truth, proba)


def test_numbers_that_say_little():
    assert "too few digits" in explain([0, 1], [0.2, 0.7], expected=0).verdict
    assert "ln 0" in explain([0, 1], [0.0, 1.0], expected=math.nan).verdict
