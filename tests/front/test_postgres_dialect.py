"""SQL that crosses between PostgreSQL's dialect and Ingot's keeps the meaning that it was written with."""

from collections.abc import Iterator

import pytest

from harness import Lake
from pg_clients import Connection, connect, refused
from serving import Server


@pytest.fixture(scope="module")
def port(module_lake: Lake) -> Iterator[Connection]:
    module_lake.sql("""CREATE TABLE logs (n INTEGER, msg VARCHAR);
                       INSERT INTO logs VALUES (7, 'db error: timeout'), (2, 'ok')""")
    with connect(Server(module_lake)) as connection:
        yield connection


QUERY = "SELECT n / 2 AS half, msg ~ 'error' AS is_error FROM logs WHERE n = 7"


@pytest.mark.parametrize("kind", ["VIEW", "MATERIALIZED VIEW", "TABLE"])
def test_a_definition_means_the_same_to_every_reader(module_lake: Lake, port: Connection, kind: str) -> None:
    name = kind.replace(" ", "_").lower()
    module_lake.sql(f"CREATE {kind} ingots_{name} AS {QUERY}")
    port.execute(f"CREATE {kind} ports_{name} AS {QUERY}")
    for prefix, row in ("ingots", (3.5, False)), ("ports", (3, True)):
        select = f"SELECT half, is_error FROM {prefix}_{name}"
        assert port.execute(select).fetchall() == module_lake.rows(select) == [row]


def test_a_materialized_view_keeps_its_dialect_as_it_refreshes(module_lake: Lake, port: Connection) -> None:
    port.execute("CREATE TABLE scores (k int PRIMARY KEY, n int); INSERT INTO scores VALUES (1, 4), (2, 1)")
    port.execute("CREATE MATERIALIZED VIEW means AS SELECT sum(n) / count(*) AS whole, avg(n), count(*) FROM scores")
    module_lake.sql("INSERT INTO scores VALUES (3, 7); DELETE FROM scores WHERE k = 2")
    assert port.execute("SELECT whole, avg, count FROM means").fetchall() == [(5, 5.5, 2)]
    port.execute("CREATE MATERIALIZED VIEW spread AS SELECT round(stddev_pop(n * 2 + 1)) AS s FROM scores")
    module_lake.sql("UPDATE scores SET n = 9 WHERE k = 3")
    assert port.execute("SELECT s FROM spread").fetchall() == [(5,)]


def test_a_stored_definition_says_its_dialect_only_if_that_matters(module_lake: Lake, port: Connection) -> None:
    neutral = "CREATE VIEW neutral AS SELECT msg, count(*) AS n FROM logs WHERE n > 1 GROUP BY msg"
    port.execute(f"{neutral}; CREATE VIEW halved AS SELECT n / 2 AS n FROM logs -- a comment")
    assert "already as given" in module_lake.sql(neutral).stderr
    shown = module_lake.value("SHOW CREATE VIEW halved")
    assert shown.rstrip(";").endswith("FROM logs AS IN POSTGRESQL")
    assert "already as given" in module_lake.sql(shown).stderr
    port.execute(shown)


def test_a_check_holds_for_every_writer_as_it_was_meant(module_lake: Lake, port: Connection) -> None:
    port.execute("CREATE TABLE mails (address text CHECK (address ~ '@'))")
    module_lake.sql("INSERT INTO mails VALUES ('ada@example.com')")
    assert "CHECK" in module_lake.fails("INSERT INTO mails VALUES ('ada')")


def test_a_length_holds_for_every_writer(module_lake: Lake, port: Connection) -> None:
    port.execute("CREATE TABLE codes (code varchar(2))")
    assert "fits_varchar(code, 2)" in module_lake.fails("INSERT INTO codes VALUES ('abc')")
    assert "already as given" in module_lake.sql(module_lake.value("SHOW CREATE TABLE codes")).stderr
    with refused("42000", "but not less"):
        port.execute("ALTER TABLE codes ALTER COLUMN code TYPE varchar(1)")


def test_text_keeps_its_paths_and_the_locale_is_told(port: Connection) -> None:
    assert port.execute("""SELECT '{"a": {"b": 1}}'::text->>'$.a.b'""").fetchall() == [("1",)]
    assert port.execute("SHOW lc_collate").fetchall() == [("C",)]


def test_a_task_is_refused_unless_its_meaning_is_plain(module_lake: Lake, port: Connection) -> None:
    port.execute("CREATE TABLE halves (half float)")
    task = "CREATE TASK halve AS INSERT INTO halves SELECT n / :by FROM logs WHERE n = 7"
    with refused("0A000", "AS IN INGOT"):
        port.execute(task)
    assert "cannot be AS IN POSTGRESQL" in module_lake.fails(f"{task} AS IN POSTGRESQL")
    port.execute(f"{task} AS IN INGOT")
    with refused("0A000", "AS IN INGOT"):
        port.execute("EXECUTE halve USING 5 / 2 AS by")
    port.execute("EXECUTE halve USING 2 AS by")
    assert module_lake.rows("SELECT half, typeof(half) FROM halves") == [(3.5, "DOUBLE")]


def test_a_statement_can_ask_for_either_dialect(module_lake: Lake, port: Connection) -> None:
    assert port.execute(f"{QUERY} AS IN INGOT").fetchall() == [(3.5, False)]
    assert module_lake.rows(f"{QUERY} AS IN POSTGRESQL") == [(3, True)]


def test_why_runs_a_write_again_in_its_dialect(module_lake: Lake, port: Connection) -> None:
    module_lake.land_lines("raw", ["a db error", "fine", "an error", "more errors"])
    port.execute("CREATE TABLE totals (n int)")
    port.execute("INSERT INTO totals SELECT count(*) / 2 FROM raw WHERE entry ~ 'error'")
    (answer,) = module_lake.run("why", "totals", "--where", "n = 1", "--format", "json").json()
    assert answer["exact"]
    assert {source["entry"] for source in answer["sources"]} == {"a db error", "an error", "more errors"}


def test_the_date_can_be_selected_by_itself(module_lake: Lake, port: Connection) -> None:
    assert [column.name for column in port.execute("SELECT current_date").description] == ["current_date"]
    assert list(module_lake.query("SELECT current_date")[0]) == ["current_date"]


def test_an_error_points_into_the_clients_own_text(port: Connection) -> None:
    sql = "SELECT 1::float; SELECT n::float, nope FROM logs"
    with refused("42703") as caught:
        port.execute(sql)
    assert int(caught.value.diag.statement_position) == sql.index("nope") + 1


def test_a_limit_keeps_the_nulls_that_come_first(port: Connection) -> None:
    port.execute("CREATE TABLE ticks (seen timestamp)")
    for day in range(1, 10):
        port.execute(f"INSERT INTO ticks SELECT timestamp '2026-03-0{day}' + to_seconds(range) FROM range(5000)")
    newest = "SELECT seen::text FROM ticks ORDER BY ticks.seen DESC LIMIT 2"
    assert port.execute(newest).fetchall() == [("2026-03-09 01:23:19",), ("2026-03-09 01:23:18",)]
    port.execute("INSERT INTO ticks SELECT if(range = 4000, NULL, timestamp '2026-02-01') FROM range(5000)")
    assert port.execute(newest).fetchall() == [(None,), ("2026-03-09 01:23:19",)]
