"""What a rebuild repeats beside the tasks' windows, and what it keeps for the rows that it leaves."""

from datetime import UTC, datetime, timedelta

import pytest

from faults.clock import Clock
from harness import Lake
from pipelines import IN_WINDOW, numbers_file, numbers_in, numbers_pipeline, triggered
from provenance import values_behind, why_one
from rebuilding import (
    CHAIN,
    assert_no_segment_is_left_over,
    fix,
    land,
    maintain,
    moment,
    rebuild,
    retract,
    running_totals,
)

INVOICES = "CREATE TABLE invoices (n BIGINT);"


def totals(lake):
    return lake.rows("SELECT parity, n FROM totals ORDER BY 1")


def test_a_correction_is_applied_again_in_its_place(lake: Lake) -> None:
    lake.sql(numbers_pipeline() + running_totals("silver"))
    test_file = land(lake, 100)
    land(lake, 2, 1)
    lake.sql("UPDATE totals SET n = 2 * n WHERE parity = 0; DELETE FROM totals WHERE parity = 1")
    land(lake, 4, 3)

    assert "totals: 2 writes by hand were applied again" in lake.run("rebuild", "raw").stderr
    assert totals(lake) == [(0, 208), (1, 3)]
    retract(lake, test_file)
    assert totals(lake) == [(0, 8), (1, 3)]


def test_a_correction_that_went_ahead_of_a_backlog_does_so_again(lake: Lake) -> None:
    lake.sql(numbers_pipeline() + running_totals("silver"))
    land(lake, 100)
    lake.sql("ALTER TRIGGER on_add_up SUSPEND")
    land(lake, 10)
    lake.sql("UPDATE totals SET n = 0")
    lake.sql("ALTER TRIGGER on_add_up RESUME")
    rebuild(lake, "raw")
    assert totals(lake) == [(0, 10)]


def test_a_correction_that_cannot_be_repeated_needs_force(lake: Lake) -> None:
    lake.sql(numbers_pipeline() + running_totals("silver"))
    land(lake, 2)
    lake.sql("UPDATE totals SET n = 1000 * random()")
    assert "need not give the same again" in lake.run("rebuild", "totals", status=1).stderr
    rebuild(lake, "totals", "--force")
    assert totals(lake) == [(0, 2)]


def test_each_missed_tick_is_run_and_a_rebuild_replays_them(lake: Lake, clock: Clock) -> None:
    noon = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0) + timedelta(days=1)
    roll_up = """INSERT INTO daily SELECT :scheduled_time - INTERVAL 1 DAY, sum(n) FROM usage
                 WHERE day >= :scheduled_time - INTERVAL 1 DAY AND day < :scheduled_time"""
    tables = "CREATE TABLE usage (day DATE, n BIGINT); CREATE TABLE daily (day DATE, n BIGINT);"
    lake.run("sql", tables + triggered("roll_up", "SCHEDULE '@daily'", roll_up), env=clock.at(noon))
    for day in range(3):
        # The row for the day before comes after that day was closed.
        values = (
            f"('{(noon + timedelta(days=day)).date()}', {10**day}), ('{(noon + timedelta(days=day - 1)).date()}', 5000)"
        )
        lake.run(
            "sql", "--tasks", "none", f"INSERT INTO usage VALUES {values}", env=clock.at(noon + timedelta(days=day))
        )
    later = clock.at(noon + timedelta(days=3))

    for command in (["maintain"], ["rebuild", "daily"]):
        lake.run(*command, env=later)
        assert lake.rows("SELECT n FROM daily ORDER BY ingest_ms") == [(1,), (10,), (100,)]


def test_a_fee_is_charged_for_each_missed_tick(lake: Lake, clock: Clock) -> None:
    noon = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0) + timedelta(days=1)
    plans = "CREATE TABLE plans (fee BIGINT); INSERT INTO plans VALUES (100);"
    charge = triggered("charge", "SCHEDULE '@daily'", "INSERT INTO invoices SELECT fee FROM plans")
    lake.run("sql", plans + INVOICES + charge, env=clock.at(noon))
    lake.run("maintain", env=clock.at(noon + timedelta(days=3)))
    assert numbers_in(lake, "invoices") == [[100, 100, 100]]


def test_an_execute_is_replayed_with_its_arguments_and_the_rows_of_its_time(lake: Lake) -> None:
    close = "CREATE TASK close AS INSERT INTO invoices SELECT sum(n) + :fee FROM gold;"
    lake.sql(CHAIN + INVOICES + close)
    land(lake, 1)
    land(lake, 2)
    lake.sql("EXECUTE close USING 1000 AS fee")
    land(lake, 4)
    lake.sql(fix())
    rebuild(lake, "silver")
    assert numbers_in(lake, "invoices") == [[1030]]


def test_keep_leaves_a_table_out_and_its_task_goes_on(lake: Lake) -> None:
    lake.sql(CHAIN)
    land(lake, 1)
    lake.sql("ALTER TRIGGER on_refine SUSPEND")
    land(lake, 2)
    lake.sql(fix())

    assert {table for table, _ in rebuild(lake, "silver", "--keep", "gold")} == {"silver"}
    lake.sql("ALTER TRIGGER on_refine RESUME")
    assert numbers_in(lake, "silver", "gold") == [[10, 20], [1, 20]]
    assert values_behind(why_one(lake, "gold", "n = 1")) == [1]
    rebuild(lake, "gold")
    assert numbers_in(lake, "gold") == [[10, 20]]
    maintain(lake)
    assert_no_segment_is_left_over(lake)


@pytest.mark.parametrize("replay", ["retract", "since"])
def test_a_table_that_was_kept_counts_nothing_twice_in_a_later_replay(lake: Lake, replay: str) -> None:
    lake.sql(CHAIN + running_totals("gold"))
    land(lake, 100)
    land(lake, 10)
    since = moment(lake)
    last = land(lake, 2)
    rebuild(lake, "raw", "--keep", "totals")
    retract(lake, last) if replay == "retract" else rebuild(lake, "totals", "--since", since)
    assert totals(lake) == [(0, 110 if replay == "retract" else 112)]


def test_an_undone_retraction_gives_the_rows_the_sql_that_they_had(lake: Lake) -> None:
    lake.sql(CHAIN)
    land(lake, 1, tasks="none")
    last = land(lake, 2)
    retract(lake, last)
    lake.sql(fix() + f"CREATE OR REPLACE TASK refine AS INSERT INTO gold SELECT -n FROM silver WHERE {IN_WINDOW}")
    land(lake, 3)
    retract(lake, last, "--undo")
    assert numbers_in(lake, "silver", "gold") == [[1, 2, 30], [-30, 1, 2]]


def test_a_replaced_file_keeps_what_was_retracted_and_retried_of_its_lines(lake: Lake) -> None:
    lake.sql(CHAIN)
    lake.land("raw", numbers_file(lake, "a.log", 1, 9999, "$20"))
    lake.run("retract", "raw", "--where", "entry->>'n' = '9999'")
    lake.sql(fix("ltrim(entry->>'n', '$')"))
    lake.run("rejects", "retry", "load")
    lake.land("raw", numbers_file(lake, "a.log", 2, 3, 9999, "$20"), "--replace")
    assert numbers_in(lake, "gold") == [[2, 3, 20]]


def test_piped_input_with_a_name_can_be_replaced(lake: Lake) -> None:
    lake.sql(CHAIN)
    for text, right in (('{"n":1}\n', [1]), ('{"n":2}\n{"n":3}\n', [2, 3]), ('{"n":2}\n{"n":4}\n', [2, 4])):
        lake.run("land", "raw", "-", "--source-name", "a.log", "--replace", input=text)
        assert numbers_in(lake, "gold") == [right]


def test_why_stays_exact_for_as_long_as_the_row_lives(lake: Lake) -> None:
    lake.sql(CHAIN + running_totals("gold") + INVOICES)
    land(lake, 2, 3)
    wrong = land(lake, 4)
    lake.sql("INSERT INTO invoices SELECT n FROM totals WHERE parity = 0")
    retract(lake, wrong)
    lake.sql(fix())
    for table in ("totals", "silver", "silver"):
        rebuild(lake, table)
        maintain(lake)
        assert values_behind(why_one(lake, "invoices")) == [2, 4]

    copy = Lake(lake.folder / "copy")
    lake.run("backup", copy.path)
    assert values_behind(why_one(copy, "invoices")) == [2, 4]
    lake.run("table", "delete", "invoices", "--immediate")
    maintain(lake)
    assert_no_segment_is_left_over(lake)


def test_an_old_generation_goes_with_its_tables_retention(lake: Lake) -> None:
    lake.sql(numbers_pipeline() + INVOICES)
    land(lake, 2)
    lake.sql("INSERT INTO invoices SELECT sum(n) FROM silver")
    rebuild(lake, "silver")
    lake.run("table", "retention", "set", "silver", "1ms")
    maintain(lake)
    assert_no_segment_is_left_over(lake)
    assert not why_one(lake, "invoices")["exact"]


def test_an_invoice_that_was_written_once_stays(lake: Lake) -> None:
    close = """INSERT INTO sent SELECT c.month, sum(n) FROM closes c, silver
               WHERE c.ingest_ms > :parent_version GROUP BY c.month ON CONFLICT DO NOTHING"""
    tables = "CREATE TABLE closes (month BIGINT); CREATE TABLE sent (month BIGINT PRIMARY KEY, n BIGINT);"
    lake.sql(numbers_pipeline() + tables + triggered("close", "closes", close))
    land(lake, 100)
    lake.sql("INSERT INTO closes VALUES (3)")
    land(lake, 7)
    rebuild(lake, "silver")
    assert numbers_in(lake, "sent") == [[100]]
