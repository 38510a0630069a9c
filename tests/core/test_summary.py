"""`evaluate` and `Tally`, against plain NumPy and pandas."""

import dataclasses
import datetime
import json
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracle import close, nats, sound
from scipy import stats

from logloss import InputError, Tally, d2_log_loss_score, evaluate


def test_each_field():
    summary = evaluate(["b", "a", "a", "a"], [0.6, 0.1, 0.2, 1.0], pos_label="b", sample_weight=[2, 1, 1, 1])
    assert summary.log_loss == nats(0.6, 0.6, 0.9, 0.8, 2**-52)
    assert (summary.rows, summary.weight, summary.clipped, summary.dropped) == (4, 5, 1, 0)
    assert summary.baseline == nats(0.4, 0.4, 0.6, 0.6, 0.6)
    assert summary.skill == 1 - summary.log_loss / summary.baseline
    assert summary.by_class == {"a": nats(0.9, 0.8, 2**-52), "b": nats(0.6)}
    with pytest.raises(dataclasses.FrozenInstanceError):
        summary.rows = 5


def test_clipped_counts_only_less_than_eps():
    assert evaluate([1, 1, 1, 0], [1e-7, np.nextafter(1e-7, 0), 1.0, 0.5], eps=1e-7).clipped == 1
    assert evaluate([1, 0], [0.0, 0.5], eps=0).clipped == 0


@pytest.mark.parametrize("classes", [None, 3])
def test_soft_truth_is_weighted_rows(classes):
    count, proba = classes or 2, sound(200, classes)[1]
    shares, keys = sound(200, count, seed=1)[1], np.arange(200) % 3
    soft = evaluate(shares if classes else shares[:, 1], proba, by=keys)
    hard = evaluate(
        np.tile(range(count), 200), proba.repeat(count, 0), sample_weight=shares.ravel(), by=keys.repeat(count)
    )
    for ours, theirs in ((soft, hard), (soft.groups[2], hard.groups[2])):
        assert (ours.log_loss, ours.baseline) == close((theirs.log_loss, theirs.baseline), rel=1e-13)
        assert ours.by_class == close(theirs.by_class, rel=1e-13)


def test_multilabel_is_the_mean_of_its_columns():
    columns = [sound(100, seed=seed) for seed in range(3)]
    truth, proba = (pd.DataFrame(dict(zip("abc", parts, strict=True))) for parts in zip(*columns, strict=True))
    summary, each = evaluate(truth, proba, multilabel=True), [evaluate(*column) for column in columns]
    assert summary.by_class == pytest.approx(dict(zip("abc", (one.log_loss for one in each), strict=True)))
    assert summary.baseline == pytest.approx(np.mean([one.baseline for one in each]))


@pytest.mark.parametrize("groups", [7, 30_000])
@pytest.mark.parametrize("weighted", [False, True])
def test_groups(groups, weighted):
    rows = 700_000 if groups > 100 else 900
    truth, proba = sound(rows, 3)
    random = np.random.default_rng(1)
    data = pd.DataFrame({"key": random.integers(groups, size=rows) * 1_000_003, "y": truth})
    data["w"] = random.random(rows) if weighted else 1.0
    data["u"] = -np.log(proba[np.arange(rows), truth]) * data.w
    summary = evaluate(truth, proba, by=data.key, sample_weight=data.w if weighted else None)
    sums, shares = data.groupby("key").sum(), data.groupby(["key", "y"]).w.sum().unstack(fill_value=0)
    assert list(summary.groups) == sums.index.tolist()
    for key in sums.index[:7]:
        assert summary.groups[key].log_loss == close(sums.u[key] / sums.w[key], rel=1e-13)
        assert summary.groups[key].baseline == close(stats.entropy(shares.loc[key]), rel=1e-13)
    assert summary.log_loss == close(data.u.sum() / data.w.sum(), rel=1e-13)


DAY = datetime.date(2020, 1, 2)
KEYS = {
    "missing text": (["a", None, "a", math.nan], {"a": 2, None: 2}),
    "missing floats": (np.array([0.0, np.nan, -0.0, -np.nan]), {0.0: 2, None: 2}),
    "long ids with gaps": (pd.array([2**60, 2**60 + 1, None, 2**60]), {2**60: 2, 2**60 + 1: 1, None: 1}),
    "booleans": (np.array([True, False, True, True]), {False: 1, True: 3}),
    "small integers": (np.int8([-128, 127, 127, 127]), {-128: 1, 127: 3}),
    "dates": (pl.Series([DAY, DAY, None, DAY]), {DAY: 3, None: 1}),
    "NumPy dates": (np.array([DAY, DAY, "NaT", DAY], "M8[D]"), {DAY: 3, None: 1}),
    "bins": (pd.cut([1, 1, 1, 9], [0, 5, 10]), {pd.Interval(0, 5): 3, pd.Interval(5, 10): 1}),
    "several": ([["a", "a", "b", "a"], np.array([1, 2, 1, 1])], {("a", 1): 2, ("a", 2): 1, ("b", 1): 1}),
    "frame": (pl.DataFrame({"x": [1, 1, None, 1], "y": list("abaa")}), {(1, "a"): 2, (1, "b"): 1, (None, "a"): 1}),
    "tuples": ([("a", 1), ("a", 1), ("b", 1), ("b", 1)], {("a", 1): 2, ("b", 1): 2}),
}


@pytest.mark.parametrize("name", KEYS)
def test_keys(name):
    keys, counts = KEYS[name]
    arguments = [1, 0, 1, 1], [0.6, 0.1, 0.2, 0.9]
    summary = evaluate(*arguments, by=keys)
    assert [(key, group.rows) for key, group in summary.groups.items()] == list(counts.items())
    twice = Tally().update(*arguments, by=keys).update(*arguments, by=keys).summary()
    assert {key: group.rows // 2 for key, group in twice.groups.items()} == counts
    assert len(json.loads(json.dumps(summary.to_dict(), allow_nan=False))["groups"]) == len(counts)


def test_undefined_figures():
    summary = evaluate([1, 1, 0], [0.0, 0.5, 0.5], by=list("aab"), sample_weight=[1, 1, 0], eps=0)
    assert math.isnan(d2_log_loss_score([0, 0], [0.1, 0.2]))
    fields = summary.to_dict()
    assert (fields["log_loss"], fields["skill"], fields["interval"]) == ("inf", None, None)
    assert (fields["groups"][1]["key"], fields["groups"][1]["log_loss"]) == ({"by": "b"}, None)


def test_printing_keeps_users_text_as_text():
    summary = evaluate([1, 0], [0.6, 0.1], by=["[bold]<b>x", "\x1b[2J"])
    assert "[bold]<b>x" in str(summary)
    assert "\x1b" not in repr(summary)
    assert "&lt;b&gt;" in summary._repr_html_()


def test_more_groups_than_a_block_of_cells():
    truth, proba = sound(840_000)
    keys = np.arange(len(truth)) // 12 * 2  # The odd keys leave cells empty.
    groups = evaluate(truth, proba, by=keys).groups
    assert len(groups) == 70_000
    for key in (0, 65_534, 65_536, 139_998):
        alone = evaluate(truth[keys == key], proba[keys == key])
        for name in ("log_loss", "baseline", "predicted", "observed", "interval", "by_class"):
            assert getattr(groups[key], name) == close(getattr(alone, name), rel=1e-13)


def test_many_groups_print_worst_first():
    text = str(evaluate(np.ones(100), np.linspace(0.9, 0.1, 100), by=[f"g{n}" for n in range(100)]))
    assert "worst 20 of 100" in text
    assert text.index("g99") < text.index("g98")
    assert "g5 " not in text


class TestTally:
    def test_many_small_batches_equal_one(self):
        truth, proba = sound(3000, 4)
        keys, tally = np.arange(3000) // 7, Tally()
        for rows in np.array_split(np.arange(3000), 400):
            tally.update(truth[rows], proba[rows], by=keys[rows] % 50, cluster=keys[rows])
        ours, whole = pickle.loads(pickle.dumps(tally)).summary(), evaluate(truth, proba, by=keys % 50, cluster=keys)
        assert (ours.log_loss, ours.baseline, ours.by_class) == (whole.log_loss, whole.baseline, whole.by_class)
        assert ours.groups[3].interval == close(whole.groups[3].interval, rel=1e-14)

    def test_batches_of_different_kinds(self):
        tally = Tally().update([1, 1], [0.9, 0.6]).update([], []).update([0.5], [0.4], [2]).update([True], [1.0])
        summary = tally.summary()
        assert summary.log_loss == nats(0.9, 0.6, 0.4, 0.6, 1)
        assert summary.by_class == {0: nats(0.6), 1: nats(0.9, 0.6, 0.4, 1)}

    def test_a_batch_of_one_certain_tie_is_fine_among_others(self):
        tally = Tally().update([0.5], [1.0])
        with pytest.raises(InputError, match="swapped"):
            tally.summary()
        assert tally.update([1], [0.5]).summary().rows == 2

    def test_a_failed_update_changes_nothing(self):
        tally = Tally(pos_label="b")
        with pytest.raises(InputError):
            tally.update(["x"], [math.nan])
        before = tally.update(["a", "b"], [0.2, 0.9]).summary().to_dict()
        for truth, keywords in ((["a", "c"], {}), (["a", "b"], {"by": [1, 2]})):
            with pytest.raises(InputError):
                tally.update(truth, [0.5, 0.5], **keywords)
        assert tally.summary().to_dict() == before

    def test_classes_never_shift(self):
        three = [[0.7, 0.2, 0.1]]
        assert Tally().update([1], three).update([2], three).summary().log_loss == nats(0.2, 0.1)
        named = Tally().update(["cat"], pd.DataFrame({"p_dog": [0.2], "p_cat": [0.8]}))
        named.update(["Dog"], pd.DataFrame({"p_cat": [0.3], "p_dog": [0.7]}))
        assert named.summary().by_class == {"Dog": nats(0.7), "cat": nats(0.8)}

    @pytest.mark.parametrize(("truth", "words"), [(["a", "b"], "pos_label="), ([1, 2], "label 2")])
    def test_other_labels_need_to_be_named(self, truth, words):
        with pytest.raises(InputError, match=words):
            Tally().update(truth, [0.2, 0.9])

    def test_adding_leaves_both_as_they_were(self):
        first, second = Tally(pos_label="b").update(["b"], [0.9]), Tally(pos_label="b").update(["a"], [0.2])
        assert (first + second + Tally()).summary().by_class == {"a": nats(0.8), "b": nats(0.9)}
        assert first.summary().rows == second.summary().rows == 1

    @pytest.mark.parametrize("options", [{"eps": 0}, {"logits": True}, {"classes": [1, 0]}])
    def test_tallies_that_disagree_do_not_add(self, options):
        with pytest.raises(InputError):
            Tally().update([1], [0.5]) + Tally(**options).update([1], [0.5])

    def test_no_rows(self):
        with pytest.raises(InputError, match="no rows"):
            Tally().summary()


def test_the_interval_of_a_large_sample():
    summary = evaluate(np.ones(2_000_000), np.tile([0.5, 0.25], 1_000_000))  # losses with no skew
    expected = stats.t.interval(0.95, summary.rows - 1, summary.log_loss, summary.stderr)
    assert np.diff(summary.interval) == close(np.diff(expected), rel=1e-11)
