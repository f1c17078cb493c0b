"""Retention removes old rows, and no row that is fresh, unread or the latest of its key."""

from datetime import UTC, datetime, timedelta
from typing import Any

import pytest

from faults.clock import Clock
from harness import Lake
from log_files import append, entries
from pipelines import answers, copier, numbers_file, numbers_in, numbers_pipeline, status_of
from upkeep import assert_tidy, maintain, runs_of, segments_of

EVENTS = "CREATE TABLE t (n BIGINT, seen TIMESTAMP);"
KEYED = "CREATE TABLE t (id INT PRIMARY KEY, n BIGINT, seen TIMESTAMP);"
HISTORY = "SELECT id, n, deleted FROM t ALL VERSIONS ORDER BY id, ingest_ms"
OLD, NOW = "'2001-01-01'", "now()"


def insert(*rows: tuple[int, str]) -> str:
    return "".join(f"INSERT INTO t VALUES ({n}, {seen});" for n, seen in rows)


def retain(lake: Lake, table: str, duration: str = "30d", *flags: str) -> dict[str, Any]:
    (row,) = lake.run("table", "retention", "set", table, duration, "--format", "json", *flags).json()
    return row


def test_nothing_expires_by_default_after_a_dry_run_or_once_retention_is_cleared(lake: Lake) -> None:
    lake.sql(EVENTS + insert((1, OLD)))
    maintain(lake)
    assert "1 row would go" in lake.run("table", "retention", "set", "t", "30d", "--dry-run").text
    maintain(lake)
    assert "1 row will go" in lake.run("table", "retention", "set", "t", "30d").text
    lake.run("table", "retention", "clear", "t")
    maintain(lake)

    assert numbers_in(lake, "t") == [[1]]


def test_old_segments_go_without_a_new_version_or_a_run_of_any_task(lake: Lake) -> None:
    lake.sql(EVENTS + copier("relay", "t", "below") + insert((1, OLD), (2, "now() - INTERVAL 31 DAY")))
    lake.sql(insert((3, "now() - INTERVAL 29 DAY")))
    untouched = "FROM system.commits ORDER BY version", "FROM system.triggers", "SELECT version FROM system.tables"
    before = answers(lake, *untouched)

    assert retain(lake, "t")["expiring_rows"] == 2
    assert "t: 2 rows expired" in maintain(lake).stderr

    assert numbers_in(lake, "t", "below") == [[3], [1, 2, 3]]
    assert answers(lake, *untouched) == before
    assert status_of(lake, "t", "rows") == (1,)
    assert [(run["status"], run["rows_in"]) for run in runs_of(lake, "expire")] == [("succeeded", 2)]
    assert_tidy(lake)


@pytest.mark.parametrize("merged_first", [False, True])
@pytest.mark.parametrize("kept", [NOW, "'9999-12-31'", "'infinity'"])
def test_a_fresh_or_far_future_row_stays_and_does_not_pin_the_old_rows_of_its_segment(
    lake: Lake, kept: str, merged_first: bool
) -> None:
    old_rows = f"SELECT i, TIMESTAMP {OLD} + to_days(i) FROM range(1, 1001) AS r(i)"
    lake.sql(f"{EVENTS} INSERT INTO t {old_rows} UNION ALL SELECT 0, CAST({kept} AS TIMESTAMP)")
    if merged_first:
        maintain(lake)

    assert retain(lake, "t")["expiring_rows"] == 1000
    maintain(lake)

    assert numbers_in(lake, "t") == [[0]]
    assert_tidy(lake)


def test_a_narrow_segment_waits_for_its_last_row(lake: Lake, clock: Clock) -> None:
    lake.sql(EVENTS + "INSERT INTO t VALUES (1, now() - INTERVAL 31 DAY), (2, now() - INTERVAL 29 DAY)")
    maintain(lake)

    assert retain(lake, "t")["expiring_rows"] == 0
    maintain(lake)
    assert numbers_in(lake, "t") == [[1, 2]]

    maintain(lake, clock.ahead(days=2))
    assert numbers_in(lake, "t") == [[]]


@pytest.mark.parametrize("together", [False, True], ids=["in its own segment", "beside an old row"])
def test_a_row_without_a_time_goes_by_when_it_was_written(lake: Lake, clock: Clock, together: bool) -> None:
    rows = f"INSERT INTO t VALUES (1, {OLD}), (2, NULL)" if together else insert((1, OLD), (2, "NULL"))
    lake.sql(EVENTS + rows)
    retain(lake, "t")

    maintain(lake, clock.ahead(days=29))
    assert numbers_in(lake, "t") == [[2]]

    maintain(lake, clock.ahead(days=31))
    assert numbers_in(lake, "t") == [[]]


@pytest.mark.parametrize("column_type", ["DATE", "TIMESTAMPTZ"])
def test_the_named_time_column_counts_whatever_its_type(lake: Lake, column_type: str) -> None:
    times = {1: "'1960-01-01'", 2: "now() - INTERVAL 33 DAY", 3: "now() - INTERVAL 28 DAY", 4: "'infinity'"}
    rows = ", ".join(f"({n}, {OLD}, CAST({time} AS {column_type}))" for n, time in times.items())
    lake.sql(f"""CREATE TABLE t (n INT, other TIMESTAMP, seen {column_type}) WITH (time_column = seen);
                 INSERT INTO t VALUES {rows}""")

    assert retain(lake, "t")["expiring_rows"] == 2
    maintain(lake)

    assert numbers_in(lake, "t") == [[3, 4]]


def test_a_date_lasts_until_its_whole_day_is_past_the_cutoff(lake: Lake, clock: Clock) -> None:
    lake.sql("CREATE TABLE t (n INT, day DATE) WITH (time_column = day);" + insert((1, "'2099-03-01'")))
    retain(lake, "t", "1h")
    midnight = datetime(2099, 3, 2, tzinfo=UTC)

    maintain(lake, clock.at(midnight))
    assert numbers_in(lake, "t") == [[1]]

    maintain(lake, clock.at(midnight + timedelta(hours=2)))
    assert numbers_in(lake, "t") == [[]]


def test_rows_are_held_back_until_every_task_has_read_them(lake: Lake) -> None:
    lake.sql(EVENTS + copier("quick", "t", "early") + copier("slow", "t", "late") + insert((1, OLD)))
    lake.sql("ALTER TRIGGER on_slow SUSPEND")
    lake.sql(insert((2, OLD), (3, OLD)))

    plan = retain(lake, "t")
    maintain(lake)

    assert (plan["expiring_rows"], plan["held_rows"]) == (1, 2)
    assert numbers_in(lake, "t") == [[2, 3]]
    assert "retention of t holds back 2 rows that task slow has yet to read" in lake.run("status").text
    assert status_of(lake, "t", "held_rows") == (2,)

    lake.sql("ALTER TRIGGER on_slow RESUME")
    maintain(lake)
    assert numbers_in(lake, "t", "early", "late") == [[], [1, 2, 3], [1, 2, 3]]
    assert "holds back" not in lake.run("status").text


def test_a_failing_task_holds_its_rows_back_until_it_is_dropped(lake: Lake, clock: Clock) -> None:
    lake.sql(numbers_pipeline("WITH (on_error = 'fail')"))
    lake.land("raw", numbers_file(lake, "a.log", "bad"), status=1)
    retain(lake, "raw")

    lake.run("maintain", env=clock.ahead(days=31), status=1)
    assert len(entries(lake, "raw")) == 1

    lake.sql("DROP TASK load")
    maintain(lake, clock.ahead(days=31))
    assert entries(lake, "raw") == []


@pytest.mark.parametrize("merged_first", [False, True])
def test_a_keyed_table_loses_only_its_history(lake: Lake, merged_first: bool) -> None:
    lake.sql(f"""{KEYED} INSERT INTO t SELECT i, 0, {OLD} FROM range(1, 5) AS r(i);
                 UPDATE t SET n = 1 WHERE id IN (2, 3); DELETE FROM t WHERE id IN (3, 4);
                 INSERT INTO t VALUES (4, 2, {OLD})""")
    if merged_first:
        maintain(lake)

    retain(lake, "t")
    maintain(lake)

    assert lake.rows(HISTORY) == [(1, 0, False), (2, 1, False), (4, 2, False)]
    assert_tidy(lake)
    lake.sql(f"INSERT INTO t VALUES (3, 3, {OLD})")
    assert "already exists" in lake.fails(f"INSERT INTO t VALUES (1, 3, {OLD})")


def test_a_keyed_table_that_was_never_updated_loses_nothing(lake: Lake) -> None:
    lake.sql(f"{KEYED} INSERT INTO t VALUES (1, 1, {OLD})")

    assert retain(lake, "t")["expiring_rows"] == 0
    maintain(lake)

    assert numbers_in(lake, "t") == [[1]]


def test_an_old_tombstone_stays_while_it_hides_a_version_that_is_not_old(lake: Lake) -> None:
    lake.sql(f"{KEYED} INSERT INTO t VALUES (1, 0, {NOW}); UPDATE t SET n = 1, seen = {OLD}; DELETE FROM t")
    retain(lake, "t")
    maintain(lake)

    assert lake.rows(HISTORY) == [(1, 0, False), (1, 1, True)]
    assert numbers_in(lake, "t") == [[]]


def test_a_task_still_reads_the_version_of_a_key_that_was_current_in_its_window(lake: Lake) -> None:
    relay = copier("relay", "t", "below").replace("FROM t", "FROM t ALL VERSIONS")
    lake.sql(KEYED + relay + f"INSERT INTO t VALUES (1, 0, {OLD})")
    lake.sql("ALTER TRIGGER on_relay SUSPEND; UPDATE t SET n = 1")
    retain(lake, "t")
    maintain(lake)
    assert lake.rows(HISTORY) == [(1, 0, False), (1, 1, False)]

    lake.sql("ALTER TRIGGER on_relay RESUME")
    maintain(lake)
    assert lake.rows(HISTORY) == [(1, 1, False)]
    assert numbers_in(lake, "below") == [[0, 1]]


def test_a_file_with_an_expired_part_is_neither_restored_nor_landed_again(lake: Lake, clock: Clock) -> None:
    gone, grown = lake.write("gone.log", "old\n"), lake.write("grown.log", "first\n")
    lake.land("app", gone, grown)
    append(grown, b"second\n")
    fresh = lake.write("fresh.log", "fresh\n")
    lake.run("land", "app", grown, fresh, env=clock.ahead(days=20))
    retain(lake, "app")
    maintain(lake, clock.ahead(days=31))

    for path in (gone, grown):
        refused = lake.run("restore", "app", path, status=1)
        assert (refused.stdout, "expired" in refused.stderr) == (b"", True)
    assert lake.run("restore", "app", fresh).text == "fresh\n"
    assert "nothing landed" in lake.land("app", gone, grown, fresh).text
    assert sorted(entries(lake)) == ["fresh", "second"]


def test_an_old_version_that_lost_rows_says_that_it_is_incomplete(lake: Lake) -> None:
    lake.sql(EVENTS + insert((1, NOW), (2, OLD), (3, NOW)))
    first, second, _ = lake.query("FROM system.commits ORDER BY version")
    retain(lake, "t")
    maintain(lake)

    for moment in (f"VERSION AS OF {second['version']}", f"TIMESTAMP AS OF '{second['committed']}'"):
        done = lake.sql(f"SELECT n FROM t {moment}", "--format", "json")
        assert done.json() == [{"n": 1}]
        assert done.stderr.startswith("warning:")
        assert "incomplete" in done.stderr
    assert lake.sql(f"FROM t; FROM t VERSION AS OF {first['version']}").stderr == ""


def test_a_table_that_expired_whole_takes_new_rows(lake: Lake, clock: Clock) -> None:
    lake.sql(numbers_pipeline())
    lake.land("raw", numbers_file(lake, "a.log", 1, "bad"))
    retain(lake, "raw")
    maintain(lake, clock.ahead(days=31))
    assert segments_of(lake, "raw") == []

    lake.run("land", "raw", numbers_file(lake, "b.log", 2), env=clock.ahead(days=31))
    lake.sql("""CREATE OR REPLACE TASK load AS INSERT INTO silver
                SELECT length(entry->>'n') FROM raw WHERE ingest_ms > :parent_version""")
    lake.run("rejects", "retry", "load")

    assert numbers_in(lake, "silver") == [[1, 2, 3]]


def test_it_does_not_guess_among_several_timestamps(lake: Lake) -> None:
    lake.sql("CREATE TABLE t (n BIGINT, born TIMESTAMP, seen TIMESTAMP)")
    lake.sql(f"INSERT INTO t VALUES (1, {OLD}, {NOW}); INSERT INTO t VALUES (2, {NOW}, {OLD})")
    assert "(born, seen)" in lake.run("table", "retention", "set", "t", "30d", status=1).stderr
    maintain(lake)
    assert numbers_in(lake, "t") == [[1, 2]]

    retain(lake, "t", "30d", "--by", "seen")
    maintain(lake)
    assert numbers_in(lake, "t") == [[1]]


def test_a_timestamp_that_is_added_later_changes_nothing(lake: Lake) -> None:
    lake.sql(EVENTS + insert((1, OLD)))
    retain(lake, "t")
    lake.sql(f"ALTER TABLE t ADD COLUMN born TIMESTAMP; INSERT INTO t VALUES (2, {NOW}, {OLD})")
    maintain(lake)
    assert numbers_in(lake, "t") == [[2]]
    lake.run("status", "--check")


@pytest.mark.parametrize("duration", ["100h", "1095d", "90m"])
def test_a_retention_is_told_as_it_was_set(lake: Lake, duration: str) -> None:
    lake.sql("CREATE BRONZE TABLE kept")
    assert f"keeps rows for {duration}:" in lake.run("table", "retention", "set", "kept", duration).text
