"""JSON lines are stored as templates and columns: they come back exactly, and a query reads only its paths."""

import json
import random
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import pytest

from harness import Lake
from serving import Serve
from upkeep import assert_sound, flip_a_bit, maintain, segments_of

START = datetime(2026, 3, 1, tzinfo=UTC)
LINES = 24_000  # Some 9 MB: two full row groups and a small one.


def event(rng: random.Random, second: int) -> dict[str, Any]:
    return {
        "timestamp": f"{START + timedelta(seconds=second):%Y-%m-%dT%H:%M:%S}Z",
        "id": f"{rng.getrandbits(96):024x}",
        "resource": {"service": rng.choice(["auth", "billing"]), "image": "registry.example/app@" + "0f" * 120},
        "status": rng.choice([200, 200, 404, 503]),
        "second": second,
    }


def events(first_second: int, count: int = LINES) -> list[dict[str, Any]]:
    rng = random.Random(first_second)
    return [event(rng, second) for second in range(first_second, first_second + count)]


def files_of(lake: Lake, table: str = "raw") -> list[Path]:
    return [lake.path / segment["object_key"] for segment in segments_of(lake, table)]


def layouts_of(lake: Lake, table: str = "raw") -> set[str]:
    return {"plain" if "entry" in pq.read_schema(file).names else "shredded" for file in files_of(lake, table)}


def bytes_read(lake: Lake, select: str) -> int:
    """By the account that a write keeps."""
    lake.sql(f"CREATE TABLE IF NOT EXISTS sink (n BIGINT); INSERT INTO sink {select}")
    return lake.value("SELECT bytes_read FROM system.service_tracker ORDER BY started DESC, tid DESC LIMIT 1")


def segments_read(lake: Lake, *command: str) -> int:
    return int(re.search(r"read (\d+) of", lake.run(*command, "--stats").stderr)[1])


def test_json_is_shredded_into_valid_parquet_and_text_is_not(lake: Lake) -> None:
    lines = events(0)
    file = lake.land_lines("raw", lines)
    lake.land_lines("text", (f"line {n}" for n in range(100)))
    assert (layouts_of(lake), layouts_of(lake, "text")) == ({"shredded"}, {"plain"})
    (segment,) = segments_of(lake, "raw")
    assert segment["bytes"] < LINES * 14 and segment["index_bytes"] > 0  # The id is 12 bytes.
    assert pq.read_table(files_of(lake)[0])["line"].to_pylist() == list(range(1, LINES + 1))
    assert lake.run("restore", "raw", file).stdout == file.read_bytes()
    assert lake.rows(
        "SELECT entry->>'$.resource.service', sum((entry->>'status')::INT) FROM raw GROUP BY 1 ORDER BY 1"
    ) == [
        (service, sum(line["status"] for line in lines if line["resource"]["service"] == service))
        for service in ("auth", "billing")
    ]
    wanted = lines[20_000]
    assert [json.loads(row["entry"]) for row in lake.run("search", "raw", wanted["id"], "--format", "json").json()] == [
        wanted
    ]


@pytest.mark.parametrize(
    "select",
    [
        "SELECT sum(CAST(entry->>'status' AS INT)) FROM raw",
        "SELECT count(*) FROM raw WHERE entry->'resource'->>'service' = 'auth' AND entry IS JSON OBJECT",
        "WITH own AS (FROM raw WHERE line > 1) SELECT count(DISTINCT entry->>'resource') FROM own",
        "SELECT count(entry->>'absent') FROM raw JOIN range(9) r(line) USING (line)",
    ],
)
def test_a_path_is_read_without_the_rest_of_its_lines(lake: Lake, select: str) -> None:
    lake.land_lines("raw", events(0))
    assert bytes_read(lake, select) < bytes_read(lake, "SELECT sum(length(entry)) FROM raw") / 10


@pytest.mark.parametrize(
    "condition",
    [
        "entry->>'timestamp' >= '2026-03-01T06:39'",
        "CAST(entry->>'timestamp' AS TIMESTAMP) >= '2026-03-01 06:39'",
        "CAST(entry->>'timestamp' AS TIMESTAMP) BETWEEN TIMESTAMPTZ '2026-03-01 06:39Z' AND now() + INTERVAL 99 YEAR",
        "(entry->>'second')::BIGINT >= 23940 AND (entry->>'status')::INT > 0",
    ],
)
def test_a_filter_on_a_path_skips_row_groups(lake: Lake, condition: str) -> None:
    lake.land_lines("raw", events(0))
    select = f"SELECT count(DISTINCT entry->>'id') FROM raw WHERE {condition}"
    assert lake.value(select) == 60
    # The first group is not read at all, so that damage in it goes unnoticed.
    (file,) = files_of(lake)
    parts = pq.read_metadata(file).row_group(0).column(2)
    with file.open("r+b") as segment:
        segment.seek(parts.data_page_offset)
        segment.write(bytes(parts.total_compressed_size))
    assert lake.value(select) == 60
    assert "it is damaged: the checksum of a column is wrong" in lake.fails("SELECT max(entry->>'id') FROM raw")


def test_a_cast_fails_on_a_bad_value_that_reaches_it_and_on_no_other(lake: Lake) -> None:
    lake.land_lines("raw", [{"kind": "use", "n": n} for n in range(9)] + [{"kind": "note", "n": "many"}])
    assert lake.value("SELECT sum(CAST(entry->>'n' AS INT)) FROM raw WHERE entry->>'kind' = 'use'") == 36
    assert lake.value("SELECT count(*) FROM raw WHERE entry->>'kind' = 'use' AND CAST(entry->>'n' AS INT) > 6") == 2
    for select in ("SELECT sum(CAST(entry->>'n' AS INT)) FROM raw", "FROM raw WHERE CAST(entry->>'n' AS INT) > 99"):
        assert "'many'" in lake.fails(select)


def test_a_merge_copies_full_row_groups_with_their_index(lake: Lake) -> None:
    def parts_of(files: list[Path]) -> list[bytes]:
        return [part for file in files for part in pq.read_table(file)["__ingot_parts"].drop_null().to_pylist()]

    files = [lake.land_lines("raw", events(LINES * number)) for number in range(2)]
    full_groups = parts_of(files_of(lake))[:-1]  # The last is small, and is joined by the small files.
    files += [lake.land_lines("raw", events(LINES * 2 + 10 * number, 10)) for number in range(3)]
    versions = lake.rows("SELECT source, line, ingest_ms FROM raw ORDER BY ALL")
    maintain(lake)
    assert len(files_of(lake)) == 1
    assert parts_of(files_of(lake))[:-1] == full_groups
    assert lake.rows("SELECT source, line, ingest_ms FROM raw ORDER BY ALL") == versions
    assert all(lake.run("restore", "raw", file).stdout == file.read_bytes() for file in files)
    for line in (events(LINES)[-1], events(LINES * 2 + 20, 10)[3]):
        assert lake.value(f"SELECT entry->>'second' FROM raw WHERE has_token(entry, '{line['id']}')") == str(
            line["second"]
        )
    assert segments_read(lake, "search", "raw", "absent") == 0
    assert_sound(lake)


def test_a_merge_makes_a_damaged_index_anew(lake: Lake) -> None:
    for number in range(2):
        lake.land_lines("raw", events(LINES * number))
    flip_a_bit(Path(f"{files_of(lake)[0]}.index"))
    maintain(lake)
    assert lake.value(f"SELECT count(*) FROM raw WHERE has_token(entry, '{events(0)[5]['id']}')") == 1
    assert_sound(lake)


def test_a_merge_sorts_the_row_groups_that_overlap_and_copies_the_others(lake: Lake) -> None:
    lake.sql("CREATE TABLE t (happened TIMESTAMP, note VARCHAR)")
    for first, step, count in ((0, 2, 200_000), (350_001, 2, 100_000), (7, 100_000, 1), (900_000, 1, 3)):
        time = f"make_timestamp(({first} + {step} * n) * 1000000)"
        lake.sql(f"INSERT INTO t SELECT {time}, 'word' || md5(n::TEXT) FROM range({count}) r(n)")
    lake.sql("INSERT INTO t VALUES (NULL, 'untimed')")
    totals = "SELECT count(*), sum(hash(happened, note, ingest_ms, tid, origin_row))::TEXT FROM t"
    before = lake.rows(totals)
    maintain(lake)
    assert lake.rows(totals) == before
    for file in files_of(lake, "t"):
        times = pq.read_table(file)["happened"].drop_null().to_pylist()
        assert times == sorted(times)
    assert lake.value("SELECT count(*) FROM t WHERE note = 'word' || md5('123456')") == 1
    assert_sound(lake)


def test_the_layout_can_be_chosen_and_changed(lake: Lake) -> None:
    lake.sql("CREATE BRONZE TABLE raw WITH (layout = 'plain')")
    files = [lake.land_lines("raw", events(0))]
    assert layouts_of(lake) == {"plain"}
    assert lake.value("SHOW CREATE TABLE raw") == "CREATE BRONZE TABLE raw WITH (layout = 'plain')"
    for layout in ("shredded", "plain"):
        lake.sql(f"ALTER TABLE raw SET (layout = '{layout}')")
        files.append(lake.land_lines("raw", events(LINES * len(files), 50)))
        assert layouts_of(lake) == {"plain", "shredded"}
        assert lake.value("SELECT count(DISTINCT entry->>'id') FROM raw") == LINES + 50 * (len(files) - 1)
        maintain(lake)
        assert layouts_of(lake) == {layout}
        assert lake.value("SELECT layout FROM system.tables WHERE table_name = 'raw'") == layout
    assert all(lake.run("restore", "raw", file).stdout == file.read_bytes() for file in files)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("CREATE BRONZE TABLE other WITH (layout = 'rows')", "layout is 'shredded' or 'plain'"),
        ("CREATE BRONZE TABLE other WITH (time_column = a)", "a bronze table's options are layout and time"),
        ("CREATE BRONZE TABLE other WITH (time = ts)", "time is a JSON path in quotes"),
        ("ALTER TABLE raw SET (time = '$.a[')", "the JSON path '$.a[' is malformed"),
        ("ALTER TABLE raw SET (time = 'http.ts')", "'http.ts' would be one key; a path is written as '$.a.b'"),
        ("ALTER TABLE typed SET (layout = 'plain')", "only a bronze table has a layout"),
        ("CREATE BRONZE TABLE raw WITH (time = 'other')", "exists and differs"),
    ],
)
def test_a_wrong_option_is_refused(lake: Lake, statement: str, message: str) -> None:
    lake.sql("CREATE BRONZE TABLE raw WITH (time = 'ts'); CREATE TABLE typed (n INT)")
    lake.sql("CREATE BRONZE TABLE raw; CREATE BRONZE TABLE raw WITH (time = '$.ts')")
    assert message in lake.fails(statement)


def test_apply_sets_the_options_that_its_files_give(lake: Lake) -> None:
    lake.sql("CREATE BRONZE TABLE raw WITH (layout = 'plain')")
    lake.run("apply", lake.write("tables.sql", "CREATE BRONZE TABLE raw WITH (time = '$.ts');"))
    assert lake.rows("SELECT layout, time_path FROM system.tables") == [("plain", "$.ts")]


def found(lake: Lake, *flags: str) -> list[str]:
    rows = lake.run("search", "raw", "said", *flags, "--format", "json").json()
    return [re.search(r"said\W+(\w+)", row["entry"])[1] for row in rows]


def test_search_and_tail_go_by_the_time_that_a_table_names(lake: Lake, serve: Serve) -> None:
    lake.land_lines(
        "raw", [{"ts": "2026-03-03T00:00:00+01:00", "said": "c"}, {"ts": "2026-03-01T00:00:00Z", "said": "a"}]
    )
    lake.land_lines("raw", [{"ts": 1772409600123, "said": "b"}, "it said untimed"])
    assert "ALTER TABLE raw SET (time = '$.ts')" in lake.run("fields", "raw").stderr
    assert found(lake, "--since", "1h") == ["untimed", "b", "a", "c"]

    lake.sql("ALTER TABLE raw SET (time = 'time')")
    assert "none of these lines has a time at time" in lake.run("fields", "raw").stderr
    lake.sql("ALTER TABLE raw SET (time = '$.ts')")
    assert "ALTER" not in lake.run("fields", "raw").stderr
    assert found(lake) == ["untimed", "c", "b", "a"]
    assert found(lake, "--since", "1h") == ["untimed"]
    assert found(lake, "--since", "2026-03-02T00:00:00.123Z", "--until", "2026-03-02T23:00:00Z") == ["b"]
    tail = lake.run(
        "tail", "raw", "--since", "2026-03-02T00:00:00Z", "--until", "2026-03-04T00:00:00Z", "--format", "json"
    )
    assert [json.loads(json.loads(row)["entry"])["said"] for row in tail.text.splitlines()] == ["c", "b"]

    serve("--roles", "ingest").send_lines("raw", [{"ts": 1772366400.5, "said": "noon"}, {"said": "waiting"}])
    assert found(lake) == ["waiting", "untimed", "c", "b", "noon", "a"]
    assert found(lake, "--until", "2026-03-02T00:00:00Z") == ["noon", "a"]

    lake.sql("ALTER TABLE raw SET (time = NULL)")
    assert found(lake, "--until", "2026-03-02T00:00:00Z") == []


@pytest.mark.parametrize("layout", ["shredded", "plain"])
def test_the_catalog_prunes_by_the_named_time_and_by_no_earlier_one(lake: Lake, layout: str) -> None:
    lake.sql(f"CREATE BRONZE TABLE raw WITH (layout = '{layout}', time = 'timestamp')")
    for day in range(3):
        lake.land_lines("raw", ({"other": "2001-01-01T00:00:00Z"} | line for line in events(86_400 * day, 5)))
    time = "line_time(entry->>'timestamp', ingest_ms)"
    for condition in (
        f"{time} >= '2026-03-03'",
        f"{time} >= '2026-03-03' OR {time} IS NULL",
        "CAST(entry->>'timestamp' AS TIMESTAMP) >= '2026-03-03'",
    ):
        assert lake.value(f"SELECT count(*) FROM raw WHERE {condition}") == 5
        assert segments_read(lake, "sql", f"FROM raw WHERE {condition}") == 1
    lake.sql("ALTER TABLE raw SET (time = 'other')")
    before_2002 = "SELECT count(*) FROM raw WHERE line_time(entry->>'other', ingest_ms) < '2002-01-01'"
    assert lake.value(before_2002) == 15
    maintain(lake)
    assert lake.value(before_2002) == 15
    assert segments_read(lake, "search", "raw", "other", "--since", "2002-01-01T00:00:00Z") == 0


def paths_in(value: Any, path: str = "$") -> dict[str, Any]:
    """Of all that is in an object, with keys that need no escape."""
    if isinstance(value, dict):
        parts = [(f'{path}."{key}"', member) for key, member in value.items() if not re.search(r'["\\\'\0-\x1f]', key)]
    else:
        parts = [(f"{path}[{index}]", item) for index, item in enumerate(value)] if isinstance(value, list) else []
    return {inner: own for step, part in parts for inner, own in ({step: part} | paths_in(part, step)).items()}


def assert_agrees_with_python(lake: Lake, documents: list[str]) -> None:
    expected = [paths_in(json.loads(document)) for document in documents]
    paths = sorted(set().union(*expected))
    assert layouts_of(lake) == {"shredded"}
    select = ", ".join(f"CAST(entry->'{path}' AS VARCHAR)" for path in paths)
    rows = lake.run(
        "sql", "-f", lake.write("paths.sql", f"SELECT [{select}] AS own FROM raw ORDER BY line"), "--format", "json"
    )
    for row, values in zip(rows.json(), expected, strict=True):
        assert [None if text is None else json.loads(text) for text in row["own"]] == [
            values.get(path) for path in paths
        ]


def test_real_log_entries_restore_and_agree_with_python(lake: Lake, shared_data: Path) -> None:
    file = shared_data / "gcp-logentry-gcpdiag" / "entries.ndjson"
    lake.land("raw", file)
    assert lake.run("restore", "raw", file).stdout == file.read_bytes()
    assert_agrees_with_python(lake, file.read_text().splitlines())


def test_every_valid_document_of_the_json_test_suite_can_be_a_value(lake: Lake, shared_data: Path) -> None:
    texts = [
        file.read_bytes().decode().replace("\n", " ") for file in sorted(shared_data.glob("jsontestsuite/y_*.json"))
    ]
    # Twice, so that their keys get columns.
    documents = [f'{{"v":{text}}}' for text in texts for _ in range(2)]
    file = lake.land_lines("raw", documents)
    assert lake.run("restore", "raw", file).stdout == file.read_bytes()
    assert_agrees_with_python(lake, documents)


def test_all_the_public_files_restore(lake: Lake, shared_data: Path) -> None:
    files = [file for file in sorted(shared_data.rglob("*json")) if file.is_file()]
    lake.land("raw", *files, "--copies", "land")
    maintain(lake)
    assert "shredded" in layouts_of(lake)
    lake.run("restore", "raw", "--all", "--to", lake.folder / "restored")
    for file in files:
        assert (lake.folder / "restored" / file.relative_to("/")).read_bytes() == file.read_bytes()
