"""A lake of each released format version, as formats/make_lake.sh wrote it, opens whole and goes on working."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from alerting import Webhook
from harness import Lake
from serving import Serve

ARCHIVES = sorted((Path(__file__).parent / "formats").glob("version-*.tar.xz"))
OWING = "SELECT who, total FROM owing ORDER BY who"


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name.split(".")[0])
def old(lake: Lake, request: pytest.FixtureRequest) -> Lake:
    with tarfile.open(request.param) as archive:
        archive.extractall(lake.folder, filter="data")
    return lake


def test_its_files_rows_and_history_are_there(old: Lake) -> None:
    assert old.run("restore", "raw.app", "app.log").stdout == (old.folder / "log").read_bytes()
    assert old.value("SELECT count(*) FROM raw.app") == 7
    assert old.rows("SELECT at_time, who, amount, tags, note FROM silver WHERE at_time IS NOT NULL") == [
        ("2026-03-01 00:00:00", "ann", 1.5, ["a"], None)
    ]
    assert old.rows(OWING) == [("ann", 17.5), ("bob", 2)]
    assert old.rows("SELECT count(*), count(*) FILTER (deleted) FROM totals ALL VERSIONS") == [(5, 1)]
    assert old.value("SELECT total FROM totals VERSION AS OF PREVIOUS WHERE who = 'cy'") == 8
    assert old.rows("SELECT task, source, line FROM system.rejects WHERE NOT waiting") == [("load", "app.log", 4)]
    assert old.value("SELECT count(*) FROM silver JOIN system.service_tracker AS run ON run.tid = last_tid") == 4


def test_its_windows_sources_and_rejects_go_on_from_where_they_were(old: Lake) -> None:
    grown = (old.folder / "log").read_bytes() + b'\n{"who":"ann","amount":64}\n'
    old.run("land", "raw.app", "-", "--source-name", "app.log", input=grown)
    assert old.rows(OWING) == [("ann", 81.5), ("bob", 34)]

    old.sql("""
        CREATE OR REPLACE TASK load AS INSERT INTO silver (who, amount)
            SELECT entry->>'who', ltrim(entry->>'amount', '$') FROM raw.app WHERE ingest_ms > :parent_version""")
    old.run("rejects", "retry", "load")
    assert old.rows(OWING) == [("ann", 85.5), ("bob", 34)]
    assert old.run("restore", "raw.app", "app.log").stdout == grown


def test_it_can_be_merged_searched_checked_and_rebuilt(old: Lake) -> None:
    old.run("maintain", "--grace", "0s")
    assert old.rows(OWING) == [("ann", 17.5), ("bob", 34)]
    assert [row["line"] for row in old.run("search", "raw.app", "cy", "--format", "json").json()] == [5]
    assert old.run("restore", "raw.app", "app.log").stdout == (old.folder / "log").read_bytes()
    assert "totals: 1 write by hand was applied again" in old.run("rebuild", "silver").stderr
    assert old.rows(OWING) == [("ann", 17.5), ("bob", 34)]
    old.run("retract", "raw.app", "--where", "source = 'app.log' AND line = 1")
    assert old.rows(OWING) == [("ann", 16), ("bob", 34)]
    old.run("check")


def test_why_finds_the_lines_of_its_rows(old: Lake) -> None:
    (told,) = old.run("why", "silver", "--where", "who = 'cy'", "--format", "json").json()
    assert [(line["source"], line["line"]) for line in told["sources"]] == [("app.log", 5)]


def test_it_has_one_of_everything_else(old: Lake) -> None:
    assert old.run("restore", "raw.other", "other.json").stdout == (old.folder / "export.json").read_bytes()
    assert [token["name"] for token in old.run("token", "list", "--format", "json").json()] == ["dashboard"]
    assert old.value("SELECT status FROM system.service_tracker WHERE service = 'nightly'") == "succeeded"
    for ingest_ms_count in (1, 2):  # One request of each kind waits in a stream.
        assert old.rows("SELECT entry FROM raw.other ORDER BY 1") == [("published",), ("waiting",), ('{"id":"é"}',)]
        assert old.rows("SELECT body FROM telemetry ORDER BY 1") == [("published",), ("waiting",)]
        assert old.value("SELECT count(ingest_ms) FROM telemetry") == ingest_ms_count
        old.run("maintain")
    old.run("check")


@pytest.mark.parametrize("old", ARCHIVES[:1], indirect=True, ids=lambda path: path.name)
def test_an_index_of_older_rules_is_passed_over_and_built_again(old: Lake) -> None:
    def search() -> str:
        return old.run("search", "raw.app", "absent", "--stats").stderr

    assert "read 2 of 2 segments" in search()
    old.run("maintain")
    assert "read 0 of" in search()


@pytest.mark.parametrize("old", ARCHIVES[1:], indirect=True, ids=lambda path: path.name)
def test_since_version_6_it_has_holes_skipped_copies_and_a_named_time(old: Lake) -> None:
    holed = bytes(200_000) + b"after\n"
    assert old.run("restore", "raw.files", "holed.log").stdout == holed
    old.run("land", "raw.files", "-", "--source-name", "copy.log", input=holed)
    assert old.rows("SELECT entry FROM raw.files") == [("after",)]
    old.sql("INSERT INTO visits VALUES (1, '1900-01-01', now()); INSERT INTO visits VALUES (2, now(), '1900-01-01')")
    old.run("maintain")
    assert old.rows("SELECT n FROM visits") == [(1,)]


@pytest.mark.parametrize("old", ARCHIVES[1:], indirect=True, ids=lambda path: path.name)
def test_since_version_6_it_has_waiting_rows_replaced_files_and_kept_generations(old: Lake) -> None:
    (told,) = old.run("why", "billed", "--where", "true", "--format", "json").json()
    assert (told["exact"], [line["entry"] for line in told["sources"]]) == (True, ["1"])
    assert old.rows("SELECT n FROM priced") == [(20,)]
    old.sql("INSERT INTO prices VALUES (3, 30)")
    assert old.rows("SELECT n FROM priced ORDER BY n") == [(20,), (30,)]


@pytest.mark.parametrize("old", ARCHIVES[1:], indirect=True, ids=lambda path: path.name)
def test_since_version_6_it_has_materialized_views_and_altered_columns(old: Lake) -> None:
    assert old.rows("SELECT who, seconds, lengths, longest FROM talk") == [("ann", 5, 1, 5)]
    old.sql("INSERT INTO calls VALUES (3, 'ann', 7)")
    assert old.rows("SELECT who, seconds, lengths, longest FROM talk") == [("ann", 19, 2, 7)]
    assert old.rows("SELECT who, seconds FROM unique_calls WHERE id = 1") == [("ann", 5)]
    old.run("check", "--views")


@pytest.mark.parametrize("old", ARCHIVES[1:], indirect=True, ids=lambda path: path.name)
def test_since_version_6_it_has_transactions_and_views_in_postgresqls_dialect(old: Lake) -> None:
    first_step = old.value("SELECT ingest_ms FROM purses WHERE id = 2")
    assert old.rows(f"SELECT n FROM purses VERSION AS OF {first_step} ORDER BY id") == [(4,), (3,)]
    assert old.run("why", "purses", "--where", "id = 1", "--format", "json").json()[0]["exact"]
    assert old.value("SELECT half FROM halves") == 1


@pytest.mark.parametrize("old", ARCHIVES[1:], indirect=True, ids=lambda path: path.name)
def test_since_version_6_it_has_seals_and_erasures(old: Lake) -> None:
    old.run("seal", "verify", "first")
    assert old.value("SELECT sum(cents) FROM dues VERSION AS OF 'first'") == 12
    assert old.rows("SELECT name, delta_cents FROM DIFF(dues, 'first')") == [("yann", 2)]
    old.run("load", "dues", "-", "--source-name", "dues.csv", input=b"name,cents\nzora,6\nyann,8\n")
    assert old.rows("SELECT name, cents FROM dues") == [("yann", 8)]


@pytest.mark.parametrize("old", ARCHIVES[1:], indirect=True, ids=lambda path: path.name)
@pytest.mark.parametrize("table", ["raw.timed", "raw.plain"])
def test_since_version_6_it_has_shredded_lines_and_a_path_that_is_their_time(old: Lake, table: str) -> None:
    assert old.run("restore", table, "timed.log").stdout == (old.folder / "timed.log").read_bytes()
    assert old.rows(f"""
        SELECT sum((entry->>'$.o.n')::DECIMAL), max(entry->>'$.o.k7[0]'), max((entry->>'at')::TIMESTAMP)
          FROM {table} WHERE entry->>'w' = 'w1'""") == [(15000, "7", "2026-03-01 00:04:58.264635")]
    since = old.run("search", table, "w0", "--since", "2026-03-01T00:04:57Z", "--format", "json").json()
    assert len(since) == (2 if table == "raw.timed" else 100)


@pytest.mark.parametrize("old", ARCHIVES[1:], indirect=True, ids=lambda path: path.name)
def test_since_version_6_it_has_open_messages(old: Lake) -> None:
    grown = (old.folder / "pod.log").read_bytes() + b"2026-03-01T12:00:01Z stderr F  no\n"
    old.run("land", "raw.pod", "-", "--source-name", "pod.log", input=grown)
    assert old.rows("SELECT entry->>'log' FROM raw.pod ORDER BY line") == [("one",), ("two\n at x",), ("oh no",)]
    assert old.run("restore", "raw.pod", "pod.log").stdout == grown


@pytest.mark.parametrize("old", ARCHIVES[1:], indirect=True, ids=lambda path: path.name)
def test_since_version_6_it_has_an_alert_whose_notice_waits(old: Lake, serve: Serve, webhook: Webhook) -> None:
    instance = old.value("SELECT instance FROM system.alerts WHERE state = 'firing' AND undelivered = 1")
    serve("--roles", "query", "--notify", f"pager={webhook.url}")
    notice = webhook.wait_for("in_debt")
    assert (notice["instance"], notice["labels"], notice["details"]) == (instance, {"name": "yann"}, {"cents": "9"})


def test_its_json_lines_are_shredded_as_they_merge(old: Lake) -> None:
    old.run("maintain", "--grace", "0s")
    segments = old.rows("SELECT object_key FROM system.segments WHERE table_name = 'raw.app'")
    assert {"entry" in pq.read_schema(old.path / path).names for (path,) in segments} == {False}
    assert old.run("restore", "raw.app", "app.log").stdout == (old.folder / "log").read_bytes()


def schema_of(lake: Path) -> list[tuple]:
    with closing(sqlite3.connect(lake / "catalog.sqlite")) as catalog:
        return catalog.execute("""
            SELECT entry.name, columns.* FROM sqlite_schema AS entry, pragma_table_info(entry.name) AS columns
            UNION ALL SELECT name, tbl_name, sql, NULL, NULL, NULL, NULL FROM sqlite_schema WHERE type = 'index'
            ORDER BY 1, 2""").fetchall()


def test_its_catalog_becomes_that_of_a_new_lake(old: Lake) -> None:
    old.run("status")
    new = Lake(old.folder)
    new.use_path(old.folder / "new")
    new.sql("CREATE BRONZE TABLE raw")
    assert schema_of(old.path) == schema_of(new.path)


def test_its_runs_keep_their_kinds(old: Lake) -> None:
    tasks = {row["task"] for row in old.run("cost", "--by", "task", "--format", "json").json()}
    assert tasks - {"price", "unique_calls", "talk"} == {"load", "add_up"}


def test_a_lake_from_before_the_first_release_is_told_what_opens_it(lake: Lake) -> None:
    lake.sql("CREATE BRONZE TABLE raw")
    with closing(sqlite3.connect(lake.path / "catalog.sqlite")) as catalog, catalog:
        catalog.execute("UPDATE lake SET format_version = 4")
    assert "open it once with the Ingot of commit 5d59023" in lake.run("status", status=1).stderr
