"""`why` and `impact` trace many commits of a task in one query, and must give what each run really read."""

import random
from collections.abc import Callable

import pytest

from harness import Lake
from pipelines import IN_WINDOW, PER_COMMIT, triggered
from provenance import ask, numbers_behind, values_behind, why, why_one
from upkeep import maintain

type Line = dict[str, int]
type Windows = list[list[Line]]

LOAD = f"INSERT INTO silver SELECT entry->>'k', entry->>'n', entry->>'v' FROM raw WHERE {IN_WINDOW}"
TABLES = f"""
    CREATE BRONZE TABLE raw; CREATE TABLE silver (k BIGINT, n BIGINT, v BIGINT);
    CREATE TABLE known (k BIGINT PRIMARY KEY); INSERT INTO known FROM range(3);
    CREATE TABLE t (k BIGINT PRIMARY KEY, v BIGINT, seen TIMESTAMP);
    {triggered("load", "raw", LOAD)}"""
NEW = f"silver WHERE {IN_WINDOW}"
ADD = "WHEN MATCHED THEN UPDATE SET v = t.v + s.v, seen = now() WHEN NOT MATCHED THEN INSERT (k, v) VALUES (s.k, s.v)"


def merge(source: str, on: str = "ON t.k = s.k") -> str:
    return f"MERGE INTO t USING ({source}) AS s {on} {ADD}"


def top(lines: list[Line]) -> list[Line]:
    return sorted(lines, key=lambda line: line["n"])[-1:]


# Each task, with which of a window's lines of one key count. With max, a wrong choice may give the right value.
TASKS: dict[str, tuple[str, Callable[[list[Line]], list[Line]]]] = {
    "sum": (merge(f"SELECT k, sum(v) AS v FROM {NEW} GROUP BY k"), list),
    "using": (merge(f"SELECT k, max(v) AS v FROM {NEW} GROUP BY ALL", "USING (k)"), list),
    "having": (
        merge(f"SELECT k, max(v) AS v FROM {NEW} GROUP BY 1 HAVING count(*) > 1"),
        lambda lines: lines if len(lines) > 1 else [],
    ),
    "cte": (
        f"""WITH a AS (FROM {NEW} AND v > 0), s AS (SELECT k, max(v) AS v FROM a GROUP BY k)
            MERGE INTO t USING s USING (k) {ADD}""",
        lambda lines: [line for line in lines if line["v"] > 0],
    ),
    "join": (
        merge("""SELECT k, max(v) AS v FROM known JOIN silver VERSION AS OF :current_version AS e USING (k)
                  WHERE e.ingest_ms > :parent_version GROUP BY k"""),
        list,
    ),
    "qualify": (merge(f"SELECT * FROM {NEW} QUALIFY row_number() OVER (PARTITION BY k ORDER BY n DESC) = 1"), top),
    "distinct on": (merge(f"SELECT DISTINCT ON (k) k, v FROM {NEW} ORDER BY k, n DESC"), top),
    "two levels": (merge(f"SELECT k, sum(v) AS v FROM (SELECT DISTINCT k, v FROM {NEW}) GROUP BY k"), list),
    "window read twice": (
        merge(f"SELECT k, max(v) AS v FROM {NEW} AND n IN (SELECT max(n) FROM {NEW} GROUP BY k) GROUP BY k"),
        top,
    ),
    "cte used twice": (
        f"WITH a AS (FROM {NEW}) "
        + merge("SELECT k, max(v) AS v FROM a WHERE n IN (SELECT max(n) FROM a GROUP BY k) GROUP BY k"),
        top,
    ),
}


def land_windows(lake: Lake, seed: int, count: int = 9) -> tuple[Windows, list[str]]:
    rng, windows, files = random.Random(seed), [], []
    for window in range(count):
        lines = [
            {"k": rng.randrange(3), "n": 100 * window + n, "v": rng.randrange(3)} for n in range(rng.randint(1, 7))
        ]
        windows.append(lines)
        files.append(str(lake.land_lines("raw", lines)))
        if window == count // 2:
            maintain(lake)
    return windows, files


def touched_rows(lake: Lake, file: str) -> dict[str, int]:
    tables = ask(lake, "impact", file)["tables"]
    assert all(table["exact"] for table in tables)
    return {table["table"]: table["rows"] for table in tables}


@pytest.mark.parametrize("name", TASKS)
def test_a_running_value_is_made_of_the_lines_that_counted_in_each_window(lake: Lake, name: str) -> None:
    statement, counted = TASKS[name]
    lake.sql(TABLES + triggered("keep", "silver", statement, PER_COMMIT))
    windows, files = land_windows(lake, len(name))
    by_key = {k: [counted([line for line in lines if line["k"] == k]) for lines in windows] for k in range(3)}

    expected = {k: sorted(line["n"] for lines in parts for line in lines) for k, parts in by_key.items() if any(parts)}
    assert {answer["row"]["k"]: values_behind(answer) for answer in why(lake, "t")} == expected
    for place in (0, 3):
        versions = sum(sum(map(bool, parts[place:])) for parts in by_key.values() if parts[place])
        assert touched_rows(lake, files[place]).get("t", 0) == versions


def test_an_overwritten_version_ends_the_chain_and_a_deleted_one_too(lake: Lake) -> None:
    statement = f"""MERGE INTO t USING (SELECT 1 AS k, max(v) AS v FROM {NEW}) AS s USING (k)
                    WHEN MATCHED AND s.v = 0 THEN DELETE
                    WHEN MATCHED AND s.v = 9 THEN UPDATE SET v = s.v, seen = NULL {ADD}"""
    lake.sql(TABLES + triggered("keep", "silver", statement, PER_COMMIT))
    files = []
    for values, behind in (([1, 1, 1, 9, 1, 1, 1], [3, 4, 5, 6]), ([0, 1, 1, 1], [8, 9, 10])):
        for v in values:
            files.append(lake.land_lines("raw", [{"k": 1, "n": len(files), "v": v}]))
        assert values_behind(why_one(lake, "t")) == behind
    assert [touched_rows(lake, str(files[place]))["t"] for place in (0, 4)] == [3, 4]


def test_each_run_is_traced_with_the_lookup_that_it_read_and_without_its_rejects(lake: Lake) -> None:
    source = f"""SELECT 1 AS k, max(v) AS v FROM raw, (SELECT CAST(entry->>'v' AS BIGINT) AS v)
                  WHERE {IN_WINDOW} AND CAST(entry->>'k' AS BIGINT) IN (SELECT k FROM known)"""
    lake.sql(TABLES + triggered("keep", "raw", merge(source), PER_COMMIT))
    counted = []
    for window in range(10):
        if window == 5:
            lake.sql("DELETE FROM known WHERE k = 2")
        lines = [{"k": k, "n": 10 * window + k, "v": 1} for k in (1, 2)]
        counted += [line["n"] for line in lines if window < 5 or line["k"] == 1]
        lake.land_lines("raw", lines + [{"k": "bad", "n": -1, "v": 1}] * (window in (2, 7)))
    assert values_behind(why_one(lake, "t")) == counted


def test_rows_that_a_join_made_in_many_commits_lead_to_their_own_lines(lake: Lake) -> None:
    joined = (
        "INSERT INTO parts SELECT known.k FROM silver JOIN known USING (k) WHERE silver.ingest_ms > :parent_version"
    )
    lake.sql(f"{TABLES} CREATE TABLE parts (k BIGINT); {triggered('split', 'silver', joined)}")
    lake.sql("CREATE VIEW counts AS SELECT k AS n, count(*) AS lines FROM parts GROUP BY k")
    windows, _ = land_windows(lake, 4)
    assert numbers_behind(lake, "counts") == {
        k: [line["n"] for lines in windows for line in lines if line["k"] == k] for k in range(3)
    }


def test_a_keyed_input_counts_as_each_run_saw_it(lake: Lake) -> None:
    latest = f"""MERGE INTO latest USING (SELECT k, n FROM {NEW}) AS s USING (k)
                 WHEN MATCHED THEN UPDATE SET n = s.n WHEN NOT MATCHED THEN INSERT VALUES (s.k, s.n)"""
    lake.sql(f"{TABLES} CREATE TABLE latest (k BIGINT PRIMARY KEY, n BIGINT); {triggered('note', 'silver', latest)}")
    source = f"SELECT 1 AS k, max(1) AS v FROM latest ALL VERSIONS WHERE {IN_WINDOW}"
    lake.sql(triggered("keep", "latest", merge(source), PER_COMMIT))
    for window in range(6):
        lake.land_lines("raw", [{"k": 0, "n": 2 * window}, {"k": window + 1, "n": 2 * window + 1}])
    assert values_behind(why_one(lake, "t")) == list(range(12))


def test_updates_by_hand_lead_back_to_the_line_unless_one_overwrote_it(lake: Lake) -> None:
    lake.sql(TABLES + triggered("keep", "silver", TASKS["sum"][0]))
    file = lake.land_lines("raw", [{"k": k, "n": k, "v": 1} for k in (1, 2)])
    by_hand = "".join(f"UPDATE t SET v = v + {n}, seen = now();{merge(f'SELECT 1 AS k, {n} AS v')};" for n in range(5))
    overwrite = "MERGE INTO t USING (SELECT 2 AS k) AS s USING (k) WHEN MATCHED THEN UPDATE SET v = 0, seen = NULL;"
    lake.sql(by_hand + overwrite + by_hand)
    answers = {answer["row"]["k"]: answer for answer in why(lake, "t")}
    assert {k: (values_behind(answer), len(answer["runs"])) for k, answer in answers.items()} == {
        1: ([1], 23),
        2: ([], 6),
    }
    assert touched_rows(lake, str(file))["t"] == 21 + 6
