"""`why` gives exactly the contributing lines for each shape of query, or says that it cannot."""

import itertools
import json

import pytest

from harness import Lake
from pipelines import IN_WINDOW, triggered
from provenance import ONLY_QUERIES, Json, served_why, values_behind
from serving import Server

# Only the lines have ids, so no answer can be read off a row.
SALES = [("s1", "a", 1), ("s2", "a", 2), ("s3", "b", 4), ("s4", "b", 4), ("s5", "c", 8), ("s6", None, 16)]
SHOPS = [("A", "a", "north"), ("B", "b", "north"), ("D", "d", "south")]
ALL_SALES = "s1 s2 s3 s4 s5 s6"
TOTALS = "(SELECT shop, sum(n) AS total FROM sales GROUP BY shop)"

# A query, and for each of its rows the two values and the ids of the lines behind it.
EXACT = {
    "filter": ("SELECT shop, n * 10 FROM sales WHERE n < 3", ["a 10: s1", "a 20: s2"]),
    "clock in a filter": ("SELECT 'x', sum(n) FROM sales WHERE n < 3 AND year(now()) > n", ["x 3: s1 s2"]),
    "equal rows": ("SELECT shop, n FROM sales WHERE n = 4", ["b 4: s3", "b 4: s4"]),
    "constants": ("SELECT 'x', 1", ["x 1: "]),
    "straight from bronze": ("SELECT entry->>'shop', line FROM raw_shops WHERE line = 2", ["b 2: B"]),
    "unnest": ("SELECT shop, unnest([n, -n]) FROM sales WHERE n = 2", ["a 2: s2", "a -2: s2"]),
    "limit": ("SELECT shop, n FROM sales ORDER BY n DESC LIMIT 1 OFFSET 1", ["c 8: s5"]),
    "view": ("SELECT region, n FROM located WHERE n = 1", ["north 1: A s1"]),
    "join": (
        "SELECT region, n FROM sales JOIN shops USING (shop)",
        ["north 1: A s1", "north 2: A s2", "north 4: B s3", "north 4: B s4"],
    ),
    "natural join": ("SELECT region, n FROM sales NATURAL JOIN shops WHERE n = 2", ["north 2: A s2"]),
    "join that fans out": (
        "SELECT shops.shop, n FROM sales, shops WHERE n = 8",
        ["a 8: A s5", "b 8: B s5", "d 8: D s5"],
    ),
    "left join": (
        "SELECT region, n FROM sales LEFT JOIN shops USING (shop) WHERE n IN (1, 8)",
        ["north 1: A s1", "None 8: s5"],
    ),
    "right join": (
        "SELECT region, n FROM sales RIGHT JOIN shops USING (shop) WHERE shop <> 'b'",
        ["north 1: A s1", "north 2: A s2", "south None: D"],
    ),
    "full join": (
        "SELECT region, n FROM sales FULL JOIN shops USING (shop) WHERE shop > 'b'",
        ["None 8: s5", "south None: D"],
    ),
    "self join": ("SELECT x.shop, y.n FROM sales x JOIN sales y ON y.n = 2 * x.n WHERE x.n = 8", ["c 16: s5 s6"]),
    "self join on one row": ("SELECT x.shop, n FROM sales x JOIN sales y USING (n) WHERE n = 8", ["c 8: s5"]),
    "asof join": (
        "SELECT region, n FROM sales ASOF JOIN shops ON sales.shop >= shops.shop WHERE n = 8",
        ["north 8: B s5"],
    ),
    "join with values": (
        "SELECT label, n FROM (VALUES ('c', 'third')) v(shop, label) JOIN sales USING (shop)",
        ["third 8: s5"],
    ),
    "lateral": (
        "SELECT shop, m FROM shops, LATERAL (SELECT n AS m FROM sales s WHERE s.shop = shops.shop AND n < 3)",
        ["a 1: A s1", "a 2: A s2"],
    ),
    "group by": (f"FROM {TOTALS}", ["a 3: s1 s2", "b 8: s3 s4", "c 8: s5", "None 16: s6"]),
    "groups with equal results": (
        "SELECT 'x', sum(n) FROM sales GROUP BY shop HAVING sum(n) = 8",
        ["x 8: s3 s4", "x 8: s5"],
    ),
    "group by all": ("SELECT shop, count(*) FROM sales WHERE n < 8 GROUP BY ALL", ["a 2: s1 s2", "b 2: s3 s4"]),
    "group by position": ("SELECT n > 4, max(n) FROM sales GROUP BY 1", ["false 4: s1 s2 s3 s4", "true 16: s5 s6"]),
    "rollup": (
        "SELECT shop, sum(n) FROM sales WHERE n < 8 GROUP BY ROLLUP (shop)",
        ["a 3: s1 s2", "b 8: s3 s4", "None 11: s1 s2 s3 s4"],
    ),
    "total": ("SELECT 'all', sum(n) FROM sales", [f"all 35: {ALL_SALES}"]),
    "total of nothing": ("SELECT 'none', count(*) FROM sales WHERE n < 0", ["none 0: "]),
    "total of the largest": ("SELECT 'top', sum(n) FROM (FROM sales ORDER BY n DESC LIMIT 2)", ["top 24: s5 s6"]),
    "total of a fan-out": ("SELECT 'x', sum(m) FROM sales, unnest([n, n]) u(m) WHERE n < 3", ["x 6: s1 s2"]),
    "list in any order": (
        "SELECT string_agg(n::VARCHAR, ''), count(*) FROM sales WHERE shop = 'b'",
        ["44 2: s3 s4"],
    ),
    "groups of groups": (
        f"SELECT total, count(*) FROM {TOTALS} GROUP BY total",
        ["3 1: s1 s2", "8 2: s3 s4 s5", "16 1: s6"],
    ),
    "groups of a join": ("SELECT region, sum(n) FROM located GROUP BY region", ["north 11: A B s1 s2 s3 s4"]),
    "join with groups": (
        f"SELECT region, total FROM shops JOIN {TOTALS} USING (shop)",
        ["north 3: A s1 s2", "north 8: B s3 s4"],
    ),
    "distinct": ("SELECT DISTINCT shop, n FROM sales WHERE n IN (4, 8)", ["b 4: s3 s4", "c 8: s5"]),
    "distinct star": ("SELECT DISTINCT * FROM sales WHERE n = 4", ["b 4: s3 s4"]),
    "distinct over a join": ("SELECT DISTINCT region, 0 FROM located WHERE n > 1", ["north 0: A B s2 s3 s4"]),
    "union all": (
        "SELECT shop, n FROM sales WHERE n = 8 UNION ALL SELECT shop, 0 FROM shops WHERE shop = 'd'"
        " UNION ALL SELECT 'x', 1",
        ["c 8: s5", "d 0: D", "x 1: "],
    ),
    "union": (
        "SELECT shop, 0 FROM sales WHERE n < 3 UNION SELECT shop, 0 FROM shops",
        ["a 0: A s1 s2", "b 0: B", "d 0: D"],
    ),
    "union by name": (
        "SELECT shop, n FROM sales WHERE n = 8 UNION ALL BY NAME SELECT 0 AS n, shop FROM shops WHERE shop = 'd'",
        ["c 8: s5", "d 0: D"],
    ),
    "union of rows and a total": (
        "SELECT shop, n FROM sales WHERE n = 8 UNION ALL SELECT 'sum', sum(n) FROM sales WHERE n < 3",
        ["c 8: s5", "sum 3: s1 s2"],
    ),
    "cte used twice": (
        f"WITH t AS {TOTALS} SELECT x.shop || y.shop, total FROM t x JOIN t y USING (total) WHERE x.shop < y.shop",
        ["bc 8: s3 s4 s5"],
    ),
    "cte that hides a table": ("WITH shops AS (FROM sales WHERE n = 8) SELECT shop, n FROM shops", ["c 8: s5"]),
    "scalar subquery": (
        "SELECT shop, (SELECT sum(n) FROM sales WHERE n > 4) FROM shops WHERE shop = 'd'",
        ["d 24: D s5 s6"],
    ),
    "correlated lookup": (
        "SELECT (SELECT region FROM shops WHERE shops.shop = sales.shop), n FROM sales WHERE n IN (1, 8)",
        ["north 1: A s1", "None 8: s5"],
    ),
    "correlated total": (
        "SELECT shop, (SELECT count(*) FROM sales WHERE sales.shop = shops.shop) FROM shops",
        ["a 2: A s1 s2", "b 2: B s3 s4", "d 0: D"],
    ),
    "in only filters": ("SELECT shop, n FROM sales WHERE n = 1 AND shop IN (SELECT shop FROM shops)", ["a 1: s1"]),
    "exists only filters": (
        "SELECT shop, 0 FROM shops WHERE EXISTS (FROM sales WHERE sales.shop = shops.shop)",
        ["a 0: A", "b 0: B"],
    ),
    "semi join only filters": ("SELECT shop, 0 FROM shops SEMI JOIN sales USING (shop)", ["a 0: A", "b 0: B"]),
    "anti join only filters": ("SELECT shop, 0 FROM shops ANTI JOIN sales USING (shop)", ["d 0: D"]),
    "qualify only filters": (
        "SELECT shop, n FROM sales WHERE shop = 'a' QUALIFY row_number() OVER (ORDER BY n DESC) = 1",
        ["a 2: s2"],
    ),
}

# A query, the tables of its input, and a word of the reason why its rows cannot be traced.
INEXACT = {
    "window": ("SELECT shop, sum(n) OVER (ORDER BY n) FROM sales", {"sales"}, "window"),
    "window below a total": (
        "SELECT 'x', max(r) FROM (SELECT rank() OVER (ORDER BY n) r FROM sales)",
        {"sales"},
        "window",
    ),
    "lookup inside an aggregate": (
        "SELECT max((SELECT region FROM shops WHERE shops.shop = sales.shop)), sum(n) FROM sales WHERE n < 3",
        {"sales", "shops"},
        "subquery",
    ),
    "random filter": ("SELECT 'x', count(*) FROM sales WHERE random() < 0.5", {"sales"}, "volatile"),
    "random groups": ("SELECT 'x', sum(n) FROM sales GROUP BY random() < 0.5", {"sales"}, "volatile"),
    "sample": ("SELECT 'x', sum(n) FROM sales USING SAMPLE 3 ROWS", {"sales"}, "sample"),
    "intersect": ("SELECT shop, 0 FROM sales INTERSECT SELECT shop, 0 FROM shops", {"sales", "shops"}, "intersect"),
    "except": ("SELECT shop, 0 FROM sales EXCEPT SELECT shop, 0 FROM shops", {"sales", "shops"}, "except"),
    "recursion": (
        "WITH RECURSIVE r(n) AS (SELECT n FROM sales UNION ALL SELECT n * 9 FROM r WHERE n < 9) SELECT 'r', n FROM r",
        {"sales"},
        "recurs",
    ),
    "pivot": (
        "SELECT a, b FROM (SELECT shop, n FROM sales) PIVOT (sum(n) FOR shop IN ('a', 'b'))",
        {"sales"},
        "pivot",
    ),
}

_table_numbers = itertools.count()


@pytest.fixture(scope="module")
def server(module_lake: Lake) -> Server:
    load_sales = f"INSERT INTO sales SELECT entry->>'shop', entry->>'n' FROM raw_sales WHERE {IN_WINDOW}"
    load_shops = f"INSERT INTO shops SELECT entry->>'shop', entry->>'region' FROM raw_shops WHERE {IN_WINDOW}"
    module_lake.sql(f"""CREATE BRONZE TABLE raw_sales; CREATE TABLE sales (shop VARCHAR, n BIGINT);
        CREATE BRONZE TABLE raw_shops; CREATE TABLE shops (shop VARCHAR, region VARCHAR);
        CREATE VIEW located AS SELECT region, n FROM sales JOIN shops USING (shop);
        {triggered("load_sales", "raw_sales", load_sales)} {triggered("load_shops", "raw_shops", load_shops)}""")
    for part in (SALES[:3], SALES[3:]):
        module_lake.land_lines("raw_sales", [{"id": id, "shop": shop, "n": n} for id, shop, n in part])
    module_lake.land_lines("raw_shops", [{"id": id, "shop": shop, "region": region} for id, shop, region in SHOPS])
    return Server(module_lake, *ONLY_QUERIES)


def written_by(server: Server, select: str) -> str:
    """The name of a new table with the query's rows."""
    table = f"out{next(_table_numbers)}"
    server.sql(f"CREATE TABLE {table} (k VARCHAR, v BIGINT); INSERT INTO {table} {select}")
    return table


def described(answers: list[Json]) -> list[str]:
    return sorted(f"{a['row']['k']} {a['row']['v']}: {' '.join(values_behind(a, 'id'))}" for a in answers)


@pytest.mark.parametrize("case", EXACT)
def test_each_row_and_a_copy_of_it_have_exactly_its_lines(server: Server, case: str) -> None:
    select, expected = EXACT[case]
    table = written_by(server, select)
    assert described(served_why(server, table)) == sorted(expected)
    assert described(served_why(server, written_by(server, f"SELECT k, v FROM {table}"))) == sorted(expected)


def test_one_branch_of_a_fan_out_leaves_out_the_lines_of_the_others(server: Server) -> None:
    fanned_out = written_by(server, EXACT["join that fans out"][0])
    total = written_by(server, f"SELECT 'x', sum(v) FROM {fanned_out} WHERE k <> 'b'")
    assert described(served_why(server, total)) == ["x 16: A D s5"]


def test_equal_rows_of_one_origin_have_between_them_the_lines_of_both(server: Server) -> None:
    table = written_by(server, "SELECT region, n FROM sales, shops WHERE n = 8 AND region = 'north'")
    answers = served_why(server, table)
    assert len(answers) == 2
    assert {json.loads(source["entry"])["id"] for a in answers for source in a["sources"]} == {"A", "B", "s5"}


@pytest.mark.parametrize("stamp", ["now()", "uuid()"])
@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("sum(n) FROM sales WHERE n < 8 GROUP BY shop", {3: ["s1", "s2"], 8: ["s3", "s4"]}),
        ("n FROM sales JOIN shops USING (shop) WHERE n < 3", {1: ["A", "s1"], 2: ["A", "s2"]}),
    ],
    ids=["groups", "join"],
)
def test_a_column_that_only_stamps_the_row_costs_no_exactness(
    server: Server, stamp: str, rest: str, expected: dict[int, list[str]]
) -> None:
    answers = served_why(server, written_by(server, f"SELECT {stamp}, {rest}"))
    assert {answer["row"]["v"]: values_behind(answer, "id") for answer in answers} == expected


@pytest.mark.parametrize("case", INEXACT)
def test_what_cannot_be_traced_names_its_run_its_reason_and_its_input(server: Server, case: str) -> None:
    select, inputs, word = INEXACT[case]
    answers = served_why(server, written_by(server, select))
    versions = dict(server.rows("SELECT table_name, version FROM system.tables"))

    assert answers
    for answer in answers:
        (gap,) = answer["gaps"]
        assert answer["exact"] is False
        assert gap["tid"] == answer["row"]["last_tid"]
        assert word in gap["reason"].lower()
        assert {read["table"] for read in gap["inputs"]} == inputs
        assert all(read["after"] == 0 and read["up_to"] >= versions[read["table"]] for read in gap["inputs"])


def test_a_gap_upstream_makes_the_rows_below_it_inexact_and_no_others(server: Server) -> None:
    ranked = written_by(server, INEXACT["window"][0])
    mixed = written_by(server, f"SELECT 'ranked', max(v) FROM {ranked} UNION ALL SELECT 'plain', max(n) FROM sales")
    assert {a["row"]["k"]: a["exact"] for a in served_why(server, mixed)} == {"ranked": False, "plain": True}


def test_rows_from_a_file_that_was_not_landed_say_so(lake: Lake) -> None:
    path = lake.write("outside.jsonl", '{"n": 1}\n')
    lake.sql(f"CREATE TABLE t (n BIGINT); INSERT INTO t SELECT n FROM READ_JSONL('{path}')")
    path.unlink()
    (answer,) = lake.run("why", "t", "--where", "true", "--format", "json").json()
    assert (answer["exact"], answer["sources"]) == (False, [])
    assert "READ_JSONL" in answer["gaps"][0]["reason"]


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        ("SELECT region AS k, n AS v FROM located WHERE n < 3", ["north 1: A s1", "north 2: A s2"]),
        ("SELECT shop AS k, sum(n) AS v FROM sales WHERE n < 8 GROUP BY shop", ["a 3: s1 s2", "b 8: s3 s4"]),
    ],
    ids=["join", "groups"],
)
def test_any_view_can_be_asked_about(server: Server, view: str, expected: list[str]) -> None:
    server.sql(f"CREATE OR REPLACE VIEW asked AS {view}")
    assert described(served_why(server, "asked")) == expected
    assert described(served_why(server, "asked", "v = 2 OR v = 8")) == expected[1:]
