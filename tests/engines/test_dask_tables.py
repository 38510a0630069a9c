"""Dask DataFrames, and files spread over a cluster of worker processes."""

import json
import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from engines.contract import TableContract, clicks, split
from oracle import close, exact, nats

from logloss import InputError, evaluate_table

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")

pytestmark = pytest.mark.usefixtures("client")


def lazy(parts):
    return dd.from_delayed(list(map(dask.delayed, parts)), meta=parts[0].iloc[:0], verify_meta=False)


def written(parts, folder):
    for index, part in enumerate(parts):
        part.to_parquet(folder / f"part{index}.parquet", index=False)
    return str(folder / "*.parquet")


class TestFrames(TableContract):
    row_1204 = "Row 1204"

    @pytest.fixture
    def score(self):
        return lambda parts, **keywords: evaluate_table(lazy(parts), **keywords)

    def test_a_named_index_is_a_column(self):
        frame = pd.DataFrame({"y": [1, 0, 1], "p": [0.9, 0.2, 0.6]}, pd.Index([7, 7, 8], name="day"))
        assert evaluate_table(lazy(split(frame, 1)), by="day").groups[7].log_loss == nats(0.9, 0.8)

    def test_a_series_is_refused(self):
        with pytest.raises(InputError, match="not a table"):
            evaluate_table(lazy([clicks()]).p)


class TestFiles(TableContract):
    row_1204 = r"part2\.parquet, row 5"

    @pytest.fixture
    def score(self, client, tmp_path):
        return lambda parts, **keywords: evaluate_table(written(parts, tmp_path), scheduler=client, **keywords)

    @pytest.mark.parametrize(("late_key", "key"), [(1.0, 1), ("1", "1")])
    def test_a_group_is_one_whatever_its_type_in_each_file(self, score, late_key, key):
        parts = [pd.DataFrame({"y": [1, 0], "p": [0.9, 0.2], "day": day}) for day in (1, late_key)]
        summary = score(parts, by="day")
        assert {key: group.rows for key, group in summary.groups.items()} == {key: 4}

    def test_a_later_file_keeps_its_precision(self, score):
        parts = [pd.DataFrame({"y": [1], "p": p}) for p in (np.float32([0.5]), [0.1])]
        assert score(parts).log_loss == nats(0.5, 0.1)

    def test_a_file_is_not_counted_twice(self, client, tmp_path):
        pattern = written([clicks()], tmp_path)
        with pytest.raises(InputError, match="named twice"):
            evaluate_table([pattern, pattern], scheduler=client)


def test_the_command(cluster, tmp_path):
    frame = clicks()
    for index, part in enumerate(split(frame, 10, 900)):
        part.to_csv(tmp_path / f"part{index}.csv", index=False)
    arguments = ["score", "*.csv", "--json", "--by", "site", "--scheduler", cluster.scheduler_address]
    command = [sys.executable, "-c", "from logloss.cli import main; main()", *arguments]
    result = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    assert result["log_loss"] == close(exact(frame.label, frame.p), rel=1e-14)
    assert [group["rows"] for group in result["groups"]] == [500] * 3


def test_a_missing_extra_is_named(monkeypatch, cluster, tmp_path):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"logloss\[dask\].*pip install 'dask\[array"):
        evaluate_table(written([clicks()], tmp_path), scheduler=cluster.scheduler_address)


def test_a_scheduler_that_is_not_there(tmp_path):
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            evaluate_table(written([clicks()], tmp_path), scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")


def test_workers_need_the_same_version(client, monkeypatch, tmp_path):
    (record := tmp_path / "logloss-0.0.1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: logloss\nVersion: 0.0.1\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"The worker at .* has logloss .*, and this is 0\.0\.1"):
        evaluate_table(written([clicks()], tmp_path), scheduler=client)


def test_a_lost_worker_changes_nothing(client, tmp_path):
    log, frame = tmp_path / "reads", clicks(4000)
    parts = split(frame, *range(100, 4000, 100))

    def read(index):
        with log.open("a") as file:
            print(index, file=file)
        if (reads := log.read_text().split())[-1] == str(index) and len(reads) >= 20:
            try:
                (tmp_path / "ended").touch(exist_ok=False)
            except FileExistsError:
                return parts[index]
            os.kill(os.getpid(), signal.SIGKILL)  # and the tallies that it holds go with it
        return parts[index]

    summary = evaluate_table(dd.from_map(read, range(40), meta=frame.iloc[:0]), proba="p", classes=[0, 1])
    assert (tmp_path / "ended").exists()
    assert sum(log.read_text().split().count(str(index)) > 1 for index in range(1, 40)) > 1
    assert summary.rows == 4000
    assert summary.log_loss == close(exact(frame.label, frame.p), rel=1e-14)
    client.wait_for_workers(2)
