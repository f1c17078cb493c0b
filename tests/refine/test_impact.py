"""`impact` finds the runs, tables and rows that a file or a run has touched, and what waits behind a failure."""

from pathlib import Path

import pytest

from harness import Argument, Lake
from log_files import append
from pipelines import copier, numbers_pipeline, triggered
from provenance import UNKNOWN_TID, Json, ask, finish, run_of, services, start_job, tids_of, upload
from rebuilding import CHAIN, N, fix, land, maintain, rebuild, retract, running_totals, second_feeder
from serving import NEVER_PUBLISH, Serve

TOTALS = CHAIN + running_totals("gold")


def touched(lake: Lake, subject: Argument) -> dict[str, list[int]]:
    """The n of each touched row, by table; bronze rows as their line. The answer must be exact."""
    tables = ask(lake, "impact", subject, "--limit", 1000)["tables"]
    assert all(table["exact"] and table["rows"] == len(table["sample"]) for table in tables), tables
    return {table["table"]: sorted(row.get("n", row.get("line")) for row in table["sample"]) for table in tables}


def affected_rows(impact: Json) -> list[tuple[str, int]]:
    return sorted((run["service"], run["affected_rows"]) for run in impact["runs"])


@pytest.fixture(scope="module")
def totals(module_lake: Lake) -> Lake:
    """Four files, of which the second and third share a window."""
    module_lake.sql(TOTALS)
    land(module_lake, 1, 2)
    land(module_lake, 3, 5, tasks="none")
    land(module_lake, 4)
    land(module_lake, 7, *range(10, 30, 2))
    return module_lake


def file(lake: Lake, number: int) -> Path:
    return lake.folder / "input" / f"{number:04}.log"


def test_a_file_touches_its_own_rows_and_every_later_version_of_their_totals(totals: Lake) -> None:
    assert touched(totals, file(totals, 2)) == {"raw": [1, 2], "silver": [3, 5], "gold": [3, 5], "totals": [9, 16]}


def test_runs_are_those_that_read_or_wrote_a_touched_row(totals: Lake) -> None:
    landing = tids_of(totals, "land")[1]
    impact = ask(totals, "impact", landing)
    assert (impact["run"], impact["waiting"]) == (run_of(totals, landing), None)
    assert affected_rows(impact) == [("add_up", 1), ("add_up", 1), ("load", 2), ("refine", 2)]
    assert impact == ask(totals, "impact", file(totals, 2)) == ask(totals, "impact", "input/0002.log")


def test_a_run_in_the_middle_touches_nothing_above_it(totals: Lake) -> None:
    assert touched(totals, tids_of(totals, "refine")[1]) == {"gold": [3, 4, 5], "totals": [6, 9, 16, 196]}


def test_the_sample_is_limited_and_the_count_is_not(totals: Lake) -> None:
    for flags, shown in [([], 5), (["--limit", 2], 2)]:
        tables = {table["table"]: table for table in ask(totals, "impact", file(totals, 4), *flags)["tables"]}
        assert (tables["gold"]["rows"], len(tables["gold"]["sample"])) == (11, shown)


def test_text_names_the_tables_and_the_runs(totals: Lake) -> None:
    text, impact = totals.run("impact", file(totals, 2)).text, ask(totals, "impact", file(totals, 2))
    assert all(table["table"] in text for table in impact["tables"])
    assert all(run["tid"] in text for run in [impact["run"], *impact["runs"]])


@pytest.mark.parametrize("subject", [UNKNOWN_TID, "never-landed.log", "x' OR true --"])
def test_an_unknown_run_or_file_is_an_error_that_names_it(totals: Lake, subject: str) -> None:
    assert subject in totals.run("impact", subject, status=1).stderr


def test_rows_that_were_filtered_out_or_rejected_touch_nothing_below(lake: Lake) -> None:
    lake.sql(TOTALS)
    bad = lake.land_lines("raw", ["not JSON", {"n": "$2"}], "--tasks", "none")
    land(lake, 1)
    assert touched(lake, bad) == {"raw": [1, 2]}
    assert affected_rows(ask(lake, "impact", bad)) == [("load", 0)]

    lake.sql(fix("ltrim(entry->>'n', '$')"))
    lake.run("rejects", "retry", "load")
    assert touched(lake, bad) == {"raw": [1, 2], "silver": [2], "gold": [2], "totals": [2]}


def test_the_other_side_of_a_join_touches_the_rows_that_met_it(lake: Lake) -> None:
    join = f"""INSERT INTO joined SELECT gold.n FROM gold JOIN (SELECT {N} AS m FROM lookup) ON n % 10 = m
                WHERE gold.ingest_ms > :parent_version"""
    lake.sql(f"{CHAIN} CREATE BRONZE TABLE lookup; CREATE TABLE joined (n BIGINT);" + triggered("meet", "gold", join))
    wrong = land(lake, 1, table="lookup")
    land(lake, 2, table="lookup")
    land(lake, 11, 12)
    land(lake, 21, 22)
    assert touched(lake, wrong) == {"lookup": [1], "joined": [11, 21]}


def test_a_second_feeders_rows_are_not_touched(lake: Lake) -> None:
    lake.sql(TOTALS + second_feeder("gold"))
    land(lake, 2, table="other")
    assert touched(lake, land(lake, 1)) == {"raw": [1], "silver": [1], "gold": [1], "totals": [1]}


def test_a_file_that_grew_is_followed_in_all_its_parts(lake: Lake) -> None:
    lake.sql(CHAIN)
    path = land(lake, 1)
    append(path, b'{"n": 2}\n')
    lake.land("raw", path)
    assert touched(lake, path) == {"raw": [1, 2], "silver": [1, 2], "gold": [1, 2]}


def test_answers_follow_merges_rebuilds_and_retractions(lake: Lake) -> None:
    lake.sql(TOTALS)
    first, second = land(lake, 1), land(lake, 2)
    maintain(lake)
    assert touched(lake, first) == {"raw": [1], "silver": [1], "gold": [1], "totals": [1]}
    lake.sql(fix())
    rebuild(lake, "silver")
    assert touched(lake, first) == {"raw": [1], "silver": [10], "gold": [10], "totals": [30]}
    retract(lake, first)
    assert touched(lake, first).keys() <= {"raw"}
    assert touched(lake, second) == {"raw": [1], "silver": [20], "gold": [20], "totals": [20]}


def test_below_a_window_function_all_of_the_runs_rows_may_be_touched(lake: Lake) -> None:
    lake.sql(f"{CHAIN} CREATE TABLE running (n BIGINT);" + copier("relay", "running", "below"))
    wrong = land(lake, 1, 2)
    land(lake, 4)
    lake.sql("INSERT INTO running SELECT sum(n) OVER (ORDER BY n) FROM gold")
    tables = {table["table"]: (table["rows"], table["exact"]) for table in ask(lake, "impact", wrong)["tables"]}
    assert tables == dict.fromkeys(["raw", "silver", "gold"], (2, True)) | dict.fromkeys(
        ["running", "below"], (3, False)
    )


def test_a_stream_touches_what_was_made_of_its_rows(lake: Lake, serve: Serve) -> None:
    lake.sql(CHAIN)
    for n in (1, 2):
        server = serve(*NEVER_PUBLISH)
        server.send_lines("raw", [{"n": n}])
        server.stop()
    assert touched(lake, tids_of(lake, "ingest")[1]) == {"raw": [1], "silver": [2], "gold": [2]}


def test_a_job_passes_on_the_impact_of_the_rows_whose_origin_it_kept(lake: Lake, serve: Serve) -> None:
    lake.sql(CHAIN + "CREATE TABLE scored (n BIGINT);" + copier("relay", "scored", "below"))
    wrong = land(lake, 1)
    land(lake, 2)
    server = serve()
    job = start_job(server)
    rows = server.query("SELECT n * 10 AS n, tid, origin_row FROM gold", tid=job)
    upload(server, "scored", rows, tid=job)
    finish(server, job)

    assert touched(lake, wrong) == {"raw": [1], "silver": [1], "gold": [1], "scored": [10], "below": [10]}
    assert job in [run["tid"] for run in ask(lake, "impact", wrong)["runs"]]
    assert touched(lake, job) == {"scored": [10, 20], "below": [10, 20]}


def test_a_failed_run_shows_its_input_and_the_tasks_that_wait(lake: Lake) -> None:
    lake.sql(numbers_pipeline("WITH (on_error = 'fail')") + copier("refine", "silver", "gold"))
    lake.sql("CREATE TABLE apart (n BIGINT);" + second_feeder("apart"))
    land(lake, 1)
    lake.run("land", "raw", "-", input='{"n": 2}\n{"n": "$3"}\n', status=1)
    land(lake, 4, tasks="none")
    (failed,) = tids_of(lake, "load", "failed")

    impact = ask(lake, "impact", failed)
    (waiting,) = impact["waiting"]["inputs"]
    assert (impact["runs"], impact["tables"]) == ([], [])
    assert (waiting["run"]["tid"], waiting["table"], waiting["rows"]) == (tids_of(lake, "land")[1], "raw", 2)
    assert sorted(row["entry"] for row in waiting["sample"]) == ['{"n": "$3"}', '{"n": 2}']
    assert impact["waiting"]["tasks"] == [
        {"task": "load", "target": "silver", "backlog_rows": 3},
        {"task": "refine", "target": "gold", "backlog_rows": 0},
    ]
    assert "$3" in lake.run("impact", failed).text


def test_a_failed_job_shows_both_what_it_read_and_what_it_had_written(lake: Lake, serve: Serve) -> None:
    lake.sql(CHAIN + "CREATE TABLE scored (n BIGINT)")
    land(lake, 1, 2)
    server = serve()
    job = start_job(server)
    server.sql("INSERT INTO scored SELECT n FROM gold WHERE n = 1", tid=job)
    finish(server, job, "failed", error="out of patience")

    assert touched(lake, job) == {"scored": [1]}
    assert services(read["run"] for read in ask(lake, "impact", job)["waiting"]["inputs"]) == ["refine"]
