"""The SQL page."""

import re

import pytest
from browsing import Tab, is_whole
from playwright.sync_api import Locator, expect

from harness import Lake, wait_until
from serving import ENDLESS_QUERY, Serve, create_token


def test_names_are_completed_from_the_schema(tab: Tab, serve: Serve) -> None:
    server = serve()
    server.sql("CREATE TABLE shop.stock_levels (item_name VARCHAR); INSERT INTO shop.stock_levels VALUES ('pen')")
    tab.open(server, "sql")
    expect(tab.panel("Schema")).to_contain_text("shop.stock_levels")
    tab.field("SQL").click()
    for typed, offered in (("FROM shop.st", "shop.stock_levels"), (" SELECT item_", "item_name")):
        tab.page.keyboard.type(typed)
        tab.page.get_by_role("option", name=offered).click()
    tab.page.keyboard.press("Control+Enter")
    expect(tab.rows("Result")).to_have_text(["pen"])
    assert tab.param("q") == "FROM shop.stock_levels SELECT item_name"


def test_results_keep_every_digit_and_every_column(tab: Tab, serve: Serve) -> None:
    select = """SELECT 9223372036854775807 AS n, 1.10::DECIMAL(9, 2) AS n, NULL AS "1",
                       '{"id":9007199254740993}'::JSON AS j"""
    tab.open(serve(), "sql", q=select)
    cells = ["9223372036854775807", "1.10", "NULL", '{"id":9007199254740993}']
    expect(tab.rows("Result").get_by_role("gridcell")).to_contain_text(cells)
    tab.rows("Result").click()
    expect(tab.panel("Row")).to_contain_text('"id": 9007199254740993')


def test_a_script_has_a_result_for_each_select(tab: Tab, serve: Serve) -> None:
    tab.open(serve(), "sql", q="SELECT 'first'; SELECT 1 WHERE false; SELECT 'third'")
    expect(tab.rows("Result")).to_have_text(["third"])
    tab.button("Result 1").click()
    expect(tab.rows("Result")).to_have_text(["first"])


def test_cancel_stops_the_query_on_the_server(tab: Tab, serve: Serve) -> None:
    server = serve()
    tab.open(server, "sql")
    expect(tab.link("No failures")).to_be_visible()
    expect(tab.panel("Schema")).to_contain_text("telemetry")
    tab.run_sql(ENDLESS_QUERY)
    server.wait_for(lambda: server.metric("ingot_queries_running") >= 1)
    tab.button("Cancel").click()
    expect(tab.page.get_by_text("Cancelled after")).to_be_visible()
    server.wait_for(lambda: server.metric("ingot_queries_total", outcome="cancelled") >= 1)


def test_an_endless_result_is_shown_as_far_as_the_page_can_hold_it(tab: Tab, serve: Serve) -> None:
    tab.open(serve(), "sql", q="FROM range(1000000000000000)")
    expect(tab.page.get_by_text("First 100,000 rows")).to_be_visible()
    tab.page.get_by_role("grid").press("End")
    expect(tab.rows("Result").last).to_have_text("99999")


def test_an_error_is_shown_even_after_rows(tab: Tab, serve: Serve) -> None:
    tab.open(serve(), "sql", q="SELECT nonesuch")
    expect(tab.page.get_by_role("alert")).to_contain_text("nonesuch")
    tab.run_sql("FROM range(30000); SELECT CAST('late' || range AS INTEGER) FROM range(1)")
    expect(tab.page.get_by_role("alert")).to_contain_text("late0")
    expect(tab.page.get_by_text(re.compile("Incomplete|Not completed"))).to_be_visible()


def test_results_are_charted(tab: Tab, serve: Serve) -> None:
    select = """SELECT DATE '2026-03-01' + n::INTEGER, shop, n * size
                  FROM range(3) r(n), (VALUES ('a', 1), ('b', 7)) s(shop, size)"""
    tab.open(serve(), "sql", q=select, view="chart")
    tab.page.locator(".u-over").hover()
    expect(tab.page.locator(".tip")).to_have_text(re.compile("2026-03-02 00:00:00(a1b7|b7a1)"))
    tab.run_sql("VALUES ('a', 1), ('b', 4)")
    expect(tab.page.locator(".meter > span").first).to_have_attribute("style", re.compile("width: 25%"))


def test_a_number_such_as_a_status_splits_a_chart_into_lines(tab: Tab, serve: Serve) -> None:
    rows = """FROM (SELECT TIMESTAMP '2026-03-01' + to_hours(h) AS hour, 200 + s AS status, h * 10 + s AS n
                      FROM range(24) hours(h), range({}) statuses(s) ORDER BY ALL)"""
    server = serve()
    for columns in ("hour, status, n", "hour, n, status"):
        tab.open(server, "sql", q=f"SELECT {columns} {rows.format(8)}", view="chart")
        tab.page.reload()
        expect(tab.page.locator(".legend li")).to_have_text([f"status {200 + s}" for s in range(8)])
        for x in (9, 5):
            tab.page.locator(".u-over").hover(position={"x": x, "y": 50})
        expect(tab.page.locator(".tip div")).to_have_text([f"status {200 + s}{s}" for s in range(8)])
    tab.run_sql(rows.format(10))
    expect(tab.page.get_by_text("first 8 of 10 lines. The chart has 192 of 240 rows")).to_be_visible()
    tab.run_sql("VALUES (1, 5.0::DOUBLE), (2, 'inf'), (NULL, 7)")
    expect(tab.page.get_by_text("no finite number: 1 value. col0 is NULL in 1 row")).to_be_visible()
    tab.run_sql("VALUES (1, 5), (1, 6), (2, 7)")
    expect(tab.page.get_by_text("make no lines")).to_be_visible()
    expect(tab.page.locator(".meter")).to_have_count(3)


def test_a_chart_of_a_query_has_gaps_where_it_has_no_rows(tab: Tab, serve: Serve) -> None:
    select = "SELECT TIMESTAMP '2026-03-01' + to_hours(range), 5 FROM range(24) WHERE range NOT BETWEEN 5 AND 18"
    tab.open(serve(), "sql", q=select, view="chart")
    expect(tab.page.locator(".legend li")).to_have_count(1)
    wait_until(lambda: [tab.drawn_at(hour / 23) for hour in (2.5, 12, 21.5)] == [True, False, True])


def test_a_negative_bar_points_the_other_way(tab: Tab, serve: Serve) -> None:
    tab.open(serve(), "sql", q="VALUES ('loss', -1), ('gain', 3)", view="chart")
    expect(tab.page.locator(".meter > span")).to_have_count(2)
    loss, gain = (bar.bounding_box() for bar in tab.page.locator(".meter > span").all())
    assert loss and gain
    assert (loss["x"] + loss["width"], 3 * loss["width"]) == pytest.approx((gain["x"], gain["width"]), abs=1)


def test_a_number_that_grows_is_not_cut(tab: Tab, serve: Serve) -> None:
    tab.open(serve(), "sql", q="SELECT range + 1 AS n FROM range(28000)")
    expect(tab.page.get_by_text("28,000 rows in")).to_be_visible()
    tab.page.get_by_role("grid").press("End")
    assert is_whole(tab.page.get_by_role("gridcell", name="28000", exact=True))


def test_csv_has_the_whole_result_and_no_formula(tab: Tab, serve: Serve) -> None:
    tab.open(serve(), "sql", q="""SELECT '=1+1' AS "@a", 'naïve, "so"' AS b, -9007199254740993 AS n""")
    assert tab.save_csv() == [["'@a", "b", "n"], ["'=1+1", 'naïve, "so"', "-9007199254740993"]]


def test_csv_has_the_chosen_result_and_can_be_cancelled(tab: Tab, serve: Serve) -> None:
    server = serve()
    tab.open(server, "sql", q="SELECT 1 AS a; SELECT 2 AS b")
    expect(tab.button("Result 2")).to_be_visible()
    assert tab.save_csv() == [["b"], ["2"]]
    tab.button("Result 1").click()
    assert tab.save_csv() == [["a"], ["1"]]

    tab.run_sql("FROM range(1000000000000000)")
    expect(tab.page.get_by_text("First 100,000 rows")).to_be_visible()
    server.wait_for(lambda: server.metric("ingot_queries_total", outcome="cancelled") == 1)
    tab.button("CSV").click()
    tab.page.get_by_role("button", name="Cancel the CSV at").click()
    server.wait_for(lambda: server.metric("ingot_queries_total", outcome="cancelled") == 2)
    expect(tab.button("CSV")).to_be_enabled()
    expect(tab.page.get_by_role("alert")).to_have_count(0)


def editor_lines(tab: Tab) -> Locator:
    return tab.page.locator(".cm-line")


def test_enter_takes_only_a_suggestion_that_was_chosen(tab: Tab, serve: Serve) -> None:
    tab.open(serve(), "sql")
    tab.field("SQL").press_sequentially("SELECT a AS n")
    expect(tab.page.get_by_role("option", name="NATURAL")).to_be_visible()
    expect(tab.page.get_by_role("option", selected=True)).to_have_count(0)
    offered, run = tab.page.get_by_role("listbox").bounding_box(), tab.button("Run").bounding_box()
    assert offered and run and offered["y"] >= run["y"] + run["height"]
    tab.page.keyboard.press("Enter")
    tab.page.keyboard.type("natu")
    # The editor ignores keys for a moment after the list opens.
    wait_until(lambda: (tab.page.keyboard.press("PageDown"), tab.page.get_by_role("option", selected=True).count())[1])
    tab.page.keyboard.press("Enter")
    expect(editor_lines(tab)).to_have_text(["SELECT a AS n", "NATURAL"])


def test_line_numbers_cover_a_scrolled_line(tab: Tab, serve: Serve) -> None:
    tab.open(serve(), "sql")
    surface = tab.page.locator(".editing").evaluate("(element) => getComputedStyle(element).backgroundColor")
    expect(tab.page.locator(".cm-gutters")).to_have_css("background-color", surface)


def test_an_edit_outlives_a_reload_the_back_button_and_a_new_token(tab: Tab, serve: Serve, lake: Lake) -> None:
    tab.open(serve(), "sql", q="SELECT 1")
    tab.run_sql("SELECT 2")
    expect(tab.rows("Result")).to_have_text(["2"])
    tab.field("SQL").press("End")
    tab.page.keyboard.type(" + 40")
    edited = ["SELECT 2 + 40"]

    tab.page.reload()
    expect(editor_lines(tab)).to_have_text(edited)
    expect(tab.page.get_by_text("Edited since it was run")).to_be_visible()
    tab.page.go_back()
    expect(editor_lines(tab)).to_have_text(["SELECT 1"])
    tab.page.go_forward()
    expect(editor_lines(tab)).to_have_text(edited)
    tab.link("Tables").click()
    expect(tab.section("Tables")).to_be_visible()
    tab.page.go_back()
    expect(editor_lines(tab)).to_have_text(edited)
    tab.button("Change the token").click()
    tab.enter("Token", create_token(lake, "read"))
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
    expect(editor_lines(tab)).to_have_text(edited)
    tab.button("Undo the edits").click()
    expect(editor_lines(tab)).to_have_text(["SELECT 2"])


def test_a_write_runs_once_until_it_is_asked_for_again(tab: Tab, serve: Serve) -> None:
    server, count = serve(), "SELECT count(*) FROM t"
    server.sql("CREATE TABLE t (n INTEGER)")
    tab.open(server, "sql", q="INSERT INTO t VALUES (1), (2)")
    expect(tab.page.get_by_text("This has not run")).to_be_visible()
    tab.button("Run").dblclick()
    expect(tab.section("Messages")).to_have_text("t: 2 rows inserted")
    expect(tab.page.get_by_text("Done in")).to_be_visible()

    tab.page.reload()
    for shown in (tab.another(tab.page.url), tab):
        expect(shown.page.get_by_role("status")).to_contain_text(re.compile("already run, at .*t: 2 rows inserted"))
    with tab.page.expect_response("**/query"):
        tab.button("Run").click()
    expect(tab.button("Run it again")).to_be_visible()
    assert server.value(count) == 2
    tab.button("Run it again").dblclick()
    expect(tab.page.get_by_text("Done in")).to_be_visible()
    assert server.value(count) == 4


def test_a_script_that_stops_tells_what_it_committed(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.sql("CREATE TABLE t (n INTEGER PRIMARY KEY, m INTEGER)")
    tab.open(serve(), "sql")
    tab.run_sql("INSERT INTO t VALUES (1, 0), (2, 0); UPDATE t SET m = 1 WHERE n = 2; INSERT INTO t VALUES (1, 0)")
    expect(tab.page.get_by_role("alert")).to_contain_text("already exists")
    expect(tab.section("Messages")).to_have_text("Committed before it stopped:t: 2 rows inserted t: 1 row updated")

    tab.run_sql(f"INSERT INTO t VALUES (3, 0); {ENDLESS_QUERY}; INSERT INTO t VALUES (4, 0)")
    expect(tab.section("Messages")).to_have_text("t: 1 row inserted")
    tab.button("Cancel").click()
    expect(tab.section("Messages")).to_have_text("Committed before it stopped:t: 1 row inserted")
    tab.page.reload()
    expect(tab.page.get_by_text("It stopped before its end")).to_be_visible()

    for _ in range(2):
        with tab.page.expect_response(lambda response: response.status == 400):
            tab.run_sql("INSERT INTO t VALUES (1, 0)")
        expect(tab.section("Messages")).to_have_text("Nothing was committed.")
    assert lake.rows("SELECT n FROM t ORDER BY n") == [(1,), (2,), (3,)]


def test_a_write_whose_server_dies_is_not_taken_for_undone(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.sql("CREATE TABLE t (n INTEGER)")
    server = serve()
    tab.open(server, "sql")
    tab.run_sql(f"INSERT INTO t VALUES (1); {ENDLESS_QUERY}")
    expect(tab.section("Messages")).to_have_text("t: 1 row inserted")
    server.kill()
    expect(tab.page.get_by_text("more may have been committed")).to_be_visible()


def test_a_link_cannot_write_but_the_run_button_can(tab: Tab, serve: Serve) -> None:
    server = serve()
    server.sql("CREATE TABLE t (n INTEGER)")
    smuggled = "true) GROUP BY ALL; INSERT INTO t VALUES (1); SELECT 1, 2, 3 FROM t WHERE (true"
    for view in ("explore", "why"):
        tab.open(server, view, table="t", where=smuggled)
        tab.page.reload()
        expect(tab.page.get_by_role("alert")).to_be_visible()

    tab.open(server, "sql", q="INSERT INTO t VALUES (2); SELECT n FROM t")
    expect(tab.page.get_by_text("may only read")).to_be_visible()
    assert server.rows("SELECT n FROM t") == []
    tab.button("Run").click()
    expect(tab.rows("Result")).to_have_text(["2"])
    tab.button("CSV").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("must only read")
    tab.page.reload()
    expect(tab.page.get_by_text("This has already run")).to_be_visible()
    assert server.rows("SELECT n FROM t") == [(2,)]
