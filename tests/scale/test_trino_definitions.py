"""Tasks for Trino, as far as they go without one."""

import socket
from collections.abc import Iterator

import pytest

from harness import Lake
from pipelines import status_of

TABLES = """
    CREATE TABLE a (n BIGINT); CREATE TABLE b (n BIGINT); CREATE TABLE k (n BIGINT PRIMARY KEY);
    CREATE TABLE copy (n BIGINT); CREATE VIEW seen AS FROM a;
"""
# DuckDB could not run this.
STATEMENT = (
    "INSERT INTO copy SELECT reduce(ARRAY[a.n, b.n], 0, (s, x) -> s + x, s -> s) "
    "FROM a LEFT JOIN b ON true WHERE a.ingest_ms > :parent_version"
)
PIPELINE = f"{TABLES} CREATE TASK t WITH (engine = 'trino') AS {STATEMENT}; CREATE TRIGGER on_a ON a EXECUTE t;"


@pytest.fixture
def down() -> Iterator[str]:
    """The address of a port that is ours, and refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def test_a_definition_is_shown_and_can_be_applied_again(lake: Lake) -> None:
    lake.sql(PIPELINE)
    shown = lake.value("SHOW CREATE TASK t").rstrip(";")
    assert shown == f"CREATE TASK t WITH (engine = 'trino') AS\n    {STATEMENT}"
    for again in (PIPELINE, shown, shown.replace("'trino'", "'TRINO', on_error = 'fail'")):
        assert "created" not in lake.sql(again).stderr


def test_the_engine_is_part_of_the_definition(lake: Lake) -> None:
    task = "TASK t {} AS INSERT INTO copy SELECT n FROM a"
    lake.sql(f"{TABLES} CREATE " + task.format("WITH (on_error = 'fail')"))
    on_trino = task.format("WITH (engine = 'trino')")
    assert "+ CREATE TASK t WITH (engine = 'trino')" in lake.fails(f"CREATE {on_trino}")
    lake.sql(f"CREATE OR REPLACE {on_trino}")
    assert "it runs on Trino, so it needs --trino URL" in lake.fails("EXECUTE t")
    lake.sql("CREATE OR REPLACE " + task.format("WITH (engine = 'ingot')") + "; EXECUTE t")


@pytest.fixture(scope="module")
def defined(module_lake: Lake) -> Lake:
    module_lake.sql(TABLES)
    return module_lake


@pytest.mark.parametrize(
    ("statement", "error", "marked"),
    [
        ("UPDATE k SET n = 1", "a task on Trino is INSERT INTO table SELECT", "UPDATE"),
        ("WITH x AS (SELECT 1) INSERT INTO copy SELECT * FROM x", "a WITH goes before that SELECT", "WITH x"),
        ("INSERT INTO copy", "expected a query for Trino", None),
        ("INSERT INTO none SELECT 1", "there is no table named none", "none"),
        ("INSERT INTO copy (m) SELECT 1", "copy has no column m", None),
        ("INSERT INTO copy SELECT n FROM a ON CONFLICT DO NOTHING", "ON CONFLICT needs a PRIMARY KEY", "copy"),
        ("INSERT INTO copy SELECT n FROM a, hive.web.pages", "there is no table named hive.web.pages", "hive"),
        ("INSERT INTO copy SELECT n FROM seen", "seen is a view", "seen"),
        ("INSERT INTO copy SELECT 1 FROM system.tables", "can read only tables", "system"),
        ("INSERT INTO copy SELECT 1 FROM TABLE(sequence(1, 2))", "cannot use TABLE or table functions", "TABLE("),
        ("INSERT INTO copy SELECT n FROM a VERSION AS OF 3", "filter on ingest_ms", "VERSION"),
        ("INSERT INTO copy SELECT n FROM k ALL VERSIONS", "as t_history", "ALL"),
        ("INSERT INTO copy SELECT n FROM :name", "cannot name a table", ":name"),
        ("INSERT INTO copy SELECT length($$'$$), :p", "Trino has no such quotes", "$$"),
        ("MERGE INTO k USING a ON true WHEN MATCHED THEN DELETE", "takes its query in parentheses", "USING"),
        ("MERGE INTO b USING (SELECT 1) s ON true WHEN MATCHED THEN DELETE", "needs a table with a PRIMARY", None),
        ("MERGE INTO k USING (SELECT 1) s ON n IN (FROM a) WHEN MATCHED THEN DELETE", "has one query", "(FROM"),
        ("MERGE INTO k USING (SELECT 1) s ON true WHEN MATCHED THEN oops", "syntax error", "oops"),
    ],
)
def test_what_is_not_supported_is_refused(defined: Lake, statement: str, error: str, marked: str | None) -> None:
    message = defined.fails(f"CREATE TASK t WITH (engine = 'trino') AS\n{statement}")
    assert error in message
    assert marked is None or f"line 2, column {statement.index(marked) + 1} " in message


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ("engine = 'spark'", "engine is 'ingot' or 'trino'"),
        ("on_error = 'reject', engine = 'trino'", "a task on Trino cannot reject rows"),
        ("motor = 'trino'", "a task's options are on_error, unmatched"),
    ],
)
def test_wrong_options_are_refused(defined: Lake, options: str, error: str) -> None:
    assert error in defined.fails(f"CREATE TASK t WITH ({options}) AS {STATEMENT}")


def test_a_table_that_it_reads_cannot_be_dropped(lake: Lake) -> None:
    lake.sql(PIPELINE)
    assert "this would break the task t" in lake.fails("DROP TABLE b")


def test_a_command_without_trino_leaves_the_task_waiting(lake: Lake) -> None:
    assert "t waits: it runs on Trino" in lake.sql(f"{PIPELINE} INSERT INTO a VALUES (1)").stderr
    assert lake.value("SELECT count(*) FROM system.service_tracker WHERE service = 't'") == 0
    assert status_of(lake, "t", "backlog_rows") == (1,)


def test_a_trino_that_is_down_fails_the_run_and_keeps_the_window(lake: Lake, down: str) -> None:
    error = lake.fails(f"{PIPELINE} INSERT INTO a VALUES (1)", "--trino", f"http://me:hunter2@{down}")
    assert f"task t failed: Trino cannot be reached: the connection to http://{down} failed" in error
    (run,) = lake.query("FROM system.service_tracker WHERE service = 't'")
    assert (run["status"], run["instance"]["engine"]) == ("failed", "trino")
    assert "hunter2" not in error + str(run)
    assert status_of(lake, "t", "backlog_rows", "failures") == (1, 1)
    assert "--trino is not a URL" in lake.fails("EXECUTE t", "--trino", down)


def test_a_rebuild_without_trino_changes_nothing(lake: Lake) -> None:
    lake.sql(f"{PIPELINE} INSERT INTO a VALUES (1); INSERT INTO copy VALUES (7)")
    assert "it needs --trino URL" in lake.run("rebuild", "copy", "--force", status=1).stderr
    assert lake.rows("SELECT n FROM copy") == [(7,)]
