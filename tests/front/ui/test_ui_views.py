"""Materialized views, on each page that shows them."""

import re

from browsing import Tab
from playwright.sync_api import expect

from harness import Lake
from serving import Serve

BILLING = """
    CREATE BRONZE TABLE raw;
    CREATE TABLE prices (meter VARCHAR PRIMARY KEY, cents BIGINT);
    INSERT INTO prices VALUES ('calls', 10);
    CREATE MATERIALIZED VIEW charges AS
        SELECT entry->>'account' AS account, CAST(entry->>'n' AS BIGINT) * cents AS cents
          FROM raw JOIN prices ON meter = entry->>'meter';
    CREATE MATERIALIZED VIEW totals AS SELECT account, sum(cents) AS cents FROM charges GROUP BY account;"""


def use(lake: Lake, *amounts: int | str) -> None:
    lake.land_lines("raw", [{"account": "acme", "meter": "calls", "n": n} for n in amounts])


def test_a_view_is_one_node_between_what_it_reads_and_what_reads_it(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.sql(f"""{BILLING} CREATE TABLE taken (cents BIGINT);
                 CREATE TASK take AS INSERT INTO taken SELECT cents FROM totals WHERE ingest_ms > :parent_version;
                 CREATE TRIGGER on_totals ON totals EXECUTE take""")
    use(lake, 1, 2)
    server = serve()
    tab.open(server, "pipeline")
    graph = tab.section("Graph")
    expect(graph.locator(".node strong")).to_have_count(7)  # With the server's telemetry.
    expect(graph.locator(".node strong")).to_contain_text(["charges", "totals", "take", "taken"])
    expect(graph.locator(".edge")).to_have_count(5)
    expect(graph.get_by_title("charges")).to_have_text(re.compile(r"charges2 rows\$.*okmaterialized view"))
    expect(tab.section("Views, tasks and jobs").get_by_role("row", name="totals")).to_contain_text("Materialized view")

    graph.get_by_title("charges").click()
    expect(tab.page.locator(".facts")).to_contain_text(re.compile(r"Readsprices.*raw.*Stored rows2"))
    expect(tab.section("SQL")).to_contain_text("JOIN prices")
    tab.section("Runs").get_by_role("link").last.click()
    tab.link("Open the view").click()
    expect(graph.get_by_title("charges")).to_have_attribute("aria-current", "true")

    server.sql("""CREATE OR REPLACE MATERIALIZED VIEW charges AS
                      SELECT entry->>'account' AS account, CAST(entry->>'n' AS BIGINT) AS cents FROM raw""")
    tab.button("Refresh").click()
    expect(graph.locator(".edge")).to_have_count(4)


def test_a_views_page_has_its_query_and_how_it_is_refreshed(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.sql(BILLING)
    use(lake, 1)
    tab.open(serve(), "tables")
    expect(tab.section("Tables").get_by_role("row", name="totals")).to_contain_text("materialized view")
    tab.link("totals").click()
    expect(tab.section("Definition")).to_contain_text(re.compile("CREATE MATERIALIZED VIEW totals.*GROUP BY", re.S))
    expect(tab.section("Schema")).to_contain_text("cents")
    expect(tab.section("Schema")).not_to_contain_text("__ingot")
    expect(tab.section("How it is refreshed").get_by_role("row", name="GROUP BY account")).to_contain_text("combine")
    tab.link("In the pipeline").click()
    expect(tab.section("Graph").get_by_title("totals")).to_have_attribute("aria-current", "true")
    expect(tab.section("SQL")).to_contain_text("sum(cents)")


def test_a_views_rejects_can_be_dismissed_but_not_retried(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.sql(BILLING)
    use(lake, 1, "two", "three")
    tab.open(serve(), "pipeline", step="charges")
    expect(tab.section("Graph").get_by_role("link", name="charges")).to_contain_text("2 rejected")
    expect(tab.section("Open rejects")).to_contain_text("closes by itself")
    expect(tab.section("Open rejects")).not_to_contain_text("rejects retry")
    tab.link("Open").first.click()
    expect(tab.button("Dismiss")).to_be_visible()
    expect(tab.button("Dismiss all")).to_be_visible()
    expect(tab.page.get_by_role("button", name="Retry")).to_have_count(0)

    tab.button("Dismiss").click()
    tab.button("Dismiss for good").click()
    expect(tab.panel("Reject").locator(".badge")).to_have_text("dismissed")
    expect(tab.link("1 rejected")).to_be_visible()


def test_a_why_link_goes_on_explaining_the_total_that_it_was_made_from(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.sql(BILLING)
    use(lake, 1, 2)
    server = serve()
    tab.open(server, "explore", table="totals", q="acme")
    tab.rows().get_by_role("link", name="Why").click()
    expect(tab.rows("Lines")).to_have_count(2)

    use(lake, 4)
    server.wait_for_value("SELECT cents FROM totals", 70)
    later = tab.another(tab.page.url)
    expect(later.rows("Lines")).to_have_count(2)
    expect(later.section("Row")).to_contain_text("30")


def test_an_empty_pipeline_suggests_a_view_that_works(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.land_lines("raw", [{"path": "/a", "ms": 10}, {"path": "/a", "ms": 20}])
    server = serve()
    tab.open(server, "pipeline")
    server.sql(tab.section("No views or tasks yet").locator("pre").inner_text())
    server.wait_for_value("SELECT ms FROM latency", 15)


def test_the_editor_completes_materialized(tab: Tab, serve: Serve) -> None:
    tab.open(serve(), "sql")
    tab.field("SQL").press("Control+a")
    tab.page.keyboard.type("CREATE MATERI")
    expect(tab.page.get_by_role("option")).to_have_text(["MATERIALIZED"])
