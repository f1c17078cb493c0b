"""What a rebuild replaces and replays, for each shape of pipeline."""

import pytest

from harness import Lake, wait_until
from pipelines import IN_WINDOW, answers, copier, numbers_in, numbers_pipeline, triggered
from rebuilding import CHAIN, N, fix, land, maintain, rebuild, running_totals, second_feeder


@pytest.mark.parametrize("root", ["raw", "silver"])
def test_chain_is_derived_again_and_goes_on_from_there(lake: Lake, root: str) -> None:
    lake.sql(CHAIN)
    land(lake, 1, 2)
    land(lake, 3)
    lake.sql(fix())
    rebuild(lake, root)
    assert numbers_in(lake, "silver", "gold") == [[10, 20, 30]] * 2

    land(lake, 4)
    assert numbers_in(lake, "silver", "gold") == [[10, 20, 30, 40]] * 2
    lake.run("status", "--check")
    lake.run("check")


def test_fan_out_is_replaced_below_the_table_and_not_above_or_beside_it(lake: Lake) -> None:
    lake.sql(CHAIN + copier("a", "gold", "first") + copier("b", "gold", "second", "-n") + copier("c", "silver", "side"))
    land(lake, 1, 2)
    untouched = ("SELECT * FROM raw", "SELECT * FROM silver", "SELECT * FROM side")
    before = answers(lake, *untouched)
    lake.sql(fix() + f"CREATE OR REPLACE TASK refine AS INSERT INTO gold SELECT n + 5 FROM silver WHERE {IN_WINDOW}")
    assert {table for table, _ in rebuild(lake, "gold")} == {"gold", "first", "second"}
    assert numbers_in(lake, "gold", "first", "second") == [[6, 7], [6, 7], [-7, -6]]
    assert answers(lake, *untouched) == before


@pytest.mark.parametrize(("target", "silver"), [("gold", [10, 20]), ("silver", [7, 8, 10, 20])])
def test_second_feeder_keeps_its_rows_once(lake: Lake, target: str, silver: list[int]) -> None:
    lake.sql(CHAIN + second_feeder(target))
    land(lake, 1)
    land(lake, 7, table="other")
    lake.sql(fix())
    rebuild(lake, "raw")
    land(lake, 2)
    land(lake, 8, table="other")
    assert numbers_in(lake, "silver", "gold") == [silver, [7, 8, 10, 20]]


def test_diamond_is_replayed_upstream_first_whatever_the_order_of_definition(lake: Lake) -> None:
    lake.sql(numbers_pipeline() + copier("direct", "silver", "gold") + copier("detour", "silver", "middle", "-n"))
    lake.sql(triggered("onward", "middle", f"INSERT INTO gold SELECT n FROM middle WHERE {IN_WINDOW}"))
    land(lake, 1)
    lake.sql(fix())
    rebuild(lake, "silver")
    land(lake, 2)
    assert numbers_in(lake, "gold") == [[-20, -10, 10, 20]]


@pytest.mark.parametrize("looked_up", ["silver", "v_silver"])
def test_table_that_only_joins_the_replaced_one_is_replaced_too(lake: Lake, looked_up: str) -> None:
    join = f"INSERT INTO products SELECT {N} * s.n FROM other, (SELECT n FROM {looked_up}) AS s WHERE {IN_WINDOW}"
    lake.sql(numbers_pipeline() + "CREATE BRONZE TABLE other; CREATE TABLE products (n BIGINT);")
    lake.sql(triggered("multiply", "other", join))
    land(lake, 2)
    land(lake, 3, 4, table="other")
    lake.sql(fix())
    rebuild(lake, "silver")
    assert numbers_in(lake, "products") == [[60, 80]]


def test_join_reads_the_present_rows_of_a_table_kept_by_hand_only_if_asked(lake: Lake) -> None:
    lake.sql(CHAIN + "CREATE TABLE rates (id INT PRIMARY KEY, rate BIGINT); INSERT INTO rates VALUES (1, 2)")
    lake.sql(fix(f"{N} * (SELECT rate FROM rates)"))
    land(lake, 1, 2)
    lake.sql("UPDATE rates SET rate = 3")
    assert {table for table, _ in rebuild(lake, "rates")} == {"silver", "gold"}
    assert numbers_in(lake, "gold") == [[2, 4]]
    rebuild(lake, "rates", "--lookups", "now")
    assert answers(lake, "SELECT rate FROM rates", "SELECT n FROM gold ORDER BY n") == [[3], [3, 6]]


def test_running_totals_start_again_from_nothing(lake: Lake) -> None:
    lake.sql(numbers_pipeline() + running_totals("silver"))
    land(lake, 1, 2)
    land(lake, 3, 4)
    lake.sql(fix(where=f"{N} % 2 = 1", value=N))
    rebuild(lake, "silver")
    assert lake.rows("SELECT parity, n FROM totals") == [(1, 4)]
    land(lake, 5)
    assert lake.rows("SELECT parity, n FROM totals") == [(1, 9)]


def test_task_without_a_window_runs_once_and_is_not_due_afterwards(lake: Lake) -> None:
    lake.sql(numbers_pipeline() + "CREATE TABLE sums (n BIGINT);")
    lake.sql(triggered("total", "silver", "INSERT INTO sums SELECT sum(n) FROM silver HAVING count(*) > 0"))
    lake.sql(copier("below", "sums", "gold"))
    land(lake, 1, 2)
    lake.sql(fix())
    rebuild(lake, "silver")
    maintain(lake)
    assert numbers_in(lake, "sums", "gold") == [[30]] * 2
    land(lake, 3)
    assert numbers_in(lake, "sums", "gold") == [[30, 60]] * 2


def test_scheduled_task_with_a_window_is_replayed_and_goes_on(lake: Lake) -> None:
    lake.sql(f"""{numbers_pipeline()} CREATE TABLE gold (n BIGINT);
                 CREATE TASK refine AS INSERT INTO gold SELECT n FROM silver WHERE {IN_WINDOW};
                 CREATE TRIGGER clock ON SCHEDULE '* * * * * *' OVER silver EXECUTE refine""")
    land(lake, 1)
    lake.sql("EXECUTE refine;" + fix())
    rebuild(lake, "silver")
    assert numbers_in(lake, "gold") == [[10]]

    land(lake, 2)
    wait_until(lambda: lake.run("maintain") and numbers_in(lake, "gold") != [[10]])
    assert numbers_in(lake, "gold") == [[10, 20]]


def test_added_column_is_filled(lake: Lake) -> None:
    lake.sql(CHAIN)
    land(lake, 1, 2)
    lake.sql("ALTER TABLE silver ADD COLUMN label VARCHAR;" + fix(f"{N}, 'no. ' || (entry->>'n')"))
    land(lake, 3)
    assert rebuild(lake, "silver")["silver", "count(label)"] == (1, 3)
    assert lake.rows("SELECT n, label FROM v_silver ORDER BY n") == [(1, "no. 1"), (2, "no. 2"), (3, "no. 3")]


def test_rows_keep_their_origin(lake: Lake) -> None:
    lake.sql(CHAIN)
    land(lake, 1, 2)
    land(lake, 3)
    origins = lake.rows("SELECT tid, origin_row FROM gold ORDER BY n")
    lake.sql(fix())
    rebuild(lake, "silver")
    assert lake.rows("SELECT tid, origin_row FROM gold ORDER BY n") == origins


def test_backlog_is_read_once(lake: Lake) -> None:
    lake.sql(CHAIN)
    land(lake, 1)
    land(lake, 2, tasks="none")
    rebuild(lake, "silver")
    maintain(lake)
    assert numbers_in(lake, "silver", "gold") == [[1, 2]] * 2


@pytest.mark.parametrize("trigger", ["on_load", "on_refine"])
def test_suspended_trigger_stays_so_and_catches_up_once(lake: Lake, trigger: str) -> None:
    lake.sql(CHAIN)
    land(lake, 1)
    lake.sql(f"ALTER TRIGGER {trigger} SUSPEND;" + fix())
    land(lake, 2)
    rebuild(lake, "silver")
    assert lake.rows("SELECT trigger_name FROM system.triggers WHERE suspended") == [(trigger,)]
    lake.sql(f"ALTER TRIGGER {trigger} RESUME")
    assert numbers_in(lake, "silver", "gold") == [[10, 20]] * 2


def test_task_created_after_a_rebuild_reads_the_new_rows_once(lake: Lake) -> None:
    lake.sql(numbers_pipeline())
    land(lake, 1)
    lake.sql(fix())
    rebuild(lake, "silver")
    land(lake, 2)
    lake.sql(copier("refine", "silver", "gold"))
    assert numbers_in(lake, "gold") == [[10, 20]]


def test_table_can_be_rebuilt_to_no_rows_and_back(lake: Lake) -> None:
    lake.sql(CHAIN)
    land(lake, 1)
    lake.sql(fix(where="false"))
    assert rebuild(lake, "silver")["gold", "rows"] == (1, 0)
    maintain(lake)
    lake.sql(fix())
    assert rebuild(lake, "silver")["gold", "rows"] == (0, 1)
    assert numbers_in(lake, "silver", "gold") == [[10]] * 2
