"""Loki's push, as JSON and as protobuf."""

import gzip
import json

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from harness import Lake
from otlp_messages import field, varint
from serving import Serve, Server, create_token
from shipping import LOKI, PROTOBUF, basic, loki_entry, loki_stream, snappy

NANOS = 1_772_366_400_123_456_789
JSON = {"Content-Type": "application/json"}
TRACE, SPAN = "4be1c0de5a7d4f0e9c3b2a1908f7e6d5", "00f067aa0ba902b7"
IN_ORDER = "ORDER BY tid, origin_row"


@pytest.fixture(scope="module")
def refusing(module_lake: Lake) -> Server:
    return Server(module_lake)


def push(server: Server, *streams: bytes, status: int = 204, **options):
    return server.post(LOKI, snappy(b"".join(streams)), PROTOBUF, status=status, **options)


def test_json_and_protobuf_give_the_same_rows(serve: Serve) -> None:
    server = serve()
    labels = {"app": "shop", "job": "pods", "level": "info", "note": 'é "a", b=\\\n'}
    metadata = {"trace_id": TRACE, "spanID": SPAN, "level": "ERROR"}
    values = [[str(NANOS), "one\n  two"], [str(NANOS + 1), "", metadata]]

    # As Fluent Bit and Vector send it. Keys may come in any order.
    body = json.dumps({"streams": [{"values": values, "stream": labels}]}).encode()
    reply = server.post(LOKI, gzip.compress(body), JSON | {"Content-Encoding": "gzip"}, status=204)
    # As Promtail does, with Go's quoting and no Content-Encoding.
    quoted = r'{app="shop", job="pods", level="info", note="\u00e9 \"a\", b=\\\n"}'
    entries = loki_entry(NANOS, "one\n  two"), loki_entry(NANOS + 1, "", metadata)
    server.post(LOKI, snappy(loki_stream(quoted, *entries)), PROTOBUF, status=204)

    assert reply.body == b""
    columns = (
        "time_unix_nano, timestamp::VARCHAR, body, service_name, severity_text, severity_number, trace_id, span_id"
    )
    time = "2026-03-01 12:00:00.123456"
    assert (
        server.rows(f"SELECT {columns}, resource, attributes, raw FROM telemetry {IN_ORDER}")
        == [
            (NANOS, time, "one\n  two", "shop", "info", 9, None, None, labels, {}, None),
            (NANOS + 1, time, "", "shop", "ERROR", 17, TRACE, SPAN, labels, metadata, None),
        ]
        * 2
    )
    assert server.metric("ingot_ingest_requests_total", protocol="loki", outcome="ok") == 2


def test_the_syntax_of_labels(serve: Serve) -> None:
    server = serve()
    spellings = {
        "{}": {},
        ' { a = "1" ,\n b="}" , } ': {"a": "1", "b": "}"},
        r"""{a='"\'', b=`\n`, "c.d e"="\x41\101\t\U0001F600"}""": {"a": "\"'", "b": "\\n", "c.d e": "AA\t😀"},
    }

    # Some clients name the compression.
    body = snappy(b"".join(loki_stream(labels, loki_entry(NANOS, "x")) for labels in spellings))
    server.post(LOKI, body, PROTOBUF | {"Content-Encoding": "snappy"}, status=204)

    assert [row for (row,) in server.rows(f"SELECT resource FROM telemetry {IN_ORDER}")] == list(spellings.values())


def test_what_the_columns_cannot_hold_is_kept(serve: Serve) -> None:
    server = serve()

    push(server, loki_stream(r'{a="\xfe"}', loki_entry(NANOS, b"bad \xff")))
    push(server, loki_stream("{}", loki_entry(NANOS, "newer", more=field(9, b"unknown"))))
    server.post(
        LOKI, b'{"streams":[{"stream":{"n":7},"values":[[1,"bad \xff"],["2","half \\ud83d"]]}]}', JSON, status=204
    )
    push(server, loki_stream("{}", loki_entry(-62135596800 * 10**9, "Go's zero time")))

    rows = server.rows(f"SELECT body, resource, hex(raw) FROM telemetry {IN_ORDER}")
    assert [row[:2] for row in rows] == [
        ("bad \ufffd", {"a": "\ufffd"}),
        ("newer", {}),
        ("bad \ufffd", {"n": "7"}),
        ("half \ufffd", {"n": "7"}),
        ("Go's zero time", {}),
    ]
    raws = [bytes.fromhex(raw or "") for *_, raw in rows]
    for raw, kept in zip(raws, [b"bad \xff", b"unknown", b"bad \xff", b"half \\ud83d"], strict=False):
        assert kept in raw
    assert b"\xfe" in raws[0]
    assert ExportLogsServiceRequest.FromString(raws[1]).resource_logs[0].scope_logs[0].log_records[0].time_unix_nano
    assert server.rows("SELECT attributes, timestamp = received FROM telemetry WHERE time_unix_nano IS NULL") == [
        ({"loki.timestamp": "-62135596800 s + 0 ns"}, True)
    ]


def test_a_resend_is_stored_once_if_some_time_is_finer_than_a_second(serve: Serve) -> None:
    server = serve()
    whole = loki_entry(1_772_366_400 * 10**9, "coarse")

    for _ in range(2):
        push(server, loki_stream('{case="mixed"}', whole, loki_entry(NANOS, "fine")))
        push(server, loki_stream('{case="whole"}', whole))
    for tenant in ("a", "b", "a"):
        body = snappy(loki_stream('{case="tenants"}', loki_entry(NANOS, "same")))
        server.post(LOKI, body, PROTOBUF | {"X-Scope-OrgID": tenant}, status=204)

    counts = "SELECT resource->>'case', resource->>'__tenant_id__', count(*) FROM telemetry GROUP BY ALL ORDER BY ALL"
    assert server.rows(counts) == [("mixed", None, 2), ("tenants", "a", 1), ("tenants", "b", 1), ("whole", None, 2)]


def test_a_label_names_the_table_within_what_the_token_allows(lake: Lake, serve: Serve) -> None:
    lake.sql("CREATE TELEMETRY TABLE shop.audit; CREATE TELEMETRY TABLE bank.logs")
    token, only_audit = (
        create_token(lake, "ingest", *flags) for flags in (("--table", "shop.logs"), ("--allow", "shop.audit"))
    )
    server = serve("--auth", "token")
    names = ["", "shop.audit", "bank.logs"]
    streams = [loki_stream(f'{{ingot_table="{name}"}}', loki_entry(NANOS, name)) for name in names]

    push(server, *streams, status=401)
    assert "ingot_table" in push(server, *streams, token=only_audit, status=403).message
    server.post(LOKI, snappy(b"".join(streams)), PROTOBUF | basic(token), status=204)

    assert lake.rows("SELECT body FROM shop.logs ORDER BY body") == [("",), ("bank.logs",)]
    assert lake.rows("SELECT body FROM shop.audit") == [("shop.audit",)]
    assert lake.rows("FROM bank.logs") == []
    server.get("/ready")  # Vector asks before it sends.


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('{"streams":[{"stream":{},"values":[["1.5","x"]]}]}', "the time '1.5' is not a whole number"),
        ('{"streams":[{"stream":{},"values":[["1"]]}]}', "a line after the time at byte 40"),
        ('{"streams":[{"stream":{},"values":[["1",{"a":1}]]}]}', "expected a line"),
        ('{"streams":[{"stream":{},"values":[["1","x"]]}', "expected ',' or ']'"),
        ('{"streams":[]} {"streams":[]}', "expected the end"),
        ('{"streams":[{"labels":"{}","entries":[]}]}', "old API"),
        ('{"streams":[{"stream":{},"value":[["1","x"]]}]}', 'expected "values"'),
        ('{"resourceLogs":[]}', "unknown fields, and no entry"),
        ('{"a":' + "[" * 100_000, "at most 1000 levels"),
        (snappy(loki_stream("{a=1}")), "a value in quotes at byte 4 of the labels {a=1}"),
        (snappy(loki_stream('{a=~"1"}')), "a value in quotes"),
        (snappy(loki_stream('{a="1}')), "a closing quote"),
        (snappy(loki_stream(r'{a="\q"}')), "a valid escape"),
        (snappy(loki_stream("{}", loki_entry(1, "x"))[:-1]), "in the middle of a field"),
        (snappy(loki_stream("{}", field(2, b"\x10\x01"))), "wrong wire type"),
        (loki_stream("{}", loki_entry(1, "not compressed")), "Snappy's block format"),
        (varint(2**32 - 1) + b"\0x", "Snappy's block format"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_what_is_malformed_is_refused_with_the_cause(refusing: Server, body: str | bytes, cause: str) -> None:
    assert cause in refusing.post(LOKI, body, JSON if isinstance(body, str) else PROTOBUF, status=400).message
    assert refusing.value("SELECT count(*) FROM telemetry") == 0


def test_what_is_too_large_or_of_another_type_is_refused(refusing: Server) -> None:
    assert "64 MiB" in refusing.post(LOKI, snappy(bytes(65 << 20)), PROTOBUF, status=413).message
    assert "Content-Type" in refusing.post(LOKI, "{}", {"Content-Type": "text/plain"}, status=415).message
    assert "snappy, gzip" in refusing.post(LOKI, "{}", JSON | {"Content-Encoding": "br"}, status=415).message
    refusing.post(LOKI, '{"streams":null}', JSON, status=204)
