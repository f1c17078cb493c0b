"""Lines over HTTP, until they are published and indexed, beside ClickHouse's insert."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import inputs, process, report, turns, workload
from bench.lake import Lake
from bench.options import SUBJECT, Options
from bench.otlp import load, servers
from bench.otlp.clients import HttpClient
from bench.peers import clickhouse, session
from bench.process import BenchmarkError
from bench.usage import MB, Usage
from bench.workload import Logs

SCALE = 10
ROUNDS, QUICK_ROUNDS = 3, 3
BATCH_LINES = 10_000  # The least that ClickHouse's manual recommends for an insert.
CONNECTIONS = 4
MB_PER_CPU_SECOND_MIN = 80
CPU_RATIO_MAX, WALL_RATIO_MAX = 0.6, 0.8
TABLE = "raw"

type Totals = tuple[int, int]  # Lines, and their bytes without the endings.


def write_batches(logs: Logs, folder: Path) -> None:
    files = (file for stream in logs.workload.streams for file in logs.files(stream))
    lines = (line for file in files for line in file.read_bytes().splitlines(keepends=True))
    for number, batch in enumerate(itertools.batched(lines, BATCH_LINES)):
        (folder / f"{number:06d}.log").write_bytes(b"".join(batch))


def verify(system: str, found: Sequence[int], expected: Totals) -> None:
    if tuple(found) != expected:
        raise BenchmarkError(f"{system} has {found} lines and bytes, not {expected}")


def into_ingot(requests: Sequence[bytes], expected: Totals, folder: Path) -> Usage:
    lake = Lake(folder)
    lake.ingot("sql", f"CREATE BRONZE TABLE {TABLE}")
    with servers.ingot(folder, "--roles", "ingest,nursery") as server:
        connect = partial(HttpClient, server.addresses["http"], "text/plain", f"/api/v1/lines/{TABLE}")
        startup_seconds, started = process.cpu_seconds(server.pid), time.perf_counter()
        load.send_all(connect, requests, CONNECTIONS)
        life = server.drain()
        wall_seconds = time.perf_counter() - started
    verify(SUBJECT, lake.row(f"SELECT count(*), sum(strlen(entry)) FROM {TABLE} WHERE ingest_ms IS NOT NULL"), expected)
    if unindexed := lake.integer("SELECT count(*) FROM system.segments WHERE coalesce(index_bytes, 0) = 0"):
        raise BenchmarkError(f"{unindexed} published segments have no index")
    return Usage(life.cpu_seconds - startup_seconds, wall_seconds, life.peak_rss_bytes, lake.stored_bytes())


def into_clickhouse(batches: Sequence[Path], expected: Totals, folder: Path) -> Usage:
    with session.opened("clickhouse", folder, CONNECTIONS) as peer:
        for statement in clickhouse.create_raw(TABLE, indexed=True):
            peer.ask(statement)
        used = peer.ask(*(clickhouse.insert_lines(TABLE, batch) for batch in batches)).usage
        verify(peer.engine, peer.rows(f"SELECT count(*), sum(length(entry)) FROM {TABLE}")[0], expected)
        return replace(used, stored_bytes=clickhouse.stored_bytes(peer))


def compare(scratch: Path, options: Options) -> bool:
    logs, rounds = workload.logs(workload.CLOUDRUN, options.scale(SCALE)), options.rounds(ROUNDS, quick=QUICK_ROUNDS)
    sources = [logs.workload.generator, Path(__file__)]
    batches = sorted(inputs.cached("batches", logs.scale, sources, partial(write_batches, logs)).iterdir())
    requests = [batch.read_bytes() for batch in batches]
    lines, size = sum(request.count(b"\n") for request in requests), sum(map(len, requests))
    print(f"{logs}, in {len(batches)} batches over {CONNECTIONS} connections. Medians of {rounds} rounds", flush=True)

    expected = (lines, size - lines)
    systems = {
        SUBJECT: partial(into_ingot, requests, expected),
        "clickhouse": partial(into_clickhouse, batches, expected),
    }
    used = turns.medians(options.chosen(systems), rounds, scratch)
    report.print_usages("to synced and indexed", used)
    print("Every line was stored and indexed, and nothing was merged. Ingot's time ends when its server has exited.")
    ours = used[SUBJECT]
    verdicts = [report.judge_at_least("Ingot's MB a CPU second", size / MB / ours.cpu_seconds, MB_PER_CPU_SECOND_MIN)]
    if theirs := used.get("clickhouse"):
        print("chdb has no HTTP server: it reads each batch from the page cache, and so shares no core with a sender.")
        print("DuckDB and Opteryx are left out, since neither has a server or builds a word index as it inserts.")
        verdicts += [
            report.judge_at_most(
                "Wall time, Ingot / ClickHouse", ours.wall_seconds / theirs.wall_seconds, WALL_RATIO_MAX
            ),
            report.judge_at_most("CPU time, Ingot / ClickHouse", ours.cpu_seconds / theirs.cpu_seconds, CPU_RATIO_MAX),
        ]
    return all(verdicts)
