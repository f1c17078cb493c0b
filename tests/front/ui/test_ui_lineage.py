"""Pipelines and origins of kinds that the demo lacks."""

import re

from browsing import Tab
from playwright.sync_api import expect

from harness import Lake
from pipelines import numbers_file, numbers_in, numbers_pipeline
from provenance import finish, start_job
from rebuilding import CHAIN, fix, rebuild
from serving import NEVER_PUBLISH, PUBLISH_OFTEN, Serve, create_token


def test_an_outside_job_is_in_the_graph_with_its_error(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.land_lines("raw", ["one"])
    server = serve()
    server.sql("CREATE TABLE scores (n BIGINT)")
    tid = server.post_json("/api/v1/runs", {"service": "scorer"}).json()["tid"]
    server.sql("INSERT INTO scores SELECT line FROM raw", tid=tid)
    ending = '{"status": "failed", "error": "out of memory"}'
    server.request("PATCH", f"/api/v1/runs/{tid}", ending, {"Content-Type": "application/json"})

    tab.open(server, "pipeline")
    expect(tab.page.get_by_role("alert")).to_contain_text("scorer: out of memory")
    expect(tab.section("Graph").locator(".edge")).to_have_count(2)
    tab.section("Graph").get_by_role("link", name="scorer").click()
    tab.section("Runs").get_by_title(tid).click()
    expect(tab.section("Logs")).to_contain_text("out of memory")


def test_why_waits_for_a_row_to_be_published(tab: Tab, serve: Serve, lake: Lake) -> None:
    server = serve(*NEVER_PUBLISH)
    server.send_logs("just in")
    tab.open(server)
    tab.rows().get_by_role("link", name="Why").click()
    expect(tab.page.get_by_text("This row has just arrived")).to_be_visible()
    lake.run("maintain")
    expect(tab.rows("Lines")).to_contain_text(["just in"])
    expect(tab.section("Chain of runs")).to_contain_text("ingest")


def test_why_says_where_it_cannot_be_exact(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.land_lines("raw", ["a", "b"])
    lake.sql("CREATE TABLE ranks (r BIGINT); INSERT INTO ranks SELECT rank() OVER (ORDER BY entry) FROM raw")
    tab.open(serve(), "why", table="ranks", where="r = 2")
    expect(tab.page.get_by_text("cannot be traced row by row")).to_contain_text("window function")
    expect(tab.section("Raw lines")).to_contain_text("incomplete")


def test_a_view_can_be_explored(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.land_lines("raw", ["a", "b", "a"])
    lake.sql("CREATE VIEW counts AS SELECT entry, count(*) AS n FROM raw GROUP BY entry")
    tab.open(serve(), "tables", table="counts")
    expect(tab.section("Definition")).to_contain_text("GROUP BY entry")
    tab.page.get_by_role("main").get_by_role("link", name="Explore").click()
    tab.enter("Search", "a")
    expect(tab.rows()).to_have_text(["a2"])


def test_a_runs_page_learns_that_it_has_failed(tab: Tab, serve: Serve) -> None:
    server = serve()
    tid = start_job(server)
    tab.open(server, "run", tid=tid)
    expect(tab.page.locator(".badge")).to_have_text("running")
    finish(server, tid, "failed", error="out of memory")
    expect(tab.page.locator(".badge")).to_have_text("failed")
    expect(tab.section("Logs")).to_contain_text("out of memory")


def test_every_page_has_the_cost_that_the_command_has(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.sql(CHAIN + "CREATE TABLE notes (n INTEGER); UPDATE system.rates SET usd = 1000")
    server = serve("--roles", "ingest,nursery,query", *PUBLISH_OFTEN)
    server.send_lines("raw", [{"n": 1}])
    server.wait_for_value("SELECT count(ingest_ms) FROM raw", 1)
    job = start_job(server, "prepare")
    finish(server, job, cost_usd=7)
    server.sql("INSERT INTO notes VALUES (1)", tid=(writer := start_job(server, "write", prev_tids=[job])))
    finish(server, writer)
    server.stop()
    lake.run("maintain")
    rebuild(lake, "silver")

    def printed(by: str) -> dict[str, str]:
        rows = [re.split(r"\s{2,}", line) for line in lake.run("cost", "--by", by).text.splitlines()[2:-2]]
        return {row[0]: next(cell for cell in row if cell.startswith("$")) for row in rows}

    tasks, tables, server = printed("task"), printed("table"), serve("--roles", "query")
    tab.open(server, "pipeline")
    expect(tab.section("Graph").get_by_role("link", name="load")).to_contain_text(f"2 runs{tasks['load']}")
    expect(tab.section("Views, tasks and jobs").get_by_role("row", name="load")).to_contain_text(tasks["load"])
    tab.section("Graph").get_by_title("gold").click()
    expect(tab.page.locator(".facts")).to_contain_text(f"Own cost{tables['gold']}")
    tab.page.get_by_role("main").get_by_role("link", name="Cost").click()
    expect(tab.page.locator("#range")).to_have_text("All time")
    for table, usd in tables.items():
        expect(tab.cells(tab.section("Cost by table").get_by_role("row", name=table)).nth(1)).to_have_text(usd)

    # In a range of years, all the runs are in one bar.
    tab.open(server, "cost", by="table", **{"from": "2000-01-01"})
    expect(tab.page.get_by_text(re.compile(r"\d d a bar"))).to_be_visible()
    chart = tab.page.locator(".u-over")
    chart.hover(position={"x": chart.evaluate("(element) => element.clientWidth") - 2, "y": 50})
    for table, usd in tables.items():
        expect(tab.page.locator(".tip")).to_contain_text(table + usd)


def test_all_rejects_are_listed_with_their_paths_and_values(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.sql(numbers_pipeline())
    paths = [numbers_file(lake, f"{host}/app.log", *(f"{host}{n}" for n in range(1, 501))) for host in ("a", "b")]
    lake.land("raw", *paths)
    server = serve()
    finish(server, start_job(server), "failed")
    tab.open(server, "pipeline", step="load")
    expect(tab.link("1 failing")).to_be_visible()
    expect(tab.link("1,000 rejected")).to_be_visible()

    rejects = tab.section("Open rejects")
    expect(rejects).to_contain_text("rejects retry load")
    for shown in (200, 400, 800, 1000):
        rejects.get_by_role("button", name="Show more").click()
        expect(rejects.locator("tbody tr")).to_have_count(shown)
    expect(rejects.get_by_role("button", name="Show more")).to_have_count(0)
    for path, host in zip(paths, "ab", strict=True):
        expect(rejects.locator("tr", has_text=f"{path}:500")).to_contain_text(f"'{host}500'")


def test_a_reject_opens_whole_and_a_writer_retries_or_dismisses_it(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.sql(numbers_pipeline())
    lake.land_lines("raw", [{"n": f"${n}", "pad": "x" * 2000, "last": "the end"} for n in (1, 2, 3)])
    tab.open(serve("--auth", "token"), "pipeline", step="load")
    tab.enter("Token", create_token(lake, "read"))
    drawer = tab.panel("Reject")
    tab.link("Open").first.click()
    expect(drawer).to_contain_text('"last": "the end"')
    expect(tab.page.get_by_role("button", name=re.compile("Retry|Dismiss"))).to_have_count(0)

    tab.button("Change the token").click()
    tab.enter("Token", create_token(lake, "write"))
    tab.button("Retry").click()
    expect(drawer.get_by_role("status")).to_have_text("1 retried, 3 still open")
    expect(drawer.locator(".badge")).to_have_text("open")
    lake.sql(fix("ltrim(entry->>'n', '$')"))
    tab.button("Retry").click()
    expect(drawer.locator(".badge")).to_have_text("retried")
    expect(tab.link("2 rejected")).to_be_visible()
    expect(tab.link("Open")).to_have_count(2)

    tab.link("Open").first.click()
    tab.button("Dismiss").click()
    tab.button("Dismiss for good").click()
    expect(drawer.locator(".badge")).to_have_text("dismissed")
    tab.button("Retry all").click()
    expect(tab.link("No failures")).to_be_visible()
    assert numbers_in(lake, "silver") == [[1, 3]]


def test_a_list_of_runs_says_where_it_ends(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.land("raw", *(lake.write(f"{n}.log", f"line {n}\n") for n in range(201)))
    tab.open(serve("--roles", "query"), "pipeline")
    tab.section("Runs").get_by_role("button", name="Show more").click()
    expect(tab.section("Runs")).to_contain_text("These are the newest 200")
    tab.section("Runs").get_by_role("link", name="Open in SQL").click()
    expect(tab.page.get_by_text("201 rows in")).to_be_visible()


def test_a_tables_page_is_exact_and_knows_what_does_not_exist(tab: Tab, serve: Serve, lake: Lake) -> None:
    lake.land_lines("raw", ["one"])
    server = serve()
    for duration, shown in (("1095d", "1,095 d"), ("100h", "100 h")):
        lake.run("table", "retention", "set", "raw", duration)
        tab.open(server, "tables", table="raw")
        tab.page.reload()
        expect(tab.page.get_by_text(shown, exact=True)).to_be_visible()
    tab.open(server, "tables", table="nonesuch")
    expect(tab.page.get_by_role("heading")).to_have_text("No such table")


def test_a_rounded_amount_tells_its_digits(tab: Tab, serve: Serve) -> None:
    server = serve()
    finish(server, tid := start_job(server), cost_usd=1234.5678)
    tab.open(server, "run", tid=tid)
    expect(tab.section("Cost").get_by_title("$1,234.5678")).to_have_text("$1,234.57")
