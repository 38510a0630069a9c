"""Following a message's advice gives the right number."""

import numpy as np
import pandas as pd
import pytest
from oracle import close, sound

import logloss
from logloss import InputError
from logloss.core import names

TRUTH, PROBA = sound(300, 3)
PROBA = 0.05 + 0.85 * PROBA
BINARY_TRUTH, SINGLE = sound(300)
SINGLE = 0.05 + 0.9 * SINGLE
IMPLIED = 1.05 * PROBA  # A bookmaker's prices have a margin.


def from_american(odds):
    return np.where(odds > 0, 100 / (odds + 100), odds / (odds - 100))


# Each scale has its values, words that must and must not be in the advice, and what the advice says to do.
SEVERAL = {
    "percentages": (100 * PROBA, "percentages", "odds", lambda x: x, {"renormalize": True}),
    "decimal odds": (1 / IMPLIED, "1 / x", "counts", lambda x: 1 / x, {"renormalize": True}),
    "American odds": (
        np.where(IMPLIED > 0.5, -100 * IMPLIED / (1 - IMPLIED), 100 * (1 - IMPLIED) / IMPLIED),
        "American",
        "logits",
        from_american,
        {"renormalize": True},
    ),
    "votes": (700 * PROBA, "counts", "percentages", lambda x: x, {"renormalize": True}),
    "logits": (np.log(PROBA) + 2, "logits=True", "odds", lambda x: x, {"logits": True}),
}


@pytest.mark.parametrize("scale", SEVERAL)
def test_rows_on_another_scale(scale):
    values, said, unsaid, convert, options = SEVERAL[scale]
    with pytest.raises(InputError) as refused:
        logloss.log_loss(TRUTH, values)
    assert said in refused.value.fix
    assert unsaid not in refused.value.fix
    assert all(f"{name}=True" in refused.value.fix for name in options)
    assert logloss.log_loss(TRUTH, convert(values), **options) == close(logloss.log_loss(TRUTH, PROBA), 1e-13)


@pytest.mark.parametrize(
    ("values", "said"),
    [(100 * SINGLE, "divide them by 100"), (1 / SINGLE, "take 1 / x"), (np.log(SINGLE / (1 - SINGLE)), "logits=True")],
)
def test_a_single_column_is_told_each_scale_that_fits(values, said):
    with pytest.raises(InputError, match=said) as refused:
        logloss.log_loss(BINARY_TRUTH, values)
    assert "renormalize" not in refused.value.fix


def test_cluster_keys_that_leave_every_row_alone():
    rows = np.arange(len(TRUTH))
    with pytest.raises(InputError, match="only the one"):
        logloss.evaluate(TRUTH, PROBA, cluster=[rows % 20, rows // 20])
    assert logloss.evaluate(TRUTH, PROBA, cluster=[rows % 20, rows // 40]).stderr > 0


def test_long_names_are_cut_in_few_ways():
    """Each way to cut them costs a pass over the names, so their number must not grow with the names' length."""
    long = ["x" * 600 + label + "y" * 600 for label in ("_cat_", "_dog_")]
    assert len(list(names.stems(long, "cat"))) < 200
    assert names.match_columns(["dog", "cat"], long) == ["cat", "dog"]


@pytest.mark.parametrize(("factor", "words"), [(-1, "negate"), (np.log(2), "by ln 2"), (np.log(10), "by ln 10")])
def test_other_logarithms(factor, words):
    with pytest.raises(InputError, match=f"{words}.*log_proba=True"):
        logloss.log_loss(TRUTH, values := np.log(PROBA) / factor)
    assert logloss.log_loss(TRUTH, factor * values, log_proba=True) == close(logloss.log_loss(TRUTH, PROBA), 1e-13)


@pytest.mark.parametrize("values", [np.r_[SINGLE[1:], -1], 1.3 * SINGLE - 0.15])
def test_values_that_are_nearly_all_probabilities_are_not_called_logits(values):
    with pytest.raises(InputError, match="clip the values") as refused:
        logloss.log_loss(BINARY_TRUTH, values)
    assert "logits" not in refused.value.fix


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (pd.Series([0.2, 0.7], name="p"), pd.Series([0.8, 0.3], name="p_no")),
        (pd.DataFrame({"a": [0.8, 0.3], "b": [0.2, 0.7]}), pd.DataFrame({"p_1": [0.2, 0.7], "p_0": [0.8, 0.3]})),
        ([[0.8, 0.2], [0.3, 0.7]], pd.DataFrame({"positive": [0.2, 0.7], "negative": [0.8, 0.3]})),
    ],
)
def test_a_later_batch_whose_names_contradict_the_classes(first, later):
    with pytest.raises(InputError, match="This batch has the columns"):
        logloss.Tally().update([0, 1], first).update([0, 1], later)


def test_a_doubtful_column_stays_so_in_a_sum_of_tallies():
    plain = logloss.Tally().update([0, 1], pd.Series([0.2, 0.7], name="p"))
    flipped = logloss.Tally().update([0, 1], pd.Series([0.8, 0.3], name="p_0"))
    for both in (plain + flipped, flipped + plain):
        with pytest.raises(InputError, match="if it refers to 0"):
            both.summary()


def test_a_negative_loss_casts_no_doubt_on_the_class():
    right = 2 * -np.log(0.8) + np.log(0.6)
    assert logloss.log_loss([0, 1], [0.2, 0.6], sample_weight=[2, -1], eps=1e-9) == close(right)
