"""Tasks side by side, ways to end a run, and statements that wait for what is upstream."""

import pytest

from harness import Background, Lake, wait_until
from pipelines import copier, numbers_in, numbers_pipeline, status_of, triggered
from rebuilding import land, maintain, report_of
from serving import NEVER_PUBLISH, Serve

W = "ingest_ms > :parent_version"
ENDLESS = f"INSERT INTO slow SELECT sum(hash(n, range) % 7) FROM a, range(1000000000000) WHERE {W}"


def endless(options=""):
    tables = "CREATE TABLE a (n BIGINT); CREATE TABLE b (n BIGINT); CREATE TABLE slow (n DOUBLE);"
    return tables + triggered("runaway", "a", ENDLESS, options) + copier("copy", "b", "quick")


def running_tid(lake):
    state, tid = status_of(lake, "runaway", "state", "tid")
    return state == "running" and tid


@pytest.mark.parametrize("end", ["cancel", "drop", "stop"])
def test_a_runaway_holds_up_no_other_task_and_can_be_ended(lake: Lake, serve: Serve, end: str) -> None:
    lake.sql(endless())
    server = serve()
    lake.sql("INSERT INTO a VALUES (1)", "--tasks", "none")
    tid = wait_until(lambda: running_tid(lake))
    assert f"ingot cancel {tid}" in lake.run("status").text
    lake.sql("INSERT INTO b VALUES (2)", "--tasks", "none")
    server.wait_for_value("SELECT count(*) FROM quick", 1)

    {"cancel": lambda: lake.run("cancel", tid), "drop": lambda: lake.sql("DROP TASK runaway"), "stop": server.stop}[
        end
    ]()
    run = f"SELECT status FROM system.service_tracker WHERE tid = '{tid}'"
    assert wait_until(lambda: {lake.value(run)} - {"running"}) == {"failed" if end == "cancel" else "abandoned"}
    assert "already ended" in lake.run("cancel", tid, status=1).stderr


def test_maintain_runs_tasks_side_by_side(lake: Lake) -> None:
    lake.sql(endless() + "INSERT INTO a VALUES (1); INSERT INTO b VALUES (2)", "--tasks", "none")
    command = Background(lake, "maintain")
    command.wait_for(lambda: numbers_in(lake, "quick") == [[2]])
    lake.run("cancel", command.wait_for(lambda: running_tid(lake)))
    command.wait(status=1)
    assert "task runaway failed: its run was cancelled" in command.stderr


def test_a_run_ends_at_its_time_limit(lake: Lake) -> None:
    lake.sql(endless("WITH (timeout = '100ms')"))
    assert "it ran for 100ms, which is its limit" in lake.fails("INSERT INTO a VALUES (1)")
    assert "timeout = '100ms'" in lake.sql("SHOW CREATE TASK runaway").text


def test_a_backlog_with_too_many_rejects_is_taken_in_parts(lake: Lake) -> None:
    lake.sql("CREATE TABLE texts (t VARCHAR); CREATE TABLE nums (n BIGINT);")
    lake.sql(triggered("load", "texts", f"INSERT INTO nums SELECT t FROM texts WHERE {W}"))
    lake.sql("INSERT INTO texts SELECT if(range = 0, '1', 'x') FROM range(50002);" * 2)
    assert (numbers_in(lake, "nums"), status_of(lake, "load", "rejects", "failures")) == ([[1, 1]], (100002, 0))


def test_a_poisonous_line_is_retracted_from_a_stream(lake: Lake, serve: Serve) -> None:
    add = f"INSERT INTO totals SELECT sum(CAST(entry AS BIGINT)) FROM raw WHERE {W}"
    lake.sql(
        "CREATE BRONZE TABLE raw; CREATE TABLE totals (n INTEGER);"
        + triggered("add", "raw", add, "WITH (on_error = 'fail')")
    )
    server = serve("--roles", "ingest")
    for lines in (["1"], ["99999999999", "2"], ["88888888888"], ["3"]):
        server.send_lines("raw", lines)
        lake.run("maintain", status=None)
    assert status_of(lake, "add", "state") == ("failing",)

    where = ("retract", "raw", "--where", "length(entry) > 5", "--format", "json")
    assert report_of(lake.run(*where))["raw", "rows"] == (5, 3)
    assert (numbers_in(lake, "totals"), status_of(lake, "add", "state")) == ([[1, 2, 3]], ("ok",))
    maintain(lake)
    assert lake.rows("SELECT entry FROM raw ORDER BY 1") == [("1",), ("2",), ("3",)]
    assert "no row of raw matches" in lake.run(*where, status=1).stderr


def test_lines_of_a_file_are_retracted_and_brought_back_and_the_file_restores(lake: Lake) -> None:
    lake.sql(numbers_pipeline())
    path = land(lake, 1, 2, 3)
    lake.run("retract", "raw", "--where", "entry->>'n' <> '2' -- all but one")
    assert numbers_in(lake, "silver") == [[2]]
    assert lake.run("restore", "raw", path).stdout == path.read_bytes()
    lake.run("retract", "raw", "--where", "line < 3", "--undo")
    assert numbers_in(lake, "silver") == [[1, 2]]
    assert "not a bronze or telemetry table" in lake.run("retract", "silver", "--where", "n = 1", status=1).stderr
    assert "either a SOURCE or --where" in lake.run("retract", "raw", status=2).stderr


CLOSE = "INSERT INTO invoices SELECT sum(n) FROM gold"


@pytest.mark.parametrize("statement", [CLOSE, f"CREATE TASK close AS {CLOSE}; EXECUTE close"])
def test_a_statement_waits_for_what_was_acknowledged_upstream(lake: Lake, serve: Serve, statement: str) -> None:
    lake.sql(numbers_pipeline() + copier("refine", "silver", "gold") + "CREATE TABLE invoices (n BIGINT)")
    land(lake, 10, tasks="none")
    serve(*NEVER_PUBLISH).send_lines("raw", [{"n": 100}])
    lake.sql(statement)
    assert numbers_in(lake, "invoices") == [[110]]


def test_a_statement_names_the_task_that_stays_behind(lake: Lake) -> None:
    lake.sql(numbers_pipeline() + copier("refine", "silver", "gold") + "CREATE TABLE invoices (n BIGINT)")
    lake.sql("ALTER TRIGGER on_load SUSPEND")
    land(lake, 10)
    assert "task load is behind, as its trigger on_load is suspended" in lake.fails(CLOSE)
    assert numbers_in(lake, "invoices") == [[]]


def test_rows_do_not_expire_while_their_task_has_no_trigger(lake: Lake) -> None:
    lake.sql(numbers_pipeline() + "DROP TRIGGER on_load")
    land(lake, 1)
    lake.run("table", "retention", "set", "raw", "1ms")
    maintain(lake)
    lake.sql("CREATE TRIGGER on_load ON raw EXECUTE load")
    assert numbers_in(lake, "silver") == [[1]]


def test_closed_rejects_go_with_their_input_and_open_ones_stay(lake: Lake) -> None:
    lake.sql(numbers_pipeline())
    land(lake, "dismissed")
    lake.run("rejects", "dismiss", "load")
    land(lake, "open")
    lake.run("table", "retention", "set", "raw", "1ms")
    maintain(lake)
    assert lake.rows("SELECT count(*) FROM system.closed_rejects UNION ALL SELECT count(*) FROM system.rejects") == [
        (0,),
        (1,),
    ]
