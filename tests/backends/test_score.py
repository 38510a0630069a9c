"""`Backend.score` on each back end, library and device: the same losses, and the same first invalid row."""

import contextlib
import math
from types import SimpleNamespace

import array_api_strict
import numpy as np
import pytest
from oracle import exact_row

from logloss import backends
from logloss.backends import devices
from logloss.backends.interface import InvalidRow

ROWS = 300  # This is a whole span of the compiled loop and a part of one.
KINDS = [
    *(("binary", scale, soft, 1) for scale in ("probabilities", "logits", "log_proba") for soft in (False, True)),
    ("multilabel", "probabilities", False, 3),
    ("multilabel", "logits", True, 3),
    ("multilabel", "log_proba", False, 3),
    *(
        (form, scale, False, 9)
        for form in ("labelled", "distribution")
        for scale in ("probabilities", "scores", "logits", "log_proba")
    ),
    ("labelled", "logits", False, 200),
    ("labelled", "log_proba", False, 200),
]
FLOAT32_PLACES = ("no_float64", "no_x64", "jax")


@pytest.fixture(params=["compiled", "portable", "device1", "device2", "torch", "jax_x64", *FLOAT32_PLACES])
def place(request):
    """Where rows are scored, and a function that moves an array there."""
    name = request.param
    with contextlib.ExitStack() as stack:
        stack.enter_context(backends.use("portable" if name == "portable" else "compiled"))
        if name in ("compiled", "portable"):
            move = np.asarray
        elif name == "torch":
            move = pytest.importorskip("torch").tensor
        elif name.startswith("jax"):
            jax = pytest.importorskip("jax")
            stack.enter_context(jax.enable_x64(name == "jax_x64"))
            move = jax.numpy.asarray
        else:

            def move(array):
                return array_api_strict.asarray(array, device=array_api_strict.Device(name))

        yield SimpleNamespace(move=move, float32=name in FLOAT32_PLACES, host=move is np.asarray)


def formula(form="labelled", scale="logits", soft=False, **options):
    defaults = {"eps": 0.0 if scale.startswith("log") else 2.0**-52, "slack": 0.02, "ignore": None}
    return SimpleNamespace(form=form, scale=scale, soft=soft, **(defaults | options))


def draw(form, scale, soft, width, rows=ROWS):
    """Arrays that every device can hold."""
    random = np.random.default_rng(width)
    logits = random.normal(size=(rows,) if form == "binary" else (rows, width)) * 4
    if form in ("binary", "multilabel"):
        truth, chances = random.random(logits.shape), 1 / (1 + np.exp(-logits))
        truth = truth if soft else truth.round().astype(np.int32)
    else:
        chances = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
        labels = np.where(np.arange(rows) % 2, logits.argmax(axis=1), np.arange(rows) % width).astype(np.int32)
        truth = labels if form == "labelled" else random.dirichlet([1] * width, rows)
    values = {"probabilities": chances, "logits": logits, "scores": chances * 37.3, "log_proba": np.log(chances)}[scale]
    return truth.astype(np.float32) if truth.dtype == float else truth, values.astype(np.float32)


def each_loss(rules, truth, values, weights=None):
    losses, clipped = np.empty(values.shape[0]), np.empty(values.shape[0], bool)
    return backends.current().score(rules, truth, values, weights, losses, clipped), losses, clipped


def close(expected, place, scale="logits"):
    return pytest.approx(expected, rel=1e-6 if place.float32 else 1e-14 if scale.startswith("log") else 1e-15, abs=0)


@pytest.mark.parametrize(("form", "scale", "soft", "width"), KINDS)
def test_losses_weights_and_ignored_rows(place, form, scale, soft, width):
    truth, values = draw(form, scale, soft, width)
    options = {"logits": scale == "logits", "renormalize": scale == "scores", "multilabel": form == "multilabel"}
    checked = np.arange(40, ROWS, 13)
    expected = [float(exact_row(truth[row], values[row], log_proba=scale == "log_proba", **options)) for row in checked]
    weights = np.random.default_rng(0).random(ROWS)
    truth[:40], values[:40], weights[:40] = -100, np.nan, np.nan
    rules = formula(form, scale, soft, ignore=-100.0)

    totals, losses, clipped = each_loss(rules, place.move(truth), place.move(values), weights)
    assert losses[checked].tolist() == close(expected, place, scale)
    assert np.isnan(losses[:40]).all()
    assert not clipped[:40].any()
    assert totals.rows == ROWS - 40
    sums = math.fsum(weights[40:] * losses[40:]), math.fsum(weights[40:])
    assert (totals.loss, totals.weight) == pytest.approx(sums, rel=1e-15, abs=0)
    gap = abs(values[40:].sum(axis=1, dtype=float) - 1).max() if width == 9 and scale == "probabilities" else 0
    if width >= 9 and scale == "log_proba":
        gap = np.exp(values[40:], dtype=float).sum(axis=1).max() - 1
    assert totals.gap == pytest.approx(gap, abs=1e-6 if place.float32 else 2e-15)

    plain = backends.current().score(rules, truth, place.move(values), None)  # The truth is on the host here.
    assert (plain.loss, plain.weight) == pytest.approx((math.fsum(losses[40:]), ROWS - 40), rel=1e-15, abs=0)


@pytest.mark.parametrize(("form", "scale", "soft", "width"), KINDS)
def test_the_first_invalid_row(place, form, scale, soft, width):
    bad_values = {"probabilities": [np.nan, -0.001, 1.001, np.inf], "scores": [np.nan, -1, np.inf], "logits": [np.nan]}
    bad_values["log_proba"] = [np.nan, 0.001, np.inf]
    bad_truths = [np.nan, -1, max(width, 2), *([0.5] if form != "distribution" and not soft else [])]
    faults = [*((0, bad) for bad in bad_truths), *((1, bad) for bad in bad_values[scale]), (2, np.inf), (2, np.nan)]
    for row, (which, bad) in zip([0, 255, 256, 299, 17, 130, 288, 5, 64, 200], faults, strict=False):
        arrays = [array.astype(np.float32) for array in (*draw(form, scale, soft, width), np.ones(ROWS))]
        arrays[which].reshape(ROWS, -1)[[row, ROWS - 1], -1] = bad
        with pytest.raises(InvalidRow) as caught:
            backends.current().score(formula(form, scale, soft), *map(place.move, arrays))
        assert caught.value.row == row


@pytest.mark.parametrize("width", [6, 8, 9, 17, 191])
def test_a_bare_sum_of_soft_rows(backend, width):
    """With no weights and no row's own loss, the compiled loop reads the cells straight through."""
    truth, values = (array.astype(float) for array in draw("distribution", "probabilities", False, width))
    rules, truth[3] = formula("distribution", "probabilities"), np.arange(width) == 2
    totals, losses, _ = each_loss(rules, truth, values)
    bare = backend.score(rules, truth, values, None)
    assert (bare.loss, bare.rows) == (pytest.approx(math.fsum(losses), rel=4e-16, abs=0), ROWS)
    assert bare.gap == pytest.approx(totals.gap, abs=1e-15)
    for which, bad in [(0, 1 + 2e-16), (0, 0.9), (0, np.nan), (1, 1 + 2e-6), (1, np.nan), (1, 0.9)]:
        arrays = [truth.copy(), values.copy()]
        arrays[which][21] = np.where(np.arange(width) == width - 1, bad, 0)
        with pytest.raises(InvalidRow) as caught:
            backend.score(rules, *arrays, None)
        assert caught.value.row == 21


@pytest.mark.parametrize("width", [255, 256, 257, 1024, 1031])
def test_a_label_anywhere_in_a_wide_row(backend, width):
    logits = np.random.default_rng(width).normal(size=(width, width)) + 40 * np.eye(width)
    others = np.exp(logits.astype(np.longdouble), where=~np.eye(width, dtype=bool), out=np.zeros(logits.shape, "g"))
    expected = np.log1p(others.sum(axis=1) / np.exp(logits.diagonal())).astype(float)
    assert each_loss(formula(), np.arange(width), logits)[1] == pytest.approx(expected, rel=4e-15, abs=0)


def test_the_exponential_over_its_whole_range(backend):
    logits = np.concatenate([np.random.default_rng(0).uniform(-708, 0, 2000), -np.arange(64) * math.log(2) / 16])
    losses = each_loss(formula("binary"), np.zeros(len(logits)), logits)[1]
    assert losses == pytest.approx([float(exact_row(0, x, logits=True)) for x in logits], rel=2e-15, abs=0)


def test_soft_truth_over_the_whole_range_of_odds(backend):
    random = np.random.default_rng(0)
    chances = np.concatenate([10 ** random.uniform(-15, 0, 600), random.random(600), [0.5, 1 / 3, 0.25]])
    truth = random.random(len(chances)) ** 0.2
    losses = each_loss(formula("binary", "probabilities", soft=True), truth, chances)[1]
    assert losses == pytest.approx(
        [float(exact_row(*row)) for row in zip(truth, chances, strict=True)], rel=7e-16, abs=0
    )


def test_rows_are_counted_across_chunks(backend):
    truth, values = draw("binary", "logits", False, 1, rows=50_000)
    values[[41_234, 49_000]] = np.nan
    with pytest.raises(InvalidRow) as caught:
        backend.score(formula("binary"), truth, values, None)
    assert caught.value.row == 41_234


@pytest.mark.parametrize("offset", [0, -5, -50, -800, 30, 63, 90, 700, 1e5, -1e7])
def test_logits_of_any_size(place, offset):
    gaps = [[0.1, -3.3, 2.7], [0.3, -30.7, -40.1], [-900.2, 0.4, 5.1], [-70.7, 9.3, -6.9], [0.4, -12.9, -15.5]]
    logits = (np.array(gaps) + offset).astype(np.float32)
    losses = each_loss(formula(), np.zeros(5, int), place.move(logits))[1]
    assert losses.tolist() == close([float(exact_row(0, row, logits=True)) for row in logits], place)


def test_a_large_vocabulary_of_equal_logits(place):
    logits = np.full((2, 128_256), -20.3, np.float32)
    logits[:, 7] = 9.9
    others = 128_255 * math.exp(float(logits[0, 0]) - float(logits[0, 7]))
    assert each_loss(formula(), np.array([7, 7]), place.move(logits))[1].tolist() == close(
        [math.log1p(others)] * 2, place
    )


def test_infinite_logits_take_their_limit(place):
    inf = math.inf
    logits = np.float32([[inf, 0, 1], [inf, 0, 1], [inf, inf, 0], [-inf, 0, 0], [-inf, 0, 0]])
    losses = each_loss(formula(), np.array([0, 1, 0, 0, 1]), place.move(logits))[1]
    assert losses.tolist() == close([0, inf, math.log(2), inf, math.log(2)], place)
    assert math.copysign(1, losses[0]) == 1


@pytest.mark.parametrize("truth", [0, 1, 0.25])
@pytest.mark.parametrize("eps", [0.0, 1e-7])
def test_one_column_of_log_probabilities(backend, truth, eps):
    values = -np.array([1e-300, 1e-17, 1e-9, 0.3465, 0.3466, 0.6931, 0.6932, 1.04, 5, 37, 40, 700, 1e5, 0, math.inf])
    rules = formula("binary", "log_proba", soft=truth == 0.25, eps=eps)
    _, losses, clipped = each_loss(rules, np.full(len(values), truth), values)
    expected = [float(exact_row(truth, value, eps=eps, log_proba=True)) for value in values]
    assert losses.tolist() == pytest.approx(expected, rel=4e-15, abs=0)
    assert clipped[-2:].tolist() == [bool(eps) and truth < 1, bool(eps) and truth > 0]


@pytest.mark.parametrize("form", ["labelled", "distribution"])
def test_log_probabilities_may_sum_to_less_than_one_but_not_to_more(place, form):
    inf, labels = math.inf, np.array([0, 1, 1, 2, 0])
    truth = labels if form == "labelled" else np.eye(3)[labels]
    values = np.float32([[-0.5, -inf, -3], [-9, -2, -inf], [-inf, 1e-7, -inf], [-inf] * 3, [-0.5, -0.5, -3]])
    totals, losses, _ = each_loss(formula(form, "log_proba"), truth[:4], place.move(values[:4]))
    assert losses.tolist() == [0.5, 2, 0, inf]
    assert totals.gap < 1e-6
    with pytest.raises(InvalidRow) as caught:
        each_loss(formula(form, "log_proba"), truth, place.move(values))
    assert caught.value.row == 4


def test_long_runs_of_padding(place):
    truth, logits = np.repeat([-100, 3, -100], [20, 2, 20]), np.zeros((42, 4096), np.float32)
    logits[truth < 0] = np.nan
    totals, losses, clipped = each_loss(formula(ignore=-100.0), truth, place.move(logits))
    assert (totals.rows, totals.loss) == (2, close(2 * math.log(4096), place))
    assert np.array_equal(np.isnan(losses), truth < 0)
    assert not clipped.any()


@pytest.mark.parametrize("eps", [0.05, 2.0**-52, 1e-300])
def test_the_clip(place, eps):
    values = place.move(np.float32([0, 1, 0.5]))
    _, losses, clipped = each_loss(formula("binary", "probabilities", eps=eps), np.ones(3), values)
    assert losses.tolist() == close([-math.log(eps), -math.log1p(-eps), math.log(2)], place, "probabilities")
    assert clipped.tolist() == [True, False, False]


def test_each_columns_part(place):
    truth, values = draw("distribution", "probabilities", False, 9)
    losses, clipped, parts = np.empty(ROWS), np.empty(ROWS, bool), np.empty((ROWS, 9))
    rules = formula("distribution", "probabilities")
    backends.current().score(rules, truth, place.move(values), None, losses, clipped, parts)
    assert parts == close(-truth.astype(float) * np.log(values.astype(float)), place, "probabilities")


def test_truth_and_weights_on_a_device_beside_values_on_the_host(place):
    totals = backends.current().score(
        formula("binary", "probabilities"),
        place.move(np.int32([1, 0])),
        np.full(2, 0.25),
        place.move(np.float32([1, 2])),
    )
    assert totals.loss == pytest.approx(-math.log(0.25) - 2 * math.log(0.75), rel=1e-15, abs=0)


def test_only_row_results_come_to_the_host(place, monkeypatch):
    sizes, to_host = [0], devices.to_host

    def watched(array):
        sizes.append(math.prod(array.shape) * devices.is_foreign(array))
        return to_host(array)

    monkeypatch.setattr(devices, "to_host", watched)
    each_loss(formula("distribution"), *map(place.move, draw("distribution", "logits", False, 9)))
    assert max(sizes) == (0 if place.host else ROWS)


def test_any_byte_but_zero_is_true(backend):
    truth = np.array([255, 0, 2], np.uint8).view(bool)
    losses = each_loss(formula("binary", "probabilities"), truth, np.full(3, 0.25))[1]
    assert losses.tolist() == pytest.approx(-np.log([0.25, 0.75, 0.25]), rel=1e-15, abs=0)
