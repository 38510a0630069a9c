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

from logloss import write_report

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
        assert page.texts.count(text) >= 2  # in a plot and in a table


@pytest.mark.parametrize(
    ("table", "keywords", "words"),
    [
        ({"y": [1], "p": [0.7]}, {}, "only one class"),
        ({"y": [1, 0] * 10, "p": [0.0, 0.3] * 10}, {"eps": 0}, "worse than the baseline"),
        ({"y": [1, 0, 0] * 20, "p": [0.9, 0.2, 0.1] * 20}, {}, "beats the baseline"),
        ({"y": [1, 0, 0.5], "p": [0.9, 0.2, 0.4], "w": [2, -1, 1]}, {"weight": "w", "proba": "p"}, "no negative"),
        ({"y": [0, 2, -1], "z": [[1.0, 0.5, 2.0]] * 3}, {"logits": True, "ignore": -1}, "temperature scaling"),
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


# The report runs no script, so a page around it takes the measurements.
FRAME = """<iframe src="report.html" width="{width}" height="800" onload="
  const page = this.contentDocument, root = page.documentElement, box = tag => tag.getBoundingClientRect();
  document.body.textContent = JSON.stringify({{
    overflow: root.scrollWidth - root.clientWidth,
    verdict: box(page.querySelector('h1')).bottom,
    plots: [...page.querySelectorAll('svg')].map(plot => [box(plot).width, box(plot).height]),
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
    assert [280 < across <= width and down > 60 for across, down in measured["plots"]] == [True] * 4
