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


def otlp_seeds() -> Iterator[bytes]:
    for request in [*map(example, SIGNALS.values()), *random_requests(1, 20, extreme=True)]:
        choice = 2 * list(SIGNALS.values()).index(signal_of(request))
        yield bytes([choice]) + request.SerializeToString()
        yield bytes([choice + 1]) + json.dumps(to_json(request)).encode()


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
        otlp_seeds,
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
