"""Why settles a dispute: the whole row, its lines, and their total, by a link that lasts."""

import re

import pytest
from browsing import Tab
from playwright.sync_api import expect

from harness import Lake
from metric_points import DELTA, counter, point, send_metric
from pipelines import IN_WINDOW, triggered
from rebuilding import CHAIN, expire_all, land, maintain, rebuild, running_totals
from serving import Serve

CHARGES = [
    {"sku": "=cpu", "usd": "0.1"},
    {"sku": "=cpu", "usd": 0.2},
    {"sku": "disk", "usd": "9007199254740993.01"},
    {"sku": "disk"},
]


def test_the_lines_are_totalled_saved_and_opened_in_sql(tab: Tab, serve: Serve, lake: Lake) -> None:
    other = {"account": "other", "usd": 1000}
    paths = [
        lake.land_lines("raw", [other, *({"account": "acme"} | each for each in part)])
        for part in (CHARGES[:2], CHARGES[2:])
    ]
    lake.sql("""CREATE TABLE bills (account VARCHAR, usd DECIMAL(38, 2));
                INSERT INTO bills SELECT entry->>'account', sum(CAST(entry->>'usd' AS DECIMAL(38, 2)))
                  FROM raw GROUP BY 1""")
    tab.open(serve(), "why", table="bills", where="account = 'acme'")
    expect(tab.section("Row")).to_contain_text("9007199254740993.31")

    tab.page.get_by_label("Total of").select_option(label="Total of usd")
    expect(tab.cells(tab.section("Totals"))).to_have_text(["All lines", "4", "9,007,199,254,740,993.31"])
    expect(tab.section("Totals")).to_contain_text("leaves out 1 line without a number")
    tab.page.get_by_label("By", exact=True).select_option(label="By sku")
    expect(tab.section("Totals").get_by_role("row")).to_contain_text(["disk29,007,199,254,740,993.01", "=cpu20.3"])

    lines = [["raw", str(path), str(n), path.read_text().splitlines()[n - 1]] for path in paths for n in (2, 3)]
    assert tab.save_csv() == [["table", "source", "line", "entry"], *lines]
    tab.button("Open in SQL").click()
    expect(tab.rows("Result")).to_have_text(["".join(line) for line in lines])


def test_telemetry_is_totalled_too(tab: Tab, serve: Serve) -> None:
    server = serve()
    send_metric(server, "used", counter([point(1, 0, asInt=4), point(2, 1, asInt=38)], DELTA))
    server.sql("CREATE TABLE used (n BIGINT); INSERT INTO used SELECT sum(value_int) FROM telemetry")
    tab.open(server, "why", table="used", where="true", total='["entry","value_int"]')
    expect(tab.cells(tab.section("Totals"))).to_have_text(["All lines", "2", "42"])


def test_an_expired_line_is_saved_without_its_text(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.sql(CHAIN)
    path = land(lake, 5)
    expire_all(lake, "raw")
    tab.open(serve(), "why", table="silver", where="true")
    expect(tab.rows("Lines")).to_contain_text(["expired"])
    assert tab.save_csv()[1:] == [["raw", str(path), "1", ""]]


def test_every_column_of_a_row_is_shown_whole(tab: Tab, serve: Serve, lake: Lake) -> None:
    long = "word " * 300 + "end"
    lake.sql(f"""CREATE TABLE wide ({", ".join(f"c{n} VARCHAR" for n in range(1, 13))});
                 INSERT INTO wide VALUES ('{long}', NULL, {", ".join(f"'v{n}'" for n in range(3, 13))})""")
    tab.open(serve(), "why", table="wide", where="true")
    expect(tab.section("Row").get_by_role("term")).to_have_text([f"c{n}" for n in range(1, 13)])
    expect(tab.section("Row").get_by_role("definition").last).to_have_text("v12")
    tab.section("Row").locator("summary").click()
    expect(tab.section("Row").get_by_text(long)).to_be_visible()


@pytest.mark.parametrize(("table", "lines"), [("gold", [3]), ("totals", [1, 3]), ("sums", [1, 3])])
def test_a_link_finds_its_row_after_a_rebuild(tab: Tab, serve: Serve, lake: Lake, table: str, lines: list[int]) -> None:
    add_up = f"INSERT INTO sums SELECT sum(n) FROM silver WHERE {IN_WINDOW} GROUP BY n % 2"
    lake.sql(CHAIN + running_totals("silver") + "CREATE TABLE sums (n BIGINT);" + triggered("sum_up", "silver", add_up))
    land(lake, 1, 2, 3)
    server, where, links = serve(), f"n = {sum(lines)}", []
    for view, params in (("explore", {"table": table, "where": where}), ("sql", {"q": f"FROM {table} WHERE {where}"})):
        tab.open(server, view, **params)
        grid = "Rows" if view == "explore" else "Result"
        links.append(f"{server.url}/{tab.rows(grid).get_by_role('link', name='Why').get_attribute('href')}")
    tab.open(server, "why", table=table, where=where)
    tab.page.wait_for_url(re.compile("as_of="))
    links.append(tab.page.url)

    rebuild(lake, "silver")
    maintain(lake)
    for link in links:
        expect(tab.another(link).rows("Lines")).to_contain_text([f'{{"n": {n}}}' for n in lines])


def test_a_typed_question_is_shared_as_of_now(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.sql(CHAIN + running_totals("silver"))
    land(lake, 1)
    tab.open(serve(), "why", table="totals", where="parity = 1")
    tab.page.wait_for_url(re.compile("as_of="))
    land(lake, 3)
    expect(tab.another(tab.page.url).rows("Lines")).to_have_count(1)
    tab.page.reload()
    expect(tab.rows("Lines")).to_have_count(2)


def test_its_errors_are_in_the_pages_terms(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.sql(CHAIN + running_totals("silver"))
    land(lake, 1)
    server = serve()
    for params, words in (
        ({"where": "nope = 1"}, '"nope" not found'),
        ({"where": "__row_ids = 1"}, '"__row_ids" not found'),
        ({"where": "true", "as_of": "lately"}, "'lately' is not a seal's name, a version or a time"),
    ):
        tab.open(server, "why", table="totals", **params)
        expect(tab.page.get_by_role("alert")).to_contain_text(words)
        expect(tab.page.get_by_role("alert")).not_to_contain_text(re.compile("__ingot|--"))
