"""Every command and file format as a whole process, against a short pandas script."""

import json
from functools import partial

from bench.files import OURS, folder, predictions, python, written
from bench.race import Race, Rivals

SIZES = {"100": 100, "100k": 100_000, "10M": 10_000_000}
START = """
import sys, numpy as np, pandas as pd
def read(path):
    if path.endswith("jsonl"): return pd.read_json(path, lines=True, engine="pyarrow")
    if path.endswith("xlsx"): return pd.read_excel(path, engine="calamine")
    return pd.read_parquet(path) if path.endswith("parquet") else pd.read_csv(path)
def losses(y, p): return -np.log((y * p + (1 - y) * (1 - p)).clip(2**-52))
a, *others = map(read, sys.argv[1:])
"""
MEAN = "print(losses(a.label, a.prob).mean())"
JOIN = "a = a.merge(others[0], on='id', validate='1:1'); " + MEAN
WIDE = "print(-np.log(a.filter(like='p_').to_numpy()[np.arange(len(a)), a.label]).mean())"
GROUPS = "a['loss'] = losses(a.label, a.prob); a.groupby('site').loss.agg(['mean', 'sem']); print(a.loss.mean())"
ROWS = "a['loss'] = losses(a.label, a.prob); a.to_csv(sys.argv[1] + '.out'); print(a.loss.mean())"
COMPARE = """
from scipy import stats
old, new = losses(a.label, a.prob), losses(a.label, a.other)
stats.ttest_rel(old, new)
print(min(old.mean(), new.mean()))
"""
REPORT = """
from sklearn.calibration import CalibrationDisplay
CalibrationDisplay.from_predictions(a.label, a.prob).figure_.savefig(sys.argv[1] + ".svg")
print(losses(a.label, a.prob).mean())
"""


def against_pandas(arguments, script, *paths, tolerance=1e-9):
    def ours():
        if tolerance is None:
            return python(OURS, *arguments)
        result = json.loads(python(OURS, *arguments, "--json"))
        return result.get("models", [result])[0]["log_loss"]

    return Race(ours, [Rivals({"pandas": lambda: float(python(START + script, *paths))}, 1, tolerance)])


def in_format(suffix, rows, command="score"):
    path = predictions(suffix, rows)
    return against_pandas([command, path], MEAN, path)


def workbook(rows):
    import pandas as pd

    pd.read_csv(predictions("csv", rows)).to_excel(path := folder() / f"{rows}.xlsx", index=False)
    return against_pandas(["score", path], MEAN, path)


def derived(name, columns, rows, order=""):
    return written(f"{name}{rows}.csv", f"SELECT {columns} FROM '{predictions('parquet', rows)}' {order}")


def joined(rows):
    truth, submission = derived("truth", "id, label", rows), derived("sent", "id, prob", rows, "ORDER BY random()")
    return against_pandas(["score", submission, "--truth-file", truth], JOIN, truth, submission)


def grouped(rows):
    path = derived("sites", "label, prob, 'site ' || id % 50 AS site", rows)
    return against_pandas(["score", path, "--by", "site"], GROUPS, path)


def exported(rows):
    path = predictions("csv", rows)
    return against_pandas(["score", path, "--rows", folder() / "rows.csv"], ROWS, path)


def two_models(rows):
    return derived("models", "label, prob, prob ** 1.5 AS other", rows)


def compared(rows):
    path = two_models(rows)
    return against_pandas(["compare", path], COMPARE, path)


def reported(rows):
    path = predictions("csv", rows)
    return against_pandas(["report", path, "-o", folder() / "report.html"], REPORT, path, tolerance=None)


def wide(count, rows):
    columns = ", ".join(f"(0.999 + random() / 500) / {count} AS p_{column}" for column in range(count))
    path = written(f"wide{count}x{rows}.csv", f"SELECT range % {count} AS label, {columns} FROM range({rows})")
    return against_pandas(["score", path], WIDE, path)


KINDS = {
    **{f"score, {suffix}": partial(in_format, suffix) for suffix in ("csv", "csv.gz", "csv.zst", "parquet", "jsonl")},
    "score --by": grouped,
    "score --truth-file": joined,
    "score --rows": exported,
    "explain": partial(in_format, "csv", command="explain"),
    "compare": compared,
    "report": reported,
}
CASES = {f"{kind}, {size}": partial(prepare, rows) for kind, prepare in KINDS.items() for size, rows in SIZES.items()}
CASES |= {
    "score, xlsx, 100": partial(workbook, 100),
    "score, xlsx, 100k": partial(workbook, 100_000),
    "score, 17 columns, 1M": partial(wide, 17, 1_000_000),
    "score, 1,000 columns, 20k": partial(wide, 1000, 20_000),
    "score, 5,000 columns, 5k": partial(wide, 5000, 5000),
}
