"""The example pipeline takes a generated day to exactly the invoices that expected.py works out."""

import pytest

from cloudrun_day import SILVER, TASK_PIPELINE, Day, assert_rows_lie_in_their_commits, results
from harness import CLOUDRUN, Lake
from log_files import contents, restored_folder


@pytest.fixture(scope="module")
def day(tmp_path_factory: pytest.TempPathFactory) -> Day:
    return Day.generate(tmp_path_factory.mktemp("day"))


def deploy(lake: Lake) -> None:
    lake.run("sql", "-f", CLOUDRUN / "silver.sql")
    lake.run("sql", "-f", CLOUDRUN / "gold.sql")


def runs_of(lake: Lake, task: str) -> int:
    return lake.value(f"SELECT count(*) FROM system.service_tracker WHERE service = '{task}'")


def test_day_landed_file_by_file_gives_the_expected_results(lake: Lake, day: Day) -> None:
    deploy(lake)
    day.land(lake, "--tasks", "each")
    assert results(lake) == day.expected
    assert runs_of(lake, "billing.invoices") == 1 + 24  # The first fills the new view.
    assert_rows_lie_in_their_commits(lake)
    lake.run("status", "--check")
    lake.run("check", "--views")


def test_day_landed_in_one_go_gives_the_expected_results_and_restores(lake: Lake, day: Day) -> None:
    deploy(lake)
    day.land(lake)
    assert results(lake) == day.expected
    assert runs_of(lake, "billing.invoices") == 1 + 1
    assert restored_folder(lake, day.folder / "stdout", "raw_logs.stdout") == contents(day.folder / "stdout")


@pytest.mark.parametrize(("tasks", "runs"), [("each", 24), ("end", 1)])
def test_gold_written_as_tasks_gives_the_same(lake: Lake, day: Day, tasks: str, runs: int) -> None:
    lake.sql(TASK_PIPELINE)
    day.land(lake, "--tasks", tasks)
    assert results(lake) == day.expected
    assert runs_of(lake, "billing.roll_up") == runs
    assert_rows_lie_in_their_commits(lake)
    lake.run("status", "--check")


def test_a_lake_with_gold_as_tasks_moves_to_the_views_as_the_changelog_says(lake: Lake, day: Day) -> None:
    lake.sql(TASK_PIPELINE)
    day.land(lake)
    lake.run("sql", "-f", CLOUDRUN / "gold.sql", status=1)
    lake.sql("""DROP TASK ops.split_audit; DROP TASK billing.split_events; DROP TASK billing.roll_up;
                DROP TABLE ops.audit_log; DROP TABLE billing.events; DROP TABLE billing.invoices""")
    deploy(lake)
    assert results(lake) == day.expected


def test_sql_applied_after_landing_catches_up_and_a_repeat_of_it_all_adds_nothing(lake: Lake, day: Day) -> None:
    day.land(lake)
    deploy(lake)
    assert results(lake) == day.expected

    commits = lake.rows("SELECT * FROM system.commits")
    day.land(lake)
    deploy(lake)
    assert lake.rows("SELECT * FROM system.commits") == commits


def test_late_and_repeated_lines_leave_the_invoices_the_same(lake: Lake, day: Day) -> None:
    disordered = Day.generate(lake.folder / "disordered", "--disorder", "0.05")
    deploy(lake)
    disordered.land(lake, "--tasks", "each")
    found = results(lake)
    assert found == disordered.expected
    assert found["invoice_micros"] == day.expected["invoice_micros"]
    assert found["rows"][SILVER["stdout"]] > day.expected["rows"][SILVER["stdout"]]
