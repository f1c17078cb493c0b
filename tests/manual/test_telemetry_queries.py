"""The SQL blocks of docs/telemetry.md give the right answers on known data."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import pytest

from harness import Lake, wait_until
from manual.pages import PAGES
from metric_points import START_SECONDS, buckets, histogram, key_values, point, send_metric
from serving import PUBLISH_OFTEN, Serve, Server

MS, SECOND, MINUTE = 10**6, 10**9, 60 * 10**9
DOCUMENTED_TRACE, OTHER_TRACE = "4be1c0de5a7d4f0e9c3b2a1908f7e6d5", "07" * 16
SERVER_KIND, CLIENT_KIND, ERROR_STATUS, CUMULATIVE = 2, 3, 2, 2
WARN, ERROR, FATAL = 13, 17, 21

type Message = dict[str, Any]


def documented(heading: str) -> str:
    (block,) = (step.text for step in PAGES["docs/telemetry.md"].steps if step.heading == heading)
    return block


@pytest.fixture
def recently() -> int:
    """The start of a minute that is well within the last hour, in nanoseconds."""
    return (time.time_ns() // MINUTE - 10) * MINUTE


@pytest.fixture
def long_ago(recently: int) -> int:
    return recently - 120 * MINUTE


def export(server: Server, path: str, noun: str, service: str, scope: Message) -> None:
    resource = {"attributes": key_values({"service.name": service})}
    server.post_json(path, {f"resource{noun}": [{"resource": resource, f"scope{noun}": [scope]}]})


def send_logs(server: Server, service: str, *records: Message) -> None:
    export(server, "/v1/logs", "Logs", service, {"logRecords": records})


def send_spans(server: Server, service: str, *spans: Message) -> None:
    export(server, "/v1/traces", "Spans", service, {"spans": spans})


def send_counter(server: Server, service: str, name: str, start: int, values: Mapping[int, int], **labels: str) -> None:
    series = {"startTimeUnixNano": start, "attributes": key_values(labels)}
    points = [series | {"timeUnixNano": at, "asInt": value} for at, value in values.items()]
    metric = {"name": name, "sum": {"aggregationTemporality": CUMULATIVE, "isMonotonic": True, "dataPoints": points}}
    export(server, "/v1/metrics", "Metrics", service, {"metrics": [metric]})


def log(at: int, severity: int, body: str = "text", **fields: Any) -> Message:
    return {"timeUnixNano": at, "severityNumber": severity, "body": {"stringValue": body}, **fields}


def span(at: int, ms: int, number: int = 1, **fields: Any) -> Message:
    times = {"startTimeUnixNano": at, "endTimeUnixNano": at + ms * MS}
    return {"traceId": OTHER_TRACE, "spanId": span_id(number), "name": "work", **times, **fields}


def span_id(number: int) -> str:
    return f"{number:016x}"


def nanoseconds(timestamp: str) -> int:
    return int(datetime.fromisoformat(timestamp).replace(tzinfo=UTC).timestamp()) * SECOND


def test_errors_by_service(serve: Serve, recently: int, long_ago: int) -> None:
    server = serve()
    send_logs(server, "cart", log(recently, ERROR), log(recently, WARN), log(long_ago, ERROR))
    send_logs(server, "pay", log(recently, ERROR), log(recently, FATAL))
    send_spans(server, "pay", span(recently, 5, status={"code": ERROR_STATUS}), span(recently, 5))
    send_logs(server, "healthy", log(recently, WARN))

    assert server.rows(documented("Errors by service")) == [("pay", 2, 1), ("cart", 1, 0)]


def test_one_trace(serve: Serve, recently: int) -> None:
    server = serve()
    child = span(recently + 2 * MS, 7, 2, traceId=DOCUMENTED_TRACE, parentSpanId=span_id(1), name="charge")
    send_spans(server, "pay", child, span(recently, 1))
    send_logs(server, "pay", log(recently + 3 * MS, WARN, "declined", traceId=DOCUMENTED_TRACE, spanId=span_id(2)))
    send_spans(server, "cart", span(recently, 12, 1, traceId=DOCUMENTED_TRACE.upper(), name="checkout"))

    assert [row[1:] for row in server.rows(documented("One trace"))] == [
        ("cart", "checkout", 12, span_id(1), None),
        ("pay", "charge", 7, span_id(2), span_id(1)),
        ("pay", "declined", None, span_id(2), None),
    ]


def test_p99_by_route(serve: Serve, recently: int, long_ago: int) -> None:
    def request(route: str, at: int, ms: int, kind: int = SERVER_KIND) -> Message:
        return span(at, ms, kind=kind, attributes=key_values({"http.route": route}))

    server = serve()
    send_spans(server, "cart", *(request("/cart", recently, ms) for ms in range(1, 201)))
    send_spans(server, "cart", request("/cart", long_ago, 9000), request("/cart", recently, 9000, CLIENT_KIND))
    send_spans(server, "pay", request("/pay", recently, 500))

    assert server.rows(documented("p99 by route")) == [("/pay", 1, 500), ("/cart", 200, 198)]


def test_a_counters_rate_over_several_series_and_a_restart(serve: Serve, recently: int, long_ago: int) -> None:
    first, second, third = (recently + n * MINUTE for n in range(3))
    half = MINUTE // 2
    server = serve()
    send_counter(server, "a", "orders.placed", long_ago, {first: 1000, first + half: 1060, second: 1180}, region="eu")
    send_counter(server, "a", "orders.placed", long_ago, {first: 5, first + half: 35}, region="us")
    send_counter(server, "b", "orders.placed", long_ago, {first + 1: 70, second + half: 130}, region="eu")
    send_counter(server, "a", "orders.placed", second + half, {third: 2, third + half: 32}, region="eu")
    send_counter(server, "a", "orders.lost", long_ago, {first: 0, second: 9999}, region="eu")
    send_counter(server, "c", "orders.placed", 0, {first + n: each for n, each in enumerate([100, 160, 5, 65], 1000)})

    steps = [(nanoseconds(minute), orders) for minute, _, orders in server.rows(documented("A counter's rate"))]
    assert steps == [(first, 60 + 30 + 125), (second, 120 + 60), (third, 2 + 30)]


def test_a_counters_rate_per_second(serve: Serve, recently: int) -> None:
    server = serve()
    send_counter(server, "a", "orders.placed", recently, {recently + n * SECOND: 3 * n for n in range(20, 101, 20)})
    assert [rate for _, rate, _ in server.rows(documented("A counter's rate"))] == pytest.approx([3, 3])


def test_a_histograms_p95(serve: Serve, recently: int) -> None:
    server, second = serve(), recently // SECOND - START_SECONDS
    routes = {"/cart": ([0, 10, 0], 16), "/pay": ([10, 0, 0], 4)}
    points = [
        point(second, second - 60, {"http.route": route}, **buckets(counts, [1, 2], sum=total))
        for route, (counts, total) in routes.items()
    ]
    send_metric(server, "http.server.request.duration", histogram(points))
    assert server.rows(documented("A histogram's p95")) == [("/cart", 1.95, 1.6), ("/pay", 0.95, 0.4)]


def test_a_keyed_table_removes_resends(lake: Lake, serve: Serve, recently: int) -> None:
    server = serve(*PUBLISH_OFTEN)
    server.sql(documented("Resends"))
    first, second = span(recently, 5, 1), span(recently, 6, 2)
    send_spans(server, "cart", first, first)
    send_logs(server, "cart", log(recently, WARN, traceId=OTHER_TRACE, spanId=span_id(3)))
    wait_until(lambda: server.value("SELECT count(*) FROM spans"))
    send_spans(server, "cart", first, second)
    wait_until(lambda: server.value("SELECT count(*) FROM spans") > 1)

    assert lake.value("SELECT count(*) FROM telemetry WHERE signal = 'span'") == 4
    assert lake.rows("SELECT span_id, duration_ns FROM spans ORDER BY span_id") == [
        (span_id(1), 5 * MS),
        (span_id(2), 6 * MS),
    ]
