"""`why` stays right, or says that it cannot tell, whatever has happened to the lake since a row was written."""

import pytest

from faults.clock import Clock
from harness import Lake
from log_files import append
from pipelines import IN_WINDOW, triggered
from provenance import ask, numbers_behind, places, services, values_behind, why_one
from rebuilding import CHAIN, N, fix, land, maintain, moment, rebuild, retract, running_totals, second_feeder
from upkeep import maintain as maintain_with

TOTALS = CHAIN + running_totals("gold")
LENIENT = "CAST(ltrim(entry->>'n', '$') AS BIGINT)"


def summing(source: str = "gold", value: str = "n", check: str = "") -> str:
    """SQL for the table `sums`, and the task `total` that adds a row to it for each window of `source`."""
    insert = f"INSERT INTO sums SELECT sum({value}) FROM {source} WHERE {IN_WINDOW}"
    return f"CREATE TABLE sums (n BIGINT {check});" + triggered("total", source, insert)


def expire(lake: Lake, clock: Clock, table: str) -> None:
    lake.run("table", "retention", "set", table, "1h")
    maintain_with(lake, clock.ahead(hours=2))
    lake.run("table", "retention", "clear", table)


def test_merging_segments_changes_no_answer(lake: Lake) -> None:
    lake.sql(TOTALS)
    for numbers in ([5, 2], [3], [4, 1]):
        land(lake, *numbers)
    question = ("why", "totals", "--where", "parity = 1")
    before = ask(lake, *question)
    maintain(lake)
    assert ask(lake, *question) == before
    assert values_behind(before[0]) == [1, 3, 5]


def test_a_limit_without_an_order_is_not_explained_by_other_rows_after_a_merge(lake: Lake) -> None:
    lake.sql("CREATE TABLE seen (n BIGINT, moment TIMESTAMP); CREATE TABLE counts (n BIGINT)")
    land(lake, 1, 2)
    lake.sql(f"""INSERT INTO seen SELECT {N}, '2002-01-01' FROM raw WHERE line = 1;
                 INSERT INTO seen SELECT {N}, '2001-01-01' FROM raw WHERE line = 2;
                 INSERT INTO counts SELECT count(*) FROM (FROM seen LIMIT 1)""")
    before = why_one(lake, "counts")
    maintain(lake)
    after = why_one(lake, "counts")
    assert after == before
    assert (after["exact"], after["sources"]) == (False, [])
    assert "LIMIT without ORDER BY" in after["gaps"][0]["reason"]


def test_a_row_is_explained_by_the_task_as_it_was_then(lake: Lake) -> None:
    lake.sql(CHAIN + summing())
    land(lake, 1, 2)
    lake.sql(f"CREATE OR REPLACE TASK total AS INSERT INTO sums SELECT sum(n) FROM gold WHERE {IN_WINDOW} AND n > 4")
    land(lake, 4, 8)
    lake.sql("DROP TASK total")

    assert numbers_behind(lake, "sums") == {3: [1, 2], 8: [8]}
    old, new = (why_one(lake, "sums", f"n = {n}")["runs"][0] for n in (3, 8))
    assert old["version"] != new["version"]
    assert ("n > 4" in old["sql"], "n > 4" in new["sql"]) == (False, True)


def test_a_row_is_explained_by_the_views_as_they_were_then(lake: Lake) -> None:
    lake.sql(f"""{CHAIN} CREATE TABLE sums (n BIGINT); CREATE VIEW chosen AS SELECT n FROM v_gold WHERE n < 3;
                 CREATE TASK total AS INSERT INTO sums SELECT sum(n) FROM chosen""")
    land(lake, 1, 2, 4, 8)
    lake.sql("""EXECUTE total; CREATE OR REPLACE VIEW chosen AS SELECT n FROM v_gold WHERE n > 3; EXECUTE total;
                CREATE OR REPLACE VIEW v_gold AS SELECT n FROM gold WHERE n = 4; EXECUTE total;
                DROP TASK total; DROP VIEW chosen""")
    assert numbers_behind(lake, "sums") == {3: [1, 2], 12: [4, 8], 4: [4]}


def test_columns_added_since_do_not_disturb_a_star(lake: Lake) -> None:
    lake.sql(CHAIN + "CREATE TABLE once (n BIGINT)")
    land(lake, 1, 1, 2)
    lake.sql("INSERT INTO once SELECT DISTINCT * FROM gold")
    lake.sql("ALTER TABLE gold ADD COLUMN note VARCHAR; ALTER TABLE once ADD COLUMN other VARCHAR")
    assert numbers_behind(lake, "once") == {1: [1, 1], 2: [2]}


def test_a_rejected_line_is_a_source_only_of_what_its_retry_wrote(lake: Lake) -> None:
    lake.sql("CREATE BRONZE TABLE raw;" + summing("raw", N))
    path = land(lake, 1, "$8", 2, "$16", "never")
    assert numbers_behind(lake, "sums") == {3: [1, 2]}

    lake.sql(f"CREATE OR REPLACE TASK total AS INSERT INTO sums SELECT sum({LENIENT}) FROM raw WHERE {IN_WINDOW}")
    lake.run("rejects", "retry", "total")
    lake.run("rejects", "dismiss", "total")
    maintain(lake)
    assert numbers_behind(lake, "sums") == {3: [1, 2], 24: ["$16", "$8"]}
    assert places(why_one(lake, "sums", "n = 24")) == [(path, 2), (path, 4)]


def test_a_retried_row_is_traced_through_the_tables_below(lake: Lake) -> None:
    lake.sql(TOTALS)
    path = land(lake, 1, "$3", 2)
    lake.sql(fix(LENIENT))
    lake.run("rejects", "retry", "load")
    answer = why_one(lake, "totals", "parity = 1")
    assert (answer["exact"], answer["row"]["n"], places(answer)) == (True, 4, [(path, 1), (path, 2)])


def test_a_row_rejected_by_a_constraint_on_its_fan_out_is_no_source(lake: Lake) -> None:
    insert = f"INSERT INTO parts SELECT unnest([n, n - 2]) FROM gold WHERE {IN_WINDOW}"
    lake.sql(f"{CHAIN} CREATE TABLE parts (n BIGINT CHECK (n > 0));" + triggered("split", "gold", insert))
    lake.sql(summing("parts"))
    land(lake, 1, 5)
    assert numbers_behind(lake, "sums") == {8: [5]}


def test_a_rebuilt_row_is_explained_by_the_rebuilds_runs(lake: Lake) -> None:
    lake.sql(TOTALS + second_feeder("gold"))
    land(lake, 2, 3)
    land(lake, 1, table="other")
    land(lake, 4)
    lake.sql(fix(where=f"{N} <> 3"))
    rebuild(lake, "silver")
    land(lake, 6)
    maintain(lake)

    assert numbers_behind(lake, "totals") == {120: [2, 4, 6], 1: [1]}
    loads = [run for run in why_one(lake, "totals", "parity = 0")["runs"] if run["service"] == "load"]
    assert {run["version"] for run in loads} == {lake.value("SELECT version FROM system.tasks WHERE task = 'load'")}


@pytest.mark.parametrize("merged", [False, True])
def test_rows_kept_by_a_rebuild_since_a_time_keep_their_lines(lake: Lake, merged: bool) -> None:
    lake.sql(TOTALS + summing())
    land(lake, 2, 1)
    since = moment(lake)
    land(lake, 4)
    if merged:
        maintain(lake)
    for factor in (10, 100):
        lake.sql(fix(f"{N} * {factor}"))
        rebuild(lake, "silver", "--since", since)
        maintain(lake)
        assert numbers_behind(lake, "totals") == {1: [1], 2 + 4 * factor: [2, 4]}
        assert numbers_behind(lake, "sums") == {3: [1, 2], 4 * factor: [4]}


def test_a_row_whose_input_was_rebuilt_under_it_is_explained_by_the_old_input(lake: Lake) -> None:
    lake.sql(CHAIN + "CREATE TABLE sums (n BIGINT)")
    land(lake, 1, 2, 4)
    lake.sql("INSERT INTO sums SELECT sum(n) FROM gold WHERE n < 3;" + fix(f"{N} - 1"))
    rebuild(lake, "silver")
    assert values_behind(why_one(lake, "sums")) == [1, 2]


def test_a_retracted_file_is_no_source_until_it_is_brought_back(lake: Lake) -> None:
    lake.sql(TOTALS)
    land(lake, 1)
    wrong = land(lake, 3)
    land(lake, 5)
    retract(lake, wrong)
    assert numbers_behind(lake, "totals") == {6: [1, 5]}
    retract(lake, wrong, "--undo")
    assert numbers_behind(lake, "totals") == {9: [1, 3, 5]}


def test_a_total_written_by_hand_is_never_explained_by_other_lines_after_a_retraction(lake: Lake) -> None:
    lake.sql("CREATE TABLE sums (n BIGINT)")
    land(lake, 1)
    wrong = land(lake, 2)
    total = f"INSERT INTO sums SELECT sum({N}) FROM raw"
    lake.sql(total)
    retract(lake, wrong)
    lake.sql(total)

    assert values_behind(why_one(lake, "sums", "n = 1")) == [1]
    assert values_behind(why_one(lake, "sums", "n = 3")) == [1, 2]


def test_a_row_made_from_a_fragment_leads_to_the_fragment(lake: Lake) -> None:
    lake.sql("CREATE BRONZE TABLE raw; CREATE TABLE by_hand (n BIGINT);" + summing("raw", "entry::BIGINT"))
    path = lake.write("app.log", "100\n12")
    lake.land("raw", path)
    lake.sql("INSERT INTO by_hand SELECT sum(entry::BIGINT) FROM raw")
    append(path, b"34\n")
    lake.land("raw", path)
    for table, total, entries in [("by_hand", 112, ["100", "12"]), ("sums", 100, ["100"]), ("sums", 1234, ["1234"])]:
        answer = why_one(lake, table, f"n = {total}")
        assert (answer["exact"], sorted(source["entry"] for source in answer["sources"])) == (True, entries)


def test_an_expired_line_is_still_named_by_its_file_and_number(lake: Lake, clock: Clock) -> None:
    lake.sql(CHAIN)
    path = land(lake, 1, 2)
    expire(lake, clock, "raw")
    answer = why_one(lake, "gold", "n = 2")
    assert (places(answer), answer["sources"][0]["entry"]) == ([(path, 2)], None)
    assert services(answer["runs"]) == ["refine", "load", "land"]
    assert "expired" in lake.run("why", "gold", "--where", "n = 2").text


def test_a_total_whose_input_has_expired_names_the_window_and_the_lines_that_are_left(lake: Lake, clock: Clock) -> None:
    lake.sql(TOTALS)
    land(lake, 1)
    expired_version = lake.value("SELECT max(ingest_ms) FROM gold")
    expire(lake, clock, "gold")
    later = land(lake, 3, 2)

    answer = why_one(lake, "totals", "parity = 1")
    (gap,) = answer["gaps"]
    assert (answer["exact"], places(answer)) == (False, [(later, 1)])
    assert "expired" in gap["reason"]
    assert {"table": "gold", "after": 0, "up_to": expired_version} in gap["inputs"]
    assert gap["reason"] in lake.run("why", "totals", "--where", "parity = 1").text
    assert values_behind(why_one(lake, "totals", "parity = 0")) == [2]


def test_a_total_whose_input_has_partly_expired_is_not_passed_off_as_exact(lake: Lake, clock: Clock) -> None:
    lake.sql("CREATE TABLE seen (n BIGINT, moment TIMESTAMP); CREATE TABLE sums (n BIGINT)")
    land(lake, 1, 2)
    lake.sql(f"""INSERT INTO seen SELECT {N}, '2001-01-01' FROM raw WHERE line = 1;
                 INSERT INTO seen SELECT {N}, '2999-01-01' FROM raw WHERE line = 2;
                 INSERT INTO sums SELECT max(n) FROM seen""")
    expire(lake, clock, "seen")
    assert lake.rows("SELECT n FROM seen") == [(2,)]
    assert why_one(lake, "sums")["exact"] is False


def test_a_keyed_row_whose_old_versions_have_expired_says_so(lake: Lake, clock: Clock) -> None:
    lake.sql(TOTALS)
    land(lake, 1)
    land(lake, 3)
    expire(lake, clock, "totals")
    answer = why_one(lake, "totals")
    assert lake.value("SELECT count(*) FROM totals ALL VERSIONS") == 1
    assert (answer["exact"], answer["sources"]) == (False, [])
    assert "expired" in answer["gaps"][0]["reason"]


def test_a_table_that_took_a_dropped_inputs_name_is_not_taken_for_it(lake: Lake) -> None:
    land(lake, 1, 2)
    lake.sql(f"CREATE TABLE sums (n BIGINT); INSERT INTO sums SELECT count(*) FROM raw WHERE {N} > 0")
    lake.run("table", "delete", "raw", "--immediate")
    land(lake, 7, 8)
    answer = why_one(lake, "sums")
    assert (answer["exact"], answer["sources"]) == (False, [])


def test_a_backup_gives_the_same_answers(lake: Lake) -> None:
    lake.sql(TOTALS)
    land(lake, 1, 2)
    land(lake, 3)
    copy = Lake(lake.folder / "copy")
    copy.folder.mkdir()
    lake.run("backup", copy.path)
    assert why_one(copy, "totals", "parity = 1") == why_one(lake, "totals", "parity = 1")
