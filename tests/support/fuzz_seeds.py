"""Writes the inputs that each fuzzer starts from, made of what the tests and examples use: fuzz_seeds.py FOLDER."""

import gzip
import hashlib
import json
import re
import struct
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

import shipping
from otlp_messages import SIGNALS, example, field, signal_of, to_json, varint
from otlp_random import random_requests

ROOT = Path(__file__).parents[2]
RECORD = {"at": "2026-03-01T00:00:00Z", "a": {"b.c": [1, -2.5e3, None, True]}, "text": 'é "\\\n😀'}


def time_seeds() -> Iterator[bytes]:
    yield from (b"2026-03-01T00:00:03.123456789+05:30", b"2024-02-29 23:59:60,5z", b"1970-01-01t00:00:00-08")
    yield from (b"500ms", b"30d", b"*/5 1-3,7 * JAN MON-FRI", b"30 0 0 29 2 *", b"@daily")


def json_seeds() -> Iterator[bytes]:
    for path in ("text", '$.a."b.c"[1]', '$.a."b.c"[-1]', "$[0].a"):
        for document in (json.dumps(RECORD), json.dumps([RECORD], indent=1, ensure_ascii=False)):
            yield f"{path}\n{document}".encode()


def lines_seeds() -> Iterator[bytes]:
    pretty = json.dumps(RECORD, indent=2, ensure_ascii=False)
    for text in ("one\r\ntwo\n\nthree\r", f"{json.dumps(RECORD)}\n" * 2, f"[\n{pretty},\n{pretty}\n]\n", pretty * 2):
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"):
            yield b"\0" + text.encode(encoding)
        yield b"\0" + gzip.compress(text.encode(), mtime=0)
        yield b"\0" + pa.compress(text.encode(), codec="zstd", asbytes=True)
    outputs = [(0, "stdout", "1"), (0, "stderr", "é <a"), (1, "stdout", " at x\n"), (2, "stderr", "\r\n")]
    outputs += [(3, "stderr", "\tat y\n"), (9, "stdout", "2\n"), (59, "stdout", "cut")]
    cri, docker = "", ""
    for second, stream, log in outputs:
        time = f"2026-03-01T00:00:{second:02}.5Z"
        cri += f"{time} {stream} " + (f"F {log}" if log.endswith("\n") else f"P {log}\n")
        docker += json.dumps({"log": log, "stream": stream, "attrs": {}, "time": time}, separators=(",", ":")) + "\n"
    for splitting, text in ((1, "1\r\n at x\n\n2\n"), (4, cri), (5, docker)):
        for first_line in range(3):
            yield from (bytes([splitting + 6 * first_line]) + text.encode() + end for end in (b"", b"\x50", b"\xa1"))


def logformats_seeds() -> Iterator[bytes]:
    yield rb'at=2026-03-01 msg="a \"b\" \xc3\xa9 \U0001f600\ud83d" cached url=/a?b=c at='
    yield b'<165>1 2026-03-01T00:00:03.003Z host app 12 ID47 [a@1 b="\\]" b="c"][d] \xef\xbb\xbftext'
    yield from (b"<34>Mar  1 00:00:03.5 host su[1]: text", b"2026-03-01T00:00:03+01:00 host a: b", b"1 - - - - - -")


def otlp_seeds() -> Iterator[bytes]:
    for request in [*map(example, SIGNALS.values()), *random_requests(1, 20, extreme=True)]:
        choice = 2 * list(SIGNALS.values()).index(signal_of(request))
        yield bytes([choice]) + request.SerializeToString()
        yield bytes([choice + 1]) + json.dumps(to_json(request)).encode()


def loki_seeds() -> Iterator[bytes]:
    entries = [
        shipping.loki_entry(1772366400 * 10**9 + 1, b"one \xff", {"trace_id": "ab" * 16, "level": "warn"}),
        shipping.loki_entry(-(10**20), b""),
    ]
    for labels in ('{app="a", ingot_table="t"}', r"""{ "a b" = '\x41\101\u00e9\U0001f600\n', c=`\`, }"""):
        push = shipping.loki_stream(labels, *entries)
        yield from (b"\1" + shipping.snappy(push), b"\2" + push)
    values = [["1772366400000000001", json.dumps(RECORD)], [1, "\udc80", {"span_id": "ab" * 8, "n": 1}]]
    for stream in ({"stream": {"level": "info"}, "values": values}, {"values": values, "stream": None, "x": []}):
        yield b"\0" + json.dumps({"streams": [stream]}).encode()


def elastic_seeds() -> Iterator[bytes]:
    items = [
        ({"index": {}}, RECORD),
        ({"create": {"_index": "filebeat-8.1.0-2026.03.01-000001", "_id": "a"}}, {"@timestamp": "10:00:00.5Z"}),
        ({"update": {"_index": "lines", "_id": 1, "if_seq_no": 1}}, {"doc": {}}),
        ({"delete": {"_id": "a"}},),
        ({"index": {"_index": "denied", "routing": None}}, [1]),
    ]
    for count in (2, len(items)):
        yield from (choice + shipping.bulk(*items[:count]) for choice in (b"\0", b"\1"))


def remote_write_seeds() -> Iterator[bytes]:
    labels = {"__name__": "a_total", "job": "j", "ingot_table": "t", "le": "1"}
    histograms = [
        shipping.native_histogram(1, {-2: 1, 3: 4}, negative={0: 2}, zero_count=1),
        shipping.native_histogram(2, {0: 1.5}, as_floats=True, reset_hint=3),
        shipping.native_histogram(3, {1: 2}, schema=-53, bounds=[1, 2]),
    ]
    exemplars = [({"trace_id": "ab" * 16}, 0.5, 1)]
    all_series = [
        shipping.Series(labels, [(1, 1.5), (2, shipping.STALE)], exemplars=exemplars, kind=1, help="h", start_ms=1),
        shipping.Series(labels, exemplars=exemplars),
        *(shipping.Series(labels, histograms=[histogram]) for histogram in histograms),
    ]
    for series in all_series:
        yield from (b"\0" + shipping.write_v1(series), b"\1" + shipping.write_v2(series))
    yield b"\0" + shipping.family("a", 1, "help", "unit")


def syslog_seeds() -> Iterator[bytes]:
    messages = [b"<34>1 2026-03-01T10:00:00Z host app 1 - - one\ntwo\r\n", b"<13>Mar  1 10:00:00 host tag: \xff\0"]
    yield from (b"\3" + b"".join(messages), b"\0" + b"".join(map(shipping.counted, messages)))
    yield from (b"\1GET / HTTP/1.1\r\n", b"\1\x16\x03\x01")


def stream_seeds() -> Iterator[bytes]:
    content = field(8, pa.compress(b"one\ntwo\n", codec="zstd", asbytes=True))
    for target in (field(2, b"raw"), varint(1 << 3) + varint(2) + field(4, b"a.*\nb")):
        yield b"ingot stream 1\n" + field(1, target, varint(7 << 3), varint(2), content) + varint(2 << 3) + varint(1)


def segment_seeds() -> Iterator[bytes]:
    for path in sorted(ROOT.glob("tests/storage/formats/*.tar.xz")):
        with tarfile.open(path) as archive:
            yield from (archive.extractfile(member).read() for member in archive if ".parquet" in member.name)


def shreddable_lines() -> Iterator[bytes]:
    for values in (
        [RECORD] * 3,
        [{"a": {"b": n % 2, f"id{n}": n}, "c": [None, "x", {"b": 1.5}][n % 3]} for n in range(9)],
        [{"a": f"2026-03-01T00:00:0{n}.{n**7}+01:00", "b": f"x{n**9:08x}", "c": f"-{n}.10s"} for n in range(1, 7)],
        [{"a": n * n % 7, "b": f"word {n % 2}"} if n % 50 else [n] for n in range(300)],
    ):
        yield "\n".join(json.dumps(value, separators=(",", ":")) for value in values).encode()[:4000]


def shredder_seeds() -> Iterator[bytes]:
    for lines in shreddable_lines():
        yield from (path + b"\n" + lines for path in (b"c", b"$.a.id3", b'$.a."b.c"[1]'))


def shredded_seeds() -> Iterator[bytes]:
    for lines in shreddable_lines():
        yield from (changes + b"\0" + lines for changes in (b"", b"\x41\x01\x02", b"\x93\x07\xff\x11\x02\x01"))


def sql_seeds() -> Iterator[bytes]:
    for path in sorted([*ROOT.glob("tests/engine/sql/*.test"), *ROOT.glob("examples/**/*.sql")]):
        script = re.sub(r"(?m)^(>|==|!|--).*\n", "", path.read_text())
        yield from (statement.strip().encode() for statement in script.split(";\n"))


def postgres_seeds() -> Iterator[bytes]:
    def message(kind: str, body: bytes = b"") -> bytes:
        return kind.encode() + bytes([len(body)]) + body

    for sql in (
        "BEGIN READ ONLY; SET LOCAL statement_timeout = '1min'; SAVEPOINT a; SHOW ALL; ROLLBACK TO a; DISCARD ALL",
        "SELECT relname, format_type(23, 1)::name FROM pg_catalog.pg_class WHERE relname OPERATOR(pg_catalog.~) 't'",
        "SELECT current_setting('TimeZone'), version(), 't'::regclass FROM information_schema.columns",
    ):
        yield message("Q", sql.encode() + b"\0")
    texts = {23: b"1", 1700: b"-1.5e3", 17: b"\\x00", 1184: b"2026-03-01 00:00:00+01", 1009: b'{1,"a",NULL}'}
    binaries = {20: bytes(8), 701: bytes(8), 1114: bytes(8), 1186: bytes(16), 2950: bytes(16), 3802: b"\1{}"}
    binaries |= {1700: struct.pack("!5h", 1, 0, 0, 2, 5), 1007: struct.pack("!7i", 1, 0, 23, 1, 1, 4, 7)}
    for form, values in enumerate((texts, binaries)):
        for oid, value in values.items():
            parse = message("P", b"s\0SELECT n, [s], $1 FROM public.t\0" + struct.pack("!hi", 1, oid))
            bound = struct.pack("!3hi", 1, form, 1, len(value)) + value + struct.pack("!2h", 1, form)
            run = message("D", b"Pp\0") + message("E", b"p\0\0\0\0\1") + message("C", b"Ss\0") + message("S")
            yield parse + message("D", b"Ss\0") + message("B", b"p\0s\0" + bound) + run


if __name__ == "__main__":
    for make in (
        time_seeds,
        json_seeds,
        lines_seeds,
        logformats_seeds,
        otlp_seeds,
        loki_seeds,
        elastic_seeds,
        remote_write_seeds,
        syslog_seeds,
        stream_seeds,
        segment_seeds,
        shredder_seeds,
        shredded_seeds,
        sql_seeds,
        postgres_seeds,
    ):
        folder = Path(sys.argv[1]) / make.__name__.removesuffix("_seeds")
        folder.mkdir(parents=True, exist_ok=True)
        for seed in make():
            (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
