"""Threads, processes, imports and the compile cache."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from oracle import nats, sound

import logloss
from logloss.backends import threads


def start(code, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", code], env={**os.environ, **environment}, stdout=subprocess.PIPE, text=True
    )


def output(process):
    text = process.communicate(timeout=240)[0]
    assert process.returncode == 0
    return text.strip()


@pytest.mark.parametrize("classes", [None, 5])
def test_the_thread_count_changes_no_bit(classes, monkeypatch):
    truth, proba = sound(2_500_001 // (classes or 1), classes)
    weights, keys, results = np.random.default_rng(0).random(len(truth)), np.arange(len(truth)) % 11, []
    for count in (1, 2, 7):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        summary = logloss.evaluate(truth, proba, sample_weight=weights, by=keys)
        results.append((logloss.log_loss(truth, proba), summary.to_dict()))
    assert results[0] == results[1] == results[2]


def test_threads_follow_the_environment(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(6), raising=False)
    for setting, count in (("", 6), ("2", 2), ("4,2", 4), ("64", 6), ("0", 6), ("many", 6)):
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        assert threads.thread_count() == count
    with threads.one_thread():
        assert threads.thread_count() == 1


def test_calls_from_many_threads():
    truth, proba = sound(1_500_000)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: logloss.log_loss(truth, proba), range(16))) == {logloss.log_loss(truth, proba)}


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_calls_from_child_processes(method):
    code = f"""
import multiprocessing, numpy as np, logloss
data = np.ones(2_000_000), np.full(2_000_000, 0.3)
first = logloss.log_loss(*data)
with multiprocessing.get_context({method!r}).Pool(2) as pool:
    assert pool.starmap(logloss.log_loss, [data] * 2) == [first] * 2
print(first)"""
    assert float(output(start(code))) == nats(0.3)


def test_a_call_on_arrays_loads_no_other_library():
    code = """
import sys, logloss
assert "numpy" not in sys.modules
logloss.log_loss(["a", "b"], [0.1, 0.9], sample_weight=[1, 2])
print(*{name.split(".")[0] for name in sys.modules})"""
    heavy = {"duckdb", "pyarrow", "narwhals", "rich", "typer", "pandas", "polars", "sklearn", "torch", "dask"}
    assert not heavy & set(output(start(code)).split())


SCORE = "import numpy as np, logloss; print(logloss.log_loss(np.array([1, 0], {!r}), np.array([0.75, 0.5], {!r})))"


def test_processes_that_start_together_share_an_empty_cache(tmp_path):
    kinds = [(truth, values) for truth in ("i8", "f4", "?", "f8") for values in ("f8", "f4")]
    for _ in ("compile", "load"):
        processes = [start(SCORE.format(*kind), NUMBA_CACHE_DIR=str(tmp_path)) for kind in kinds]
        assert [float(output(process)) for process in processes] == [nats(0.75, 0.5)] * 8
    assert len(list(tmp_path.rglob("*.nbc"))) == 8


@pytest.fixture
def installed(tmp_path):
    shutil.copytree(Path(logloss.__file__).parent, tmp_path / "logloss", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path / "logloss"


def test_nowhere_to_keep_a_cache(installed):
    blocked = installed / "kernels" / "__pycache__"
    blocked.touch()  # a file in a folder's place stops even root
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    assert float(output(start(SCORE.format("i8", "f8"), PYTHONPATH=str(installed.parent), **places))) == nats(0.75, 0.5)


def test_an_upgrade_of_a_building_block_is_not_hidden_by_the_cache(installed):
    def score():
        return float(output(start(SCORE.format("i8", "f8"), PYTHONPATH=str(installed.parent))))

    assert score() == nats(0.75, 0.5)
    events = installed / "kernels" / "events.py"
    events.write_text(
        events.read_text().replace("loss_of_probability(truth == 1.0", "loss_of_probability(truth == 0.0")
    )
    assert score() == nats(0.25, 0.5)


def test_a_processor_without_vector_extensions(tmp_path):
    code = SCORE.format("i8", "f8")
    assert float(output(start(code, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path)))) == nats(0.75, 0.5)
