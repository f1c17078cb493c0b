"""Explore finds the right rows, keeps them fresh, and shares them."""

import json
import re
import time

from browsing import Tab, rows_text
from playwright.sync_api import expect

from harness import Lake
from metric_points import START_SECONDS, gauge, point, send_metric
from serving import NEVER_PUBLISH, Serve, Server


def test_a_search_finds_the_same_rows_as_the_command_line(tab: Tab, serve: Serve, lake: Lake) -> None:
    uuid = "4be1c0de-5a7d-4f0e-9c3b-2a1908f7e6d5"
    lines = {
        "10.0.0.1": '10.0.0.1 - - "GET / HTTP/1.1" 200',
        "10.0.0.12": '10.0.0.12 - - "GET / HTTP/1.1" 200',
        r"C:\Users\x\app.log": json.dumps({"file": r"C:\Users\x\app.log"}),
        r"D:\new\table.log": r"opened D:\new\table.log",
        "/cart/77": r'{"path":"\/cart\/77"}',
        '"José Díaz"': json.dumps({"name": "José Díaz"}),
    }
    lake.land_lines("raw", lines.values())
    lake.sql(f"CREATE TABLE ids (u UUID, n BIGINT); INSERT INTO ids VALUES ('{uuid}', 1), (uuid(), 9007199254740993)")
    server = serve()
    for table, wanted in (("raw", lines), ("ids", {uuid: uuid, "9007199254740993": "9007199254740993"})):
        tab.open(server, "explore", table=table)
        for terms, text in wanted.items():
            assert len(lake.run("search", table, terms, "--format", "json").json()) == 1
            tab.enter("Search", terms)
            expect(tab.rows()).to_have_text([re.compile(re.escape(text))])
            expect(tab.total()).to_have_text("1 row")


def send_log(server: Server, seconds_ago: float, body: str) -> None:
    record = {"timeUnixNano": time.time_ns() - int(seconds_ago * 10**9), "body": {"stringValue": body}}
    server.post_json("/v1/logs", {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]})


def copied_link(tab: Tab) -> str:
    tab.page.wait_for_url(re.compile("[?&]to="))
    return tab.page.url


def test_the_link_button_copies_the_address(tab: Tab, serve: Serve) -> None:
    tab.open(serve(), "explore", table="telemetry", **{"from": "15m"})
    link = copied_link(tab)
    tab.button("Copy a link to this view").click()
    tab.field("Search").press("Control+v")
    expect(tab.field("Search")).to_have_value(link)


def test_a_link_keeps_its_rows_while_its_sender_moves_on(tab: Tab, serve: Serve) -> None:
    server, day = serve(), 86_400
    for ago, body in ((5 * day, "older"), (3 * day, "shared")):
        send_log(server, ago, body)
    tab.open(server, "explore", table="telemetry")
    expect(tab.rows()).to_have_text([re.compile("shared")])
    link = copied_link(tab)
    send_log(server, 60, "newer")

    expect(tab.another(link).rows()).to_have_text([re.compile("shared")])
    tab.page.reload()
    expect(tab.rows()).to_have_text([re.compile("newer")])
    expect(tab.button("Newest day of data")).to_have_count(1)

    tab.open(server, "explore", table="telemetry", **{"from": "15m"})
    expect(tab.page.locator("#range")).to_have_text("Last 15 minutes")
    link = copied_link(tab)
    assert "15m" not in link
    send_log(server, -1, "newest")
    expect(tab.another(link).rows()).to_have_text([re.compile("newer")])


def test_a_link_to_lines_that_were_not_yet_published_keeps_them(tab: Tab, serve: Serve, lake: Lake) -> None:
    server = serve(*NEVER_PUBLISH)
    server.send_lines("raw", ["shared"])
    tab.open(server, "explore", table="raw")
    expect(tab.rows()).to_contain_text(["not yet published"])
    early = tab.page.url
    lake.run("maintain")
    expect(tab.another(early).rows()).to_contain_text(["shared"])
    tab.page.bring_to_front()
    link = copied_link(tab)
    lake.land_lines("raw", ["newer"])
    expect(tab.another(link).rows()).to_have_text([re.compile("shared")])


def test_a_link_keeps_rows_without_a_time(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.sql("CREATE TABLE t (seen TIMESTAMP); INSERT INTO t VALUES ('2026-03-01'), (NULL)")
    tab.open(serve(), "explore", table="t")
    expect(tab.total()).to_have_text(rows_text(2))
    expect(tab.page.get_by_text("1 outside the chart")).to_be_visible()
    expect(tab.another(copied_link(tab)).total()).to_have_text(rows_text(2))


def test_a_link_to_a_metric_keeps_its_points(tab: Tab, serve: Serve) -> None:
    server = serve()
    send_metric(server, "queue", gauge([point(0, asInt=7)]))
    tab.open(server, "metric")
    link = copied_link(tab)
    for name in ("queue", "another"):
        send_metric(server, name, gauge([point(time.time() - START_SECONDS, asInt=9)]))
    expect(tab.another(link).cells()).to_have_text(["shop", "7", "7", "7"])


def test_a_day_that_does_not_exist_is_an_error(tab: Tab, serve: Serve) -> None:
    tab.open(serve(), "explore", table="telemetry", **{"from": "2026-02-30"})
    expect(tab.page.get_by_role("alert")).to_contain_text("“2026-02-30” is neither a time")
    tab.page.locator("#range").click()
    tab.enter("From", "2026-04-31 10:00")
    expect(tab.page.locator(".range-menu")).to_contain_text("“2026-04-31 10:00” is neither a time")


def test_top_values_say_how_many_there_are(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.land_lines("raw", [{"n": n} for n in range(30)])
    tab.open(serve(), "explore", table="raw", top='["entry","n"]')
    expect(tab.panel("Fields")).to_contain_text("and 22 other values")


def test_live_rows_get_their_time_when_they_are_published(tab: Tab, serve: Serve, lake: Lake) -> None:
    server = serve(*NEVER_PUBLISH)
    server.send_lines("raw", ["one"])
    tab.open(server, "explore", table="raw", live="1")
    expect(tab.rows()).to_contain_text(["not yet published"])
    lake.run("maintain")
    server.send_lines("raw", ["two"])
    stored = lake.value("SELECT strftime(make_timestamp(max(ingest_ms) * 1000), '%Y-%m-%d %H:%M:%S.%g') FROM raw")
    expect(tab.rows()).to_contain_text(["not yet publishedtwo", f"{stored}one"])


def test_live_drops_the_rows_that_an_inverted_filter_excludes(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.land_lines("raw", [{"level": "info"}, {"level": "error"}])
    tab.open(serve(), "explore", table="raw", live="1", f='["entry","level","=","info"]')
    tab.rows().click()
    expect(tab.page.get_by_text("Held while you read")).to_be_visible()
    tab.button("is").click()
    expect(tab.rows()).to_have_text([re.compile("error")])


def test_live_follows_a_view(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.land_lines("raw", ["a"])
    lake.sql("CREATE VIEW counts AS SELECT entry, count(*) AS n FROM raw GROUP BY entry")
    tab.open(serve(), "explore", table="counts", live="1")
    expect(tab.rows()).to_have_text(["a1"])
    lake.land_lines("raw", ["a", "a"])
    expect(tab.rows()).to_have_text(["a3"])
