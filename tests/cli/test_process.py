"""Signals, closed streams and the exit status of the whole process."""

import os
import signal
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and a shell")

COMMAND = [sys.executable, "-c", "from logloss.cli import main; main()"]
CLEAN = "label,prob\n1,0.9\n0,0.2\n1,0.6\n"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture(autouse=True)
def _clean_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.csv").write_text(CLEAN)


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("score p.csv >&-", 2, "cannot be written"),
        ("--version >&-", 2, "Error"),
        ("score - <&-", 2, "empty"),
        ("score p.csv <&- 2>&-", 0, ""),
        ("score absent.csv 2>&-", 2, ""),
        ("score p.csv --fail-above 0.1 2>&-", 1, ""),
    ],
)
def test_closed_streams(line, status, words):
    done = subprocess.run(["sh", "-c", f'exec "$@" {line}', "sh", *COMMAND], capture_output=True, text=True)
    assert (done.returncode, words in done.stderr, "Traceback" in done.stderr) == (status, True, False), done.stderr


@pytest.mark.parametrize(
    ("line", "stream", "status"),
    [
        ("score p.csv", "stdout", 141),
        ("--help", "stdout", 141),
        ("score absent.csv", "stderr", 2),
        ("score --no-such-flag", "stderr", 2),
        ("score p.csv --fail-above 0.1", "stderr", 1),
    ],
)
def test_pipes_that_nobody_reads(line, stream, status):
    read_end, write_end = os.pipe()
    os.close(read_end)
    done = subprocess.run([*COMMAND, *line.split()], **PIPES | {stream: write_end})
    os.close(write_end)
    assert (done.returncode, done.stderr or b"") == (status, b"")


def copying_its_input(tmp_path, *prefix):
    """A command that has made a scratch file, and waits for more input."""
    (scratch := tmp_path / "scratch").mkdir()
    process = subprocess.Popen([*prefix, *COMMAND, "score", "-"], env={**os.environ, "TMPDIR": str(scratch)}, **PIPES)
    while not any(scratch.glob("*/*")) and process.poll() is None:
        time.sleep(0.01)
    return process


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_scratch_files(name, tmp_path):
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests themselves may run under `nohup`.
    with copying_its_input(tmp_path) as process:
        signal.signal(signal.SIGHUP, before)
        process.send_signal(getattr(signal, name))
        assert (process.stderr.read(), process.wait()) == (b"", 130)
    assert not any((tmp_path / "scratch").iterdir())


def test_nohup_is_obeyed(tmp_path):
    with copying_its_input(tmp_path, "nohup") as process:
        process.send_signal(signal.SIGHUP)
        assert b"0.279777" in process.communicate(CLEAN.encode())[0]
