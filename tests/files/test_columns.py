"""Which column has which role, and which class."""

import math

import numpy as np
import pytest
from files.expected import loss, refusal
from oracle import close, nats
from sklearn.metrics import log_loss

from logloss import evaluate_table

ONE_READING = {
    "names in another order": ("truth,p_b,p_a\na,0.1,0.9\nb,0.8,0.2\n", {"p_b": "b", "p_a": "a"}),
    "names in any script": ("label,正常,垃圾\n垃圾,0.1,0.9\n正常,0.8,0.2\n", {"正常": "正常", "垃圾": "垃圾"}),
    "numbers in the names": ("y,p_2,p_1\n1,0.1,0.9\n2,0.8,0.2\n", {"p_2": 2, "p_1": 1}),
    "numbers as positions": ("y,cat,dog\n1,0.1,0.9\n0,0.8,0.2\n", {"cat": 0, "dog": 1}),
    "an absent class": ("y,p_a,p_b,p_c\nc,0.1,0,0.9\na,0.8,0,0.2\n", {"p_a": "a", "p_b": "b", "p_c": "c"}),
    "a named single column": ("label,p_fraud\nFraud,0.9\nok,0.2\n", {"p_fraud": "Fraud"}),
    "a column for no": ("label,p_no\nno,0.9\nyes,0.2\n", {"p_no": "no"}),
    "hard labels beside": ("id,churned,prediction,score\n1,1,1,0.9\n2,0,0,0.2\n", {"score": 1}),
    "features beside": ("age,target,weight,score\n31.5,1,0.5,0.9\n40,0,0.7,0.2\n", {"score": 1}),
    "one-hot truth": ("a_won,b_won,p_b,p_a\n1,0,0.1,0.9\n0,1,0.8,0.2\n", {"p_a": "a", "p_b": "b"}),
}


@pytest.mark.parametrize("name", ONE_READING)
def test_one_reading_is_taken_and_shown(name, save):
    text, meanings = ONE_READING[name]
    summary = evaluate_table(save(text))
    assert (summary.log_loss, summary.columns["proba"]) == (nats(0.9, 0.8), meanings)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("label,old,new\n1,0.9,0.8\n0,0.2,0.4\n", "proba='old'\n  proba='new'"),
        ("y,a0,a1,b0,b1\n1,0.1,0.9,0.3,0.7\n", "proba=['a0', 'a1']\n  proba=['b0', 'b1']"),
        ("label,target,prob\n1,1,0.9\n0,1,0.8\n1,0,0.9\n0,0,0.9\n", "truth='target'\n  truth='label'"),
        ("won,home,prob\n1,1,0.9\n0,1,0.2\n", "truth='won'\n  truth='home'"),
        ("id,prediction,prob\n1,1,0.9\n2,0,0.2\n", "No column looks like the truth"),
        ("label,prob\n1,1\n0,0\n", "No column looks like the probabilities"),
        ("label,prob\nfraud,0.9\nok,0.2\n", "pos_label='fraud'\n  pos_label='ok'"),
        ("label,prob\n1,0.9\n2,0.2\n", "pos_label="),
        ("label,x,z\ndog,0.1,0.9\ncat,0.8,0.2\n", "classes=['cat', 'dog']"),
        ("label,a,b,c\n1,0.1,0.8,0.1\n2,0.1,0.2,0.7\n", "classes="),
        ("label,prob\na,0.9\nb,0.8\nc,0.7\nd,0.6\n", "has 4 classes"),
        ("label,p_cat,p_dog\ncta,0.9,0.1\ndog,0.2,0.8\ncat,0.5,0.5\n", "line 2"),
    ],
)
def test_two_readings_are_refused_with_the_choices(text, words, save):
    assert words in refusal(save(text))


def test_the_user_says(save):
    path = save("Kind ,first,second\ndog,0.1,0.9\ncat,0.8,0.2\n")
    assert loss(path, truth=" kind", classes=["cat", "dog"]) == nats(0.9, 0.8)
    assert loss(path, truth="kind", proba="second,FIRST", classes=["cat", "dog"]) == nats(0.1, 0.2)
    assert loss(path, truth="kind", proba="sec*", pos_label="Dog") == nats(0.9, 0.8)
    assert "Did you mean 'second'?" in refusal(path, truth="kind", proba="secnod")
    assert "both the truth and" in refusal(path, truth="first", proba="first")


def test_one_of_two_columns_keeps_its_class(save):
    assert loss(save("y,pred_0,pred_1\n1,0.1,0.9\n0,0.8,0.2\n"), proba="pred_0") == nats(0.9, 0.8)
    assert loss(save("y,pred_0,pred_1\n1,0.9,0.7\n0,0.2,0.2\n"), proba="pred_0") == nats(0.9, 0.8)


def test_names_decide_for_soft_truth_and_before_labels(save):
    soft = save("y,p_1,p_0\n0.25,0.9,0.1\n")
    for keywords in ({}, {"proba": "p_0"}, {"classes": [1, 0]}, {"proba": "p_0", "pos_label": 0}):
        assert loss(soft, **keywords) == nats(0.9, 0.1, weights=[1, 3])
    path = save("y,p_b,p_a,x\na,0.1,0.9,0.1\nb,0.8,0.2,0.8\n")
    for proba in ("p_*", "p_a", "x", "p_a,x"):
        assert loss(path, proba=proba, labels=["a", "b"]) == nats(0.9, 0.8)


def test_odd_names_stay_text(save):
    name = "p\"); DROP TABLE x; --, [1]*'"
    path = save('label,"{}",#0\n1,0.9,a\n0,0.2,b\n'.format(name.replace('"', '""')))
    assert loss(path, proba=name, by="#0", na="it's") == nats(0.9, 0.8)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    ("header", "early", "late"),
    [
        ("p_fraud", "ok,0.1", "fraud,0.8"),
        ("prob", "1,0.9", "-1,0.2"),
        ("p_1,p_0", "1,0.9,0.1", "0,0.2,0.8"),
        ("p_1,p_other", "1,0.9,0.1", "other,0.2,0.8"),
    ],
)
def test_a_late_class_counts_like_an_early_one(header, early, late, save):
    path = save(f"label,{header}\n" + f"{early}\n" * 3000 + late)
    assert loss(path) == nats(*[0.9] * 3000, 0.8)


def test_options_reach_the_kernels(save):
    assert loss(save("y,z\n1,2.5\n0,-3\n"), logits=True) == nats(1 / (1 + math.exp(-2.5)), 1 / (1 + math.exp(-3)))
    assert loss(save("y,a,b\n1,1.5,4.5\n0,2.5,2.5\n"), renormalize=True) == nats(0.75, 0.5)
    assert loss(save("y,p\n1,0.9\n-100,0.5\n0,0.2\n"), ignore=-100) == nats(0.9, 0.8)
    assert loss(save("y,p\nyes,0.9\nskip,0.5\nno,0.2\n"), ignore="skip") == nats(0.9, 0.8)
    assert loss(save("y,p\n0.5,0.9\n"), proba="p") == nats(0.9, 0.1)
    tags = save("is_a,is_b,p_b,p_a\n1,1,0.8,0.9\n0,1,0.6,0.3\n")
    assert loss(tags, truth="is_*", proba="p_*", multilabel=True) == nats(0.9, 0.8, 0.7, 0.6)


@pytest.mark.usefixtures("small_batches")
def test_weights_and_groups_agree_with_scikit_learn(save):
    random = np.random.default_rng(0)
    truth, proba = random.integers(0, 4, 3000), random.dirichlet(np.ones(4), 3000)
    weight, site = random.random(3000), random.choice(["007", "7", "x"], 3000)
    lines = (",".join(map(str, [y, *p, w, s])) for y, p, w, s in zip(truth, proba, weight, site, strict=True))
    summary = evaluate_table(save("y,p0,p1,p2,p3,w,site\n" + "\n".join(lines)), weight="w", by="site")
    assert summary.log_loss == close(log_loss(truth, proba, sample_weight=weight), rel=1e-13)
    for key in ("007", "7", "x"):
        rows = site == key
        expected = log_loss(truth[rows], proba[rows], sample_weight=weight[rows])
        assert summary.groups[key].log_loss == close(expected, rel=1e-13)


ROWS = 'label,prob,year,"zip code",fold\n1,0.9,9,007,1\n0,0.2,10,7,2\nunknown,oops,NA,,2\n1,0.6,11,7,test\n'


@pytest.mark.parametrize(
    ("where", "probabilities"),
    [
        ("year > 9", [0.8, 0.6]),
        ("YEAR < 11 and label != 'unknown' -- a comment", [0.9, 0.8]),
        ("\"zip code\" = '007'", [0.9]),
        ("fold = 'test' or year = 9", [0.9, 0.6]),
    ],
)
def test_conditions(where, probabilities, save):
    summary = evaluate_table(save(ROWS), where=where)
    assert summary.log_loss == nats(*probabilities)
    assert f"left out {4 - len(probabilities)} row" in summary.notes[-1].message


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("year >", "not a condition"),
        ("true); SELECT (1", "not a condition"),
        ("fold = test", "single quotes"),
        ("year > 99", "no rows that meet"),
        ("fold = 2", "'test'"),
    ],
)
def test_bad_conditions(where, words, save):
    assert words in refusal(save(ROWS), where=where)


@pytest.mark.parametrize(
    "header", ["y_cat,y_dog,y_bird,p_dog,p_cat,p_brd", "home_win,draw,away_win,p_away,p_draw,p_home"]
)
def test_one_hot_truth_is_not_paired_against_its_names(header, save):
    assert "partly match" in refusal(save(f"{header}\n1,0,0,.1,.7,.2\n0,1,0,.5,.2,.3\n0,0,1,.2,.2,.6\n"))


def test_a_condition_cannot_shift_the_classes(save):
    path = save("label,V1,V2,fold\n0,.8,.2,1\n1,.1,.9,2\n")
    assert "classes=[0, 1]" in refusal(path, where="fold = 2")
    assert loss(path, where="fold = 2", classes=[0, 1]) == nats(0.9)


@pytest.mark.parametrize("where", ["v = '1.10'", "v IN ('1.10', '7')", "v LIKE '%0'", "v <> '1.1' AND v <> '1.2'"])
def test_quoted_text_is_matched_as_text(where, save):
    assert loss(save("label,prob,v\n1,0.5,1.1\n1,0.9,1.10\n1,0.5,1.2\n"), where=where, proba="prob") == nats(0.9)


def test_bins_are_no_probabilities(save):
    assert loss(save('label,prob,age,box\n1,0.9,"(0, 0.5]","[18, 30]"\n0,0.2,"(0.5, 1]","[3, 4]"\n')) == nats(0.9, 0.8)


@pytest.mark.parametrize("where", ["n <> '1'", "n = '9.0' OR n > 18", "n > '2'"])
def test_quoted_numbers_are_still_numbers(where, save):
    assert loss(save("label,prob,n\n1,0.5,1.0\n1,0.9,9.0\n0,0.2,100.0\n"), where=where) == nats(0.9, 0.8)
