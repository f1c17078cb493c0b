"""What someone does with the pages, on the demo's data."""

import json
import re
import shlex
from datetime import datetime
from decimal import Decimal
from pathlib import Path

from browsing import Tab, is_whole, rows_text
from playwright.sync_api import expect

from harness import BINARY, Lake
from serving import Server


def test_demo_has_every_signal_and_ends_with_how_to_open_the_ui(demo_run: tuple[Lake, str]) -> None:
    lake, printed = demo_run
    command, address = printed.splitlines()[-2:]
    assert shlex.split(command) == [str(BINARY), "--lake", str(lake.path), "serve"]
    assert "http://localhost:4318" in address
    sent = re.search(r"sent (\d+) spans, (\d+) log records and (\d+) metric points", printed)
    assert sent
    stored = lake.rows("SELECT count(*) FROM telemetry WHERE ingest_ms IS NOT NULL GROUP BY signal ORDER BY 1")
    assert [count for (count,) in stored] == sorted(map(int, sent.groups()))


def test_search_finds_a_line_and_its_link_opens_it_again(tab: Tab, demo: Server) -> None:
    entry = json.loads(demo.value("SELECT entry FROM raw_logs.stderr ORDER BY source, line LIMIT 1 OFFSET 777"))
    tab.open(demo)
    expect(tab.page.get_by_label("Table", exact=True)).to_have_value("telemetry")
    tab.page.get_by_label("Table", exact=True).select_option("raw_logs.stderr")
    expect(tab.total()).to_have_text(rows_text(5400))
    tab.enter("Search", entry["insertId"].upper())
    expect(tab.total()).to_have_text("1 row")
    expect(tab.rows().locator("mark")).to_have_text(entry["insertId"])

    tab.rows().click()
    expect(tab.panel("Row")).to_contain_text(f'"timestamp": "{entry["timestamp"]}"')
    tab.page.reload()
    expect(tab.field("Search")).to_have_value(entry["insertId"].upper())
    expect(tab.panel("Row")).to_contain_text(f'"timestamp": "{entry["timestamp"]}"')


def test_search_finds_what_the_command_line_finds(tab: Tab, demo: Server, demo_run: tuple[Lake, str]) -> None:
    address = demo.value("SELECT min(http_request->>'remoteIp') FROM ops.request_log")
    tab.open(demo, "explore", table="ops.request_log")
    for terms in (address, f"GET {address}", '"status":404'):
        found = demo_run[0].run("search", "ops.request_log", terms, "--limit", 100_000, "--format", "json").json()
        assert found, terms
        tab.enter("Search", terms)
        expect(tab.total()).to_have_text(rows_text(len(found)))


def test_top_values_filter_and_back_undoes_it(tab: Tab, demo: Server) -> None:
    count = demo.value("SELECT count(*) FROM ops.request_log WHERE http_request->>'status' = '404'")
    tab.open(demo, "explore", table="ops.request_log")
    tab.panel("Fields").get_by_role("button", name="status", exact=True).click()
    tab.button(f"404 {count:,}").click()
    expect(tab.total()).to_have_text(rows_text(count))
    tab.button("is").click()
    expect(tab.total()).to_have_text(rows_text(28_000 - count))
    tab.page.go_back()
    expect(tab.total()).to_have_text(rows_text(count))


def test_dragging_across_the_histogram_narrows_the_range(tab: Tab, demo: Server) -> None:
    tab.open(demo, "explore", table="ops.request_log", **{"from": "2026-03-01", "to": "2026-03-02"})
    expect(tab.total()).to_have_text(rows_text(28_000))
    box = tab.page.locator(".histogram .u-over").bounding_box()
    assert box
    tab.page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 30)
    tab.page.mouse.down()
    tab.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 30, steps=3)
    tab.page.mouse.up()
    tab.page.wait_for_url(re.compile(r"from=2026-03-01T"))

    start, end = tab.param("from") or "", tab.param("to") or ""
    for text, hour in ((start, 6), (end, 12)):
        assert abs(datetime.fromisoformat(text) - datetime.fromisoformat(f"2026-03-01T{hour:02}:00Z")).seconds < 300
    within = f"FROM ops.request_log WHERE event_timestamp >= '{start}' AND event_timestamp < '{end}'"
    expect(tab.total()).to_have_text(rows_text(demo.value(f"SELECT count(*) {within}")))
    expect(tab.rows().first).to_contain_text(demo.value(f"SELECT max(event_timestamp) {within}")[:19])


def test_live_follows_the_rows_that_match(tab: Tab, demo: Server) -> None:
    demo.send_lines("live", ["order 1 placed"])
    tab.open(demo, "explore", table="live", q="order")
    tab.button("Live").click()
    expect(tab.page.get_by_text("Following new rows")).to_be_visible()
    demo.send_lines("live", ["order 2 placed", "cache warm", "order 3 placed"])
    expect(tab.rows()).to_have_text([re.compile(f"order {n} placed") for n in (3, 2, 1)])

    tab.rows().first.click()
    expect(tab.page.get_by_text("Held while you read")).to_be_visible()
    demo.send_lines("live", ["order 4 placed"])
    tab.page.keyboard.press("Escape")
    expect(tab.rows()).to_have_text([re.compile(f"order {n} placed") for n in (4, 3, 2, 1)])


def test_a_log_record_leads_to_its_trace(tab: Tab, demo: Server) -> None:
    tab.open(demo, "explore", table="telemetry", signal="log", q='"POST /v1/query 504"')
    tab.rows().first.get_by_role("link", name="Trace").click()
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("POST /v1/query")

    of_trace = f"FROM telemetry WHERE trace_id = '{tab.param('id')}'"
    names = ["POST /v1/query", "CheckToken", "Execute", "plan", "GetTable", "SELECT tables", "SELECT tables"]
    expect(tab.rows("Spans")).to_contain_text(names)
    assert demo.value(f"SELECT count(*) {of_trace} AND signal = 'span'") == len(names)
    bodies = [body for (body,) in demo.rows(f"SELECT body {of_trace} AND signal = 'log' ORDER BY timestamp")]
    expect(tab.rows("Logs")).to_contain_text(bodies)

    # The two attempts at the database each take nearly half of the request, one after the other.
    root, first, second = (tab.page.locator(".span-bar").nth(index).bounding_box() for index in (0, 5, 6))
    assert root and first and second
    assert 0.4 < first["width"] / root["width"] < 0.5
    assert abs(first["x"] + first["width"] - second["x"]) < 3
    tab.rows("Spans").nth(5).click()
    expect(tab.panel("Span")).to_contain_text('"db.system.name": "postgresql"')


def test_an_invoice_leads_to_its_log_lines(tab: Tab, demo: Server, demo_run: tuple[Lake, str]) -> None:
    account, events, amount = demo.rows(
        "SELECT account, events, amount_micros FROM billing.invoices WHERE events BETWEEN 5 AND 12 ORDER BY 1 LIMIT 1"
    )[0]
    lines = [
        line
        for path in sorted((demo_run[0].folder / "logs" / "stdout").rglob("*.json"))
        for line in path.read_text().splitlines()
        if f'"account":"{account}"' in line and '"eventType":"billing"' in line
    ]
    assert len(lines) == events

    tab.open(demo, "explore", table="billing.invoices", q=account)
    tab.rows().get_by_role("link", name="Why").click()
    expect(tab.section("Row")).to_contain_text(str(amount))
    steps = ["land", "ops.load_stdout", "billing.events", "billing.invoices"]
    expect(tab.section("Chain of runs").locator("strong")).to_have_text(steps)
    expect(tab.rows("Lines")).to_have_count(events)
    for line in lines:
        expect(tab.rows("Lines").filter(has_text=json.loads(line)["insertId"])).to_have_count(1)

    tab.rows("Lines").filter(has_text=json.loads(lines[0])["insertId"]).click()
    source, number = tab.panel("Raw line").get_by_role("definition").all_inner_texts()[:2]
    assert Path(source).read_text().splitlines()[int(number) - 1] == lines[0]

    tab.section("Chain of runs").get_by_role("link", name="billing.invoices").click()
    expect(tab.section("Inputs")).to_contain_text("billing.events")
    expect(tab.section("SQL")).to_contain_text("GROUP BY account, day")


def test_a_row_of_a_query_leads_to_its_line(tab: Tab, demo: Server) -> None:
    select = "FROM billing.events ORDER BY amount_micros DESC, insert_id LIMIT 1"
    tab.open(demo, "sql", q=select)
    tab.rows("Result").get_by_role("link", name="Why").click()
    expect(tab.rows("Lines")).to_contain_text([demo.query(select)[0]["insert_id"]])


def test_a_failed_task_shows_its_error(tab: Tab, demo: Server) -> None:
    task = """CREATE OR REPLACE TASK ops.load_latencies WITH (on_error = 'fail') AS INSERT INTO ops.latencies
              SELECT CAST({} AS DOUBLE) FROM ops.request_log WHERE ingest_ms > :parent_version"""
    demo.sql(
        f"""CREATE TABLE ops.latencies (seconds DOUBLE); {task.format("http_request->>'latency'")};
            CREATE TRIGGER on_request_log ON ops.request_log EXECUTE ops.load_latencies""",
        status=400,
    )
    tab.open(demo)
    tab.link("1 failing").click()
    node = tab.section("Graph").get_by_role("link", name="ops.load_latencies")
    expect(node).to_contain_text("28,000 waiting")
    node.click()
    expect(tab.page.get_by_role("alert")).to_contain_text("Could not convert string")
    tab.link("Open the failed run").click()
    expect(tab.section("Logs")).to_contain_text("Could not convert string")
    expect(tab.section("Inputs")).to_contain_text("ops.load_requests")

    demo.sql(task.format("rtrim(http_request->>'latency', 's')"))
    demo.wait_for_value("SELECT count(*) FROM ops.latencies", 28_000)
    tab.link("Open the task").click()
    tab.button("Refresh").click()
    expect(tab.link("No failures")).to_be_visible()
    expect(tab.section("SQL")).to_contain_text("rtrim")
    expect(tab.section("Versions").get_by_role("link")).to_have_count(2)
    tab.section("Versions").get_by_role("link").last.click()
    expect(tab.section("SQL")).not_to_contain_text("rtrim")


def test_the_whole_graph_is_in_sight_at_1280_px(tab: Tab, demo: Server) -> None:
    tab.page.set_viewport_size({"width": 1280, "height": 800})
    tab.open(demo, "pipeline")
    expect(tab.section("Graph").get_by_title("billing.invoices")).to_be_in_viewport(ratio=0.999)
    assert is_whole(tab.section("Graph"))


def test_cost_is_shown_by_task_and_by_table(tab: Tab, demo: Server) -> None:
    tab.open(demo, "cost", by="task")
    cell = tab.section("Cost by task").get_by_role("row", name="ops.load_stdout").get_by_role("cell").nth(1)
    usd = demo.value("SELECT sum(cost_usd) FROM system.service_tracker WHERE service = 'ops.load_stdout'")
    expect(cell).to_have_text(f"${Decimal(f'{usd:.2e}'):f}")
    expect(tab.page.get_by_role("figure", name="Cost over time")).to_contain_text("ops.load_stdout")

    tab.button("By table").click()
    tab.section("Cost by table").get_by_role("link", name="billing.invoices", exact=True).click()
    upstream = tab.section("What billing.invoices cost to make")
    for table in ("billing.events", "ops.stdout_log", "raw_logs.stdout"):
        expect(upstream).to_contain_text(table)


def test_a_table_shows_its_schema_retention_and_segments(tab: Tab, demo: Server, demo_run: tuple[Lake, str]) -> None:
    demo_run[0].run("table", "retention", "set", "ops.varlog", "36500d", "--by", "event_timestamp")
    first, last = demo.rows("SELECT min(event_timestamp), max(event_timestamp) FROM ops.varlog")[0]
    tab.open(demo, "tables")
    tab.link("ops.varlog").click()
    expect(tab.section("Schema").get_by_role("row", name="event_timestamp")).to_contain_text("TIMESTAMP")
    expect(tab.page.get_by_text("36,500 d")).to_be_visible()
    expect(tab.page.locator(".segment")).to_have_attribute(
        "title", re.compile(f"{first[:19]} to {last[:19]}\n600 rows")
    )
    tab.link("raw_logs.varlog").click()
    expect(tab.page.locator(".segment")).to_have_count(24)


def test_the_keyboard_alone_goes_from_a_search_to_why(tab: Tab, demo: Server) -> None:
    keys = tab.page.keyboard
    tab.open(demo, "explore", table="ops.varlog")
    expect(tab.total()).to_have_text(rows_text(600))
    keys.press("/")
    keys.type("probe\n")
    found = demo.rows(
        "SELECT insert_id FROM ops.varlog WHERE text_payload LIKE '%probe%' ORDER BY event_timestamp DESC"
    )
    expect(tab.total()).to_have_text(rows_text(len(found)))
    expect(tab.page.locator("[aria-busy=true]")).to_have_count(0)
    expect(tab.rows().nth(2).locator("mark")).to_be_visible()
    for key in ("Escape", "j", "j", "Enter", "j"):
        keys.press(key)
    expect(tab.panel("Row")).to_contain_text(found[2][0])
    keys.press("w")
    expect(tab.rows("Lines")).to_contain_text([found[2][0]])
    keys.press("6")
    expect(tab.section("Tables")).to_be_visible()


def test_scrolling_loads_older_rows(tab: Tab, demo: Server) -> None:
    tab.open(demo, "explore", table="ops.varlog")
    grid = tab.page.get_by_role("grid", name="Rows")
    expect(grid).to_have_attribute("aria-rowcount", "301")
    grid.press("End")
    expect(grid).to_have_attribute("aria-rowcount", "601")
    grid.press("End")
    expect(tab.rows().last).to_contain_text(demo.value("SELECT min(event_timestamp) FROM ops.varlog")[:19])
    assert tab.rows().count() < 100
