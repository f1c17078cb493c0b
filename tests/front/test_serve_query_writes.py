"""Writes through POST /api/v1/query: the tasks that they fire, and idempotency keys."""

import json
from concurrent.futures import ThreadPoolExecutor

import pyarrow.ipc
import pytest

from harness import Lake
from pipelines import IN_WINDOW, copier, numbers_in, triggered
from serving import ENDLESS_QUERY, Serve, Server, create_token

TABLES = "CREATE TABLE t (n BIGINT); CREATE TABLE counter (id INT PRIMARY KEY, n BIGINT);"
PARSE = f"INSERT INTO t SELECT CAST(text AS BIGINT) FROM texts WHERE {IN_WINDOW}"


@pytest.fixture
def server(serve: Serve) -> Server:
    server = serve()
    server.sql(TABLES + "CREATE TABLE texts (text VARCHAR); INSERT INTO counter VALUES (1, 0)")
    return server


def test_fired_tasks_have_run_by_the_reply(server: Server) -> None:
    server.sql(copier("copy", "t", "silver") + copier("relay", "silver", "gold"))
    for n in range(1, 10):
        server.sql(f"INSERT INTO t VALUES ({n})")
        assert server.value("SELECT count(*) FROM gold") == n


def test_failed_task_gives_400_and_the_write_stays(server: Server) -> None:
    server.sql(triggered("parse", "texts", PARSE, "WITH (on_error = 'fail')"))
    assert "parse" in server.sql("INSERT INTO texts VALUES ('ten')", status=400).message
    assert server.rows("SELECT text FROM texts") == [("ten",)]


def test_warnings_come_in_headers_of_one_line_each(serve: Serve) -> None:
    server = serve("--roles", "query")
    server.sql(TABLES + "CREATE TABLE texts (text VARCHAR);" + triggered("parse", "texts", PARSE))

    reply = server.sql("INSERT INTO texts VALUES (:text)", params={"text": "ten\r\nInjected: yes"})

    assert "rejected 1 row" in reply.headers["Ingot-Warning"]
    assert "Injected" not in reply.headers


def test_script_with_a_key_is_applied_once_even_across_a_restart(lake: Lake, serve: Serve, server: Server) -> None:
    script = "INSERT INTO t VALUES (1); INSERT INTO t VALUES (1); UPDATE counter SET n = n + 1; SELECT n FROM counter"
    assert [server.value(script, idempotency_key="k") for _ in range(2)] == [1, 1]
    server.kill()

    restarted = serve()
    assert [restarted.value(script, idempotency_key=key) for key in ("k", "another")] == [1, 2]
    assert numbers_in(lake, "t") == [[1, 1, 1, 1]]


def test_requests_with_one_key_at_once_are_applied_once(lake: Lake, serve: Serve, server: Server) -> None:
    servers = [server, serve()] * 4
    with ThreadPoolExecutor(len(servers)) as pool:
        list(pool.map(lambda one: one.sql("INSERT INTO t VALUES (1)", idempotency_key="k"), servers))
    assert numbers_in(lake, "t") == [[1]]


def test_script_that_failed_midway_goes_on_from_there(lake: Lake, server: Server) -> None:
    script = "INSERT INTO t VALUES (1); INSERT INTO counter VALUES (1, 5)"
    server.sql(script, idempotency_key="k", status=400)
    server.sql("DELETE FROM counter")
    server.sql(script, idempotency_key="k")
    assert numbers_in(lake, "t", "counter") == [[1], [5]]


def test_write_that_changed_nothing_is_not_tried_again(lake: Lake, server: Server) -> None:
    server.sql("DELETE FROM counter WHERE id = 2", idempotency_key="k")
    server.sql("INSERT INTO counter VALUES (2, 7)")
    server.sql("DELETE FROM counter WHERE id = 2", idempotency_key="k")
    assert numbers_in(lake, "counter") == [[0, 7]]


def test_key_is_refused_with_other_sql_other_parameters_or_execute(lake: Lake, server: Server) -> None:
    server.sql("CREATE TASK add AS INSERT INTO t VALUES (9)")
    server.sql("INSERT INTO t VALUES (:n)", params={"n": 1}, idempotency_key="k")

    assert "key" in server.sql("INSERT INTO t VALUES (:n)", params={"n": 2}, idempotency_key="k", status=400).message
    assert "key" in server.sql("INSERT INTO t VALUES (3)", idempotency_key="k", status=400).message
    assert "EXECUTE" in server.sql("EXECUTE add", idempotency_key="another", status=400).message
    assert numbers_in(lake, "t") == [[1]]


def events_of(text: str) -> list[tuple[str, object]]:
    return [next(iter(json.loads(line).items())) for line in text.splitlines()]


def test_events_tell_what_was_committed_before_an_error(serve: Serve) -> None:
    script = (
        "CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1), (2); SELECT max(n) AS n FROM t; SELECT error('late')"
    )
    *told, (kind, message) = events_of(serve().sql(script, format="events").text)
    assert told[:4] == [
        ("note", "created table t"),
        ("note", "t: 2 rows inserted"),
        ("columns", ["n"]),
        ("row", {"n": 2}),
    ]
    assert kind == "error" and "late" in str(message)


def test_only_its_sender_cancels_a_script_and_hears_what_it_committed(serve: Serve, lake: Lake) -> None:
    lake.sql("CREATE TABLE t (n INTEGER)")
    other = create_token(lake, "admin")
    server = serve()
    server.post_json("/api/v1/query/cancel", {"id": "q"}, status=404)
    connection = server.begin_sql(f"INSERT INTO t VALUES (1); {ENDLESS_QUERY}", format="events", id="q")
    reply = connection.getresponse()
    assert json.loads(reply.readline()) == {"note": "t: 1 row inserted"}
    server.post_json("/api/v1/query/cancel", {"id": "q"}, token=other, status=404)
    server.post_json("/api/v1/query/cancel", {"id": "q"})
    kind, message = events_of(reply.read().decode())[-1]
    connection.close()
    assert kind == "error" and "its sender asked" in str(message)


def test_one_result_of_a_script_is_chosen(serve: Serve) -> None:
    server, script = serve(), "SELECT 1 AS a; SELECT 2 AS b; SHOW TABLES"
    assert server.sql(script, format="csv", result=2).text.split() == ["b", "2"]
    assert pyarrow.ipc.open_stream(server.sql(script, format="arrow", result=2).body).read_all().to_pylist() == [
        {"b": 2}
    ]
    assert "no result 4" in server.sql(script, result=4, status=400).message
    assert "whole number" in server.sql(script, result=0, status=400).message


def test_only_a_write_that_the_token_may_make_is_marked_as_held_back(serve: Serve, lake: Lake) -> None:
    lake.sql("CREATE TABLE t (n INTEGER)")
    server = serve()
    for sql, token, is_marked in (
        ("INSERT INTO t VALUES (1)", None, True),
        ("INSERT INTO t VALUES (1)", create_token(lake, "read"), False),
        ("FROM telemetry", create_token(lake, "write", "--table", "t"), False),
    ):
        assert ("Ingot-Writes" in server.sql(sql, token=token, read_only=True, status=403).headers) == is_marked


def test_the_lakes_place_is_told_only_to_its_owner_and_its_readers(serve: Serve, lake: Lake) -> None:
    server = serve("--auth", "token")
    elsewhere = {"Host": "ingot.example.com"}
    for headers, token, told in (
        ({}, None, (None, None, str(lake.path))),
        (elsewhere, None, (None, None, None)),
        (elsewhere, create_token(lake, "ingest"), ("ingest", None, None)),
        (elsewhere, create_token(lake, "read", "--table", "t"), ("read", ["t"], None)),
        (elsewhere, create_token(lake, "read"), ("read", None, str(lake.path))),
    ):
        caller = server.get("/api/v1/caller", headers, token=token).json()
        assert (caller["scope"], caller["tables"], caller["lake"]) == told
