"""`graph` draws the pipeline from the runs, at any time, with its changes and its slow steps."""

import html
import re

import pytest

from faults.clock import Clock
from harness import Lake
from pipelines import IN_WINDOW, copier, numbers_file, numbers_pipeline, triggered
from provenance import ask, edges_of, finish, run_of, start_job, steps_of, tids_of
from rebuilding import CHAIN, fix, land, maintain, rebuild, running_totals
from serving import NEVER_PUBLISH, Serve

CHAIN_EDGES = {("land raw", "load"), ("load", "refine")}
HOSTILE_NAMES = ['x"]; evil["y', "a --> b\nclick a href", "<img src=x>&amp;#35;", "end", "back\\", "`%%{init: {}}%%`"]


def now(lake: Lake) -> str:
    """A time after all the runs so far, since it takes a process to tell it."""
    return lake.value("SELECT strftime(now(), '%Y-%m-%dT%H:%M:%S.%gZ')")


@pytest.fixture(scope="module")
def chain(module_lake: Lake) -> Lake:
    module_lake.sql(CHAIN + running_totals("gold") + "CREATE TABLE idle (n BIGINT);" + copier("unused", "idle", "none"))
    land(module_lake, 1, 2)
    land(module_lake, 3)
    return module_lake


def test_steps_are_what_ran_and_not_what_is_defined(chain: Lake) -> None:
    graph = ask(chain, "graph")
    assert [(step["name"], step["kind"], step["writes"], step["runs"]) for step in graph["steps"]] == [
        ("land raw", "land", ["raw"], 2),
        ("load", "task", ["silver"], 2),
        ("refine", "task", ["gold"], 2),
        ("add_up", "task", ["totals"], 2),
    ]
    assert edges_of(graph) == CHAIN_EDGES | {("refine", "add_up")}


def test_a_step_sums_up_its_runs(chain: Lake) -> None:
    step = steps_of(ask(chain, "graph"))["refine"]
    first, last = (run_of(chain, tid) for tid in tids_of(chain, "refine"))
    assert (step["service"], step["version"], step["reads"]) == ("refine", last["version"], ["silver"])
    assert (step["last_tid"], step["last_status"], step["failures"]) == (last["tid"], "succeeded", 0)
    assert step["cost_usd"] == pytest.approx(first["cost_usd"] + last["cost_usd"])


@pytest.mark.parametrize("format", ["text", "mermaid", "dot"])
def test_each_drawing_has_every_step(chain: Lake, format: str) -> None:
    drawing = chain.run("graph", "--format", format).text
    assert all(name in drawing for name in ("land raw", "load", "refine", "add_up"))
    assert "unused" not in drawing


def test_a_lake_in_which_nothing_ran_has_an_empty_graph(lake: Lake) -> None:
    lake.sql(CHAIN)
    assert ask(lake, "graph") == {"steps": [], "tables": [], "changes": []}
    assert lake.run("graph", "--format", "dot").text.startswith("digraph")


def test_upkeep_and_rebuilds_leave_the_graph_as_it_was(lake: Lake) -> None:
    lake.sql(CHAIN)
    land(lake, 1)
    before = ask(lake, "graph")
    maintain(lake)
    rebuild(lake, "silver")
    after = ask(lake, "graph")
    costs = {row["step"]: row["usd"] for row in ask(lake, "cost", "--by", "step")}
    for was, step in zip(before["steps"], after["steps"], strict=True):
        usd = step.pop("cost_usd")
        assert usd == pytest.approx(costs[step["name"]], rel=1e-9, abs=0)
        assert (usd > was.pop("cost_usd")) == (step["kind"] == "task"), "a replay is a cost of its task"
    assert after == before

    land(lake, 2)
    graph = ask(lake, "graph")
    assert (edges_of(graph), graph["changes"]) == (CHAIN_EDGES, before["changes"])


def test_a_lookup_is_an_edge_and_a_write_by_hand_is_a_step(lake: Lake) -> None:
    join = "INSERT INTO picked SELECT n FROM gold JOIN wanted USING (n) WHERE gold.ingest_ms > :parent_version"
    lake.sql(
        f"{CHAIN} CREATE TABLE wanted (n BIGINT); CREATE TABLE picked (n BIGINT);" + triggered("pick", "gold", join)
    )
    lake.sql("INSERT INTO wanted VALUES (1)")
    land(lake, 1)
    assert edges_of(ask(lake, "graph")) == CHAIN_EDGES | {("refine", "pick"), ("sql wanted", "pick")}


def test_streams_and_publications_are_steps(lake: Lake, serve: Serve) -> None:
    lake.sql(CHAIN)
    server = serve(*NEVER_PUBLISH)
    server.send_lines("raw", [{"n": 1}])
    server.stop()
    assert edges_of(ask(lake, "graph")) == {("ingest", "publish"), ("publish", "load"), ("load", "refine")}


def test_a_failing_step_is_drawn_with_its_input(lake: Lake) -> None:
    lake.sql(numbers_pipeline("WITH (on_error = 'fail')"))
    lake.land("raw", numbers_file(lake, "a.log", "$1"), status=1)
    step = steps_of(ask(lake, "graph"))["load"]
    assert (step["after"], step["writes"], step["failures"], step["last_status"]) == (
        ["land raw"],
        ["silver"],
        1,
        "failed",
    )
    assert "failed" in lake.run("graph").text


def test_the_graph_of_a_past_time_and_the_changes_since(lake: Lake) -> None:
    lake.sql(CHAIN)
    land(lake, 1)
    land(lake, 2)
    before, then = ask(lake, "graph"), now(lake)
    lake.sql(f"""{fix()} DROP TASK refine; {copier("clean", "silver", "cleaned")}
        CREATE TASK refine AS INSERT INTO gold SELECT n FROM cleaned WHERE {IN_WINDOW};
        CREATE TRIGGER on_refine ON cleaned EXECUTE refine FROM BEGINNING""")
    land(lake, 3)
    land(lake, 4)

    graph = ask(lake, "graph")
    assert ask(lake, "graph", "--as-of", then) == before
    assert edges_of(graph) == {("land raw", "load"), ("load", "clean"), ("clean", "refine")}
    assert [change["step"] for change in before["changes"]] == ["land raw", "load", "refine"]
    assert graph["changes"][:3] == before["changes"]
    assert {(change["step"], change["tid"]) for change in graph["changes"][3:]} == {
        ("refine", None),  # It was dropped.
        ("clean", tids_of(lake, "clean")[0]),
        ("refine", tids_of(lake, "refine")[2]),
        ("load", tids_of(lake, "load")[2]),
    }
    listing = lake.run("graph", "--changes").text
    assert all(change["change"] in listing and (change["tid"] or "") in listing for change in graph["changes"])
    assert steps_of(ask(lake, "graph", "--since", then))["load"]["runs"] == 2


def test_time_from_arrival_to_ready_and_the_step_that_takes_it(lake: Lake, clock: Clock) -> None:
    lake.sql(CHAIN + running_totals("gold") + "ALTER TRIGGER on_refine SUSPEND")
    for hours, n in enumerate((1, 2, 3)):
        lake.run("land", "raw", numbers_file(lake, f"{n}.log", n), env=clock.ahead(days=n))
        lake.run("sql", "EXECUTE refine", env=clock.ahead(days=n, hours=1 + hours**2))

    graph = lake.run("graph", "--format", "json", env=clock.ahead(days=4)).json()
    tables = {table["name"]: table for table in graph["tables"]}
    assert round(tables["silver"]["ready_seconds"] / 3600) == 0
    for name in ("gold", "totals"):
        hours = [round(tables[name][field] / 3600) for field in ("ready_seconds", "ready_seconds_max")]
        assert (hours, tables[name]["slowest_step"]) == ([2, 5], "refine")
    assert [round(step["wait_seconds"] / 3600) for step in graph["steps"][1:]] == [0, 2, 0]


def test_jobs_that_feed_each_other_make_a_cycle_that_is_still_drawn(lake: Lake, serve: Serve) -> None:
    server = serve()
    server.sql("CREATE TABLE a (n BIGINT); CREATE TABLE b (n BIGINT); INSERT INTO a VALUES (1)")
    for service, source, target in [("ping", "a", "b"), ("pong", "b", "a")] * 2:
        tid = start_job(server, service)
        server.sql(f"INSERT INTO {target} SELECT max(n) + 1 FROM {source}", tid=tid)
        finish(server, tid)
    assert edges_of(ask(lake, "graph")) == {("sql a", "ping"), ("ping", "pong"), ("pong", "ping")}
    assert "pong" in lake.run("graph").text


def test_names_stay_text_in_every_drawing(lake: Lake, serve: Serve) -> None:
    server = serve()
    previous: list[str] = []
    accepted = []
    for name in [*HOSTILE_NAMES, "\x1b[2J"]:
        reply = server.post_json("/api/v1/runs", {"service": name, "version": name, "prev_tids": previous}, status=None)
        if reply.status == 400 and not name.isprintable():
            continue
        previous = [reply.json()["tid"]]
        accepted.append(name)
        finish(server, previous[0])
    assert list(steps_of(ask(lake, "graph"))) == accepted
    assert "\x1b" not in lake.run("graph").text

    dot = lake.run("graph", "--format", "dot").text
    outside_strings = re.sub(r'"(?:[^"\\]|\\.)*"', "", dot)
    assert not re.search(r'evil|click|img|init|"', outside_strings)
    assert outside_strings.count("->") == len(accepted) - 1

    mermaid = lake.run("graph", "--format", "mermaid").text
    outside_labels = re.sub(r'"[^"\n]*"', "", mermaid)
    assert not re.search(r'evil|click|img|init|\bend\b|"', outside_labels)
    assert outside_labels.count("-->") == len(accepted) - 1
    assert not re.search(r"<img|%%|`", mermaid)
    shown = re.sub(r"#(\w+);", lambda code: html.unescape(f"&{'#' * code[1].isdigit()}{code[1]};"), mermaid)
    assert all(name in shown for name in accepted if name.isprintable())
