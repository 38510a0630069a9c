"""Queries on DuckDB, SQLite and PostgreSQL: the same answer as a frame, nothing changed, and no password shown."""

import contextlib
import json
import signal
import sqlite3
import threading
import time
from urllib.parse import quote

import duckdb
import pyarrow as pa
import pytest
from files.expected import loss, loss_of, predictions, refusal
from files.servers import PASSWORD, postgres_server
from oracle import nats

from logloss import InputError, compare_table, evaluate_table, write_report
from logloss.cli.app import run

pytestmark = pytest.mark.usefixtures("small_batches")
adbc_postgres = pytest.importorskip("adbc_driver_postgresql.dbapi")
adbc_sqlite = pytest.importorskip("adbc_driver_sqlite.dbapi")

TABLE = predictions(3000)
RIGHT = loss_of(TABLE)


@pytest.fixture(scope="module")
def host():
    with postgres_server() as host:
        with adbc_postgres.connect(address(host), autocommit=True) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("scores", pa.table(TABLE))
        yield host


def address(host, password=PASSWORD):
    return f"postgresql://tester:{quote(password, safe='')}@{host}/postgres"


def sqlite_file(path, script="", rows=()):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(script) if script else TABLE.to_sql("scores", connection, index=False)
        for row in rows:
            connection.execute(f"INSERT INTO t VALUES ({', '.join('?' * len(row))})", row)
    return path


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def database(request, tmp_path):
    if request.param == "postgres":
        return address(request.getfixturevalue("host"))
    path = tmp_path / "it's 100%?.db"
    if request.param == "sqlite":
        return sqlite_file(path)
    with duckdb.connect(tmp_path / "p.db") as connection:
        connection.from_df(TABLE).create("scores")
    return (tmp_path / "p.db").rename(tmp_path / "it's 100%.db")


class TestEveryDatabase:
    def test_its_only_table(self, database):
        keywords = {"by": ["day", "shard"], "every": "week", "where": "id >= 10", "id": "id"}
        assert evaluate_table(database, **keywords).to_dict() == evaluate_table(TABLE, **keywords).to_dict()

    def test_a_query(self, database):
        query = 'WITH t AS (SELECT * FROM scores) SELECT label, 1 - p AS "P", p FROM t WHERE shard = 1 -- a comment\n;'
        assert loss(database, query=query, proba="p") == loss_of(TABLE[TABLE.shard == 1])

    def test_a_name_that_comes_twice(self, database):
        assert "2 columns are called 'p'" in refusal(
            database, query="SELECT label, p, 1 - p AS p FROM scores", proba="p"
        )

    def test_only_the_columns_in_use_are_computed(self, database):
        overflow = "CASE WHEN id > 2500 THEN abs(id - id - 9223372036854775807 - 1) ELSE 0 END"
        query = f"SELECT label, p, {overflow} AS other FROM scores"
        assert "Cannot be read" in refusal(database, query=query, by="other")
        assert loss(database, query=query, truth="label") == RIGHT

    @pytest.mark.parametrize(
        "query",
        ["DROP TABLE scores", "DELETE FROM scores RETURNING *", "SELECT * FROM scores; DROP TABLE scores", "SELEC"],
    )
    def test_nothing_but_a_query_is_run(self, database, query):
        assert refusal(database, query=query)
        assert loss(database) == RIGHT

    def test_bad_cells_and_no_rows(self, database):
        query = "SELECT label, CASE WHEN id = 2900 THEN {} ELSE CAST(p AS TEXT) END AS p FROM scores"
        assert "'p' holds 'oops'" in refusal(database, query=query.format("'oops'"))
        assert evaluate_table(database, query=query.format("NULL"), drop_missing=True).dropped == 1
        assert "no rows" in refusal(database, query="SELECT * FROM scores WHERE id < 0")

    def test_rows_pair_by_position_only_on_request(self, database):
        keywords = {"query": "SELECT p FROM scores ORDER BY id", "truth_file": TABLE[["label"]]}
        assert "no certain order" in refusal(database, **keywords)
        assert loss(database, id="", **keywords) == RIGHT
        assert loss(database, query="SELECT id, p FROM scores ORDER BY p", truth_file=TABLE[["id", "label"]]) == RIGHT


@pytest.mark.parametrize("first_slow_row", [0, 2000])
def test_a_signal_cancels_the_query(first_slow_row, host):
    """The query waits either in its sample or in the pass that follows, and its session must end with the call."""
    slow = f"CASE WHEN id = {first_slow_row} THEN length(pg_sleep(8)::text) ELSE label END"
    start, sleeping = time.monotonic(), "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with adbc_postgres.connect(address(host), autocommit=True) as connection, connection.cursor() as cursor:

        def interrupt():
            while cursor.execute(sleeping).fetchall() != [(1,)]:
                time.sleep(0.01)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        threading.Thread(target=interrupt, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            loss(address(host), query=f"SELECT {slow} AS label, p FROM scores")
        assert cursor.execute(sleeping).fetchall() == [(0,)]
    assert time.monotonic() - start < 8  # Otherwise the query has merely run to its end.


def test_a_query_needs_a_database():
    assert "query=" in refusal(TABLE, query="SELECT 1")


def test_several_tables_are_listed(tmp_path):
    path = sqlite_file(tmp_path / "p.db", 'CREATE TABLE a(x); CREATE VIEW "b ""c" AS SELECT 1 AS label, 0.9 AS p')
    with pytest.raises(InputError, match="2 tables and views") as caught:
        evaluate_table(path)
    assert loss(path, query=caught.value.fix.parts[3].value) == nats(0.9)


def test_sqlite_cells_of_any_type(tmp_path):
    """The first rows are null, then whole, and only then fractions, with a word among them."""
    rows = (
        [(1, None, 2**60)] * 1500 + [(1, 1, 2**60 + 1)] * 1500 + [("1", 0.1234567890123456, 1.5), (0, "n/a", b"\xff")]
    )
    path = sqlite_file(tmp_path / "p.db", "CREATE TABLE t(label, p, site)", rows)
    summary = evaluate_table(path, truth="label", proba="p", by="site", drop_missing=True, eps=0)
    assert (summary.dropped, summary.log_loss) == (1501, nats(*[1] * 1500, 0.1234567890123456))
    assert set(summary.groups) == {str(2**60 + 1), "1.5"}


def test_a_file_that_is_cut_short(database):
    if not isinstance(database, str):
        database.write_bytes(database.read_bytes()[: database.stat().st_size // 2])
        assert "Cannot be read" in refusal(database)


def test_a_duckdb_file_that_this_process_is_writing(tmp_path):
    with duckdb.connect(path := tmp_path / "runs.duckdb") as connection:
        connection.from_df(TABLE).create("scores")
        settings = "SELECT current_setting('memory_limit'), current_setting('TimeZone')"
        before = connection.execute("SET TimeZone = 'Asia/Tokyo'").execute(settings).fetchall()
        assert loss(path) == loss(connection.sql("FROM scores")) == RIGHT
        assert connection.execute(settings).fetchall() == before
    assert loss(path, query="FROM runs.main.scores; -- all", truth_file=path, id="id") == RIGHT


def test_an_adbc_cursor(tmp_path):
    with adbc_sqlite.connect(str(sqlite_file(tmp_path / "p.db"))) as connection, connection.cursor() as cursor:
        assert "on which a query has been run" in refusal(cursor)
        cursor.execute("SELECT * FROM scores")
        assert loss(cursor) == RIGHT


def test_postgres_types(host):
    query = """SELECT label = 1 AS label, ARRAY[1 - p::numeric, p::numeric] AS both, p::numeric AS p,
        point(1, 2) AS other, md5(shard::text)::uuid AS user_key, (day || ' 23:30')::timestamptz AS at
        FROM scores"""
    for proba in ("both", "p"):
        summary = evaluate_table(address(host), query=query, proba=proba, by="at", every="hour", cluster="user_key")
        assert summary.log_loss == pytest.approx(RIGHT.expected, rel=1e-12)
        assert next(iter(summary.groups)) == "2024-01-01T23:00:00"
        assert summary.stderr == pytest.approx(evaluate_table(TABLE, cluster="shard").stderr, rel=1e-9)


def test_postgres_is_read_only(host):
    query = "SELECT label, p FROM scores FOR UPDATE"
    assert "read-only" in refusal(address(host), query=query)


def test_a_connection_that_is_lost_midway(host):
    lost = "CASE WHEN n = 400000 THEN pg_terminate_backend(pg_backend_pid())::int ELSE n % 2 END"
    query = f"SELECT {lost} AS label, 0.5::float8 AS p FROM (SELECT generate_series(1, 900000) AS n) AS numbers"
    assert "Cannot be read" in refusal(address(host), query=query)


def test_no_password_is_shown(host, tmp_path, capsys):
    plain = f"postgresql+psycopg://tester:{PASSWORD}@{host}/postgres"
    as_parameter = f"postgres://{host}/postgres?user=tester&password={quote(PASSWORD, safe='')}"
    for source in (address(host), plain, as_parameter):
        assert run(["score", source, "--json", "--rows", str(tmp_path / "rows.csv")]) == 0
        assert run(["score", source, "--proba", "id"]) == run(["score", source, "--query", "SELEC"]) == 2
        assert run(["score", source.replace("hunter2", "hunter2%zz")]) == run(["score", source, source]) == 2
    for source in (f"mysql://tester:{PASSWORD}@{host}/db", f"host=127.0.0.1 password={PASSWORD}"):
        assert run(["score", source]) == 2
    comparison = compare_table(plain, as_parameter, id="id", proba="p")
    write_report(plain, output=tmp_path / "report.html")
    texts = [*capsys.readouterr(), json.dumps(comparison.to_dict()), (tmp_path / "report.html").read_text()]
    assert f"tester@{host}" in texts[1]
    assert not [word for word in ("hunter2", "s3cr3t") for text in texts if word in text]
