"""DuckDB: `read_json` straight from the files to Parquet. It keeps no raw lines and syncs nothing."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import duckdb

from bench import schema, totals, usage
from bench.peers import Loaded, session
from bench.peers.session import Session, literal
from bench.schema import Stream
from bench.usage import Usage
from bench.workload import Logs, RawTable


def lines(files: Path) -> str:
    options = (
        "columns = {entry: 'VARCHAR'}, delim = '\x01', quote = '', escape = '', header = false, auto_detect = false"
    )
    return f"read_csv({literal(files)}, {options})"


def refine(stream: Stream, files: Path) -> str:
    if not stream.is_json:
        values = (
            f"CAST(regexp_extract(entry, {literal(c.pattern)}, 1) AS {c.type}) AS {c.name}" for c in stream.columns
        )
        return f"SELECT {', '.join(values)} FROM {lines(files)}"
    fields = schema.record_fields(stream.columns, "STRUCT", lambda column: column.type)
    values = (f"line.{schema.quoted_path(column)} AS {column.name}" for column in stream.columns)
    source = f"read_json({literal(files)}, format = 'newline_delimited', columns = {fields})"
    return f"SELECT {', '.join(values)} FROM {source} AS line"


def parquet(files: Sequence[Path]) -> str:
    return f"read_parquet([{', '.join(map(literal, files))}])"


def verify_parquet(system: str, logs: Logs, stream: Stream, files: Sequence[Path]) -> None:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        logs.verify(system, stream, connection.execute(totals.select(stream, parquet(files))).fetchone())


def load(logs: Logs, folder: Path, *, per_file: bool) -> Loaded:
    streams = {}
    with session.opened("duckdb", folder) as peer:
        for stream in logs.workload.streams:
            batches = logs.batches(stream, per_file=per_file)
            outputs = [folder / f"{stream.name}-{index}.parquet" for index in range(len(batches))]
            copies = (
                f"COPY ({refine(stream, batch)}) TO {literal(output)} (COMPRESSION zstd, COMPRESSION_LEVEL 1)"
                for batch, output in zip(batches, outputs, strict=True)
            )
            streams[stream.name] = peer.ask(*copies).usage
            verify_parquet(peer.engine, logs, stream, outputs)
    return Loaded(streams, usage.folder_bytes(folder))


def create_table(name: str, select: str) -> list[str]:
    return [f"CREATE SCHEMA IF NOT EXISTS {name.partition('.')[0]}", f"CREATE TABLE {name} AS {select}"]


def prepare(logs: Logs, folder: Path) -> None:
    """Raw and typed tables in its own format, for queries."""
    with session.opened("duckdb", folder) as peer:
        for stream in logs.workload.streams:
            (files,) = logs.batches(stream, per_file=False)
            peer.ask(*create_table(stream.bronze, f"FROM {lines(files)}"))
            peer.ask(*create_table(stream.silver, refine(stream, files)))
        peer.ask("CHECKPOINT")


def load_raw(tables: Sequence[RawTable], folder: Path) -> Usage:
    """Lines as strings, in its own format."""
    with session.opened("duckdb", folder) as peer:
        creates = (sql for table in tables for sql in create_table(table.name, f"FROM {lines(table.glob)}"))
        used = peer.ask(*creates, "CHECKPOINT").usage
        peer.verify_raw(tables)
    return replace(used, stored_bytes=usage.folder_bytes(folder))


def add_telemetry(peer: Session, records: Path) -> None:
    select = f"SELECT * REPLACE (CAST(timestamp AS TIMESTAMP) AS timestamp) FROM read_json({literal(records)})"
    peer.ask(f"CREATE TABLE telemetry AS {select}", "CHECKPOINT")
