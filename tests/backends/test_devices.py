"""Arrays on another device, and 16-bit floats, through the public functions.

No GPU is needed: array-api-strict has devices that refuse to mix, and arrays of PyTorch and JAX on the CPU are made to
take the path of those on a GPU.
"""

import math
import tracemalloc
import warnings
from functools import partial
from types import SimpleNamespace

import array_api_strict
import numpy as np
import pytest
from oracle import close, sound

import logloss
from logloss.backends import devices
from logloss.backends.halves import BFLOAT16
from logloss.data import containers
from logloss.data import devices as readers

SHAPE = (3, 12, 2100)  # This is too large to be brought over whole, and too wide for a finding to want a sample.


@pytest.fixture(params=["device1", "no_float64", "torch", "jax"])
def device(request, monkeypatch):
    """A function that moves an array to the device, and the sizes of all that came back."""
    name, moved, to_host = request.param, [], devices.to_host
    if name in ("torch", "jax"):
        library = pytest.importorskip(name)
        move = library.tensor if name == "torch" else library.numpy.asarray
        monkeypatch.setitem(containers._READERS, type(move([0.0])), partial(readers._read_foreign, epsilon=None))
    else:

        def move(array):
            return array_api_strict.asarray(array, device=array_api_strict.Device(name))

    def watched(array):
        moved.append(math.prod(array.shape) * devices.is_foreign(array))
        return to_host(array)

    monkeypatch.setattr(devices, "to_host", watched)
    return SimpleNamespace(move=move, moved=moved, rel=1e-6 if name in ("no_float64", "jax") else 1e-14)


def tokens():
    random = np.random.default_rng(0)
    logits = random.normal(size=SHAPE).astype(np.float32)
    truth = (logits + random.gumbel(size=SHAPE)).argmax(axis=-1).astype(np.int32)
    truth[1, 8:] = -100
    return truth, logits


def test_logits_are_scored_on_their_device(device):
    truth, logits = tokens()
    weights, options = np.float32([1, 2, 3]), {"logits": True, "ignore": -100}

    def figures(move):
        y, z, halved = move(truth)[:, 1:], move(logits)[:, :-1, :], move(logits / 2)[:, :-1, :]
        summary = logloss.evaluate(y, z, by=move(np.int32([5, 6, 5])), **options)
        return [
            logloss.log_loss(y, z, sample_weight=move(weights), **options),
            *logloss.row_losses(y, z, **options).ravel(),
            summary.groups[6].log_loss,
            *(model.log_loss for model in logloss.compare(y, {"a": z, "b": halved}, **options).models),
        ]

    assert figures(device.move) == close(figures(np.asarray), device.rel, nan_ok=True)
    assert 0 < sum(device.moved) < logits.size / 4


def test_functions_that_hold_rows(device):
    truth, logits = tokens()
    options = {"logits": True, "ignore": -100}

    def figures(move):
        y, z = move(truth), move(logits)
        return [
            logloss.Tally(**options).update(y, z).update(y, z).summary().log_loss,
            logloss.explain(y, z, **options).log_loss,
            logloss.calibration(y, z, **options).log_loss,
        ]

    assert figures(device.move) == close(figures(np.asarray), device.rel)


@pytest.mark.parametrize("device", ["device1", "no_float64", "torch"], indirect=True)  # JAX compiles each new shape.
@pytest.mark.parametrize("form", ["binary", "column", "multilabel", "one-hot"])
def test_every_form_of_truth(device, form):
    truth, proba = sound(70_000, None if form in ("binary", "column") else 3)
    truth = np.eye(3)[truth] if proba.ndim == 2 else truth
    truth, proba = truth.astype(np.float32), (proba[:, None] if form == "column" else proba).astype(np.float32)
    options = {"multilabel": form == "multilabel"}
    expected = logloss.log_loss(truth, proba, **options)
    assert logloss.log_loss(device.move(truth), device.move(proba), **options) == close(expected, device.rel)
    assert logloss.evaluate(truth, device.move(proba), **options).log_loss == close(expected, device.rel)


def test_a_bad_row_on_a_device_gets_the_same_message(device):
    truth, logits = tokens()
    logits[2, 7, 5], messages = np.nan, []
    for move in (np.asarray, device.move):
        with pytest.raises(logloss.InputError, match="NaN") as caught:
            logloss.log_loss(move(truth), move(logits), logits=True, ignore=-100)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_tensors_without_plain_values_are_refused():
    torch, jax = pytest.importorskip("torch"), pytest.importorskip("jax")
    dense = torch.full((2, 2), 0.5)
    with warnings.catch_warnings(action="ignore"):  # PyTorch calls some of these prototypes.
        cases = [
            ("to_dense", dense.to_sparse()),
            ("to_dense", dense.to_sparse_csr()),
            ("nested", torch.nested.nested_tensor([dense, dense[:1]])),
            ("nested", torch.nested.nested_tensor([dense, dense[:1]], layout=torch.jagged)),
            ("meta", dense.to("meta")),
        ]
    for words, tensor in cases:
        for arguments in (([0, 1], tensor), (tensor, dense)):
            with pytest.raises(logloss.InputError, match=words):
                logloss.log_loss(*arguments)
    with pytest.raises(logloss.InputError, match=r"outside jax\.jit"):
        jax.jit(lambda proba: logloss.log_loss([0, 1], proba))(np.full(2, 0.5))


@pytest.mark.parametrize("dtype", [BFLOAT16, np.dtype(np.float16)])
def test_every_16_bit_float_is_widened_exactly(backend, dtype):
    bits = np.tile(np.arange(2**16, dtype=np.uint16), 2)
    with np.errstate(invalid="ignore"):
        wide = ((bits.astype(np.uint32) << 16).view(np.float32) if dtype.names else bits.view(dtype)).astype(float)
    narrow, wide = bits[wide == wide].view(dtype), wide[wide == wide]
    truth = np.zeros(len(wide))
    assert np.array_equal(logloss.row_losses(truth, narrow, logits=True), logloss.row_losses(truth, wide, logits=True))
    with pytest.raises(logloss.InputError, match="NaN"):
        logloss.log_loss(np.zeros(len(bits)), bits.view(dtype), logits=True)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("library", ["torch", "jax"])
def test_16_bit_logits_are_read_in_place(library, dtype):
    module, (truth, logits) = pytest.importorskip(library), tokens()
    if library == "torch":
        narrow = module.tensor(logits, requires_grad=True).to(getattr(module, dtype))
        wide = narrow.detach().float().numpy()
    else:
        narrow = module.numpy.asarray(logits, dtype)
        wide = np.asarray(narrow).astype(np.float32)
    options = {"logits": True, "ignore": -100}
    shifted = [logloss.log_loss(truth[:, 1:], values[:, :-1], **options) for values in (narrow, wide)]
    assert shifted[0] == close(shifted[1], 1e-15)
    tracemalloc.start()
    loss = logloss.log_loss(truth, narrow, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert loss == close(logloss.log_loss(truth, wide, **options), 1e-15)
    assert peak < logits.size
