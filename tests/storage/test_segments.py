"""Segments are plain Parquet, which other programs can read."""

import random
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import Lake

ROWS = 500
START = datetime(2026, 3, 1)
TIMES = [START + timedelta(microseconds=1_000_001 * number) for number in range(ROWS)]
PIPELINE = """
CREATE BRONZE TABLE app;
CREATE TABLE by_first (n BIGINT, sent TIMESTAMP, received TIMESTAMP);
CREATE TABLE by_choice (n BIGINT, sent TIMESTAMP, received TIMESTAMP) WITH (time_column = received);
CREATE TABLE nested (id BIGINT, tags VARCHAR[], place STRUCT(city VARCHAR, zip BIGINT), PRIMARY KEY (id));
INSERT INTO by_first SELECT line, entry->>'sent', entry->>'received' FROM app;
INSERT INTO by_choice SELECT line, entry->>'sent', entry->>'received' FROM app;
INSERT INTO nested VALUES (1, ['a'], {'city': 'Oslo', 'zip': 150});
"""
TABLES = ["app", "by_first", "by_choice", "nested"]


@pytest.fixture(scope="module")
def segments(module_lake: Lake) -> dict[str, pq.ParquetFile]:
    """The one segment of each table."""
    rng = random.Random(1)
    pairs = zip(rng.sample(TIMES, ROWS), rng.sample(TIMES, ROWS), strict=True)
    # test_shredded.py has the other layout.
    module_lake.sql("CREATE BRONZE TABLE app WITH (layout = 'plain')")
    module_lake.land_lines("app", [{"sent": f"{sent:%FT%T.%f}999Z", "received": str(got)} for sent, got in pairs])
    module_lake.sql(PIPELINE)
    keys = module_lake.rows("SELECT table_name, object_key FROM system.segments")
    assert sorted(table for table, _ in keys) == sorted(TABLES)
    return {table: pq.ParquetFile(module_lake.path / key) for table, key in keys}


def chunks(segment: pq.ParquetFile) -> dict[str, pq.ColumnChunkMetaData]:
    group = segment.metadata.row_group(0)
    return {chunk.path_in_schema: chunk for chunk in map(group.column, range(group.num_columns))}


def field_ids(field: pa.Field) -> list[int]:
    children = map(field.type.field, range(field.type.num_fields))
    return [int(field.metadata[b"PARQUET:field_id"]), *(number for child in children for number in field_ids(child))]


@pytest.mark.usefixtures("segments")
def test_catalog_lists_exactly_the_files_in_the_lake_with_their_sizes(module_lake: Lake) -> None:
    files = {
        (str(path.relative_to(module_lake.path)), path.stat().st_size, pq.read_metadata(path).num_rows)
        for path in module_lake.path.glob("tables/*/*")
    }
    assert set(module_lake.rows("SELECT object_key, bytes, rows FROM system.segments")) == files


def test_bronze_segment_holds_the_rows_that_sql_shows_in_line_order(
    module_lake: Lake, segments: dict[str, pq.ParquetFile]
) -> None:
    assert segments["app"].read().to_pylist() == module_lake.query(
        "SELECT * EXCLUDE (ingest_ms) FROM app ORDER BY line"
    )


@pytest.mark.parametrize("table", TABLES)
def test_every_field_has_an_id_of_its_own(segments: dict[str, pq.ParquetFile], table: str) -> None:
    ids = [number for field in segments[table].schema_arrow for number in field_ids(field)]
    assert len(set(ids)) == len(ids)
    assert min(ids) > 0


@pytest.mark.parametrize("table", TABLES)
def test_every_column_is_compressed_with_zstd(segments: dict[str, pq.ParquetFile], table: str) -> None:
    assert {chunk.compression for chunk in chunks(segments[table]).values()} == {"ZSTD"}


@pytest.mark.parametrize("table", TABLES)
def test_fresh_segment_has_the_system_columns_but_ingest_ms(segments: dict[str, pq.ParquetFile], table: str) -> None:
    names = segments[table].schema_arrow.names
    links = ["__ingot_replaces"] if "deleted" in names else []
    assert names[names.index("tid") :] == ["tid", "origin_row", "last_tid", *links]
    assert "ingest_ms" not in names


def test_positions_are_delta_encoded(segments: dict[str, pq.ParquetFile]) -> None:
    for name in ("line", "origin_row"):
        assert "DELTA_BINARY_PACKED" in chunks(segments["app"])[name].encodings


def test_timestamps_are_microseconds(segments: dict[str, pq.ParquetFile]) -> None:
    assert segments["by_first"].schema_arrow.field("sent").type == pa.timestamp("us")
    assert chunks(segments["by_first"])["sent"].physical_type == "INT64"


@pytest.mark.parametrize(("table", "time_column"), [("by_first", "sent"), ("by_choice", "received")])
def test_rows_are_sorted_by_the_time_column(segments: dict[str, pq.ParquetFile], table: str, time_column: str) -> None:
    rows = segments[table].read()
    assert rows[time_column].to_pylist() == TIMES
    assert rows["n"].equals(rows["origin_row"])
