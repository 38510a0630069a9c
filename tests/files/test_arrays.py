"""Arrays in .npy, .npz and .safetensors files give what the same arrays give in memory."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from files.expected import loss, refusal
from oracle import close, exact, sound

import logloss
from logloss import InputError, compare_table, evaluate_table
from logloss.cli.app import run

pytestmark = pytest.mark.usefixtures("small_batches")
safetensors = pytest.importorskip("safetensors.numpy")

Y, P = sound(2400, 3)
RIGHT = close(exact(Y, P))
LABELS, LOGITS = Y.reshape(24, 100), np.log(P).reshape(24, 100, 3)
KEPT = np.arange(100) < 70 + np.arange(24)[:, None]
WRITERS = {
    "npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(
        path, **{k: np.asfortranarray(a) for k, a in arrays.items()}
    ),
    "safetensors": lambda path, arrays: safetensors.save_file({k: a.copy("C") for k, a in arrays.items()}, path),
}


@pytest.fixture(params=WRITERS)
def store(request, tmp_path):
    def write(name="p", **arrays):
        WRITERS[request.param](path := tmp_path / f"{name}.{request.param}", arrays)
        return path

    return write


def saved(path, array):
    np.save(path, array)
    return path


def figures(summary):
    groups = [x for group in summary.groups.values() for x in figures(group)]
    return [summary.rows, summary.log_loss, summary.weight, summary.baseline, *summary.interval, *groups]


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, lambda p: p.astype(">f8")])
@pytest.mark.parametrize("truth", [Y.astype(np.uint16), Y * 1.0, np.eye(3, dtype=bool)[Y]])
def test_two_npy_files(layout, truth, tmp_path):
    assert loss(saved(tmp_path / "run.npy", layout(P)), truth_file=saved(tmp_path / "cifar.npy", truth)) == RIGHT


def test_npy_parts_beside_a_table(tmp_path):
    for number, part in enumerate(np.array_split(P, 11)):
        saved(tmp_path / f"proba-{number}.npy", part)
    assert loss(tmp_path / "proba-*.npy", truth_file=pd.DataFrame({"label": Y})) == RIGHT


def test_files_of_one_name_are_still_a_guess(tmp_path):
    for folder, array in {"truth": Y[::-1], "model": P}.items():
        (tmp_path / folder).mkdir()
        saved(tmp_path / folder / "test.npy", array)
    assert "position" in refusal(tmp_path / "model" / "test.npy", truth_file=tmp_path / "truth" / "test.npy")


def test_records_text_and_dates(tmp_path):
    fields = [("label", "U3"), ("p", "f8", 3), ("day", "datetime64[D]"), ("site", "S2")]
    array = np.array(
        list(zip(np.array(["a", "b", "ç"])[Y], P, (Y + 19723).tolist(), [b"nz"] * len(Y), strict=True)), fields
    )
    summary = evaluate_table(saved(tmp_path / "p.npy", array), classes=list("abç"), by="day,site", every="month")
    assert (summary.log_loss, list(summary.groups)) == (RIGHT, [("2024-01-01", "nz")])


def test_more_classes_than_a_sample_shows(store):
    y, p = sound(50, 700)
    assert loss(store(y=y, p=p), classes=range(700)) == close(exact(y, p))


def test_other_arrays_do_no_harm(store):
    path = store(y=Y, p=P, class_ids=np.arange(3), history=np.linspace(0.1, 0.9, 7), step=np.array([3]))
    assert loss(path) == RIGHT
    assert "'history' has 7" in refusal(path, weight="history")


def test_nothing_is_unpickled(tmp_path):
    class Bomb:
        def __reduce__(self):
            return pytest.fail, ("It was unpickled.",)

    np.savez(tmp_path / "p.npz", y=Y, p=P, other=np.array([Bomb()] * len(Y)), step=3)
    assert loss(tmp_path / "p.npz") == RIGHT
    assert "pickled" in refusal(tmp_path / "p.npz", by="other")
    assert "pickled" in refusal(saved(tmp_path / "p.npy", np.array([Bomb()])), truth_file={"y": [1]})


def test_damage(store):
    data = (path := store(y=Y, p=P)).read_bytes()
    draw = random.Random(path.name)
    for damaged in (data[:-1], data[: len(data) // 2], data[:20]):
        path.write_bytes(damaged)
        assert refusal(path)
    for _ in range(30):  # Only the zip format has checksums for the numbers themselves.
        at = draw.randrange(len(data) if path.suffix == ".npz" else 130)
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << draw.randrange(8)]) + data[at + 1 :])
        try:
            found = loss(path, truth="y", proba="p")
        except InputError:
            continue
        assert found == RIGHT


def test_two_arrays_in_one_npy_file(tmp_path):
    with (tmp_path / "p.npy").open("wb") as file:
        np.save(file, P)
        np.save(file, P)
    assert "damaged" in refusal(tmp_path / "p.npy", truth_file={"y": Y})


@pytest.mark.parametrize("shape", [(-1, 3), (24, 100, 3)])
@pytest.mark.parametrize("kind", ["bfloat16", "float16", "float32"])
def test_narrow_floats_keep_their_clip(kind, shape, tmp_path):
    torch, writer = pytest.importorskip("torch"), pytest.importorskip("safetensors.torch")
    p, y = torch.tensor(P).to(getattr(torch, kind)).reshape(shape), torch.tensor(Y).reshape(shape[:-1])
    writer.save_file({"y": y, "p": p}, tmp_path / "p.safetensors")
    assert loss(tmp_path / "p.safetensors", eps="auto") == close(logloss.log_loss(y, p, eps="auto"))


class TestManyAxes:
    @pytest.mark.parametrize("options", [{}, {"shift": True}, {"cluster": False}, {"class_weight": [1, 2, 3]}])
    def test_a_language_models_output(self, store, options):
        labels = np.where(KEPT, LABELS, -100)
        path = store(labels=labels, logits=LOGITS, attention_mask=KEPT * 1, input_ids=LABELS)
        options = {"logits": True, "ignore": -100, **options}
        found = evaluate_table(path, **options, **({"truth": "labels"} if "shift" in options else {}))
        assert figures(found) == close(figures(logloss.evaluate(labels, LOGITS, **options)), rel=1e-12)

    def test_masks_weights_and_keys(self, store):
        logits, weights, site = np.where(KEPT[..., None], LOGITS, np.nan), 0.5 + np.arange(24), LABELS[::-1] + 2**60
        path = store(y=LABELS, logits=logits, kept=KEPT, w=weights, site=site, n=np.arange(24))
        found = evaluate_table(path, logits=True, mask="kept", weight="w", by="site", where="n >= 3")
        per_row = {"mask": KEPT[3:], "sample_weight": weights[3:], "by": site[3:]}
        expected = logloss.evaluate(LABELS[3:], logits[3:], logits=True, **per_row)
        assert (list(found.groups), figures(found)) == (list(expected.groups), close(figures(expected), rel=1e-12))

    def test_images(self, store, capsys):
        truth, proba = Y[:216].reshape(24, 3, 3), np.moveaxis(P[:216].reshape(24, 3, 3, 3), -1, 1)
        assert "axis=1" in refusal(path := store(target=truth, p=proba))
        assert "first axis" in refusal(path, axis=0)
        assert run(["score", str(path), "--axis", "1", "--cluster", "", "--json"]) == 0
        printed, expected = json.loads(capsys.readouterr().out), logloss.evaluate(Y[:216], P[:216])
        assert [printed["log_loss"], *printed["interval"]] == close([expected.log_loss, *expected.interval], rel=1e-12)

    def test_a_bad_value_is_named(self, store):
        logits = LOGITS.copy()
        logits[20, 17, 1] = np.nan
        assert "row 20: At position 17: " in refusal(store(y=LABELS, logits=logits), logits=True)

    def test_models_joined_by_id(self, store):
        order, ids = np.random.default_rng(0).permutation(24), np.arange(24)
        first, second = (
            store("a", id=ids, y=LABELS, z=LOGITS),
            store("b", id=order, y=LABELS[order], z=LOGITS[order] / 2),
        )
        found = compare_table(first, second, id="id", logits=True).models[1]
        expected = logloss.compare(LABELS, {"a": LOGITS, "b": LOGITS / 2}, logits=True).models[1]
        assert [found.difference, found.stderr] == close([expected.difference, expected.stderr], rel=1e-12)
        with pytest.raises(InputError, match="disagree"):
            compare_table(store("a", y=LABELS, z=LOGITS), store("b", y=LABELS[order], z=LOGITS[order]), logits=True)

    def test_each_sequences_loss(self, store, tmp_path):
        evaluate_table(store(y=LABELS, z=LOGITS, m=KEPT), logits=True, mask="m", shift=True, rows=tmp_path / "rows.csv")
        chosen = np.take_along_axis(LOGITS[:, :-1], LABELS[:, 1:, None], -1)[..., 0]
        assert pd.read_csv(tmp_path / "rows.csv").loss.tolist() == close(-chosen.mean(1, where=KEPT[:, 1:]), rel=1e-12)

    def test_parts_of_other_shapes(self, store):
        parts = [store("a", y=LABELS[:9], z=LOGITS[:9]), store("b", y=LABELS[9:], z=LOGITS[9:].swapaxes(1, 2))]
        assert "(3, 100)" in refusal(parts, logits=True)


def test_only_many_axes_are_shifted(store):
    assert "shift" in refusal(store(y=Y, p=P), shift=True)
