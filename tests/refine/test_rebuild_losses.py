"""A rebuild that would lose rows needs --force."""

import pytest

from harness import Lake
from pipelines import IN_WINDOW, copier, numbers_in, triggered
from rebuilding import (
    CHAIN,
    N,
    catalog_state,
    expire_all,
    fix,
    land,
    latest_version,
    maintain,
    rebuild,
    running_totals,
    second_feeder,
)

# Ways for a row to get into gold that a rebuild cannot repeat, with a word of the refusal.
STRAY_ROWS = {
    "by hand": ("INSERT INTO gold VALUES (99)", "by hand"),
    "dropped task": ("CREATE TASK once AS INSERT INTO gold VALUES (99); EXECUTE once; DROP TASK once", "dropped"),
    "window by hand": ("EXECUTE refine USING 0 AS parent_version, {version} AS current_version", "by hand"),
}


@pytest.mark.parametrize("way", STRAY_ROWS)
def test_rows_that_no_task_would_write_again_need_force(lake: Lake, way: str) -> None:
    statements, cause = STRAY_ROWS[way]
    lake.sql(CHAIN)
    land(lake, 1)
    lake.sql(statements.format(version=latest_version(lake)))
    lake.sql(fix())
    maintain(lake)
    before = catalog_state(lake)

    error = lake.run("rebuild", "silver", status=1).stderr
    assert all(word in error for word in ("gold would lose rows", cause, "--force")), error
    assert "warning: gold would lose rows" in lake.run("rebuild", "silver", "--dry-run").stderr
    assert catalog_state(lake) == before

    assert rebuild(lake, "silver", "--force")["gold", "rows"] == (2, 1)
    assert numbers_in(lake, "gold") == [[10]]
    assert lake.run("rebuild", "silver").stderr == ""


@pytest.mark.parametrize(("statement", "left"), [("UPDATE totals SET n = 0", [0]), ("DELETE FROM totals", [])])
def test_correction_by_hand_to_a_keyed_table_is_not_lost(lake: Lake, statement: str, left: list[int]) -> None:
    lake.sql(CHAIN + running_totals("gold"))
    land(lake, 1)
    lake.sql(statement)
    rebuild(lake, "silver")
    assert numbers_in(lake, "totals") == [left]


def test_expired_input_needs_force(lake: Lake) -> None:
    lake.sql(CHAIN + running_totals("gold"))
    land(lake, 2)
    expire_all(lake, "raw")
    land(lake, 4)
    lake.sql(fix())

    error = lake.run("rebuild", "silver", status=1).stderr
    assert all(word in error for word in ("silver would lose rows", "raw", "expired", "--since")), error
    assert rebuild(lake, "gold")["gold", "sum(n)"] == (6, 6)
    rebuild(lake, "silver", "--force")
    assert numbers_in(lake, "silver", "gold", "totals") == [[40]] * 3


def test_expired_input_of_a_second_feeder_needs_force(lake: Lake) -> None:
    lake.sql(CHAIN + second_feeder("gold"))
    land(lake, 7, table="other")
    expire_all(lake, "other")
    error = lake.run("rebuild", "silver", status=1).stderr
    assert all(word in error for word in ("gold would lose rows", "other", "expired")), error


def test_rows_that_a_task_without_a_window_added_run_by_run_are_not_lost(lake: Lake) -> None:
    lake.sql(CHAIN + "CREATE TABLE sums (n BIGINT);")
    lake.sql(triggered("total", "gold", "INSERT INTO sums SELECT sum(n) FROM gold"))
    land(lake, 1)
    land(lake, 2)
    rebuild(lake, "silver")
    assert numbers_in(lake, "sums") == [[1, 3]]


def test_history_of_a_keyed_table_is_not_lost(lake: Lake) -> None:
    lake.sql(
        CHAIN
        + running_totals("gold")
        + copier("record", "totals", "history").replace("FROM totals", "FROM totals ALL VERSIONS")
    )
    land(lake, 2)
    land(lake, 4)
    for table in ("history", "silver"):
        rebuild(lake, table)
        assert numbers_in(lake, "history") == [[2, 6]]


def test_task_that_nobody_ran_is_not_replayed(lake: Lake) -> None:
    lake.sql(CHAIN + running_totals("gold") + "CREATE TASK wipe AS DELETE FROM totals")
    land(lake, 2)
    assert rebuild(lake, "silver")["totals", "rows"] == (1, 1)


def test_task_that_took_over_from_now_does_not_repeat_earlier_rows(lake: Lake) -> None:
    lake.sql(CHAIN)
    land(lake, 1)
    lake.sql(f"""ALTER TRIGGER on_load SUSPEND;
                 CREATE TASK successor AS INSERT INTO silver SELECT -{N} FROM raw WHERE {IN_WINDOW};
                 CREATE TRIGGER on_successor ON raw EXECUTE successor FROM NOW""")
    land(lake, 2)
    rebuild(lake, "silver")
    assert numbers_in(lake, "gold") == [[-2, 1]]


def test_table_whose_segments_are_lost_is_repaired(lake: Lake) -> None:
    lake.sql(CHAIN)
    land(lake, 1)
    (lake.path / lake.value("SELECT object_key FROM system.segments WHERE table_name = 'silver'")).unlink()
    lake.run("check", status=1)
    rebuild(lake, "silver")
    lake.run("check")
    assert numbers_in(lake, "silver", "gold") == [[1]] * 2
