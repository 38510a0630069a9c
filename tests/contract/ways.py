"""One adapter for each way in to logloss. All take arrays, and return the public record or raise `InputError`."""

import contextlib
import csv
import dataclasses
import enum
import functools
import io
import json
import math
import re
import sqlite3
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import logloss
from logloss import InputError, backends
from logloss.cli.app import run


class Kind(enum.Enum):
    """The families of ways. Only these may differ from each other, and only as `differences.py` says."""

    WHOLE = enum.auto()
    STREAM = enum.auto()
    TABLE = enum.auto()


class Can(enum.Flag):
    """What not every way can express. A case that needs more than a way has is not generated for that way."""

    ANY_WAY = 0
    SUMMARY = enum.auto()  # The result is a whole summary, not only the loss.
    ANALYSES = enum.auto()  # There is a call that compares models, and one each for calibration and explanation.
    ALL_ROWS = enum.auto()  # One call has all the rows, so a later row can bear on how an earlier one is read.
    KEYWORDS = enum.auto()  # Options are Python values, so they include those that have no flag.
    CATEGORIES = enum.auto()  # Labels may be ordered categories.
    BYTES = enum.auto()  # NumPy's memory arrives as it is.
    LISTS = enum.auto()  # An Arrow column of lists may hold a null, or lists of several lengths.
    SHAPES = enum.auto()  # Each argument is an array of its own, with any shape, number type or mask.
    OBJECTS = enum.auto()  # Each argument is any Python object, and a pandas index means something.


class Way:
    """All ways share the call `evaluate(truth, proba, sample_weight=None, by=None, cluster=None, **options)`."""

    name: str
    kind: Kind
    can: Can
    examples = 8  # Hypothesis draws this many for each property.

    def __init__(self, request):
        self.fixture = request.getfixturevalue

    def spell(self, fix):
        """Return a fix, given as a Python keyword, as this way's messages write it."""
        return fix


class Arrays(Way):
    name, kind, can, examples = "evaluate", Kind.WHOLE, ~Can.ANY_WAY, 40
    backend = "compiled"  # Left to itself, a call on short lists would never reach the kernels.

    def hold(self, values):
        return values

    def call(self, function, truth, proba, options):
        held = {name: self.hold(value) if name in PER_ROW else value for name, value in given(options).items()}
        proba = {name: self.hold(own) for name, own in proba.items()} if isinstance(proba, dict) else self.hold(proba)
        with backends.use(self.backend):
            return function(self.hold(truth), proba, **held)

    def evaluate(self, truth, proba, **options):
        return self.call(logloss.evaluate, truth, proba, options)

    def compare(self, truth, models, **options):
        return self.call(logloss.compare, truth, models, options)

    def calibration(self, truth, proba, **options):
        return self.call(logloss.calibration, truth, proba, options)

    def explain(self, truth, proba, **options):
        return self.call(logloss.explain, truth, proba, options)


class Number(Arrays):
    """The bare loss has short cuts of its own."""

    name, can = "log_loss", ~(Can.SUMMARY | Can.ANALYSES)

    def evaluate(self, truth, proba, **options):
        return SimpleNamespace(log_loss=self.call(logloss.log_loss, truth, proba, options))


class PortableArrays(Arrays):
    name, backend, examples = "portable_evaluate", "portable", 8


class PortableNumber(Number):
    name, backend, examples = "portable_log_loss", "portable", 8


class DaskArrays(Arrays):
    name, can, examples = "dask_arrays", ~(Can.OBJECTS | Can.LISTS), 8

    def __init__(self, request):
        self.arrays, self.frames = use_dask(request)

    def hold(self, values):
        values = values.to_pandas() if isinstance(values, pl.Series) else values
        if isinstance(values, pd.api.extensions.ExtensionArray) or is_text_with_gaps(values):
            values = pd.Series(values)
        if isinstance(values, pd.Series | pd.DataFrame):
            return self.frames.from_pandas(values, npartitions=2)
        values = np.asanyarray(values)
        return self.arrays.from_array(values, chunks=(max(1, len(values) // 2), *values.shape[1:]), asarray=False)


class DaskNumber(Number, DaskArrays):
    name, can = "dask_log_loss", DaskArrays.can & Number.can


class OneUpdate(Way):
    name, kind, can, examples = "tally", Kind.STREAM, ~Can.ANALYSES, 40

    def evaluate(self, truth, proba, sample_weight=None, by=None, cluster=None, **options):
        return logloss.Tally(**options).update(truth, proba, sample_weight, by=by, cluster=cluster).summary()


class MergedTallies(OneUpdate):
    """One tally takes the first two thirds of the rows in two updates, and is added to another that has the rest."""

    name, can = "merged_tallies", OneUpdate.can & ~(Can.ALL_ROWS | Can.SHAPES | Can.OBJECTS)

    def evaluate(self, truth, proba, sample_weight=None, by=None, cluster=None, **options):
        first, second = logloss.Tally(**options), logloss.Tally(**options)
        edges = [math.ceil(len(truth) * third / 3) for third in range(4)]
        for tally, start, stop in zip([first, first, second], edges, edges[1:], strict=False):
            y, p, w, b, c = (None if x is None else x[start:stop] for x in (truth, proba, sample_weight, by, cluster))
            try:
                tally.update(y, p, w, by=b, cluster=c)
            except InputError as error:  # A tally counts rows from the start of the batch.
                raise dataclasses.replace(error, row=None if error.row is None else start + error.row) from error
        return (first + second).summary()


class Table(Way):
    """Puts all the arguments in one table, and names the columns of each."""

    kind, can = Kind.TABLE, Can.SUMMARY | Can.ALL_ROWS | Can.ANALYSES | Can.KEYWORDS | Can.LISTS
    prefers_lists = False  # Unnamed probabilities go in one column of lists, or else in numbered columns.

    def source(self, columns):
        raise NotImplementedError

    def call(self, function, truth, proba, options):
        options = given(options)
        if isinstance(proba, dict):
            columns, options["models"] = dict(proba), list(proba)
        else:
            columns = columns_of(proba, "p", as_lists=self.prefers_lists)
            options["proba"] = list(columns)
        truths = columns_of(truth, "y", as_lists=True)
        if truths.keys() & columns.keys():
            truths = {f"is_{name}": column for name, column in truths.items()}
        for argument, keyword in PER_ROW.items():
            if argument in options:
                columns |= columns_of(options.pop(argument), keyword, as_lists=True)
                options[keyword] = keyword
        return function(self.source(truths | columns), truth=list(truths), **options)

    def evaluate(self, truth, proba, **options):
        return self.call(logloss.evaluate_table, truth, proba, options)

    def compare(self, truth, models, **options):
        return self.call(logloss.compare_table, truth, models, options)

    def calibration(self, truth, proba, **options):
        return self.call(logloss.calibration_table, truth, proba, options)

    def explain(self, truth, proba, **options):
        return self.call(logloss.explain_table, truth, proba, options)


class PandasFrame(Table):
    name, can = "pandas", Table.can | Can.CATEGORIES | Can.BYTES

    def source(self, columns):
        return pd.DataFrame({name: x.to_pandas() if isinstance(x, pa.Array) else x for name, x in columns.items()})


class ArrowTable(Table):
    name, can, prefers_lists = "arrow", Table.can | Can.CATEGORIES, True

    def source(self, columns):
        return pa.table(columns)


class ArrowStream(ArrowTable):
    name, examples = "stream", 0

    def source(self, columns):
        table = super().source(columns)
        return table.to_reader(max(1, len(table) // 2))


class ParquetFile(Table):
    name = "parquet"

    def source(self, columns):
        path, table = self.fixture("tmp_path") / "table.parquet", without_categories(columns)
        pq.write_table(table, path, row_group_size=max(1, len(table) // 2))
        return path


class CsvFile(Table):
    name = "csv"

    def source(self, columns):
        path = self.fixture("tmp_path") / "table.csv"
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *zip(*pa.table(columns).to_pydict().values(), strict=True)])
        return path


class SqliteFile(Table):
    name, can, examples = "sqlite", Table.can & ~Can.LISTS, 0

    def call(self, function, truth, proba, options):
        """Only a query can have names that differ in letter case alone."""
        return super().call(
            lambda path, **keywords: function(path, query=self.query, **keywords), truth, proba, options
        )

    def source(self, columns):
        pytest.importorskip("adbc_driver_sqlite")
        path, table = self.fixture("tmp_path") / "table.db", pa.table(columns).to_pydict()
        rows = [[json.dumps(x) if isinstance(x, list) else x for x in row] for row in zip(*table.values(), strict=True)]
        with contextlib.closing(sqlite3.connect(path)) as connection, connection:
            names = ", ".join(f"c{index}" for index in range(len(table)))
            connection.executescript(f"PRAGMA synchronous = OFF; DROP TABLE IF EXISTS t; CREATE TABLE t({names})")
            connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(table))})", rows)
        self.query = "SELECT " + ", ".join(f'c{index} AS "{name}"' for index, name in enumerate(table)) + " FROM t"
        return path


class Command(CsvFile):
    """`logloss score --json` on a CSV file, with its output read back as a record or an error."""

    name, can = "command", Table.can & ~(Can.ANALYSES | Can.KEYWORDS)

    def spell(self, fix):
        return re.sub(r"(\w+)=(True)?", lambda option: flag(option[1]) + " ", fix).strip()

    def evaluate(self, truth, proba, **options):
        return self.call(self.score, truth, proba, options)

    def score(self, path, **options):
        arguments = ["score", str(path), "--json"]
        for keyword, value in options.items():
            if keyword in ("logits", "multilabel", "renormalize"):
                arguments.append(flag(keyword))
            else:
                arguments += [f"{flag(keyword)}={item}" for item in (value if np.ndim(value) else [value])]
        with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()) as errors:
            status = run(arguments)
        if status == 0:
            return summary_from_json(json.loads(output.getvalue()))
        message = errors.getvalue().replace(str(path), path.name)
        assert (status, output.getvalue(), message[:7]) == (2, "", "Error: ")
        line = re.search(r", line (\d+):", message)  # The header is line 1, so row 0 is line 2.
        raise InputError(message, message, line and int(line[1]) - 2, path.name)


class DaskFrame(PandasFrame):
    name = "dask_frame"

    def __init__(self, request):
        self.frames = use_dask(request)[1]

    def source(self, columns):
        return self.frames.from_pandas(super().source(columns), npartitions=2)


class SparkFrame(Table):
    name, prefers_lists, examples = "spark", True, 0

    def source(self, columns):
        return self.fixture("spark").createDataFrame(without_categories(columns))


LOCAL_WAYS = [
    *(Number, Arrays, PortableNumber, PortableArrays, DaskNumber, DaskArrays),
    *(OneUpdate, MergedTallies),
    *(PandasFrame, ArrowTable, ArrowStream, ParquetFile, CsvFile, SqliteFile, Command, DaskFrame),
]
PER_ROW = {"sample_weight": "weight", "by": "by", "cluster": "cluster"}  # Each argument has its keyword for tables.


def given(options):
    return {name: value for name, value in options.items() if value is not None}


def use_dask(request):
    """Return Dask's modules for arrays and frames, set to run in this thread and to leave lists as lists."""
    arrays, frames = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
    settings = pytest.importorskip("dask").config.set({"scheduler": "synchronous", "dataframe.convert-string": False})
    request.addfinalizer(functools.partial(settings.__exit__, None, None, None))
    return arrays, frames


def is_text_with_gaps(values):
    """NumPy would turn the gaps in such a list into text."""
    return isinstance(values, list) and {type(value) for value in values} == {str, float}


def columns_of(values, placeholder, as_lists):
    """Return one argument as columns, which keep the names that they have."""
    values = values.to_pandas() if isinstance(values, pl.Series) else values
    if isinstance(values, pd.DataFrame):
        return {str(name): column for name, column in values.items()}
    if isinstance(values, pd.Series | pd.api.extensions.ExtensionArray) or is_text_with_gaps(values):
        return {getattr(values, "name", None) or placeholder: pd.Series(values)}
    if isinstance(values, pa.Array):
        return {placeholder: values}
    if np.ndim(values) == 1:
        return {placeholder: pa.array(values) if any(value is None for value in values) else np.asarray(values)}
    if as_lists:
        return {placeholder: pa.array(np.asarray(values).tolist())}
    return {f"column_{index}": column for index, column in enumerate(np.transpose(values))}


def without_categories(columns):
    arrays = {name: pa.array(column) for name, column in columns.items()}
    return pa.table(
        {name: x.dictionary_decode() if isinstance(x, pa.DictionaryArray) else x for name, x in arrays.items()}
    )


def flag(keyword):
    return {"pos_label": "--positive"}.get(keyword, "--" + keyword.replace("_", "-"))


def summary_from_json(fields):
    """JSON has null for an undefined figure, and a list of groups in place of a mapping."""
    figures = {name: math.nan if value is None else value for name, value in fields.items()}
    figures["interval"] = tuple(fields["interval"] or (math.nan, math.nan))
    figures["notes"] = [SimpleNamespace(**note) for note in fields["notes"]]
    figures["groups"] = {group["key"]["by"]: summary_from_json(group) for group in fields["groups"]}
    return SimpleNamespace(**figures)
