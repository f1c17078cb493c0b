"""ClickHouse: a raw MergeTree table for each stream, whose materialized view fills the typed one."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench import named_sql, process, schema, totals
from bench.peers import Loaded, session
from bench.peers.session import Session, literal
from bench.schema import Column, Stream
from bench.usage import Usage
from bench.workload import Logs, RawTable

UNINDEXED = "clickhouse no index"
SYNCED = "SETTINGS fsync_after_insert = 1, fsync_part_directory = 1"
TYPES = {"VARCHAR": "String", "BIGINT": "Int64", "TIMESTAMP": "DateTime64(6)"}
TOTAL_TERMS = {
    "VARCHAR": "length({})",
    "BIGINT": "{}",
    "TIMESTAMP": f"toUnixTimestamp64Micro({{}}) % {totals.PERIOD_MICROS}",
}

# What someone who knows the data would declare.
FEW_VALUES = {"labels", "log_name", "resource", "severity", "host", "region"}
ID_INDEX, TEXT_INDEX = "bloom_filter(0.001) GRANULARITY 1", "text(tokenizer = splitByNonAlpha)"
INDEXES = {"insert_id": ID_INDEX, "id": ID_INDEX, "text_payload": TEXT_INDEX, "message": TEXT_INDEX}
# Raw lines get a token filter, which costs less to build than a text index: about 16 bits for each word of a granule.
RAW_INDEX = "INDEX words lower(entry) TYPE tokenbf_v1(131072, 3, 0) GRANULARITY 1"

# With nothing to merge, the scheduler looks again after about a second, so this much quiet means that none is left.
REST_SECONDS = 3
POLL_SECONDS = 0.1
IDLE_CORES_MAX = 0.1


def create_raw(table: str, *, indexed: bool) -> list[str]:
    """Merges are stopped, since Ingot does none while it loads."""
    parts = ["source LowCardinality(String)", "entry String CODEC(ZSTD(1))", *[RAW_INDEX] * indexed]
    return [
        f"CREATE TABLE {table} ({', '.join(parts)}) ENGINE = MergeTree ORDER BY tuple() {SYNCED}",
        f"SYSTEM STOP MERGES {table}",
    ]


def definition(column: Column) -> str:
    kind = "LowCardinality(String)" if column.name in FEW_VALUES else TYPES[column.type]
    return f"{column.name} {kind} CODEC({'Delta, ' * (column.type == 'TIMESTAMP')}ZSTD(1))"


def refine(stream: Stream) -> str:
    if not stream.is_json:
        values = (f"CAST(extract(entry, {literal(c.pattern)}) AS {TYPES[c.type]}) AS {c.name}" for c in stream.columns)
        return f"SELECT {', '.join(values)} FROM {stream.bronze}"
    # One JSONExtract of a tuple parses each line once. A call for each column would parse it each time.
    record = schema.record_type("Tuple", schema.record_fields(stream.columns, "Tuple", lambda c: TYPES[c.type]))
    values = (f"parsed.{schema.quoted_path(column)} AS {column.name}" for column in stream.columns)
    return f"SELECT {', '.join(values)} FROM (SELECT JSONExtract(entry, '{record}') AS parsed FROM {stream.bronze})"


def create_stream(stream: Stream, *, indexed: bool) -> list[str]:
    key, parts = stream.columns[0].name, [definition(column) for column in stream.columns]
    if indexed:
        parts += [f"INDEX by_{c.name} {c.name} TYPE {INDEXES[c.name]}" for c in stream.columns if c.name in INDEXES]
    return [
        *(f"CREATE DATABASE IF NOT EXISTS {table.partition('.')[0]}" for table in (stream.bronze, stream.silver)),
        *create_raw(stream.bronze, indexed=indexed),
        f"CREATE TABLE {stream.silver} ({', '.join(parts)}) ENGINE = MergeTree ORDER BY {key} {SYNCED}",
        f"SYSTEM STOP MERGES {stream.silver}",
        f"CREATE MATERIALIZED VIEW {stream.task} TO {stream.silver} AS {refine(stream)}",
    ]


def insert_lines(table: str, files: Path) -> str:
    return f"INSERT INTO {table} SELECT _path, line FROM file({literal(files)}, LineAsString)"


def stored_bytes(peer: Session) -> int:
    return int(peer.rows("SELECT sum(bytes_on_disk) FROM system.parts WHERE active")[0][0])


def verify(logs: Logs, peer: Session) -> None:
    for stream in logs.workload.streams:
        logs.verify(peer.engine, stream, *peer.rows(totals.select(stream, stream.silver, TOTAL_TERMS)))


def load(logs: Logs, folder: Path, *, per_file: bool, indexed: bool = True) -> Loaded:
    streams = {}
    with session.opened("clickhouse", folder) as peer:
        for stream in logs.workload.streams:
            peer.ask(*create_stream(stream, indexed=indexed))
            inserts = (insert_lines(stream.bronze, batch) for batch in logs.batches(stream, per_file=per_file))
            streams[stream.name] = peer.ask(*inserts).usage
        verify(logs, peer)
        return Loaded(streams, stored_bytes(peer))


def wait_for_rest(peer: Session) -> tuple[float, float]:
    """The process's CPU clock and the time when its last merge ended.

    It is watched from outside until it is idle, since polling with queries would add to its CPU time.
    """
    cpu_seconds = process.cpu_seconds(peer.worker.pid)
    last_busy = (cpu_seconds, time.perf_counter())
    while time.perf_counter() - last_busy[1] < REST_SECONDS or peer.rows("SELECT 1 FROM system.merges"):
        time.sleep(POLL_SECONDS)
        before, cpu_seconds = cpu_seconds, process.cpu_seconds(peer.worker.pid)
        if cpu_seconds - before > IDLE_CORES_MAX * POLL_SECONDS:
            last_busy = (cpu_seconds, time.perf_counter())
    return last_busy


def load_and_rest(logs: Logs, folder: Path) -> Usage:
    """With indexes, and with the merges that it chooses to do in the background."""
    streams = logs.workload.streams
    with session.opened("clickhouse", folder) as peer:
        peer.ask(*(sql for stream in streams for sql in create_stream(stream, indexed=True)), "SYSTEM START MERGES")
        cpu_before, started = process.cpu_seconds(peer.worker.pid), time.perf_counter()
        peer.ask(*(insert_lines(s.bronze, files) for s in streams for files in logs.batches(s, per_file=False)))
        cpu_after, ended = wait_for_rest(peer)
        used = Usage(cpu_after - cpu_before, ended - started, process.peak_rss_bytes(peer.worker.pid))
        verify(logs, peer)
        return replace(used, stored_bytes=stored_bytes(peer))


def prepare(logs: Logs, folder: Path) -> None:
    """Loaded and merged, for queries."""
    load(logs, folder, per_file=False)
    with session.opened("clickhouse", folder) as peer:
        peer.ask(
            *(f"OPTIMIZE TABLE {t} FINAL" for stream in logs.workload.streams for t in (stream.bronze, stream.silver))
        )


def load_merged(tables: Sequence[RawTable], folder: Path, creates: Sequence[str], inserts: Sequence[str]) -> Usage:
    with session.opened("clickhouse", folder) as peer:
        peer.ask("CREATE DATABASE raw_logs", *creates, "SYSTEM START MERGES")
        # A table that is one part already is not written again.
        merges = (f"OPTIMIZE TABLE {table.name} FINAL SETTINGS optimize_skip_merged_partitions = 1" for table in tables)
        used = peer.ask(*inserts, *merges).usage
        peer.verify_raw(tables)
        return replace(used, stored_bytes=stored_bytes(peer))


def load_raw_strings(tables: Sequence[RawTable], folder: Path) -> Usage:
    creates = [sql for table in tables for sql in create_raw(table.name, indexed=False)]
    return load_merged(tables, folder, creates, [insert_lines(table.name, table.glob) for table in tables])


def load_raw_json(tables: Sequence[RawTable], folder: Path) -> Usage:
    definitions = named_sql.read("paths", "clickhouse_json_tables")
    # A small part would be compact, one file for all columns, from which a path is read at about half the speed.
    creates = [f"{definitions[table.name]} {SYNCED}, min_bytes_for_wide_part = 0" for table in tables]
    inserts = [f"INSERT INTO {table.name} SELECT * FROM file({literal(table.glob)}, JSONAsObject)" for table in tables]
    return load_merged(tables, folder, creates, inserts)


def add_telemetry(peer: Session, records: Path) -> None:
    """Typed as ClickHouse's schemas for OpenTelemetry logs are, with attributes in maps."""
    attributes = "Map(LowCardinality(String), String) CODEC(ZSTD(1))"
    peer.ask(
        f"""CREATE TABLE telemetry (
                timestamp DateTime64(6) CODEC(Delta, ZSTD(1)), service_name LowCardinality(String),
                severity_text LowCardinality(String), severity_number UInt8, trace_id String CODEC(ZSTD(1)),
                span_id String CODEC(ZSTD(1)), body String CODEC(ZSTD(1)),
                resource {attributes}, attributes {attributes},
                INDEX by_trace trace_id TYPE {ID_INDEX}, INDEX by_word body TYPE {TEXT_INDEX}
            ) ENGINE = MergeTree ORDER BY timestamp {SYNCED}""",
        f"INSERT INTO telemetry SELECT * FROM file({literal(records)}, JSONEachRow)",
        "OPTIMIZE TABLE telemetry FINAL",
    )
