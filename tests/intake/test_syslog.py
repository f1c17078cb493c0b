"""Syslog by TCP, TLS and UDP."""

import logging.handlers
import socket
import ssl
from contextlib import suppress

import pytest

from certificates import make_certificate
from faults.store import STREAM_FOLDERS, STREAM_OBJECTS, FaultyStore
from harness import TIMEOUT_SECONDS, Lake
from serving import Serve, Server
from shipping import address_of, counted, send_by_tcp

ON = ("--syslog-port", 0)
NEW = b'<165>1 2026-03-01T10:00:00.003Z host app 7 ID47 [x@1 a="\\]"] \xef\xbb\xbfone\n  two'
OLD = b"<34>Mar  1 10:00:00 host su: bad \xff"
COUNT = "SELECT count(*) FROM syslog"


def messages(lake: Lake, where: str = "true") -> list[tuple[bytes, str]]:
    rows = lake.rows(
        f"SELECT hex(coalesce(raw, encode(entry))), eol FROM syslog WHERE {where} ORDER BY tid, origin_row"
    )
    return [(bytes.fromhex(text), eol) for text, eol in rows]


def assert_is_closed_for(server: Server, sent: bytes, cause: str) -> None:
    with socket.create_connection(address_of(server.syslog), TIMEOUT_SECONDS) as connection, suppress(ConnectionError):
        connection.sendall(sent)
        assert connection.recv(1) == b""
    server.wait_for(lambda: f"closed the syslog connection of 127.0.0.1: {cause}" in server.stderr)


def test_it_is_off_unless_asked_for(lake: Lake, serve: Serve) -> None:
    assert serve().syslog is None
    lake.sql("CREATE TABLE typed (n INTEGER)")
    for flags, cause in (
        (("--syslog-table", "t"), "goes with --syslog-port"),
        ((*ON, "--roles", "query"), "needs the ingest role"),
        ((*ON, "--syslog-table", "typed"), "typed is not a bronze table"),
    ):
        refused = lake.run("serve", "--http-port", 0, "--grpc-port", 0, *flags, status=None)
        assert cause in refused.stderr


def test_messages_land_untouched_in_each_framing(lake: Lake, serve: Serve) -> None:
    server = serve(*ON, "--auth", "token")

    with socket.create_connection(address_of(server.syslog)) as slow:
        slow.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in counted(NEW) + counted(OLD + b"\n") + b"\n<1>line\n" + counted(b"<1>cut short")[:-6]:
            slow.sendall(bytes([byte]))
    server.wait_for(lambda: lake.value(COUNT) == 4)
    send_by_tcp(server.syslog, OLD + b"\r\n\n404 <html>\n<1>python\0<1>no end")
    server.wait_for(lambda: lake.value(COUNT) == 8)
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        for datagram in (NEW, b"", b"3 <1>\n"):
            udp.sendto(datagram, address_of(server.syslog))
    server.wait_for(lambda: lake.value(COUNT) == 10)

    assert messages(lake) == [
        *[(NEW, ""), (OLD, "\n"), (b"<1>line", "\n"), (b"<1>cut", "")],
        *[(OLD, "\r\n"), (b"404 <html>", "\n"), (b"<1>python", "\0"), (b"<1>no end", "")],
        *[(NEW, ""), (b"3 <1>", "\n")],
    ]
    assert lake.rows("SELECT regexp_extract(source, '{.*'), count(*) FROM syslog GROUP BY 1 ORDER BY 2") == [
        ('{"transport":"tcp","peer":"127.0.0.1","cut":true}', 1),
        ('{"transport":"udp","peer":"127.0.0.1"}', 2),
        ('{"transport":"tcp","peer":"127.0.0.1"}', 7),
    ]


def test_pythons_handler_into_a_table_that_is_dropped_meanwhile(lake: Lake, serve: Serve) -> None:
    server = serve(*ON, "--syslog-table", "Ops.Raw")
    lake.sql("DROP TABLE ops.raw")

    for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
        handler = logging.handlers.SysLogHandler(address_of(server.syslog), socktype=kind)
        handler.emit(logging.makeLogRecord({"msg": "hello", "levelname": "ERROR"}))
        handler.close()

    server.wait_for(lambda: server.metric("ingot_ingest_records_total") == 2)
    assert lake.rows("SELECT entry FROM ops.raw") == [("<11>hello",)] * 2


def test_with_a_certificate_tcp_takes_only_tls(lake: Lake, serve: Serve) -> None:
    certificate, key = make_certificate(lake.folder, "server")
    server = serve(*ON, "--tls-cert", certificate, "--tls-key", key, ca=certificate)

    assert_is_closed_for(server, b"<1>in the clear\n", "it must speak TLS")
    context = ssl.create_default_context(cafile=certificate)
    with context.wrap_socket(socket.create_connection(address_of(server.syslog)), server_hostname="127.0.0.1") as tls:
        tls.sendall(counted(NEW))

    server.wait_for_value(COUNT, 1)
    assert messages(lake, "source LIKE '%\"tls\"%'") == [(NEW, "")]


@pytest.mark.parametrize(
    ("sent", "cause", "kept"),
    [
        (b"4 <1>a9999999999 <1>", "a message has 9999999999 bytes, and the limit is 8388608", 1),
        (b"<1>a\n<1>" + b"x" * (8 << 20), "a message has more than 8388608 bytes", 1),
        (b"4 <1>ab\n", "a message's length was expected", 1),
        (b"POST / HTTP/1.1\r\n\r\n<1>from a page\n", "it speaks HTTP", 0),
        (b"\x16\x03\x01\x02\x00", "it speaks TLS", 0),
    ],
    ids=["long frame", "long line", "wrong length", "http", "tls"],
)
def test_a_fault_closes_the_connection(lake: Lake, serve: Serve, sent: bytes, cause: str, kept: int) -> None:
    server = serve(*ON)

    assert_is_closed_for(server, sent, cause)

    server.stop()
    assert messages(lake) == [(b"<1>a", "\n" if sent.startswith(b"<") else "")] * kept


def test_a_server_that_is_stopped_stores_what_was_sent(lake: Lake, serve: Serve) -> None:
    server = serve(*ON)

    with socket.create_connection(address_of(server.syslog)) as still_open:
        still_open.sendall(b"<1>first\n")
        server.wait_for_value(COUNT, 1)
        still_open.sendall(b"<1>same\n" * 1000)
        server.stop()

    assert lake.value(COUNT) == 1001


@pytest.mark.parametrize("failing", [STREAM_OBJECTS, STREAM_FOLDERS], ids=["not written", "written, but not synced"])
def test_messages_wait_for_a_failing_store_and_are_stored_once(serve: Serve, store: FaultyStore, failing: str) -> None:
    server = serve(*ON, env=store.env)
    send_by_tcp(server.syslog, b"<1>before\n")
    server.wait_for(lambda: server.metric("ingot_ingest_records_total") == 1)

    store.fail(failing)
    send_by_tcp(server.syslog, b"<1>same\n" * 100)
    server.wait_for(lambda: server.metric("ingot_ingest_requests_total", protocol="syslog", outcome="unavailable"))
    store.mend()

    server.wait_for(lambda: server.metric("ingot_ingest_records_total") == 101)
    assert server.value(COUNT) == 101
