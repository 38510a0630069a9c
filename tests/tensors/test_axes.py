"""Values with many axes: where the classes lie, and what lines up with the rows."""

import re
import tracemalloc

import numpy as np
import pytest
from scipy.special import expit, log_softmax, softmax

import logloss
from logloss import InputError


def close(value, rel=1e-12):
    return pytest.approx(value, rel=rel, abs=0, nan_ok=True)


def images(shape, axis=1, seed=0):
    """Labels, logits, and each pixel's loss."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=shape)
    truth = (logits + rng.gumbel(size=shape)).argmax(axis)
    losses = -np.take_along_axis(log_softmax(logits, axis), np.expand_dims(truth, axis), axis).squeeze(axis)
    return truth, logits, losses


# These are small, many and tiny, and large enough to be read in place an image at a time.
SHAPES = [(2, 3, 4, 5), (3, 4, 7), (3000, 3, 3, 4), (3, 5, 70, 90), (2, 3, 4, 5, 6)]


@pytest.mark.parametrize("shape", SHAPES)
def test_classes_on_axis_one_are_found_on_every_scale_and_form_of_truth(shape):
    truth, logits, losses = images(shape)
    one_hot = np.moveaxis(np.eye(shape[1])[truth], -1, 1)
    for y in (truth, truth[:, None], one_hot):
        assert logloss.log_loss(y, logits, logits=True) == close(losses.mean())
    assert logloss.log_loss(truth, softmax(logits, 1)) == close(losses.mean())
    assert logloss.log_loss(truth, log_softmax(logits, 1), log_proba=True) == close(losses.mean())
    np.testing.assert_allclose(logloss.row_losses(truth, logits, logits=True), losses, 1e-12)


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -2])
@pytest.mark.parametrize("shape", [(4, 4, 4, 4), (20, 20, 20, 20)])
def test_any_axis_can_be_named_in_any_layout(shape, axis):
    truth, logits, losses = images(shape, axis)
    padded = np.zeros([size + 1 for size in shape])
    padded[1:, 1:, 1:, 1:] = logits
    for values in (logits, np.asfortranarray(logits), padded[1:, 1:, 1:, 1:], np.ma.array(logits, mask=False)):
        np.testing.assert_allclose(logloss.row_losses(truth, values, logits=True, axis=axis), losses, 1e-12)


def test_lists_text_labels_and_a_transposed_matrix():
    truth, logits, losses = images((2, 3, 5))
    names = np.array(["a", "b", "c"])
    loss = logloss.log_loss(names[truth].tolist(), logits.tolist(), logits=True, classes=list(names))
    assert loss == close(losses.mean())
    assert logloss.log_loss(truth[0], logits[0], logits=True, axis=0) == close(losses[0].mean())


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("shape", SHAPES[:4])
def test_pytorch_agrees(shape, dtype):
    torch = pytest.importorskip("torch")
    truth, logits, _ = images(shape)
    truth[:, 0] = 255
    y, z = torch.tensor(truth), torch.tensor(logits).to(getattr(torch, dtype))
    weight = torch.linspace(1, 2, shape[1]).double()
    right = torch.nn.functional.cross_entropy(z.double(), y, weight, ignore_index=255).item()
    assert logloss.log_loss(y.byte(), z, logits=True, ignore=255, class_weight=weight) == close(right)


def test_images_are_not_copied():
    truth, logits, losses = images((4, 32, 128, 256))
    mask = truth >= 0
    mask[:, :3] = False
    logloss.row_losses(truth, logits, logits=True, mask=mask)
    tracemalloc.start()
    found = logloss.row_losses(truth, logits, logits=True, mask=mask)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.nanmean(found) == close(losses[mask].mean())
    assert peak < logits[0].nbytes  # Not even one image is.


def test_a_masked_value_is_refused_wherever_the_blocks_fall():
    truth, logits, _ = images((900, 7, 13), -1)
    logits = np.ma.array(logits)
    logits[585, 1, 2] = np.ma.masked
    with pytest.raises(InputError, match=re.escape("Row (585, 1)")):
        logloss.log_loss(truth, logits, logits=True)


def test_two_readings_are_refused():
    truth, logits, losses = images((3, 4, 4))
    with pytest.raises(InputError, match=r"(?s)axis=-1.*axis=1"):
        logloss.log_loss(truth, logits, logits=True)
    assert logloss.log_loss(truth, logits, logits=True, axis=1) == close(losses.mean())
    either_way = np.broadcast_to(np.eye(4), logits.shape)
    with pytest.raises(InputError, match="axis=1"):
        logloss.log_loss(either_way, logits, logits=True)
    right = -log_softmax(logits, 1)[either_way == 1].mean()
    assert logloss.log_loss(either_way, softmax(logits, 1)) == close(right)


def test_one_hot_truth_shows_the_axis_despite_ignored_rows():
    truth, logits, losses = images((3, 4, 4))
    one_hot = np.moveaxis(np.eye(4)[truth], -1, 1)
    one_hot[:, :, 0] = -100
    assert logloss.log_loss(one_hot, logits, logits=True, ignore=-100) == close(losses[:, 1:].mean())


def binary(shape):
    rng = np.random.default_rng(1)
    logits = rng.normal(size=shape)
    truth = (rng.random(shape) < expit(logits)) * 1
    return truth, logits, np.logaddexp(0, np.where(truth, -logits, logits))


def test_a_class_axis_of_one_is_a_single_column():
    truth, logits, losses = binary((3, 1, 6, 5))
    mask = np.random.default_rng(2).random(truth.shape) < 0.6
    for y in (truth, truth[:, 0]):
        for own in (mask, mask[:, 0]):
            assert logloss.log_loss(y, logits, logits=True, mask=own) == close(losses[mask].mean())
    assert logloss.evaluate(truth, expit(logits)).observed == close(truth.mean())


@pytest.mark.parametrize("shape", [(40, 5), (4, 6, 5), (3, 2, 6, 5), (30000, 3)])
def test_multilabel_is_the_mean_over_the_entries_that_are_kept(shape):
    truth, logits, losses = binary(shape)
    mask = np.random.default_rng(2).random(shape) < 0.5
    options, right = {"logits": True, "multilabel": True}, close(losses[mask].mean())
    assert logloss.log_loss(np.where(mask, truth, 255), logits, ignore=255, **options) == right
    assert logloss.log_loss(np.where(mask, truth, np.nan), logits, ignore=np.nan, like="torch", **options) == right
    assert logloss.log_loss(truth, np.where(mask, logits, np.nan), mask=mask, **options) == right
    summary = logloss.evaluate(truth, logits, mask=mask, axis=1, **options)
    assert (summary.log_loss, summary.by_class[1]) == (right, close(losses[:, 1][mask[:, 1]].mean()))


def test_multilabel_images_need_their_axis_for_more_than_the_loss():
    truth, logits, _ = binary((3, 2, 6, 5))
    with pytest.raises(InputError, match="axis=1"):
        logloss.evaluate(truth, logits, logits=True, multilabel=True)


@pytest.mark.parametrize("size", [(4, 3, 5, 6), (4, 3, 150, 160)])
def test_weights_masks_and_keys_broadcast(size):
    truth, logits, losses = images(size)
    rng, (count, height, width) = np.random.default_rng(3), truth.shape
    for shape in [(count,), (count, 1, 1), (1, height, 1), (1, 1, width), (height, width), (count, 1, height, width)]:
        given = rng.permutation(np.prod(shape)).reshape(shape) % 3
        whole = given[:, None, None] if len(shape) == 1 else given[:, 0] if len(shape) == 4 else given
        whole = np.broadcast_to(whole, truth.shape)
        summary = logloss.evaluate(truth, logits, logits=True, sample_weight=given + 0.5, by=given, mask=given > 0)
        assert summary.log_loss == close(np.average(losses, weights=(whole + 0.5) * (whole > 0)))
        assert summary.groups[2].log_loss == close(losses[whole == 2].mean())


def test_keys_as_nested_lists():
    truth, logits, losses = images((2, 4, 3), -1)
    by_position = logloss.evaluate(truth, logits, logits=True, by=[["a", "b", "b", "c"]]).groups
    by_text = logloss.evaluate(truth, logits, logits=True, by=[["x"], ["y"]]).groups
    assert (by_position["b"].log_loss, by_text["y"].log_loss) == close((losses[:, 1:3].mean(), losses[1].mean()))


def test_one_axis_is_never_read_as_positions():
    truth, logits, _ = images((2, 4, 3), -1)
    with pytest.raises(InputError, match=re.escape("the shape (1, 4)")):
        logloss.log_loss(truth, logits, logits=True, sample_weight=np.ones(4))


@pytest.mark.parametrize(
    ("truth", "values", "fix"),
    [
        ((2, 5, 7), (2, 5, 3, 7), "axis=2"),
        ((2, 4), (2, 5, 3), "predictions' last position"),
        ((2, 6), (2, 5, 3), "truth's first position"),
        ((10,), (2, 5, 3), "reshape the truth to (2, 5)"),
        ((2, 3, 5, 7), (2, 5, 7), "the truth comes first"),
        ((2, 16, 16), (2, 3, 4, 4), "upsample"),
        ((5,), (3, 5), "transposed"),
    ],
)
def test_shapes_that_do_not_fit_get_their_own_fix(truth, values, fix):
    with pytest.raises(InputError, match=re.escape(fix)):
        logloss.log_loss(np.zeros(truth, int), np.full(values, 0.5), logits=True)


@pytest.mark.parametrize("axis", [3, -4, 1.0, True, "last"])
def test_what_is_no_axis_is_refused(axis):
    with pytest.raises(InputError, match="axis="):
        logloss.log_loss(*images((2, 3, 4))[:2], logits=True, axis=axis)


def test_errors_give_the_index_of_a_pixel():
    truth, logits, _ = images((3, 4, 5, 6))
    logits[2, 1, 3, 4] = np.nan
    with pytest.raises(InputError, match=re.escape("Model 'b', row (2, 3, 4): The logit of class 1")) as caught:
        logloss.compare(truth, {"a": np.zeros_like(logits), "b": logits}, logits=True)
    assert (caught.value.index, caught.value.row) == ((2, 3, 4), 2 * 30 + 3 * 6 + 4)


def test_dask_gives_what_arrays_do():
    da = pytest.importorskip("dask.array")
    truth, logits, _ = images((9, 3, 4, 5))
    keywords = {"logits": True, "by": np.arange(5)[None, None], "mask": np.tri(4, 5), "length": np.arange(1, 10)}
    right = logloss.evaluate(truth, logits, **keywords)
    summary = logloss.evaluate(da.from_array(truth, 2), da.from_array(logits, 4), **keywords)
    assert (summary.log_loss, summary.stderr) == close((right.log_loss, right.stderr), 1e-10)
    assert summary.groups[2].stderr == close(right.groups[2].stderr, 1e-10)
    logits[7, 0, 1, 2] = np.nan
    with pytest.raises(InputError, match=re.escape("Row (7, 1, 2)")):
        logloss.log_loss(truth, da.from_array(logits, 4), logits=True)


def test_pytorchs_keywords_lead_to_pytorchs_numbers():
    torch = pytest.importorskip("torch")
    entropy = torch.nn.functional.binary_cross_entropy_with_logits
    y, z = (torch.tensor(array).double() for array in binary((20, 3))[:2])
    w = torch.tensor([2.0, 5.0, 0.5]).double()
    with pytest.raises(TypeError, match="class_weight="):
        logloss.log_loss(y, z, weight=w)
    with pytest.raises(TypeError, match=re.escape("class_weight=[1, w] with like='torch'")):
        logloss.log_loss(y, z, pos_weight=w)
    loss = logloss.log_loss(y[:, 0], z[:, 0], logits=True, class_weight=[1, 2], like="torch")
    assert loss == close(entropy(z[:, 0], y[:, 0], pos_weight=w[0]).item())
    with pytest.raises(InputError, match=re.escape("sample_weight=1 + (w - 1) * y")):
        logloss.log_loss(y, z, logits=True, multilabel=True, class_weight=w)
    loss = logloss.log_loss(y[..., None], z[..., None], logits=True, sample_weight=1 + (w - 1) * y, like="torch")
    assert loss == close(entropy(z, y, pos_weight=w).item())
