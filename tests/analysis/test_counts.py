"""Counts, trials, masks and class weights give every figure of the data that they stand for."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from oracle import close

import logloss
from logloss import InputError, Tally

FIGURES = ("log_loss", "weight", "baseline", "normalized_entropy", "predicted", "observed", "stderr", "interval")
SIZES = [60, 70_000]


def sample(size, classes=2):
    rng = np.random.default_rng(size)
    z = rng.normal(size=(size, classes))
    proba = np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)
    columns = {"p": proba[:, 1]} if classes == 2 else {f"p_{k}": proba[:, k] for k in range(classes)}
    keys = {"site": rng.choice(["a", "b"], size), "user": rng.integers(0, 12, size), "w": rng.uniform(0.5, 2, size)}
    return pd.DataFrame({"y": (z + rng.gumbel(size=z.shape)).argmax(1), "n": rng.integers(0, 6, size)} | columns | keys)


def values(table):
    return table.filter(regex="^p").to_numpy()


def by_arrays(table, tmp_path=None, **roles):
    given = {"sample_weight" if role == "weight" else role: table[name].to_numpy() for role, name in roles.items()}
    return logloss.evaluate(table.y.to_numpy(), values(table), **given)


def by_tally(table, tmp_path, **roles):
    tally = Tally()
    for part in (table[:25], table[25:]):
        given = {"sample_weight" if role == "weight" else role: part[name].to_numpy() for role, name in roles.items()}
        tally.update(part.y.to_numpy(), values(part), **given)
    return tally.summary()


def by_file(table, tmp_path, **roles):
    table.to_csv(tmp_path / "p.csv", index=False)
    return logloss.evaluate_table(tmp_path / "p.csv", truth="y", proba="p*", **roles)


def by_dask_arrays(table, tmp_path, **roles):
    da = pytest.importorskip("dask.array")
    given = {"sample_weight" if role == "weight" else role: table[name].to_numpy() for role, name in roles.items()}
    return logloss.evaluate(da.from_array(table.y.to_numpy(), len(table) // 2), values(table), **given)


def by_dask_frame(table, tmp_path, **roles):
    frame = pytest.importorskip("dask.dataframe").from_pandas(table, 2)
    return logloss.evaluate_table(frame, truth="y", proba="p*", **roles)


WAYS = pytest.mark.parametrize("way", [by_arrays, by_tally, by_file, by_dask_arrays, by_dask_frame])


def assert_same(got, right):
    assert (got.rows, got.clipped, list(got.groups)) == (right.rows, right.clipped, list(right.groups))
    assert got.by_class == close(right.by_class, 1e-12)
    for figure in FIGURES:
        np.testing.assert_allclose(getattr(got, figure), getattr(right, figure), rtol=1e-9, err_msg=figure)
    for key, group in right.groups.items():
        assert_same(got.groups[key], group)


def expanded(table):
    return table.loc[table.index.repeat(table.n)].reset_index(drop=True)


@WAYS
@pytest.mark.parametrize(
    ("size", "classes", "roles"),
    [(60, 2, {}), (60, 3, {"weight": "w", "by": "site"}), (70_000, 2, {"by": "site", "cluster": "user"})],
)
def test_counts_equal_the_expanded_rows(way, size, classes, roles, tmp_path):
    table = sample(size, classes)
    assert_same(way(table, tmp_path, count="n", **roles), by_arrays(expanded(table), **roles))


@WAYS
@pytest.mark.parametrize(("size", "roles"), [(60, {"cluster": "user"}), (70_000, {"weight": "w", "by": "site"})])
def test_trials_equal_the_expanded_rows(way, size, roles, tmp_path):
    table = sample(size)
    table["y"] = np.random.default_rng(0).binomial(table.n, table.p)
    rows = expanded(table)
    rows["y"] = (np.concatenate([np.arange(n) for n in table.n]) < rows.y) * 1
    assert_same(way(table, tmp_path, trials="n", **roles), by_arrays(rows, **roles))


@WAYS
def test_a_mask_leaves_rows_out_whatever_their_label(way, tmp_path):
    table = sample(200, 3).assign(keep=lambda table: table.n > 1)
    spoilt = table.assign(y=table.y.where(table.keep, 77), p_0=table.p_0.where(table.keep, 5.0))
    assert_same(way(spoilt, tmp_path, mask="keep", by="site"), by_arrays(table[table.keep], by="site"))


@pytest.mark.parametrize("ignore", [None, -100, float("nan"), "skip"])
@pytest.mark.parametrize(
    "truth", [[1, 7, 0], [1.0, np.nan, 0.0], ["yes", None, "no"], [[0, 1], [5, 5], [1, 0]], np.uint64([1, 9, 0])]
)
def test_a_count_of_0_or_a_mask_with_any_truth(truth, ignore):
    right = close(-np.log([0.9, 0.8]).mean())
    for leave_out in ({"count": [1, 0, 1]}, {"mask": [True, False, True]}):
        assert logloss.log_loss(truth, [0.9, np.nan, 0.2], ignore=ignore, **leave_out) == right
        assert logloss.log_loss(truth, [[0.1, 0.9], [9, 9], [0.8, 0.2]], ignore=ignore, **leave_out) == right


def test_counts_of_clipped_rows_and_soft_truth():
    truth, proba, count = np.array([1, 0.25, 1, 0] * 5), np.array([0, 0.5, 0.7, 0.1] * 5), np.array([3, 2, 1, 0] * 5)
    assert_same(logloss.evaluate(truth, proba, count=count), logloss.evaluate(truth.repeat(count), proba.repeat(count)))


def test_comparisons_count_rows():
    table = sample(80)
    got, right = (
        logloss.compare(t.y, {"a": t.p, "b": t.p**1.2}, **count).models[1]
        for t, count in ((table, {"count": table.n}), (expanded(table), {}))
    )
    assert (got.difference, got.stderr, got.p_value) == close((right.difference, right.stderr, right.p_value), 1e-9)


def test_a_row_of_trials_has_their_mean_loss():
    losses = logloss.row_losses([1, 0, 0], [0.2, 0.5, 0.3], trials=[4, 0, 2])
    np.testing.assert_allclose(losses, [-(np.log(0.2) + 3 * np.log(0.8)) / 4, np.nan, -np.log(0.7)], rtol=1e-15)
    assert logloss.log_loss([3], [0.2], trials=10, normalize=False) == close(-3 * np.log(0.2) - 7 * np.log(0.8))


@pytest.mark.parametrize(
    ("truth", "proba", "options", "message"),
    [
        ([1, 0], [0.5, 0.5], {"count": [1, 1.5]}, "Row 1: The count is 1.5"),
        ([1, 0], [0.5, 0.5], {"count": [1, -1]}, "Row 1: The count is -1"),
        ([1, 0], [0.5, 0.5], {"count": [0, 0]}, "no rows"),
        ([1, 5], [0.5, 0.5], {"trials": [2, 4]}, "Row 1: There are 5 positives among 4 trials"),
        ([1, 0.5], [0.5, 0.5], {"trials": [2, 4]}, "Row 1: .*rate"),
        ([1, 1], [0.5, 0.5], {"trials": [2, np.nan]}, "Row 1: The number of trials is missing"),
        ([1, 1, 1], [0.5, 0.5, 1.5], {"trials": 2}, "Row 2: The probability is 1.5"),
        ([1], [[0.2, 0.3, 0.5]], {"trials": 2}, "two classes"),
        ([1, 0], [0.5, 0.5], {"mask": [1, 0.5]}, "Row 1: The mask is 0.5"),
        ([0, 1, 4, 2], [0.5] * 4, {}, "trials="),
        ([3, 7, 4], [0.5] * 3, {}, "trials="),
        ([1, 0], [0.5, 0.5], {"class_weight": [1, 2, 3]}, "3 class weights"),
        ([1, 0], [0.5, 0.5], {"class_weight": {2: 1}}, "none of the classes"),
        ([1, 0], [0.5, 0.5], {"class_weight": [1, -2]}, "0 or more"),
        ([1, 0], [0.5, 0.5], {"class_weight": "auto"}, "balanced"),
        ([[1, 0], [0.7, 0.7]], [[0.5, 0.5]] * 2, {"class_weight": [1, 2]}, "Row 1: .*sum to 1.4"),
    ],
)
def test_refusals(truth, proba, options, message):
    with pytest.raises(InputError, match=message):
        logloss.log_loss(truth, proba, **options)


def test_whole_weights_are_told_of_count():
    table = sample(60)

    def notes(**options):
        return [
            str(note) for note in logloss.evaluate(table.y, table.p, **options).notes if note.code == "whole_weights"
        ]

    assert "count=" in notes(sample_weight=table.n)[0]
    assert not notes(sample_weight=table.w) + notes(count=table.n) + notes(class_weight=[1, 5]) + notes(sample_weight=1)
    compared = logloss.compare(table.y, {"a": table.p, "b": table.p**2}, sample_weight=table.n)
    assert "whole_weights" in [note.code for note in compared.notes]


@pytest.mark.parametrize("size", SIZES)
def test_class_weights_multiply_the_rows_weights(size):
    table, weights = sample(size, 3), np.array([1.0, 0.5, 4.0])
    right = logloss.evaluate(table.y, values(table), sample_weight=table.w * weights[table.y])
    for truth in (table.y, np.eye(3)[table.y]):
        for given in (weights, {2: 4, 1: 0.5}, pd.Series(weights)[::-1]):
            assert_same(logloss.evaluate(truth, values(table), sample_weight=table.w, class_weight=given), right)
    assert_same(Tally(class_weight=weights).update(table.y, values(table), table.w).summary(), right)


def test_class_weights_follow_each_models_columns():
    table = {"y": ["cat", "dog", "dog"], "p_dog": [0.1, 0.8, 0.6], "p_cat": [0.9, 0.2, 0.4]}
    right = close(np.average(-np.log([0.9, 0.8, 0.6]), weights=[5, 1, 1]))
    assert logloss.evaluate_table(table, class_weight={"cat": 5}).log_loss == right
    assert logloss.evaluate_table(table, class_weight=[1, 5]).log_loss == right
    assert logloss.evaluate_table(table, proba="p_dog", class_weight={"cat": 5}).log_loss == right


def test_class_weights_on_soft_truth_weigh_each_share():
    right = logloss.log_loss([1, 0, 1], [0.8, 0.8, 0.4], sample_weight=[0.25 * 3, 0.75 * 2, 3])
    assert logloss.log_loss([0.25, 1], [0.8, 0.4], class_weight=[2, 3]) == close(right)
    assert logloss.log_loss([[0.75, 0.25], [0, 1]], [[0.2, 0.8], [0.6, 0.4]], class_weight=[2, 3]) == close(right)


@pytest.mark.parametrize("size", SIZES)
def test_balanced_is_the_mean_of_the_present_classes(size):
    table = sample(size, 4).query("y != 2")
    right = close(np.mean(list(by_arrays(table, weight="w").by_class.values())), 1e-13)
    assert logloss.log_loss(table.y, values(table), sample_weight=table.w, class_weight="balanced") == right
    assert logloss.evaluate_table(table, truth="y", proba="p*", weight="w", class_weight="balanced").log_loss == right


@pytest.mark.parametrize("logits", [False, True])
def test_predicted_and_observed_are_of_the_positive_class(logits):
    table = sample(300)
    right = close((np.average(table.p, weights=table.w), np.average(table.y, weights=table.w)), 1e-13)
    both = np.column_stack([1 - table.p, table.p])
    both, single = (np.log(both), np.log(table.p / (1 - table.p))) if logits else (both, table.p)
    words = np.where(table.y, "spam", "ham")
    for truth, proba, options in [
        (table.y, single, {}),
        (table.y, both, {}),
        (table.y, both[:, ::-1], {"classes": [1, 0]}),
        (words, both[:, ::-1], {"classes": ["spam", "ham"]}),
        (1 - table.y, single, {"pos_label": 0}),
        (np.eye(2)[table.y], both, {}),
    ]:
        summary = logloss.evaluate(truth, proba, sample_weight=table.w, logits=logits, **options)
        assert (summary.predicted, summary.observed) == right
    assert np.isnan(dataclasses.asdict(by_arrays(sample(60, 3)))["predicted"])


def test_a_list_of_class_weights_needs_one_order_of_the_columns():
    models = {"a": [[0.8, 0.2], [0.3, 0.7]], "b": pd.DataFrame({"p_1": [0.2, 0.7], "p_0": [0.8, 0.3]})}
    with pytest.raises(InputError, match="mapping"):
        logloss.compare([0, 1], models, class_weight=[1, 5])
    assert logloss.compare([0, 1], models, class_weight={1: 5}).models[1].difference == 0


@pytest.mark.parametrize(
    ("proba", "options"),
    [
        ([0.7, 0.2], {"pos_label": "click"}),
        ([[0.7, 0.3], [0.2, 0.8]], {"classes": ["click", "no_click"]}),
        ([[0.7, 0.3], [0.2, 0.8]], {"classes": [1, 0]}),
    ],
)
def test_trials_count_the_positive_class_whatever_it_is_called(proba, options):
    right = logloss.log_loss([3, 0], [0.7, 0.2], trials=[4, 5])
    assert logloss.log_loss([3, 0], proba, trials=[4, 5], **options) == close(right)
