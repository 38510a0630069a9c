"""Folders and patterns: every part once, and nothing else."""

import shutil

import numpy as np
import pandas as pd
import pytest
from files.expected import loss, refusal
from oracle import nats

CSV = "label,prob\n1,0.9\n0,0.2\n1,0.6\n"
TABLE = pd.DataFrame({"label": np.arange(3000) % 2, "prob": np.random.default_rng(0).random(3000).round(6)})
RIGHT = nats(*np.where(TABLE.label, TABLE.prob, 1 - TABLE.prob))


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "out").mkdir()
    TABLE[:1500].to_parquet(folder / "part-0.parquet", index=False)
    TABLE[1500:].to_parquet(folder / "part-1.parquet", index=False)
    return folder


def ways_in(folder):
    """As a folder, as a pattern, and as a shell expands that."""
    return folder, folder / "part*", sorted(folder.glob("part*"))


def test_markers_and_empty_text_parts_are_passed_over(save, tmp_path):
    for name, text in {"_SUCCESS": "", "part-0.csv": "", "part-1.csv": CSV, ".part-1.csv.crc": "x"}.items():
        save(text, f"out/{name}")
    assert loss(tmp_path / "out") == loss(tmp_path / "out" / "*") == nats(0.9, 0.8, 0.6)


def test_parts_of_several_spark_jobs(save, tmp_path):
    save(CSV, "out/part-00000-0b5e8a1c-91f2-4c7e-a3d4-5e6f7a8b9c0d-c000.csv")
    save("label,prob\n0,0.5\n", "out/day=2/part-00011-ffe0a7b2-0c1d-4e5f-8a9b-abcdefabcdef-c000.csv")
    assert loss(tmp_path / "out") == nats(0.9, 0.8, 0.6, 0.5)


def test_a_pattern_may_match_folders_of_parts(folder, tmp_path):
    (folder / "part-1.parquet").rename(tmp_path / "out-late")
    assert loss(tmp_path / "out*") == loss(tmp_path / "**" / "*") == RIGHT


@pytest.mark.parametrize(
    "name", ["part-0.parquet.bak", "part-0 (1).parquet", "part-0 - Copy.parquet", "part-0.parquet~"]
)
def test_a_copy_by_its_name(name, folder):
    TABLE[:3].to_parquet(folder / name)
    assert all("copy" in refusal(source) for source in ways_in(folder))


@pytest.mark.parametrize("name", ["part-2.parquet", "part-0_old.parquet", "part-0.csv", "part-7.csv.gz"])
def test_a_copy_by_its_rows(name, folder):
    if name.endswith("parquet"):
        shutil.copy(folder / "part-0.parquet", folder / name)
    else:
        TABLE[:700].to_csv(folder / name, index=False)
    assert all("Move the copy away" in refusal(source) for source in ways_in(folder))


def test_an_empty_parquet_part(folder):
    (folder / "part-1.parquet").write_bytes(b"")
    assert all("part-1.parquet: The file is empty" in refusal(source) for source in ways_in(folder))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("out/_temporary/0/part-2.parquet", "has not finished"),
        ("out/_started_42", "has not finished"),
        ("out/_delta_log/0.json", "Delta"),
        ("_delta_log/0.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_folders_whose_files_are_not_the_table(name, words, folder, save):
    assert all(loss(source) == RIGHT for source in ways_in(folder))
    save("{}", name)
    assert all(words in refusal(source) for source in ways_in(folder))
    assert loss(folder / "part-0.parquet") > 0


def test_a_folder_with_more_than_parts(folder, save):
    save("Scores for May", "out/README")
    assert "not of parts alone" in refusal(folder)
