"""`rejects retry` and `rejects dismiss`."""

from typing import Any

from harness import TIMEOUT_SECONDS, Lake
from pipelines import IN_WINDOW, answers, copier, numbers_file, numbers_in, numbers_pipeline, status_of, triggered

OPEN_LINES = "SELECT line FROM system.rejects ORDER BY 1"
SILVER = "SELECT n FROM silver ORDER BY n"
FIX = f"CREATE OR REPLACE TASK load AS INSERT INTO silver SELECT ltrim(entry->>'n', '$') FROM raw WHERE {IN_WINDOW}"


def retry(lake: Lake, task: str = "load", *flags: str) -> tuple[int, int]:
    """How many rejects were retried, and how many are open now."""
    row: dict[str, Any]
    (row,) = lake.run("rejects", "retry", task, "--format", "json", *flags).json()
    return row["retried"], row["open"]


def test_one_reject_is_retried_or_dismissed_by_its_id(lake: Lake) -> None:
    lake.sql(numbers_pipeline())
    lake.land("raw", numbers_file(lake, "a.log", "$1", "$2", "$3"))
    first, second, _ = (id for (id,) in lake.rows("SELECT id FROM system.rejects ORDER BY line"))
    lake.sql(FIX)

    assert retry(lake, "load", "--id", str(second)) == (1, 2)
    lake.run("rejects", "dismiss", "load", "--id", first)
    closed = "SELECT id, outcome FROM system.closed_rejects ORDER BY line"
    assert answers(lake, SILVER, OPEN_LINES, closed) == [[2], [3], [(first, "dismissed"), (second, "retried")]]
    for verb in ("retry", "dismiss"):
        assert "no open reject with the id" in lake.run("rejects", verb, "load", "--id", first, status=1).stderr


def test_a_fixed_row_flows_down_the_chain_once_with_its_origin(lake: Lake) -> None:
    lake.sql(numbers_pipeline() + copier("relay", "silver", "gold"))
    paths = numbers_file(lake, "a.log", 1, "$2"), numbers_file(lake, "b.log", "$3", 4)
    lake.land("raw", *paths, "--tasks", "each")
    lake.sql(FIX)

    assert retry(lake) == (2, 0)
    assert retry(lake) == (0, 0)
    lake.land("raw", numbers_file(lake, "c.log", "$5"))

    assert answers(
        lake,
        SILVER,
        "SELECT n, parse_filename(source), line FROM gold JOIN raw USING (tid, origin_row) ORDER BY n",
        "SELECT outcome FROM system.closed_rejects",
    ) == [
        [1, 2, 3, 4, 5],
        [(1, "a.log", 1), (2, "a.log", 2), (3, "b.log", 1), (4, "b.log", 2), (5, "c.log", 1)],
        ["retried", "retried"],
    ]
    assert lake.run("status", "--check").stderr == ""


def test_rows_that_still_fail_stay_open_once(lake: Lake) -> None:
    lake.sql(numbers_pipeline())
    path = numbers_file(lake, "a.log", 1, "$2", "$three")
    lake.land("raw", path)

    assert retry(lake) == (2, 2)
    assert answers(lake, SILVER, OPEN_LINES) == [[1], [2, 3]]

    lake.sql(FIX)
    assert retry(lake) == (2, 1)
    assert answers(lake, SILVER, "SELECT source, line, error LIKE '%''three''%' FROM system.rejects") == [
        [1, 2],
        [(str(path), 3, True)],
    ]


def test_dismissed_rows_are_closed_for_good_and_only_for_their_task(lake: Lake) -> None:
    lake.sql(numbers_pipeline() + copier("other", "raw", "twin", "entry->>'n'"))
    lake.land("raw", numbers_file(lake, "a.log", 1, "$2"))

    assert lake.run("rejects", "dismiss", "load").text == "load: 1 reject dismissed\n"
    lake.sql(FIX)

    assert retry(lake) == (0, 0)
    assert answers(
        lake, SILVER, "SELECT task FROM system.rejects", "SELECT task, line, outcome FROM system.closed_rejects"
    ) == [[1], ["other"], [("load", 2, "dismissed")]]


def test_a_retry_leaves_a_backlog_alone(lake: Lake) -> None:
    lake.sql(numbers_pipeline())
    lake.land("raw", numbers_file(lake, "a.log", 1, "$2"))
    lake.land("raw", numbers_file(lake, "b.log", 3), "--tasks", "none")
    lake.sql(FIX, "--tasks", "none")

    assert retry(lake) == (1, 0)
    assert numbers_in(lake, "silver") == [[1, 2]]
    lake.run("maintain")
    assert numbers_in(lake, "silver") == [[1, 2, 3]]


def test_retries_at_once_add_each_row_once(lake: Lake) -> None:
    lake.sql(numbers_pipeline())
    lake.land("raw", numbers_file(lake, "a.log", *(f"${n}" for n in range(200))))
    lake.sql(FIX)

    processes = [lake.start("rejects", "retry", "load") for _ in range(4)]

    assert [process.wait(TIMEOUT_SECONDS) for process in processes] == [0] * 4
    assert answers(lake, SILVER, OPEN_LINES) == [list(range(200)), []]


def test_a_row_that_the_fix_filters_out_is_closed(lake: Lake) -> None:
    lake.sql(numbers_pipeline())
    lake.land("raw", numbers_file(lake, "a.log", 1, "test"))
    lake.sql(FIX + " AND entry->>'n' <> 'test'")

    assert retry(lake) == (1, 0)
    assert numbers_in(lake, "silver") == [[1]]


def test_mending_a_lookup_table_is_a_fix_and_the_invoice_adds_up(lake: Lake) -> None:
    price = f"""INSERT INTO charges SELECT CAST(entry->>'n' AS BIGINT) * cents
                FROM (FROM raw WHERE {IN_WINDOW}) LEFT JOIN prices ON sku = entry->>'sku'"""
    roll_up = f"""MERGE INTO invoice USING (SELECT 1 AS id, sum(n) AS n FROM charges WHERE {IN_WINDOW}) AS s USING (id)
                  WHEN MATCHED THEN UPDATE SET n = invoice.n + s.n WHEN NOT MATCHED THEN INSERT *"""
    lake.sql(
        "CREATE BRONZE TABLE raw; CREATE TABLE prices (sku VARCHAR PRIMARY KEY, cents BIGINT);"
        "CREATE TABLE charges (n BIGINT NOT NULL); CREATE TABLE invoice (id INT PRIMARY KEY, n BIGINT);"
        + triggered("price", "raw", price)
        + triggered("roll_up", "charges", roll_up)
        + "INSERT INTO prices VALUES ('cpu', 10)"
    )
    lake.land_lines("raw", [{"sku": "cpu", "n": 1}, {"sku": "gpu", "n": 2}, {"sku": "cpu", "n": 3}])
    assert answers(lake, "SELECT n FROM invoice", OPEN_LINES) == [[40], [2]]

    lake.sql("INSERT INTO prices VALUES ('gpu', 500)")

    assert retry(lake, "price") == (1, 0)
    assert lake.value("SELECT n FROM invoice") == 1040


def test_a_retried_row_has_exactly_the_values_that_it_had(lake: Lake) -> None:
    columns = """(n VARCHAR, d DOUBLE, f FLOAT, b BLOB, t TIMESTAMP, z TIMESTAMPTZ, j JSON, m DECIMAL(30, 10),
                  l VARCHAR[], s STRUCT(a VARCHAR, b DOUBLE[]), p MAP(VARCHAR, VARCHAR), e VARCHAR,
                  k BLOB[], q JSON[])"""
    copy = f"INSERT INTO target SELECT * REPLACE ({{}} AS n) FROM source WHERE {IN_WINDOW}"
    lake.sql(
        f"CREATE TABLE source {columns}; CREATE TABLE target {columns};"
        + triggered("load", "source", copy.format("CAST(n AS INTEGER)"))
        + r"""INSERT INTO source VALUES ('x' || chr(0) || '"\', 0.1::DOUBLE + 0.2, 1 / 3, '\xFF\x00\x5Cx',
              '2026-03-01 00:00:03.000001',
              '2026-03-01T02:00:00+02:00', '{"a" : 1.10}', 12345678901234567890.0123456789,
              ['NULL', NULL, '', ' a, b ', '[''"\'], {'a': 'null', 'b': ['nan', '-0.0', 1e-320]},
              MAP {'k=': '}', '': NULL}, '', ['\x00\x27,'], ['{"a": "b,c"}', '"s"'])"""
    )
    lake.sql("CREATE OR REPLACE TASK load AS " + copy.format("n"))

    assert retry(lake) == (1, 0)
    source, target = answers(lake, "SELECT DISTINCT * FROM source", "SELECT DISTINCT * FROM target")
    assert len(source) == 1
    assert target == source


def test_a_retry_does_not_bring_back_a_row_that_has_since_changed(lake: Lake) -> None:
    mirror = f"""MERGE INTO mirror USING (SELECT id, CASE WHEN NOT deleted THEN {{}} END AS n, deleted
                                            FROM source ALL VERSIONS WHERE {IN_WINDOW}) AS s USING (id)
                 WHEN MATCHED AND s.deleted THEN DELETE WHEN MATCHED THEN UPDATE SET n = s.n
                 WHEN NOT MATCHED AND NOT s.deleted THEN INSERT VALUES (s.id, s.n)"""
    lake.sql(
        "CREATE TABLE source (id INT PRIMARY KEY, n VARCHAR); CREATE TABLE mirror (id INT PRIMARY KEY, n INT);"
        + triggered("load", "source", mirror.format("n"))
        + "INSERT INTO source VALUES (1, '$1'), (2, '$2'), (3, '$3');"
        + "UPDATE source SET n = '10' WHERE id = 1; DELETE FROM source WHERE id = 2",
        "--tasks",
        "each",
    )
    lake.sql("CREATE OR REPLACE TASK load AS " + mirror.format("ltrim(n, '$')"))

    assert retry(lake) == (3, 0)
    assert lake.rows("SELECT id, n FROM mirror ORDER BY id") == [(1, 10), (3, 3)]


def test_a_task_that_finds_its_rows_by_comparing_versions_can_retry(lake: Lake) -> None:
    load = """INSERT INTO silver SELECT {} FROM raw VERSION AS OF :current_version AS new
              ANTI JOIN raw VERSION AS OF :parent_version AS old USING (source, line)"""
    lake.sql(
        "CREATE BRONZE TABLE raw; CREATE TABLE silver (n BIGINT);"
        + triggered("load", "raw", load.format("entry->>'n'"))
    )
    lake.land("raw", numbers_file(lake, "a.log", 1, "$2"), numbers_file(lake, "b.log", 3), "--tasks", "each")
    lake.sql("CREATE OR REPLACE TASK load AS " + load.format("ltrim(entry->>'n', '$')"))

    assert retry(lake) == (1, 0)
    assert numbers_in(lake, "silver") == [[1, 2, 3]]


def test_a_retry_uses_the_arguments_of_the_run_that_rejected_the_row(lake: Lake) -> None:
    scale = "TASK scale AS INSERT INTO silver SELECT CAST({} AS BIGINT) * :factor FROM source"
    lake.sql(
        "CREATE TABLE source (n VARCHAR); CREATE TABLE silver (n BIGINT); INSERT INTO source VALUES ('1'), ('$2');"
        f"CREATE {scale.format('n')}; EXECUTE scale USING 10 AS factor; EXECUTE scale USING 100 AS factor"
    )
    assert numbers_in(lake, "silver") == [[10, 100]]
    lake.sql("CREATE OR REPLACE " + scale.format("ltrim(n, '$')"))

    assert retry(lake, "scale") == (2, 0)
    assert numbers_in(lake, "silver") == [[10, 20, 100, 200]]


def test_a_retry_that_fails_keeps_its_rejects(lake: Lake) -> None:
    lake.sql(numbers_pipeline())
    lake.land("raw", numbers_file(lake, "a.log", "$100", "$100"))
    total = "CAST(sum(CAST(ltrim(entry->>'n', '$') AS BIGINT)) AS TINYINT)"
    lake.sql(f"CREATE OR REPLACE TASK load AS INSERT INTO silver SELECT {total} FROM raw WHERE {IN_WINDOW}")

    assert "task load failed" in lake.run("rejects", "retry", "load", status=1).stderr
    assert status_of(lake, "load", "rejects") == (2,)
    assert "there is no task named loads; did you mean load?" in lake.run("rejects", "retry", "loads", status=1).stderr
