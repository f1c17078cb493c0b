"""Elasticsearch's bulk API."""

import gzip
import json

import pytest
from elasticsearch import Elasticsearch, helpers

from harness import Lake
from manual.pages import PAGES
from serving import Serve, Server, create_token
from shipping import BULK, NDJSON, basic, bulk

ACTION = "regexp_extract(source, '{.*')::JSON"
TABLES = "SELECT table_name FROM system.tables WHERE table_name <> 'telemetry' ORDER BY 1"


@pytest.fixture(scope="module")
def refusing(module_lake: Lake) -> Server:
    return Server(module_lake)


def answers(server: Server, body: bytes, path: str = BULK, **options) -> list[dict]:
    reply = server.post(path, body, NDJSON, **options).json()
    found = [answer for item in reply["items"] for answer in item.values()]
    assert reply["errors"] == any(answer["status"] != 201 for answer in found)
    return found


def test_each_item_is_answered_and_the_good_ones_are_stored(serve: Serve) -> None:
    server = serve()
    items = [
        (201, "", {"index": {}}, b'{ "a": 1 }\r'),
        (400, "update is not supported", {"update": {"_id": "1"}}, {"doc": {}}),
        (400, "delete is not supported", {"delete": {"_id": "1"}}),
        (201, "", {"create": {"_index": "other", "_id": "1", "pipeline": "own"}}, b'{"b":"\xff"}'),
        (409, "already created", {"create": {"_index": "other", "_id": "1"}}, {}),
        (400, "not a JSON object: expected valid JSON", {"index": {}}, b'{"a":'),
        (400, "not a JSON object", {"index": {}}, b""),
        (400, "if_seq_no", {"index": {"_id": "1", "if_seq_no": 3}}, {}),
        (400, "at most 3 parts", {"index": {"_index": "a.b.c.d"}}, {}),
        (400, "system", {"index": {"_index": "system.tables"}}, {}),
        (400, "at most 512 bytes", {"index": {"_id": "x" * 513}}, {}),
        (201, "", {"index": {"_id": 7}}, {"index": {"looks": "like an action"}}),
    ]

    found = answers(server, bulk(*(item[2:] for item in items))[:-1], "/elastic/logs/_bulk?pipeline=p")

    assert [answer["status"] for answer in found] == [item[0] for item in items]
    for answer, (_, cause, *_) in zip(found, items, strict=True):
        assert cause in answer.get("error", {}).get("reason", "")
    assert found[3] == {"_index": "other", "_id": "1", "result": "created", "status": 201}
    assert server.rows(f"SELECT line, entry, eol, raw, {ACTION} FROM logs ORDER BY line") == [
        (1, '{ "a": 1 }', "\r\n", None, {"action": "index", "_index": "logs", "pipeline": "p"}),
        (3, json.dumps(items[-1][-1]), "", None, {"action": "index", "_id": 7, "_index": "logs", "pipeline": "p"}),
    ]
    assert server.rows(f"SELECT entry, hex(raw), {ACTION}->>'pipeline' FROM other") == [
        ('{"b":"\ufffd"}', b'{"b":"\xff"}'.hex().upper(), "own")
    ]
    assert server.rows(TABLES) == [("logs",), ("other",)]
    assert "refused 9 items of a bulk request: update is not supported" in server.stderr


def test_an_index_names_a_table_less_its_date(serve: Serve) -> None:
    server = serve()
    tables = {
        "logstash": ["logstash-2026.03.01", "logstash-2026-03", "Logstash_20260301", "logstash.2026.03.01.23"],
        "filebeat": ["filebeat-8.15.0", "filebeat-7.17.0-2026.03.01-000001"],
        "logs-nginx.access-default": ["logs-nginx.access-default"],
        "port-2026": ["port-2026"],
        "customer-12345678": ["customer-12345678"],
        "api-1.2.3": ["api-1.2.3-2026.03.01"],
    }

    answers(server, bulk(*(({"index": {"_index": index}}, {}) for indexes in tables.values() for index in indexes)))

    assert server.rows(TABLES) == sorted((table,) for table in tables)
    for table, indexes in tables.items():
        quoted = ".".join(f'"{part}"' for part in table.split("."))
        assert server.rows(f"SELECT {ACTION}->>'_index' FROM {quoted} ORDER BY line") == [(x,) for x in indexes]


def test_a_narrowed_token_is_refused_only_the_items_that_have_no_place(lake: Lake, serve: Serve) -> None:
    lake.sql("CREATE BRONZE TABLE shop.raw; CREATE BRONZE TABLE bank.raw; CREATE TELEMETRY TABLE shop.events")
    narrowed, any_table = create_token(lake, "ingest", "--allow", "shop.*"), create_token(lake, "ingest")
    server = serve("--auth", "token")
    indexes = ["shop.raw-2026.03.01", "bank.raw", "shop.missing", "shop.events", "shop.events"]

    found = answers(server, bulk(*(({"index": {"_index": x}}, {"to": x}) for x in indexes)), token=narrowed)
    answers(server, bulk(({"index": {"_index": "missing", "_id": "m"}}, {})), token=any_table)

    assert [answer["status"] for answer in found] == [201, 403, 403, 201, 201]
    assert "this token is for shop.* only, and not for bank.raw" in found[1]["error"]["reason"]
    assert lake.rows("SELECT count(*) FROM shop.raw UNION ALL SELECT count(*) FROM bank.raw") == [(1,), (0,)]
    assert lake.rows("SELECT body FROM shop.events") == [('{"to": "shop.events"}',)] * 2
    rerouted = "SELECT body, attributes->>'ingot.table', attributes->>'ingot.source'->>'_id' FROM telemetry"
    assert lake.rows(rerouted) == [("{}", "missing", "m")]


def test_which_resends_are_stored_once(serve: Serve) -> None:
    server = serve()
    cases = {
        "fine": (1, {"index": {}}, {"@timestamp": "2026-03-01T10:00:00.120Z"}),
        "created": (1, {"create": {"_id": "a"}}, {}),
        "whole": (2, {"index": {}}, {"@timestamp": "2026-03-01T10:00:00.000Z"}),
        "indexed": (2, {"index": {"_id": "a"}}, {}),
    }

    for index, (expected, *item) in cases.items():
        for _ in range(2):
            assert answers(server, bulk(item), f"/elastic/{index}/_bulk")[0]["status"] == 201
        assert server.value(f"SELECT count(*) FROM {index}") == expected, index


def test_the_manuals_view_has_the_latest_document_of_each_id(lake: Lake, serve: Serve) -> None:
    def index(server: Server, *states: str) -> None:
        answers(server, bulk(*(({"index": {"_index": "shop.orders", "_id": "a"}}, {"state": s}) for s in states)))

    server = serve()
    index(server, "new")
    server.sql(next(step.text for step in PAGES["docs/shippers.md"].steps if step.text.startswith("CREATE VIEW")))
    index(server, "paid", "sent")
    assert server.rows("SELECT id, entry->>'state' FROM shop.latest_orders") == [("a", "sent")]
    server.stop()
    index(serve(), "new")
    assert lake.rows("SELECT id, entry->>'state' FROM shop.latest_orders") == [("a", "new")]


def test_a_request_is_retracted_by_its_name(lake: Lake, serve: Serve) -> None:
    server = serve()
    for ids in ("ab", "c"):
        answers(server, bulk(*(({"index": {"_index": "logs", "_id": id}}, {"id": id}) for id in ids)))

    lake.run("retract", "logs", lake.value("SELECT split_part(source, ' ', 1) FROM logs WHERE entry->>'id' = 'a'"))

    assert lake.rows("SELECT entry->>'id' FROM logs") == [("c",)]


def test_pythons_helper_is_told_of_each_failure(lake: Lake, serve: Serve) -> None:
    token = create_token(lake, "write")
    client = Elasticsearch(f"{serve('--auth', 'token').url}/elastic", basic_auth=("u", token), http_compress=True)
    actions = [{"_index": "logs", "n": n} for n in range(1200)] + [{"_op_type": "delete", "_index": "logs", "_id": 1}]

    assert client.ping()
    stored, [failure] = helpers.bulk(client, actions, raise_on_error=False)

    assert (stored, failure["delete"]["status"]) == (1200, 400)
    assert lake.rows("SELECT count(*), sum((entry->>'n')::INT) FROM logs") == [(1200, sum(range(1200)))]


def test_what_filebeat_fluent_bit_and_vector_send(lake: Lake, serve: Serve) -> None:
    """As their source has it."""
    headers = basic(create_token(lake, "write"))
    server = serve("--auth", "token")

    # Filebeat
    assert server.get("/elastic", headers).json()["version"]["number"] == "8.19.0"
    assert server.get("/elastic/_license?human=false", headers).json()["license"]["status"] == "active"
    server.get("/elastic/_ilm/policy/filebeat", headers)
    server.request("HEAD", "/elastic/_index_template/filebeat-8.15.0", None, headers)
    body = gzip.compress(b'{"create":{"_index":"filebeat-8.15.0"}}\n{"message":"a"}\n')
    sent = {"Content-Type": "application/json; charset=UTF-8", "Content-Encoding": "gzip"}
    reply = server.post(f"{BULK}?filter_path=errors,items.*.error,items.*.status", body, headers | sent)
    assert reply.json()["items"][0]["create"]["status"] == 201
    # Fluent Bit
    body = b'{"index":{"_index":"logstash-2026.03.01","_type":"_doc"}}\n{"log":"b"}\n'
    assert '"errors":false,"items":[' in server.post(BULK, body, headers | NDJSON).text
    # Vector
    server.get("/elastic/", headers)
    server.get("/elastic/_cluster/health", headers)
    body = b'{"index":{"_index":"vector-2026.03.01"}}\n{"message":"c"}\n'
    assert not server.post(f"{BULK}?timeout=60s", body, headers | NDJSON).json()["errors"]

    assert lake.rows(TABLES) == [("filebeat",), ("logstash",), ("vector",)]
    assert server.get("/elastic", status=401).headers["WWW-Authenticate"].startswith("Basic")
    refused = server.request("PUT", "/elastic/_ilm/policy/filebeat", "{}", headers, status=400)
    assert "no templates, policies or pipelines" in refused.json()["error"]["reason"]
    server.post("/elastic/logs/_search", "{}", headers, status=404)


@pytest.mark.parametrize(
    ("rest", "status", "cause"),
    [
        (b'{"message":"no action"}\n', 400, "line 3 is not a valid bulk action: its key must be index or create"),
        (b'{"index":{}}\n', 400, "no document follows it"),
        (b'{"index":[]}\n{}\n', 400, "expected an object at byte 10"),
        (b'{"index":{},"create":{}}\n{}\n', 400, "expected '}'"),
        (b'{"delete":{}}\n' * 500_000, 413, "more than 500000 items"),
        (b"".join(b'{"index":{"_index":"t%d"}}\n{}\n' % n for n in range(1000)), 413, "more than 1000 tables"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_malformed_request_is_refused_whole(refusing: Server, rest: bytes, status: int, cause: str) -> None:
    reply = refusing.post(BULK, b'{"index":{"_index":"logs"}}\n{}\n' + rest, NDJSON, status=status)

    assert cause in reply.json()["error"]["reason"]
    assert refusing.rows(TABLES) == []
