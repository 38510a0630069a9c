"""Which column is which class. The first of these rules that applies decides.

1. `classes` or `pos_label` says.
2. The columns' names say.
3. `labels` says, if it is sorted.
4. There are as many labels as classes, and the columns follow their sorted order.
5. The labels are a pair that explains itself: 0/1, -1/1, no/yes or false/true.
6. Integer labels are column numbers if there are two classes, the values are logits, or 0 is a label or is ignored.
"""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from contract.cases import Case, Refused, Scored
from contract.ways import Can

P = [[0.8, 0.2], [0.3, 0.7]]
THREE = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]
SQUARE = [*THREE, [0.25, 0.35, 0.4]]


def frame(values, *names):
    return pd.DataFrame(values, columns=list(names))


def column(name):
    return pd.Series([0.6, 0.45], name=name)


SCORED = {
    "classes": Case(["low", "high"], P, {"classes": ["low", "high"]}, Scored(0.8, 0.7)),
    "classes beat names": Case(["a", "b"], frame(P, "b", "a"), {"classes": np.array(["a", "b"])}, Scored(0.8, 0.7)),
    "classes for one column": Case(["a", "b"], [0.9, 0.2], {"classes": ["b", "a"]}, Scored(0.9, 0.8)),
    "classes that are fractions": Case([0.5, 1.5], P, {"classes": [0.5, 1.5]}, Scored(0.8, 0.7)),
    "pos_label": Case(["fraud", "ok"], [0.9, 0.2], {"pos_label": "fraud"}, Scored(0.9, 0.8)),
    "pos_label 0": Case([0, 1], [0.9, 0.2], {"pos_label": 0}, Scored(0.9, 0.8)),
    "pos_label False": Case([False, True], [0.9, 0.2], {"pos_label": False}, Scored(0.9, 0.8)),
    "pos_label absent": Case(["ok", "ok"], [0.1, 0.2], {"pos_label": "fraud"}, Scored(0.9, 0.8)),
    "pos_label 0, soft": Case([0.0, 0.5], [0.9, 0.2], {"pos_label": 0}, Scored(0.9, 0.9, 0.2, 0.8)),
    "names": Case(["low", "high"], frame(P, "low", "high"), {}, Scored(0.8, 0.7)),
    "names beat labels": Case(
        ["low", "high"], frame(P, "low", "high"), {"labels": ["high", "low"]}, Scored(0.8, 0.7), Can.KEYWORDS
    ),
    "prefix and case": Case(["LOW", "High"], frame(P, ".pred_low", ".pred_high"), {}, Scored(0.8, 0.7)),
    "suffix": Case(["cow", "cat"], frame(P, "cow_prob", "cat_prob"), {}, Scored(0.8, 0.7)),
    "both": Case(["cow", "cat"], frame(P, "P(cow)", "P(cat)"), {}, Scored(0.8, 0.7)),
    "spaces": Case(["not spam", "is spam"], frame(P, "p_not_spam", "p_is_spam"), {}, Scored(0.8, 0.7)),
    "names that differ in case": Case(["a", "A"], frame(P, "a", "A"), {}, Scored(0.8, 0.7)),
    "further columns": Case(["z", "x"], frame(THREE, "z", "y", "x"), {}, Scored(0.7, 0.6)),
    "yes and no": Case([True, False], frame(P, "prob_yes", "prob_no"), {}, Scored(0.8, 0.7)),
    "numbers as names": Case([1.0, 0.0], frame(P, 1, 0), {}, Scored(0.8, 0.7)),
    "names from one": Case([1, 3], frame(THREE, "class_1", "class_2", "class_3"), {}, Scored(0.7, 0.6)),
    "a range is not names": Case([1, 2], pd.DataFrame(P), {}, Scored(0.8, 0.7)),
    "names of other things": Case([0, 1], frame(P, "setosa", "virginica"), {}, Scored(0.8, 0.7)),
    "soft by names": Case([1.0, 0.5], frame(P, "yes", "no"), {}, Scored(0.8, 0.8, 0.3, 0.7)),
    "one-hot names": Case(frame([[0, 1], [1, 0]], "is_b", "is_a"), frame(P, "p_a", "p_b"), {}, Scored(0.8, 0.7)),
    "one-hot and classes": Case(pd.get_dummies(["b", "a"]), P, {"classes": ["b", "a"]}, Scored(0.8, 0.7)),
    "one-hot lacks a class": Case(pd.get_dummies(["z", "x"]), frame(THREE, "z", "y", "x"), {}, Scored(0.7, 0.6)),
    "one-hot and one column": Case([[0, 1], [1, 0]], [0.9, 0.2], {}, Scored(0.9, 0.8)),
    "one-hot and a named column": Case(pd.get_dummies(["fraud", "ok"]), column("p_fraud"), {}, Scored(0.6, 0.55)),
    "one-hot and pos_label": Case(
        pd.get_dummies(["a", "b"], prefix="y"), [0.9, 0.2], {"pos_label": "a"}, Scored(0.9, 0.8)
    ),
    "one-hot and pos_label 0": Case([[1, 0], [0, 1]], [0.9, 0.2], {"pos_label": 0}, Scored(0.9, 0.8)),
    "one-hot and classes 1, 0": Case([[1, 0], [0, 1]], P, {"classes": [1, 0]}, Scored(0.8, 0.7)),
    "multilabel names": Case(
        frame([[0, 1], [1, 1]], "b", "a"), frame(P, "a", "b"), {"multilabel": True}, Scored(0.8, 0.8, 0.3, 0.7)
    ),
    "bare name": Case(["fraud", "ok"], column("fraud"), {}, Scored(0.6, 0.55)),
    "after p": Case(["fraud", "ok"], column("P(Fraud)"), {}, Scored(0.6, 0.55)),
    "polars name": Case(["fraud", "ok"], pl.Series("prob_fraud", [0.6, 0.45]), {}, Scored(0.6, 0.55)),
    "one-column frame": Case(["fraud", "ok"], column("p_fraud").to_frame(), {}, Scored(0.6, 0.55)),
    "not_ is no word for probability": Case(["ok", "fraud"], column("not_fraud"), {}, Scored(0.6, 0.55)),
    "pred_0 may be a model's number": Case([1, 0], column("pred_0"), {}, Scored(0.6, 0.55)),
    "sorted labels": Case(["a", "c"], THREE, {"labels": ["a", "b", "c"]}, Scored(0.7, 0.6), Can.KEYWORDS),
    "greater label": Case(["spam", "ham"], [0.9, 0.2], {}, Scored(0.9, 0.8)),
    "ordered as sorted": Case(pd.Categorical(["a", "b"], ordered=True), P, {}, Scored(0.8, 0.7)),
    "one class": Case([1.0, 1.0], [0.9, 0.6], {}, Scored(0.9, 0.6)),
    "0 among them": Case([0, 2], THREE, {}, Scored(0.7, 0.6)),
    "logits": Case([1, 2], np.log(THREE), {"logits": True}, Scored(0.2, 0.6)),
    "ignored text": Case(["a", "b", "?"], [*P, [9, 9]], {"ignore": "?"}, Scored(0.8, 0.7)),
    "ignored class": Case([0, 2], THREE, {"ignore": 0}, Scored(0.6)),
    "gap in an ignored entry": Case(
        [[1, -1], [-1, 1]], [[0.8, np.nan], [0.3, 0.6]], {"multilabel": True, "ignore": -1}, Scored(0.8, 0.6)
    ),
    "gap beside ignored text": Case(["yes", "pad", "no"], [0.8, np.nan, 0.3], {"ignore": "pad"}, Scored(0.8, 0.7)),
    "ignored NaN among text": Case(["yes", np.nan, "no"], [0.8, np.nan, 0.3], {"ignore": np.nan}, Scored(0.8, 0.7)),
    "ignored NaN": Case([1, np.nan, 0.5], [0.9, 0.1, 0.2], {"ignore": np.nan}, Scored(0.9, 0.9, 0.2, 0.8)),
    "ignored one-hot class": Case([[1, 0, 0], [0, 0, 1]], THREE, {"ignore": 0}, Scored(0.6)),
    "ignored one-hot filler": Case([[-1, -1], [0, 1]], P, {"ignore": -1}, Scored(0.7)),
    "ignored entry": Case([[1, -1], [0, 1]], P, {"multilabel": True, "ignore": -1}, Scored(0.8, 0.7, 0.7)),
    "late tie": Case([0.0] * 999 + [0.5], [0.5] * 1000, {}, Scored(0.5)),
    "late multilabel tie": Case(
        [[0, 1.0]] * 999 + [[0.5, 1]], np.full((1000, 2), 0.5), {"multilabel": True, "classes": [0, 1]}, Scored(0.5)
    ),
    "a name before its class is seen": Case(
        [1] * 300 + [0], pd.Series([0.1] * 300 + [0.9], name="p_no"), {}, Scored(0.9)
    ),
    "names that count": Case([0, 1], frame(P, "V1", "V2"), {}, Scored(0.8, 0.7)),
    "names that share a number": Case([0, 1], frame(P, "fold_1_a", "fold_1_b"), {}, Scored(0.8, 0.7)),
    "names with a no in them": Case([0, 1], frame(P, "show", "no_show"), {}, Scored(0.8, 0.7)),
    "a name with a number in it": Case([0, 1], frame(P, "type 1", "other"), {}, Scored(0.8, 0.7)),
    "capitals first": Case(list("aAaA"), frame(P * 2, "A", "a"), {}, Scored(0.2, 0.3)),
    "ignored class with a column": Case([0, 1, 2], frame(SQUARE, "a", "b", "c"), {"ignore": 0}, Scored(0.3, 0.4)),
    "positive and negative": Case([1, 0], frame(P, "prob_positive", "prob_negative"), {}, Scored(0.8, 0.7)),
    "a lone p_0 that fits class 1": Case([1, 0], pd.Series([0.9, 0.2], name="p_0"), {}, Scored(0.9, 0.8)),
    "one-hot truth and numbered names": Case([[0, 1], [1, 0]], frame(P, "p_1", "p_0"), {}, Scored(0.8, 0.7)),
    "one-hot truth and sides": Case(
        frame([[0, 1], [1, 0]], 0, 1), frame(P, "positive", "negative"), {}, Scored(0.8, 0.7)
    ),
    "one-hot truth and p_no": Case([[1, 0], [0, 1]], pd.Series([0.8, 0.3], name="p_no"), {}, Scored(0.8, 0.7)),
    "255 as a class": Case([0, 255], P, {"classes": [0, 255]}, Scored(0.8, 0.7)),
    "numbers that are no columns": Case([10, 20], P, {}, Scored(0.8, 0.7)),
    "-1 and 1": Case([1, -1], [0.9, 0.2], {}, Scored(0.9, 0.8)),
    "only -1": Case([-1, -1], [0.1, 0.2], {}, Scored(0.9, 0.8)),
    "no and yes": Case(["no", "yes"], P, {}, Scored(0.8, 0.7)),
    "only yes": Case(["yes", "yes"], [0.9, 0.6], {}, Scored(0.9, 0.6)),
    "false and true as text": Case(["true", "false"], [0.9, 0.2], {}, Scored(0.9, 0.8)),
    "rounded rows": Case([0, 1], [[0.49, 0.49], [0.51, 0.51]], {}, Scored(0.49, 0.51)),
}

# Each batch of a stream holds both labels here, since it could not sort them otherwise.
PETS, PET_PROBA = ["dog", "cat"] * 3, frame(P * 3, "dog", "cat")
LIKE_SKLEARN = {
    "sklearn ignores names": Case(PETS, PET_PROBA, {"like": "sklearn"}, Scored(0.2, 0.3)),
    "an older sklearn ignores names": Case(PETS, PET_PROBA, {"like": "sklearn-1.2"}, Scored(0.2, 0.3)),
    "sklearn sorts text": Case(PETS, [0.9, 0.2] * 3, {"like": "sklearn"}, Scored(0.9, 0.8)),
    "sklearn sorts labels": Case(PETS, P * 3, {"like": "sklearn", "labels": PETS[:2]}, Scored(0.2, 0.3), Can.KEYWORDS),
}

REFUSED = {
    "unsorted labels": Case(["low", "high"], P, {"labels": ["low", "high"]}, Refused(fix="classes="), Can.KEYWORDS),
    "too few labels": Case([0, 1], THREE, {"labels": [0, 1]}, Refused("2 classes are listed"), Can.KEYWORDS),
    "repeated class": Case([0, 1], P, {"classes": [0, 0]}, Refused("repeated")),
    "ordered categories": Case(
        pd.Categorical(["low", "high"], ["low", "high"], ordered=True), P, {}, Refused(fix="classes="), Can.CATEGORIES
    ),
    "polars enum": Case(
        pl.Series(["low", "high"], dtype=pl.Enum(["low", "high"])), P, {}, Refused(fix="classes="), Can.CATEGORIES
    ),
    "digits as text": Case(["2", "10"], P, {}, Refused(fix="classes=")),
    "a name contradicts": Case(["low", "high"], frame(P, "low", "hi"), {}, Refused(fix="classes="), Can.ALL_ROWS),
    "one-hot names contradict": Case(
        frame([[1, 0], [0, 1]], "b", "c"), frame(P, "a", "b"), {}, Refused("partly match")
    ),
    "padding": Case([0, -100], P, {}, Refused(fix="ignore=-100", row=1)),
    "void": Case([0, 1, 255], SQUARE, {}, Refused(fix="ignore=255", row=2)),
    "void beside one column": Case([0, 255], [0.2, 0.9], {}, Refused(fix="ignore=255", row=1)),
    "a lone p_0": Case([1, 0], pd.Series([0.1, 0.8], name="p_0"), {}, Refused(fix="pos_label=0")),
    "one-hot truth and a lone p_0": Case(
        [[1, 0], [0, 1]], pd.Series([0.8, 0.3], name="p_0"), {}, Refused(fix="pos_label=")
    ),
    "a lone negative": Case([1, 0], pd.Series([0.1, 0.8], name="negativeScore"), {}, Refused(fix="pos_label=0")),
    "numbered in text order": Case([0, 1, 2], frame(SQUARE, "k1", "k10", "k2"), {}, Refused(fix="classes=")),
    "late padding": Case([0, 1] * 500 + [-100], np.full((1001, 3), 1 / 3), {}, Refused(fix="ignore=-100", row=1000)),
    "lesser label": Case(["fraud", "ok"], [0.9, 0.2], {}, Refused(fix="pos_label=")),
    "perhaps from 1": Case([1, 2], THREE, {}, Refused(fix="classes=")),
    "absent text class": Case(["a", "b"], THREE, {}, Refused(fix="classes=")),
    "one text class": Case(["a", "a"], [0.1, 0.2], {}, Refused(fix="pos_label=")),
    "mixed kinds": Case(["a", 1], P, {}, Refused("mixed"), Can.OBJECTS),
    "too many classes": Case(["a", "b", "c"], [0.1, 0.2, 0.3], {}, Refused("3 classes"), Can.ALL_ROWS),
    "a third label": Case(["a", "b", "c"], [0.1, 0.2, 0.3], {"pos_label": "a"}, Refused("'c'", row=2), Can.ALL_ROWS),
    "misspelt pos_label": Case(["a", "b"], [0.1, 0.2], {"pos_label": "x"}, Refused("'b'", "pos_label=", row=1)),
    "pos_label and two columns": Case([0, 1], P, {"pos_label": 1}, Refused(fix="classes=")),
    "no column": Case(["a", "z"], P, {"classes": ["a", "b"]}, Refused("'z'", row=1)),
    "fraction of three": Case([0, 0.5], THREE, {}, Refused("0.5", row=1)),
    "ordered numbers": Case(
        pd.Categorical([0, 1, 2], [2, 1, 0], ordered=True),
        frame(SQUARE, "a", "b", "c"),
        {},
        Refused(fix="classes="),
        Can.CATEGORIES,
    ),
    "names that fit in part": Case([0, 1, 2], frame(SQUARE, "p_2", "p_1", "p_other"), {}, Refused(fix="classes=")),
    "names that count down": Case([0, 1, 2], frame(SQUARE, "p_02", "p_01", "p_00"), {}, Refused(fix="classes=")),
    "names one place on": Case([0, 1, 2], frame(SQUARE, "p_other", "p_0", "p_1"), {}, Refused(fix="classes=")),
    "a list to ignore": Case([0, 1], [0.2, 0.7], {"ignore": [1]}, Refused(fix="ignore="), Can.KEYWORDS),
    "an array as pos_label": Case(
        [0, 1], [0.2, 0.7], {"pos_label": np.array(1)}, Refused(fix="pos_label="), Can.KEYWORDS
    ),
    "a set of classes": Case([0, 1], [0.2, 0.7], {"classes": {0, 1}}, Refused(fix="classes="), Can.KEYWORDS),
}

CASES = SCORED | LIKE_SKLEARN | REFUSED


@pytest.mark.cases(CASES)
def test_class_order(way, case):
    case.check(way)
