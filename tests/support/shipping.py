"""The requests of Loki's, Elasticsearch's and Prometheus's clients, and syslog's frames."""

import base64
import itertools
import json
import socket
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow

from otlp_messages import field, varint

LOKI, BULK, WRITE = "/loki/api/v1/push", "/elastic/_bulk", "/api/v1/write"
PROTOBUF = {"Content-Type": "application/x-protobuf"}
NDJSON = {"Content-Type": "application/x-ndjson", "User-Agent": "test"}
V1 = PROTOBUF | {"Content-Encoding": "snappy", "X-Prometheus-Remote-Write-Version": "0.1.0"}
V2 = V1 | {
    "Content-Type": "application/x-protobuf;proto=io.prometheus.write.v2.Request",
    "X-Prometheus-Remote-Write-Version": "2.0.0",
}
# As its bytes, since Python may change a NaN's.
STALE = struct.pack("<Q", 0x7FF0000000000002)

type Labels = Mapping[str, str | bytes]


def basic(token: str) -> dict[str, str]:
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{token}".encode()).decode()}


def snappy(data: bytes) -> bytes:
    return pyarrow.compress(data, "snappy", asbytes=True)


def number(place: int, value: int) -> bytes:
    return varint(place << 3) + varint(value % 2**64)


def double(place: int, value: float | bytes) -> bytes:
    return varint(place << 3 | 1) + (value if isinstance(value, bytes) else struct.pack("<d", value))


def text(place: int, value: str | bytes) -> bytes:
    return field(place, value if isinstance(value, bytes) else value.encode())


def pairs(place: int, labels: Labels) -> bytes:
    return b"".join(field(place, text(1, name), text(2, value)) for name, value in labels.items())


def loki_entry(nanos: int, line: str | bytes, metadata: Labels | None = None, more: bytes = b"") -> bytes:
    seconds, rest = divmod(nanos, 10**9)
    return field(2, field(1, number(1, seconds), number(2, rest)), text(2, line), pairs(3, metadata or {}), more)


def loki_stream(labels: str, *entries: bytes) -> bytes:
    return field(1, text(1, labels), *entries)


def bulk(*items: Sequence[Any]) -> bytes:
    """Each item is its lines, as bytes or as what is to be JSON."""
    lines = (line if isinstance(line, bytes) else json.dumps(line).encode() for item in items for line in item)
    return b"".join(line + b"\n" for line in lines)


@dataclass(frozen=True)
class Series:
    labels: Labels
    samples: Sequence[tuple[int, float | bytes]] = ()
    histograms: Sequence[bytes] = ()
    exemplars: Sequence[tuple[Labels, float, int]] = ()
    # Only in 2.0.
    kind: int = 0
    help: str = ""
    unit: str = ""
    start_ms: int = 0

    @property
    def sample_fields(self) -> bytes:
        return b"".join(field(2, double(1, value), number(2, ms)) for ms, value in self.samples)


def write_v1(*all_series: Series) -> bytes:
    return b"".join(
        field(
            1,
            pairs(1, series.labels),
            series.sample_fields,
            *(field(3, pairs(1, labels), double(2, value), number(3, ms)) for labels, value, ms in series.exemplars),
            *(field(4, histogram) for histogram in series.histograms),
        )
        for series in all_series
    )


def write_v2(*all_series: Series) -> bytes:
    symbols: dict[str | bytes, int] = {"": 0}

    def symbol(word: str | bytes) -> int:
        return symbols.setdefault(word, len(symbols))

    def references(labels: Labels) -> bytes:
        return field(1, *(varint(symbol(word)) for pair in labels.items() for word in pair))

    messages = [
        field(
            5,
            references(series.labels),
            series.sample_fields,
            *(field(3, histogram) for histogram in series.histograms),
            *(field(4, references(labels), double(2, value), number(3, ms)) for labels, value, ms in series.exemplars),
            field(5, number(1, series.kind), number(3, symbol(series.help)), number(4, symbol(series.unit))),
            number(6, series.start_ms),
        )
        for series in all_series
    ]
    return b"".join([*(text(4, word) for word in symbols), *messages])


def family(name: str, kind: int, help: str, unit: str) -> bytes:
    """A request of 1.0 that describes a metric."""
    return field(3, number(1, kind), text(2, name), text(4, help), text(5, unit))


def zigzag(value: int) -> int:
    return 2 * value if value >= 0 else -2 * value - 1


def native_histogram(
    ms: int,
    positive: Mapping[int, Any],
    *,
    negative: Mapping[int, Any] | None = None,
    schema: int = 0,
    zero_count: int = 0,
    total: float | bytes = 0.0,
    reset_hint: int = 0,
    bounds: Sequence[float] = (),
    as_floats: bool = False,
) -> bytes:
    """The sides are counts by their buckets' indexes."""

    def side(place: int, counts: Mapping[int, Any]) -> bytes:
        gaps = [index - before - 1 for before, index in itertools.pairwise([-1, *counts])]
        spans = b"".join(field(place, number(1, zigzag(gap)), number(2, 1)) for gap in gaps)
        if as_floats:
            return spans + field(place + 2, *(struct.pack("<d", count) for count in counts.values()))
        deltas = (count - before for before, count in itertools.pairwise([0, *counts.values()]))
        return spans + field(place + 1, *(varint(zigzag(delta)) for delta in deltas))

    count = sum(positive.values()) + sum((negative or {}).values()) + zero_count
    counts = double(2, count) + double(7, zero_count) if as_floats else number(1, count) + number(6, zero_count)
    head = counts + double(3, total) + number(4, zigzag(schema)) + double(5, 2**-128) + number(14, reset_hint)
    custom = field(16, *(struct.pack("<d", bound) for bound in bounds)) if bounds else b""
    return head + side(8, negative or {}) + side(11, positive) + number(15, ms) + custom


def counted(message: bytes) -> bytes:
    return b"%d %s" % (len(message), message)


def address_of(host_and_port: str) -> tuple[str, int]:
    host, _, port = host_and_port.rpartition(":")
    return host, int(port)


def send_by_tcp(host_and_port: str, data: bytes) -> None:
    with socket.create_connection(address_of(host_and_port)) as connection:
        connection.sendall(data)
