"""A bronze table that names a time path is explored by the times in its lines."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from browsing import Tab, rows_text
from playwright.sync_api import expect

from harness import Lake
from serving import NEVER_PUBLISH, Serve

# In an order of arrival that is not that of their times.
LATE_LINES = [
    {"ts": "2024-03-05T10:00:00.250Z", "m": "newest"},
    {"ts": "2024-03-01T02:00:00+02:00", "m": "oldest"},
    {"ts": 1709629200123, "m": "epoch"},
]
NEWEST, EPOCH, OLDEST = "2024-03-05 10:00:00.250", "2024-03-05 09:00:00.123", "2024-03-01 00:00:00.000"
WAITING = "not yet published"


def create(lake: Lake, path: str = "$.ts", table: str = "raw") -> str:
    """Returns the SQL for the table's time."""
    literal = "'" + path.replace("'", "''") + "'"
    lake.sql(f"CREATE BRONZE TABLE {table} WITH (time = {literal})")
    return f"line_time(entry->>{literal}, ingest_ms)"


def arrival(lake: Lake) -> str:
    return str(lake.value("SELECT strftime(make_timestamp(max(ingest_ms) * 1000), '%Y-%m-%d %H:%M:%S.%g') FROM raw"))


def expect_times(tab: Tab, *times: str) -> None:
    expect(tab.rows()).to_have_text([re.compile(f"^{re.escape(time)}") for time in times])


def test_the_range_the_chart_and_the_order_go_by_the_lines(tab: Tab, serve: Serve, lake: Lake) -> None:
    time = create(lake)
    lake.land_lines("raw", LATE_LINES)
    server = serve()
    tab.open(server, "explore", table="raw")
    expect_times(tab, NEWEST, EPOCH)
    expect(tab.page.get_by_role("columnheader").first).to_have_text("$.ts")
    expect(tab.page.locator(".summary")).to_contain_text("2024-03-04 10:00:00 to 2024-03-05 10:00:00")
    expect(tab.page.get_by_text("go by their arrival")).to_have_count(0)
    tab.page.wait_for_url(re.compile("[?&]to="))
    assert (tab.param("from"), tab.param("to")) == ("2024-03-04T10:00:00.251Z", "2024-03-05T10:00:00.251Z")

    lake.land_lines("raw", [{"m": "no time"}])
    tab.open(server, "explore", table="raw", **{"from": "all"})
    expect_times(tab, arrival(lake), NEWEST, EPOCH, OLDEST)
    expect(tab.total()).to_have_text(rows_text(4))
    expect(tab.page.locator(".summary")).to_contain_text(f"2024-03-01 00:00:00 to {arrival(lake)[:10]}")
    expect(tab.page.get_by_text("outside the chart")).to_have_count(0)

    tab.open(server, "explore", table="raw", **{"from": "2024-03-01", "to": NEWEST})
    expect_times(tab, EPOCH, OLDEST)
    expect(tab.total()).to_have_text(rows_text(2))
    expect(tab.page.get_by_text("outside the chart")).to_have_count(0)
    tab.link("Open in SQL").click()
    expect(tab.rows("Result")).to_contain_text(["epoch", "oldest"])
    assert f"WHERE {time} >= CAST('2024-03-01 00:00:00' AS TIMESTAMP)" in (tab.param("q") or "")
    assert f"ORDER BY {time} DESC" in (tab.param("q") or "")


def test_only_an_unpublished_line_without_a_time_counts_as_now(tab: Tab, serve: Serve, lake: Lake) -> None:
    create(lake)
    server = serve(*NEVER_PUBLISH)
    server.send_lines("raw", ["no time", *LATE_LINES])
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).strftime("%Y-%m-%d %H:%M")
    for start, end, times in (
        ("15m", "", [WAITING]),
        (tomorrow, "2999-01-01", []),
        ("2024-03-02", "2024-03-06", [NEWEST, EPOCH]),
        ("all", "", [WAITING, NEWEST, EPOCH, OLDEST]),
    ):
        tab.open(server, "explore", table="raw", **{"from": start, "to": end})
        expect(tab.total()).to_have_text(rows_text(len(times)))
        expect_times(tab, *times)
    assert tab.param("to") is None
    lake.run("maintain")
    expect_times(tab, arrival(lake), NEWEST, EPOCH, OLDEST)
    tab.page.wait_for_url(re.compile("[?&]to="))
    expect_times(tab.another(tab.page.url), arrival(lake), NEWEST, EPOCH, OLDEST)


def test_a_link_need_not_wait_for_lines_that_have_a_time(tab: Tab, serve: Serve, lake: Lake) -> None:
    create(lake)
    server = serve(*NEVER_PUBLISH)
    server.send_lines("raw", LATE_LINES)
    tab.open(server, "explore", table="raw")
    tab.page.wait_for_url(re.compile("[?&]to="))
    server.send_lines("raw", ["no time", {"ts": "2024-03-05T11:00:00Z"}])
    expect_times(tab.another(tab.page.url), NEWEST, EPOCH)


def test_live_shows_the_times_of_lines_in_order_of_arrival(tab: Tab, serve: Serve, lake: Lake) -> None:
    create(lake)
    server = serve(*NEVER_PUBLISH)
    server.send_lines("raw", ["no time"])
    tab.open(server, "explore", table="raw", live="1")
    expect_times(tab, WAITING)
    server.send_lines("raw", LATE_LINES)
    expect_times(tab, EPOCH, OLDEST, NEWEST, WAITING)
    expect(tab.total()).to_have_text("1 row")
    lake.run("maintain")
    expect_times(tab, EPOCH, OLDEST, NEWEST, arrival(lake))


def test_a_path_is_only_ever_a_path(tab: Tab, serve: Serve, lake: Lake) -> None:
    ms = 1709629200123
    lines = {
        "$.it's": {"it's": ms},
        "') OR :ui_0 --": {"') OR :ui_0 --": ms},
        '$."a.b"': {"a.b": ms, "a": {"b": 1}},
        r'$."say \"when\"".t': {'say "when"': {"t": ms}},
        r"""$['it\'s']["a.]"][1][#-1][-2]""": {"it's": {"a.]": [0, [0, [ms, 0]]]}},
    }
    server = serve()
    for number, (path, line) in enumerate(lines.items()):
        create(lake, path, f"t{number}")
        lake.land_lines(f"t{number}", [line, "no time"])
        tab.open(server, "explore", table=f"t{number}", to="2024-03-06")
        expect(tab.page.get_by_role("columnheader").first).to_have_text(path)
        expect_times(tab, EPOCH)
        expect(tab.total()).to_have_text("1 row")


TEXTS = [
    *("2024-03-05 10:00", "2024-03-05t10:00:01z", "2024-03-05T10:00:02,5+0530", "2024-03-05 10:00:03.9999999 -08"),
    *("2016-12-31T23:59:60Z", "1969-12-31T23:59:59.5Z", "2024-03-05", "2024-02-30T10:00:00Z", "2024-03-05T24:00:00Z"),
    *(" 2024-03-05T10:00:00Z", "2024-03-05T10:00:00+05:", "1709629200", "01709629201", "1709629200,5", ""),
]
NUMBERS = [
    *("1709629200.9996", "1709629200123.9", "1709629200123999", "1709629200123999999", "99999999", "100000000"),
    *("99999999999", "100000000000", "9223372036854775807", "9223372036854775808", "-1709629200", "1.7e9"),
]
ODD_LINES = [
    *('{"ts":null}', '{"ts":[1709629200]}', '{"ts":1709629200,"ts":1709629300}', '{"ts":1709629200} x'),
    *('{"ts":1709629200,}', ' {"t\\u0073":1709629200}', "[1709629200]", '"{\\"ts\\":1709629200}"'),
]


@pytest.mark.parametrize(
    "lines",
    [[json.dumps({"ts": text}) for text in TEXTS], [f'{{"ts":{number}}}' for number in NUMBERS], ODD_LINES],
    ids=["texts", "numbers", "odd lines"],
)
def test_the_time_shown_is_that_of_line_time(tab: Tab, serve: Serve, lake: Lake, lines: list[str]) -> None:
    time = create(lake)
    lake.land_lines("raw", lines)
    times = lake.rows(f"SELECT strftime({time}, '%Y-%m-%d %H:%M:%S.%g') FROM raw ORDER BY {time} DESC, line DESC")
    tab.open(serve(), "explore", table="raw", **{"from": "all"})
    expect_times(tab, *(str(text) for (text,) in times))


def test_explore_tells_how_to_name_the_time(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.land_lines("raw", [{"id": 1234567890, **line} for line in LATE_LINES])
    lake.land_lines("notes", ["not JSON"])
    server = serve()
    tab.open(server, "explore", table="notes")
    expect(tab.rows()).to_contain_text(["not JSON"])
    expect(tab.page.get_by_text("go by their arrival")).to_have_count(0)
    tab.open(server, "explore", table="raw")
    expect_times(tab, *[arrival(lake)] * 3)
    tab.link("ALTER TABLE raw SET (time = '$.ts')").click()
    tab.button("Run").click()
    server.wait_for_value("SELECT time_path FROM system.tables WHERE table_name = 'raw'", "$.ts")
    tab.open(server, "explore", table="raw", **{"from": "all"})
    expect_times(tab, NEWEST, EPOCH, OLDEST)


def test_a_table_shows_its_layout_and_its_time_path(tab: Tab, serve: Serve, lake: Lake) -> None:
    create(lake, "$.it's")
    lake.sql("CREATE BRONZE TABLE flat WITH (layout = 'plain'); CREATE TABLE numbers (n BIGINT)")
    server = serve()
    facts = tab.page.locator(".facts > div").filter(has_text=re.compile("^(Layout|Time path|Retention)"))
    for table, wanted in (
        ("raw", ["Layoutshredded", "Time path$.it's"]),
        ("flat", ["Layoutplain", "Time pathnone, so by arrival"]),
        ("numbers", []),
    ):
        tab.open(server, "tables", table=table)
        expect(facts).to_have_text([*wanted, "Retentionfor ever"])


def test_the_editor_completes_the_names_for_time_paths(tab: Tab, serve: Serve) -> None:
    tab.open(serve(), "sql")
    expect(tab.panel("Schema")).to_contain_text("system.tables")
    for typed, offered in (("layo", "layout"), ("time_pa", "time_path"), ("line_t", "line_time")):
        tab.field("SQL").press("Control+a")
        tab.page.keyboard.type(f"FROM system.tables SELECT {typed}")
        expect(tab.page.get_by_role("option", name=offered)).to_be_visible()
