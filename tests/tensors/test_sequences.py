"""Language models: the shift, log-probabilities, lengths, and texts as clusters."""

import math
import re

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

import logloss
from logloss import InputError


def close(value, rel=1e-12):
    return pytest.approx(value, rel=rel, abs=0, nan_ok=True)


def jackknife(losses, sizes):
    """The standard error of a ratio, from the texts' totals."""
    without = (losses.sum() - losses) / (sizes.sum() - sizes)
    return math.sqrt(without.var() * (len(losses) - 1))


def test_the_shift_follows_the_truth(texts):
    losses = logloss.row_losses(texts.tokens, texts.logits, logits=True, shift=True, mask=texts.mask)
    np.testing.assert_allclose(losses, texts.losses, 1e-12)
    weights, kept = np.random.default_rng(1).random(losses.shape), ~np.isnan(losses)
    summary = logloss.evaluate(texts.labels, texts.logits, sample_weight=weights, by=texts.tokens, **texts.options)
    assert summary.log_loss == close(np.average(texts.losses[kept], weights=weights[kept]))
    own = kept & (texts.tokens == texts.tokens[0, 1])
    assert summary.groups[texts.tokens[0, 1]].log_loss == close(np.average(losses[own], weights=weights[own]))


def test_the_shift_on_other_forms(texts):
    right, first = close(np.nanmean(texts.losses)), close(np.nanmean(texts.losses[0]))
    texts.logits[:, -1] = np.nan  # Nothing follows the last position.
    assert logloss.log_loss(texts.labels, softmax(texts.logits, -1), shift=True, ignore=-100) == right
    assert logloss.log_loss(texts.labels, texts.logits.swapaxes(1, 2), **texts.options) == right
    assert logloss.log_loss(np.eye(30)[texts.tokens], texts.logits, mask=texts.mask, **texts.options) == right
    assert logloss.log_loss(texts.labels[0], texts.logits[0], **texts.options) == first
    words = [f"w{token}" for token in range(30)]
    assert logloss.log_loss(np.take(words, texts.tokens[0]), texts.logits[0], classes=words, **texts.options) == first


def test_the_shift_across_blocks():
    rng = np.random.default_rng(2)
    tokens, logits = rng.integers(0, 3, (70, 1001)), rng.normal(size=(70, 1001, 3))
    counts = rng.integers(0, 3, tokens.shape)
    right = logloss.evaluate(tokens[:, 1:], logits[:, :-1], logits=True, count=counts[:, 1:])
    summary = logloss.evaluate(tokens, logits, logits=True, shift=True, count=counts)
    assert (summary.log_loss, summary.stderr, summary.rows) == close((right.log_loss, right.stderr, right.rows))


def test_errors_name_the_truths_position(texts):
    texts.labels[3, 5] = 30
    with pytest.raises(InputError, match=re.escape("Row (3, 5): No column stands for the label 30")):
        logloss.log_loss(texts.labels, texts.logits, **texts.options)
    texts.logits[1, 2, 7] = np.nan
    with pytest.raises(InputError, match=r"Row \(1, 3\): The logit of class 7.*one position before"):
        logloss.log_loss(texts.labels, texts.logits, **texts.options)


def test_each_text_is_a_cluster(texts):
    right = jackknife(np.nansum(texts.losses, 1), np.isfinite(texts.losses).sum(1))
    assert logloss.evaluate(texts.labels, texts.logits, **texts.options).stderr == close(right)
    halves = [logloss.Tally(**texts.options).update(texts.labels[r], texts.logits[r]) for r in np.s_[:4, 4:]]
    assert sum(halves).summary().stderr == close(right, 1e-10)
    assert logloss.compare(texts.labels, {"a": texts.logits, "b": texts.rough}, **texts.options).clusters == 8
    alone = logloss.evaluate(texts.labels, texts.logits, cluster=False, **texts.options)
    assert alone.stderr == close(np.nanstd(texts.losses, ddof=1) / math.sqrt(alone.rows))


def test_lengths_of_texts(texts):
    sizes, totals = np.array([50, 31, 28, 44, 9, 40, 5, 38]), np.nansum(texts.losses, 1)
    right = close((totals.sum() / sizes.sum(), jackknife(totals, sizes)))
    plain = logloss.evaluate(texts.labels, texts.logits, **texts.options)
    for length in (sizes, sizes[:, None]):
        summary = logloss.evaluate(texts.labels, texts.logits, length=length, **texts.options)
        assert (summary.log_loss, summary.stderr) == right
        assert (summary.skill, summary.weight, summary.length) == close((plain.skill, plain.rows, sizes.sum()))
        assert summary.by_class == close(plain.by_class)
    assert logloss.log_loss(None, -totals, log_proba=True, length=sizes) == close(summary.log_loss)
    texts.labels[2] = -100  # A text that is left out takes its length with it.
    others = np.arange(8) != 2
    loss = logloss.log_loss(texts.labels, texts.logits, length=np.where(others, sizes, np.nan), **texts.options)
    assert loss == close(totals[others].sum() / sizes[others].sum())


def test_lengths_of_tokens_may_be_zero(texts):
    sizes, kept = texts.tokens % 4, np.isfinite(texts.losses)
    weights = np.arange(1.0, 9)[:, None]
    totals, lengths = np.nansum(weights * texts.losses, 1), (weights * sizes * kept).sum(1)
    keywords = {"length": sizes, "sample_weight": weights, **texts.options}
    summary = logloss.evaluate(texts.labels, texts.logits, by=sizes, **keywords)
    assert (summary.log_loss, summary.stderr) == close((totals.sum() / lengths.sum(), jackknife(totals, lengths)))
    assert logloss.log_loss(texts.labels, texts.logits, **keywords) == close(summary.log_loss)
    assert math.isnan(summary.groups[0].log_loss)
    gaps = np.nansum(weights * texts.rough_losses, 1) - totals
    _, rough = logloss.compare(texts.labels, {"a": texts.logits, "b": texts.rough}, **keywords).models
    assert (rough.difference, rough.stderr) == close((gaps.sum() / lengths.sum(), jackknife(gaps, lengths)), 1e-10)


@pytest.mark.parametrize(
    ("length", "message"), [([3, -1], "Row 1: The length is -1"), ([0, 0], "lengths sum to 0"), (7, "or the total")]
)
def test_bad_lengths(length, message):
    with pytest.raises(InputError, match=message):
        logloss.log_loss(None, [-1.0, -2.0], log_proba=True, length=length)


def test_without_truth_nothing_is_said_of_classes(texts):
    summary = logloss.evaluate(None, -texts.losses, log_proba=True, mask=np.isfinite(texts.losses))
    full = logloss.evaluate(texts.labels, texts.logits, **texts.options)
    assert (summary.log_loss, summary.stderr, summary.rows) == close((full.log_loss, full.stderr, full.rows))
    assert np.isnan([summary.baseline, summary.skill, summary.predicted, summary.observed]).all()
    assert (summary.by_class, summary.notes) == ({}, ())
    assert logloss.log_loss(None, [-800.0, 0.0], log_proba=True) == 400
    assert logloss.log_loss(None, [-800.0], log_proba=True, eps=1e-3) == close(math.log(1000))
    assert logloss.evaluate(None, [-800.0], log_proba=True).perplexity == math.inf


@pytest.mark.parametrize("options", [{}, {"log_proba": True, "ignore": -100}, {"log_proba": True, "shift": True}])
def test_options_that_need_a_truth(options):
    with pytest.raises(InputError, match="truth"):
        logloss.log_loss(None, [-1.0, -100.0], **options)


def test_a_tally_has_a_truth_in_every_batch_or_in_none():
    with pytest.raises(InputError, match="another has none"):
        logloss.Tally(log_proba=True).update(None, [-1.0]).update([1], [-1.0])


LOGITS = np.array([[2.0, 0.5, -1.0], [0.1, 0.2, 1.5]])
LOGS = log_softmax(LOGITS, 1)
TOP_TWO = np.where(LOGS.min(1, keepdims=True) == LOGS, -np.inf, LOGS)
PICKED = LOGS[[0, 1], [0, 2]]


@pytest.mark.parametrize(
    ("truth", "values", "options", "advice", "followed"),
    [
        ([0, 2], LOGS, {}, "log-probabilities, pass log_proba=True.", ([0, 2], LOGS, {"log_proba": True})),
        ([0, 2], TOP_TWO, {}, "pass log_proba=True. If they are logits", ([0, 2], TOP_TWO, {"log_proba": True})),
        ([0, 2], LOGITS, {}, "logits=True", ([0, 2], LOGITS, {"logits": True})),
        ([1, 1], PICKED, {}, "positive class, pass log_proba=True", ([1, 1], PICKED, {"log_proba": True})),
        ([0, 1], PICKED, {}, "give None as the truth", (None, PICKED, {"log_proba": True})),
        ([0, 2, 5], np.r_[PICKED, -1], {"log_proba": True}, "None as the truth", (None, PICKED, {"log_proba": True})),
        (None, -PICKED, {"log_proba": True}, "negate them", (None, PICKED, {"log_proba": True})),
        (None, np.exp(PICKED), {"log_proba": True}, "their logarithms", (None, PICKED, {"log_proba": True})),
        ([0, 2], LOGITS, {"log_proba": True}, "logits=True in place", ([0, 2], LOGITS, {"logits": True})),
        ([0, 2], LOGITS - 2, {"log_proba": True}, "logits=True in place", ([0, 2], LOGITS - 2, {"logits": True})),
        ([0, 2], np.exp(LOGS), {"log_proba": True}, "leave out log_proba", ([0, 2], np.exp(LOGS), {})),
    ],
)
def test_advice_on_logarithms_leads_to_the_right_number(truth, values, options, advice, followed):
    with pytest.raises(InputError, match=re.escape(advice)):
        logloss.log_loss(truth, values, **options)
    assert logloss.log_loss(*followed[:2], **followed[2]) == close(-PICKED.mean())


def test_the_printout_is_a_language_models(texts):
    summary = logloss.evaluate(texts.labels, texts.logits, by=np.arange(8), **texts.options)
    loss, printed = np.nanmean(texts.losses), repr(summary)
    assert (summary.perplexity, summary.bits) == close((math.exp(loss), loss / math.log(2)))
    assert re.search(
        rf"perplexity +{summary.perplexity:#.6g} \(95% interval {math.exp(summary.interval[0]):#.4g}", printed
    )
    assert (printed.count("skill"), printed.count("\nclass")) == (1, 0)


def test_tables_take_log_probabilities_and_lengths():
    table = {"label": [0, 2], "lp_0": LOGS[:, 0], "lp_1": LOGS[:, 1], "lp_2": LOGS[:, 2], "bytes": [3, 4]}
    assert logloss.evaluate_table(table, log_proba=True, length="bytes").log_loss == close(-PICKED.sum() / 7)
    with pytest.raises(InputError, match="Leave out shift="):
        logloss.evaluate_table(table, log_proba=True, shift=True)


def test_dask_shifts_within_each_text(texts):
    da = pytest.importorskip("dask.array")
    right = logloss.evaluate(texts.labels, texts.logits, **texts.options)
    shifted = logloss.evaluate(texts.labels, da.from_array(texts.logits, 3), **texts.options)
    picked = logloss.evaluate(None, da.from_array(-texts.losses, 3), log_proba=True, mask=np.isfinite(texts.losses))
    for summary in (shifted, picked):
        assert (summary.log_loss, summary.stderr) == close((right.log_loss, right.stderr), 1e-10)
    with pytest.raises(InputError, match="first axis"):
        logloss.log_loss(texts.labels[0], da.from_array(texts.logits[0], 3), **texts.options)


@pytest.mark.parametrize("seed", range(30))
def test_any_mix_of_options_equals_the_rows_picked_out_by_hand(seed):
    rng = np.random.default_rng(seed)
    shape, classes = tuple(rng.integers(2, 5, rng.integers(2, 4)).tolist()), 5
    truth, logits = rng.integers(classes, size=shape), rng.normal(size=(*shape, classes))
    axis, shift = rng.integers(1, len(shape) + 1), bool(seed % 2)

    def drawn(low, high):
        return rng.integers(low, high, [size if rng.random() < 0.6 else 1 for size in shape])

    per_row = {"sample_weight": drawn(1, 9) / 4, "count": drawn(1, 3), "mask": rng.random(shape) < 0.8}
    per_row |= {"by": drawn(0, 2), "length": rng.integers(0, 5, shape)}
    per_row["mask"][..., -1] = per_row["length"][..., -1] = 1
    whole = {name: np.broadcast_to(given, shape) for name, given in per_row.items()}
    kept = per_row["mask"] & (np.arange(shape[-1]) >= shift)
    flat = {name: given[kept] for name, given in whole.items()}
    values = np.roll(logits, int(shift), -2)[kept]
    text, rows, counted = np.indices(shape)[0][kept], np.arange(kept.sum()), flat
    if per_row["count"][0].size == 1:  # Whole texts are repeated, and each copy is a cluster.
        whole["count"] = np.broadcast_to(per_row["count"].ravel(), shape[:1])
        rows = np.append(rows, again := np.flatnonzero(flat["count"] == 2))
        text = np.append(text, text[again] + shape[0])
        counted = {name: given[rows] for name, given in flat.items() if name != "count"}
    right = logloss.evaluate(truth[kept][rows], values[rows], logits=True, cluster=text, **counted)
    weights = flat["sample_weight"] * flat["count"]
    by_hand = weights @ -log_softmax(values, 1)[np.arange(len(values)), truth[kept]] / (weights @ flat["length"])
    options, moved = {"logits": True, "axis": axis, "shift": shift}, np.moveaxis(logits, -1, axis)
    tally = logloss.Tally(**options)
    for item in np.s_[:1, 1:]:
        tally.update(truth[item], moved[item], **{name: given[item] for name, given in whole.items()})
    for summary in (logloss.evaluate(truth, moved, **options, **per_row), tally.summary()):
        assert (summary.log_loss, summary.rows, summary.stderr) == close((by_hand, right.rows, right.stderr), 1e-9)
        assert {key: group.log_loss for key, group in summary.groups.items()} == close(
            {key: group.log_loss for key, group in right.groups.items()}
        )
