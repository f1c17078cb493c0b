"""What the index and newest-first skip, as --stats and EXPLAIN tell it."""

import json
import re

import pyarrow.parquet as pq
import pytest

from harness import Lake
from pipelines import answers
from searching import scans
from serving import NEVER_PUBLISH, Serve
from upkeep import maintain, segments_of

LINES = 5000
NEEDLE = "SELECT line FROM raw WHERE has_token(entry, 'id42')"
INDEXED = [
    "has_token(entry, 'ID42')",
    "entry->>'id' = 'id42'",
    "'id42' = entry->>'$.id'",
    "entry->'deep'->>'text' = 'get id42 done'",
    "entry->>'id' IN ('id42', 'absent')",
    """entry LIKE '%"id42"%'""",
    "entry ILIKE '%GET ID42 D%'",
    "contains(entry, 'et id42 do')",
    "starts_with(entry->>'$.deep.text', 'get id42 ')",
    "ends_with(entry->>'$.deep.text', ' id42 done')",
    "has_token(entry, 'id42') AND length(entry) > 1",
    "has_token(entry, 'absent') OR entry->>'id' = 'id42'",
]
NOT_INDEXED = [
    "contains(entry, 'id42') AND line < 100",
    "entry LIKE '%d42 d%' AND line < 100",
    "has_token(entry, 'absent') OR line = 43",
    "NOT has_token(entry, 'absent') AND line = 43",
    "replace(entry->>'id', 'id', 'x') = 'x42'",
]


@pytest.fixture(scope="module")
def groups(module_lake: Lake) -> int:
    """The number of row groups in the one segment of `raw`."""
    lines = [{"id": f"id{n}", "deep": {"text": f"get id{n} done"}, "pad": "-" * 4000} for n in range(LINES)]
    module_lake.land_lines("raw", lines)
    maintain(module_lake)
    (segment,) = segments_of(module_lake, "raw")
    count = pq.read_metadata(module_lake.path / segment["object_key"]).num_row_groups
    assert count >= 4
    return count


def test_each_kind_of_comparison_reads_only_the_row_group_with_its_word(module_lake: Lake, groups: int) -> None:
    found = scans(module_lake, [f"SELECT line FROM raw WHERE {where}" for where in INDEXED])

    assert {
        where: (scan.rows, scan.groups_skipped, scan.groups_indexed) for where, scan in zip(INDEXED, found, strict=True)
    } == dict.fromkeys(INDEXED, ([43], groups - 1, groups))


@pytest.mark.usefixtures("groups")
def test_what_proves_no_whole_word_does_not_use_the_index(module_lake: Lake) -> None:
    found = scans(module_lake, [f"SELECT line FROM raw WHERE {where}" for where in NOT_INDEXED])

    assert [(scan.rows, scan.groups_indexed) for scan in found] == [([43], 0)] * len(NOT_INDEXED)


def test_a_word_that_is_nowhere_opens_no_segment(module_lake: Lake, groups: int) -> None:
    (scan,) = scans(module_lake, ["FROM v_raw WHERE has_token(entry, 'absent')"])

    assert (scan.rows, scan.segments_read, scan.groups_skipped) == ([], 0, groups)


@pytest.mark.parametrize("explain", ["EXPLAIN", "EXPLAIN ANALYZE"])
def test_explain_shows_the_segments_and_row_groups(module_lake: Lake, groups: int, explain: str) -> None:
    plan = re.sub(r"(\W|\\n)+", " ", module_lake.sql(f"{explain} {NEEDLE}").text)

    assert "Segments 1 of 1" in plan
    assert f"Row groups skipped {groups - 1} of {groups}" in plan


@pytest.mark.usefixtures("groups")
def test_no_pruning_turns_off_the_index_and_the_bounds(module_lake: Lake) -> None:
    script = f"{NEEDLE}; FROM raw WHERE line < 0"
    by_option = module_lake.sql(script, "--stats", "--no-pruning")

    assert by_option.stderr.count("read 1 of 1 segment") == 2
    assert "index" not in by_option.stderr
    assert module_lake.run("sql", "--stats", script, env={"INGOT_NO_PRUNING": "1"}) == by_option


def test_published_rows_are_indexed_without_a_merge(lake: Lake, serve: Serve) -> None:
    for word in ("needle", "hay"):
        server = serve(*NEVER_PUBLISH, "--roles", "ingest,nursery")
        server.send_logs(f"a {word}", resource={"host": f"{word}-host"})
        server.stop()

    conditions = ["has_token(body, 'needle')", "resource->>'host' = 'needle-host'"]
    found = scans(lake, [f"SELECT body FROM telemetry WHERE {where}" for where in conditions])

    assert [segment["level"] for segment in segments_of(lake, "telemetry")] == [0, 0]
    assert [(scan.rows, scan.groups_skipped) for scan in found] == [(["a needle"], 1)] * 2


def test_a_word_under_many_levels_of_escapes_is_found_by_as_many_arrows(lake: Lake) -> None:
    text = '"\\u0041lice"'
    for _ in range(11):
        text = json.dumps(f"[{text}]")
    lake.land_lines("raw", [f"[{text}]"])
    maintain(lake)

    assert lake.value(f"SELECT count(*) FROM raw WHERE entry{'->>0' * 12} = 'Alice'") == 1


def test_an_old_version_of_a_key_is_not_found_by_a_word_that_only_it_has(lake: Lake) -> None:
    lake.sql("CREATE TABLE t (id VARCHAR PRIMARY KEY, word VARCHAR); INSERT INTO t VALUES ('a', 'old'), ('b', 'old')")
    maintain(lake)
    lake.sql("UPDATE t SET word = 'new' WHERE id = 'a'")
    maintain(lake)

    assert len(segments_of(lake, "t")) == 2
    assert answers(lake, "SELECT id FROM t WHERE has_token(word, 'old')") == [["b"]]


def test_a_limit_reads_only_the_first_segments_in_its_order(lake: Lake) -> None:
    days = [7, 2, 19, 11, 0, 15, 4, 9, 13, 18, 1, 6, 16, 3, 12, 8, 17, 5, 14, 10]
    rows = "INSERT INTO t SELECT DATE '2026-03-01' + {0} + to_minutes(i), {0} * 100 + i FROM range(100) AS r(i);"
    lake.sql("CREATE TABLE t (seen TIMESTAMP, n BIGINT);" + "".join(map(rows.format, days)))
    expected = {
        "ORDER BY seen DESC LIMIT 2": [1999, 1998],
        "ORDER BY seen LIMIT 2": [0, 1],
        "ORDER BY n DESC LIMIT 1 OFFSET 150": [1849],
        "ORDER BY ingest_ms DESC, n LIMIT 1": [1000],
        "WHERE n % 200 = 0 ORDER BY seen DESC LIMIT 1": [1800],
    }
    selects = [f"SELECT n FROM t {rest}" for rest in expected]

    pruned, whole = scans(lake, selects, "--threads", 1), scans(lake, selects, "--no-pruning")

    assert [scan.rows for scan in pruned] == [scan.rows for scan in whole] == list(expected.values())
    assert max(scan.segments_read for scan in pruned) <= 4, pruned
    assert {scan.segments_read for scan in whole} == {len(days)}


def test_newest_first_is_right_across_the_row_groups_of_a_large_segment(lake: Lake) -> None:
    lake.sql("""
        CREATE TABLE t (seen TIMESTAMP, n BIGINT, word VARCHAR);
        INSERT INTO t SELECT TIMESTAMP '2026-03-01' + to_seconds(i), i, 'w' || i % 130000 FROM range(300000) AS r(i)""")
    maintain(lake)
    (segment,) = segments_of(lake, "t")
    assert pq.read_metadata(lake.path / segment["object_key"]).num_row_groups > 2

    assert answers(
        lake,
        "SELECT n FROM t ORDER BY seen DESC LIMIT 2",
        "SELECT n FROM t WHERE word = 'w7' ORDER BY seen DESC LIMIT 2",
        "SELECT (n, word)::VARCHAR FROM t WHERE word = 'w129999' ORDER BY seen DESC LIMIT 5",
        "SELECT COLUMNS('^(n|word)$') FROM t ORDER BY seen DESC LIMIT 1",
    ) == [[299999, 299998], [260007, 130007], ["(259999, w129999)", "(129999, w129999)"], [(299999, "w39999")]]
