"""Data points that a test writes out, in OTLP's JSON."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from serving import Server

type Message = dict[str, Any]

# 2026-03-01 00:00:00
START_SECONDS = 1_772_323_200
DELTA, CUMULATIVE = 1, 2


def nanos(second: float) -> int:
    return START_SECONDS * 10**9 + round(second * 10**9)


def time_at(second: float) -> str:
    return f"{datetime.fromtimestamp(START_SECONDS + second, UTC):%F %T}"


def key_values(attributes: Mapping[str, str]) -> list[Message]:
    return [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]


def point(second: float, start: float | None = None, labels: Mapping[str, str] | None = None, **values: Any) -> Message:
    """Times are in seconds after START_SECONDS."""
    times = {"timeUnixNano": nanos(second)} | ({} if start is None else {"startTimeUnixNano": nanos(start)})
    return times | values | {"attributes": key_values(labels or {})}


def counter(points: Iterable[Message], temporality: int = CUMULATIVE, is_monotonic: bool = True) -> Message:
    return {"sum": {"aggregationTemporality": temporality, "isMonotonic": is_monotonic, "dataPoints": list(points)}}


def gauge(points: Iterable[Message]) -> Message:
    return {"gauge": {"dataPoints": list(points)}}


def histogram(points: Iterable[Message], temporality: int = CUMULATIVE, kind: str = "histogram") -> Message:
    return {kind: {"aggregationTemporality": temporality, "dataPoints": list(points)}}


def buckets(counts: list[int], bounds: list[float], **values: Any) -> Message:
    return {"bucketCounts": counts, "explicitBounds": bounds, "count": sum(counts)} | values


def send_metric(
    server: Server, name: str, data: Message, resource: Mapping[str, str] | None = None, unit: str = ""
) -> None:
    scopes = [{"metrics": [{"name": name, "unit": unit} | data]}]
    sender = {"attributes": key_values({"service.name": "shop"} | dict(resource or {}))}
    server.post_json("/v1/metrics", {"resourceMetrics": [{"resource": sender, "scopeMetrics": scopes}]})
