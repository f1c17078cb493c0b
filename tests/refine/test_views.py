"""A materialized view holds what its SELECT gives. Random ones are in src/front/verbs/views_test.cc."""

import sqlite3
from contextlib import closing

import pytest

from harness import Lake
from pipelines import IN_WINDOW, status_of, triggered
from provenance import ask, edges_of, values_behind, why_one
from rebuilding import latest_version, maintain, rebuild, retract
from viewing import CHAIN, QTY, TOTALS, USAGE, assert_proven, rows_of, strategies_of, use, view


def test_an_event_is_billed_when_its_account_comes_after_it(lake: Lake) -> None:
    lake.sql("""
        CREATE BRONZE TABLE raw; CREATE TABLE accounts (account VARCHAR PRIMARY KEY, plan VARCHAR);
        CREATE MATERIALIZED VIEW usage AS SELECT a.account, a.plan, CAST(r.entry->>'qty' AS BIGINT) AS qty
          FROM raw r JOIN accounts a ON a.account = r.entry->>'account'""")
    use(lake, ("new", 100))
    lake.sql("INSERT INTO accounts VALUES ('new', 'pro')")
    use(lake, ("new", 5))
    assert lake.value("SELECT sum(qty) FROM usage") == 105
    lake.run("status", "--check")


def test_a_total_follows_a_correction_and_a_deletion(lake: Lake) -> None:
    lake.sql("CREATE TABLE usage (id VARCHAR PRIMARY KEY, account VARCHAR, qty BIGINT);" + view("totals", TOTALS))
    lake.sql("INSERT INTO usage VALUES ('e1', 'a', 100), ('e2', 'a', 50), ('e3', 'b', 7)")
    lake.sql("UPDATE usage SET qty = 10 WHERE id = 'e1'")
    lake.sql("DELETE FROM usage WHERE id > 'e1'")
    assert rows_of(lake, "totals") == [("a", 10)]
    assert strategies_of(lake, "totals") == ["combine"] * 3


def test_a_deleted_row_leaves_the_view(lake: Lake) -> None:
    lake.sql("CREATE TABLE events (id VARCHAR PRIMARY KEY, qty BIGINT)")
    lake.sql(view("rated", "SELECT id, qty * 2 AS cents FROM events"))
    lake.sql("INSERT INTO events VALUES ('e1', 1), ('void', 500)")
    lake.sql("DELETE FROM events WHERE id = 'void'")
    assert rows_of(lake, "rated") == [("e1", 2)]


def test_a_user_of_two_files_counts_once(lake: Lake) -> None:
    seats = "SELECT entry->>'account' AS account, count(DISTINCT entry->>'user') AS n FROM raw GROUP BY 1"
    lake.sql("CREATE BRONZE TABLE raw;" + view("seats", seats))
    for number in (1, 2):
        lake.land_lines("raw", [{"id": number, "account": "a", "user": "u"}])
    assert rows_of(lake, "seats") == [("a", 1)]


def test_a_start_and_a_stop_meet_across_files(lake: Lake) -> None:
    jobs = "SELECT entry->>'id' AS id, max((entry->>'t')::INT) - min((entry->>'t')::INT) AS secs FROM raw GROUP BY 1"
    lake.sql("CREATE BRONZE TABLE raw;" + view("jobs", jobs))
    for time in (100, 160):
        lake.land_lines("raw", [{"id": "j", "t": time}])
    assert rows_of(lake, "jobs") == [("j", 60)]
    assert values_behind(why_one(lake, "jobs"), "t") == [100, 160]


def test_a_median_of_a_whole_table_stays_when_no_new_row_passes_its_filter(lake: Lake) -> None:
    lake.sql("CREATE TABLE t (n BIGINT);" + view("middle", "SELECT median(n) AS n FROM t WHERE n > 0"))
    for values, expected in (("(0)", None), ("(1), (3)", 2), ("(0)", 2), ("(10)", 3)):
        lake.sql(f"INSERT INTO t VALUES {values}")
        assert rows_of(lake, "middle") == [(expected,)]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT n, now() AS seen FROM t", "now"),
        ("SELECT n FROM t WHERE current_date > DATE '2026-01-01'", "current_date"),
        ("SELECT n FROM recent", "now"),
        ("SELECT n, random() AS r FROM t", "random"),
        ("SELECT n FROM t USING SAMPLE 1", "sample"),
        ("SELECT n FROM t LIMIT 1", "ORDER BY"),
        ("SELECT list(n) AS all_n FROM t", "ORDER BY"),
        ("SELECT n, row_number() OVER () AS place FROM t", "ORDER BY"),
        ("SELECT n FROM t VERSION AS OF PREVIOUS", "AS OF"),
        ("SELECT n, ingest_ms AS version FROM doubled", "ingest_ms"),
        ("SELECT task FROM system.tasks", "system.tasks"),
    ],
)
def test_a_query_that_is_no_function_of_its_tables_is_refused(lake: Lake, query: str, cause: str) -> None:
    lake.sql("CREATE TABLE t (n BIGINT); CREATE VIEW recent AS FROM t WHERE epoch(now()) > n")
    lake.sql(view("doubled", "SELECT 2 * n AS n FROM t"))
    assert cause.lower() in lake.fails(view("refused", query)).split("\n  at line")[0].lower()
    assert [row[0] for row in lake.rows("SHOW MATERIALIZED VIEWS")] == ["doubled"]


@pytest.mark.parametrize("order", [(3, 1, 2), (2, 3, 1)])
def test_ties_and_lists_do_not_depend_on_the_order_of_arrival(lake: Lake, order: tuple[int, ...]) -> None:
    lake.sql(
        CHAIN
        + view("firsts", "SELECT DISTINCT ON (account) * FROM usage")
        + view("lists", "SELECT list(qty ORDER BY qty) AS all_qty, any_value(qty) AS one FROM usage")
    )
    for qty in order:
        use(lake, ("a", qty))
    assert (rows_of(lake, "firsts"), rows_of(lake, "lists")) == ([("a", 1)], [([1, 2, 3], 1)])


@pytest.mark.parametrize(
    ("query", "strategy"),
    [
        ("SELECT n + 1 AS m FROM t WHERE n > 0", "append"),
        ("SELECT n % 2 AS odd, avg(n) AS mean, max(n) AS peak FROM t GROUP BY 1", "combine"),
        ("SELECT sum(n) AS total, count(DISTINCT n % 2) AS kinds FROM t", "combine"),
        ("SELECT DISTINCT ON (n) n FROM t", "combine"),
        ("SELECT n % 2 AS odd, median(n) AS middle FROM t GROUP BY 1", "recompute keys"),
        ("SELECT n, lag(n) OVER (PARTITION BY n % 2 ORDER BY n) AS before FROM t", "recompute keys"),
        ("SELECT n FROM t ORDER BY n DESC LIMIT 2", "recompute all"),
    ],
)
def test_a_refresh_takes_the_strategy_that_explain_gives(lake: Lake, query: str, strategy: str) -> None:
    lake.sql("CREATE TABLE t (n BIGINT); INSERT INTO t VALUES (1), (2), (3);" + view("result", query))
    lake.sql("INSERT INTO t VALUES (5)")
    step = lake.query("EXPLAIN MATERIALIZED VIEW result")[0]
    assert (step["reads"], step["on_insert"], strategies_of(lake, "result")) == ("t", strategy, [strategy])
    assert rows_of(lake, "result") == rows_of(lake, f"({query})")


def test_only_rows_that_differ_are_written(lake: Lake) -> None:
    lake.sql(CHAIN + view("top", "FROM totals ORDER BY qty DESC, account LIMIT 2"))
    use(lake, ("a", 10), ("b", 20), ("c", 1))
    version = latest_version(lake)
    use(lake, ("a", 5), ("b", 0), ("c", 1))
    changes = "SELECT account, qty, deleted FROM {} ALL VERSIONS WHERE ingest_ms > {} ORDER BY ALL"
    assert lake.rows(changes.format("totals", version)) == [("a", 15, False), ("c", 2, False)]
    assert lake.rows(changes.format("top", version)) == [("a", 15, False)]
    assert rows_of(lake, f"totals VERSION AS OF {version}") == [("a", 10), ("b", 20), ("c", 1)]


def test_both_sides_of_a_diamond_are_of_one_moment(lake: Lake) -> None:
    shares = "SELECT account, totals.qty / overall.qty AS share FROM totals, overall"
    lake.sql(CHAIN + view("overall", "SELECT sum(qty) AS qty FROM usage") + view("shares", shares))
    files = [lake.write(f"{n}.log", f'{{"account":"a{n % 2}","qty":{2**n}}}\n') for n in range(4)]
    lake.land("raw", *files, "--tasks", "each")
    for (version,) in lake.rows("SELECT DISTINCT ingest_ms FROM shares ALL VERSIONS"):
        assert lake.value(f"SELECT sum(share) FROM shares VERSION AS OF {version}") == pytest.approx(1)
    assert rows_of(lake, "shares") == [("a0", 5 / 15), ("a1", 10 / 15)]


def test_a_line_that_was_half_written_counts_once(lake: Lake) -> None:
    lake.sql(
        "CREATE BRONZE TABLE raw;"
        + view("numbers", "SELECT CAST(entry AS BIGINT) AS n FROM raw")
        + view("total", "SELECT count(*) AS lines, sum(n) AS n FROM numbers")
    )
    for content, expected in (("1\n2", (2, 3)), ("1\n20", (2, 21)), ("1\n200\n3\n", (3, 204))):
        lake.land("raw", lake.write("growing.log", content))
        assert rows_of(lake, "total") == [expected]
    assert_proven(lake)


def test_it_follows_a_retraction_its_undoing_and_a_rebuild(lake: Lake) -> None:
    lake.sql(CHAIN)
    use(lake, ("a", 1))
    wrong = use(lake, ("a", 10), ("b", 100))
    assert retract(lake, wrong)["totals", "sum(qty)"] == (111, 1)
    assert rows_of(lake, "totals") == [("a", 1)]
    retract(lake, wrong, "--undo")
    assert rebuild(lake, "usage")["totals", "sum(qty)"] == (111, 111)
    use(lake, ("a", 1000))
    assert values_behind(why_one(lake, "totals", "account = 'a'"), "qty") == [1, 10, 1000]
    assert_proven(lake)


def test_it_is_searched_merged_and_read_by_a_task(lake: Lake) -> None:
    copy = f"INSERT INTO copied SELECT qty FROM usage WHERE {IN_WINDOW}"
    lake.sql(CHAIN + "CREATE TABLE copied (qty BIGINT);" + triggered("copy", "usage", copy))
    for qty in range(1, 5):
        use(lake, ("acme corp", qty), ("other", 10))
    maintain(lake)
    assert lake.value("SELECT count(*) FROM system.segments WHERE table_name = 'usage'") == 1
    assert [(row["account"], row["qty"]) for row in ask(lake, "search", "totals", "ACME")] == [("acme corp", 10)]
    assert lake.value("SELECT sum(qty) FROM copied") == 50


def test_status_graph_impact_and_cost_show_it(lake: Lake) -> None:
    lake.sql(CHAIN)
    use(lake, ("a", 1))
    last = use(lake, ("b", 2), flags=("--tasks", "none"))
    assert status_of(lake, "usage", "backlog_commits", "backlog_rows") == (1, 1)
    maintain(lake)
    assert ("usage", "totals") in edges_of(ask(lake, "graph"))
    touched = ask(lake, "impact", last)["tables"]
    assert {table["table"]: table["rows"] for table in touched if table["table"] != "raw"} == {"usage": 1, "totals": 1}
    assert {row["task"] for row in ask(lake, "cost", "--by", "task")} == {"usage", "totals"}
    storage = {row["table"]: row["storage_usd_per_month"] for row in ask(lake, "cost", "--by", "table")}
    stored = dict(
        lake.rows("""SELECT split_part(table_name, ' ', 1), sum(bytes + index_bytes) FROM system.segments
                                GROUP BY 1""")
    )
    assert storage.keys() == {"raw", "usage", "totals"}
    assert storage["totals"] / storage["raw"] == pytest.approx(stored["totals"] / stored["raw"])


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO totals VALUES ('a', 1)",
        "UPDATE totals SET qty = 0",
        "DELETE FROM totals",
        "ALTER TABLE totals ADD COLUMN note VARCHAR",
        "CREATE TASK fill AS INSERT INTO totals VALUES ('a', 1)",
        "DROP TASK totals",
    ],
)
def test_only_its_query_changes_it(lake: Lake, statement: str) -> None:
    lake.sql(CHAIN)
    assert "materialized view" in lake.fails(statement).lower()


def test_it_is_dropped_once_nothing_reads_it(lake: Lake) -> None:
    lake.sql(CHAIN)
    use(lake, ("a", 1))
    assert "totals" in lake.fails("DROP MATERIALIZED VIEW usage")
    assert "resurrect" not in lake.run("table", "delete", "totals").text
    assert lake.rows("FROM system.deleted_tables") == []
    lake.sql("DROP MATERIALIZED VIEW usage;" + view("usage", USAGE))
    assert rows_of(lake, "usage") == [("a", 1)]


def test_check_finds_a_view_that_differs_from_its_query(lake: Lake) -> None:
    lake.sql("CREATE BRONZE TABLE raw;" + view("usage", f"SELECT {QTY} + 1 AS qty FROM raw"))
    use(lake, ("a", 1), ("a", 5))
    assert_proven(lake)
    with closing(sqlite3.connect(lake.path / "catalog.sqlite")) as catalog, catalog:
        catalog.execute("UPDATE code SET text = replace(text, '+ 1', '+ 5')")
    assert "lacks 1 row of its query's, and has 1" in lake.run("check", "--views", status=1).stderr
    rebuild(lake, "usage")
    assert rows_of(lake, "usage") == [(6,), (10,)]
    assert_proven(lake)
