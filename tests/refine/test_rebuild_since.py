"""With --since, a rebuild keeps the older rows and replays the rest."""

import pytest

from harness import Lake, ingot
from pipelines import IN_WINDOW, answers, numbers_in, triggered
from rebuilding import (
    CHAIN,
    N,
    assert_no_segment_is_left_over,
    expire_all,
    fix,
    land,
    latest_version,
    maintain,
    moment,
    rebuild,
    running_totals,
    second_feeder,
)
from serving import Serve


def test_since_keeps_rows_whose_input_has_expired_time_after_time(lake: Lake) -> None:
    lake.sql(CHAIN + running_totals("gold"))
    land(lake, 2)
    since = moment(lake)
    expire_all(lake, "raw")
    land(lake, 4)
    for factor in (10, 100):
        lake.sql(fix(f"{N} * {factor}"))
        rebuild(lake, "silver", "--since", since)
        assert numbers_in(lake, "gold", "totals") == [[2, 4 * factor], [2 + 4 * factor]]
        maintain(lake)


@pytest.mark.parametrize("merged", [False, True])
def test_since_replays_only_what_came_later(lake: Lake, merged: bool) -> None:
    lake.sql(CHAIN + second_feeder("gold") + running_totals("gold"))
    land(lake, 2)
    land(lake, 1, table="other")
    since, version = moment(lake), latest_version(lake)
    land(lake, 4)
    land(lake, 3, table="other")
    if merged:
        maintain(lake)
    lake.sql(fix())
    assert rebuild(lake, "silver", "--since", since)["silver", "sum(n)"] == (6, 42)
    land(lake, 6)
    maintain(lake)
    assert numbers_in(lake, "silver", "gold", "totals") == [[2, 40, 60], [1, 2, 3, 40, 60], [4, 102]]
    assert_no_segment_is_left_over(lake)

    kept = lake.sql(f"SELECT n FROM totals VERSION AS OF {version} ORDER BY n", "--format", "json")
    assert (kept.json(), kept.stderr) == ([{"n": 1}, {"n": 2}], "")


@pytest.mark.parametrize(("lagging", "expected"), [("on_load", [10, 20]), ("on_refine", [1, 20])])
def test_since_replays_older_rows_that_a_task_read_only_later(lake: Lake, lagging: str, expected: list[int]) -> None:
    lake.sql(CHAIN + f"ALTER TRIGGER {lagging} SUSPEND")
    land(lake, 1)
    since = moment(lake)
    land(lake, 2)
    lake.sql(f"ALTER TRIGGER {lagging} RESUME")
    maintain(lake)
    lake.sql(fix())
    for _ in range(2):
        rebuild(lake, "silver", "--since", since)
        assert numbers_in(lake, "silver", "gold") == [expected] * 2


def test_since_keeps_older_rows_written_by_hand_and_guards_newer_ones(lake: Lake) -> None:
    lake.sql(CHAIN + "INSERT INTO silver VALUES (99)")
    since = moment(lake)
    land(lake, 1)
    lake.sql(fix())
    rebuild(lake, "silver", "--since", since)
    assert numbers_in(lake, "silver", "gold") == [[10, 99]] * 2
    assert "by hand" in lake.run("rebuild", "silver", status=1).stderr

    lake.sql("INSERT INTO silver VALUES (98)")
    assert "by hand" in lake.run("rebuild", "silver", "--since", since, status=1).stderr


def test_since_keeps_older_rejects_and_finds_newer_ones_anew(lake: Lake) -> None:
    lake.sql(CHAIN)
    old = land(lake, "$1")
    since = moment(lake)
    new = land(lake, "$2", "many")
    lake.sql(fix("CAST(ltrim(entry->>'n', '$') AS BIGINT)"))
    assert rebuild(lake, "silver", "--since", since)["silver", "rejects"] == (3, 2)
    assert lake.rows("SELECT source, line FROM system.rejects ORDER BY ALL") == [(str(old), 1), (str(new), 2)]
    lake.run("rejects", "retry", "load")
    assert numbers_in(lake, "gold") == [[1, 2]]


def test_since_inside_an_earlier_rebuild_leaves_what_came_before_as_it_was(lake: Lake) -> None:
    lake.sql(CHAIN)
    moments = []
    for n in (1, 2, 3):
        land(lake, n)
        moments.append(moment(lake))
    lake.sql(fix())
    rebuild(lake, "silver", "--since", moments[0])
    lake.sql(fix(f"{N} * 100"))
    rebuild(lake, "silver", "--since", moments[1])
    assert numbers_in(lake, "silver", "gold") == [[1, 20, 300]] * 2


def test_since_after_an_earlier_rebuild_keeps_what_that_derived(lake: Lake) -> None:
    lake.sql(CHAIN)
    land(lake, 1)
    lake.sql(fix())
    rebuild(lake, "silver")
    since = moment(lake)
    land(lake, 2)
    maintain(lake)
    lake.sql(fix(f"{N} * 100"))
    rebuild(lake, "silver", "--since", since)
    assert numbers_in(lake, "silver", "gold") == [[10, 200]] * 2


def test_since_with_nothing_after_it_changes_no_row(lake: Lake) -> None:
    lake.sql(CHAIN + "CREATE TABLE sums (n BIGINT);")
    lake.sql(triggered("total", "gold", "INSERT INTO sums SELECT sum(n) FROM gold HAVING count(*) > 0"))
    land(lake, 1)
    lake.sql(fix())
    tables = ("FROM silver", "FROM gold", "FROM sums")
    before = answers(lake, *tables)
    rebuild(lake, "silver", "--since", moment(lake))
    assert answers(lake, *tables) == before


def test_since_does_not_go_back_before_a_trigger_created_from_now(lake: Lake) -> None:
    lake.sql(CHAIN)
    land(lake, 1)
    lake.sql(f"""CREATE TABLE late (n BIGINT);
                 CREATE TASK copy AS INSERT INTO late SELECT n FROM silver WHERE {IN_WINDOW};
                 CREATE TRIGGER on_copy ON silver EXECUTE copy FROM NOW""")
    since = moment(lake)
    land(lake, 2)
    lake.sql(fix())
    rebuild(lake, "silver", "--since", since)
    assert numbers_in(lake, "late") == [[20]]


def test_since_and_force_go_through_a_server(lake: Lake, serve: Serve) -> None:
    lake.sql(CHAIN)
    land(lake, 1)
    since = moment(lake)
    land(lake, 2)
    lake.sql("INSERT INTO gold VALUES (99);" + fix())
    command = ("--server", serve().url, "rebuild", "silver", "--since", since)
    assert "by hand" in ingot(*command, cwd=lake.folder, status=1).stderr
    ingot(*command, "--force", cwd=lake.folder)
    assert numbers_in(lake, "gold") == [[1, 20]]
