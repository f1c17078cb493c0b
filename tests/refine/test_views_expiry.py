"""A view keeps what it has derived from rows that expire, or says why it cannot."""

import re
import shlex

import pytest

from harness import Lake
from provenance import why
from rebuilding import expire_all, maintain
from viewing import CHAIN, QTY, TOTALS, USAGE, assert_proven, rejects_of, replaced, rows_of, use, view

RAW = "CREATE BRONZE TABLE raw;"
DATED = "SELECT CAST(left(entry, 10) AS TIMESTAMP) AS at_time, CAST(entry[11:] AS BIGINT) AS n FROM raw"
DATED_CHAIN = RAW + view("dated", DATED) + view("total", "SELECT count(*) AS lines, sum(n) AS n FROM dated")


def test_totals_and_distinct_counts_outlive_their_lines(lake: Lake) -> None:
    meters = f"SELECT sum({QTY}) AS qty, max({QTY}) AS peak, count(DISTINCT entry->>'account') AS accounts FROM raw"
    lake.sql(RAW + view("meters", meters))
    use(lake, ("a", 10), ("b", 20))
    expire_all(lake, "raw")
    assert rows_of(lake, "meters") == [(30, 20, 2)]
    use(lake, ("a", 1), ("c", 2))
    assert rows_of(lake, "meters") == [(33, 20, 3)]
    assert "have not expired" in lake.run("check", "--views").stderr


def test_why_gives_the_lines_that_are_left_of_a_total(lake: Lake) -> None:
    lake.sql(RAW + view("totals", f"SELECT sum({QTY}) AS qty, entry->>'account' AS account FROM raw GROUP BY 2"))
    use(lake, ("a", 10), ("gone", 20))
    expire_all(lake, "raw")
    use(lake, ("a", 1), ("new", 2), ("a", 3))
    answers = {answer["row"]["account"]: answer for answer in why(lake, "totals")}
    lines = {account: [source["line"] for source in answer["sources"]] for account, answer in answers.items()}
    assert lines == {"a": [1, 3], "new": [2], "gone": []}
    assert {account for account, answer in answers.items() if answer["exact"]} == {"new"}
    assert all("expired" in str(gap) for answer in answers.values() for gap in answer["gaps"])


def test_a_repeat_of_an_expired_line_is_still_dropped(lake: Lake) -> None:
    lake.sql(RAW + view("usage", f"SELECT DISTINCT ON (account) * FROM ({USAGE})") + view("totals", TOTALS))
    use(lake, ("a", 1))
    expire_all(lake, "raw")
    use(lake, ("b", 2), ("a", 1))
    assert rows_of(lake, "totals") == [("a", 1), ("b", 2)]
    assert_proven(lake)


def test_a_late_row_of_a_median_that_has_expired_is_a_reject(lake: Lake) -> None:
    lake.sql(RAW + view("middles", f"SELECT account, median(qty) AS qty FROM ({USAGE}) GROUP BY 1"))
    use(lake, ("old", 1), ("old", 3))
    expire_all(lake, "raw")
    late = use(lake, ("new", 5), ("old", 100))
    use(lake, ("new", 7))
    assert (rows_of(lake, "middles"), rejects_of(lake, "middles")) == ([("new", 6), ("old", 2)], [(late.name, 2)])
    assert "have expired" in lake.value("SELECT error FROM system.rejects")
    assert_proven(lake)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT entry FROM raw ORDER BY entry LIMIT 3",
        "SELECT account FROM prices ANTI JOIN raw ON entry = account",
        "SELECT max(price * length(entry)) AS peak FROM raw JOIN prices ON entry = account",
    ],
)
def test_a_view_that_needs_old_rows_and_a_retention_exclude_each_other(lake: Lake, query: str) -> None:
    lake.sql(RAW + "CREATE TABLE prices (account VARCHAR PRIMARY KEY, price BIGINT);" + view("needy", query))
    assert "cannot have a retention" in lake.run("table", "retention", "set", "raw", "1d", status=1).stderr
    lake.sql("DROP MATERIALIZED VIEW needy")
    lake.run("table", "retention", "set", "raw", "1d")
    assert "cannot have a retention" in lake.fails(view("needy", query))


def test_deriving_again_is_refused_if_it_would_lose_rows(lake: Lake) -> None:
    lake.sql(CHAIN)
    use(lake, ("a", 1))
    expire_all(lake, "raw")
    use(lake, ("a", 2))
    doubled = USAGE.replace(QTY, f"2 * {QTY}")
    assert "would lose rows" in lake.fails(replaced("usage", doubled))
    assert "would lose rows" in lake.run("rebuild", "usage", status=1).stderr
    lake.sql(replaced("totals", TOTALS.replace("sum(qty)", "10 * sum(qty)")))
    assert rows_of(lake, "totals") == [("a", 30)]
    lake.run("apply", "--force", lake.write("usage.sql", view("usage", doubled)))
    assert rows_of(lake, "totals") == [("a", 40)]


def test_the_rows_of_a_view_that_only_appends_expire_and_its_totals_stay(lake: Lake) -> None:
    lake.sql(DATED_CHAIN)
    lake.land_lines("raw", ["2001-01-01 1", "2999-01-01 10", "2001-01-02 100"])
    assert "keeps rows for 30d: 2 rows will go" in lake.run("table", "retention", "set", "dated", "30d").text
    maintain(lake)
    assert (lake.rows("SELECT n FROM dated"), rows_of(lake, "total")) == ([(10,)], [(3, 111)])
    lake.land_lines("raw", ["2001-01-03 1000"])
    maintain(lake)
    assert (lake.rows("SELECT n FROM dated"), rows_of(lake, "total")) == ([(10,)], [(4, 1111)])
    assert_proven(lake)
    assert "would lose rows" in lake.run("rebuild", "total", status=1).stderr
    assert "cannot have a retention" in lake.fails(view("top", "FROM dated ORDER BY n LIMIT 1"))
    lake.run("rebuild", "dated")
    assert rows_of(lake, "total") == [(4, 1111)]


def test_half_a_line_does_not_come_back_when_the_whole_one_expires(lake: Lake) -> None:
    dated = "SELECT TRY_CAST(entry[3:] AS TIMESTAMP) AS at_time, left(entry, 1) AS who FROM raw"
    lake.sql(RAW + view("dated", dated) + view("total", "SELECT count(*) AS lines FROM dated"))
    for content in ("a 2001-01-01\nb 20", "a 2001-01-01\nb 2001-01-02\nc 2999-01-01\n"):
        lake.land("raw", lake.write("growing.log", content))
    lake.run("table", "retention", "set", "dated", "30d")
    maintain(lake)
    assert "a" not in {who for (who,) in lake.rows("SELECT who FROM dated")}
    assert (lake.rows("FROM dated WHERE at_time IS NULL"), rows_of(lake, "total")) == ([], [(3,)])
    assert_proven(lake)


@pytest.mark.parametrize(("expiring", "expected"), [("dated", (2, 205)), ("raw", (2, 7))])
def test_a_line_that_grows_after_it_has_expired_does_not_count_twice(
    lake: Lake, expiring: str, expected: tuple
) -> None:
    lake.sql(DATED_CHAIN)
    lake.land("raw", lake.write("growing.log", "2001-01-01 2"))
    expire_all(lake, expiring)
    error = lake.land("raw", lake.write("growing.log", "2001-01-01 200\n2001-01-02 5\n"), status=1).stderr
    assert ("twice" in error, rows_of(lake, "total")) == (True, [(1, 2)])
    lake.run(*shlex.split(re.search(r'ingot (rebuild dated|retract .*")', error)[1]))
    maintain(lake)
    assert rows_of(lake, "total") == [expected]


def test_any_other_view_loses_only_old_versions(lake: Lake) -> None:
    lake.sql(DATED_CHAIN + view("daily", "SELECT at_time, sum(n) AS n FROM dated GROUP BY 1"))
    for n in (1, 10):
        lake.land_lines("raw", [f"2001-01-01 {n}"])
    assert "keeps its current rows" in lake.run("table", "retention", "set", "daily", "30d").text
    maintain(lake)
    assert lake.rows("SELECT n FROM daily ALL VERSIONS") == [(11,)]
    lake.land_lines("raw", ["2001-01-01 100"])
    assert lake.rows("SELECT n FROM daily") == [(111,)]
    assert_proven(lake)
