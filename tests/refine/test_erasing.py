"""Erasure: what goes, what keeps its amounts, what cannot come back, and that no byte is left."""

import fcntl
import json
import signal

import psycopg
import pytest

from books import BILLING, INVOICES, MARCH, erase, event, seal, traces
from cluster_servers import ClusterLake
from harness import Argument, Lake, wait_until
from iceberg_readers import catalog_of
from pg_clients import connect
from pipelines import IN_WINDOW, answers, triggered
from provenance import Json, why_one
from rebuilding import expire_all, rebuild
from serving import NEVER_PUBLISH, Serve, Server, create_token
from upkeep import assert_sound, flip_a_bit, maintain, segments_of, stored_objects

ANN = "annzork"
ANNS_VALUES = (ANN, ANN[::-1])
ANNS_EMAIL = f"{ANN}@example.com"
IS_ANNS = f"entry->>'email' = '{ANNS_EMAIL}'"
TOTALS = [("acme", "2026-03", 120, 2), ("acme", "2026-04", 400, 1), ("brio", "2026-03", 3, 1)]
FIRST_FILE = [event("acme", ANN, 100), event("brio", "cy", 3), event("acme", ANN, 400, "2026-04")]


def fill(lake: Lake) -> Lake:
    lake.sql(BILLING)
    lake.land_lines("raw", FIRST_FILE)
    lake.land_lines("raw", [event("acme", "bob", 20)])
    return lake


@pytest.fixture
def books(lake: Lake) -> Lake:
    return fill(lake)


def cents_behind(answer: Json) -> list[int]:
    return [json.loads(source["entry"])["cents"] for source in answer["sources"]]


def assert_erased(lake: Lake) -> None:
    assert traces(lake, *ANNS_VALUES) == set()
    assert lake.value("SELECT bool_and(finished >= started) FROM system.erasures")
    assert_sound(lake)


@pytest.mark.parametrize(("table", "where"), [("raw", IS_ANNS), ("events", f"email = '{ANNS_EMAIL}'")])
def test_rows_go_with_their_lines_and_copies_and_totals_keep_their_amounts(books: Lake, table: str, where: str) -> None:
    before = stored_objects(books)
    expected = {"raw": (2, 0), "events": (2, 0), "by_user": (0, 1), "invoices (its state)": (0, 2)}
    assert erase(books, table, where, "--dry-run") == expected
    assert (stored_objects(books), books.rows("FROM system.erasures")) == (before, [])

    assert erase(books, table, where) == expected
    assert_erased(books)
    assert answers(
        books,
        "SELECT cents FROM events ORDER BY cents",
        INVOICES.format(""),
        "SELECT email, cents FROM by_user ORDER BY cents DESC LIMIT 1",
        "SELECT table_name, rows FROM system.erasures",
    ) == [[3, 20], TOTALS, [("erased-1-1", 500)], [(table, 4)]]

    books.land_lines("raw", [event("acme", "dee", 7)])
    maintain(books)
    assert books.rows(INVOICES.format(""))[0] == ("acme", "2026-03", 127, 3)
    books.run("check", "--views")


def test_why_and_restore_say_how_many_were_erased(books: Lake) -> None:
    books.sql("CREATE TABLE sent AS SELECT account, sum(cents) AS cents FROM events GROUP BY ALL")
    erase(books, "raw", IS_ANNS)
    for table, where in [("invoices", f"account = 'acme' AND {MARCH}"), ("sent", "account = 'acme'")]:
        answer = why_one(books, table, where)
        assert cents_behind(answer) == [20]
        assert [gap["reason"] for gap in answer["gaps"]] == ["erasure has taken 2 rows of events from what it read"]
        assert why_one(books, table, "account = 'brio'")["exact"]
    restored = books.run("restore", "raw", "input/0001.log")
    assert restored.text == (books.folder / "input/0001.log").read_text().splitlines(keepends=True)[1]
    assert "without the 2 lines that an erasure has taken" in restored.stderr


def test_they_do_not_come_back(books: Lake) -> None:
    path = books.folder / "input/0001.log"
    books.run("retract", "raw", path)
    erase(books, "raw", IS_ANNS)
    books.run("retract", "raw", path, "--undo", "--force")
    books.land("raw", path)
    with path.open("a") as grown:
        grown.write('{"account": "brio", "email": "cy@example.com", "cents": 1}\n')
    books.land("raw", path)
    assert "left out 2 lines that had been erased" in books.run("land", "raw", "-", input=path.read_bytes()).stderr
    path.write_text(path.read_text().replace('"cents": 3', '"cents": 4'))
    books.land("raw", path, "--replace")
    rebuild(books, "raw", "--force")
    assert answers(books, "SELECT cents FROM events ORDER BY cents") == [[1, 1, 3, 4, 20]]
    assert why_one(books, "events", "cents = 4")["sources"][0]["line"] == 2
    assert books.run("restore", "raw", path).text.count("\n") == 2
    assert_erased(books)


def test_a_rebuild_that_would_change_totals_needs_force(books: Lake) -> None:
    erase(books, "raw", IS_ANNS)
    assert "as rows of raw have been erased" in books.run("rebuild", "events", status=1).stderr
    assert books.rows(INVOICES.format("")) == TOTALS
    rebuild(books, "events", "--force")
    assert books.rows(INVOICES.format("")) == [("acme", "2026-03", 20, 1), ("brio", "2026-03", 3, 1)]
    rebuild(books, "events")


def test_seals_keep_their_amounts(books: Lake) -> None:
    seal(books, "totals", "invoices", "--where", MARCH)
    seal(books, "rows", "events", "--where", "email LIKE '%@example.com' AND cents < 400")
    seal(books, "users", "by_user", "--where", f"email IN ('{ANNS_EMAIL}', 'cy@example.com')")
    seal(books, "lines", "raw")
    rebuild(books, "events")
    maintain(books)
    erase(books, "raw", IS_ANNS)
    assert_erased(books)
    assert answers(
        books,
        INVOICES.format("VERSION AS OF 'totals'"),
        "SELECT account, name, cents FROM events VERSION AS OF 'rows' ORDER BY cents",
        "SELECT cents FROM by_user VERSION AS OF 'users' ORDER BY cents",
        "SELECT count(*) FROM raw VERSION AS OF 'lines'",
        "SELECT has_erasures FROM system.seals",
        "FROM DIFF(events, 'rows')",
    ) == [
        [TOTALS[0], TOTALS[2]],
        [("brio", "ycson", 3), ("acme", "bobson", 20), ("acme", "erased-1-2", 100)],
        [3, 500],
        [2],
        [False, True, True, True],
        [],
    ]
    for name in ("totals", "rows", "users", "lines"):
        books.run("seal", "verify", name)
    answer = why_one(books, "invoices", "account = 'acme'", "--as-of", "totals")
    assert (cents_behind(answer), "2 rows" in answer["gaps"][0]["reason"]) == ([20], True)
    assert "has been erased" in why_one(books, "events", "cents = 100", "--as-of", "rows")["gaps"][0]["reason"]


def live_with_every_kind_of_copy(lake: Lake, *flags: Argument) -> Server:
    fill(lake)
    lake.land_lines("raw", [event("acme", ANN, f"{ANN[::-1]} francs")])
    lake.land_lines("raw", [event("acme", ANN if n == 5000 else f"u{n}", 0) for n in range(20_000)])
    lake.sql("CREATE TABLE dropped AS SELECT * FROM events; DROP TABLE dropped")
    lake.fails(f"INSERT INTO by_user VALUES ('{ANNS_EMAIL}', 1)")
    lake.sql(f"DELETE FROM by_user WHERE email = '{ANNS_EMAIL}' AND cents < 0")
    rebuild(lake, "events", "--keep", "by_user")
    seal(lake, "march", "invoices", "--force")
    lake.run("maintain")
    server = Server(lake, *NEVER_PUBLISH, *flags)
    server.send_lines("raw", [event("acme", ANN, 1), event("brio", "cy", 0)])
    assert server.value(f"SELECT count(*) FROM raw WHERE {IS_ANNS}") == 5
    assert catalog_of(server, minio=getattr(lake, "minio", None)).load_table("default.raw").current_snapshot()
    return server


def test_no_trace_is_left_in_a_folder(lake: Lake) -> None:
    live_with_every_kind_of_copy(lake)
    (lake.path / "damaged/tables/1").mkdir(parents=True)
    (lake.path / "damaged/tables/1/old.parquet").write_text(ANNS_EMAIL)
    assert traces(lake, *ANNS_VALUES) >= {"catalog", "streams", "iceberg", "damaged", "tables/1", "tables/2"}
    erase(lake, "raw", IS_ANNS)
    assert_erased(lake)
    assert answers(lake, "SELECT count(*) FROM raw", "SELECT sum(cents) FROM invoices") == [[20_002], [524]]
    lake.run("seal", "verify", "march")


def test_no_trace_is_left_in_a_cluster(cluster_lake: ClusterLake) -> None:
    cluster = cluster_lake
    cache = cluster.folder / "cache"
    server = live_with_every_kind_of_copy(cluster, "--cache-dir", cache)
    assert traces(cluster, *ANNS_VALUES, caches=cache) >= {"catalog", "streams", "iceberg", "cache", "tables/1"}
    erase(cluster, "raw", IS_ANNS, "--wait", "60s")
    assert traces(cluster, *ANNS_VALUES, caches=cache) == set()
    assert server.value("SELECT count(*) FROM raw") == 20_002
    assert server.value("SELECT sum(cents) FROM invoices VERSION AS OF 'march'") == 523
    assert_sound(cluster)


def test_postgresql_keeps_no_dead_row_or_sample(cluster_lake: ClusterLake) -> None:
    cluster = fill(cluster_lake)
    cluster.land_lines("raw", [event("acme", ANN, "many")])
    cluster.psql("ANALYZE")
    with psycopg.connect(cluster.catalog) as older:
        older.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        assert "readers of the catalog" in cluster.run("erase", "raw", "--where", IS_ANNS, "--wait", "0s").stderr
    wait_until(lambda: "finished erasure 1" in cluster.run("maintain").stderr)
    assert_erased(cluster)


CUSTOMERS = f"""CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR, country VARCHAR, salary INT);
                CREATE TABLE orders (customer_id INT, cents INT);
                INSERT INTO customers VALUES (1, '{ANN}', 'Norway', 987654), (2, 'bob', 'Norway', 5);
                UPDATE customers SET name = '{ANN[::-1]} O''Hara' WHERE id = 1;
                INSERT INTO orders VALUES (1, 10), (2, 20);
                CREATE MATERIALIZED VIEW letters AS
                    SELECT name, [name] AS names, to_json({{name: name}}) AS fields, country, cents
                      FROM orders JOIN customers ON id = customer_id;
                CREATE MATERIALIZED VIEW mirror AS FROM customers;"""


def test_a_row_that_was_written_by_hand_goes_with_its_versions_and_its_sql(lake: Lake) -> None:
    lake.sql(CUSTOMERS)
    lake.run("sql", "-q", input="CREATE TABLE t (n INT);" + "INSERT INTO t VALUES (1);" * 2100)
    assert "archived" in maintain(lake).stderr
    assert "tables/-1" in traces(lake, *ANNS_VALUES)
    assert erase(lake, "customers", "id = 1")["customers"] == (2, 0)
    assert_erased(lake)
    assert traces(lake, "987654", "Hara") == set()
    assert answers(
        lake,
        "SELECT name FROM customers ALL VERSIONS",
        "SELECT name FROM mirror",
        "SELECT name = names[1] AND name = fields->>'name', country, cents FROM letters ORDER BY cents",
    ) == [["bob"], ["bob"], [(True, "Norway", 10), (True, "Norway", 20)]]
    assert why_one(lake, "letters", "cents = 20")["exact"]

    assert "would count twice" in lake.fails("INSERT INTO customers VALUES (1, 'new', 'Chad', 1)")
    rebuild(lake, "letters", "--force")
    assert answers(lake, "SELECT name FROM letters ORDER BY cents") == [["new", "bob"]]


def latest(table: str, key: str, cents: str) -> str:
    merge = f"""MERGE INTO {table} t USING (FROM events WHERE {IN_WINDOW}) s ON t.key = s.{key}
                 WHEN MATCHED THEN UPDATE SET name = s.name, cents = {cents}
                 WHEN NOT MATCHED THEN INSERT VALUES (s.{key}, s.name, s.cents)"""
    return f"CREATE TABLE {table} (key VARCHAR PRIMARY KEY, name VARCHAR, cents INT);" + triggered(
        table, "events", merge
    )


@pytest.mark.parametrize(("table", "where"), [("raw", IS_ANNS), ("people", f"key = '{ANNS_EMAIL}'")])
def test_a_key_goes_only_if_all_its_lines_do(lake: Lake, table: str, where: str) -> None:
    lake.sql(BILLING + latest("people", "email", "s.cents") + latest("accounts", "account", "t.cents + s.cents"))
    for line in [event("acme", ANN, 1), event("acme", "bob", 20), event("acme", ANN, 300)]:
        lake.land_lines("raw", [line])
    erase(lake, table, where)
    assert answers(
        lake, "SELECT count(*) FROM raw", "SELECT key FROM people ALL VERSIONS", "SELECT key, cents FROM accounts"
    ) == [[1], ["bob@example.com"], [("acme", 321)]]
    assert_erased(lake)


def test_the_other_records_of_a_line_stay(lake: Lake) -> None:
    split = f"INSERT INTO users SELECT unnest(CAST(entry AS VARCHAR[])) FROM raw WHERE {IN_WINDOW}"
    lake.sql(
        "CREATE BRONZE TABLE raw; CREATE TABLE users (name VARCHAR); CREATE MATERIALIZED VIEW copy AS FROM users;"
        + triggered("split", "raw", split)
    )
    lake.land_lines("raw", [f'["{ANN}", "bob"]', '["cy"]'])
    erase(lake, "users", f"name = '{ANN}'")
    assert answers(
        lake, "SELECT entry FROM raw", "SELECT name FROM users ORDER BY 1", "SELECT name FROM copy ORDER BY 1"
    ) == [
        ['["cy"]'],
        ["bob", "cy"],
        ["bob", "cy"],
    ]
    assert_erased(lake)


def test_telemetry_and_half_written_lines(lake: Lake, serve: Serve) -> None:
    server = serve(*NEVER_PUBLISH)
    server.send_logs(f"login of {ANN}", "login of bob")
    server.stop()
    path = lake.write("app.log", f'{{"n": 1}}\n{{"user": "{ANN[::-1]}"')
    lake.land("raw", path)
    path.write_text(path.read_text() + ', "n": 2}\n{"n": 3}\n')
    lake.land("raw", path)
    erase(lake, "telemetry", f"body LIKE '%{ANN}%'")
    erase(lake, "raw", "entry->>'n' = '2'")
    assert answers(lake, "SELECT body FROM telemetry", "SELECT line FROM raw ORDER BY 1") == [["login of bob"], [1, 3]]
    assert lake.run("restore", "raw", path).text == '{"n": 1}\n{"n": 3}\n'
    assert_erased(lake)


def test_a_value_that_others_have_too_stays_and_is_named(books: Lake) -> None:
    done = books.run("erase", "raw", "--where", f"{IS_ANNS} AND entry->>'account' = 'acme'")
    assert "'acme' is also in other rows of raw" in done.stderr
    assert "invoices.month keeps '2026-04', which only the erased rows had" in done.stderr
    assert "backups" in done.stderr
    assert books.rows(INVOICES.format("")) == TOTALS


def test_totals_are_erased_where_they_come_from_or_once_that_has_gone(books: Lake) -> None:
    where = f"email = '{ANNS_EMAIL}'"
    assert "would make those rows again from events" in books.run("erase", "by_user", "--where", where, status=1).stderr
    assert "no row of events matches" in books.run("erase", "events", "--where", "cents = 1", status=1).stderr
    assert "mail" in books.run("erase", "events", "--where", "mail = 'x'", status=1).stderr
    assert books.rows("FROM system.erasures") == []
    expire_all(books, "raw")
    expire_all(books, "events")
    erase(books, "by_user", where)
    erase(books, "invoices", "month = '2026-04'")
    books.land_lines("raw", [event("acme", "bob", 1, "2026-04")])
    assert answers(books, "SELECT count(*) FROM by_user", "SELECT cents FROM invoices WHERE month = '2026-04'") == [
        [2],
        [1],
    ]
    assert_erased(books)


def test_it_waits_for_older_readers_and_the_janitor_finishes_it(books: Lake) -> None:
    reader = books.start("sql", "--format", "csv", "SELECT email FROM events, range(1000000)")
    reader.stdout.read(1)
    assert "waits for queries" in books.run("erase", "raw", "--where", IS_ANNS, "--wait", "0s").stderr
    assert answers(books, "SELECT count(*) FROM raw", "SELECT finished FROM system.erasures") == [[2], [None]]
    reader.kill()
    reader.wait()
    assert "finished erasure 1" in books.run("maintain").stderr
    assert_erased(books)


def test_one_that_is_killed_is_finished_by_a_servers_janitor(books: Lake, serve: Serve) -> None:
    with (books.path / "locks" / "rebuild").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        erasing = books.start("erase", "raw", "--where", IS_ANNS)
        wait_until(lambda: books.rows("FROM system.erasures"))
        erasing.send_signal(signal.SIGKILL)
        erasing.wait()
    assert books.value("SELECT count(*) FROM raw") == 4
    serve().wait_for_value("SELECT finished IS NOT NULL FROM system.erasures", True)
    assert_erased(books)


def test_a_write_that_read_the_rows_before_cannot_commit_them(books: Lake, serve: Serve) -> None:
    books.sql("CREATE TABLE notes (email VARCHAR)")
    with connect(serve("--pg-port", 0)) as session:
        session.execute("BEGIN")
        session.execute("INSERT INTO notes SELECT email FROM events")
        erase(books, "raw", IS_ANNS, "--wait", "0s")
        with pytest.raises(psycopg.errors.SerializationFailure):
            session.execute("COMMIT")
    wait_until(lambda: books.value("SELECT finished IS NOT NULL FROM system.erasures"))
    assert_erased(books)


def test_a_damaged_segment_stops_it_and_changes_nothing(books: Lake) -> None:
    flip_a_bit(books.path / segments_of(books, "events")[0]["object_key"])
    assert "damaged" in books.run("erase", "raw", "--where", IS_ANNS, status=1).stderr
    assert books.value("SELECT count(*) FROM raw") == 4


def test_only_an_admin_erases(books: Lake, serve: Serve) -> None:
    remote = ("--server", serve("--auth", "token").url, "--token")
    books.run("erase", "raw", "--where", IS_ANNS, *remote, create_token(books, "write"), status=1)
    assert erase(books, "raw", IS_ANNS, *remote, create_token(books, "admin"))["raw"] == (2, 0)
    assert_erased(books)
