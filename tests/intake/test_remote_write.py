"""Prometheus's remote write, 1.0 and 2.0."""

import math
import re
import time

import pyarrow
import pytest

from harness import REPOSITORY, Lake
from manual.pages import PAGES
from otlp_messages import field, varint
from serving import Serve, Server
from shipping import STALE, V1, V2, WRITE, Series, family, native_histogram, number, snappy, text, write_v1, write_v2

MS = 1_772_366_400_000
TRACE = "4be1c0de5a7d4f0e9c3b2a1908f7e6d5"
IN_ORDER = "ORDER BY tid, origin_row"
COUNTER, GAUGE, HISTOGRAM, SUMMARY = 1, 2, 3, 5


@pytest.fixture(scope="module")
def refusing(module_lake: Lake) -> Server:
    return Server(module_lake)


def write(server: Server, *series: Series, version: int = 1):
    body, headers = (write_v1(*series), V1) if version == 1 else (write_v2(*series), V2)
    return server.post(WRITE, snappy(body), headers, status=204)


def each_minute(name: str, *values: float | bytes, start_ms: int = MS, **labels: str) -> Series:
    return Series({"__name__": name} | labels, [(start_ms + 60_000 * n, value) for n, value in enumerate(values)])


@pytest.mark.parametrize("version", [1, 2])
def test_samples_and_exemplars(serve: Serve, version: int) -> None:
    server = serve()
    labels = {"__name__": "up", "instance": "a:1", "job": "shop", "zone": "é"}
    exemplars = [({"trace_id": TRACE}, 0.25, MS + 5)]
    series = [
        Series(labels, [(MS + 1, 0), (MS + 2, -math.inf), (MS + 3, math.nan), (MS + 4, STALE)]),
        Series(labels, exemplars=exemplars),
        Series({"__name__": "up", "bad": b"\xff", "ingot_table": "other"}, [(MS, 1)], exemplars=exemplars),
    ]

    for _ in range(2):
        reply = write(server, *series, version=version)

    written = [reply.headers[f"X-Prometheus-Remote-Write-{x}-Written"] for x in ("Samples", "Histograms", "Exemplars")]
    assert written == ["5", "0", "2"]
    assert server.rows("SELECT DISTINCT name, service_name, resource, attributes, raw FROM telemetry") == [
        ("up", "shop", {"job": "shop", "instance": "a:1"}, {"zone": "é"}, None)
    ]
    exemplar = {"time_unix_nano": (MS + 5) * 10**6, "as_double": 0.25, "trace_id": TRACE}
    stored = [exemplar | {"filtered_attributes": {"trace_id": TRACE}}]
    assert server.rows(
        f"SELECT epoch_ms(timestamp) - {MS}, value::VARCHAR, flags, exemplars FROM telemetry {IN_ORDER}"
    ) == [
        (1, "0.0", 0, None),
        (2, "-inf", 0, None),
        (3, "nan", 0, None),
        (4, None, 1, None),
        (5, None, 1, stored),
    ]
    assert server.value("SELECT count(*) FROM metric_points(telemetry, 'up')") == 2
    assert server.rows("SELECT value, exemplars, contains(hex(raw), 'FF') FROM other") == [(1, stored, True)]


def test_a_sample_without_a_type_is_read_as_a_counter_or_a_gauge_whatever_its_name(serve: Serve) -> None:
    server = serve()
    names = {"requests_total": "sum", "node_vmstat_pgfault": "gauge", "threads_count": "sum", "celsius": "gauge"}

    write(server, *(each_minute(name, 100, 160, STALE, 5, 65) for name in names))

    for name, guess in names.items():
        whole = f"SELECT any_value(metric_type), sum(increase), avg(value) FROM metric_points(telemetry, '{name}')"
        assert server.rows(whole) == [(guess, 125, 82.5)]
        step = f"FROM metric_steps(telemetry, '{name}', '2026-03-01 12:00', '2026-03-01 12:01', '1 minute')"
        assert server.rows(f"SELECT rate, value {step}") == [(1, 100)]


def test_the_grafana_dashboard_charts_one_of_the_two_readings(serve: Serve) -> None:
    server = serve()
    dashboard = (REPOSITORY / "examples" / "grafana" / "telemetry.json").read_text()
    [charted] = re.findall(r"AS metric, ([^\n]*sum\(rate\).*?) AS value", dashboard)

    write(server, each_minute("requests_total", 100, 160, 280), each_minute("celsius", 100, 160, 280))

    for name, expected in (("requests_total", [1, 2, None]), ("celsius", [100, 160, 280])):
        steps = f"metric_steps(telemetry, '{name}', '2026-03-01 12:00', '2026-03-01 12:03', '1 minute')"
        assert server.rows(f"SELECT {charted} FROM {steps} GROUP BY time ORDER BY time") == [(x,) for x in expected]


def test_types_and_descriptions(serve: Serve) -> None:
    server = serve()
    kinds = {"faults": COUNTER, "threads_count": GAUGE, "wait_count": SUMMARY, "wait": SUMMARY, "s_bucket": HISTOGRAM}
    samples = [(MS, 7), (MS + 1000, 9)]

    typed = [Series({"__name__": x}, samples, kind=k, help="h", unit="s", start_ms=MS - 1000) for x, k in kinds.items()]
    write(server, *typed, version=2)
    server.post(WRITE, snappy(family("faults", COUNTER, "Page faults", "")), V1, status=204)

    totals = [server.rows(f"SELECT sum(increase), max(value) FROM metric_points(telemetry, '{x}')")[0] for x in kinds]
    assert totals == [(9, None), (None, 9), (9, None), (None, 9), (9, None)]
    assert server.rows("SELECT DISTINCT description, unit, metadata FROM telemetry WHERE name = 'faults'") == [
        ("h", "s", {"prometheus.type": "counter"})
    ]
    assert server.rows("SELECT attributes FROM telemetry WHERE name = 'prometheus.metadata'") == [
        ({"name": "faults", "type": "counter", "help": "Page faults", "unit": ""},)
    ]


@pytest.mark.parametrize("version", [1, 2])
def test_native_histograms(serve: Serve, version: int) -> None:
    server = serve()
    fractional = native_histogram(MS, {0: 0.5}, as_floats=True)
    histograms = {
        # Then the resolution halves, the counts come as doubles, and the series ends.
        "sparse": [
            native_histogram(MS, {1: 1, 4: 2}, schema=1, total=8.0),
            native_histogram(MS + 1, {1: 1, 2: 5}, negative={0: 2}, zero_count=1, total=17.5, as_floats=True),
            native_histogram(MS + 2, {}, total=STALE),
        ],
        "custom": [native_histogram(MS + n, {1: n, 3: n}, schema=-53, bounds=[1, 5, 10]) for n in (1, 3)],
        "skipped": [fractional, native_histogram(MS + 1, {0: 1}, reset_hint=3)],
    }

    write(server, *(Series({"__name__": x}, histograms=sent) for x, sent in histograms.items()), version=version)

    def added(name: str) -> list:
        columns = "increase, sum, list_transform(buckets, lambda b: [b.low, b.high, b.count])"
        return server.rows(f"SELECT {columns} FROM metric_points(telemetry, '{name}') ORDER BY timestamp")

    assert server.rows("SELECT scale, positive_offset, positive_bucket_counts FROM telemetry WHERE sum = 8") == [
        (1, 0, [1, 0, 0, 2])
    ]
    assert added("sparse") == [(None, None, None), (6, 9.5, [[-1, -0.5, 2], [-(2**-128), 2**-128, 1], [2, 4, 3]])]
    assert server.rows("SELECT bucket_counts, explicit_bounds FROM telemetry WHERE name = 'custom' AND count = 6") == [
        ([0, 3, 0, 3], [1, 5, 10])
    ]
    assert added("custom")[1][0] == 4
    assert added("skipped") == []
    assert fractional in bytes.fromhex(server.value("SELECT hex(raw) FROM telemetry WHERE raw IS NOT NULL"))


def test_the_manuals_queries(serve: Serve) -> None:
    server = serve()
    start_ms = (int(time.time()) // 60 - 20) * 60_000
    counts = {"0.1": 50, "0.5": 90, "1": 100, "+Inf": 100}
    name = "http_request_duration_seconds_bucket"
    buckets = [each_minute(name, 7, 7 + n, start_ms=start_ms, le=le, pod=p) for le, n in counts.items() for p in "ab"]

    write(server, each_minute("http_requests_total", 0, 120, 300, start_ms=start_ms), *buckets)

    rate, quantile = (step.text for step in PAGES["docs/shippers.md"].steps if "FROM metric_" in step.text)
    assert [row[1] for row in server.rows(rate)][:2] == [2, 3]
    assert server.value(quantile) == pytest.approx(0.75)


def test_zstd_in_place_of_snappy_and_an_unknown_field(serve: Serve) -> None:
    server = serve()
    body = field(1, field(1, text(1, "__name__"), text(2, "up")), field(2, number(2, MS)), field(9, b"newer"))

    server.post(WRITE, pyarrow.compress(body, "zstd", asbytes=True), V1 | {"Content-Encoding": "zstd"}, status=204)

    [(value, raw)] = server.rows("SELECT value, hex(raw) FROM telemetry")
    assert value == 0
    assert b"newer" in bytes.fromhex(raw)


def histograms(*sent: bytes) -> bytes:
    return write_v1(Series({"__name__": "h"}, histograms=sent))


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (write_v1(Series({"job": "a"}, [(MS, 1)])), V1, 400, "a series has no __name__"),
        (write_v1(each_minute("up", 1, start_ms=0)), V1, 400, "a sample of up has no time"),
        (write_v1(each_minute("up", 1, start_ms=-5)), V1, 400, "the time -5 is not milliseconds"),
        (write_v1(each_minute("up", 1, start_ms=MS * 1000)), V1, 400, "is not milliseconds"),
        (write_v1(each_minute("up", 1))[:-1], V1, 400, "in the middle of a field"),
        (write_v2(each_minute("up", 1)), V1, 400, "does the Content-Type name its version?"),
        (write_v1(each_minute("up", 1)), V2, 400, "does the Content-Type name its version?"),
        (text(4, "") + field(5, field(1, b"\0\1")), V2, 400, "there is no symbol 1"),
        (text(4, "a") + field(5, field(1, b"\0")), V2, 400, "the label a has no value"),
        (histograms(native_histogram(MS, {0: -1})), V1, 400, "negative count"),
        (histograms(native_histogram(MS, {0: 1}) + field(12, b"\2")), V1, 400, "spans do not fit"),
        (histograms(native_histogram(MS, {2: 1}, schema=-53, bounds=[1])), V1, 400, "custom bounds"),
        (histograms(native_histogram(MS, {}, schema=99)), V1, 400, "unknown schema 99"),
        (histograms(native_histogram(MS, {0: 1, 2**30: 1})), V1, 413, "more than 1048576 buckets"),
        (histograms(*[native_histogram(MS, {0: 1, 10**6: 1})] * 1000), V1, 413, "histograms span more than"),
        (write_v2(*[each_minute("up", 1, job="x" * 10**6)] * 300), V2, 413, "labels take more than 256 MiB"),
        (write_v1(each_minute("up", *[1] * 300, big="x" * 10**6)), V1, 413, "more than 256 MiB"),
        (b"", V1 | {"Content-Type": "application/x-protobuf;proto=v3"}, 415, "io.prometheus.write.v2.Request"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(refusing: Server, body: bytes, headers: dict[str, str], status: int, cause: str) -> None:
    assert cause in refusing.post(WRITE, snappy(body), headers, status=status).message
    assert refusing.value("SELECT count(*) FROM telemetry") == 0


def test_a_snappy_bomb_is_refused(refusing: Server) -> None:
    assert "64 MiB" in refusing.post(WRITE, snappy(bytes(65 << 20)), V1, status=413).message
    assert "Snappy" in refusing.post(WRITE, varint(60 << 20) + b"\0x", V1, status=400).message
