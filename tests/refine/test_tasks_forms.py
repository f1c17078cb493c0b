"""Which tasks a trigger refuses, because their result would be wrong or would depend on their windows."""

import sqlite3
from contextlib import closing

import pytest

from harness import Lake
from pipelines import status_of, triggered

W = "ingest_ms > :parent_version"
TABLES = """CREATE TABLE src (k BIGINT, v BIGINT); CREATE TABLE other (k BIGINT, w BIGINT);
            CREATE TABLE plain (k BIGINT, v BIGINT); CREATE TABLE keyed (k BIGINT PRIMARY KEY, v BIGINT);
            CREATE VIEW joined AS SELECT s.k, s.v, s.ingest_ms FROM src s LEFT JOIN other o USING (k);"""


def merge(source, value="t.v + s.v"):
    return f"""MERGE INTO keyed t USING ({source}) s ON t.k = s.k
               WHEN MATCHED THEN UPDATE SET v = {value} WHEN NOT MATCHED THEN INSERT VALUES (s.k, s.v)"""


def grouped(value):
    return f"SELECT k, {value} AS v FROM src WHERE {W} GROUP BY k"


PER_WINDOW = {
    "count(DISTINCT …)": merge(grouped("count(DISTINCT v)")),
    "avg(…)": f"INSERT INTO plain {grouped('avg(v)')}",
    "quantile_cont(…)": f"WITH new AS (FROM src WHERE {W}) INSERT INTO plain SELECT 0, quantile_cont(v, 0.9) FROM new",
    "median(…)": f"INSERT INTO plain SELECT k, median(v) FROM joined WHERE {W} GROUP BY k",
    "a maximum and a minimum": f"INSERT INTO plain {grouped('max(v) - min(v)')}",
    "the difference of": f"""INSERT INTO plain SELECT k, hi - lo
                             FROM (SELECT k, max(v) hi, min(v) lo FROM src WHERE {W} GROUP BY k)""",
    "a division": f"INSERT INTO plain {grouped('sum(v) / count(*)')}",
    "HAVING": f"INSERT INTO plain {grouped('count(*)')} HAVING count(*) > 3",
    "lag(…) OVER": f"INSERT INTO plain SELECT k, v - lag(v) OVER (PARTITION BY k ORDER BY v) FROM src WHERE {W}",
    "LIMIT": f"INSERT INTO plain SELECT k, v FROM src WHERE {W} ORDER BY v LIMIT 3",
    "DISTINCT over": f"INSERT INTO plain SELECT DISTINCT k, v FROM src WHERE {W}",
    "a ranking": f"INSERT INTO plain SELECT k, v FROM src WHERE {W} QUALIFY row_number() OVER (PARTITION BY k) = 1",
    "has DISTINCT": merge(f"SELECT k, count(*) AS v FROM (SELECT DISTINCT k, v FROM src WHERE {W}) GROUP BY k"),
    "a join": f"INSERT INTO plain SELECT a.k, b.v - a.v FROM src a JOIN src b USING (k) WHERE a.{W} AND b.{W}",
    "overwrites": merge(grouped("sum(v)"), "s.v"),
    "ceil(…) of a sum": merge(grouped("ceil(sum(v) / 25)")),
    "greatest(…) of a sum": merge(grouped("sum(v)"), "t.v + greatest(s.v, 5)"),
    "round(…) of a sum": f"INSERT INTO plain {grouped('round(sum(v * 0.4))')}",
    "floor(…) of a sum": merge(grouped("sum(v * 0.4)"), "floor(t.v + s.v)"),
    "least(…) of a sum": merge(grouped("sum(v)"), "least(t.v, s.v)"),
    "a sum of minima or maxima": merge(grouped("max(v)")),
    "a fixed amount": merge(grouped("sum(v) + 5")),
    "a comparison": merge(grouped("CASE WHEN sum(v) > 100 THEN sum(v) * 2 ELSE sum(v) * 3 END")),
    "has GROUP BY": merge(f"SELECT 0 AS k, sum(v) AS v FROM ({grouped('max(v)')})"),
    "writes once": f"INSERT INTO keyed {grouped('sum(v)')} ON CONFLICT DO NOTHING",
}

WRONG = [
    ("compares other with", f"INSERT INTO plain FROM src WHERE {W} UNION ALL FROM other WHERE {W}"),
    ("compares other with", "INSERT INTO plain FROM other EXCEPT FROM other VERSION AS OF :parent_version"),
    ("inside the parentheses", f"INSERT INTO plain FROM src WHERE {W} AND k = 1 OR k = 2"),
    ("old rows of src", "INSERT INTO plain FROM src WHERE ingest_ms >= :parent_version"),
    ("old rows of src", "INSERT INTO plain FROM src WHERE ingest_ms BETWEEN :parent_version AND :current_version"),
    ("add all of src", "INSERT INTO plain FROM src"),
    ("add all of src", "INSERT INTO plain SELECT k, v FROM joined WHERE v > 0"),
    ("add all of src", "INSERT INTO plain FROM src VERSION AS OF :current_version"),
    ("add all of src", f"INSERT INTO plain FROM src WHERE {W} UNION ALL FROM src WHERE v < 0"),
    ("add all of src", merge("SELECT k, sum(v) AS v FROM src GROUP BY k")),
]

# Each with the rows that it gives, when (1, 1), (1, 3), (2, 5) arrive and then (1, 2).
RIGHT = [
    (merge(grouped("sum(v)")), [(1, 6), (2, 5)]),
    (merge(grouped("sum(v) * 10 - count(*)")), [(1, 57), (2, 49)]),
    (merge(f"SELECT 0 AS k, sum(v) AS v FROM ({grouped('sum(v)')})"), [(0, 11)]),
    (
        merge(f"SELECT k, coalesce(o.v, 0) + n.v AS v FROM ({grouped('sum(v)')}) n LEFT JOIN keyed o USING (k)", "s.v"),
        [(1, 6), (2, 5)],
    ),
    (f"INSERT INTO plain FROM src WHERE {W} AND k = 2 UNION ALL SELECT 0, 0", [(0, 0), (0, 0), (2, 5)]),
    (merge(grouped("sum(v)"), "least(t.v + s.v, 5)"), [(1, 5), (2, 5)]),
    (merge(grouped("min(v)"), "least(t.v, s.v)"), [(1, 1), (2, 5)]),
    (merge(grouped("max(v)"), "s.v"), [(1, 2), (2, 5)]),
    (merge("SELECT k, count(DISTINCT v) AS v FROM src GROUP BY k", "s.v"), [(1, 3), (2, 1)]),
    (
        merge(f"SELECT k, avg(v) AS v FROM src WHERE k IN (SELECT k FROM src WHERE {W}) GROUP BY k", "s.v"),
        [(1, 2), (2, 5)],
    ),
    (
        merge(f"SELECT k, count(*) v FROM src JOIN (SELECT DISTINCT k FROM src WHERE {W}) USING (k) GROUP BY k", "s.v"),
        [(1, 3), (2, 1)],
    ),
    (
        merge(f"FROM src WHERE {W} QUALIFY row_number() OVER (PARTITION BY k ORDER BY v DESC) = 1", "s.v"),
        [(1, 2), (2, 5)],
    ),
    ("INSERT INTO keyed FROM src ON CONFLICT DO NOTHING", [(1, 1), (2, 5)]),
    (f"INSERT INTO plain SELECT DISTINCT k, 0 FROM src WHERE {W} AND k NOT IN (SELECT k FROM plain)", [(1, 0), (2, 0)]),
    (f"INSERT INTO plain FROM src WHERE ({W} AND v = 2) OR ({W} AND k = 2)", [(1, 2), (2, 5)]),
    (
        f"""INSERT INTO plain SELECT k, n FROM (SELECT k, count(*) OVER (PARTITION BY k) n, ingest_ms FROM src)
            WHERE {W} AND k = 1""",
        [(1, 2), (1, 2), (1, 3)],
    ),
    ("INSERT INTO plain SELECT 0, count(*) FROM src", [(0, 3), (0, 4)]),
    ("INSERT INTO plain FROM src EXCEPT FROM src VERSION AS OF :parent_version", [(1, 1), (1, 2), (1, 3), (2, 5)]),
]
COMMITS = "INSERT INTO src VALUES (1, 1), (1, 3), (2, 5); INSERT INTO src VALUES (1, 2)"


@pytest.mark.parametrize("reason", PER_WINDOW)
def test_a_result_of_one_window_is_refused_unless_it_is_meant(lake: Lake, reason: str) -> None:
    error = lake.fails(TABLES + triggered("t", "src", PER_WINDOW[reason]))
    assert reason in error
    assert "CREATE MATERIALIZED VIEW" in error
    assert ":parent_version" not in error.split("CREATE MATERIALIZED VIEW")[1].splitlines()[0]
    lake.sql(TABLES + triggered("t", "src", PER_WINDOW[reason], "WITH (per_commit = true)"))


def test_the_refusal_gives_the_query_without_its_window(lake: Lake) -> None:
    query = "SELECT k, count(DISTINCT v) AS v FROM src {}WHERE {}v > 0{} GROUP BY k"
    source = query.format("VERSION AS OF :current_version ", f"src.{W} AND ", " AND ingest_ms <= :current_version")
    error = lake.fails(TABLES + triggered("t", "src", merge(source)))
    assert f"CREATE MATERIALIZED VIEW keyed AS {query.format('', '', '')}\n" in error


@pytest.mark.parametrize(("named", "statement"), WRONG)
def test_a_task_that_would_miss_or_repeat_rows_is_refused(lake: Lake, named: str, statement: str) -> None:
    assert named in lake.fails(TABLES + triggered("t", "src", statement, "WITH (per_commit = true)"))


@pytest.mark.parametrize(("statement", "rows"), RIGHT)
def test_a_backlog_and_a_rebuild_give_what_each_commit_would(lake: Lake, statement: str, rows: list) -> None:
    lake.sql(TABLES + triggered("t", "src", statement))
    lake.sql(COMMITS)
    assert lake.rows("SELECT k, v FROM (FROM plain UNION ALL FROM keyed) ORDER BY ALL") == rows
    lake.run("rebuild", "src")
    assert lake.rows("SELECT k, v FROM (FROM plain UNION ALL FROM keyed) ORDER BY ALL") == rows


def test_per_commit_gives_one_result_for_each_commit_of_a_backlog(lake: Lake) -> None:
    statement = f"INSERT INTO plain SELECT count(DISTINCT k), avg(v) FROM src WHERE {W}"
    lake.sql(TABLES + triggered("t", "src", statement, "WITH (per_commit = true)"))
    lake.sql(COMMITS)
    assert lake.rows("SELECT k, v FROM plain ORDER BY ingest_ms") == [(2, 3), (1, 2)]
    assert "WITH (per_commit = true)" in lake.sql("SHOW CREATE TASK t").text


def test_a_stored_task_of_such_a_form_stops_and_keeps_its_window(lake: Lake) -> None:
    lake.sql(TABLES + triggered("t", "src", PER_WINDOW["avg(…)"], "WITH (per_commit = true)"))
    with closing(sqlite3.connect(lake.path / "catalog.sqlite")) as catalog, catalog:
        catalog.execute("UPDATE tasks SET per_commit = 0")

    assert "CREATE MATERIALIZED VIEW plain AS" in lake.fails(COMMITS)
    assert status_of(lake, "t", "state", "backlog_commits") == ("failing", 2)
    assert "avg(…)" in lake.run("rebuild", "plain", status=1).stderr
    lake.sql(f"CREATE OR REPLACE TASK t AS INSERT INTO plain {grouped('sum(v)')}")
    assert lake.value("SELECT sum(v) FROM plain") == 11


def test_a_renamed_task_is_refused_while_the_old_one_lives(lake: Lake) -> None:
    copy = f"INSERT INTO plain FROM src WHERE {W}"
    lake.sql(TABLES + triggered("old", "src", copy) + "INSERT INTO src VALUES (1, 10)")
    renamed = f"CREATE TASK new AS {copy.lower()}; CREATE TRIGGER on_new ON src EXECUTE new FROM NOW;"

    assert "DROP TASK old" in lake.fails(renamed)
    lake.sql(renamed + "DROP TASK old; INSERT INTO src VALUES (1, 100)")
    assert lake.value("SELECT sum(v) FROM plain") == 110


@pytest.mark.parametrize(
    ("statement", "total"),
    [
        (merge(grouped("sum(v)")), 70),
        (merge(grouped("sum(v) / 10.0")), 7),
        (merge(grouped("sum(v) - sum(k) FILTER (v IS NULL)")), 68),
        (f"WITH a AS ({grouped('sum(v)')}) " + merge("FROM a"), 70),
        (merge(grouped("sum(v)"), "t.v - s.v").replace("(s.k, s.v)", "(s.k, 1000 - s.v)"), 930),
    ],
)
def test_a_commit_of_nulls_does_not_wipe_out_a_total(lake: Lake, statement: str, total: int) -> None:
    lake.sql(TABLES + triggered("t", "src", statement))
    lake.sql("".join(f"INSERT INTO src VALUES (1, {v});" for v in ("NULL", 50, "NULL", 20)), "--tasks", "each")
    assert lake.rows("SELECT k, v FROM keyed") == [(1, total)]


@pytest.mark.parametrize("value", ["sum(v * 0.4)", "sum(v) / 2.5", "CAST(sum(v * 0.4) AS BIGINT)"])
@pytest.mark.parametrize("first", [5, 1])
def test_a_sum_that_would_be_rounded_stops_its_total(lake: Lake, value: str, first: int) -> None:
    lake.sql(TABLES + triggered("t", "src", merge(grouped(value))))
    error = lake.fails(f"INSERT INTO src VALUES (1, {first}); INSERT INTO src VALUES (1, 1)", "--tasks", "each")

    assert "would round the sum 0.4" in error
    assert (lake.value("SELECT sum(v) FROM keyed"), status_of(lake, "t", "rejects")) == (
        2 if first == 5 else None,
        (0,),
    )
    lake.sql(f"CREATE OR REPLACE TASK t AS {merge(grouped('sum(round(v * 0.4))'))}")
    assert status_of(lake, "t", "state") == ("ok",)


def test_a_tasks_ingest_ms_is_not_taken_for_the_time_of_arrival(lake: Lake) -> None:
    recent = "INSERT INTO plain SELECT 0, sum(v) FROM {} WHERE ingest_ms > epoch_ms(:scheduled_time) - 3600000"
    lake.sql(TABLES + triggered("copy", "src", f"INSERT INTO other FROM src WHERE {W}"))
    error = lake.fails(triggered("t", "SCHEDULE '@hourly'", recent.format("other").replace("(v)", "(w)")))
    assert "OVER other" in error
    lake.sql(triggered("t", "SCHEDULE '@hourly'", recent.format("src")))


def test_from_now_comes_after_the_backlog_above_and_of_the_task_before(lake: Lake) -> None:
    copy = f"INSERT INTO other FROM src WHERE {W}"
    lake.sql(TABLES + triggered("old", "src", copy))
    lake.sql("INSERT INTO src VALUES (1, 100)", "--tasks", "none")
    lake.sql(f"DROP TASK old; CREATE TASK new AS {copy}; CREATE TRIGGER on_new ON src EXECUTE new FROM NOW")
    lake.sql("INSERT INTO src VALUES (1, 10)", "--tasks", "none")
    lake.sql(f"CREATE TASK t AS INSERT INTO plain FROM other WHERE {W}; CREATE TRIGGER g ON other EXECUTE t FROM NOW")
    lake.sql("INSERT INTO src VALUES (1, 1)")

    for _ in range(2):
        assert lake.rows("SELECT (SELECT sum(w) FROM other), (SELECT sum(v) FROM plain)") == [(111, 1)]
        lake.run("rebuild", "src")


@pytest.mark.parametrize(
    ("statement", "runs"),
    [
        (f"INSERT INTO plain FROM src WHERE {W}", 1),
        (merge(grouped("sum(v)")), 1),
        (f"INSERT INTO keyed FROM src WHERE {W} ON CONFLICT DO NOTHING", 1),
        (merge(f"FROM src WHERE {W}", "s.v"), 8),
    ],
)
def test_commits_are_joined_where_that_gives_the_same(lake: Lake, statement: str, runs: int) -> None:
    lake.sql(TABLES + triggered("t", "src", statement))
    lake.sql("".join(f"INSERT INTO src VALUES ({k}, 1);" for k in range(8)))
    assert lake.value("SELECT count(*) FROM system.service_tracker WHERE service = 't'") == runs
