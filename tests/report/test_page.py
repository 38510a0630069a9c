"""The HTML report, as text and in a browser."""

import html.parser
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from oracle import sound

from logloss import compare, compare_table, write_report
from logloss.scoring.driver import run
from logloss.sources.arrays import ArraySource
from logloss.stats.baseline import AgainstBaseline
from logloss.stats.differences import Call

HOSTILE = ["<script>alert(1)</script>", "$\\frac{a$ {{ 7 * 7 }}", '_"><img src=x>', "漢字" + "w" * 90]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    truth, proba = sound(400)
    models = {HOSTILE[0]: proba, HOSTILE[2]: proba**2}
    frame = pd.DataFrame({"label": np.take(HOSTILE, truth), "site": HOSTILE * 100, **models})
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(frame, output=path, models=list(models), pos_label=HOSTILE[1], by="site")
    return path


def test_users_text_stays_text(hostile):
    page = Page(hostile)
    assert not page.tags & {"script", "img", "link", "iframe"}
    assert all(link.startswith("#") for link in page.links)
    for text in HOSTILE[:3]:
        assert page.texts.count(text) >= 2  # It is in a plot and in a table.


@pytest.mark.parametrize(
    ("table", "keywords", "words"),
    [
        ({"y": [1], "p": [0.7]}, {}, "only one class"),
        ({"y": [1, 0] * 10, "p": [0.0, 0.3] * 10}, {"eps": 0}, "worse than the baseline"),
        ({"y": [1, 0, 0] * 20, "p": [0.9, 0.2, 0.1] * 20}, {}, "beats the baseline"),
        ({"y": [1, 0, 0.5], "p": [0.9, 0.2, 0.4], "w": [2, -1, 1]}, {"weight": "w", "proba": "p"}, "no negative"),
        ({"y": [0, 2, -1], "z": [[1.0, 0.5, 2.0]] * 3}, {"logits": True, "ignore": -1}, "temperature scaling"),
        ({"logprob": [-0.5, -2.0] * 10}, {"loglik": "logprob"}, "has a perplexity of 3.490"),
        (
            {"a": [1, 0], "b": [1, 1], "p_a": [0.9, 0.2], "p_b": [0.6, 0.7]},
            {"multilabel": True, "truth": "a,b"},
            "pooled",
        ),
    ],
)
def test_every_kind_of_input_gets_a_page(table, keywords, words, tmp_path):
    write_report(table, output=tmp_path / "r.html", **keywords)
    assert words in " ".join(Page(tmp_path / "r.html").texts)


def section(path, start, end="<h2"):
    """The texts from one piece of the page's source up to the next."""
    source = path.read_text(encoding="utf-8").partition(start)[2].partition(end)[0]
    return [text for text in map(str.strip, re.split(r"<[^>]*>", source)) if text]


def clicks(rows=12_000):
    """The new model is better, except on tv and on the 15th day."""
    truth, proba = sound(rows, seed=1)
    site, day = np.resize(["app"] * 10 + ["web"] * 10 + ["tv"], rows), np.arange(rows) * 30 // rows
    new = np.where((site == "tv") | (day == 14), 0.5, proba)
    days = pd.Timestamp("2024-03-01") + pd.to_timedelta(day, "D")
    return pd.DataFrame({"y": truth, "old": 0.15 + 0.7 * proba, "new": new, "ideal": proba, "site": site, "day": days})


@pytest.mark.parametrize("models", [["old", "new"], ["old", "new", "ideal"]])
def test_a_comparison_leads_with_its_verdict_and_its_regressions(models, tmp_path):
    frame, path = clicks(), tmp_path / "r.html"
    keywords = {"models": models, "reference": "old", "by": "site"}
    verdict, comparison = write_report(frame, output=path, **keywords), compare_table(frame, **keywords)
    assert verdict == comparison.verdict == " ".join(section(path, "<h1>", '<div class="tiles"'))
    assert f"\N{MINUS SIGN}{-100 * comparison.models[0].relative:.2g}%" in section(path, 'class="tiles"')
    segments = section(path, "<h2>By site")
    assert [text for text in segments if text in ("app", "tv", "web")][0] == "tv"  # noqa: RUF015
    tv = next(model for model in comparison.groups["tv"].models if model.name == "new")
    source = path.read_text(encoding="utf-8").partition("<body>")[2]
    assert source.count("setback") == 1
    assert f"+{100 * tv.relative:.2g}%" in source.partition("setback")[2].partition("</tr>")[0]
    assert "<details>\n<summary>Costliest rows" in source
    findings = section(path, 'id="findings"')
    assert "miscalibrated" in " ".join(findings)
    assert ("old" in findings, "ideal" in findings) == (True, False)


@pytest.mark.parametrize("models", [["new"], ["old", "new"], ["old", "new", "ideal"]])
@pytest.mark.parametrize("spelt", [lambda days: days, lambda days: days.dt.strftime("%F").where(days.index > 0)])
def test_dates_are_a_trend(models, spelt, tmp_path):
    frame, path = clicks(), tmp_path / "r.html"
    write_report(frame.assign(day=spelt(frame.day)), output=path, models=models, by="day")
    source = path.read_text(encoding="utf-8").partition("<h2>By day")[2].partition("<h2")[0]
    assert source.count("over time, with its 95% interval") == 2  # A lone one is drawn in two sizes.
    days = re.findall(r">2024-03-(\d\d)", source.partition("<details")[2])
    assert days == [f"{day:02}" for day in range(1, 31)]
    assert re.findall(r">2024-03-(\d\d)", source.partition("<details")[0]) == ["15"] * (len(models) == 2)


@pytest.mark.parametrize(
    "keywords",
    [
        {"by": "day", "where": "day < '2024-03-02' OR site = 'tv'"},
        {"by": "row"},
        {"by": ["day", "site"], "cluster": "site"},
        {"by": "day", "models": ["old", "copy"]},
        {"by": "day", "models": ["old", "hard"], "eps": 0},
        {"by": "day", "models": ["hard"], "eps": 0},
        {"by": "site", "weight": "w"},
    ],
)
def test_awkward_comparisons_get_a_page(keywords, tmp_path):
    frame = clicks(600).assign(row=range(600))
    frame = frame.assign(copy=frame.old, hard=frame.old.round(), w=(frame.site != "tv") / 2)
    write_report(frame, output=tmp_path / "r.html", truth="y", **{"models": ["old", "new"]} | keywords)
    source = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert not re.search(r"\bnan\b", source)


# The report runs no script, so a page around it takes the measurements.
FRAME = """<iframe src="report.html" width="{width}" height="800" onload="
  const page = this.contentDocument, root = page.documentElement, box = tag => tag.getBoundingClientRect();
  document.body.textContent = JSON.stringify({{
    overflow: root.scrollWidth - root.clientWidth,
    verdict: box(page.querySelector('h1')).bottom,
    plots: [...page.querySelectorAll('figure svg')].filter(plot => plot.checkVisibility())
      .map(plot => [box(plot).width, box(plot).height]),
  }})"></iframe>"""


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
@pytest.mark.parametrize("width", [1280, 360])
def test_it_fits_a_browser(hostile, width, tmp_path):
    frame = hostile.with_name("frame.html")
    frame.write_text(FRAME.format(width=width))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}", frame.as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    measured = json.loads(re.search(r"<body>(.*)</body>", page)[1])
    assert measured["overflow"] == 0
    assert 0 < measured["verdict"] < 400
    assert [280 < across <= width and down > 60 for across, down in measured["plots"]] == [True] * 2


@pytest.mark.parametrize("keywords", [{}, {"weight": "w"}, {"cluster": "user", "by": "w"}])
def test_a_lone_model_is_paired_with_the_baseline(keywords, tmp_path):
    random = np.random.default_rng(0)
    proba = 1 / (1 + np.exp(4.6 - 0.6 * random.normal(size=50_000)))
    table = {"y": random.random(50_000) < proba, "p": proba, "w": random.integers(1, 3, 50_000) / 2}
    table["user"] = random.integers(2000, size=50_000)
    assert "beats the baseline" in write_report(table, output=tmp_path / "r.html", proba="p", **keywords)


@pytest.mark.parametrize("extra", ["sample_weight", "cluster"])
def test_the_baselines_test_is_that_of_a_comparison(extra):
    calls = []
    for seed in range(40):
        truth, proba = sound(150, 3, seed, concentration=12)
        values = np.random.default_rng(seed).integers(1, 30, 150)
        weights = values if extra == "sample_weight" else None
        rates = np.tile(np.bincount(truth, weights) / np.bincount(truth, weights).sum(), (150, 1))
        high = compare(truth, {"p": proba, "base": rates}, reference="base", **{extra: values}).pairs[0].interval[1]
        options = {} if weights is None else {extra: values}
        source = ArraySource(truth, {"p": proba}, options, options, None, values if weights is None else None)
        calls.append((run(source, options, AgainstBaseline).results()[0].call is Call.BETTER, high < 0))
    assert set(calls) == {(True, True), (False, False)}


@pytest.mark.parametrize(
    ("table", "keywords", "said", "unsaid"),
    [
        ({"y": [1, 0, 1], "p": [0.9, 0.2, 0.6]}, {}, "cannot be tested against the baseline", "cannot be told"),
        ({"logprob": [-0.5, -2.0] * 10}, {"loglik": "logprob"}, "checked for clipped rows.", "for miscalibration"),
        ({"c": [1, 2, 3, 4] * 100}, {"cluster": "c"}, "checked for swapped columns", "for miscalibration"),
        ({"w": [0, 0.5] * 200}, {"weight": "w"}, "isotonic regression (CORP).", "on a random"),
        (
            {"d": ["0001-01-01", "2024-01-01", "2024-01-02", "2024-01-03", "9999-12-31"] * 80},
            {"by": "d"},
            "9999",
            "nan",
        ),
        ({"day": pd.date_range("2024-01-01", periods=400)}, {"by": "day", "every": "week"}, "By week (day)", "By day"),
    ],
)
def test_the_page_says_only_what_is_so(table, keywords, said, unsaid, tmp_path):
    if keywords.keys() - {"loglik"}:
        table, keywords = table | dict(zip("yp", sound(400), strict=True)), keywords | {"proba": "p"}
    write_report(table, output=tmp_path / "r.html", **keywords)
    words = " ".join(Page(tmp_path / "r.html").texts)
    assert (said in words, f" {unsaid}" in words) == (True, False)


def test_the_header_names_the_folder(tmp_path):
    (folder := tmp_path / "scores").mkdir()
    clicks(100).to_parquet(folder / "part-0.parquet")
    write_report(folder, output=tmp_path / "r.html", truth="y", proba="new")
    assert section(tmp_path / "r.html", "100 rows of ", "</p>")[0].partition(",")[0] == str(folder)
