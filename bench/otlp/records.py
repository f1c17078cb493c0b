"""Seeded log records of a small fleet, as the OTLP requests that its SDKs would send."""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

RECORDS_PER_SECOND = 20_000
BATCH_RECORDS = 512  # The SDKs' default maximum.
INSTANCES = 16  # They take turns to send, so each batch overlaps the others' in time.
BATCH_NANOS = 10**9 * BATCH_RECORDS // RECORDS_PER_SECOND
EPOCH_NANOS = 1_772_323_200 * 10**9

SERVICES = ("gateway", "checkout", "catalog", "payments", "search", "accounts", "shipping", "mailer")
ROUTES = (
    "/cart",
    "/cart/items/{id}",
    "/orders",
    "/orders/{id}",
    "/products/{id}",
    "/search",
    "/session",
    "/users/{id}",
)
METHODS = ("GET", "GET", "GET", "POST", "POST", "PUT", "DELETE")
OUTCOMES = (*[("INFO", 9, 200)] * 15, ("DEBUG", 5, 200), ("INFO", 9, 201), ("INFO", 9, 304), ("WARN", 13, 404))
FAILURE = ("ERROR", 17, 503)
FAILURE_SHARE = 0.02
BODIES = (
    "request {a:032x} for user {n} completed in {ms} ms; sent {m} bytes to client 10.{x}.{y}.7 over keep-alive",
    "order {b:016x} moved from pending to confirmed for customer {n}: {x} items, total {m} cents, payment {a:032x}",
    "cache lookup for key product:{n}:{b:016x} missed on shard {x}; loaded {m} bytes from the primary in {ms} ms",
    "published message {a:032x} to topic events.v2 partition {x} at offset {n}, acknowledged after {ms} ms",
    "query on table inventory returned {y} rows in {ms} ms using connection {x} (transaction {b:016x}, tenant {m})",
    "retrying call to upstream 10.{x}.{y}.12:8443 after {ms} ms, idempotency key {a:032x}, budget left {m}",
)

type Attributes = dict[str, str | int | float | bool]


@dataclass(frozen=True, slots=True)
class Record:
    time_nanos: int
    observed_nanos: int
    severity_text: str
    severity_number: int
    body: str
    trace_id: bytes
    span_id: bytes
    attributes: Attributes


@dataclass(frozen=True)
class Batch:
    resource: Attributes
    scope: str
    records: list[Record]


def earliest_nanos(batch_number: int) -> int:
    """No record of this batch, or of a later one, is older."""
    return EPOCH_NANOS + batch_number * BATCH_NANOS


def make_resource(instance: int, rng: random.Random) -> Attributes:
    service = SERVICES[instance % len(SERVICES)]
    return {
        "service.name": service,
        "service.version": f"2.{instance % len(SERVICES)}.1",
        "service.instance.id": rng.randbytes(16).hex(),
        "deployment.environment.name": "production",
        "k8s.pod.name": f"{service}-{rng.randbytes(5).hex()}",
        "cloud.availability_zone": f"europe-west1-{rng.choice('bcd')}",
        "telemetry.sdk.name": "opentelemetry",
        "process.pid": rng.randrange(2, 32768),
    }


def make_record(sequence: int, time_nanos: int, rng: random.Random) -> Record:
    severity_text, severity_number, status = FAILURE if rng.random() < FAILURE_SHARE else rng.choice(OUTCOMES)
    ms = round(rng.lognormvariate(3, 1), 3)
    bits = rng.getrandbits
    body = rng.choice(BODIES).format(a=bits(128), b=bits(64), n=bits(26), m=bits(17), x=bits(6), y=bits(8), ms=ms)
    attributes: Attributes = {
        "http.request.method": rng.choice(METHODS),
        "http.route": rng.choice(ROUTES),
        "http.response.status_code": status,
        "duration_ms": ms,
        "cache.hit": bool(bits(1)),
        "sequence": sequence,
    }
    trace_id, span_id = rng.randbytes(16), rng.randbytes(8)
    return Record(
        time_nanos, time_nanos + bits(16), severity_text, severity_number, body, trace_id, span_id, attributes
    )


def make_batches(count: int) -> Iterator[Batch]:
    """The same for every call. The attribute `sequence` numbers the records of all batches from 0."""
    rng = random.Random(1)
    resources = [make_resource(instance, rng) for instance in range(INSTANCES)]
    for number in range(count):
        resource = resources[number % INSTANCES]
        times = sorted(earliest_nanos(number) + rng.randrange(INSTANCES * BATCH_NANOS) for _ in range(BATCH_RECORDS))
        records = [make_record(number * BATCH_RECORDS + index, time, rng) for index, time in enumerate(times)]
        yield Batch(resource, f"shop.{resource['service.name']}.handlers", records)


def to_protobuf(batch: Batch) -> bytes:
    fields = {str: "string_value", int: "int_value", float: "double_value", bool: "bool_value"}

    def add_attributes(message: Any, attributes: Attributes) -> None:
        for key, value in attributes.items():
            setattr(message.attributes.add(key=key).value, fields[type(value)], value)

    request = ExportLogsServiceRequest()
    resource_logs = request.resource_logs.add()
    add_attributes(resource_logs.resource, batch.resource)
    scope_logs = resource_logs.scope_logs.add()
    scope_logs.scope.name = batch.scope
    for record in batch.records:
        log = scope_logs.log_records.add(
            time_unix_nano=record.time_nanos,
            observed_time_unix_nano=record.observed_nanos,
            severity_text=record.severity_text,
            severity_number=record.severity_number,
            trace_id=record.trace_id,
            span_id=record.span_id,
            flags=1,
        )
        log.body.string_value = record.body
        add_attributes(log, record.attributes)
    return bytes(request.SerializeToString())


def to_json(batch: Batch) -> bytes:
    fields = {str: "stringValue", int: "intValue", float: "doubleValue", bool: "boolValue"}

    def key_values(attributes: Attributes) -> list[Any]:
        return [
            {"key": key, "value": {fields[type(value)]: str(value) if type(value) is int else value}}
            for key, value in attributes.items()
        ]

    logs = [
        {
            "timeUnixNano": str(record.time_nanos),
            "observedTimeUnixNano": str(record.observed_nanos),
            "severityNumber": record.severity_number,
            "severityText": record.severity_text,
            "body": {"stringValue": record.body},
            "attributes": key_values(record.attributes),
            "flags": 1,
            "traceId": record.trace_id.hex(),
            "spanId": record.span_id.hex(),
        }
        for record in batch.records
    ]
    scope_logs = {"scope": {"name": batch.scope}, "logRecords": logs}
    resource_logs = {"resource": {"attributes": key_values(batch.resource)}, "scopeLogs": [scope_logs]}
    return json.dumps({"resourceLogs": [resource_logs]}, separators=(",", ":")).encode()
