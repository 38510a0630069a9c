"""Which column is which class."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracle import nats

from logloss import InputError, Tally, evaluate, log_loss

P = [[0.8, 0.2], [0.3, 0.7]]
THREE = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]


def frame(values, *names):
    return pd.DataFrame(values, columns=list(names))


def column(name):
    return pd.Series([0.6, 0.45], name=name)


SCORED = {
    "classes": (["low", "high"], P, {"classes": ["low", "high"]}, (0.8, 0.7)),
    "classes beat names": (["a", "b"], frame(P, "b", "a"), {"classes": np.array(["a", "b"])}, (0.8, 0.7)),
    "classes for one column": (["a", "b"], [0.9, 0.2], {"classes": ["b", "a"]}, (0.9, 0.8)),
    "classes that are fractions": ([0.5, 1.5], P, {"classes": [0.5, 1.5]}, (0.8, 0.7)),
    "pos_label": (["fraud", "ok"], [0.9, 0.2], {"pos_label": "fraud"}, (0.9, 0.8)),
    "pos_label 0": ([0, 1], [0.9, 0.2], {"pos_label": 0}, (0.9, 0.8)),
    "pos_label False": ([False, True], [0.9, 0.2], {"pos_label": False}, (0.9, 0.8)),
    "pos_label absent": (["ok", "ok"], [0.1, 0.2], {"pos_label": "fraud"}, (0.9, 0.8)),
    "pos_label 0, soft": ([0.0, 0.5], [0.9, 0.2], {"pos_label": 0}, (0.9, 0.9, 0.2, 0.8)),
    "names": (["low", "high"], frame(P, "low", "high"), {}, (0.8, 0.7)),
    "names beat labels": (["low", "high"], frame(P, "low", "high"), {"labels": ["high", "low"]}, (0.8, 0.7)),
    "prefix and case": (["LOW", "High"], frame(P, ".pred_low", ".pred_high"), {}, (0.8, 0.7)),
    "suffix": (["cow", "cat"], frame(P, "cow_prob", "cat_prob"), {}, (0.8, 0.7)),
    "both": (["cow", "cat"], frame(P, "P(cow)", "P(cat)"), {}, (0.8, 0.7)),
    "spaces": (["not spam", "is spam"], frame(P, "p_not_spam", "p_is_spam"), {}, (0.8, 0.7)),
    "names that differ in case": (["a", "A"], frame(P, "a", "A"), {}, (0.8, 0.7)),
    "further columns": (["z", "x"], frame(THREE, "z", "y", "x"), {}, (0.7, 0.6)),
    "yes and no": ([True, False], frame(P, "prob_yes", "prob_no"), {}, (0.8, 0.7)),
    "numbers as names": ([1.0, 0.0], frame(P, 1, 0), {}, (0.8, 0.7)),
    "names from one": ([1, 3], frame(THREE, "class_1", "class_2", "class_3"), {}, (0.7, 0.6)),
    "a range is not names": ([1, 2], pd.DataFrame(P), {}, (0.8, 0.7)),
    "names of other things": ([0, 1], frame(P, "setosa", "virginica"), {}, (0.8, 0.7)),
    "soft by names": ([1.0, 0.5], frame(P, "yes", "no"), {}, (0.8, 0.8, 0.3, 0.7)),
    "one-hot names": (frame([[0, 1], [1, 0]], "is_b", "is_a"), frame(P, "p_a", "p_b"), {}, (0.8, 0.7)),
    "one-hot and classes": (pd.get_dummies(["b", "a"]), P, {"classes": ["b", "a"]}, (0.8, 0.7)),
    "one-hot lacks a class": (pd.get_dummies(["z", "x"]), frame(THREE, "z", "y", "x"), {}, (0.7, 0.6)),
    "one-hot and one column": ([[0, 1], [1, 0]], [0.9, 0.2], {}, (0.9, 0.8)),
    "one-hot and a named column": (pd.get_dummies(["fraud", "ok"]), column("p_fraud"), {}, (0.6, 0.55)),
    "one-hot and pos_label": (pd.get_dummies(["a", "b"], prefix="y"), [0.9, 0.2], {"pos_label": "a"}, (0.9, 0.8)),
    "one-hot and pos_label 0": ([[1, 0], [0, 1]], [0.9, 0.2], {"pos_label": 0}, (0.9, 0.8)),
    "one-hot and classes 1, 0": ([[1, 0], [0, 1]], P, {"classes": [1, 0]}, (0.8, 0.7)),
    "multilabel names": (
        frame([[0, 1], [1, 1]], "b", "a"),
        frame(P, "a", "b"),
        {"multilabel": True},
        (0.8, 0.8, 0.3, 0.7),
    ),
    "bare name": (["fraud", "ok"], column("fraud"), {}, (0.6, 0.55)),
    "after p": (["fraud", "ok"], column("P(Fraud)"), {}, (0.6, 0.55)),
    "polars name": (["fraud", "ok"], pl.Series("prob_fraud", [0.6, 0.45]), {}, (0.6, 0.55)),
    "one-column frame": (["fraud", "ok"], column("p_fraud").to_frame(), {}, (0.6, 0.55)),
    "not_ is no word for probability": (["ok", "fraud"], column("not_fraud"), {}, (0.6, 0.55)),
    "pred_0 may be a model's number": ([1, 0], column("pred_0"), {}, (0.6, 0.55)),
    "sorted labels": (["a", "c"], THREE, {"labels": ["a", "b", "c"]}, (0.7, 0.6)),
    "greater label": (["spam", "ham"], [0.9, 0.2], {}, (0.9, 0.8)),
    "ordered as sorted": (pd.Categorical(["a", "b"], ordered=True), P, {}, (0.8, 0.7)),
    "one class": ([1.0, 1.0], [0.9, 0.6], {}, (0.9, 0.6)),
    "0 among them": ([0, 2], THREE, {}, (0.7, 0.6)),
    "logits": ([1, 2], np.log(THREE), {"logits": True}, (0.2, 0.6)),
    "ignored text": (["a", "b", "?"], [*P, [9, 9]], {"ignore": "?"}, (0.8, 0.7)),
    "ignored class": ([0, 2], THREE, {"ignore": 0}, (0.6,)),
    "ignored NaN": ([1, np.nan, 0.5], [0.9, 0.1, 0.2], {"ignore": np.nan}, (0.9, 0.9, 0.2, 0.8)),
    "ignored one-hot class": ([[1, 0, 0], [0, 0, 1]], THREE, {"ignore": 0}, (0.6,)),
    "ignored one-hot filler": ([[-1, -1], [0, 1]], P, {"ignore": -1}, (0.7,)),
    "ignored entry": ([[1, -1], [0, 1]], P, {"multilabel": True, "ignore": -1}, (0.8, 0.8, 0.7, 0.7)),
    "late tie": ([0.0] * 999 + [0.5], [0.5] * 1000, {}, (0.5,)),
    "late multilabel tie": ([[0, 1.0]] * 999 + [[0.5, 1]], np.full((1000, 2), 0.5), {"multilabel": True}, (0.5,)),
}

REFUSED = {
    "unsorted labels": (["low", "high"], P, {"labels": ["low", "high"]}, "classes="),
    "too few labels": ([0, 1], THREE, {"labels": [0, 1]}, "2 classes are listed"),
    "repeated class": ([0, 1], P, {"classes": [0, 0]}, "repeated"),
    "ordered categories": (pd.Categorical(["low", "high"], ["low", "high"], ordered=True), P, {}, "classes="),
    "polars enum": (pl.Series(["low", "high"], dtype=pl.Enum(["low", "high"])), P, {}, "classes="),
    "digits as text": (["2", "10"], P, {}, "classes="),
    "a name contradicts": (["low", "high"], frame(P, "low", "hi"), {}, "classes="),
    "one-hot names contradict": (frame([[1, 0], [0, 1]], "b", "c"), frame(P, "a", "b"), {}, "partly match"),
    "padding": ([0, -100], P, {}, "ignore=-100"),
    "late padding": ([0, 1] * 500 + [-100], np.full((1001, 3), 1 / 3), {}, "Row 1000.*ignore=-100"),
    "lesser label": (["fraud", "ok"], [0.9, 0.2], {}, "pos_label="),
    "perhaps from 1": ([1, 2], THREE, {}, "classes="),
    "absent text class": (["a", "b"], THREE, {}, "classes="),
    "one text class": (["a", "a"], [0.1, 0.2], {}, "pos_label="),
    "mixed kinds": (["a", 1], P, {}, "mixed"),
    "too many classes": (["a", "b", "c"], [0.1, 0.2, 0.3], {}, "3 classes"),
    "a third label": (["a", "b", "c"], [0.1, 0.2, 0.3], {"pos_label": "a"}, "Row 2.*'c'"),
    "misspelt pos_label": (["a", "b"], [0.1, 0.2], {"pos_label": "x"}, "'b'"),
    "pos_label and two columns": ([0, 1], P, {"pos_label": 1}, "classes="),
    "no column": (["a", "z"], P, {"classes": ["a", "b"]}, "Row 1.*'z'"),
    "fraction of three": ([0, 0.5], THREE, {}, "Row 1.*0.5"),
}


@pytest.mark.parametrize("name", SCORED)
def test_scored(name):
    truth, proba, options, chances = SCORED[name]
    assert log_loss(truth, proba, **options) == nats(*chances)
    assert evaluate(truth, proba, **options).log_loss == nats(*chances)


@pytest.mark.parametrize("name", REFUSED)
def test_refused_with_the_fix_named(name):
    truth, proba, options, words = REFUSED[name]
    with pytest.raises(InputError, match=words):
        log_loss(truth, proba, **options)


def test_a_name_counts_before_its_class_has_been_seen():
    truth, proba = [1] * 300 + [0], pd.Series([0.1] * 300 + [0.9], name="p_no")
    assert log_loss(truth, proba) == nats(0.9)
    assert Tally().update(truth[:5], proba[:5]).update(truth[5:], proba[5:]).summary().log_loss == nats(0.9)


@pytest.mark.parametrize("names", [["p_2", "p_1", "p_other"], ["p_02", "p_01", "p_00"], ["p_other", "p_0", "p_1"]])
@pytest.mark.parametrize("score", [log_loss, lambda *arrays: Tally().update(*arrays)])
def test_names_that_contradict_column_numbers(names, score):
    with pytest.raises(InputError, match="classes="):
        score([0, 1, 2], pd.DataFrame(np.full((3, 3), 1 / 3), columns=names))


@pytest.mark.parametrize("names", [["V1", "V2"], ["fold_1_a", "fold_1_b"], ["show", "no_show"], ["type 1", "other"]])
def test_names_that_do_not(names):
    assert log_loss([0, 1], pd.DataFrame([[0.8, 0.2], [0.3, 0.7]], columns=names)) == nats(0.8, 0.7)


def test_a_tally_waits_for_a_label_and_heeds_later_names():
    proba = pd.DataFrame({"p_1": [0.9, 0.2], "p_0": [0.1, 0.8]})
    assert Tally(ignore=9).update([9, 9], proba).update([1, 0], proba).summary().log_loss == nats(0.9, 0.8)
    with pytest.raises(InputError, match="earlier ones"):
        Tally().update([1, 0], proba.to_numpy()).update([1, 0], proba)


@pytest.mark.parametrize("options", [{"ignore": [1]}, {"pos_label": np.array(1)}, {"classes": {0, 1}}])
def test_options_with_no_one_reading(options):
    with pytest.raises(InputError, match=next(iter(options))):
        log_loss([0, 1], [0.2, 0.7], **options)
