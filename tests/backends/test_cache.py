"""The compile cache can neither break a call nor run the wrong code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from oracle import nats

import logloss

SCORE = """
import sys, numpy as np, logloss
from logloss.backends.notices import on_compile
compiles = []
with on_compile(lambda: compiles.append(1)):
    loss = logloss.log_loss(np.array([1, 0], {!r}), np.array([0.75, 0.5], {!r}))
print(loss, len(compiles), int("numba" in sys.modules))"""
RIGHT, SWAPPED = nats(0.75, 0.5), nats(0.25, 0.5)


def start(truth="i8", values="f8", cwd=None, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    command = [sys.executable, "-B", "-c", SCORE.format(truth, values)]
    return subprocess.Popen(command, env=environment, cwd=cwd, stdout=subprocess.PIPE, text=True)


def finish(process):
    """The loss, the number of kernels that were compiled, and whether Numba was imported."""
    text = process.communicate(timeout=240)[0]
    assert process.returncode == 0
    return tuple(map(float, text.split()))


def score(**options):
    return finish(start(**options))[:2]


@pytest.fixture
def installed(tmp_path):
    package = tmp_path / "site" / "logloss"
    shutil.copytree(Path(logloss.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    return package


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def swap_the_classes(package):
    edit(package / "backends/formulas/binary.py", "event_loss(ops, truth == 1.0", "event_loss(ops, truth == 0.0")


def test_processes_that_start_together_share_an_empty_cache(tmp_path):
    kinds = [(truth, values) for truth in ("i8", "?") for values in ("f8", "f4")]
    for compiles in (1, 0):
        processes = [start(*kind, NUMBA_CACHE_DIR=tmp_path) for kind in kinds]
        assert [finish(process)[:2] for process in processes] == [(RIGHT, compiles)] * 4
    assert len([path for path in tmp_path.rglob("*") if path.is_file()]) == 4


def test_a_damaged_file_is_compiled_again_and_replaced(tmp_path):
    assert score(values="f4", NUMBA_CACHE_DIR=tmp_path) == (RIGHT, 1)
    (other,) = tmp_path.rglob("*.nbc")
    assert score(NUMBA_CACHE_DIR=tmp_path) == (RIGHT, 1)
    (path,) = set(tmp_path.rglob("*.nbc")) - {other}
    sound = path.read_bytes()
    for damaged in (b"", sound[:-100], sound[:1024] + bytes(1024) + sound[2048:], other.read_bytes()):
        path.write_bytes(damaged)
        assert score(NUMBA_CACHE_DIR=tmp_path) == (RIGHT, 1)
    assert score(NUMBA_CACHE_DIR=tmp_path) == (RIGHT, 0)


def test_a_file_that_cannot_be_read_or_replaced(tmp_path):
    score(NUMBA_CACHE_DIR=tmp_path)
    (path,) = tmp_path.rglob("*.nbc")
    path.unlink()
    path.mkdir()
    assert score(NUMBA_CACHE_DIR=tmp_path) == (RIGHT, 1)
    assert list(path.parent.iterdir()) == [path]


def test_nowhere_to_keep_a_cache(installed):
    blocked = installed / "backends/compiled/__pycache__"
    blocked.touch()  # A file in a folder's place stops even root.
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), blocked)
    assert score(PYTHONPATH=installed.parent, **places) == (RIGHT, 1)


def test_only_what_goes_into_a_kernel_empties_the_cache(installed, tmp_path):
    where = {"PYTHONPATH": installed.parent, "NUMBA_CACHE_DIR": tmp_path / "cache"}
    assert score(**where) == (RIGHT, 1)
    for name in ("core/errors.py", "core/tolerances.py", "backends/interface.py"):
        with (installed / name).open("a") as file:
            file.write("# These words are new.\n")
    assert score(**where) == (RIGHT, 0)
    edit(installed / "core/tolerances.py", "RANGE_SLACK = 1e-6", "RANGE_SLACK = 1e-5")
    assert score(**where) == (RIGHT, 1)
    swap_the_classes(installed)
    assert score(**where) == (SWAPPED, 1)
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_a_zip_import_is_cached_and_never_stale(installed, tmp_path):
    where = {"PYTHONPATH": tmp_path / "app.zip", "XDG_CACHE_HOME": tmp_path / "cache", "HOME": tmp_path}
    shutil.make_archive(tmp_path / "app", "zip", installed.parent)
    assert [score(**where) for _ in range(2)] == [(RIGHT, 1), (RIGHT, 0)]
    swap_the_classes(installed)
    shutil.make_archive(tmp_path / "app", "zip", installed.parent)
    assert score(**where) == (SWAPPED, 1)


def test_a_processor_without_vector_extensions(tmp_path):
    assert score(NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=tmp_path) == (RIGHT, 1)


def test_without_the_compiler():
    assert finish(start(NUMBA_DISABLE_JIT=1)) == (RIGHT, 0, False)
