"""Every form of input against arithmetic of 60 digits, on both back ends."""

import math

import numpy as np
import pytest
from oracle import exact, exact_row, sound

from logloss import evaluate, log_loss, row_losses

pytestmark = pytest.mark.usefixtures("backend")

ROWS = 83  # This is several whole vectors and a part of one.


def close(value, logits=False):
    return pytest.approx(value, rel=1e-14 if logits else 1e-15, abs=0)


def case(form, scale, width, sure):
    """With `sure`, the truth is the likeliest class and the loss is tiny."""
    random = np.random.default_rng(width)
    yes_no = form in ("binary", "soft", "multilabel", "soft multilabel")
    shape = (ROWS,) if form in ("binary", "soft") else (ROWS, width)
    logits = random.normal(size=shape) * 4
    if yes_no:
        truth = random.random(shape) if "soft" in form else random.integers(2, size=shape)
        if sure:
            truth, logits = truth * 1e-14 * ("soft" in form), logits / 4 - 30
        chances = 1 / (1 + np.exp(-logits))
    else:
        labels = np.resize(np.arange(width), ROWS)
        logits[np.arange(ROWS), labels] += 45 * sure
        truth = labels if form == "labelled" else np.eye(width)[labels] if sure else random.dirichlet([1] * width, ROWS)
        chances = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    values = {"probabilities": chances, "logits": logits, "scores": chances * 37.3}[scale]
    return truth, values, {"logits": scale == "logits", "renormalize": scale == "scores", "multilabel": "multi" in form}


CASES = [
    *((form, scale, 1) for form in ("binary", "soft") for scale in ("probabilities", "logits")),
    *((form, scale, 3) for form in ("multilabel", "soft multilabel") for scale in ("probabilities", "logits")),
    *((form, scale, 5) for form in ("labelled", "matrix") for scale in ("probabilities", "logits", "scores")),
    ("multilabel", "probabilities", 203),
    *((form, scale, 203) for form in ("labelled", "matrix") for scale in ("probabilities", "logits", "scores")),
]


@pytest.mark.parametrize(("form", "scale", "width"), CASES)
def test_each_form(form, scale, width):
    for sure in (False, True):
        truth, values, options = case(form, scale, width, sure)
        rows = [exact_row(y, row, **options) for y, row in zip(truth, values, strict=True)]
        weights, logits = np.random.default_rng(0).random(ROWS), options["logits"]
        assert log_loss(truth, values, **options) == close(float(sum(rows) / ROWS), logits)
        assert row_losses(truth, values, **options).tolist() == close(list(map(float, rows)), logits)
        weighted = float(sum(row * w for row, w in zip(rows, weights.tolist(), strict=True)) / math.fsum(weights))
        assert log_loss(truth, values, sample_weight=weights, **options) == close(weighted, logits)


@pytest.mark.parametrize(("form", "scale", "width"), [c for c in CASES if c[2] < 100])
def test_each_form_clipped(form, scale, width):
    truth, values, options = case(form, scale, width, sure=False)
    assert log_loss(truth, values, eps=0.05, **options) == close(exact(truth, values, eps=0.05, **options), True)


def test_the_logarithm_over_its_whole_range():
    random = np.random.default_rng(0)
    chances = np.concatenate(
        [10 ** random.uniform(-323, 0, 1500), random.uniform(0.25, 1, 1500), [5e-324, 0.5, 2**-0.5]]
    )
    for truth in (0, 1):
        losses = row_losses(np.full(len(chances), truth), chances, eps=0)
        assert losses.tolist() == pytest.approx([float(exact_row(truth, p, eps=0)) for p in chances], rel=4e-16, abs=0)


@pytest.mark.parametrize("chance", [3e-16, 1.1e-15, 1e-12, 1e-7, 0.1, 0.3, 1 / 3, 0.499, 0.7, 1 - 1e-9])
def test_rounding_does_not_build_up_over_equal_rows(chance):
    rows = 1_000_003
    for truth in (0.0, 1.0, 0.3):
        truths, chances, expected = np.full(rows, truth), np.full(rows, chance), close(float(exact_row(truth, chance)))
        assert log_loss(truths, chances) == expected
        assert log_loss(truths, chances, sample_weight=np.full(rows, 0.1)) == expected
        assert evaluate(truths, chances).log_loss == expected


@pytest.mark.parametrize("offset", [0, -50, -800, 300, 639, 700, 1500, 1e5, -1e9, 1e15])
def test_logits_of_any_size(offset):
    gaps = np.array([[0.1, -3.3, 2.7], [0.3, -200.7, -300.1], [-900.2, 0.4, 5.1], [0.7, -590.3, -600.9]])
    logits = gaps + offset
    expected = [float(exact_row(0, row, logits=True)) for row in logits]
    assert row_losses([0] * 4, logits, logits=True).tolist() == close(expected, True)


def test_a_large_vocabulary_of_equal_logits():
    logits = np.full((2, 50_000), -20.3)
    logits[:, 7] = 9.9
    assert log_loss([7, 7], logits, logits=True) == close(float(exact_row(7, logits[0], logits=True)), True)


def test_infinite_logits_take_their_limit():
    inf = math.inf
    assert row_losses([1, 0, 1, 0], [inf, -inf, -inf, inf], logits=True).tolist() == [0, 0, inf, inf]
    rows = [[inf, 0, 1], [inf, 0, 1], [inf, inf, 0], [-inf, 0, 0], [-inf, 0, 0], [1e308, -1e308, 0]]
    expected = [0, inf, math.log(2), inf, math.log(2), 1e308]
    assert row_losses([0, 1, 0, 0, 1, 2], rows, logits=True).tolist() == close(expected, True)
    assert log_loss([[0, 0.5, 0.5]], [[-inf, 1, 1]], logits=True) == close(math.log(2), True)


def test_clip():
    assert log_loss([1, 0], [0.0, 1.0]) == close(52 * math.log(2))
    assert log_loss([1, 0], [1.0, 0.0]) == close(2.0**-52)
    assert log_loss([1, 0], [1.0, 0.0], eps=0) == 0
    assert log_loss([1, 0], [0.0, 0.5], eps=0) == math.inf
    assert log_loss([1, 0], [-1e-7, 1 + 1e-7], eps=1e-3) == close(-math.log(1e-3))
    assert log_loss([1, 0], np.float32([0, 1]), eps="auto") == close(23 * math.log(2))
    assert log_loss([1, 0], np.float16([0, 1]), eps="auto") == close(10 * math.log(2))
    assert log_loss([1] * 99 + [0], [1e-200] * 100, eps=0) == close(0.99 * 200 * math.log(10))


def test_a_row_without_weight_adds_nothing_even_if_infinite():
    assert log_loss([1, 0], [0.0, 0.5], eps=0, sample_weight=[0, 2]) == close(math.log(2))


def test_negative_weights_subtract():
    assert log_loss([1, 0], [0.5, 0.75], sample_weight=[3, -1], normalize=False) == close(math.log(2))


@pytest.mark.parametrize("classes", [None, 3, 200])
def test_equal_values_give_equal_bits_in_any_type_and_layout(classes):
    truth, proba = sound(70_001 if classes != 200 else 3_001, classes)
    half = proba.astype(np.float16)
    wide, expected = half.astype(np.float64), log_loss(truth, half.astype(np.float64))
    frozen = wide.copy()
    frozen.flags.writeable = False
    for same in (
        half,
        half.astype(np.float32),
        wide.astype(">f8"),
        np.asfortranarray(wide),
        wide.repeat(2, 0)[::2],
        frozen,
    ):
        assert log_loss(truth, same) == close(expected)
        assert np.array_equal(row_losses(truth, same), row_losses(truth, wide))
    for kind in (np.uint8, np.float32):
        assert log_loss(truth.astype(kind), wide) == expected
