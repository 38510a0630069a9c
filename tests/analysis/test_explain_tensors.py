"""The causes that come with sequences and with options, each from a number that PyTorch or plain NumPy made."""

import json
import math
import random

import numpy as np
import pandas as pd
import pytest
import scipy.special
from oracle import close, sound

import logloss
from logloss import backends, explain
from logloss.explanation.calls import call_for
from logloss.explanation.causes import causes_for
from logloss.explanation.recipes import together
from logloss.explanation.replay import Replay
from logloss.explanation.subject import Arguments, Subject

torch = pytest.importorskip("torch")
F = torch.nn.functional
LM = {"logits": True, "shift": True, "ignore": -100}


@pytest.fixture(autouse=True)
def _portable():
    """These tests meet so many forms of input that compiling a kernel for each would take minutes."""
    with backends.use("portable"):
        yield


def texts(batch=7, length=24, vocabulary=40, seed=0, lead=4.0):
    """Tokens padded with the last id, the mask, and the logits of a model that often knows the next token."""
    generator = torch.Generator().manual_seed(seed)
    mask = torch.arange(length) < torch.randint(length // 3, length + 1, (batch, 1), generator=generator)
    tokens = torch.randint(0, vocabulary, (batch, length), generator=generator)
    logits = torch.randn(batch, length, vocabulary, dtype=torch.float64, generator=generator)
    logits[:, :-1].scatter_add_(2, tokens[:, 1:, None], torch.full((batch, length - 1, 1), lead).double())
    return tokens.masked_fill(~mask, vocabulary - 1), mask, logits


TOKENS, MASK, LOGITS = texts()
LABELS, KEPT = TOKENS.masked_fill(~MASK, -100), MASK[:, 1:]


def entropy(logits=LOGITS[:, :-1], labels=LABELS[:, 1:], **options):
    return F.cross_entropy(logits.transpose(1, 2), labels, **options)


def in_batches(size, dtype=torch.float64):
    return torch.stack(
        [entropy(LOGITS[s : s + size, :-1].to(dtype), LABELS[s : s + size, 1:]) for s in range(0, 7, size)]
    )


def check(causes, expected, y_true, y_proba, rel=1e-11, **options):
    match = explain(y_true, y_proba, expected=expected, **options).matches[0]
    assert set(match.causes) == set(causes.split())
    names = {"logloss": logloss, "np": np, "scipy": scipy, "y_true": y_true, "y_proba": y_proba, **options}
    assert eval(match.call, names) == close(match.value, rel), match.call
    return match


MISTAKES = [
    ("perplexity", lambda: entropy().exp()),
    ("deviance", lambda: 2 * entropy()),
    ("sequence_means", lambda: in_batches(1).mean()),
    ("sequence_means", lambda: in_batches(1).exp().mean()),
    ("sequence_means perplexity", lambda: in_batches(1).mean().exp()),
    ("batch_means", lambda: in_batches(2).mean()),
    ("batch_means", lambda: in_batches(3).repeat_interleave(torch.tensor([3, 3, 1])).mean()),
    ("batch_means", lambda: in_batches(4).exp().mean()),
    ("shift", lambda: entropy(LOGITS, LABELS)),
    ("shift", lambda: entropy(LOGITS[:, :-2], LABELS[:, 2:])),
    ("shift perplexity", lambda: entropy(LOGITS, LABELS).exp()),
    ("ignored_scored", lambda: entropy(labels=TOKENS[:, 1:])),
    ("ignored_in_divisor", lambda: entropy(reduction="none").mean()),
    ("ignored_in_divisor", lambda: entropy(reduction="sum") / LABELS.numel()),
    ("other_divisor", lambda: entropy(reduction="sum") / 83),
    ("other_divisor base_2", lambda: entropy(reduction="sum") / 431 / math.log(2)),
    ("other_divisor perplexity", lambda: (entropy(reduction="sum") / 61).exp()),
    ("label_smoothing", lambda: entropy(label_smoothing=0.1)),
    ("label_smoothing", lambda: entropy(label_smoothing=0.15)),
    ("half_precision", lambda: entropy(LOGITS[:, :-1].bfloat16().double())),
    ("half_precision", lambda: entropy(LOGITS[:, :-1].half().double())),
    ("half_precision", lambda: entropy(LOGITS[:, :-1].bfloat16())),
]


@pytest.mark.parametrize(("causes", "other"), MISTAKES)
@pytest.mark.parametrize("padding", ["ignore", "mask"])
def test_mistakes_with_a_language_model(causes, other, padding):
    if padding == "ignore":
        check(causes, other(), LABELS, LOGITS, **LM)
    else:
        check(causes, other(), TOKENS, LOGITS, logits=True, shift=True, mask=MASK)


def test_our_own_missed_shift():
    match = check("shift", entropy(), LABELS, LOGITS, logits=True, ignore=-100)
    assert match.fix == "shift=True"
    check("shift", entropy(LOGITS[:, 1:], LABELS[:, :-1]), LABELS, LOGITS, logits=True, ignore=-100)


@pytest.mark.parametrize("size", [2, 3, 5])
def test_all_of_a_float32s_digits_are_enough(size):
    check("batch_means", in_batches(size, torch.float32).mean().item(), LABELS, LOGITS.float(), **LM)


def test_batches_of_plain_rows_with_padding_in_float32():
    labels, logits = LABELS[:, 1:].reshape(-1), LOGITS[:, :-1].reshape(-1, 40).float()
    means = torch.stack([F.cross_entropy(z, y) for z, y in zip(logits.split(37), labels.split(37), strict=True)])
    check("batch_means", means.mean().item(), labels, logits, logits=True, ignore=-100)


def test_a_number_that_is_exactly_a_bfloat16():
    other = entropy(LOGITS.bfloat16(), LABELS).item()
    check("half_precision", other, LABELS, LOGITS, logits=True, ignore=-100)
    assert "half_precision fits it" in explain(LABELS, LOGITS, expected=0.875, **LM).verdict


def test_numbers_from_other_rows_are_rarely_explained():
    others = [entropy(texts(seed=seed)[2][:, :-1] / 9 + LOGITS[:, :-1]).float() for seed in range(1, 31)]
    explained = [explain(LABELS, LOGITS.float(), expected=other, **LM) for other in others]
    assert sum(bool(found.matches) for found in explained) <= 1


def test_the_other_axis():
    tokens, _, logits = texts(3, 9, 9)
    match = check("class_axis", F.cross_entropy(logits, tokens), tokens, logits, logits=True, axis=-1)
    assert match.fix == "axis=1"


def test_numbers_from_a_click_model():
    y, p = sound(2000)
    losses = -np.log(np.where(y, p, 1 - p))
    baseline = scipy.special.entr([y.mean(), 1 - y.mean()]).sum()
    check("normalized_entropy", losses.mean() / baseline, y, p)
    check("skill", 1 - losses.mean() / baseline, y, p)
    check("deviance sum", 2 * losses.sum(), y, p)
    corrected = p / (p + (1 - p) / 0.05)
    for values in (p, np.column_stack([1 - p, p])):
        check("downsampling", -np.log(np.where(y, corrected, 1 - corrected)).mean(), y, values)
    check("downsampling", losses.mean(), y, corrected)
    check("downsampling", np.average(losses, weights=np.where(y, 1, 10)), y, p)
    smooth = 0.9 * y + 0.05
    check("label_smoothing", -(smooth * np.log(p) + (1 - smooth) * np.log1p(-p)).mean(), y, p)
    check("unweighted", losses.mean(), y, p, class_weight=[1, 3])
    check("weights_over_n", (losses * np.where(y, 3, 1)).mean(), y, p, class_weight=[1, 3])
    trials = np.random.default_rng(0).integers(1, 50, 2000)
    clicks = np.random.default_rng(1).binomial(trials, p)
    sums = -clicks * np.log(p) - (trials - clicks) * np.log1p(-p)
    check("unweighted", (sums / trials).mean(), clicks, p, trials=trials)
    check("weights_over_n", sums.mean(), clicks, p, trials=trials)
    check("unweighted", losses.mean(), y, p, count=trials)
    table = pd.DataFrame({"clicks": clicks, "shown": trials, "p": p})
    found = logloss.explain_table(table, truth="clicks", trials="shown", expected=(sums / trials).mean())
    assert found.matches[0].causes == ("unweighted",)


def test_log_probabilities_from_an_api(tmp_path):
    each = entropy(reduction="none")
    lines = [json.dumps({"logprobs": [None, *(-each[text][KEPT[text]]).tolist()]}) for text in range(7)]
    (tmp_path / "p.jsonl").write_text("\n".join(lines))
    found = logloss.explain_table(tmp_path / "p.jsonl", loglik="logprobs", expected=in_batches(1).exp().mean())
    assert found.matches[0].causes == ("sequence_means",)
    check("sequence_means", in_batches(1).mean(), None, -each, log_proba=True, mask=KEPT)


def settings():
    generator, (y, p), (labels, proba) = np.random.default_rng(0), sound(41), sound(41, 3)
    tokens, mask, logits = (tensor.numpy() for tensor in texts(5, 6, 4, lead=1.0))
    whole, real, padded = generator.integers(0, 5, 41), generator.uniform(0.1, 2, 41), np.where(mask, tokens, -100)
    binary, both = tokens % 2, np.column_stack([1 - p, p])
    return {
        "shift": (padded, logits, {**LM, "sample_weight": real[:5]}),
        "mask": (tokens, scipy.special.softmax(logits, -1), {"mask": mask, "sample_weight": real[:30].reshape(5, 6)}),
        "axis": (padded, logits.transpose(0, 2, 1), {"logits": True, "ignore": -100, "class_weight": [1, 2, 3, 4]}),
        "images": (tokens.reshape(5, 2, 3), logits.reshape(5, 4, 2, 3), {"logits": True, "ignore": 3}),
        "one-hot": (np.eye(4)[tokens], logits, {"logits": True, "mask": mask, "shift": True}),
        "one column": (binary, logits[..., :1], {"logits": True, "mask": mask, "shift": True}),
        "log_proba": (tokens, scipy.special.log_softmax(logits, -1), {"log_proba": True, "mask": mask}),
        "one log": (y, np.log(p), {"log_proba": True}),
        "no truth": (None, -np.abs(logits[..., 0]), {"log_proba": True, "mask": mask}),
        "length": (padded, logits, {**LM, "length": whole[:5] + 3}),
        "count": (labels, proba, {"count": whole, "sample_weight": real}),
        "trials": (generator.binomial(whole, p), p, {"trials": whole, "sample_weight": real}),
        "weighted trials": (generator.binomial(whole, p), both, {"trials": whole, "class_weight": [1, 4]}),
        "class_weight": (np.array(["no", "yes"])[y], both, {"class_weight": {"yes": 4}}),
        "soft": (0.8 * np.eye(3)[labels] + 0.2 / 3, proba, {"class_weight": [1, 2, 3]}),
        "entries": (np.where(mask, binary, -1), logits[..., 0], {"logits": True, "multilabel": True, "ignore": -1}),
    }


@pytest.mark.parametrize("setting", settings())
def test_every_call_gives_its_recipes_number(setting):
    y_true, y_proba, options = settings()[setting]
    names = {"logloss": logloss, "np": np, "scipy": scipy, "y_true": y_true, "y_proba": y_proba, **options}
    summary = logloss.evaluate(y_true, y_proba, **options)
    assert explain(y_true, y_proba, expected=summary.log_loss, **options).matches[0].causes == ()
    held = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("logloss.explanation.explanation.explain_rows", lambda subject, *_: held.append(subject))
        explain(y_true, y_proba, **options)
    replay, width = Replay(held[0], summary.baseline), max(held[0].predictions.width, 2)
    costs = None if y_true is None or "multilabel" in options else np.eye(width)
    causes = list(causes_for(held[0], costs, summary.log_loss, summary.baseline))
    few = list({(cause.code, "".join(filter(str.isalpha, cause.sentence))): cause for cause in causes}.values())
    usual = [cause for cause in few if not cause.unusual]
    pairs = [random.Random(seed).sample(usual, 2) for seed in range(400)]
    followed, wrong = 0, []
    for recipe in filter(None, [*map(together, few), *(together(*pair) for pair in pairs)]):
        if math.isfinite(value := replay.value(recipe)):
            followed, call = followed + 1, call_for(recipe, replay.subject_of(recipe))
            try:
                got = eval(call, names)
            except Exception as error:
                got = error
            if got != close(value, 1e-6 if recipe.like else 1e-9):
                wrong.append(f"{call} -> {got!s:.80} not {value}")
    assert not wrong, "\n".join([str(len(wrong)), *wrong[:3]])
    assert followed > 20


@pytest.mark.parametrize("scale", ["logits", "log_proba", None])
def test_estimates_for_a_large_vocabulary_are_within_their_slack(scale, monkeypatch):
    monkeypatch.setattr("logloss.explanation.estimates._LEAST_VALUES", 0)
    tokens, mask, logits = texts(3, 10, 1500, lead=2.0)
    logits = (3 * logits).log_softmax(-1)
    values = {"logits": logits + 5, "log_proba": logits, None: logits.exp()}[scale].float()
    subject = Subject.of(Arguments(tokens, values, {"mask": mask}), {"shift": True} | ({scale: True} if scale else {}))
    replay, estimated = Replay(subject, 5.0), 0
    causes = [cause for cause in causes_for(subject, None, 3.0, 5.0) if cause.code != "batch_means"]
    hard = next(cause for cause in causes if cause.code == "hard_labels")
    for recipe in filter(None, [*map(together, causes), *(together(hard, cause) for cause in causes)]):
        value, slack = replay.estimate(recipe)
        if slack > 0 and math.isfinite(exact := replay.value(recipe)):
            estimated += 1
            assert abs(exact - value) <= slack, recipe
    assert estimated > 50


def test_causes_in_a_large_vocabulary():
    tokens, mask, logits = texts(2, 20, 40_000, lead=11.0)
    labels, logits = tokens.masked_fill(~mask, -100), logits.float()
    check("label_smoothing", entropy(logits[:, :-1], labels[:, 1:], label_smoothing=0.1), labels, logits, 1e-9, **LM)
    check("double_softmax", entropy(logits[:, :-1].softmax(-1), labels[:, 1:]), labels, logits, 1e-6, **LM)


def codes(*arguments, **options):
    return {note.code for note in logloss.evaluate(*arguments, **options).notes}


@pytest.mark.parametrize(
    ("vocabulary", "dtype"), [(40, torch.float64), (50_000, torch.float32), (50_000, torch.bfloat16)]
)
def test_a_missed_shift_is_noticed(vocabulary, dtype):
    tokens, mask, logits = texts(3, 30, vocabulary, lead=math.log(vocabulary))
    labels, logits = tokens.masked_fill(~mask, -100), logits.to(dtype)
    assert "unshifted" in codes(labels, logits, logits=True, ignore=-100)
    assert "unshifted" in codes(labels.reshape(-1), logits.reshape(90, -1), logits=True, ignore=-100)
    assert "unshifted" in codes(labels[:, 1:], logits[:, :-1], **LM)
    assert "unshifted" not in codes(labels, logits, **LM)
    tally = logloss.Tally(logits=True, ignore=-100).update(labels[:1], logits[:1]).update(labels[1:], logits[1:])
    assert "unshifted" in {note.code for note in tally.summary().notes}


def test_a_missed_shift_is_not_called_a_swap():
    tokens = (torch.arange(60) % 5).reshape(3, 20)
    logits = 4.0 * F.one_hot((tokens + 1) % 5) + texts(3, 20, 5, lead=0.0)[2]
    assert codes(tokens, logits, logits=True) & {"unshifted", "swapped_columns"} == {"unshifted"}
    found = explain(tokens, logits, logits=True, expected=entropy(logits[:, :-1], tokens[:, 1:]))
    assert [match.causes for match in found.matches] == [("shift",)]


def test_the_steps_name_tokens_by_text_and_position():
    steps = {step.title: step for step in explain(LABELS, LOGITS, **LM).steps}
    assert f"{LABELS.numel() - KEPT.sum()} are left out" in steps["Rows"].text
    assert steps["Loss of each row"].rows[0][:2] == ("0, 1", str(TOKENS[0, 1].item()))
