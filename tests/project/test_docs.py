"""The docs' examples run and print what they show, and the references are complete."""

import dataclasses
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

import logloss
from logloss.cli.app import app, run
from logloss.core.conventions import CONVENTIONS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```(python|sh)\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
OPTIONAL = ("torch", "lightgbm", "xgboost", "dask")


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


# tests/tensors/test_recipes.py runs the page that loads language models.
WITH_EXAMPLES = [page for page in PAGES if EXAMPLE.search(text_of(page)) and page.name != "tensors.md"]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {}
    for language, code, shown in EXAMPLE.findall(text_of(page)):
        if language == "python":
            for module in OPTIONAL:
                if module in code:
                    pytest.importorskip(module)
            exec(code, names)
        for command in re.findall(r"^logloss (.*)", code * (language == "sh"), re.MULTILINE):
            assert run(shlex.split(command)) == 0
        printed = capsys.readouterr().out
        if shown:
            pattern = ".*".join(map(re.escape, map(str.strip, " ".join(shown.split()).split("..."))))
            assert re.fullmatch(pattern, " ".join(printed.split())), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def unmentioned(names, page):
    return [name for name in names if not re.search(rf"`{re.escape(name)}\b", text_of(page))]


def test_the_references_are_complete():
    records = (logloss.Summary, logloss.Explanation, logloss.Comparison, logloss.Calibration)
    fields = [field.name for record in records for field in dataclasses.fields(record) if field.name[0] != "_"]
    assert unmentioned([*logloss.__all__, *logloss.Options.__annotations__, *fields], "docs/api.md") == []
    commands = typer.main.get_command(app).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts if flag[0] == "-"}
    assert unmentioned(flags, "docs/command-line.md") == []
    assert unmentioned(CONVENTIONS, "docs/why-different.md") == []
