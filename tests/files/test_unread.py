"""Formats that are not read are named as such, and never taken for a table."""

import bz2
import gzip
import io
import lzma
import pickle

import pyarrow as pa
import pyarrow.feather
import pytest
from files.expected import loss, refusal
from oracle import nats


def feather():
    pyarrow.feather.write_feather(pa.table({"label": [1], "p": [0.5]}), sink := io.BytesIO())
    return sink.getvalue()


ARFF = "% Scores\n\n@RELATION scores\n@attribute label {0,1}\n@attribute p numeric\n@data\n1,0.9\n0,0.2\n"
FILES = [
    ("ARFF", ARFF),
    ("ARFF", gzip.compress(ARFF.encode())),
    ("libsvm", "1 1:0.9 3:0.1\n-1 2:0.2 3:0.8\n"),
    ("libsvm", "# made by a script\n0 qid:1 1:1\n1 qid:1 1:1e-3\n"),
    ("svm-predict", "labels 1 0\n1 0.9 0.1\n0 0.2 0.8\n"),
    ("Vowpal Wabbit", "1 | price:0.23 sqft:0.25\n0 | price:0.18 sqft:0.15\n"),
    ("Vowpal Wabbit", "-1 2.0 'first|f a b |g c:0.5\n1 1.0 'second|f a |g c:0.1\n"),
    ("Vowpal Wabbit", "1:0.7 2:0.2 3:0.1\n1:0.1 2:0.8 3:0.1\n"),
    ("Weka", "\n=== Predictions on test data ===\n\n inst# actual predicted error prediction\n 1 1:yes 1:yes 0.9\n"),
    ("HTML", "<!DOCTYPE html>\n<html><body>Sign in, please</body></html>\n"),
    ("bzip2", bz2.compress(b"label,p\n1,0.9\n", 1)),
    ("xz", lzma.compress(b"label,p\n1,0.9\n")),
    ("Feather", feather()),
    ("pickle", pickle.dumps({"label": [1], "p": [0.9]})),
    ("HDF5", b"\x89HDF\r\n\x1a\n" + bytes(100)),
]


@pytest.mark.parametrize(("name", "content"), FILES, ids=[name for name, _ in FILES])
def test_refused_by_name(name, content, save):
    message = refusal(save(content))
    assert name in message
    assert "which is not read" in message


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pytorch_checkpoint(zipped, tmp_path):
    torch = pytest.importorskip("torch")
    torch.save({"logits": torch.zeros(3, 2)}, tmp_path / "p.pt", _use_new_zipfile_serialization=zipped)
    assert "PyTorch checkpoint" in refusal(tmp_path / "p.pt")


@pytest.mark.parametrize(
    "text", ["0 | 1 | label\n0.1 | 0.9 | 1\n", "0 1 labels\n0.1 0.9 1\n", "ORC,label,p\nx,1,0.9\n"]
)
def test_tables_that_only_look_like_them(text, save):
    assert loss(save(text)) == nats(0.9)
