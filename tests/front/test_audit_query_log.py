"""system.query_log has each statement that came over the network, and shows it only to those who may see it."""

import sqlite3
import time
from contextlib import closing
from typing import Any

import pytest
from test_audit_callers import ME, named_token

from cluster_servers import ClusterLake
from faults.clock import Clock
from faults.disk import small_disk
from harness import Lake, Result, ingot
from pg_clients import connect, refused
from serving import ENDLESS_QUERY, Serve, Server, create_token

SCHEMA = """CREATE TABLE t (n INT PRIMARY KEY, word VARCHAR); INSERT INTO t VALUES (1, 'one'), (2, 'two'), (3, 'three');
            CREATE VIEW v AS FROM t"""


@pytest.fixture
def server(lake: Lake, serve: Serve) -> Server:
    lake.sql(SCHEMA)
    return serve()


def logged(server: Server, columns: str, where: str = "true", **options: Any) -> list[tuple[Any, ...]]:
    """Less the queries of the log itself."""
    others = "NOT contains(coalesce(sql, ''), 'system.query_log')"
    return server.rows(f"SELECT {columns} FROM system.query_log WHERE {others} AND {where}", **options)


def through(server: Server, lake: Lake, *words: str, status: int = 0) -> Result:
    return ingot("--server", server.url, *words, cwd=lake.folder, status=status)


def cpu_seconds(server: Server) -> float:
    """By the clock that clock_getcpuclockid names."""
    return time.clock_gettime(~server.process.pid << 3 | 2)


def catalog_bytes(lake: Lake) -> bytes:
    return b"".join(path.read_bytes() for path in lake.path.glob("catalog.sqlite*"))


def test_an_entry_has_its_caller_tables_rows_time_and_cost(lake: Lake, server: Server) -> None:
    token, caller = named_token(lake, "read", "dashboard")
    server.sql("SELECT word FROM v WHERE n > :least", token=token, params={"least": 1})
    (entry,) = server.query("FROM system.query_log WHERE started BETWEEN now() - INTERVAL 1 MINUTE AND now()")
    expected = {"caller": caller, "client": "127.0.0.1", "protocol": "http", "verb": "sql", "arguments": ":least=1"}
    expected_too = {"sql": "SELECT word FROM v WHERE n > :least", "tables": ["t", "v"], "rows": 2, "error": None}
    assert entry == entry | expected | expected_too | {"status": "succeeded", "tid": None}
    assert min(entry[measure] for measure in ("seconds", "cpu_seconds", "bytes_read", "cost_usd")) > 0

    lake.sql("UPDATE system.rates SET usd = CASE WHEN resource = 'bytes_read' THEN 1e9 ELSE 0 END")
    assert logged(server, "cost_usd") == [(pytest.approx(entry["bytes_read"]),)]


def test_a_logged_query_uses_the_cache_and_is_charged_for_all_threads(lake: Lake, server: Server) -> None:
    lake.sql("CREATE TABLE big AS SELECT range AS n FROM range(1000000)")
    for _ in range(4):
        server.sql("SELECT sum(n) FROM big")
    (first,), *_, (last,) = logged(server, "object_reads")
    assert first > last == 0

    before = cpu_seconds(server)
    server.sql("SELECT max(md5(md5(CAST(n AS VARCHAR)))) FROM big")
    used = cpu_seconds(server) - before
    assert logged(server, "cpu_seconds", "sql LIKE '%md5%'") == [(pytest.approx(used, rel=0.25),)]


def test_each_statement_of_a_script_has_an_entry(server: Server) -> None:
    server.sql("CREATE TABLE u (n INT); INSERT INTO u SELECT n FROM t; DELETE FROM t WHERE n = 1; SELECT 1")
    assert logged(server, "sql, tables, rows") == [
        ("CREATE TABLE u (n INT)", ["u"], 0),
        ("INSERT INTO u SELECT n FROM t", ["t", "u"], 3),
        ("DELETE FROM t WHERE n = 1", ["t"], 1),
        ("SELECT 1", [], 1),
    ]
    assert logged(server, "tid", "sql LIKE 'INSERT%'") == server.rows("SELECT DISTINCT last_tid FROM u")


def test_a_failed_script_shows_what_took_effect(server: Server) -> None:
    server.sql("SELECT 1; INSERT INTO t VALUES (1, 'again'); CREATE TABLE u (n INT); SELECT 2", status=400)
    assert logged(server, "sql, status") == [
        ("CREATE TABLE u (n INT)", "succeeded"),
        ("SELECT 1", "succeeded"),
        ("INSERT INTO t VALUES (1, 'again');\nSELECT 2", "failed"),
    ]
    assert server.rows("FROM u") == []


def test_what_fails_or_is_refused_is_logged(lake: Lake, serve: Serve) -> None:
    lake.sql(SCHEMA)
    server = serve("--query-timeout", "1s")
    reader = create_token(lake, "read")
    server.sql("SELEKT", status=400)
    server.sql("DROP VIEW v", token=reader, status=403)
    server.sql("FROM t", token=create_token(lake, "ingest"), status=403)
    server.sql("FROM t", token=create_token(lake, "read", "--table", "other"), status=403)
    server.post("/api/v1/rows/t", "{}", token=reader, status=403)
    through(server, lake, "--token", reader, "table", "delete", "t", status=1)
    through(server, lake, "table", "show", "absent", status=1)
    server.sql(ENDLESS_QUERY, status=408)
    assert logged(server, "coalesce(sql, verb), status", "error <> ''") == [
        ("SELEKT", "failed"),
        ("DROP VIEW v", "refused"),
        ("FROM t", "refused"),
        ("FROM t", "refused"),
        ("upload", "refused"),
        ("table delete", "refused"),
        ("table show", "failed"),
        (ENDLESS_QUERY, "cancelled"),
    ]


def test_the_postgres_port_logs_each_statement_once(server: Server) -> None:
    with connect(server) as connection:
        connection.execute("SELECT word FROM public.t WHERE n = %s", [2])
        connection.execute("BEGIN; UPDATE t SET word = 'x'; ROLLBACK")
        with refused("42P01"):
            connection.execute("SELECT * FROM absent")
        connection.execute("SET default_transaction_read_only = on")
        with refused("25006"):
            connection.execute("DELETE FROM t")
    assert logged(server, "sql, status, tables, rows", f"protocol = 'postgres' AND caller = '{ME}'") == [
        ("SELECT word FROM public.t WHERE n = $1", "succeeded", ["t"], 1),
        ("BEGIN", "succeeded", [], 0),
        ("UPDATE t SET word = 'x'", "succeeded", ["t"], 3),
        ("ROLLBACK", "succeeded", [], 0),
        ("SELECT * FROM absent", "failed", ["absent"], 0),
        ("SET default_transaction_read_only = on", "succeeded", [], 0),
        ("DELETE FROM t", "failed", [], 0),
    ]
    assert "2" in logged(server, "arguments")[0][0].removeprefix("$1=")


def test_verbs_uploads_and_iceberg_loads_are_logged(lake: Lake, server: Server) -> None:
    lake.sql("CREATE TABLE events (happened TIMESTAMP)")
    through(server, lake, "sql", "FROM t")
    through(server, lake, "search", "t", "two")
    through(server, lake, "tail", "t", "-n", "2", "--until", "0s")
    through(server, lake, "why", "t", "--where", "n = 1")
    through(server, lake, "table", "retention", "set", "events", "1h")
    server.post("/api/v1/rows/t", '{"n": 4}\n{"n": 5}\n')
    server.get("/iceberg/v1/namespaces/default/tables/events")
    assert logged(server, "verb, tables", "status = 'succeeded'") == [
        *((verb, ["t"]) for verb in ("sql", "search", "tail", "why")),
        ("table retention set", ["events"]),
        ("upload", ["t"]),
        ("load table", ["events"]),
    ]
    assert logged(server, "sql, arguments, rows", "verb IN ('sql', 'search', 'table retention set', 'upload')") == [
        ("FROM t", None, 3),
        (None, "table=t\nwords=two", 1),
        (None, "table=events\nduration_ms=3600000", 0),
        (None, "table=t", 2),
    ]


def test_loads_and_copies_are_logged_without_their_rows(lake: Lake, server: Server) -> None:
    token, caller = named_token(lake, "write", "prices")
    through(server, lake, "--token", token, "load", "t", lake.write("t.csv", "n,word\n1,one\n4,four\n").name)
    with connect(server, token) as connection:
        with connection.cursor().copy("COPY t FROM STDIN") as copy:
            copy.write_row((5, "five"))
        with pytest.raises(InterruptedError), connection.cursor().copy("COPY t FROM STDIN") as copy:
            raise InterruptedError
    assert logged(server, "coalesce(sql, arguments), rows, status = 'succeeded', list_contains(tables, 't')") == [
        (f"table=t\nsource={lake.folder}/t.csv\nshown_name=t.csv", 1, True, True),
        ("COPY t FROM STDIN", 1, True, True),
        ("COPY t FROM STDIN", 0, False, False),
    ]
    runs = "SELECT service, caller FROM system.service_tracker WHERE service IN ('land', 'upload') ORDER BY tid"
    assert lake.rows(runs) == [("land", caller), ("upload", caller), ("upload", caller)]


def test_only_admins_read_the_entries_of_others(lake: Lake, server: Server) -> None:
    lake.sql("CREATE VIEW everything AS FROM system.query_log; CREATE TABLE loot (sql VARCHAR)")
    tokens = [create_token(lake, "write"), create_token(lake, "read", "--allow", "everything")]
    server.sql("SELECT 'private'")
    for number, token in enumerate(tokens):
        server.sql(f"SELECT {number}", token=token)
        assert logged(server, "sql", token=token) == [(f"SELECT {number}",)]
        assert "private" not in server.sql("FROM everything", token=token).text
    assert "private" in server.sql("FROM everything", token=create_token(lake, "admin")).text

    for definition in ("TASK steal AS INSERT INTO loot", "MATERIALIZED VIEW stolen AS"):
        for source in ("system.query_log", "everything"):
            reply = server.sql(f"CREATE {definition} SELECT sql FROM {source}", token=tokens[0], status=400)
            assert "system.query_log" in reply.message
    server.sql(
        "CREATE VIEW door AS SELECT '' AS sql; CREATE TASK later AS INSERT INTO loot FROM door;"
        "INSERT INTO loot SELECT sql FROM everything",
        token=tokens[0],
    )
    server.sql("CREATE OR REPLACE VIEW door AS SELECT sql FROM everything", token=tokens[0], status=400)
    condition = "CAST((SELECT min(sql) FROM everything WHERE sql LIKE 'SELECT ''pri%') AS INT) = n"
    sealing = through(server, lake, "--token", tokens[0], "seal", "create", "s", "t", "--where", condition, status=1)
    assert "private" not in sealing.stderr
    assert lake.value("SELECT count(*) FROM loot WHERE contains(sql, 'private')") == 0


def test_no_secret_is_logged(lake: Lake, server: Server) -> None:
    token = through(server, lake, "token", "create", "--scope", "admin").text.strip()
    server.sql(f"SELECT '{token}', :given", token=token, params={"given": token})
    through(server, lake, "token", "revoke", token, status=1)
    server.sql("CREATE SECRET (TYPE s3, KEY_ID 'id', SECRET 'hunter2')", status=400)
    server.sql("SELECT 'postgresql://ann:hunter2@db/x'")
    with connect(server, token) as connection, refused("42601"):
        connection.execute("ALTER USER ann PASSWORD 'hunter2'")
    assert len(logged(server, "sql")) == 6
    assert token.encode() not in catalog_bytes(lake)
    assert b"hunter2" not in catalog_bytes(lake)


@pytest.mark.parametrize("is_served", [True, False])
def test_an_erasure_takes_its_values_out_of_the_log(lake: Lake, server: Server, is_served: bool) -> None:
    lake.sql("INSERT INTO t VALUES (4, 'ann@example.com')")
    server.sql("FROM t WHERE word = :who", params={"who": "ann@example.com"})
    through(server, lake, "search", "t", "ann@example.com")
    server.sql("SELECT CAST(word AS INT) FROM t WHERE n = 4", status=400)
    assert logged(server, "count(*)", "contains(concat(arguments, error), 'ann@example.com')") == [(3,)]
    through(server, lake, "erase", "t", "--where", "wrod = 'bob@example.com'", status=1)
    server.sql(f"SELECT 1 /* {'x' * (16384 - 24)} */, 'ann@example.com'")
    server.sql("FROM t WHERE word = 'ann@example.com'")

    erase = ("erase", "t", "--where", "word = 'ann@example.com'")
    assert "has finished" in (through(server, lake, *erase) if is_served else lake.run(*erase)).stderr
    assert logged(server, "count(*)", "sql LIKE 'FROM t WHERE word = %'") == [(2,)]
    assert logged(server, "count(*)", "verb = 'erase' AND arguments = 'table=t'") == [(1 + is_served,)]
    server.stop()
    assert b"ann@" not in catalog_bytes(lake)
    assert b"bob@" not in catalog_bytes(lake)


def test_entries_are_stored_unasked_and_at_the_end(lake: Lake, server: Server) -> None:
    server.sql("SELECT 1")
    server.wait_for(lambda: lake.rows("SELECT sql FROM system.query_log") == [("SELECT 1",)])
    server.sql("SELECT 2")
    server.stop()
    assert lake.rows("SELECT sql FROM system.query_log") == [("SELECT 1",), ("SELECT 2",)]


def test_the_log_can_be_turned_off(serve: Serve) -> None:
    server = serve("--no-query-log")
    server.sql("SELECT 1")
    assert server.rows("FROM system.query_log") == []


def test_the_janitor_applies_the_retention(lake: Lake, server: Server, serve: Serve, clock: Clock) -> None:
    retention = ("table", "retention", "set", "system.query_log")
    assert "admin" in through(server, lake, "--token", create_token(lake, "write"), *retention, "1s", status=1).stderr
    server.stop()
    count = "SELECT count(*) FROM system.query_log"
    lake.run("maintain", env=clock.ahead(days=29))
    assert lake.value(count) == 1
    lake.run("table", "retention", "clear", "system.query_log")
    lake.run("maintain", env=clock.ahead(days=400))
    assert "1 row would go" in lake.run(*retention, "30d", "--dry-run", env=clock.ahead(days=400)).text
    lake.run("maintain", env=clock.ahead(days=400))
    assert lake.value(count) == 1
    lake.run(*retention, "1h")
    serve(env=clock.ahead(days=401)).wait_for(lambda: lake.value(count) == 0)


def test_a_long_log_is_read_in_little_memory_and_expires_whole(lake: Lake, server: Server) -> None:
    server.sql(f"SELECT '{'x' * 8000}'")
    server.stop()
    with closing(sqlite3.connect(lake.path / "catalog.sqlite")) as catalog, catalog:
        columns = ", ".join(row[1] for row in catalog.execute("PRAGMA table_info(query_log)").fetchall()[2:])
        for power in range(13):
            earlier = f"SELECT started_ms - {2**power * 86_400_000}, {columns} FROM query_log"
            catalog.execute(f"INSERT INTO query_log (started_ms, {columns}) {earlier}")
    total = "SELECT count(*) AS n, sum(length(sql)) AS bytes FROM system.query_log"
    assert lake.sql(total, "--memory-limit", "64MB", "--format", "json").json() == [{"n": 8192, "bytes": 8192 * 8009}]
    since = "(SELECT max(started) FROM system.query_log) - INTERVAL 9 DAY"
    tenth = lake.value(f"SELECT CAST({since} AS VARCHAR)")
    assert [
        lake.value(f"SELECT count(*) FROM system.query_log WHERE started {op} '{tenth}'") for op in (">", ">=")
    ] == [9, 10]
    assert lake.value("SELECT count(*) FROM system.query_log WHERE started > now() - INTERVAL 9 DAY") == 9
    lake.run("maintain")
    assert lake.value("SELECT count(*) FROM system.query_log") == 30


def test_a_full_disk_fails_no_query_and_the_log_tells_what_it_lost(lake: Lake, serve: Serve) -> None:
    with small_disk(lake) as disk:
        lake.sql(SCHEMA)
        server = serve("--roles", "query")
        disk.fill()
        assert server.value("SELECT count(*) FROM t") == 3
        assert "not stored yet" in server.sql("FROM system.query_log").headers["Ingot-Warning"]
        disk.make_room()
        assert logged(server, "sql") == [("SELECT count(*) FROM t",)]

        disk.fill()
        statements = 20_000
        for _ in range(2):
            server.sql("BEGIN; COMMIT;" * (statements // 2))
        lost = server.metric("ingot_query_log_lost_total")
        assert lost > 0
        disk.make_room()
        assert logged(server, "rows", "status = 'lost'") == [(lost,)]
        assert logged(server, "count(*)", "sql IN ('BEGIN', 'COMMIT')") == [(2 * statements - lost,)]
        server.stop()


def test_the_nodes_of_a_cluster_share_one_log(lake: Lake, cluster_lake: ClusterLake, serve_cluster: Serve) -> None:
    cluster_lake.sql(SCHEMA)
    token, caller = named_token(cluster_lake, "write", "app")
    first, second = serve_cluster(), serve_cluster("--roles", "query")
    first.send_logs("one", token=token)
    first.sql("BEGIN; COMMIT; " * 600, token=token)
    second.sql("FROM t")
    second.wait_for(lambda: len(logged(second, "sql, cost_usd", token=token)) == 1200)
    first.wait_for(lambda: logged(first, "tables, rows", f"caller = '{ME}'") == [(["t"], 3)])
    first.stop()
    second.stop()
    assert cluster_lake.value("SELECT caller FROM system.service_tracker WHERE service = 'ingest'") == caller
    cluster_lake.run("backup", lake.path)
    assert lake.rows("FROM system.query_log") == cluster_lake.rows("FROM system.query_log")
    cluster_lake.run("table", "retention", "set", "system.query_log", "1ms")
    cluster_lake.run("maintain")
    assert cluster_lake.rows("FROM system.query_log") == []
