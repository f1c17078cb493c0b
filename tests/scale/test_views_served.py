"""Materialized views behind a server: over PostgreSQL's protocol, through Iceberg, and on a cluster."""

import pytest

from harness import Lake
from iceberg_readers import QUERY_ONLY, catalog_of, rows_in
from pg_clients import connect
from rebuilding import maintain, retract
from serving import Serve
from viewing import CHAIN, QTY, USAGE, assert_proven, rejects_of, replaced, rows_of, use, view


def test_a_server_refreshes_views_that_were_made_over_postgresql(lake: Lake, serve: Serve) -> None:
    server = serve()
    with connect(server) as connection:
        connection.execute(CHAIN)
        server.send_lines("raw", [{"account": "a", "qty": 1}, {"account": "a", "qty": 2}])
        server.wait_for_value("SELECT sum(qty) FROM totals", 3)
        connection.execute("CREATE TABLE sent AS SELECT * FROM totals")
        connection.execute(replaced("usage", USAGE.replace(QTY, f"2 * {QTY}")))
        assert connection.execute("SELECT totals.qty, sent.qty FROM totals, sent").fetchall() == [(6, 3)]


def test_iceberg_readers_get_the_current_rows(lake: Lake, serve: Serve) -> None:
    lake.sql("CREATE TABLE usage (id INT PRIMARY KEY, account VARCHAR, qty BIGINT)")
    lake.sql(view("totals", "SELECT account, sum(qty) AS qty FROM usage GROUP BY 1"))
    catalog = catalog_of(serve(*QUERY_ONLY))

    def read() -> list[tuple]:
        return rows_in(catalog.load_table("default.totals").scan(selected_fields=("account", "qty")).to_arrow())

    for change in (
        "INSERT INTO usage VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 3)",
        "INSERT INTO usage VALUES (4, 'a', 10)",
        "DELETE FROM usage WHERE account = 'b'",
    ):
        lake.sql(change)
        assert read() == rows_of(lake, "totals")
    maintain(lake)
    lake.sql("UPDATE usage SET qty = 30 WHERE id = 3")
    assert read() == [("a", 11), ("c", 30)]
    assert {name for _, name in catalog.list_tables("default")} == {"totals", "usage_history", "telemetry"}


def test_iceberg_readers_follow_altered_columns(lake: Lake, serve: Serve) -> None:
    lake.sql("CREATE TABLE t (gone INT, n INT); INSERT INTO t VALUES (0, 1)")
    lake.sql("ALTER TABLE t DROP COLUMN gone; ALTER TABLE t RENAME n TO m; ALTER TABLE t ALTER m TYPE BIGINT")
    lake.sql(f"INSERT INTO t VALUES ({2**40})")
    table = catalog_of(serve(*QUERY_ONLY)).load_table("default.t")
    assert rows_in(table.scan(selected_fields=("m",)).to_arrow()) == [(1,), (2**40,)]


@pytest.mark.parametrize("serves", [False, True])
def test_a_cluster_keeps_replaces_and_proves_views(cluster_lake: Lake, serve_cluster: Serve, serves: bool) -> None:
    lake = cluster_lake
    lake.sql(CHAIN + view("kinds", "SELECT count(DISTINCT qty) AS n FROM usage"))
    if serves:
        serve_cluster()
    use(lake, ("a", 1))
    mixed = use(lake, ("a", 2), ("b", "many"))
    assert (rows_of(lake, "totals"), rejects_of(lake, "usage")) == ([("a", 3)], [(mixed.name, 2)])
    lake.run("apply", lake.write("usage.sql", view("usage", USAGE.replace(QTY, f"2 * {QTY}"))))
    retract(lake, mixed)
    maintain(lake)
    use(lake, ("a", 5))
    assert (rows_of(lake, "totals"), rows_of(lake, "kinds"), rejects_of(lake, "usage")) == ([("a", 12)], [(2,)], [])
    assert_proven(lake)
