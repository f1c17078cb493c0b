"""A keyed row keeps its origin and its history, and `why` follows it through every version."""

import pytest

from harness import Lake
from pipelines import IN_WINDOW, PER_COMMIT, answers, triggered
from provenance import numbers_behind, services, tids_of, values_behind, why, why_one
from rebuilding import CHAIN, land, latest_version, maintain, moment, running_totals


def merging(action: str, columns: str = "n BIGINT", inserted: str = "fresh.n") -> str:
    """SQL for the keyed table t, and a task that merges each window's sums into it by parity."""
    merge = f"""MERGE INTO t
                USING (SELECT n % 2 AS parity, sum(n) AS n FROM gold WHERE {IN_WINDOW} GROUP BY parity) AS fresh
                   ON t.parity = fresh.parity
                 {action} WHEN NOT MATCHED THEN INSERT VALUES (fresh.parity, {inserted})"""
    return f"{CHAIN} CREATE TABLE t (parity BIGINT PRIMARY KEY, {columns});" + triggered(
        "merge_in", "gold", merge, PER_COMMIT
    )


@pytest.mark.parametrize("merged", [False, True])
def test_row_inserted_by_one_run_and_updated_by_two_more(lake: Lake, merged: bool) -> None:
    lake.sql(CHAIN + running_totals("gold"))
    for n in (1, 3, 5):
        land(lake, n)
    if merged:
        maintain(lake)
    first, second, third = tids_of(lake, "add_up")

    current, history = answers(
        lake, "SELECT n, tid, last_tid FROM v_totals", "SELECT n, tid, last_tid FROM totals ALL VERSIONS ORDER BY n"
    )
    assert current == [(9, first, third)]
    assert history == [(1, first, first), (4, first, second), (9, first, third)]

    answer = why_one(lake, "v_totals")
    assert values_behind(answer) == [1, 3, 5]
    earlier = {run["tid"]: run["from"] for run in answer["runs"] if run["service"] == "add_up"}
    assert list(earlier) == [third, second, first]
    assert second in earlier[third]
    assert first in earlier[second]


def test_as_of_explains_a_row_as_it_stood(lake: Lake) -> None:
    lake.sql(CHAIN + running_totals("gold"))
    land(lake, 1, 3)
    version, time = latest_version(lake), moment(lake)
    land(lake, 5, 2)
    maintain(lake)

    assert numbers_behind(lake, "totals") == {9: [1, 3, 5], 2: [2]}
    for table, as_of in [("totals", version), ("v_totals", version), ("totals", time)]:
        assert numbers_behind(lake, table, "true", "--as-of", as_of) == {4: [1, 3]}
    assert why(lake, "totals", "n = 4") == []
    assert why(lake, "totals", "true", "--as-of", 1) == []


def test_overwriting_the_whole_row_ends_its_chain_of_lines(lake: Lake) -> None:
    lake.sql(merging("WHEN MATCHED THEN UPDATE SET n = fresh.n"))
    land(lake, 1, 2)
    land(lake, 3, 5)
    assert numbers_behind(lake, "t") == {8: [3, 5], 2: [2]}


def test_overwriting_part_of_the_row_keeps_the_lines_of_the_rest(lake: Lake) -> None:
    lake.sql(merging("WHEN MATCHED THEN UPDATE SET n = fresh.n", "n BIGINT, earliest BIGINT", "fresh.n, fresh.n"))
    land(lake, 1)
    land(lake, 3)
    assert numbers_behind(lake, "t") == {3: [1, 3]}


def test_each_clause_of_a_merge_has_its_own_effect_on_the_chain(lake: Lake) -> None:
    lake.sql(
        merging("""WHEN MATCHED AND fresh.n = 0 THEN DELETE
                   WHEN MATCHED AND fresh.n > 100 THEN UPDATE SET n = fresh.n
                   WHEN MATCHED AND fresh.n < 50 THEN UPDATE SET n = t.n + fresh.n""")
    )
    for numbers in ([1, 2], [101, 0], [3, 4], [51, 6]):
        land(lake, *numbers)
    assert numbers_behind(lake, "t") == {104: [3, 101], 10: [4, 6]}


def test_a_row_that_no_source_matched_keeps_its_lines(lake: Lake) -> None:
    lake.sql(
        merging("""WHEN MATCHED THEN UPDATE SET n = t.n + fresh.n
                   WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = t.n * 10""")
    )
    land(lake, 1)
    land(lake, 2)
    assert numbers_behind(lake, "t") == {10: [1], 2: [2]}


def test_updates_by_hand_join_the_chain(lake: Lake) -> None:
    lake.sql(CHAIN + running_totals("gold"))
    land(lake, 1, 2, 4)
    lake.sql("""UPDATE totals SET n = n + 100 WHERE parity = 0;
                UPDATE totals SET n = totals.n + gold.n FROM gold WHERE parity = 1 AND gold.n = 4""")
    land(lake, 6)

    assert numbers_behind(lake, "totals") == {112: [2, 4, 6], 5: [1, 4]}
    assert services(why_one(lake, "totals", "parity = 0")["runs"]).count("sql") == 1


def test_a_key_deleted_and_inserted_again_starts_afresh(lake: Lake) -> None:
    lake.sql(CHAIN + running_totals("gold"))
    land(lake, 1)
    lake.sql("DELETE FROM totals")
    assert why(lake, "totals") == []
    land(lake, 3)
    assert numbers_behind(lake, "totals") == {3: [3]}


def test_skipped_repeats_of_a_key_are_no_sources(lake: Lake) -> None:
    insert = f"INSERT INTO firsts SELECT n % 2, n FROM gold WHERE {IN_WINDOW} ORDER BY n ON CONFLICT DO NOTHING"
    lake.sql(f"{CHAIN} CREATE TABLE firsts (parity BIGINT PRIMARY KEY, n BIGINT);" + triggered("keep", "gold", insert))
    land(lake, 1, 1, 3)
    land(lake, 5, 2)
    assert numbers_behind(lake, "firsts") == {1: [1], 2: [2]}


def test_a_lookup_leads_to_the_version_that_was_current_then(lake: Lake) -> None:
    lake.sql(CHAIN + running_totals("gold") + "CREATE TABLE seen (n BIGINT)")
    look = "INSERT INTO seen SELECT 100 * gold.n + totals.n FROM gold JOIN totals ON parity = 1 WHERE gold.n = 2"
    land(lake, 1, 2)
    lake.sql(look)
    land(lake, 3)
    lake.sql(look)
    land(lake, 5)
    maintain(lake)
    assert numbers_behind(lake, "seen") == {201: [1, 2], 204: [1, 2, 3]}


def test_copies_of_two_versions_of_a_key_share_an_origin_but_not_their_lines(lake: Lake) -> None:
    copy = f"INSERT INTO trail SELECT n FROM totals ALL VERSIONS WHERE {IN_WINDOW}"
    lake.sql(CHAIN + running_totals("gold") + "CREATE TABLE trail (n BIGINT);" + triggered("copy", "totals", copy))
    land(lake, 1)
    land(lake, 3)
    lake.sql("INSERT INTO trail SELECT -n FROM totals ALL VERSIONS")
    assert numbers_behind(lake, "trail") == {1: [1], 4: [1, 3], -1: [1], -4: [1, 3]}


def test_a_chain_of_hundreds_of_updates_is_followed_to_its_start(lake: Lake) -> None:
    lake.sql(CHAIN + running_totals("gold"))
    land(lake, 1)
    lake.run("sql", "-q", input="UPDATE totals SET n = n + 1;" * 200)
    answer = why_one(lake, "totals")
    assert (values_behind(answer), services(answer["runs"]).count("sql")) == ([1], 200)
    assert '{"n": 1}' in lake.run("why", "totals", "--where", "true").text
