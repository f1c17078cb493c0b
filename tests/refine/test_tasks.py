"""Tasks see each commit once: in chains, in fan-outs, after failures and beside other writers."""

from harness import TIMEOUT_SECONDS, Lake
from pipelines import IN_WINDOW, answers, copier, numbers_file, numbers_in, numbers_pipeline, status_of, triggered

RUNS = "SELECT status, rows_out FROM system.service_tracker WHERE service = 'load' ORDER BY started"


def test_one_landing_runs_chains_and_fan_outs_to_their_ends(lake: Lake) -> None:
    # Named so that the order of the names is not the order of the chain.
    lake.sql(
        numbers_pipeline()
        + copier("z_double", "silver", "doubled", "2 * n")
        + copier("negate", "silver", "negated", "-n")
        + copier("a_add", "doubled", "added", "n + 1")
    )

    stderr = lake.land("raw", numbers_file(lake, "a.log", 1, 2)).stderr
    lake.land("raw", numbers_file(lake, "b.log", 3))

    assert "a_add -> added: 2 rows inserted" in stderr
    assert numbers_in(lake, "silver", "doubled", "negated", "added") == [[1, 2, 3], [2, 4, 6], [-3, -2, -1], [3, 5, 7]]


def test_a_table_with_several_feeders_passes_on_the_rows_of_each_once(lake: Lake) -> None:
    lake.sql(
        numbers_pipeline()
        + copier("left_side", "silver", "branch", "10 * n")
        + copier("short_way", "silver", "joined")
        + triggered("long_way", "branch", f"INSERT INTO joined SELECT n FROM branch WHERE {IN_WINDOW}")
        + copier("finish", "joined", "gold")
    )
    lake.land("raw", numbers_file(lake, "a.log", 1, 2))
    lake.sql("INSERT INTO joined VALUES (7)")

    assert numbers_in(lake, "gold") == [[1, 2, 7, 10, 20]]


def test_windows_meet_end_to_end_at_the_versions_of_commits(lake: Lake) -> None:
    note = "INSERT INTO seen SELECT :parent_version, :current_version, count(*) FROM source"
    lake.sql(
        "CREATE TABLE source (n INT); CREATE TABLE seen (after BIGINT, up_to BIGINT, visible BIGINT);"
        + triggered("note", "source", note)
        + "INSERT INTO source VALUES (1); INSERT INTO source VALUES (2)",
        "--tasks",
        "each",
    )
    lake.sql("INSERT INTO source VALUES (3); INSERT INTO source VALUES (4)")

    versions, seen = answers(
        lake,
        "SELECT version FROM system.commits WHERE table_name = 'source' ORDER BY 1",
        "SELECT after, up_to, visible FROM seen ORDER BY 1",
    )
    assert seen == [
        (0, versions[0], 1),
        (versions[0], versions[1], 2),
        (versions[1], versions[2], 3),
        (versions[2], versions[3], 4),
    ]


def test_a_task_left_unrun_is_behind_until_maintain(lake: Lake) -> None:
    lake.sql(numbers_pipeline() + copier("relay", "silver", "gold"))
    lake.land("raw", numbers_file(lake, "a.log", 1, 2), numbers_file(lake, "b.log", 3), "--tasks", "none")

    assert status_of(lake, "load", "state", "backlog_commits", "backlog_rows") == ("behind", 2, 3)
    assert "task load is behind by 2 commits" in lake.run("status", "--check", status=1).stderr
    lake.run("status", "--check", "--max-lag", "1d")

    lake.run("maintain")
    lake.run("maintain")
    assert answers(lake, "SELECT n FROM gold ORDER BY n", RUNS) == [[1, 2, 3], [("succeeded", 3)]]


def test_a_window_that_gives_no_rows_still_moves(lake: Lake) -> None:
    lake.sql(numbers_pipeline())
    lake.land_lines("raw", ["not json"])
    assert status_of(lake, "load", "state", "backlog_commits") == ("ok", 0)


def test_landing_again_after_a_failed_write_duplicates_nothing(lake: Lake) -> None:
    lake.sql(numbers_pipeline() + "INSERT INTO silver VALUES (0)")
    folder = (lake.path / lake.value("SELECT object_key FROM system.segments")).parent
    moved = folder.rename(lake.folder / "moved")
    folder.write_text("in the way")
    path = numbers_file(lake, "a.log", 1, 2, 3)

    assert "error: task load failed" in lake.land("raw", path, status=1).stderr
    folder.unlink()
    moved.rename(folder)
    lake.land("raw", path)

    assert answers(
        lake, "SELECT count(*) FROM raw", "SELECT n FROM silver ORDER BY n", RUNS, "FROM system.rejects"
    ) == [
        [3],
        [0, 1, 2, 3],
        [("failed", 0), ("succeeded", 3)],
        [],
    ]


def test_a_first_window_that_fails_is_covered_by_the_next(lake: Lake) -> None:
    load = f"INSERT INTO silver SELECT (entry->>'n')::INT * (SELECT max(n) FROM factor) FROM raw WHERE {IN_WINDOW}"
    lake.sql(
        "CREATE BRONZE TABLE raw; CREATE TABLE factor (n BIGINT); CREATE TABLE silver (n BIGINT NOT NULL);"
        + triggered("load", "raw", load, "WITH (on_error = 'fail')")
    )
    lake.land("raw", numbers_file(lake, "a.log", 1, 2), status=1)
    lake.sql("INSERT INTO factor VALUES (10)")

    lake.land("raw", numbers_file(lake, "b.log", 3))

    assert numbers_in(lake, "silver") == [[10, 20, 30]]
    assert status_of(lake, "load", "state", "failures", "error") == ("ok", 0, None)


def test_a_failure_is_recorded_shown_and_holds_up_no_other_task(lake: Lake) -> None:
    lake.sql(numbers_pipeline("WITH (on_error = 'fail')") + copier("other", "raw", "lines", "line"))

    stderr = lake.land("raw", numbers_file(lake, "a.log", 1, "two"), status=1).stderr
    lake.run("maintain", status=1)

    assert "error: task load failed: Could not convert 'two' to BIGINT" in stderr
    assert "of its SQL" in stderr
    errors = "SELECT error LIKE '%''two''%' AND commit_version IS NULL FROM system.service_tracker WHERE error NOTNULL"
    assert answers(lake, "FROM silver", "SELECT n FROM lines ORDER BY n", "FROM system.rejects", RUNS, errors) == [
        [],
        [1, 2],
        [],
        [("failed", 0)] * 2,
        [True] * 2,
    ]
    assert status_of(lake, "load", "state", "failures", "backlog_rows") == ("failing", 2, 2)
    checked = lake.run("status", "--check", status=1)
    assert "load fails: Could not convert 'two' to BIGINT" in checked.text

    lake.sql(numbers_pipeline().replace("CREATE TASK", "CREATE OR REPLACE TASK"))
    assert answers(lake, "SELECT n FROM silver", "SELECT line FROM system.rejects") == [[1], [2]]


def test_a_merge_by_a_task_and_updates_by_hand_all_apply(lake: Lake) -> None:
    add = f"""MERGE INTO totals
              USING (SELECT 1 AS id, sum(CAST(entry->>'n' AS BIGINT)) AS n FROM raw WHERE {IN_WINDOW}) AS s USING (id)
               WHEN MATCHED THEN UPDATE SET n = totals.n + s.n"""
    lake.sql(
        "CREATE BRONZE TABLE raw; CREATE TABLE totals (id INT PRIMARY KEY, n BIGINT);"
        + triggered("add_up", "raw", add)
        + "INSERT INTO totals VALUES (1, 0)"
    )
    paths = [numbers_file(lake, f"{n}.log", 1000 * n) for n in range(1, 21)]

    processes = [
        lake.start("land", "raw", *paths, "--tasks", "each"),
        lake.start("sql", "UPDATE totals SET n = n + 1 WHERE id = 1;" * 20),
        lake.start("sql", "UPDATE totals SET n = n + 1;" * 20),
    ]

    assert [process.wait(TIMEOUT_SECONDS) for process in processes] == [0, 0, 0]
    assert lake.value("SELECT n FROM totals") == 210_040


def test_a_task_without_a_window_runs_for_each_of_its_triggers(lake: Lake) -> None:
    lake.sql("""
        CREATE TABLE a (n INT); CREATE TABLE b (n INT); CREATE TABLE totals (n BIGINT);
        CREATE TASK total AS INSERT INTO totals SELECT sum(n) FROM (FROM a UNION ALL FROM b);
        CREATE TRIGGER on_a ON a EXECUTE total; CREATE TRIGGER on_b ON b EXECUTE total;
        INSERT INTO a VALUES (1)
    """)
    lake.sql("INSERT INTO b VALUES (10)")
    lake.sql("INSERT INTO a VALUES (100); INSERT INTO b VALUES (1000)")
    lake.run("maintain")

    assert numbers_in(lake, "totals") == [[1, 11, 111, 1111]]


def test_status_counts_the_lines_that_a_task_cannot_read_as_json(lake: Lake) -> None:
    lake.sql(numbers_pipeline() + "CREATE BRONZE TABLE text;" + copier("lengths", "text", "sizes", "length(entry)"))
    lake.land_lines("text", ["plain"])
    lake.land("raw", lake.write("a.log", '{"n":1}\nplain\n[1]\n{"n"'))
    assert status_of(lake, "raw", "non_json_lines") == (3,)
    assert status_of(lake, "text", "non_json_lines") == (None,)

    # The cut line is completed, and one more bad line comes.
    lake.land("raw", lake.write("a.log", '{"n":1}\nplain\n[1]\n{"n":2}\n{"n":NaN}\n'))
    assert "raw has 3 lines that its tasks cannot read as JSON" in lake.run("status").text
    assert numbers_in(lake, "silver") == [[1, 2]]
