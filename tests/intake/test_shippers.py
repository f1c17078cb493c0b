"""What the shippers' protocols promise alike."""

import http.client
import itertools
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pytest

from faults.store import STREAM_OBJECTS, FaultyStore
from harness import Lake
from otlp_messages import wire_logs_of_size
from serving import PUBLISH_OFTEN, Reply, Serve, Server, create_token
from shipping import (
    BULK,
    LOKI,
    NDJSON,
    PROTOBUF,
    V1,
    WRITE,
    Series,
    basic,
    bulk,
    loki_entry,
    loki_stream,
    send_by_tcp,
    snappy,
    write_v1,
)

MS = 1_772_366_400_000
PER_REQUEST = 20

type Send = Callable[[Server, range], Reply]


def to_loki(server: Server, ids: range) -> Reply:
    entries = (loki_entry(MS * 10**6 + 1, str(id)) for id in ids)
    return server.post(LOKI, snappy(loki_stream("{}", *entries)), PROTOBUF, status=None)


def to_elastic(server: Server, ids: range) -> Reply:
    items = (({"create": {"_index": "raw", "_id": str(id)}}, {"id": id}) for id in ids)
    return server.post(BULK, bulk(*items), NDJSON, status=None)


def to_prometheus(server: Server, ids: range) -> Reply:
    series = Series({"__name__": "id"}, [(MS + id, id) for id in ids])
    return server.post(WRITE, snappy(write_v1(series)), V1, status=None)


STORED_IDS: dict[Send, str] = {
    to_loki: "SELECT body::INT FROM telemetry WHERE signal = 'log' ORDER BY 1",
    to_elastic: "SELECT (entry->>'id')::INT FROM raw ORDER BY 1",
    to_prometheus: "SELECT value::INT FROM telemetry WHERE signal = 'metric' ORDER BY 1",
}


def test_a_kill_loses_nothing_acknowledged_and_the_resends_add_nothing_twice(lake: Lake, serve: Serve) -> None:
    acknowledged = dict.fromkeys(STORED_IDS, 0)

    def send_until_killed(send: Send, server: Server) -> None:
        """Begins with the request that had no answer."""
        for first in itertools.count(acknowledged[send], PER_REQUEST):
            try:
                reply = send(server, range(first, first + PER_REQUEST))
            except (OSError, http.client.HTTPException):
                return
            assert reply.status in (200, 204), reply
            acknowledged[send] = first + PER_REQUEST

    for _ in range(3):
        server, goal = serve(*PUBLISH_OFTEN), max(acknowledged.values()) + 5 * PER_REQUEST
        with ThreadPoolExecutor() as pool:
            senders = [pool.submit(send_until_killed, send, server) for send in STORED_IDS]
            try:
                server.wait_for(lambda goal=goal: min(acknowledged.values()) >= goal)
            finally:
                server.kill()
        for sender, (send, select) in zip(senders, STORED_IDS.items(), strict=True):
            sender.result()
            ids = [id for (id,) in lake.rows(select)]
            assert ids == list(range(len(ids)))
            assert len(ids) - acknowledged[send] in (0, PER_REQUEST)


def test_a_kill_loses_no_syslog_message_that_a_query_has_seen(lake: Lake, serve: Serve) -> None:
    server = serve("--syslog-port", 0, "--publish-interval", "1d")
    send_by_tcp(server.syslog, b"".join(b"<1>%d\n" % n for n in range(5000)))
    server.wait_for_value("SELECT count(*) FROM syslog", 5000)

    server.kill()
    lake.run("maintain")

    assert lake.rows("SELECT entry FROM syslog ORDER BY origin_row") == [(f"<1>{n}",) for n in range(5000)]


def test_a_failing_store_gets_the_status_that_each_client_retries(serve: Serve, store: FaultyStore) -> None:
    server = serve(env=store.env)

    store.fail(STREAM_OBJECTS)
    replies = [send(server, range(1)) for send in STORED_IDS]
    # As rsyslog sends it.
    with pytest.raises(http.client.IncompleteRead):
        server.post(BULK, bulk(({"index": {"_index": "raw"}}, {})), status=None)

    assert [(reply.status, reply.headers["Retry-After"]) for reply in replies] == [(503, "1")] * 3
    assert [server.rows(select) for select in STORED_IDS.values()] == [[]] * 3


def test_an_overloaded_server_gives_prometheus_503(serve: Serve) -> None:
    server = serve("--memory-limit", "200MB")
    body = wire_logs_of_size(30 << 20)
    filling = server.connect()
    filling.request("POST", "/v1/logs", body[:1], PROTOBUF | {"Content-Length": str(len(body))})
    server.wait_for(lambda: server.metric("ingot_ingest_buffered_bytes"))

    assert [send(server, range(1)).status for send in STORED_IDS] == [429, 429, 503]
    filling.close()


def test_a_token_may_be_the_basic_password(lake: Lake, serve: Serve) -> None:
    token = create_token(lake, "read")
    server = serve("--auth", "token")
    query = ("/api/v1/query", json.dumps({"sql": "SELECT 1"}))

    server.post(*query, basic(token))
    server.post(*query, basic(token) | {"Origin": server.url})
    server.post(*query, basic(token) | {"Origin": "https://other.example"}, status=403)
    server.post(*query, basic(token) | {"Sec-Fetch-Site": "cross-site"}, status=403)
    server.post(LOKI, b"", basic(token), status=403)
    for header in (basic("wrong")["Authorization"], basic("")["Authorization"], "Basic !", f"Basic {token}", "Basic"):
        server.post(*query, {"Authorization": header}, status=401)
