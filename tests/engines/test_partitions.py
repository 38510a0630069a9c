"""What partitions rely on, without an engine."""

import subprocess
import sys

import pyarrow as pa
import pytest
from engines.contract import assert_same

from logloss import InputError, evaluate_table
from logloss.backends.threads import thread_count
from logloss.sources.engines.partitions import attempt

TRUTHS = [
    pa.array([1, 0, 1], pa.int8()),
    pa.array([1, 0, 1], pa.uint64()),
    pa.array([True, False, True]),
    pa.array([1.0, 0.0, float("nan")]),
    pa.array([0.5, 0.0, 1.0], pa.float32()),
    pa.array(["yes", " no", "NA"], pa.large_string()),
    pa.array(["yes", "no", "yes"]).dictionary_encode(),
]
PROBAS = [
    pa.array([0.9, 0.2, float("nan")]),
    pa.array([0.9, 0.2, 0.0], pa.float32()),
    pa.array([[0.1, 0.9], [0.8, 0.2], [0.5, 0.5], [1.0]]).slice(0, 3),
    pa.array([[1.0, 0.0], [0.1, 0.9], [0.8, 0.2], [0.5, 0.5]], pa.large_list(pa.float32())).slice(1),
    pa.array([[0.1, 0.9], [0.8, 0.2], [0.5, None]], pa.list_(pa.float64(), 2)),
]
KEYS = [
    pa.array([2**62, 2**62 + 1, 2**62]),
    pa.array([0.5, float("nan"), 0.5]),
    pa.array([True, False, True]),
    pa.array(["a b", "NA", "a b"]).dictionary_encode(),
    pa.array(["a", "a ", ""]),
    pa.array(["a", "a\n", "b"]),
    pa.array(["\xe9", "e\u0301", "e"]),
]


@pytest.mark.parametrize(
    ("truth", "proba", "key"),
    [
        *((truth, PROBAS[1], KEYS[0]) for truth in TRUTHS),
        *((TRUTHS[0], proba, KEYS[0]) for proba in PROBAS),
        *((TRUTHS[0], PROBAS[1], key) for key in KEYS),
    ],
)
def test_columns_read_as_they_stand_give_what_sql_gives(truth, proba, key):
    table = pa.table({"y": truth, "p": proba, "key": key})
    keywords = {"truth": "y", "proba": "p", "by": "key", "drop_missing": True, "eps": "auto"}
    assert_same(evaluate_table(table, **keywords), evaluate_table(table, where="1 = 1", **keywords))


def test_a_short_list_is_refused():
    with pytest.raises(InputError, match=r"row 1.*a list of 2 numbers"):
        evaluate_table(pa.table({"y": [0, 1, 1], "p": [[0.1, 0.9], [1.0], [0.2, 0.3, 0.5]]}))


def test_a_task_has_one_thread():
    assert attempt(lambda _: thread_count(), None, 0).result() == 1


def test_local_tables_load_no_engine():
    code = (
        "import sys, logloss; logloss.evaluate_table({'y': [0, 1], 'p': [0.2, 0.7]});"
        "assert not {'dask', 'distributed', 'pyspark'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
