"""Threads, processes and imports."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import nats, sound

import logloss
from logloss import backends
from logloss.backends import cpus, threads


def start(code, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", code], env={**os.environ, **environment}, stdout=subprocess.PIPE, text=True
    )


def output(process):
    text = process.communicate(timeout=240)[0]
    assert process.returncode == 0
    return text.strip()


@pytest.mark.parametrize("classes", [None, 5])
def test_the_thread_count_changes_no_bit(classes, backend, monkeypatch):
    truth, proba = sound(2_500_001 // (classes or 1), classes)
    weights, keys, results = np.random.default_rng(0).random(len(truth)), np.arange(len(truth)) % 11, []
    for count in (1, 2, 7):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        summary = logloss.evaluate(truth, proba, sample_weight=weights, by=keys)
        results.append((logloss.log_loss(truth, proba), summary.to_dict()))
    assert results[0] == results[1] == results[2]


def test_threads_follow_the_environment(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(6), raising=False)
    monkeypatch.setattr(cpus, "cpu_quota", lambda: None)
    for setting, count in (("", 6), ("2", 2), ("4,2", 4), ("64", 6), ("0", 6), ("many", 6)):
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        assert threads.thread_count() == count
    with threads.one_thread():
        assert threads.thread_count() == 1
    monkeypatch.setattr(cpus, "cpu_quota", lambda: 3)
    assert threads.thread_count() == 3


def test_threads_inherit_the_back_end(backend, monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    both_running = threading.Barrier(2, timeout=60)
    monkeypatch.setattr(threads, "_pool", lambda: ThreadPoolExecutor(1))
    assert threads.in_parallel(lambda _: (both_running.wait(), backends.current())[1], [0, 1]) == [backend] * 2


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
