"""Input that changes after a task has read it: keys that are updated or deleted, and lines that grow."""

import json
import os
import random

import pytest

from harness import Lake
from pipelines import answers, status_of, triggered
from provenance import ask, why_one
from rebuilding import rebuild, retract

W = "ingest_ms > :parent_version"
TABLES = """CREATE TABLE events (id BIGINT PRIMARY KEY, n BIGINT); CREATE TABLE plain (id BIGINT, n BIGINT);
            CREATE TABLE keyed (id BIGINT PRIMARY KEY, n BIGINT);"""
UPDATE, DELETE = "UPDATE events SET n = 10 WHERE id = 1", "DELETE FROM events WHERE id = 2"


def merge(source, value):
    return f"""MERGE INTO keyed t USING ({source}) s ON t.id = s.id
               WHEN MATCHED THEN UPDATE SET n = {value} WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.n)"""


TOTAL = merge(f"SELECT 0 AS id, sum(n) AS n FROM events WHERE {W}", "t.n + s.n")
COPY = merge(f"FROM events WHERE {W}", "s.n")
FILTERED = merge(f"FROM events WHERE {W} AND n > 20", "s.n")
BY_VALUE = merge(
    f"SELECT n AS id, sum(n) AS n FROM events WHERE n IN (SELECT n FROM events WHERE {W}) GROUP BY 1", "s.n"
)
APPEND = f"INSERT INTO plain FROM events WHERE {W}"


def total(lake):
    return lake.value("SELECT sum(n) FROM (FROM plain UNION ALL FROM keyed)")


@pytest.mark.parametrize(
    ("statement", "change", "right"),
    [
        (TOTAL, UPDATE, 60),
        (TOTAL, DELETE, 100),
        (APPEND, UPDATE, 60),
        (COPY, DELETE, 100),
        (FILTERED, UPDATE, 50),
        (BY_VALUE, UPDATE, 60),
    ],
    ids=["updated total", "deleted total", "updated row", "deleted row", "left the filter", "changed its group"],
)
@pytest.mark.parametrize("tasks", ["each", "end"])
def test_a_change_that_it_cannot_follow_stops_a_task_until_a_rebuild(
    lake: Lake, statement: str, change: str, right: int, tasks: str
) -> None:
    lake.sql(TABLES + triggered("t", "events", statement))
    error = lake.fails(f"INSERT INTO events VALUES (1, 100), (2, 50); {change}", "--tasks", tasks)

    assert all(way in error for way in ("materialized view", "ALL VERSIONS", "ingot rebuild"))
    assert (total(lake), status_of(lake, "t", "state")) == (150, ("failing",))
    rebuild(lake, "events")
    assert (total(lake), status_of(lake, "t", "state")) == (right, ("ok",))
    lake.sql("INSERT INTO events VALUES (3, 1000)")
    assert total(lake) == right + 1000


def test_a_copy_follows_updates_and_with_all_versions_deletes(lake: Lake) -> None:
    follow = f"""MERGE INTO keyed t USING (FROM events ALL VERSIONS WHERE {W}) s ON t.id = s.id
                 WHEN MATCHED AND s.deleted THEN DELETE WHEN MATCHED THEN UPDATE SET n = s.n
                 WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.n)"""
    lake.sql(TABLES + triggered("t", "events", COPY))
    lake.sql(f"INSERT INTO events VALUES (1, 100), (2, 50); {UPDATE}")
    lake.fails(DELETE)
    lake.sql(f"CREATE OR REPLACE TASK t AS {follow}")
    assert lake.rows("SELECT id, n FROM keyed") == [(1, 10)]


def test_a_filtered_copy_follows_updates_that_stay_in_it_or_enter_it(lake: Lake) -> None:
    lake.sql(TABLES + triggered("t", "events", FILTERED))
    lake.sql("INSERT INTO events VALUES (1, 100), (2, 5), (3, 1); UPDATE events SET n = n * 10")
    assert lake.rows("SELECT id, n FROM keyed ORDER BY id") == [(1, 1000), (2, 50)]


BILLING = (
    """CREATE BRONZE TABLE raw; CREATE TABLE prices (k BIGINT PRIMARY KEY, price BIGINT);
       CREATE TABLE invoices (n BIGINT); INSERT INTO prices VALUES (1, 10);"""
    + TABLES
    + triggered("load", "raw", f"INSERT INTO events SELECT entry->>'id', entry->>'n' FROM raw WHERE {W}")
    + triggered("rate", "events", f"INSERT INTO plain SELECT id, n * price FROM events e, prices WHERE e.{W}")
    + triggered("add_up", "plain", merge(f"SELECT id, sum(n) AS n FROM plain WHERE {W} GROUP BY id", "t.n + s.n"))
    + triggered("bill", "SCHEDULE '@yearly' OVER plain", f"INSERT INTO invoices SELECT sum(n) FROM plain WHERE {W}")
)


@pytest.mark.parametrize("kept", [[], ["--keep", "invoices"]])
def test_a_rebuild_takes_a_changed_row_where_it_first_came_and_leaves_all_else(lake: Lake, kept: list[str]) -> None:
    lake.sql(BILLING)
    lake.land_lines("raw", [{"id": 1, "n": 100}, {"id": 2, "n": 1}])
    lake.sql("EXECUTE bill; UPDATE keyed SET n = n - 3; UPDATE prices SET price = 50")
    later = lake.land_lines("raw", [{"id": 3, "n": 1}, {"id": 4, "n": 9}])
    lake.fails("UPDATE events SET n = 2 WHERE id = 2; DELETE FROM events WHERE id = 4")

    def state():
        return lake.rows("SELECT id, n FROM keyed ORDER BY id"), lake.rows("SELECT n FROM invoices ORDER BY ingest_ms")

    rebuild(lake, "plain", *kept)
    lake.sql("EXECUTE bill")
    assert state() == ([(1, 997), (2, 17), (3, 50)], [(1010 if kept else 1020,), (50,)])
    assert why_one(lake, "keyed", "id = 2")["exact"]
    rebuild(lake, "raw")
    assert state() == ([(1, 997), (2, 17), (3, 50)], [(1020,), (50,)])
    retract(lake, later)
    assert state() == ([(1, 997), (2, 17)], [(1020,), (None,)])
    lake.run("status", "--check")


UPSERTS = (
    "CREATE BRONZE TABLE raw;"
    + TABLES
    + triggered("load", "raw", merge(f"SELECT (entry->>'id')::INT id, (entry->>'n')::INT n FROM raw WHERE {W}", "s.n"))
    + triggered("t", "keyed", f"INSERT INTO plain FROM keyed WHERE {W}")
)


def upsert(lake, key, n, status=0):
    path = lake.write(f"{key}-{n}.log", json.dumps({"id": key, "n": n}) + "\n")
    lake.land("raw", path, status=status)
    return path


@pytest.mark.parametrize("is_rebuilt", [True, False])
def test_retractions_and_their_undoing_reach_rows_that_were_changed(lake: Lake, is_rebuilt: bool) -> None:
    lake.sql(UPSERTS)
    first, correction = upsert(lake, 1, 5), upsert(lake, 1, 6, status=1)
    if is_rebuilt:
        rebuild(lake, "plain")
    retract(lake, correction)
    upsert(lake, 3, 100)

    for file, flags, n in ((correction, ["--undo"], 6), (first, [], 6), (first, ["--undo"], 6), (correction, [], 5)):
        retract(lake, file, *flags)
        assert lake.rows("SELECT id, n FROM plain ORDER BY id") == [(1, n), (3, 100)]
        lake.run("status", "--check")


@pytest.mark.parametrize("seed", range(int(os.environ.get("INGOT_CHANGE_SEEDS", "2"))))
def test_tables_below_random_changes_agree_with_their_input_or_stop(lake: Lake, seed: int) -> None:
    rng = random.Random(seed)
    into = (
        "MERGE INTO {} t USING ({}) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = {} WHEN NOT MATCHED THEN INSERT *"
    )
    below = {
        "sums": ("SELECT id % 2 AS id, sum(n) AS n FROM keyed WHERE {} GROUP BY 1", "t.n + s.n"),
        "large": ("SELECT id, n FROM keyed WHERE {} AND n > 50", "s.n"),
        "mirror": ("SELECT id, n FROM keyed WHERE {}", "s.n"),
    }
    script = UPSERTS
    for name, (query, value) in below.items():
        script += f"CREATE TABLE {name} (id BIGINT PRIMARY KEY, n BIGINT);"
        script += triggered(f"to_{name}", "keyed", into.format(name, query.format(W), value))
    lake.sql(script)
    queries = {name: query.format("true") for name, (query, _) in below.items()} | {"plain": "SELECT id, n FROM keyed"}
    retracted = {}

    for step in range(14):
        choice = rng.randrange(8) if retracted else 0
        if choice < 4:
            lines = (json.dumps({"id": key, "n": rng.randrange(100), "step": step}) for key in rng.sample(range(7), 2))
            path = lake.write(f"{step}.log", "\n".join(lines) + "\n")
            retracted[path] = False
            command = ["land", "raw", path, "--tasks", rng.choice(["end", "none"])]
        elif choice == 4:
            command = ["sql", f"DELETE FROM keyed WHERE id = {rng.randrange(7)}"]
        else:
            path = rng.choice(list(retracted))
            command = ["retract", "raw", path, *["--undo"] * retracted[path]]
            retracted[path] = not retracted[path]
        said = lake.run(*command, status=None).stderr
        assert "error" not in said or "had always been as it is now" in said
        if rng.randrange(3) == 0:
            continue
        if lake.run("maintain", "--grace", "0s", status=None).returncode != 0:
            rebuild(lake, rng.choice(["raw", "keyed"]))
        lake.run("status", "--check")
        differences = (
            f"(SELECT id, n FROM {name} EXCEPT ALL {query}) UNION ALL ({query} EXCEPT ALL SELECT id, n FROM {name})"
            for name, query in queries.items()
        )
        assert answers(lake, *differences) == [[]] * len(queries), (step, command)


def test_impact_follows_each_correction_to_the_row_that_it_changed(lake: Lake) -> None:
    lake.sql(UPSERTS)
    corrections = []
    for key in (1, 2):
        upsert(lake, key, 5)
        corrections.append(upsert(lake, key, 6, status=1))
        rebuild(lake, "plain")
    for path in corrections:
        assert {table["table"]: table["rows"] for table in ask(lake, "impact", path)["tables"]}["plain"] == 1


def test_a_rebuild_needs_to_know_when_a_changed_row_first_came(lake: Lake) -> None:
    lake.sql(BILLING)
    lake.land_lines("raw", [{"id": 1, "n": 5}])
    lake.fails("UPDATE events SET n = 6")
    rebuild(lake, "plain")
    lake.run("table", "retention", "set", "events", "1ms")
    lake.run("maintain", "--grace", "0s")
    assert "have expired" in lake.run("rebuild", "plain", status=1).stderr


def test_a_deletion_leaves_a_copy_the_history_of_its_other_rows(lake: Lake) -> None:
    rate = f"INSERT INTO plain SELECT id, n FROM uses u JOIN keyed USING (id) WHERE u.{W}"
    lake.sql(TABLES + "CREATE TABLE uses (id BIGINT);" + triggered("t", "events", COPY) + triggered("u", "uses", rate))
    use = "INSERT INTO uses VALUES (1);"
    lake.fails(f"INSERT INTO events VALUES (1, 100), (2, 50); {use} {UPDATE}; {use} {DELETE}")
    rebuild(lake, "keyed")
    assert lake.rows("SELECT n FROM plain ORDER BY n") == [(10,), (100,)]
    assert lake.rows("SELECT id, n FROM keyed") == [(1, 10)]


def test_a_new_task_starts_from_the_present_rows(lake: Lake) -> None:
    lake.sql(TABLES + f"INSERT INTO events VALUES (1, 100), (2, 50); {UPDATE}; {DELETE}")
    lake.sql(triggered("t", "events", TOTAL))
    assert total(lake) == 10


QTY = "CAST(regexp_extract(entry, 'qty=(\\d+)', 1) AS BIGINT)"
OF_LINES = {
    "row for row": f"INSERT INTO plain SELECT line, {QTY} FROM raw WHERE {W}",
    "first wins": f"INSERT INTO keyed SELECT line, {QTY} FROM raw WHERE {W} ON CONFLICT DO NOTHING",
    "total": merge(f"SELECT 0 AS id, sum({QTY}) AS n FROM raw WHERE {W}", "t.n + s.n"),
}


@pytest.mark.parametrize("statement", OF_LINES.values(), ids=OF_LINES)
@pytest.mark.parametrize("tasks", ["end", "none"])
def test_what_was_made_of_a_fragment_is_taken_back(lake: Lake, statement: str, tasks: str) -> None:
    below = "CREATE TABLE below (n BIGINT);" + triggered(
        "relay", "plain", f"INSERT INTO below SELECT n FROM plain WHERE {W}"
    )
    lake.sql("CREATE BRONZE TABLE raw;" + TABLES + triggered("t", "raw", statement) + below)
    lake.land("raw", lake.write("a.log", "qty=1\nqty=12"))
    lake.land("raw", lake.write("a.log", "qty=1\nqty=125"), "--tasks", tasks)
    lake.land("raw", lake.write("a.log", "qty=1\nqty=1250\n"), "--tasks", tasks)
    lake.run("maintain")

    assert total(lake) == 1251
    assert lake.value("SELECT sum(n) FROM below") == lake.value("SELECT sum(n) FROM plain")


def test_a_fragment_that_gave_no_row_costs_no_rebuild(lake: Lake) -> None:
    load = f"INSERT INTO plain SELECT line, entry->>'n' FROM raw WHERE {W} AND entry IS JSON OBJECT"
    lake.sql("CREATE BRONZE TABLE raw;" + TABLES + triggered("t", "raw", load))
    lake.land("raw", lake.write("a.log", '{"n":1}\n{"n":2'))
    lake.land("raw", lake.write("a.log", '{"n":1}\n{"n":20}\n'))
    assert (total(lake), lake.value("SELECT count(*) FROM system.service_tracker WHERE service = 'stage'")) == (21, 0)


def test_a_row_that_was_added_by_hand_stays_when_a_fragment_is_taken_back(lake: Lake) -> None:
    lake.sql("CREATE BRONZE TABLE raw;" + TABLES + triggered("t", "raw", OF_LINES["row for row"]))
    lake.land("raw", lake.write("a.log", "qty=12"))
    lake.sql("INSERT INTO plain VALUES (0, 7)")
    lake.land("raw", lake.write("a.log", "qty=1250\n"))
    assert total(lake) == 1257


def test_a_fragment_that_cannot_be_taken_back_stops_its_task(lake: Lake) -> None:
    lake.sql("CREATE BRONZE TABLE raw;" + TABLES + triggered("t", "raw", OF_LINES["row for row"]))
    lake.land("raw", lake.write("a.log", "qty=12"))
    lake.sql("INSERT INTO plain VALUES (1000 * random(), 7)")

    error = lake.land("raw", lake.write("a.log", "qty=1250\n"), status=1).stderr
    assert "written by hand" in error
    assert (total(lake), status_of(lake, "t", "state")) == (19, ("failing",))
    rebuild(lake, "plain", "--since", error.split("--since '")[1].split("'")[0], "--force")
    assert total(lake) == 1250
