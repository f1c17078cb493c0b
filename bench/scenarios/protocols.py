"""The server's CPU time for each shipper's protocol, beside that for the same records as OTLP or as lines."""

import itertools
import json
import random
import socket
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from bench import process, report, turns
from bench.lake import Lake
from bench.options import Options
from bench.otlp import load, records, servers
from bench.otlp.clients import JSON, PROTOBUF, HttpClient
from bench.process import BenchmarkError
from bench.usage import Usage

SCALE = 4
ROUNDS, QUICK_ROUNDS = 5, 3
BATCHES_PER_SCALE = 100
WRITES_PER_SCALE, SAMPLES_PER_WRITE = 64, 2000  # Prometheus's default maximum.
TARGETS, SAMPLES_PER_TARGET = 100, 200
CONNECTIONS = 2
RATIO_MAX = 1.5
TABLE = "raw"

LOGS = "SELECT count(*), sum(strlen(body)) FROM telemetry"
LINES = f"SELECT count(*), sum(strlen(entry)) FROM {TABLE}"
POINTS = "SELECT count(*), sum(value) FROM telemetry"

type Labels = Mapping[str, str]


@dataclass(frozen=True)
class Sending:
    path: str | None  # None for syslog.
    content_type: str
    requests: Sequence[bytes]


@dataclass(frozen=True)
class Comparison:
    baseline: tuple[str, Sending]
    others: Mapping[str, Sending]
    totals_sql: str
    totals: tuple[int, int]


@dataclass(frozen=True)
class Sample:
    name: str
    target: Labels
    labels: Labels
    time_ms: int
    value: int


def varint(number: int) -> bytes:
    return bytes([number]) if number < 1 << 7 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number: int, *parts: bytes) -> bytes:
    content = b"".join(parts)
    return varint(number << 3 | 2) + varint(len(content)) + content


def pairs(number: int, labels: Labels) -> bytes:
    return b"".join(field(number, field(1, name.encode()), field(2, value.encode())) for name, value in labels.items())


def snappy(message: bytes) -> bytes:
    return bytes(pyarrow.compress(message, "snappy", asbytes=True))


def as_labels(attributes: records.Attributes) -> dict[str, str]:
    return {key.replace(".", "_"): str(value) for key, value in attributes.items()}


def metadata_of(record: records.Record) -> dict[str, str]:
    ids = {"trace_id": record.trace_id.hex(), "span_id": record.span_id.hex()}
    return as_labels(record.attributes) | ids | {"level": record.severity_text}


def loki_protobuf(batch: records.Batch) -> bytes:
    def entry(record: records.Record) -> bytes:
        seconds, nanos = divmod(record.time_nanos, 10**9)
        time = field(1, b"\x08", varint(seconds), b"\x10", varint(nanos))
        return field(2, time, field(2, record.body.encode()), pairs(3, metadata_of(record)))

    labels = ", ".join(f'{name}="{value}"' for name, value in as_labels(batch.resource).items())
    return snappy(field(1, field(1, f"{{{labels}}}".encode()), *map(entry, batch.records)))


def loki_json(batch: records.Batch) -> bytes:
    values = [[str(record.time_nanos), record.body, metadata_of(record)] for record in batch.records]
    return json.dumps({"streams": [{"stream": as_labels(batch.resource), "values": values}]}).encode()


def logs(batches: Sequence[records.Batch]) -> Comparison:
    bodies = [record.body for batch in batches for record in batch.records]
    route = "/loki/api/v1/push"
    others = {
        "Loki, protobuf": Sending(route, PROTOBUF, [loki_protobuf(batch) for batch in batches]),
        "Loki, JSON": Sending(route, JSON, [loki_json(batch) for batch in batches]),
    }
    otlp = Sending("/v1/logs", PROTOBUF, [records.to_protobuf(batch) for batch in batches])
    return Comparison(("OTLP logs", otlp), others, LOGS, (len(bodies), sum(map(len, bodies))))


def as_lines(batches: Sequence[Sequence[bytes]], others: Mapping[str, Sending], name: str) -> Comparison:
    lines = Sending(f"/api/v1/lines/{TABLE}", "text/plain", [b"\n".join(batch) + b"\n" for batch in batches])
    totals = sum(map(len, batches)), sum(len(line) for batch in batches for line in batch)
    return Comparison((name, lines), others, LINES, totals)


def time_of(record: records.Record) -> str:
    seconds, nanos = divmod(record.time_nanos - records.EPOCH_NANOS, 10**9)
    return f"2026-03-01T{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{nanos // 1000:06}Z"


def documents(batches: Sequence[records.Batch]) -> Comparison:
    def document(batch: records.Batch, record: records.Record) -> bytes:
        fields = {"@timestamp": time_of(record), "message": record.body, "host": batch.resource["k8s.pod.name"]}
        return json.dumps(fields | {"level": record.severity_text} | record.attributes, separators=(",", ":")).encode()

    lines = [[document(batch, record) for record in batch.records] for batch in batches]
    rng = random.Random(1)

    def bulk(has_ids: bool) -> Sending:
        def item(line: bytes) -> bytes:
            own_id = f',"_id":"{rng.randbytes(10).hex()}"' if has_ids else ""
            return f'{{"create":{{"_index":"{TABLE}-2026.03.01"{own_id}}}}}\n'.encode() + line + b"\n"

        return Sending("/elastic/_bulk", JSON, [b"".join(map(item, batch)) for batch in lines])

    return as_lines(lines, {"Bulk": bulk(False), "Bulk, with ids": bulk(True)}, "JSON lines")


def syslog(batches: Sequence[records.Batch]) -> Comparison:
    def message(batch: records.Batch, record: records.Record) -> bytes:
        return f"<134>1 {time_of(record)} {batch.resource['k8s.pod.name']} shop - - - {record.body}".encode()

    lines = [[message(batch, record) for record in batch.records] for batch in batches]
    frames = [b"".join(b"%d %s" % (len(line), line) for line in batch) for batch in lines]
    return as_lines(lines, {"Syslog": Sending(None, "", frames)}, "Text lines")


def make_samples() -> Iterator[Sample]:
    rng = random.Random(1)
    for scrape, target, series in itertools.product(range(10**4), range(TARGETS), range(SAMPLES_PER_TARGET)):
        yield Sample(
            f"shop_{records.SERVICES[series // 8 % 8]}_{series // 64}_{'total' if series < 128 else 'bytes'}",
            {"instance": f"10.0.0.{target}:9100", "job": records.SERVICES[target % 8]},
            {"code": "200", "method": "GET", "route": records.ROUTES[series % 8]},
            records.EPOCH_NANOS // 10**6 + 15_000 * scrape + 149 * target + 1,
            1000 * scrape + rng.randrange(1000),
        )


def remote_write(samples: Sequence[Sample]) -> bytes:
    def series(sample: Sample) -> bytes:
        point = field(2, b"\x09", struct.pack("<d", sample.value), b"\x10", varint(sample.time_ms))
        return field(1, pairs(1, {"__name__": sample.name, **sample.labels, **sample.target}), point)

    return snappy(b"".join(map(series, samples)))


def otlp_metrics(samples: Sequence[Sample]) -> bytes:
    request = ExportMetricsServiceRequest()
    for target, of_target in itertools.groupby(samples, lambda sample: sample.target):
        holder = request.resource_metrics.add()
        for key, value in (("service.name", target["job"]), ("service.instance.id", target["instance"])):
            holder.resource.attributes.add(key=key).value.string_value = value
        scope = holder.scope_metrics.add()
        for name, of_name in itertools.groupby(of_target, lambda sample: sample.name):
            metric = scope.metrics.add(name=name)
            data = metric.sum if name.endswith("_total") else metric.gauge
            if name.endswith("_total"):
                data.aggregation_temporality, data.is_monotonic = 2, True
            for sample in of_name:
                point = data.data_points.add(time_unix_nano=sample.time_ms * 10**6, as_double=sample.value)
                for key, value in sample.labels.items():
                    point.attributes.add(key=key).value.string_value = value
    return bytes(request.SerializeToString())


def metrics(writes: int) -> Comparison:
    batches = list(itertools.islice(itertools.batched(make_samples(), SAMPLES_PER_WRITE), writes))
    otlp = Sending("/v1/metrics", PROTOBUF, [otlp_metrics(batch) for batch in batches])
    written = Sending("/api/v1/write", PROTOBUF, [remote_write(batch) for batch in batches])
    totals = writes * SAMPLES_PER_WRITE, sum(sample.value for batch in batches for sample in batch)
    return Comparison(("OTLP metrics", otlp), {"Remote write": written}, POINTS, totals)


def send_syslog(address: str, frames: Sequence[bytes]) -> None:
    host, _, port = address.rpartition(":")
    with socket.create_connection((host, int(port))) as connection:
        for batch in frames:
            connection.sendall(batch)
        # The server closes its end once it has read all.
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1)


def measure(comparison: Comparison, sending: Sending, folder: Path) -> Usage:
    lake = Lake(folder)
    with servers.ingot(folder, "--roles", "ingest,nursery", "--syslog-port", "0", "--syslog-table", TABLE) as server:
        startup_seconds = process.cpu_seconds(server.pid)
        if sending.path is None:
            send_syslog(server.addresses["syslog"], sending.requests)
        else:
            connect = partial(HttpClient, server.addresses["http"], sending.content_type, sending.path)
            load.send_all(connect, sending.requests, CONNECTIONS)
        life = server.drain()
    if (found := lake.row(f"{comparison.totals_sql} WHERE ingest_ms IS NOT NULL")) != comparison.totals:
        raise BenchmarkError(f"{sending.path or 'syslog'} gave {found}, not {comparison.totals}")
    return Usage(life.cpu_seconds - startup_seconds, 0, life.peak_rss_bytes, lake.stored_bytes())


def run(scratch: Path, options: Options) -> bool:
    scale, rounds = options.scale(SCALE), options.rounds(ROUNDS, quick=QUICK_ROUNDS)
    batches = list(records.make_batches(round(scale * BATCHES_PER_SCALE)))
    print(f"The server's CPU time until all is published and indexed. Medians of {rounds} rounds", flush=True)
    rows, ratios = [], []
    for comparison in (logs(batches), documents(batches), syslog(batches), metrics(round(scale * WRITES_PER_SCALE))):
        baseline, count = comparison.baseline[0], comparison.totals[0]
        sendings = dict([comparison.baseline, *comparison.others.items()])
        used = turns.medians({name: partial(measure, comparison, x) for name, x in sendings.items()}, rounds, scratch)
        for name in comparison.others:
            ours, theirs = used[name].cpu_seconds, used[baseline].cpu_seconds
            ratios.append(ours / theirs)
            micros = (f"{seconds / count * 1e6:.2f}" for seconds in (ours, theirs))
            rows.append([f"{name}; {baseline}", f"{count:,}", *micros, f"{ratios[-1]:.2f}"])
    report.print_table(["protocol; baseline", "records", "µs a record", "baseline's", "ratio"], rows)
    return report.judge_at_most("The highest ratio", max(ratios), RATIO_MAX)
