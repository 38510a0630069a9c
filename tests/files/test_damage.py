"""Whatever happens to a clean table, at any size and in any format, it gives the clean result or a refusal."""

import functools
import gzip
import io
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from logloss import InputError, compare_table, evaluate_table

SMALL, LARGE = 60, 2500  # With the small batches here, a large table outgrows any sample, block and row group.
ROUNDS = 3


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr("logloss.sources.tables.table.BATCH_CELLS", 1500)


@functools.cache
def clean(rows):
    draw = np.random.default_rng(rows)
    prob = draw.uniform(0.01, 0.99, rows).round(6)
    label = (draw.random(rows) < prob) * 1
    return pd.DataFrame({"file": [f"f{n}.png" for n in range(rows)], "label": label, "prob": prob, "note": "plain"})


def as_parquet(table):
    sink = io.BytesIO()
    pq.write_table(
        pa.Table.from_pandas(table, preserve_index=False), sink, row_group_size=700, write_page_checksum=True
    )
    return sink.getvalue()


def as_workbook(table):
    table.to_excel(sink := io.BytesIO(), index=False)
    return sink.getvalue()


WRITERS = {
    "csv": lambda table: table.to_csv(index=False).encode(),
    "tsv": lambda table: table.to_csv(index=False, sep="\t", lineterminator="\r\n").encode(),
    "txt": lambda table: table.to_csv(index=False, sep=";", decimal=",").encode(),
    "jsonl": lambda table: table.to_json(orient="records", lines=True).encode(),
    "json": lambda table: table.to_json(orient="records").replace("},", "},\n").encode(),
    "csv.gz": lambda table: gzip.compress(WRITERS["csv"](table), mtime=0),
    "jsonl.gz": lambda table: gzip.compress(WRITERS["jsonl"](table), mtime=0),
    "csv.zst": lambda table: pa.compress(WRITERS["csv"](table), "zstd", asbytes=True),
    "parquet": as_parquet,
    "xlsx": as_workbook,
}
LINES = ["csv", "tsv", "txt", "jsonl"]


@functools.cache
def written(kind, rows):
    return WRITERS[kind](clean(rows))


def cut_short(data, draw):
    """Every other cut is at a line end, which leaves the most plausible file."""
    end = draw.randrange(len(data) // 2, len(data) - 1)
    return data[: draw.choice([end, data.rfind(b"\n", 0, end) + 1])]


def flip_a_bit(data, draw):
    at = draw.choice([draw.randrange(len(data)), len(data) - draw.randint(1, 8)])
    return data[:at] + bytes([data[at] ^ 1 << draw.randrange(8)]) + data[at + 1 :]


def zero_some_bytes(data, draw):
    at, size = draw.randrange(len(data)), draw.choice([1, 30, 4096])
    return data[:at] + bytes(len(data[at : at + size])) + data[at + size :]


def edit_lines(edit):
    def damage(data, draw):
        lines = data.splitlines(keepends=True)
        edit(lines, *sorted(draw.sample(range(1, len(lines)), 2)))
        return b"".join(lines)

    return functools.update_wrapper(damage, edit)


@edit_lines
def add_stray_quotes(lines, first, second):
    lines[first], lines[second] = lines[first].replace(b"plain", b'"plain'), lines[second].replace(b"plain", b'plain"')


@edit_lines
def lose_a_line_end(lines, first, _):
    lines[first] = lines[first].rstrip()


@edit_lines
def repeat_the_first_line(lines, first, _):
    lines.insert(first, lines[0])


@edit_lines
def change_the_layout(lines, first, second):
    lines[first], lines[second] = lines[first].rstrip() + b"\r\n", b" \n\n" + lines[second].rstrip() + b"\n"


# Each kind of damage goes to the formats that can show it: plain lines cut at a line end are just a shorter table.
DAMAGE = [
    *((cut_short, kind) for kind in WRITERS if kind not in LINES),
    *((flip_a_bit, kind) for kind in ("csv.gz", "jsonl.gz", "parquet", "xlsx")),
    *((zero_some_bytes, kind) for kind in WRITERS if kind != "csv.zst"),  # Arrow writes zstd with no checksum.
    *((damage, kind) for damage in (add_stray_quotes, lose_a_line_end, change_the_layout) for kind in LINES),
    *((repeat_the_first_line, kind) for kind in LINES[:3]),
]


def assert_clean(record, rows):
    table = clean(rows)
    right = -np.log(np.where(table.label, table.prob, 1 - table.prob)).mean()
    for model in getattr(record, "models", [record]):
        assert (record.rows, model.log_loss) == (rows, pytest.approx(right, rel=1e-12, abs=0))


def assert_clean_or_refused(rows, function, *sources, **keywords):
    try:
        record = function(*sources, **keywords)
    except InputError:
        return
    assert_clean(record, rows)


@pytest.mark.parametrize("rows", [SMALL, LARGE])
@pytest.mark.parametrize(("damage", "kind"), DAMAGE)
def test_damaged(damage, kind, rows, save):
    for seed in range(ROUNDS):
        path = save(damage(written(kind, rows), random.Random(f"{seed} {kind} {rows}")), f"p.{kind}")
        if damage is change_the_layout:
            assert_clean(evaluate_table(path), rows)
        assert_clean_or_refused(rows, evaluate_table, path)


@pytest.mark.parametrize("rows", [SMALL, LARGE])
@pytest.mark.parametrize("kind", WRITERS)
class TestInEveryFormat:
    def test_renamed(self, kind, rows, save):
        draw, table = random.Random(f"{kind} {rows}"), clean(rows)
        names = {"label": draw.choice(["y_true", "Target", "Label "]), "prob": draw.choice(["P", "score", "größe"])}
        shuffled = table.sample(frac=1, random_state=0)[draw.sample(list(table), 4)].rename(columns=names)
        assert_clean(evaluate_table(save(WRITERS[kind](shuffled), draw.choice(["p", "p.csv", "p.parquet"]))), rows)

    def test_duplicated(self, kind, rows, save, tmp_path):
        draw, table = random.Random(f"{kind} {rows}"), clean(rows)
        for number, part in enumerate([table[: rows // 3], table[rows // 3 :]]):
            save(WRITERS[kind](part), f"out/part-{number}.{kind}")
        assert_clean(evaluate_table(tmp_path / "out", id="file"), rows)
        for name in (f"part-0.{kind}.orig", f"part-0 2.{kind}", f"part-2.{kind}"):
            copy = save(WRITERS[draw.choice([*LINES, kind])](table[: rows // 3]), f"out/{name}")
            for source in (tmp_path / "out", tmp_path / "out" / "*"):
                assert_clean_or_refused(rows, evaluate_table, source)
            copy.unlink()
        save(WRITERS[kind](table.iloc[[draw.randrange(rows)]]), f"out/part-2.{kind}")
        assert_clean_or_refused(rows, evaluate_table, tmp_path / "out", id="file")

    def test_shuffled(self, kind, rows, save):
        first = save(written("csv", rows), "a.csv")
        second = save(WRITERS[kind](clean(rows).drop(columns="label").sample(frac=1, random_state=1)), f"b.{kind}")
        assert_clean_or_refused(rows, compare_table, first, second)
        assert_clean(compare_table(first, second, id="file"), rows)
