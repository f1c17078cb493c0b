"""`ingot search` over several tables and views, and with the lines around each hit."""

import random
import subprocess

import pytest

from harness import Argument, Lake
from serving import NEVER_PUBLISH, Serve, Server, create_token

SCHEMA = """
CREATE BRONZE TABLE k8s.web WITH (time = '$.t');
CREATE BRONZE TABLE k8s.db WITH (time = '$.t');
CREATE TABLE k8s.events (seen TIMESTAMP, what VARCHAR);
INSERT INTO k8s.events VALUES ('2026-03-01 00:00:03', 'pod oom'), ('2026-03-01 00:00:09', 'pod up');
CREATE TABLE k8s.sizes (bytes DOUBLE);
CREATE TABLE k8sx (what VARCHAR);
INSERT INTO k8sx VALUES ('oom elsewhere');
CREATE VIEW web_again AS FROM k8s.web;
CREATE VIEW shouts AS SELECT upper(what) AS what, seen FROM k8s.events;
CREATE VIEW timeless AS SELECT what FROM k8s.events;
"""


def line(second: int, text: str) -> str:
    return f'{{"t":"2026-03-01T00:00:0{second}Z","m":"{text}"}}'


@pytest.fixture(scope="module")
def filled(module_lake: Lake) -> Lake:
    module_lake.sql(SCHEMA)
    module_lake.land_lines("k8s.web", [line(5, "oom late"), line(1, "oom early"), line(6, "fine")])
    module_lake.land_lines("k8s.db", [line(2, "oom"), line(4, "oom again")])
    return module_lake


@pytest.fixture(scope="module")
def server(filled: Lake) -> Server:
    return Server(filled)


def lines(lake: Lake, *args: Argument) -> list[str]:
    return lake.run("search", *args).text.splitlines()


def test_a_glob_merges_its_tables_by_their_own_times(filled: Lake) -> None:
    done = filled.run("search", "K8S.*", "oom")
    assert done.text.splitlines() == [
        f"k8s.web:{line(5, 'oom late')}",
        f"k8s.db:{line(4, 'oom again')}",
        "k8s.events:2026-03-01 00:00:03  pod oom",
        f"k8s.db:{line(2, 'oom')}",
        f"k8s.web:{line(1, 'oom early')}",
    ]
    assert "k8s.sizes was left out" in done.stderr
    assert lines(filled, "k8s.*", "oom", "--limit", 2, "--until", "2026-03-01T00:00:05Z") == done.text.splitlines()[1:3]


def test_other_formats_have_each_rows_own_columns_in_one(filled: Lake) -> None:
    first, second = filled.run("search", "shouts,k8s.d?,k8s.db", "oom", "--limit", 2, "--format", "json").json()
    assert (first["table_name"], first["row"]["line"]) == ("k8s.db", 2)
    assert second == {
        "table_name": "shouts",
        "time": "2026-03-01 00:00:03",
        "block": 2,
        "hit": True,
        "row": {"what": "POD OOM", "seen": "2026-03-01 00:00:03"},
    }


def test_views_are_searched_as_tables_are(filled: Lake) -> None:
    for name in ("web_again", "k8s.v_web"):
        assert lines(filled, name, "oom") == [line(5, "oom late"), line(1, "oom early")]
    assert lines(filled, "shouts", "pod") == ["POD UP  2026-03-01 00:00:09", "POD OOM  2026-03-01 00:00:03"]
    assert lines(filled, "timeless", "oom") == ["pod oom"]
    assert lines(filled, "shouts", "oom", "-C", 1) == [
        "shouts:POD OOM  2026-03-01 00:00:03",
        "shouts-POD UP  2026-03-01 00:00:09",
    ]


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["none.*", "oom"], 1, "no table or view matches none.*"),
        (["k8s.web,none", "oom"], 1, "none"),
        (["k8s.*", "oom", "--where", "line = 1"], 1, "in k8s.events: "),
        (["timeless", "oom", "--since", "1h"], 1, "neither a timestamp column nor ingest_ms"),
        (["timeless", "oom", "-C", 1], 1, "no rows are around another"),
        (["k8s.web", "oom", "-C", -1], 2, "--context"),
    ],
)
def test_a_wrong_request_is_explained(filled: Lake, args: list[Argument], status: int, message: str) -> None:
    done = filled.run("search", *args, status=status)
    assert (done.text, message in done.stderr) == ("", True), done.stderr


def test_a_server_answers_alike(filled: Lake, server: Server) -> None:
    args = ("k8s.*", "again", "-B", 1)
    assert lines(filled, *args, "--server", server.url) == lines(filled, *args)
    found = server.post_json("/api/v1/search", {"table": "k8s.*", "words": ["again"], "context": 1}).json()
    assert [(row["row"]["line"], row["hit"]) for row in found] == [(1, False), (2, True)]


def test_a_narrowed_token_finds_only_what_it_may_read(lake: Lake, serve: Serve) -> None:
    lake.land_lines("k8s.web", ["oom mine"])
    lake.land_lines("k8s.secret", ["private before", "oom shared", "oom private", "shared too"])
    lake.sql("CREATE VIEW shared AS FROM k8s.secret WHERE contains(entry, 'shared')")
    token = create_token(lake, "read", "--allow", "k8s.web", "--allow", "shared")
    remote = ("--server", serve().url, "--token", token)

    done = lake.run("search", "*", "oom", "-C", 5, "--format", "json", *remote)
    assert [row["row"]["entry"] for row in done.json()] == ["oom shared", "shared too", "oom mine"]
    assert "secret" not in done.stderr
    for tables in ("k8s.web,k8s.secret", "k8s.s*", "k8s.absent*"):
        assert "this token is for" in lake.run("search", tables, "oom", *remote, status=1).stderr
    where = ("--where", "EXISTS (FROM k8s.secret)")
    assert "this token is for" in lake.run("search", "k8s.*", "oom", *where, *remote, status=1).stderr


@pytest.mark.parametrize("flags", [("-C", 2), ("-B", 3, "-A", 0), ("-A", 1), ("-C", 0)], ids=str)
def test_the_lines_around_are_those_that_grep_shows(lake: Lake, flags: tuple[Argument, ...]) -> None:
    chance = random.Random(1)
    paths = [lake.write(f"logs/{name}", "") for name in ("a.log", "b.log")]
    for _ in range(3):
        for path in paths:
            with path.open("a") as file:
                file.writelines(f"{path.name} {'oom' if chance.random() < 0.2 else 'fine'}\n" for _ in range(15))
        lake.land("app", "logs")
    grep = subprocess.run(["grep", "-Hnw", *map(str, flags), "oom", *paths], capture_output=True, text=True, check=True)
    blocks = lake.run("search", "app", "oom", *flags).text.split("--\n")
    assert sorted(blocks) == sorted(grep.stdout.split("--\n"))
    assert lines(lake, "app", "oom", "--limit", 1)[0] in blocks[0]


def test_rows_that_are_alike_are_all_shown(lake: Lake) -> None:
    lake.sql("""CREATE TABLE t (n INT, what VARCHAR);
                INSERT INTO t VALUES (1, 'a'), (1, 'a'), (2, 'oom'), (2, 'oom'), (3, 'b');
                CREATE VIEW v AS SELECT what, make_timestamp(CAST(n AS BIGINT)) AS seen FROM t""")
    found = lake.run("search", "v", "oom", "-C", 2, "--format", "json").json()
    assert [row["row"]["what"] for row in found] == ["a", "a", "oom", "oom", "b"]


def test_the_lines_around_span_requests_and_stay_within_a_service(lake: Lake, serve: Serve) -> None:
    server = serve(*NEVER_PUBLISH)
    for text in ("one", "two", "oom", "three"):
        server.send_lines("app", [text])
        server.send_logs(text, resource={"service.name": "web"})
        server.send_logs("other", resource={"service.name": "db"})
        if text == "two":
            lake.run("maintain")
    for table, column in (("app", "entry"), ("telemetry", "body")):
        found = lake.run("search", table, "oom", "-C", 1, "--format", "json").json()
        assert [row["row"][column] for row in found] == ["two", "oom", "three"]
    lake.sql("CREATE VIEW again AS FROM app")
    assert lines(lake, "a*", "three") == ["app:three", "again:three"]
