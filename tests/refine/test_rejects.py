"""What becomes a reject and what does not, and what a reject tells."""

import random

import pytest

from harness import Lake
from pipelines import (
    IN_WINDOW,
    PER_COMMIT,
    answers,
    copier,
    numbers_file,
    numbers_in,
    numbers_pipeline,
    status_of,
    triggered,
)

REJECTS = "SELECT task, source, line FROM system.rejects ORDER BY ALL"
NUMBER = "CAST(entry->>'n' AS BIGINT)"

SPLIT = f"INSERT INTO events SELECT doc->>'account', doc->>'amount' FROM payloads WHERE {IN_WINDOW}"
BILLING = f"""
    CREATE BRONZE TABLE raw;
    CREATE TABLE payloads (doc VARCHAR);
    CREATE TABLE events (account VARCHAR NOT NULL, amount BIGINT NOT NULL);
    CREATE TABLE invoices (account VARCHAR PRIMARY KEY, amount BIGINT);
    {triggered("unwrap", "raw", f"INSERT INTO payloads SELECT entry->>'payload' FROM raw WHERE {IN_WINDOW}")}
    {triggered("split", "payloads", SPLIT)}
    CREATE TASK roll_up AS
        MERGE INTO invoices USING (SELECT account, sum(amount) AS amount FROM events WHERE {IN_WINDOW} GROUP BY 1) AS s
        USING (account) WHEN MATCHED THEN UPDATE SET amount = invoices.amount + s.amount WHEN NOT MATCHED THEN INSERT *;
    CREATE TRIGGER on_events ON events EXECUTE roll_up;
"""


def test_one_bad_timestamp_stalls_nothing(lake: Lake) -> None:
    load = f"INSERT INTO silver SELECT CAST(entry->>'timestamp' AS TIMESTAMP) FROM raw WHERE {IN_WINDOW}"
    lake.sql("CREATE BRONZE TABLE raw; CREATE TABLE silver (seen TIMESTAMP);" + triggered("load", "raw", load))
    times = ["2026-03-01T00:00:01Z", "yesterday", "2026-03-01T00:00:03Z"]
    path = lake.write("first.log", "".join(f'{{"timestamp":"{time}"}}\n' for time in times))

    stderr = lake.land("raw", path).stderr
    lake.land_lines("raw", [{"timestamp": "2026-03-01T00:00:04Z"}])

    assert f"warning: task load rejected 1 row: {path} line 2: 'yesterday' is not a timestamp" in stderr
    assert answers(
        lake,
        "SELECT second(seen) FROM silver ORDER BY 1",
        "SELECT task, source, line, input_table, input->>'entry', error LIKE '''yesterday''%' FROM system.rejects",
        "SELECT status, rows_in, rows_out, rows_rejected FROM system.service_tracker WHERE service = 'load' "
        "ORDER BY commit_version",
    ) == [
        [1, 3, 4],
        [("load", str(path), 2, "raw", '{"timestamp":"yesterday"}', True)],
        [("succeeded", 3, 2, 1), ("succeeded", 1, 1, 0)],
    ]
    assert status_of(lake, "load", "state", "rejects", "backlog_commits") == ("ok", 1, 0)
    assert "task load has 1 open reject" in lake.run("status", "--check", status=1).stderr


@pytest.mark.parametrize(("timing", "windows"), [("end", 1), ("each", 3)])
def test_one_missing_amount_does_not_erase_an_invoice(lake: Lake, timing: str, windows: int) -> None:
    lake.sql(BILLING)
    amounts = [',"amount":500', "", ',"amount":700']
    paths = [lake.write(f"{n}.log", f'{{"payload":{{"account":"a"{amount}}}}}\n') for n, amount in enumerate(amounts)]

    lake.land("raw", *paths, "--tasks", timing)

    assert answers(
        lake,
        "SELECT account, amount FROM invoices",
        REJECTS,
        "SELECT count(*) FROM system.service_tracker WHERE service = 'split'",
    ) == [[("a", 1200)], [("split", str(paths[1]), 1)], [windows]]


def test_a_reject_far_down_a_chain_names_its_line_in_a_file_that_grew(lake: Lake) -> None:
    lake.sql(
        numbers_pipeline() + copier("relay", "silver", "middle") + copier("narrow", "middle", "gold", "n::TINYINT")
    )
    lake.land("raw", path := numbers_file(lake, "a.log", 1, 1000, 3))
    lake.land("raw", other := numbers_file(lake, "b.log", 2000), numbers_file(lake, "a.log", 1, 1000, 3, 4, "x", 3000))

    assert answers(lake, "SELECT n FROM gold ORDER BY n", REJECTS) == [
        [1, 3, 4],
        [("load", str(path), 5), ("narrow", str(path), 2), ("narrow", str(path), 6), ("narrow", str(other), 1)],
    ]


def test_bad_rows_among_many_are_all_found_and_no_good_row_goes_with_them(lake: Lake) -> None:
    count = 150_000
    bad = {1, 2048, 2049, count, *random.Random(5).sample(range(1, count), 200), *range(70_000, 72_500)}
    lake.sql(numbers_pipeline())

    landed = lake.land("raw", numbers_file(lake, "big.log", *("x" if n in bad else n for n in range(1, count + 1))))

    assert f"rejected {len(bad):,} rows" in landed.stderr
    assert answers(lake, "SELECT line FROM system.rejects ORDER BY 1", "SELECT n FROM silver ORDER BY 1") == [
        sorted(bad),
        [n for n in range(1, count + 1) if n not in bad],
    ]


def test_equal_rows_of_one_origin_are_each_rejected(lake: Lake) -> None:
    spread = f"INSERT INTO silver SELECT unnest(CAST(entry AS BIGINT[])) FROM raw WHERE {IN_WINDOW}"
    lake.sql(
        "CREATE BRONZE TABLE raw; CREATE TABLE silver (n BIGINT);"
        + triggered("spread", "raw", spread)
        + copier("narrow", "silver", "gold", "n::TINYINT")
    )
    path = lake.land_lines("raw", ["[1, 500, 500]"])
    assert answers(lake, "SELECT n FROM gold", REJECTS) == [[1], [("narrow", str(path), 1)] * 2]

    lake.sql(f"CREATE OR REPLACE TASK narrow AS INSERT INTO gold SELECT n FROM silver WHERE {IN_WINDOW}")
    lake.run("rejects", "retry", "narrow")
    assert numbers_in(lake, "gold") == [[1, 500, 500]]


# Line 2 has a bad `other`, which none of these may need; line 3 has a bad `n`, and makes the task look for bad rows.
OTHER = "CAST(entry->>'other' AS BIGINT)"
BOTH = f"(SELECT {NUMBER} AS n, {OTHER} AS other, entry->>'kind' AS kind FROM raw WHERE {IN_WINDOW})"
IS_SALE = "entry->>'kind' = 'sale'"
HARMLESS = {
    "unused_column": (f"SELECT n FROM {BOTH}", [1, 2]),
    "unused_cte_column": (f"WITH c AS {BOTH} SELECT n FROM c", [1, 2]),
    "unused_column_under_aggregate": (f"SELECT sum(n) FROM {BOTH}", [3]),
    "untaken_branch": (f"SELECT {NUMBER} + if({IS_SALE}, {OTHER}, 0) FROM raw WHERE {IN_WINDOW}", [2, 11]),
    "try_cast": (f"SELECT {NUMBER} + coalesce(TRY_{OTHER}, 0) FROM raw WHERE {IN_WINDOW}", [2, 11]),
    "try": (f"SELECT {NUMBER} + coalesce(TRY({OTHER}), 0) FROM raw WHERE {IN_WINDOW}", [2, 11]),
    "filtered_row": (f"SELECT {NUMBER} + {OTHER} FROM raw WHERE {IN_WINDOW} AND {IS_SALE}", [11]),
    "filtered_above": (f"SELECT n + other FROM {BOTH} WHERE kind = 'sale'", [11]),
    "filtered_by_earlier_term": (f"SELECT {NUMBER} FROM raw WHERE {IN_WINDOW} AND {IS_SALE} AND {OTHER} > 0", [1]),
    "filtered_before_aggregate": (f"SELECT sum({NUMBER} + {OTHER}) FROM raw WHERE {IN_WINDOW} AND {IS_SALE}", [11]),
    "filtered_by_join": (
        f"SELECT {NUMBER} + {OTHER} FROM raw JOIN (VALUES ('sale')) AS v(k) ON k = entry->>'kind' WHERE {IN_WINDOW}",
        [11],
    ),
    "filtered_by_qualify": (
        f"SELECT {NUMBER} + {OTHER} FROM raw WHERE {IN_WINDOW} QUALIFY count(*) FILTER ({IS_SALE}) "
        "OVER (PARTITION BY line) = 1",
        [11],
    ),
}


@pytest.fixture(scope="module")
def harmless_lake(module_lake: Lake) -> Lake:
    options = "WITH (per_commit = true, unmatched = 'drop')"
    tasks = (
        f"CREATE TABLE t_{name} (n BIGINT);" + triggered(f"t_{name}", "raw", f"INSERT INTO t_{name} {query}", options)
        for name, (query, _) in HARMLESS.items()
    )
    module_lake.sql("CREATE BRONZE TABLE raw;" + "".join(tasks))
    lines = '{"kind":"sale","n":1,"other":10}\n{"kind":"note","n":2,"other":"?"}\n{"kind":"sale","n":"?","other":30}\n'
    module_lake.land("raw", module_lake.write("a.log", lines), status=None)
    return module_lake


@pytest.mark.parametrize("name", HARMLESS)
def test_a_bad_value_that_the_result_does_not_need_makes_no_reject(harmless_lake: Lake, name: str) -> None:
    rejected = f"SELECT line FROM system.rejects WHERE task = 't_{name}' ORDER BY 1"
    assert answers(harmless_lake, f"SELECT n FROM t_{name} ORDER BY n", rejected) == [HARMLESS[name][1], [3]]


def test_a_rejected_row_is_left_out_of_the_windows_and_limits_of_others(lake: Lake) -> None:
    load = f"""INSERT INTO silver SELECT {NUMBER}, count(*) OVER (), row_number() OVER (ORDER BY line)
               FROM raw WHERE {IN_WINDOW} ORDER BY line LIMIT 2"""
    lake.sql(
        "CREATE BRONZE TABLE raw; CREATE TABLE silver (n INT, total INT, place INT);"
        + triggered("t", "raw", load, PER_COMMIT)
    )
    lake.land("raw", numbers_file(lake, "a.log", "x", 2, 3, 4))
    assert lake.rows("SELECT n, total, place FROM silver ORDER BY n") == [(2, 3, 1), (3, 3, 2)]


@pytest.mark.parametrize("timing", ["end", "each"])
@pytest.mark.parametrize(("clause", "rejected"), [("", [1, 3]), ("ON CONFLICT DO NOTHING", [1])])
def test_a_bad_row_does_not_take_its_key_from_a_good_one(
    lake: Lake, timing: str, clause: str, rejected: list[int]
) -> None:
    load = f"INSERT INTO silver SELECT 7, entry->>'n' FROM raw WHERE {IN_WINDOW} {clause}"
    lake.sql("CREATE BRONZE TABLE raw; CREATE TABLE silver (id INT PRIMARY KEY, n INT);" + triggered("t", "raw", load))
    paths = [numbers_file(lake, f"{place}.log", n) for place, n in enumerate(["x", 2, 3], 1)]

    lake.land("raw", *paths, "--tasks", timing)

    assert answers(lake, "SELECT n FROM silver", REJECTS) == [[2], [("t", str(paths[n - 1]), 1) for n in rejected]]


def test_an_error_after_an_aggregate_fails_the_run(lake: Lake) -> None:
    total = f"INSERT INTO totals SELECT CAST(sum({NUMBER}) AS TINYINT) FROM raw WHERE {IN_WINDOW}"
    lake.sql("CREATE BRONZE TABLE raw; CREATE TABLE totals (n BIGINT);" + triggered("total", "raw", total))

    stderr = lake.land("raw", numbers_file(lake, "a.log", 100, "x", 100), status=1).stderr

    assert "error: task total failed:" in stderr
    assert "200" in stderr
    assert answers(lake, "FROM totals", REJECTS) == [[], []]
    assert status_of(lake, "total", "state", "backlog_rows") == ("failing", 3)


def test_a_constraint_broken_by_a_group_rejects_that_groups_rows_alone(lake: Lake) -> None:
    total = f"INSERT INTO totals SELECT sum({NUMBER}) FROM raw WHERE {IN_WINDOW} GROUP BY line % 2"
    lake.sql("CREATE BRONZE TABLE raw; CREATE TABLE totals (n BIGINT CHECK (n >= 0));" + triggered("t", "raw", total))
    lake.land("raw", numbers_file(lake, "a.log", 1, 2, -30, 4))
    assert answers(lake, "SELECT n FROM totals", "SELECT line FROM system.rejects ORDER BY 1") == [[6], [1, 3]]


def test_any_kind_of_error_in_a_value_makes_a_reject(lake: Lake) -> None:
    errors = [
        "9223372036854775807 + line",
        "CAST(line * 100 AS DECIMAL(3, 1))",
        "ln(-line)",
        "strptime(entry, '%Y')",
        "make_date(2026, 13 + line, 1)",
        "to_timestamp(1e300 * line)",
        "CAST(entry AS UUID)",
        "CAST(entry AS JSON)",
        "CAST(entry AS TIMESTAMPTZ)",
        "CAST(entry AS INTEGER[])",
        "json_extract(entry, '$.a')",
        "regexp_matches('a', entry)",
        "from_base64(entry)",
        "chr(CAST(-line AS INTEGER))",
        "map([line, line], [1, 2])",
        "format(entry || '{}')",
        "'{}'->>('$.' || entry || '[')",
        "timezone(entry, TIMESTAMP '2026-03-01')",
    ]
    branches = " ".join(f"WHEN {line} THEN CAST({error} AS VARCHAR)" for line, error in enumerate(errors, 1))
    load = f"INSERT INTO silver SELECT CASE line {branches} ELSE 'good' END FROM raw WHERE {IN_WINDOW}"
    lake.sql("CREATE BRONZE TABLE raw; CREATE TABLE silver (text VARCHAR);" + triggered("load", "raw", load))

    lake.land_lines("raw", ["(?!"] * (len(errors) + 1))

    assert answers(lake, "SELECT text FROM silver", "SELECT line FROM system.rejects ORDER BY 1") == [
        ["good"],
        list(range(1, len(errors) + 1)),
    ]


def test_in_a_join_of_a_table_with_itself_the_row_with_the_bad_value_is_rejected(lake: Lake) -> None:
    load = """INSERT INTO silver SELECT CAST(reply.entry->>'ms' AS BIGINT) FROM raw AS request JOIN raw AS reply
              ON reply.entry->>'to' = request.entry->>'id' WHERE reply.ingest_ms > :parent_version"""
    task = triggered("load", "raw", load, "WITH (unmatched = 'drop')")
    lake.sql("CREATE BRONZE TABLE raw; CREATE TABLE silver (n BIGINT);" + task)
    lake.land_lines("raw", [{"id": 1}])
    path = lake.land_lines("raw", [{"to": 1, "ms": 5}, {"to": 1, "ms": "slow"}])

    assert answers(lake, "SELECT n FROM silver", REJECTS) == [[5], [("load", str(path), 2)]]


def test_each_reject_has_its_own_error(lake: Lake) -> None:
    load = f"INSERT INTO silver SELECT entry->>'n' FROM raw WHERE {IN_WINDOW}"
    table = "CREATE TABLE silver (n SMALLINT PRIMARY KEY CHECK (n > 0));"
    lake.sql("CREATE BRONZE TABLE raw;" + table + triggered("load", "raw", load))
    lake.land_lines("raw", [{"n": 1}, {"n": "one"}, {"n": 99999}, {}, {"n": -1}, {"n": 1}])

    errors = [error for (error,) in lake.rows("SELECT error FROM system.rejects ORDER BY line")]

    causes = ["'one'", "'99999'", "n is NULL", "CHECK (n > 0)", "the key (n = 1)"]
    for error, cause in zip(errors, causes, strict=True):
        assert cause in error
        assert "__ingot" not in error


def test_a_task_without_a_window_records_a_reject_once(lake: Lake) -> None:
    total = f"""MERGE INTO totals USING (SELECT 1 AS id, sum({NUMBER}) AS n FROM raw) USING (id)
                WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""
    lake.sql("CREATE BRONZE TABLE raw; CREATE TABLE totals (id INT PRIMARY KEY, n INT);" + triggered("t", "raw", total))
    first, second = numbers_file(lake, "a.log", 1, "x"), numbers_file(lake, "b.log", 2)

    lake.land("raw", first, second, "--tasks", "each")

    assert answers(lake, "SELECT n FROM totals", REJECTS) == [[3], [("t", str(first), 2)]]
