"""Every run names the token or the user behind it, and a narrowed token learns of its own tables only."""

import os
import pwd

import pytest

from harness import Lake, ingot
from pg_clients import connect
from serving import PUBLISH_OFTEN, Serve, Server, create_token

ME = f"user {pwd.getpwuid(os.geteuid()).pw_name}"
PIPELINE = """
    CREATE TABLE t (n INT); CREATE TABLE copies (n INT); CREATE MATERIALIZED VIEW total AS SELECT sum(n) AS n FROM t;
    CREATE TASK copier AS INSERT INTO copies SELECT n FROM t WHERE ingest_ms > :parent_version;
    CREATE TRIGGER on_t ON t EXECUTE copier"""


def named_token(lake: Lake, scope: str, name: str) -> tuple[str, str]:
    """Its secret, and the caller that it is on record."""
    secret = create_token(lake, scope, "--name", name)
    (id_,) = (token["id"] for token in lake.run("token", "list", "--format", "json").json() if token["name"] == name)
    return secret, f"token {id_} ({name})"


def callers(lake: Lake, where: str = "true") -> set[tuple[str, str]]:
    return set(lake.rows(f"SELECT service, caller FROM system.service_tracker WHERE {where}"))


def test_local_runs_name_the_user(lake: Lake) -> None:
    lake.sql(f"{PIPELINE}; INSERT INTO t VALUES (1)")
    lake.land_lines("raw", ["one"])
    lake.run("run", "--service", "nightly", "--", "true")
    assert callers(lake) == {(service, ME) for service in ("sql", "copier", "total", "land", "nightly")}
    assert f", by {ME}" in lake.run("why", "raw", "--where", "true").text
    assert f", by {ME}" in lake.run("logs", lake.value("SELECT tid FROM t")).text


def test_a_token_is_behind_its_writes_and_what_they_fire(lake: Lake, serve: Serve) -> None:
    lake.sql(PIPELINE)
    before = lake.value("SELECT coalesce(max(tid), '') FROM system.service_tracker")
    token, caller = named_token(lake, "write", "billing")
    server = serve("--roles", "query")
    server.sql("INSERT INTO t VALUES (1)", token=token)
    server.post("/api/v1/rows/t", '{"n": 2}\n', token=token)
    with connect(server, token, autocommit=False) as connection:
        connection.execute("INSERT INTO t VALUES (3)")
    tid = server.post_json("/api/v1/runs", {"service": "nightly"}, token=token).json()["tid"]
    server.sql("INSERT INTO t VALUES (4)", token=token, tid=tid)

    services = ("sql", "upload", "copier", "total", "nightly")
    assert callers(lake, f"tid > '{before}'") == {(service, caller) for service in services}
    assert lake.rows("SELECT job_tid, caller FROM system.job_steps") == [(tid, caller)]
    assert server.get(f"/api/v1/runs/{tid}").json()["caller"] == caller


def test_a_job_cannot_name_another_caller(serve: Serve) -> None:
    start = {"service": "nightly", "instance": {"ingot.caller": "user mallory"}}
    assert "ingot.caller" in serve().post_json("/api/v1/runs", start, status=400).message


@pytest.mark.parametrize("flags", [(), ("--auth", "none")])
def test_a_request_without_a_token_names_the_user_of_its_socket(lake: Lake, serve: Serve, flags: list[str]) -> None:
    lake.sql("CREATE TABLE t (n INT)")
    server = serve(*flags)
    server.sql("INSERT INTO t VALUES (1)")
    with connect(server) as connection:
        connection.execute("INSERT INTO t VALUES (2)")
    assert lake.rows("SELECT caller FROM system.service_tracker") == [(ME,), (ME,)]


@pytest.mark.parametrize("roles", ["ingest", "ingest,nursery"])
def test_a_stream_names_all_who_sent_to_it(lake: Lake, serve: Serve, roles: str) -> None:
    token, caller = named_token(lake, "ingest", "shipper")
    unused, _ = named_token(lake, "read", "refused")
    server = serve("--roles", roles, *PUBLISH_OFTEN)
    server.send_logs("one", token=token)
    server.send_logs("two")
    server.send_logs("three", token=unused, status=403)
    server.stop()
    lake.run("maintain")
    assert callers(lake, "service IN ('ingest', 'publish')") == {("ingest", f"{caller}, {ME}"), ("publish", ME)}


@pytest.fixture(scope="module")
def server(module_lake: Lake) -> Server:
    module_lake.sql("""
        CREATE TABLE team.notes (id INT PRIMARY KEY, text VARCHAR); INSERT INTO team.notes VALUES (1, 'mine');
        CREATE TABLE hidden (salary INT); INSERT INTO hidden VALUES (1);
        CREATE VIEW team.headcount AS SELECT count(*) AS n FROM hidden; CREATE VIEW hidden_too AS FROM hidden;
        CREATE VIEW team.size AS SELECT count(*) AS n FROM system.tables""")
    module_lake.run("seal", "create", "march", "hidden")
    return Server(module_lake)


@pytest.fixture(scope="module")
def team(module_lake: Lake) -> str:
    return create_token(module_lake, "write", "--allow", "team.*")


def test_a_narrowed_token_lists_describes_and_explains_its_own(server: Server, team: str, module_lake: Lake) -> None:
    assert [row[0] for row in server.rows("SHOW TABLES", token=team)] == ["team.notes"]
    views = ["team.headcount", "team.size", "team.v_notes"]
    assert server.rows("SELECT view_name, sql FROM system.views", token=team) == [(view, None) for view in views]
    assert [row[0] for row in server.rows("SHOW VIEWS", token=team)] == views
    assert server.rows("SELECT DISTINCT table_name FROM system.columns", token=team) == [("team.notes",)]
    for sql in ("DESCRIBE team.notes", "DESCRIBE team.headcount", "EXPLAIN FROM team.notes"):
        assert server.rows(sql, token=team) == server.rows(sql)
    for verb, first in (("table list", "team.notes"), ("table show team.notes", "id")):
        flags = ("--server", server.url, "--token", team, "--format", "json")
        assert first in ingot(*flags, *verb.split(), cwd=module_lake.folder).json()[0].values()


def test_an_allowed_view_keeps_the_rights_of_its_maker(server: Server, team: str) -> None:
    assert server.value("FROM team.size", token=team) == server.value("FROM team.size") == 3


@pytest.mark.parametrize(
    "sql",
    [
        "FROM system.tables",
        "FROM system.columns WHERE CAST(table_name AS INT) = 1",
        "EXPLAIN ANALYZE FROM system.views",
        "EXPLAIN FROM team.headcount",
        "EXPLAIN ANALYZE FROM team.headcount",
        "SHOW CREATE VIEW team.headcount",
        "SHOW MATERIALIZED VIEWS",
        "FROM system.segments",
        "FROM team.hidde",
        "FROM team.notes VERSION AS OF 'march'",
        "DESCRIBE team.hidde",
        "INSERT INTO team.hidde VALUES (1)",
        "FROM team.headcount; SELECT tables, error FROM system.query_log",
    ],
)
def test_a_narrowed_token_learns_nothing_of_other_tables(server: Server, team: str, sql: str) -> None:
    text = server.sql(sql, token=team, status=None).text
    assert "hidden" not in text
    assert "salary" not in text


def test_a_narrowed_token_cannot_tell_which_other_tables_exist(server: Server, team: str) -> None:
    for sql in ("DESCRIBE {}", "FROM DIFF({}, 1, key := 'bonus')"):
        there, missing = (server.sql(sql.format(name), token=team, status=403).message for name in ("hidden", "absent"))
        assert there.replace("hidden", "absent") == missing
    assert "did you mean" not in server.sql("FROM team.hidden", token=team, status=400).message
    assert "did you mean hidden" in server.sql("FROM team.hidden", status=400).message
    assert "did you mean team.notes" in server.sql("FROM team.note", token=team, status=400).message
