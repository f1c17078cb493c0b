"""Latency and highest rate of OTLP logs into `ingot serve`, beside a Python receiver."""

import math
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from bench import report
from bench.lake import Lake
from bench.otlp import load, records, servers
from bench.otlp.clients import JSON, PROTOBUF, Exporter, GrpcClient, HttpClient
from bench.otlp.records import BATCH_RECORDS, RECORDS_PER_SECOND
from bench.process import BenchmarkError, Finished
from bench.usage import MB

STEADY_SECONDS = 30
SATURATION_SECONDS = 15
# Saturation goes round these, with a new number in each request. They are more than a segment holds, so the repeated
# records do not compress.
CYCLE_REQUESTS = 512

ACK_P99_SECONDS_MAX = 0.1
QUERYABLE_P99_SECONDS_MAX = 1.0
PYTHON_SPEED_UP_MIN = 4  # In records a CPU second.
SUBJECT, BASELINE = "Ingot, HTTP protobuf", "Python, HTTP protobuf"

type Connect = Callable[[servers.Server], Exporter]
type Cycle = Sequence[load.Template]


@dataclass(frozen=True)
class Throughput:
    records: int
    wall_seconds: float  # From the first request until the server has drained.
    server: Finished
    stored_bytes: int

    @property
    def per_cpu_second(self) -> float:
        return self.records / self.server.cpu_seconds


def http_protobuf(server: servers.Server) -> Exporter:
    return HttpClient(server.addresses["http"], PROTOBUF)


def http_json(server: servers.Server) -> Exporter:
    return HttpClient(server.addresses["http"], JSON)


def grpc_protobuf(server: servers.Server) -> Exporter:
    return GrpcClient(server.addresses["grpc"])


def percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def verify_published(lake: Lake, acknowledged: int) -> None:
    published = lake.integer("SELECT count(*) FROM telemetry WHERE ingest_ms IS NOT NULL")
    if published != acknowledged:
        raise BenchmarkError(f"{published} rows are published for {acknowledged} acknowledged records")


def measure_latency(requests: Sequence[bytes], lake: Lake) -> load.Latencies:
    with servers.ingot(lake.folder) as server:
        latencies = load.steady(server.addresses["http"], requests)
        server.drain()
    verify_published(lake, len(requests) * BATCH_RECORDS)
    shutil.rmtree(lake.folder)
    return latencies


def saturate(server: servers.Server, connect: Connect, cycle: Cycle) -> tuple[int, float, Finished]:
    started = time.perf_counter()
    acknowledged = load.saturate(lambda: connect(server), cycle, SATURATION_SECONDS)
    usage = server.drain()
    return acknowledged, time.perf_counter() - started, usage


def measure_ingot(connect: Connect, cycle: Cycle, lake: Lake) -> Throughput:
    with servers.ingot(lake.folder) as server:
        acknowledged, wall_seconds, usage = saturate(server, connect, cycle)
    verify_published(lake, acknowledged)
    if (rows := lake.integer("SELECT max(rows) FROM system.segments")) > len(cycle) * BATCH_RECORDS:
        raise BenchmarkError(f"a segment of {rows} rows holds repeated records: raise CYCLE_REQUESTS")
    stored_bytes = lake.integer("SELECT sum(bytes) FROM system.segments")
    shutil.rmtree(lake.folder)
    return Throughput(acknowledged, wall_seconds, usage, stored_bytes)


def measure_python(cycle: Cycle, folder: Path) -> Throughput:
    with servers.python_receiver(folder) as server:
        acknowledged, wall_seconds, usage = saturate(server, http_protobuf, cycle)
    files = list(folder.iterdir())
    if (rows := sum(pq.read_metadata(file).num_rows for file in files)) != acknowledged:
        raise BenchmarkError(f"the Python receiver wrote {rows} rows for {acknowledged} acknowledged records")
    return Throughput(acknowledged, wall_seconds, usage, sum(file.stat().st_size for file in files))


def print_latencies(latencies: load.Latencies) -> None:
    rows = {"acknowledged": latencies.acknowledged, "seen by a query": latencies.queryable}
    report.print_table(
        ["from send to", "p50, ms", "p99, ms", "max, ms"],
        [[label, *(f"{percentile(values, p) * 1000:.1f}" for p in (50, 99, 100))] for label, values in rows.items()],
    )


def print_throughputs(throughputs: dict[str, Throughput]) -> None:
    def figures(result: Throughput) -> list[float]:
        return [
            result.records / result.wall_seconds,
            result.per_cpu_second,
            result.server.peak_rss_bytes / MB,
            result.stored_bytes / result.records,
        ]

    report.print_table(
        ["receiver", "records a second", "records a CPU second", "peak RSS, MB", "Parquet bytes a record"],
        [[label, *(f"{x:,.0f}" for x in figures(result))] for label, result in throughputs.items()],
    )


def print_verdicts(latencies: load.Latencies, ours: Throughput, python: Throughput) -> bool:
    ack, queryable = percentile(latencies.acknowledged, 99), percentile(latencies.queryable, 99)
    speed_up = ours.per_cpu_second / python.per_cpu_second
    verdicts = [
        (f"Ack p99 was {ack * 1000:.1f} ms", f"under {ACK_P99_SECONDS_MAX * 1000:.0f} ms", ack < ACK_P99_SECONDS_MAX),
        (
            f"Send-to-queryable p99 was {queryable * 1000:.1f} ms",
            f"under {QUERYABLE_P99_SECONDS_MAX * 1000:,.0f} ms",
            queryable < QUERYABLE_P99_SECONDS_MAX,
        ),
        (
            f"Ingot published {speed_up:.2f} times the Python receiver's records a CPU second",
            f"at least {PYTHON_SPEED_UP_MIN}",
            speed_up >= PYTHON_SPEED_UP_MIN,
        ),
    ]
    for verdict in verdicts:
        report.print_verdict(*verdict)
    return all(met for _, _, met in verdicts)


def run(scratch: Path) -> bool:
    lake = Lake(scratch / "lake")
    steady_count = math.ceil(STEADY_SECONDS * RECORDS_PER_SECOND / BATCH_RECORDS)
    templates = load.make_templates(max(steady_count, CYCLE_REQUESTS), records.to_protobuf)
    requests = [template.numbered(number) for number, template in enumerate(templates[:steady_count])]
    record_bytes = sum(map(len, requests)) / len(requests) / BATCH_RECORDS
    print(f"Requests of {BATCH_RECORDS} log records, each record {record_bytes:.0f} bytes of protobuf")

    print(f"\nA steady {RECORDS_PER_SECOND:,} records a second for {STEADY_SECONDS} s", flush=True)
    latencies = measure_latency(requests, lake)
    print_latencies(latencies)

    print(f"As fast as the receiver takes them for {SATURATION_SECONDS} s, and until all are published", flush=True)
    cycle = templates[:CYCLE_REQUESTS]
    json_cycle = load.make_templates(CYCLE_REQUESTS, records.to_json)
    throughputs = {
        SUBJECT: measure_ingot(http_protobuf, cycle, lake),
        "Ingot, gRPC": measure_ingot(grpc_protobuf, cycle, lake),
        "Ingot, HTTP JSON": measure_ingot(http_json, json_cycle, lake),
        BASELINE: measure_python(cycle, scratch / "python"),
    }
    print_throughputs(throughputs)

    print("Python is python_receiver.py: one synced Parquet file of the main columns for each request, and no queries.")
    print("Every run stored exactly as many rows as it acknowledged records.")
    return print_verdicts(latencies, throughputs[SUBJECT], throughputs[BASELINE])
