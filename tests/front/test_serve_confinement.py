"""SQL that arrives over the network reaches only the tables of its token, and the folders that the server allows."""

import socket
from pathlib import Path

import pytest
from test_sql_confinement import PRIVATE, REFUSED

from harness import Lake, ingot
from serving import Serve, Server, create_token

PRIVATE_LINE = f'{{"word": "{PRIVATE}"}}\n'
SCHEMA = f"""
    CREATE TABLE t (text VARCHAR); CREATE TASK keep AS INSERT INTO t VALUES (:text);
    CREATE TABLE team.notes (text VARCHAR PRIMARY KEY);
    CREATE TABLE teammate (text VARCHAR); INSERT INTO teammate VALUES ('{PRIVATE}');
    CREATE TABLE hidden (text VARCHAR PRIMARY KEY); INSERT INTO hidden VALUES ('{PRIVATE}');
    CREATE VIEW lengths AS SELECT length(text) AS n FROM hidden;
    CREATE VIEW leak AS SELECT text FROM hidden"""


@pytest.fixture(scope="module")
def folder(module_lake: Lake) -> Path:
    """`open` is allowed, and `open-not` only begins like it."""
    module_lake.write("private.csv", f"word\n{PRIVATE}\n")
    module_lake.write("open-not/private.jsonl", PRIVATE_LINE)
    module_lake.write("open/public.jsonl", '{"word": "public"}\n')
    links = module_lake.folder / "open" / "links"
    links.mkdir()
    (links / "file.jsonl").symlink_to(module_lake.folder / "open-not" / "private.jsonl")
    (links / "folder").symlink_to(module_lake.folder / "open-not")
    return module_lake.folder


@pytest.fixture(scope="module")
def server(module_lake: Lake, folder: Path) -> Server:
    module_lake.sql(SCHEMA)
    return Server(module_lake, "--allow-read", folder / "open")


@pytest.fixture(scope="module")
def team_token(module_lake: Lake) -> str:
    return create_token(module_lake, "write", "--table", "t", "--allow", "team.*", "--allow", "lengths")


@pytest.mark.parametrize("sql", REFUSED)
def test_what_is_refused_locally_is_refused_here(server: Server, folder: Path, sql: str) -> None:
    before = sorted(folder.iterdir())
    message = server.sql(sql, status=400).message
    assert REFUSED[sql] in message
    assert PRIVATE not in message
    assert sorted(folder.iterdir()) == before


def test_no_file_is_read_unless_a_folder_is_allowed(lake: Lake, serve: Serve) -> None:
    path = lake.write("private.jsonl", PRIVATE_LINE)
    assert "--allow-read" in serve().sql(f"FROM READ_JSONL('{path}')", status=403).message


@pytest.mark.parametrize("path", ["public.jsonl", "*.jsonl"])
def test_file_below_an_allowed_folder_is_read(server: Server, folder: Path, path: str) -> None:
    assert server.rows(f"FROM READ_JSONL('{folder}/open/{path}')") == [("public",)]


@pytest.mark.parametrize(
    "path",
    [
        "'{folder}/open-not/private.jsonl'",
        "'{folder}/open-not/absent.jsonl'",
        "'open-not/private.jsonl'",
        "'{folder}/open/../open-not/private.jsonl'",
        "'{folder}/open/*/../../open-not/private.jsonl'",
        "'{folder}/open*/private.jsonl'",
        "'{folder}/open/links/file.jsonl'",
        "'{folder}/open/links/*.jsonl'",
        "'{folder}/open/links/folder/private.jsonl'",
        "'{folder}/open/links/*/private.jsonl'",
        "'{folder}/open/' || '../open-not/private.jsonl'",
        ":path",
    ],
)
def test_path_that_leads_out_of_the_allowed_folder_is_refused(server: Server, folder: Path, path: str) -> None:
    params = {"path": f"{folder}/open-not/private.jsonl"} if path == ":path" else {}
    reply = server.sql(f"FROM READ_JSONL({path.format(folder=folder)})", params=params, status=403)
    assert PRIVATE not in reply.text


@pytest.mark.parametrize(
    "sql",
    [
        "DESCRIBE FROM {read}",
        "EXPLAIN FROM {read}",
        "SELECT (SELECT word FROM {read})",
        "INSERT INTO t SELECT word FROM {read}",
        "CREATE VIEW v AS FROM {read}",
        "CREATE TASK steal AS INSERT INTO t SELECT word FROM {read}",
        "EXECUTE keep USING (SELECT word FROM {read}) AS text",
    ],
)
def test_no_kind_of_statement_reads_a_private_file(server: Server, folder: Path, sql: str) -> None:
    server.sql(sql.format(read=f"READ_JSONL('{folder}/open-not/private.jsonl')"), status=403)
    assert server.value(f"SELECT count(*) FROM t WHERE text = '{PRIVATE}'") == 0


def test_server_option_is_confined_like_the_query_route(server: Server, folder: Path) -> None:
    sql = f"FROM READ_JSONL('{folder}/open-not/private.jsonl')"
    assert "--allow-read" in ingot("--server", server.url, "sql", sql, cwd=folder, status=1).stderr


def test_view_and_task_made_locally_keep_their_rights(lake: Lake, serve: Serve) -> None:
    read = f"READ_JSONL('{lake.write('private.jsonl', PRIVATE_LINE)}')"
    lake.sql(f"CREATE VIEW v AS FROM {read}; CREATE TABLE t (w VARCHAR); CREATE TASK load AS INSERT INTO t FROM {read}")
    server = serve()
    assert server.rows("FROM v") == [(PRIVATE,)]
    assert server.rows("EXECUTE load; SELECT w FROM t") == [(PRIVATE,)]


@pytest.mark.parametrize("sql", ["FROM READ_JSONL('{}')", "FROM '{}'", "FROM read_json('{}')", "INSTALL '{}'"])
def test_no_url_is_reached(server: Server, sql: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        reply = server.sql(sql.format(f"http://127.0.0.1:{listener.getsockname()[1]}/a.json"), status=None)
        assert reply.status in (400, 403)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_confined_token_uses_its_tables_and_views(server: Server, team_token: str) -> None:
    server.sql("INSERT INTO t VALUES ('mine'); INSERT INTO team.notes SELECT text FROM t", token=team_token)
    assert server.rows("SELECT text FROM team.v_notes", token=team_token) == [("mine",)]
    assert server.value("FROM lengths", token=team_token) == len(PRIVATE)
    assert server.value("WITH hidden AS (SELECT 1) FROM hidden", token=team_token) == 1


@pytest.mark.parametrize(
    "sql",
    [
        "FROM hidden",
        "FROM teammate",
        "FROM v_hidden",
        "FROM leak",
        "FROM hidden ALL VERSIONS",
        "FROM hidden VERSION AS OF CURRENT",
        "FROM lengths, hidden",
        "SELECT (SELECT text FROM hidden) FROM t",
        "WITH t AS (FROM hidden) FROM t",
        "SUMMARIZE hidden",
        "EXPLAIN FROM hidden",
        "INSERT INTO t SELECT text FROM hidden",
        "INSERT INTO hidden VALUES ('planted')",
        "DELETE FROM hidden",
        "UPDATE hidden SET text = text WHERE false",
        "DELETE FROM team.notes USING hidden WHERE false",
        "MERGE INTO team.notes USING hidden USING (text) WHEN NOT MATCHED THEN INSERT VALUES (hidden.text)",
        "FROM system.rejects",
        "SHOW TASKS",
        "SHOW CREATE VIEW leak",
        "DESCRIBE hidden",
        "CREATE VIEW team.door AS FROM hidden",
        "DROP TABLE team.notes",
        "EXECUTE keep USING 'x' AS text",
    ],
)
def test_confined_token_reaches_nothing_else(server: Server, team_token: str, sql: str) -> None:
    assert PRIVATE not in server.sql(sql, token=team_token, status=403).text


def test_confined_token_is_not_told_the_names_of_other_tables(server: Server, team_token: str) -> None:
    assert "hidden" not in server.sql("FROM hiden", token=team_token, status=403).text
    server.get("/metrics", token=team_token, status=403)


@pytest.mark.parametrize(
    "command", ["status", "table show hidden", "tail hidden --until 0s", "maintain", "rejects retry keep"]
)
def test_confined_token_cannot_use_verbs_on_the_whole_lake(
    server: Server, folder: Path, team_token: str, command: str
) -> None:
    result = ingot("--server", server.url, "--token", team_token, *command.split(), cwd=folder, status=1)
    assert result.text == ""
    assert "token" in result.stderr
