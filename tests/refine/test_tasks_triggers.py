"""Creating, changing, holding and dropping tasks and triggers, and what that does to their windows."""

from collections.abc import Callable
from typing import Any

import pytest

from cloudrun_day import TASK_PIPELINE
from harness import Lake
from pipelines import IN_WINDOW, answers, copier, numbers_file, numbers_in, numbers_pipeline, status_of, triggered

TABLES = "CREATE TABLE source (n BIGINT); CREATE TABLE target (n BIGINT);"
COPY = f"INSERT INTO target SELECT n FROM source WHERE {IN_WINDOW}"
PIPELINE = TABLES + triggered("copy", "source", COPY)


def test_a_new_task_catches_up_by_itself(lake: Lake) -> None:
    lake.land("raw", numbers_file(lake, "a.log", 1), numbers_file(lake, "b.log", 2))
    lake.sql(numbers_pipeline() + copier("relay", "silver", "gold"))
    assert numbers_in(lake, "gold") == [[1, 2]]


@pytest.mark.parametrize(("start", "expected"), [("BEGINNING", [0, 1, 2]), ("NOW", [0, 2])])
def test_a_new_task_whose_target_has_rows_must_say_where_to_start(lake: Lake, start: str, expected: list[int]) -> None:
    lake.sql(TABLES + "INSERT INTO source VALUES (1); INSERT INTO target VALUES (0)")
    script = f"CREATE TASK copy AS {COPY}; CREATE TRIGGER on_copy ON source EXECUTE copy"

    stderr = lake.fails(script)
    assert "FROM BEGINNING" in stderr
    assert "FROM NOW" in stderr

    lake.sql(f"{script} FROM {start}")
    lake.sql("INSERT INTO source VALUES (2)", "--tasks", "none")
    lake.sql(f"{script} FROM {start}")
    assert numbers_in(lake, "target") == [expected]


def test_from_now_starts_at_its_place_in_the_script(lake: Lake) -> None:
    lake.sql(f"""{TABLES} CREATE TASK copy AS {COPY}; INSERT INTO source VALUES (1);
                 CREATE TRIGGER on_copy ON source EXECUTE copy FROM NOW; INSERT INTO source VALUES (2)""")
    assert numbers_in(lake, "target") == [[2]]


def test_deploying_again_repeats_no_history(lake: Lake) -> None:
    def bill(insert_id: str, amount: int) -> None:
        payload = {"eventType": "billing", "account": "a", "amountMicros": amount}
        line = {"timestamp": "2026-03-01T00:00:00Z", "insertId": insert_id, "jsonPayload": payload}
        lake.land_lines("raw_logs.stdout", [line])

    def deploy() -> None:
        lake.sql(TASK_PIPELINE)

    state = ("SELECT count(*) FROM ops.stdout_log", "SELECT events, amount_micros FROM billing.invoices")
    deploy()
    bill("first", 500)

    deploy()
    lake.sql("DROP TRIGGER on_stdout ON raw_logs.stdout; DROP TRIGGER on_billing_events")
    lake.sql("""CREATE TRIGGER renamed ON raw_logs.stdout EXECUTE ops.load_stdout;
                CREATE TRIGGER renamed_too ON billing.events EXECUTE billing.roll_up""")
    lake.sql("ALTER TABLE ops.stdout_log ADD COLUMN note VARCHAR; ALTER TABLE billing.invoices ADD COLUMN paid BOOLEAN")
    assert answers(lake, *state) == [[1], [(1, 500)]]

    bill("second", 700)
    assert answers(lake, *state) == [[2], [(2, 1200)]]


def test_a_window_survives_replacing_its_task_and_dropping_its_trigger(lake: Lake) -> None:
    lake.sql(PIPELINE + "INSERT INTO source VALUES (1)")
    lake.sql(
        f"CREATE OR REPLACE TASK copy AS {COPY.replace('SELECT n', 'SELECT 10 * n')}; INSERT INTO source VALUES (2)"
    )
    lake.sql("DROP TRIGGER on_copy; INSERT INTO source VALUES (3)")
    assert numbers_in(lake, "target") == [[1, 20]]

    lake.sql("CREATE TRIGGER again ON source EXECUTE copy")
    assert numbers_in(lake, "target") == [[1, 20, 30]]


def test_a_dropped_task_takes_its_trigger_and_window_with_it(lake: Lake) -> None:
    lake.sql(PIPELINE + "INSERT INTO source VALUES (1)")
    assert "the task copy writes target; drop it first" in lake.fails("DROP TABLE target")
    assert "the trigger on_copy is on source; drop it first" in lake.fails("DROP TABLE source")

    lake.sql("DROP TASK copy; INSERT INTO source VALUES (2)")

    assert answers(lake, "SHOW TASKS", "SHOW TRIGGERS", "SELECT n FROM target") == [[], [], [1]]
    assert "FROM BEGINNING" in lake.fails(PIPELINE)


def test_added_columns_do_not_change_what_a_task_writes(lake: Lake) -> None:
    lake.sql(TABLES + triggered("copy", "source", COPY.replace("SELECT n", "SELECT *")))
    lake.sql("ALTER TABLE source ADD COLUMN a INT; INSERT INTO source VALUES (1, 10)")
    lake.sql("ALTER TABLE target ADD COLUMN b INT; INSERT INTO source VALUES (2, 20)")
    assert lake.rows("SELECT n, b FROM target ORDER BY n") == [(1, None), (2, None)]


def test_a_script_that_creates_a_task_and_then_adds_a_column_can_be_applied_again(lake: Lake) -> None:
    script = PIPELINE + "ALTER TABLE target ADD COLUMN note VARCHAR; INSERT INTO source VALUES (1)"
    lake.sql(script)
    lake.sql(script)
    assert numbers_in(lake, "target") == [[1, 1]]


def test_a_suspended_trigger_catches_up_when_it_is_resumed(lake: Lake) -> None:
    lake.sql(PIPELINE + "ALTER TRIGGER on_copy ON source SUSPEND")

    stderr = lake.sql("INSERT INTO source VALUES (1); INSERT INTO source VALUES (2)").stderr
    lake.sql(PIPELINE)
    lake.run("maintain")

    assert "copy waits: its trigger on_copy is suspended" in stderr
    assert status_of(lake, "copy", "state", "backlog_commits") == ("suspended", 2)
    lake.sql("ALTER TRIGGER on_copy ON source RESUME")
    assert numbers_in(lake, "target") == [[1, 2]]


def test_a_minimum_interval_holds_a_task_back_until_it_has_passed(lake: Lake, wait_until: Callable[..., Any]) -> None:
    interval = "ALTER TRIGGER on_copy ON source SET MINIMUM INTERVAL TO {} SECONDS;"
    lake.sql(PIPELINE + interval.format(3600) + "INSERT INTO source VALUES (1)")
    assert "copy waits: it is due in" in lake.sql("INSERT INTO source VALUES (2)").stderr
    lake.run("maintain")
    assert status_of(lake, "copy", "state", "backlog_rows") == ("throttled", 1)

    lake.sql(interval.format(2), "--tasks", "none")
    wait_until(lambda: "copy -> target: 1 row inserted" in lake.run("maintain").stderr)
    assert numbers_in(lake, "target") == [[1, 2]]


def test_execute_runs_the_pending_window_even_when_suspended(lake: Lake) -> None:
    lake.sql(PIPELINE + copier("relay", "target", "gold") + "ALTER TRIGGER on_copy ON source SUSPEND")
    lake.sql("INSERT INTO source VALUES (1); EXECUTE copy; INSERT INTO source VALUES (2); EXECUTE copy")

    assert "nothing is new" in lake.sql("EXECUTE copy; ALTER TRIGGER on_copy ON source RESUME").stderr
    assert numbers_in(lake, "target", "gold") == [[1, 2], [1, 2]]


def test_execute_with_a_window_of_its_own_does_not_move_the_tasks(lake: Lake) -> None:
    lake.sql(PIPELINE + "".join(f"INSERT INTO source VALUES ({n});" for n in (1, 2, 3)), "--tasks", "none")
    (first,), (second,), _ = lake.rows("SELECT version FROM system.commits ORDER BY 1")

    lake.sql(f"EXECUTE copy USING {first} AS parent_version, {second} AS current_version")
    assert numbers_in(lake, "target") == [[2]]

    lake.run("maintain")
    assert numbers_in(lake, "target") == [[1, 2, 2, 3]]


def test_window_given_by_hand_bounds_a_task_that_names_only_its_start(lake: Lake) -> None:
    lake.land_lines("raw", ["first"])
    lake.land_lines("raw", ["second"])
    first = lake.value("SELECT min(ingest_ms) FROM raw")
    lake.sql(f"""
        CREATE TABLE copied (text VARCHAR);
        CREATE TASK copy AS INSERT INTO copied SELECT entry FROM raw WHERE ingest_ms > :parent_version;
        CREATE TRIGGER on_raw ON raw EXECUTE copy FROM NOW;
        EXECUTE copy USING 0 AS parent_version, {first} AS current_version""")
    assert lake.rows("SELECT text FROM copied") == [("first",)]


def test_trigger_on_a_task_that_would_append_everything_again_is_refused(lake: Lake) -> None:
    error = lake.fails("""
        CREATE BRONZE TABLE raw;
        CREATE TABLE copied (text VARCHAR);
        CREATE TASK copy AS INSERT INTO copied SELECT entry FROM raw;
        CREATE TRIGGER on_raw ON raw EXECUTE copy""")
    assert "each run of task copy would add all of raw to copied again" in error
