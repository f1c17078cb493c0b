"""The pages show alerts, each with a link to its rows."""

from browsing import MARKUP, Tab, assert_nothing_became_an_element
from playwright.sync_api import expect

from alerting import DOWN, Webhook
from harness import Lake
from serving import Serve


def test_a_notice_leads_to_its_alert_and_that_to_its_rows(tab: Tab, serve: Serve, lake: Lake, webhook: Webhook) -> None:
    lake.sql(f"{DOWN} AS IN POSTGRESQL")
    server = serve("--notify", f"ops={webhook.url}")
    server.sql("INSERT INTO down VALUES (:host, 41), ('other', 42), ('gone', 43)", params={"host": MARKUP})
    webhook.wait_for("hosts")
    server.sql("DELETE FROM down WHERE host = 'gone'")
    notice = webhook.wait_for("hosts", "resolved")

    tab.open(server, "tables")
    tab.link("1 firing").click()
    expect(tab.cells(tab.section("Receivers"))).to_contain_text(["ops", "ok"])
    expect(tab.section("Resolved")).to_contain_text("host=gone")
    tab.page.goto(notice["url"])
    expect(tab.page.get_by_role("heading", name="hosts")).to_be_visible()
    instance = tab.section("Firing and pending").get_by_role("row").filter(has_text=f"host={MARKUP}")
    expect(instance).to_contain_text("errors=41")
    assert_nothing_became_an_element(tab)
    instance.get_by_role("link", name="Rows").click()
    expect(tab.rows("Result")).to_have_text([f"{MARKUP}41"])


def test_it_says_that_no_server_evaluates_them(tab: Tab, serve: Serve, lake: Lake) -> None:
    server = serve("--roles", "query")
    tab.open(server, "alerts")
    expect(tab.page.get_by_text("There are no alerts")).to_be_visible()
    lake.sql(DOWN)
    tab.button("Refresh").click()
    expect(tab.page.get_by_text("the alerts are not being evaluated")).to_be_visible()
    expect(tab.cells(tab.section("Alerts"))).to_contain_text(["hosts", "unchecked"])
