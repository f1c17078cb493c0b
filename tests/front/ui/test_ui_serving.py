"""How the pages are served, and what they show without data, a token or a server."""

import gzip
import os
import re
import subprocess
from pathlib import Path

import pytest
from browsing import Tab
from playwright.sync_api import expect

from harness import BINARY, TIMEOUT_SECONDS, Lake, environment
from serving import Serve, create_token


def test_pages_need_no_token_and_come_with_their_policy(serve: Serve) -> None:
    server = serve("--auth", "token")
    page = server.get("/")
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    assert page.headers["Cache-Control"] == "no-cache"
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy

    for path in re.findall(r'"(assets/[^"]+\.(?:js|css))"', page.text) or ["missing"]:
        plain = server.get(f"/{path}", {"Accept-Encoding": "gzip;q=0"})
        packed = server.get(f"/{path}", {"Accept-Encoding": "br, gzip"})
        assert gzip.decompress(packed.body) == plain.body
        assert "immutable" in packed.headers["Cache-Control"]
        assert server.get(f"/{path}", {"If-None-Match": plain.headers["ETag"]}, status=304).body == b""
    assert "== uplot" in server.get("/licenses.txt").text
    server.get("/assets/nonesuch.js", status=404)


def test_an_empty_lake_says_how_to_send_data_and_then_shows_it(tab: Tab, serve: Serve) -> None:
    tab.open(serve())
    expect(tab.page.get_by_text("This lake is empty")).to_be_visible()
    command = tab.page.locator("pre", has_text="curl").inner_text()
    subprocess.run(["bash", "-c", command], capture_output=True, timeout=TIMEOUT_SECONDS, check=True)
    expect(tab.rows()).to_contain_text(["hello, lake"])


def test_the_commands_that_are_shown_use_the_servers_lake(
    tab: Tab, serve: Serve, tmp_path_factory: pytest.TempPathFactory
) -> None:
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    path = {"PATH": f"{Path(BINARY).parent}:{os.environ['PATH']}"}

    def follow(command: str) -> str:
        options = {"cwd": elsewhere, "env": environment(path), "timeout": TIMEOUT_SECONDS}
        return subprocess.run(["bash", "-ec", command], capture_output=True, text=True, check=True, **options).stdout

    tab.open(serve("--auth", "token"))
    snippet = tab.page.get_by_role("dialog").locator("pre", has_text="--lake /")
    tab.enter("Token", follow(snippet.inner_text()).strip())
    send, land = (
        tab.page.locator("pre", has_text=word).filter(has_text="--lake /").inner_text() for word in ("curl", " land ")
    )
    follow(send)
    (elsewhere / "app.log").write_text("from a file\n")
    follow(land.replace("/var/log/app/ --watch", "app.log"))
    expect(tab.rows().first).to_be_visible()
    tab.button("Refresh").click()
    expect(tab.total()).to_have_text("2 rows")
    assert [path.name for path in elsewhere.iterdir()] == ["app.log"]


def test_forgetting_a_token_signs_every_tab_out(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.land_lines("raw", ["private line"])
    tab.open(serve("--auth", "token"), "explore", table="raw")
    other = tab.another(tab.page.url)
    for each in (other, tab):
        each.enter("Token", create_token(lake, "read"))
        expect(each.rows()).to_contain_text(["private line"])
    tab.button("Change the token").click()
    tab.button("Forget the saved token").click()
    for _ in range(2):
        expect(other.page.get_by_role("dialog")).to_contain_text("This server needs a token")
        expect(other.page.get_by_text("private line")).to_have_count(0)
        other.page.reload()


def test_a_token_is_told_the_real_reason(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.land_lines("raw", ["one"])
    server = serve("--auth", "token")
    tab.open(server)
    tab.enter("Token", create_token(lake, "ingest"))
    expect(tab.page.get_by_role("heading")).to_have_text("This token can only send data")
    tab.button("Use another token").click()
    tab.enter("Token", create_token(lake, "read", "--table", "raw"))
    expect(tab.rows()).to_contain_text(["one"])
    tab.open(server, "sql", q="FROM telemetry")
    expect(tab.page.get_by_role("alert")).to_contain_text("this token is for raw only, and not for telemetry")


def test_every_page_has_words_for_an_empty_lake(tab: Tab, serve: Serve) -> None:
    server = serve()
    for view, params, words in (
        ("explore", {"table": "telemetry"}, "This table has no rows yet"),
        ("metric", {}, "No metrics in this time range"),
        ("sql", {}, "Results appear here"),
        ("pipeline", {}, "No views or tasks yet"),
        ("run", {"tid": "0" * 32}, "No such run"),
        ("why", {"table": "telemetry", "where": "true"}, "No row matches"),
        ("cost", {"by": "task"}, "Nothing has cost anything"),
        ("tables", {}, "No rows have been committed yet"),
        ("nonesuch", {}, "There is no such page"),
    ):
        tab.open(server, view, **params)
        expect(tab.page.get_by_text(words)).to_be_visible()
        expect(tab.page.get_by_role("alert")).to_have_count(0)


def test_a_token_is_asked_for_and_kept_out_of_the_url(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.land_lines("raw", ["private line"])
    token = create_token(lake, "read")
    tab.open(serve("--auth", "token"), "explore", table="raw")
    dialog = tab.page.get_by_role("dialog")
    expect(dialog).to_contain_text("This server needs a token")
    tab.enter("Token", "wrong")
    expect(dialog).to_contain_text("does not know that token")
    tab.enter("Token", token)
    expect(tab.rows()).to_contain_text(["private line"])
    tab.page.reload()
    expect(tab.rows()).to_contain_text(["private line"])
    assert token not in tab.page.url
    assert tab.page.evaluate("localStorage.length") == 0

    tab.button("Change the token").click()
    tab.button("Forget the saved token").click()
    expect(dialog).to_contain_text("This server needs a token")
    expect(tab.page.get_by_text("private line")).to_have_count(0)


def test_a_token_for_one_table_can_explore_it(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.land_lines("raw", ["one line", "another"])
    tab.open(serve("--auth", "token"))
    tab.enter("Token", create_token(lake, "read", "--table", "raw"))
    expect(tab.total()).to_have_text("2 rows")
    tab.enter("Search", "another")
    expect(tab.total()).to_have_text("1 row")
    tab.link("Tables").click()
    tab.link("raw").click()
    expect(tab.page.get_by_text("entry", exact=True)).to_be_visible()
    expect(tab.page.get_by_text("telemetry")).to_have_count(0)
    expect(tab.page.get_by_role("alert")).to_have_count(0)


def test_a_token_for_one_view_can_explore_it(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.land_lines("raw", ["one line", "another"])
    lake.sql("CREATE VIEW short AS FROM raw WHERE length(entry) < 8")
    tab.open(serve("--auth", "token"))
    tab.enter("Token", create_token(lake, "read", "--allow", "short"))
    expect(tab.page.get_by_text("This token is for short only.")).to_be_visible()
    tab.enter("Table", "short")
    expect(tab.total()).to_have_text("1 row")


def test_live_goes_on_after_the_server_has_been_away(tab: Tab, serve: Serve) -> None:
    server = serve()
    server.send_logs("before")
    tab.open(server, "explore", table="telemetry", live="1")
    expect(tab.rows()).to_contain_text(["before"])
    server.kill()
    expect(tab.page.get_by_role("alert").first).to_contain_text("The server does not answer")
    serve("--http-port", server.http.rpartition(":")[2]).send_logs("after")
    expect(tab.rows()).to_have_text([re.compile("after"), re.compile("before")])


def test_bad_input_is_named(tab: Tab, serve: Serve) -> None:
    server = serve()
    for params, words in (
        ({"table": "nonesuch"}, "nonesuch"),
        ({"table": "telemetry", "from": "yesterday-ish"}, "“yesterday-ish” is neither a time"),
        ({"table": "telemetry", "where": "no_such_column = 1", "f": "[not json", "col": "7"}, "no_such_column"),
    ):
        tab.open(server, "explore", **params)
        expect(tab.page.get_by_role("alert")).to_contain_text(words)


def test_the_theme_follows_the_system_until_it_is_chosen(tab: Tab, serve: Serve) -> None:
    tab.open(serve())
    root = tab.page.locator("html")
    expect(root).to_have_css("color-scheme", "light")
    tab.page.emulate_media(color_scheme="dark")
    expect(root).to_have_css("color-scheme", "dark")
    tab.button("Light theme").click()
    tab.page.reload()
    expect(root).to_have_css("color-scheme", "light")
