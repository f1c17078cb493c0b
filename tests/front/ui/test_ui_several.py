"""Explore lists several tables and views together, and shows the lines around a row."""

import re

from browsing import Tab, rows_text
from playwright.sync_api import Locator, expect

from harness import Lake
from serving import NEVER_PUBLISH, Serve, create_token


def fill(lake: Lake) -> None:
    for table, messages in {
        "web": [(1, "out", "started"), (3, "err", "oom killed"), (3, "err", "\tat Heap.grow"), (6, "out", "again")],
        "db": [(2, "out", "oom near"), (5, "out", "fine")],
    }.items():
        text = "".join(f"2026-03-01T00:00:0{second}Z std{stream} F {log}\n" for second, stream, log in messages)
        lake.land(f"k8s.{table}", lake.write(f"{table}/0.log", text), "--split", "cri", "--multiline", r"^\S")
    lake.sql("""
        CREATE TABLE events (time TIMESTAMP, text VARCHAR, n INT);
        INSERT INTO events VALUES ('2026-03-01 00:00:04', 'pod oom', 1), ('2026-03-01 00:00:07', 'pod up', 2);
        CREATE VIEW k8s.events AS SELECT time, upper(text) AS text FROM events""")


def lines_around(tab: Tab) -> Locator:
    return tab.section("Lines around").get_by_role("listitem")


def expect_rows(rows: Locator, *patterns: str) -> None:
    expect(rows).to_have_text([re.compile(pattern, re.DOTALL) for pattern in patterns])


def test_a_glob_lists_its_tables_and_views_in_order_of_time(tab: Tab, serve: Serve, lake: Lake) -> None:
    fill(lake)
    tab.open(serve(), "explore", table="events", q="oom")
    tab.page.get_by_label("Table", exact=True).select_option("k8s.*")
    expect_rows(tab.rows(), "04.000k8s.eventsPOD OOM", "03.000k8s.web.*oom killed", "02.000k8s.db.*oom near")
    expect(tab.total()).to_have_text(rows_text(3))

    tab.rows().nth(1).click()
    tab.button("Lines around").click()
    expect_rows(lines_around(tab), "started", "oom killed\n\tat Heap.grow", "again")
    expect(lines_around(tab).nth(1)).to_have_attribute("aria-current", "true")
    # A link finds its row even if the list does not have it.
    other = tab.another(tab.page.url.replace("q=oom", "q=fine"))
    expect_rows(lines_around(other), "started", "oom killed", "again")

    tab.rows().first.click()
    expect_rows(lines_around(tab), "POD OOM", "POD UP")
    tab.panel("Fields").get_by_role("button", name="table_name").click()
    tab.page.get_by_title("Only k8s.db").click()
    expect_rows(tab.rows(), "oom near")


def test_the_lines_around_span_requests_and_stay_within_a_service(tab: Tab, serve: Serve) -> None:
    server = serve(*NEVER_PUBLISH)
    for number in range(9):
        server.send_lines("app", [f"line {number}"])
        server.send_logs(f"line {number}", resource={"service.name": "web"})
        server.send_logs("other", resource={"service.name": "db"})
    for table in ("app", "telemetry"):
        tab.open(server, "explore", table=f"{table},{table}", q='"line 1"', around="5")
        expect_rows(tab.rows(), f"{table}.*line 1")
        tab.rows().first.click()
        expect_rows(lines_around(tab), *(f"line {number}" for number in range(7)))
        tab.button("More lines").click()
        expect(lines_around(tab)).to_have_count(9)


def test_a_narrowed_token_gets_only_its_own_tables(tab: Tab, serve: Serve, lake: Lake) -> None:
    fill(lake)
    token = create_token(lake, "read", "--allow", "k8s.db", "--allow", "k8s.events")
    tab.open(serve("--auth", "token"), "explore", table="*", q="oom")
    tab.enter("Token", token)
    expect_rows(tab.rows(), "k8s.events", "k8s.db")
