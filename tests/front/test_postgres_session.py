"""Statements, errors, settings and transactions over PostgreSQL's protocol, with psycopg."""

from collections.abc import Iterator
from datetime import UTC, datetime

import psycopg
import pytest
from psycopg.pq import TransactionStatus

from harness import Lake
from pg_clients import Connection, connect, notices_of, refused
from serving import ENDLESS_QUERY, NEVER_PUBLISH, Server


@pytest.fixture(scope="module")
def server(module_lake: Lake) -> Server:
    module_lake.sql(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER NOT NULL CHECK (n > 0)); INSERT INTO t VALUES (1, 1)"
    )
    # Without the role `tasks`, which could run a task before the session that is to hear its warning.
    return Server(module_lake, "--roles", "ingest,nursery,query", *NEVER_PUBLISH)


@pytest.fixture
def db(server: Server) -> Iterator[Connection]:
    with connect(server) as connection:
        yield connection


def value(db: Connection, sql: str) -> object:
    ((only,),) = db.execute(sql).fetchall()
    return only


def test_each_statement_of_a_message_has_its_tag(db: Connection) -> None:
    cursor = db.execute("""
        CREATE TABLE tags (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO tags VALUES (1, 1), (2, 2);;
        CREATE OR REPLACE VIEW big AS FROM tags WHERE n > 1; UPDATE tags SET n = 5; SET application_name = x;
        WITH one AS (SELECT 1 AS id) DELETE FROM tags WHERE id IN (FROM one);
        MERGE INTO tags USING (SELECT 3 AS id) USING (id) WHEN NOT MATCHED THEN INSERT VALUES (3, 3);
        SELECT version(); FROM big; DESCRIBE tags; SHOW CREATE VIEW big;
        EXPLAIN SELECT 1; SHOW TimeZone; DROP VIEW big""")
    assert [result.statusmessage for result in cursor.results()] == [
        *("CREATE TABLE", "INSERT 0 2", "CREATE VIEW", "UPDATE 2", "SET", "DELETE 1", "MERGE 1"),
        *("SELECT 1", "SELECT 2", "SELECT 6", "SELECT 1", "SELECT 1", "SELECT 1", "DROP VIEW"),
    ]


def test_a_script_is_checked_before_it_runs(db: Connection) -> None:
    with refused("42P01", "missing"):
        db.execute("CREATE TABLE never (n INTEGER); INSERT INTO t VALUES (7, 7); FROM missing")
    assert value(db, "SELECT count(*) FROM t WHERE id = 7") == 0
    assert value(db, "SELECT count(*) FROM system.tables WHERE table_name = 'never'") == 0


@pytest.mark.parametrize(
    ("sql", "state", "at"),
    [
        ("SELECT 'é'; SELECT 1 FORM t", "42601", "t"),
        ("SET application_name = 'é'; SELEKT 1", "42601", "SELEKT 1"),
        ("SELECT 'open", "42601", "'open"),
        ("SHOW TimeZone; SELECT nope FROM public.t", "42703", "nope FROM public.t"),
        ("FROM nowhere", "42P01", "nowhere"),
        ("SELECT nofunction(1)", "42883", "nofunction(1)"),
        ("SELECT $1", "42P02", "$1"),
        ("SELECT 'x'::INTEGER", "22P02", "::INTEGER"),
        ("SELECT 2147483647 + n FROM t", "22003", None),
        ("INSERT INTO t VALUES (1, 1)", "23505", None),
        ("INSERT INTO t VALUES (2, NULL)", "23502", None),
        ("INSERT INTO t VALUES (2, 0)", "23514", None),
        ("FROM READ_JSONL('/etc/passwd')", "42501", "READ_JSONL('/etc/passwd')"),
        ("COPY t TO STDOUT", "0A000", None),
        ("FROM pg_catalog.pg_locks", "42P01", None),
        ("SHOW work_mem", "42704", None),
    ],
)
def test_an_error_has_its_sqlstate_and_place(db: Connection, sql: str, state: str, at: str | None) -> None:
    with refused(state) as caught:
        db.execute(sql)
    position = caught.value.diag.statement_position
    assert (position and sql[int(position) - 1 :]) == at
    assert value(db, "SELECT 1") == 1


def test_a_failed_task_fails_the_write_that_fired_it(db: Connection) -> None:
    db.execute("""CREATE TABLE words (w VARCHAR); CREATE TABLE numbers (n INTEGER);
        CREATE TASK parse WITH (on_error = 'fail') AS
            INSERT INTO numbers SELECT w::INTEGER FROM words WHERE ingest_ms > :parent_version;
        CREATE TRIGGER on_words ON words EXECUTE parse""")
    db.execute("INSERT INTO words VALUES (%s)", ["1"])
    assert value(db, "SELECT n FROM numbers") == 1
    with refused("P0001", "the statements were applied, but"):
        db.execute("INSERT INTO words VALUES (%s)", ["one"])
    assert value(db, "SELECT count(*) FROM words") == 2


def test_a_row_written_with_parameters_leads_to_its_line(db: Connection, module_lake: Lake) -> None:
    module_lake.land_lines("raw", ["it's this", "not that"])
    db.execute("CREATE TABLE counted (n BIGINT)")
    db.execute("INSERT INTO counted SELECT count(*) FROM raw WHERE entry LIKE %s", ["it's%"])
    (why,) = module_lake.run("why", "counted", "--where", "n = 1", "--format", "json").json()
    assert [source["entry"] for source in why["sources"]] == ["it's this"]


def test_unpublished_rows_are_read_and_warnings_are_notices(server: Server, db: Connection) -> None:
    notices = notices_of(db)
    server.send_logs("just now")
    assert db.execute("SELECT body, ingest_ms FROM telemetry").fetchall() == [("just now", None)]
    db.execute("CREATE TABLE bodies (b VARCHAR); INSERT INTO bodies SELECT body FROM telemetry")
    assert (db.execute("FROM bodies SELECT b").fetchall(), notices) == ([("just now",)], [])
    db.execute("""CREATE TABLE numbers (n INT);
                  CREATE TASK t AS INSERT INTO numbers SELECT b FROM bodies WHERE ingest_ms > :parent_version;
                  CREATE TRIGGER g ON bodies EXECUTE t FROM BEGINNING""")
    assert [notice[:32] for notice in notices] == ["WARNING: task t rejected 1 row: "]
    db.execute("SET client_min_messages = error; INSERT INTO bodies VALUES ('no number either')")
    assert len(notices) == 1


@pytest.mark.parametrize("start", ["2026-03-02T00:00:00.5Z", datetime(2026, 3, 2, tzinfo=UTC)])
def test_parameters_prune(db: Connection, start: str | datetime) -> None:
    db.execute("DROP TABLE IF EXISTS days; CREATE TABLE days (seen TIMESTAMP)")
    db.cursor().executemany("INSERT INTO days VALUES (%s)", [[f"2026-03-0{day} 12:00:00"] for day in (1, 2)])
    notices = notices_of(db)
    db.execute("SET ingot.stats = on")
    assert db.execute("SELECT count(*) FROM days WHERE seen >= %s", [start]).fetchall() == [(1,)]
    assert [notice[:38] for notice in notices] == ["NOTICE: read 1 of 2 segments (1 pruned"]


def test_prepared_statements_and_pipelines(db: Connection) -> None:
    assert [db.execute("SELECT %s * 2", [n], prepare=True).fetchone() for n in (1, 2, 3)] == [(2,), (4,), (6,)]
    db.execute("CREATE TABLE piped (n INTEGER PRIMARY KEY)")
    with refused("23505") as caught:
        db.cursor().executemany("INSERT INTO piped VALUES (%s)", [[1], [2], [2], [3]])
    assert "What earlier statements wrote stays" in caught.value.diag.message_detail
    assert db.execute("SELECT n FROM piped ORDER BY n").fetchall() == [(1,), (2,)]


def test_settings_are_honoured_or_refused(server: Server) -> None:
    with connect(server, application_name="first", options="-c statement_timeout=1min -c TimeZone=CET") as db:
        assert (value(db, "SHOW statement_timeout"), value(db, "SHOW TIME ZONE")) == ("60s", "UTC")
        assert (db.info.server_version, db.info.encoding) == (160000, "utf-8")
        db.execute("SET application_name TO 'it''s'; SET TIME ZONE 'UTC'; SET extra_float_digits = 3; SET NAMES 'UTF8'")
        assert (
            db.info.parameter_status("application_name")
            == value(db, "SELECT current_setting('application_name')")
            == "it's"
        )
        for sql in (
            "SET TIME ZONE 'CET'",
            "SET client_encoding = LATIN1",
            "SET search_path = ops",
            "SET DateStyle = SQL",
        ):
            with refused("0A000", "cannot be"):
                db.execute(sql)
        with refused("55P02", "always on"):
            db.execute("SET standard_conforming_strings = off")

        db.execute("SET statement_timeout = 50")
        with refused("57014", "statement_timeout"):
            db.execute(ENDLESS_QUERY)
        db.execute("DISCARD ALL")
        shown = dict(db.execute("SHOW ALL").fetchall())
        assert (shown["application_name"], shown["statement_timeout"]) == ("first", "60s")


def test_a_transaction_scopes_settings_and_stops_at_an_error(db: Connection) -> None:
    db.execute("BEGIN; SET application_name = kept; SET LOCAL extra_float_digits = 2")
    assert (db.info.transaction_status, value(db, "SHOW extra_float_digits")) == (TransactionStatus.INTRANS, "2")
    db.execute("COMMIT; BEGIN; SET application_name = dropped")
    with refused("42P01"):
        db.execute("FROM nowhere")
    with refused("25P02"):
        db.execute("INSERT INTO t VALUES (9, 9)")
    assert db.execute("COMMIT").statusmessage == "ROLLBACK"
    assert (value(db, "SHOW application_name"), value(db, "SHOW extra_float_digits")) == ("kept", "1")

    with db.transaction():
        with refused("42P01"), db.transaction():
            db.execute("FROM nowhere")
        assert value(db, "SELECT count(*) FROM t WHERE id = 9") == 0
    with refused("0A000", "READ COMMITTED"):
        db.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
    assert db.info.transaction_status == TransactionStatus.IDLE


def test_a_message_that_cannot_be_a_transaction_runs_once_and_says_what_stays(db: Connection) -> None:
    db.execute("CREATE TABLE kept (n INTEGER); CREATE MATERIALIZED VIEW total AS SELECT count(*) AS n FROM kept")
    cursor = db.execute("INSERT INTO kept VALUES (1); SELECT n FROM total")
    assert (cursor.statusmessage, cursor.nextset(), cursor.fetchall(), cursor.nextset()) == (
        "INSERT 0 1",
        True,
        [(1,)],
        None,
    )
    with refused("0A000", "cannot undo a write") as caught:
        db.execute("INSERT INTO kept VALUES (2); DROP MATERIALIZED VIEW total; ROLLBACK")
    assert "What earlier statements wrote stays" in caught.value.diag.message_detail
    assert db.execute("SELECT n FROM kept ORDER BY n").fetchall() == [(1,), (2,)]


def test_read_only_is_enforced(server: Server) -> None:
    with connect(server, autocommit=False) as db:
        db.read_only = True
        with refused("25006"):
            db.execute("INSERT INTO t VALUES (8, 8)")
        db.rollback()
    with connect(server, options="-c default_transaction_read_only=on") as db, refused("25006", "DROP"):
        db.execute("SELECT 1; DROP TABLE t")
    assert server.value("SELECT count(*) FROM t WHERE id = 8") == 0


def test_public_is_the_schema_of_names_without_a_prefix(db: Connection) -> None:
    db.execute("CREATE TABLE public.plain (public STRUCT(x INTEGER), user VARCHAR)")
    db.execute('INSERT INTO "public"."plain" VALUES ({x: 1}, \'bob\')')
    row = db.execute("SELECT public.x, user, public.plain.user, current_database() FROM public.plain").fetchone()
    assert row == (1, "bob", "bob", "lake")
    cursor = db.execute("SELECT current_user, current_schema(), version()")
    assert [column.name for column in cursor.description] == ["current_user", "current_schema", "version"]
    assert " ".join(cursor.fetchone()).startswith("ada public PostgreSQL 16.0 (Ingot ")


def test_a_pool_can_reset_a_session(db: Connection) -> None:
    db.execute("SET application_name = used")
    db.execute("SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL; DEALLOCATE ALL")
    assert value(db, "SHOW application_name") == ""


def test_psycopg_finds_a_type(db: Connection) -> None:
    found = psycopg.types.TypeInfo.fetch(db, "timestamptz")
    assert (found.oid, found.array_oid, psycopg.types.TypeInfo.fetch(db, "hstore")) == (1184, 1185, None)
