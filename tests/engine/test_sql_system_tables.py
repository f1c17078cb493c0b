"""The system tables tell what is stored, and every run that stored it."""

from pathlib import Path

import pytest

from harness import Lake
from pipelines import answers, copier, numbers_file, numbers_pipeline


@pytest.fixture(scope="module")
def files(module_lake: Lake) -> list[Path]:
    module_lake.sql(numbers_pipeline() + copier("double", "silver", "gold", "2 * n"))
    paths = [numbers_file(module_lake, "a.log", 1, 2), numbers_file(module_lake, "b.log", 3)]
    module_lake.land("raw", *paths)
    paths.append(numbers_file(module_lake, "c.log", 4))
    module_lake.land("raw", paths[-1])
    return paths


def test_sources_are_the_landed_files(module_lake: Lake, files: list[Path]) -> None:
    assert module_lake.rows("SELECT table_name, source, lines, bytes FROM system.sources") == [
        ("raw", str(path), lines, path.stat().st_size) for path, lines in zip(files, (2, 1, 1), strict=True)
    ]


@pytest.mark.usefixtures("files")
def test_segments_are_the_files_in_the_lake_and_add_up_to_the_tables(module_lake: Lake) -> None:
    segments, totals, tables = answers(
        module_lake,
        "SELECT object_key, bytes FROM system.segments",
        "SELECT table_name, sum(rows), count(*), sum(bytes) FROM system.segments GROUP BY 1 ORDER BY 1",
        "SELECT table_name, rows, segments, bytes FROM system.tables ORDER BY 1",
    )
    stored = module_lake.path.rglob("*.parquet")
    assert dict(segments) == {str(path.relative_to(module_lake.path)): path.stat().st_size for path in stored}
    assert tables == totals
    assert [table[:3] for table in tables] == [("gold", 4, 2), ("raw", 4, 3), ("silver", 4, 2)]


@pytest.mark.usefixtures("files")
def test_commits_form_a_chain_for_each_table_and_own_their_rows(module_lake: Lake) -> None:
    commits, stamps = answers(
        module_lake,
        "SELECT table_name, version, tid, rows, parent_version FROM system.commits ORDER BY version",
        " UNION ALL ".join(
            f"SELECT '{table}', ingest_ms, last_tid, count(*) FROM {table} GROUP BY ALL"
            for table in ("raw", "silver", "gold")
        )
        + " ORDER BY 2",
    )
    assert [commit[:4] for commit in commits] == stamps
    assert len({version for _, version, *_ in commits}) == 7
    latest: dict[str, int] = {}
    for table, version, _, _, parent in commits:
        assert parent == latest.get(table, 0)
        latest[table] = version


@pytest.mark.usefixtures("files")
def test_each_run_names_the_runs_whose_rows_it_read(module_lake: Lake) -> None:
    runs = module_lake.query("FROM system.service_tracker ORDER BY commit_version")
    place = {run["tid"]: number for number, run in enumerate(runs)}

    assert [
        (run["service"], sorted(place[tid] for tid in run["prev_tids"]), run["rows_in"], run["rows_out"])
        for run in runs
    ] == [
        ("land", [], 2, 2),
        ("land", [], 1, 1),
        ("load", [0, 1], 3, 3),
        ("double", [2], 3, 3),
        ("land", [], 1, 1),
        ("load", [4], 1, 1),
        ("double", [5], 1, 1),
    ]
    for run in runs:
        assert (run["status"], run["error"]) == ("succeeded", None)
        assert run["started"] <= run["finished"]
        assert min(run["cpu_seconds"], run["bytes_read"], run["bytes_written"]) > 0, run
        assert run["version"]
        assert run["instance"]


def test_a_run_keeps_the_sql_and_arguments_that_it_ran_with(lake: Lake) -> None:
    first, second = "INSERT INTO t VALUES (:n)", "INSERT INTO t VALUES (-:n)"
    lake.sql(f"""CREATE TABLE t (n INT); CREATE TASK put AS {first}; EXECUTE put USING 1 AS n;
                 CREATE OR REPLACE TASK put AS {second}; EXECUTE put USING 2 AS n""")

    assert answers(
        lake,
        "SELECT n, sql, instance->>':n' FROM t JOIN system.service_tracker USING (tid) ORDER BY ingest_ms",
        "SELECT count(DISTINCT version) FROM system.service_tracker",
    ) == [[(1, first, "1"), (-2, second, "2")], [2]]
