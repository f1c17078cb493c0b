"""Every invoice of the example is explained by lines that add up to it, and lineage takes little room."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from cloudrun_day import PIPELINES, SILVER, Day
from harness import Argument, Lake
from provenance import places, why, why_one
from upkeep import copy_lake, maintain, segments_of

LINEAGE_COLUMNS = {"ingest_ms", "tid", "origin_row", "last_tid"}
LINEAGE_SHARE_MAX = 0.03


@pytest.fixture(scope="module")
def day(tmp_path_factory: pytest.TempPathFactory) -> Day:
    """With lines that come late, and lines that come twice."""
    return Day.generate(tmp_path_factory.mktemp("day"), "--disorder", "0.05")


@pytest.fixture(scope="module", params=PIPELINES)
def landed(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory, day: Day) -> Iterator[Lake]:
    lake = Lake(tmp_path_factory.mktemp(request.param).resolve())
    lake.sql(PIPELINES[request.param])
    day.land(lake, "--tasks", "each")
    yield lake
    lake.close()


def explained_invoices(lake: Lake, day: Day, *flags: Argument) -> dict[str, int]:
    """Checks each invoice against its lines, and each line against its file. Returns the amounts."""
    lines = {path: path.read_text().split("\n") for path in day.files("stdout")}
    amounts = {}
    for answer in why(lake, "billing.invoices", "true", *flags):
        invoice, sources = answer["row"], answer["sources"]
        events = [json.loads(source["entry"]) for source in sources]
        assert answer["exact"], answer["gaps"]
        assert all(source["entry"] == lines[Path(source["source"])][source["line"] - 1] for source in sources)
        assert {event["jsonPayload"]["account"] for event in events} == {invoice["account"]}
        assert len({event["insertId"] for event in events}) == len(events) == invoice["events"]
        assert sum(event["jsonPayload"]["amountMicros"] for event in events) == invoice["amount_micros"]
        amounts[f"{invoice['account']} {invoice['day']}"] = invoice["amount_micros"]
    return amounts


def test_every_invoice_adds_up_before_and_after_maintain_and_rebuild(landed: Lake, lake: Lake, day: Day) -> None:
    copy_lake(landed, lake)
    for command in (["status"], ["maintain", "--grace", "0s"], ["rebuild", "ops.stdout_log"]):
        lake.run(*command)
        assert explained_invoices(lake, day) == day.expected["invoice_micros"], command


def test_as_of_explains_an_invoice_as_it_stood_before_late_events_changed_it(landed: Lake, day: Day) -> None:
    noon = landed.value("""SELECT commit_version FROM system.service_tracker
                            WHERE service IN ('billing.invoices', 'billing.roll_up') AND rows_out > 0
                            ORDER BY tid LIMIT 1 OFFSET 11""")
    morning_files = set(day.files("stdout")[:12])
    late_by_account = Counter(
        event["jsonPayload"]["account"]
        for event in map(json.loads, day.files("stdout")[12].read_bytes().splitlines())
        if event.get("jsonPayload", {}).get("eventType") == "billing" and event["timestamp"] < "2026-03-01T12"
    )
    where = f"account = '{late_by_account.most_common(1)[0][0]}'"

    then, now = (
        why_one(landed, "billing.v_invoices", where, "--as-of", noon),
        why_one(landed, "billing.invoices", where),
    )
    assert places(then) == [place for place in places(now) if place[0] in morning_files]
    assert then["row"] == landed.query(f"FROM billing.invoices VERSION AS OF {noon} WHERE {where}")[0]
    assert sum(explained_invoices(landed, day, "--as-of", noon).values()) < sum(day.expected["invoice_micros"].values())


def lineage_share(lake: Lake) -> float:
    """What the lineage columns add to silver's files."""
    lineage_bytes = file_bytes = 0
    for segment in (segment for table in SILVER.values() for segment in segments_of(lake, table)):
        metadata = pq.read_metadata(lake.path / segment["object_key"])
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        chunks = (group.column(index) for group in groups for index in range(group.num_columns))
        lineage_bytes += sum(chunk.total_compressed_size for chunk in chunks if chunk.path_in_schema in LINEAGE_COLUMNS)
        file_bytes += segment["bytes"]
    return lineage_bytes / (file_bytes - lineage_bytes)


def test_lineage_columns_add_under_three_percent_to_silver(landed: Lake, lake: Lake) -> None:
    assert 0 < lineage_share(landed) < LINEAGE_SHARE_MAX
    maintain(copy_lake(landed, lake))
    assert 0 < lineage_share(lake) < LINEAGE_SHARE_MAX
