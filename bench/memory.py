"""The memory that arrays and files take."""

import tracemalloc

import numpy as np

import logloss
from bench import files
from bench.arrays import binary, classes

HEADER = "| Work | Memory | Target | Met |\n|---|---|---|---|"


def extra(call, *arguments, **options):
    """NumPy reports its arrays to tracemalloc, and the kernels allocate nothing."""
    call(*arguments, **options)
    tracemalloc.start()
    call(*arguments, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def layouts():
    yield binary(50_000_000)
    yield [array[::2] for array in binary(50_000_000, np.float16)]
    for count in (10, 5000):
        truth, proba = classes(50_000_000 // count, count)
        yield from ((truth, np.asarray(proba, dtype, order)) for dtype in ("f8", "f4", ">f8") for order in "CF")
        yield truth + 1, proba
        yield proba[::-1], proba


def row(work, megabytes, most=None):
    met = "" if most is None else "yes" if megabytes <= most else "**no**"
    print(
        f"| {work} | {megabytes:,.{1 if megabytes < 100 else 0}f} MB | {f'{most} MB' if most else ''} | {met} |",
        flush=True,
    )


def print_sizes():
    """The larger CSV file takes 6 GB of disk."""
    print(HEADER)
    for call in (logloss.log_loss, logloss.evaluate):
        worst = max(extra(call, *arrays) for arrays in layouts())
        row(f"Extra for `{call.__name__}`: the worst of 18 types and layouts, of up to 50M values", worst, 32)
    row("Extra for `calibration`, 10M rows", extra(logloss.calibration, *binary(10_000_000)))
    for suffix in ("csv", "parquet"):
        for rows in (files.ROWS, 10 * files.ROWS):
            path = files.predictions(suffix, rows)
            row(f"Peak of `logloss score`, {rows // 10**6}M rows, {suffix}", files.peak_megabytes("score", path), 600)
            path.unlink()
