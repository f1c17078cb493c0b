"""A view sets a bad row aside with its file and line, and takes it back when the cause is gone."""

from harness import Lake
from pipelines import status_of
from rebuilding import retract
from viewing import CHAIN, QTY, USAGE, assert_proven, rejects_of, replaced, rows_of, use, view

PRICES = "CREATE BRONZE TABLE raw; CREATE TABLE prices (account VARCHAR PRIMARY KEY, price VARCHAR);"
BILLED = f"SELECT account, {QTY} * CAST(price AS BIGINT) AS cents FROM raw JOIN prices ON account = entry->>'account'"


def test_a_bad_value_is_left_out_of_a_total_until_its_file_is_retracted(lake: Lake) -> None:
    lake.sql("CREATE BRONZE TABLE raw;" + view("total", f"SELECT count(*) AS lines, sum({QTY}) AS qty FROM raw"))
    use(lake, ("a", 1))
    mixed = use(lake, ("a", 2), ("a", "many"))
    assert (rows_of(lake, "total"), rejects_of(lake, "total")) == ([(2, 3)], [(mixed.name, 2)])
    assert "'many'" in lake.value("SELECT error FROM system.rejects")
    assert_proven(lake)
    retract(lake, mixed)
    assert (rows_of(lake, "total"), rejects_of(lake, "total")) == ([(1, 1)], [])


def test_a_mended_query_takes_the_row(lake: Lake) -> None:
    lake.sql(CHAIN)
    use(lake, ("a", 1), ("a", "$20"))
    lake.sql(replaced("usage", USAGE.replace("entry->>'qty'", "ltrim(entry->>'qty', '$')")))
    assert (rows_of(lake, "totals"), rejects_of(lake, "usage")) == ([("a", 21)], [])


def test_a_reject_follows_the_updates_of_its_row(lake: Lake) -> None:
    lake.sql("CREATE TABLE t (id INT PRIMARY KEY, n VARCHAR); INSERT INTO t VALUES (1, '1'), (2, '2')")
    lake.sql(view("total", "SELECT sum(CAST(n AS BIGINT)) AS n FROM t"))
    for change, expected in (
        ("UPDATE t SET n = 'two' WHERE id = 2", (1, 1)),
        ("UPDATE t SET n = 'deux' WHERE id = 2", (1, 1)),
        ("UPDATE t SET n = '20' WHERE id = 2", (21, 0)),
        ("UPDATE t SET n = 'one' WHERE id = 1", (20, 1)),
        ("DELETE FROM t WHERE id = 1", (20, 0)),
    ):
        lake.sql(change)
        assert lake.rows("SELECT n, (SELECT count(*) FROM system.rejects) FROM total") == [expected], change


def test_mending_a_lookup_takes_the_rows_that_failed_on_it(lake: Lake) -> None:
    lake.sql(PRICES + "INSERT INTO prices VALUES ('a', '2'), ('b', 'free');" + view("billed", BILLED))
    use(lake, ("a", 1), ("b", 10), ("b", 100))
    assert rows_of(lake, "billed") == [("a", 2)]
    assert lake.value("SELECT count(*) FROM system.rejects") > 0
    lake.sql("UPDATE prices SET price = '3' WHERE account = 'b'")
    assert (rows_of(lake, "billed"), lake.rows("FROM system.rejects")) == ([("a", 2), ("b", 30), ("b", 300)], [])
    assert_proven(lake)


def test_a_bad_event_does_not_take_its_price_from_the_others(lake: Lake) -> None:
    lake.sql(PRICES + view("billed", BILLED))
    mixed = use(lake, ("a", 1), ("a", "many"))
    lake.sql("INSERT INTO prices VALUES ('a', '2')")
    assert (rows_of(lake, "billed"), rejects_of(lake, "billed")) == ([("a", 2)], [(mixed.name, 2)])


def test_a_row_that_fails_after_a_deduplication_has_its_file_and_line(lake: Lake) -> None:
    firsts = "SELECT DISTINCT ON (entry->>'account') entry->>'account' AS account, entry->>'qty' AS qty FROM raw"
    lake.sql("CREATE BRONZE TABLE raw;" + view("usage", f"SELECT account, CAST(qty AS BIGINT) AS qty FROM ({firsts})"))
    mixed = use(lake, ("a", 1), ("b", "many"))
    use(lake, ("c", 3))
    assert (rows_of(lake, "usage"), rejects_of(lake, "usage")) == ([("a", 1), ("c", 3)], [(mixed.name, 2)])
    assert_proven(lake)


def test_a_dismissed_row_stays_out(lake: Lake) -> None:
    lake.sql(CHAIN)
    use(lake, ("a", 1), ("a", "many"))
    lake.run("status", "--check", status=1)
    lake.run("rejects", "dismiss", "usage")
    use(lake, ("a", 2))
    assert (rows_of(lake, "totals"), rejects_of(lake, "usage")) == ([("a", 3)], [])
    lake.run("status", "--check")


def test_on_error_fail_stops_the_view_until_the_row_is_gone(lake: Lake) -> None:
    lake.sql("CREATE BRONZE TABLE raw;" + view("usage", USAGE, "WITH (on_error = 'fail')"))
    use(lake, ("a", 1))
    bad = lake.write("bad.log", '{"account":"a","qty":2}\n{"account":"a","qty":"many"}\n')
    assert "'many'" in lake.land("raw", bad, status=1).stderr
    assert (rows_of(lake, "usage"), status_of(lake, "usage", "state")) == ([("a", 1)], ("failing",))
    lake.run("retract", "raw", "--where", "entry LIKE '%many%'")
    lake.run("maintain")
    assert rows_of(lake, "usage") == [("a", 1), ("a", 2)]


def test_a_total_that_overflows_fails_and_is_not_wrapped(lake: Lake) -> None:
    lake.sql("CREATE TABLE t (n BIGINT);" + view("total", "SELECT sum(n) AS n FROM t"))
    lake.sql(f"INSERT INTO t VALUES ({2**63 - 1})")
    assert "total" in lake.fails("INSERT INTO t VALUES (1)")
    lake.sql(replaced("total", "SELECT CAST(sum(n) AS DECIMAL(38,0)) AS n FROM t"))
    assert lake.value("SELECT CAST(n AS VARCHAR) FROM total") == str(2**63)
