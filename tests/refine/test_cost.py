"""`cost` prices each run by `system.rates`, and every way of dividing the total adds up to it."""

import csv
import io

import pytest

from faults.clock import Clock
from harness import Lake
from pipelines import copier, numbers_file
from provenance import Json, ask, finish, run_of, start_job, tids_of
from rebuilding import CHAIN, fix, land, maintain, rebuild, running_totals, second_feeder
from serving import Serve, Server
from upkeep import copy_lake

DEFAULT_RATES = {
    "cpu": 0.04,
    "bytes_read": 0,
    "bytes_written": 0,
    "object_reads": 0.0004,
    "object_writes": 0.005,
    "storage": 0.023,
}
# The tracker's column for each rate, and how much of it makes the rate's unit.
UNITS = {
    "cpu": ("cpu_seconds", 3600),
    "bytes_read": ("bytes_read", 10**9),
    "bytes_written": ("bytes_written", 10**9),
    "object_reads": ("object_reads", 1000),
    "object_writes": ("object_writes", 1000),
    "storage": ("bytes_stored", 10**9),
}
FREE = "UPDATE system.rates SET usd = 0"


@pytest.fixture(scope="module")
def busy(module_lake: Lake) -> Lake:
    """A fork, two feeders of one table, two versions of a task, a failure, a merge and a rebuild."""
    lake = module_lake
    lake.sql(CHAIN + second_feeder("gold") + running_totals("gold") + copier("fork", "silver", "side"))
    land(lake, 1, 2)
    land(lake, 3, table="other")
    lake.sql(fix())
    land(lake, 4)
    maintain(lake)
    rebuild(lake, "silver")
    lake.fails("INSERT INTO side SELECT error('no') FROM silver")
    return lake


def total(rows: list[Json], column: str = "usd") -> float:
    return sum(row[column] for row in rows)


def by_table(lake: Lake) -> dict[str | None, Json]:
    return {row["table"]: row for row in ask(lake, "cost", "--by", "table")}


def run_job(server: Server, service: str, sql: str, cost_usd: float) -> None:
    tid = start_job(server, service)
    server.sql(sql, tid=tid)
    finish(server, tid, cost_usd=cost_usd)


def test_default_rates(busy: Lake) -> None:
    assert dict(busy.rows("SELECT resource, usd FROM system.rates")) == DEFAULT_RATES


@pytest.mark.parametrize("resource", UNITS)
def test_each_rate_prices_its_own_measure_also_for_past_runs(busy: Lake, lake: Lake, resource: str) -> None:
    column, unit = UNITS[resource]
    copy_lake(busy, lake).sql(f"{FREE}; UPDATE system.rates SET usd = 3 WHERE resource = '{resource}'")
    runs = lake.query("FROM system.service_tracker")
    assert total(runs, column) > 0
    assert [run["cost_usd"] for run in runs] == pytest.approx([3 * run[column] / unit for run in runs])


def test_storage_is_paid_by_the_run_that_added_the_rows_and_not_by_a_merge(busy: Lake) -> None:
    for tid, added in busy.rows("SELECT tid, bytes FROM system.commits WHERE table_name = 'raw'"):
        assert run_of(busy, tid)["bytes_stored"] == added
    merge = run_of(busy, tids_of(busy, "merge")[0])
    assert (merge["bytes_stored"], merge["bytes_written"] > 0) == (0, True)


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("UPDATE system.rates SET usd = -1", "usd"),
        ("UPDATE system.rates SET usd = NULL", "usd"),
        ("UPDATE system.rates SET usd = 'nan'", "usd"),
        ("UPDATE system.rates SET usd = CASE resource WHEN 'storage' THEN 'inf'::DOUBLE ELSE 1 END", "usd"),
        ("UPDATE system.rates SET resource = 'gpu'", "usd"),
        ("INSERT INTO system.rates VALUES ('gpu', 1, 'hour')", "system.rates"),
        ("DELETE FROM system.rates", "system.rates"),
        ("UPDATE system.service_tracker SET cost_usd = 0", "system.service_tracker"),
    ],
)
def test_a_bad_edit_changes_no_rate(busy: Lake, statement: str, named: str) -> None:
    assert named in busy.fails(statement)
    assert dict(busy.rows("SELECT resource, usd FROM system.rates")) == DEFAULT_RATES


def test_a_dry_run_changes_no_rate(busy: Lake) -> None:
    busy.sql(FREE, "--dry-run")
    assert dict(busy.rows("SELECT resource, usd FROM system.rates")) == DEFAULT_RATES


@pytest.mark.parametrize(
    ("by", "keys"),
    [("service", "service"), ("version", "service, version"), ("day", "started::DATE"), ("run", "tid, service")],
)
def test_each_report_is_the_tracker_grouped(busy: Lake, by: str, keys: str) -> None:
    measures = "count(*), sum(cpu_seconds), sum(bytes_read), sum(bytes_written), sum(object_reads + object_writes)"
    grouped = busy.rows(f"SELECT {keys}, {measures}, sum(cost_usd) FROM system.service_tracker GROUP BY ALL")
    report = ask(busy, "cost", "--by", by)

    assert sorted(tuple(row.values())[:-1] for row in report) == [pytest.approx(row) for row in sorted(grouped)]
    assert [row["share"] for row in report] == pytest.approx([row["usd"] / total(report) for row in report])


def test_by_service_is_the_default_and_by_task_has_only_tasks(busy: Lake) -> None:
    services = {row["service"]: row["usd"] for row in ask(busy, "cost")}
    tasks = {row["task"]: row["usd"] for row in ask(busy, "cost", "--by", "task")}
    assert tasks == pytest.approx({name: services[name] for name in ("load", "load_other", "refine", "add_up", "fork")})


def test_tables_own_and_final_costs_each_add_up_to_the_total(busy: Lake) -> None:
    everything = busy.value("SELECT sum(cost_usd) FROM system.service_tracker")
    rows = list(by_table(busy).values())
    assert [total(rows, "own_usd"), total(rows, "final_usd")] == pytest.approx([everything] * 2)
    assert total(rows, "share") == pytest.approx(1)
    assert [row["total_usd"] for row in rows] == pytest.approx([row["own_usd"] + row["upstream_usd"] for row in rows])


def test_storage_per_month_is_for_what_the_table_holds_now(busy: Lake) -> None:
    stored = busy.value("SELECT sum(bytes + index_bytes) FROM system.segments WHERE table_name = 'raw'")
    assert by_table(busy)["raw"]["storage_usd_per_month"] == pytest.approx(stored / 10**9 * DEFAULT_RATES["storage"])


def test_one_tables_report_lists_all_that_is_upstream_of_it(busy: Lake) -> None:
    rows, tables = ask(busy, "cost", "totals"), by_table(busy)
    assert {row["table"] for row in rows} == {"totals", "gold", "silver", "raw", "other"}
    assert total(rows) == pytest.approx(tables["totals"]["total_usd"])
    assert [row["usd"] for row in rows] == pytest.approx([tables[r["table"]]["own_usd"] * r["fraction"] for r in rows])


def test_a_table_passes_its_cost_on_in_proportion_to_the_rows_read(lake: Lake, serve: Serve) -> None:
    server = serve()
    server.sql(FREE + "".join(f"; CREATE TABLE {name} (n BIGINT)" for name in ("source", "once", "thrice", "joined")))
    run_job(server, "make", "INSERT INTO source FROM range(10)", 8)
    run_job(server, "once", "INSERT INTO once SELECT n FROM source", 1)
    for _ in range(3):
        run_job(server, "thrice", "INSERT INTO thrice SELECT n FROM source", 1)
    run_job(server, "join", "INSERT INTO joined SELECT n FROM once JOIN thrice USING (n)", 0.5)
    run_job(server, "report", "SELECT 1", 0.25)

    found = {name: (row["own_usd"], row["upstream_usd"], row["final_usd"]) for name, row in by_table(lake).items()}
    assert {name: costs for name, costs in found.items() if any(costs)} == {
        "source": pytest.approx((8, 0, 0)),
        "once": pytest.approx((1, 2, 0)),
        "thrice": pytest.approx((3, 6, 0)),
        "joined": pytest.approx((0.5, 12, 12.5)),
        None: pytest.approx((0.25, 0, 0.25)),
    }
    assert {row["table"]: row["fraction"] for row in ask(lake, "cost", "once")} == {"once": 1, "source": 0.25}


def test_costs_add_up_when_tables_feed_each_other_and_a_job_writes_two(lake: Lake, serve: Serve) -> None:
    server = serve()
    server.sql(f"{FREE}; CREATE TABLE a (n BIGINT); CREATE TABLE b (n BIGINT)")
    run_job(server, "both", "INSERT INTO a VALUES (1); INSERT INTO b VALUES (1), (2)", 4)
    run_job(server, "ping", "INSERT INTO b SELECT n FROM a", 2)
    run_job(server, "pong", "INSERT INTO a SELECT n FROM b UNION ALL SELECT n FROM a", 1)
    rows = list(by_table(lake).values())
    assert [total(rows, "own_usd"), total(rows, "final_usd")] == pytest.approx([7, 7])
    assert total(ask(lake, "cost", "a")) == pytest.approx(by_table(lake)["a"]["total_usd"])


def test_since_and_until_pick_runs_by_their_time(lake: Lake, clock: Clock) -> None:
    for day in (1, 2, 3):
        lake.run("land", "raw", numbers_file(lake, f"{day}.log", day), env=clock.ahead(days=2 * day - 8))
    first, second, third = lake.rows("SELECT tid, started::DATE FROM system.service_tracker ORDER BY tid")
    assert [row["tid"] for row in ask(lake, "cost", "--by", "run", "--since", "5d", "--until", "3d")] == [second[0]]
    assert [row["day"] for row in ask(lake, "cost", "--by", "day", "--since", "5d")] == [second[1], third[1]]
    assert [row["day"] for row in ask(lake, "cost", "--by", "day", "--until", "5d")] == [first[1]]
    assert ask(lake, "cost", "--since", "1h") == []


def test_with_everything_free_the_reports_are_still_numbers(busy: Lake, lake: Lake) -> None:
    copy_lake(busy, lake).sql(FREE)
    assert {(row["usd"], row["share"] or 0) for row in ask(lake, "cost")} == {(0, 0)}
    assert {row["total_usd"] for row in by_table(lake).values()} == {0}


def test_a_run_beside_a_hungry_one_is_not_charged_for_it(lake: Lake, serve: Serve) -> None:
    server = serve()
    server.sql("CREATE TABLE big (n UBIGINT); CREATE TABLE small (n BIGINT)")
    idle, hungry = start_job(server, "idle"), start_job(server, "hungry")
    server.sql("INSERT INTO big SELECT max(hash(range)) FROM range(100000000)", tid=hungry)
    server.sql("INSERT INTO small VALUES (1)", tid=idle)
    for tid in (idle, hungry):
        finish(server, tid)
    assert 0 < 3 * run_of(lake, idle)["cpu_seconds"] < run_of(lake, hungry)["cpu_seconds"]


def test_a_services_name_is_no_formula_in_csv(lake: Lake, serve: Serve) -> None:
    run_job(serve(), '=HYPERLINK("x")', "SELECT 1", 1)
    rows = csv.DictReader(io.StringIO(lake.run("cost", "--format", "csv").text))
    assert '\'=HYPERLINK("x")' in [row["service"] for row in rows]


@pytest.mark.parametrize(
    ("words", "status", "named"),
    [(["--by", "colour"], 2, "colour"), (["nope"], 1, "nope"), (["--since", "x"], 2, "--since")],
)
def test_a_bad_question_gets_an_error_that_names_the_fault(
    busy: Lake, words: list[str], status: int, named: str
) -> None:
    assert named in busy.run("cost", *words, status=status).stderr


def test_a_task_is_told_from_ingots_own_runs_by_its_kind_and_not_by_its_name(lake: Lake) -> None:
    lake.sql("CREATE TABLE t (n BIGINT); CREATE TASK purge AS INSERT INTO t VALUES (1); EXECUTE purge")
    lake.sql("CREATE TABLE lost (n BIGINT); INSERT INTO lost VALUES (1)")
    (lake.path / lake.value("SELECT object_key FROM system.segments WHERE table_name = 'lost'")).unlink()
    lake.run("repair", "--force")
    assert [row["task"] for row in lake.run("cost", "--by", "task", "--format", "json").json()] == ["purge"]


@pytest.mark.parametrize(("by", "column"), [("service", "usd"), ("task", "usd"), ("step", "usd"), ("table", "own_usd")])
def test_the_intervals_add_up_to_the_report(busy: Lake, by: str, column: str) -> None:
    intervals = ask(busy, "cost", "--by", by, "--every", "10ms")
    assert len({row["time"] for row in intervals}) > 1
    for row in ask(busy, "cost", "--by", by):
        parts = [part["usd"] for part in intervals if part[by] == row[by]]
        assert sum(parts) == pytest.approx(row[column], rel=1e-9, abs=0)
