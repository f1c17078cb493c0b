"""The values that metrics and traces show."""

import re
import time
from typing import Any

import pytest
from browsing import Tab
from playwright.sync_api import expect

from harness import wait_until
from metering import run_process
from metric_points import DELTA, START_SECONDS, buckets, counter, gauge, histogram, point, send_metric, time_at
from serving import Serve, Server

START_NS = START_SECONDS * 10**9
HOUR = 3600
TRACE = "ab" * 16


def expect_lines(tab: Tab, *lines: list[str]) -> None:
    """Each line's name; its least, greatest and latest values; and for a rate, what it counted."""
    expect(tab.cells()).to_have_text([cell for line in lines for cell in line])


@pytest.mark.parametrize("temporality", ["delta", "cumulative"])
def test_the_sdks_one_a_second_over_ten_routes_and_a_restart_is_one(tab: Tab, serve: Serve, temporality: str) -> None:
    server = serve()
    for instance, start in (("old", 0), ("new", 25)):
        served = {second: [(f"/{second % 10}", 30.0)] for second in range(start + 1, start + 26)}
        run_process(server, temporality, instance, start, served)
    tab.open(server, "metric", name="requests")
    expect_lines(tab, ["shop", "1", "1", "1", "50"])
    # With ten seconds to a step, which is the case in which each series is idle for most of it.
    tab.open(server, "metric", name="requests", **{"from": time_at(-1800), "to": time_at(50)})
    expect(tab.page.get_by_text("10 s a step")).to_be_visible()
    expect_lines(tab, ["shop", "1", "1", "1", "49"])
    tab.open(server, "metric", name="latency")
    expect_lines(tab, ["shop", "48.75", "48.75", "48.75"])
    tab.open(server, "metric", name="fine.latency", show="p50")
    expect(tab.cells().last).to_have_text("≈ 30")


def test_counters_are_right_across_restarts_and_orders_of_attributes(tab: Tab, serve: Serve) -> None:
    server = serve()
    for n in range(1, 13):
        labels = dict([("a", "1"), ("b", "2")][:: (-1) ** n])
        send_metric(server, "shuffled", counter([point(10 * n, 0, labels, asInt=100 * n)]))
    send_metric(server, "fallen", counter(point(10 * n, asInt=value) for n, value in enumerate([100, 160, 5, 65])))
    send_metric(server, "new", counter([point(60, 10, asInt=500)]))

    tab.open(server, "metric", name="shuffled")
    expect_lines(tab, ["shop", "10", "10", "10", "1,200"])
    tab.open(server, "metric", name="fallen")
    expect_lines(tab, ["shop", "0.5", "6", "6", "125"])
    expect(tab.page.get_by_text("1 of the series had begun to count")).to_be_visible()
    tab.open(server, "metric", name="new", **{"from": time_at(0), "to": time_at(120)})
    expect_lines(tab, ["shop", "10", "10", "10", "500"])
    tab.link("Open in SQL").click()
    expect(tab.rows("Result").first).to_contain_text("shop10.0")


def test_levels_and_histograms_are_charted_by_their_type(tab: Tab, serve: Serve) -> None:
    server = serve()
    levels = [(10, "a", 1), (10, "b", 4), (20, "a", 9), (20, "b", 1 / 3)]
    send_metric(server, "gauge", gauge(point(at, 0, {"host.name": host}, asDouble=value) for at, host, value in levels))
    spreads = [(10, [50, 0, 0], 100), (20, [50, 10, 0], 260)]
    send_metric(server, "timing", histogram(point(at, 0, **buckets(each, [10, 20], sum=s)) for at, each, s in spreads))
    for name, params, lines in (
        ("gauge", {"by": "none"}, [["all", "2.5", "≈ 4.66667", "≈ 4.66667"]]),
        ("gauge", {"by": "none", "show": "sum"}, [["all", "5", "≈ 9.33333", "≈ 9.33333"]]),
        ("gauge", {"by": "attribute:host.name"}, [["a", "1", "9", "9"], ["b", "≈ 0.333333", "4", "≈ 0.333333"]]),
        ("timing", {"show": "p50"}, [["shop", "5", "15", "15"]]),
        ("timing", {"show": "p95"}, [["shop", "9.5", "19.5", "19.5"]]),
        ("timing", {"show": "mean"}, [["shop", "2", "16", "16"]]),
        ("timing", {"show": "rate"}, [["shop", "1", "1", "1", "60"]]),
    ):
        tab.open(server, "metric", name=name, **params)
        expect_lines(tab, *lines)


def test_an_outage_is_a_gap(tab: Tab, serve: Serve) -> None:
    server = serve()
    seconds = [*range(60, 5 * HOUR, 60), *range(19 * HOUR, 23 * HOUR, 60)]
    send_metric(server, "orders", counter(point(n, 0, asInt=2 * n) for n in seconds))
    send_metric(server, "queue", gauge(point(n, asInt=2) for n in seconds))
    for name in ("orders", "queue"):
        tab.open(server, "metric", name=name)
        expect(tab.page.get_by_role("figure", name=name)).to_be_visible()
        expect(tab.cells()).to_contain_text(["shop", "2", "2", "2"])
        wait_until(
            lambda: [tab.drawn_at(hour / 23) for hour in (2, 6, 12, 18, 21)] == [True, False, False, False, True]
        )


def test_a_percentile_beyond_the_buckets_says_so(tab: Tab, serve: Serve) -> None:
    server = serve()
    send_metric(
        server, "slow", histogram((point(n + 1, n, **buckets([4, 6, 90], [100, 500])) for n in range(9)), DELTA)
    )
    tab.open(server, "metric", name="slow")
    expect_lines(tab, ["shop", "> 500", "> 500", "> 500"])
    expect(tab.page.get_by_text("lies beyond the histogram's buckets")).to_be_visible()
    tab.page.locator(".u-over").hover()
    expect(tab.page.locator(".tip")).to_contain_text("shop> 500")


def test_units_are_kept_apart(tab: Tab, serve: Serve) -> None:
    server = serve()
    for unit, value in (("ms", 1500), ("s", 2)):
        send_metric(server, "wait", gauge([point(1, asInt=value)]), unit=unit)
    tab.open(server, "metric", name="wait")
    expect_lines(tab, ["shop", "1,500", "1,500", "1,500"])
    expect(tab.page.get_by_text("ms · 1 s a step")).to_be_visible()
    tab.link("wait s").click()
    expect_lines(tab, ["shop", "2", "2", "2"])


def test_lines_that_are_not_drawn_are_listed(tab: Tab, serve: Serve) -> None:
    server = serve()
    send_metric(server, "disk", gauge(point(1, None, {"disk": f"d{n:02}"}, asInt=n) for n in range(12)))
    tab.open(server, "metric", name="disk", by="attribute:disk")
    expect(tab.page.get_by_text("The 8 highest of 12 lines are drawn")).to_be_visible()
    expect(tab.cells()).to_have_count(12 * 4)


def test_an_old_point_leads_to_its_own_time(tab: Tab, serve: Serve) -> None:
    server = serve()
    now = int(time.time()) - START_SECONDS
    send_metric(server, "queue", gauge([point(now - 72 * HOUR, asInt=7), point(now, asInt=9)]))
    tab.open(server, "explore", table="telemetry", **{"from": "all"})
    tab.rows().nth(1).get_by_role("link", name="Chart").click()
    expect_lines(tab, ["shop", "7", "7", "7"])


def send_trace_log(server: Server, trace_id: str, nanos: int) -> None:
    record = {"traceId": trace_id, "timeUnixNano": nanos, "body": {"stringValue": "late"}}
    server.post_json("/v1/logs", {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]})


def test_a_trace_counts_each_span_once_and_lasts_as_long_as_its_spans(tab: Tab, serve: Serve) -> None:
    server = serve()
    times = {"startTimeUnixNano": START_NS, "endTimeUnixNano": START_NS + 200 * 10**6}
    spans = [times | {"name": f"s{n}", "traceId": TRACE, "spanId": f"{n:016x}"} for n in range(1, 5)]
    for batch in (spans, spans[::-1]):
        server.post_json("/v1/traces", {"resourceSpans": [{"scopeSpans": [{"spans": batch}]}]})
    send_trace_log(server, TRACE, START_NS + 300 * 10**9)
    tab.open(server, "trace", id=TRACE)
    expect(tab.page.get_by_text("200 ms · 4 spans · 4 repeats left out")).to_be_visible()
    expect(tab.rows("Spans")).to_have_count(4)
    expect(tab.rows("Logs")).to_contain_text(["+5 min"])


def test_the_id_of_zeros_is_no_trace(tab: Tab, serve: Serve) -> None:
    server = serve()
    send_trace_log(server, "0" * 32, START_NS)
    tab.open(server, "explore", table="telemetry")
    expect(tab.rows()).to_contain_text(["late"])
    expect(tab.link("Trace")).to_have_count(0)
    tab.open(server, "trace", id="0" * 32)
    expect(tab.page.get_by_text("belongs to no trace")).to_be_visible()


def test_orphans_and_cycles_are_all_shown(tab: Tab, serve: Serve) -> None:
    def span(name: str, own: int, parent: int, start_ms: int) -> dict[str, Any]:
        times = {"startTimeUnixNano": START_NS + start_ms * 10**6, "endTimeUnixNano": START_NS + start_ms * 10**6 + 7}
        return times | {"name": name, "traceId": "ab" * 16, "spanId": f"{own:016x}", "parentSpanId": f"{parent:016x}"}

    server = serve()
    spans = [span("child", 2, 1, 0), span("orphan", 1, 9, 5), span("egg", 3, 4, 1), span("hen", 4, 3, 2)]
    server.post_json("/v1/traces", {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    tab.open(server, "trace", id="AB" * 16)
    shown = ["orphanparent missing", "child", "egg", "hen"]
    expect(tab.rows("Spans")).to_have_text([re.compile(f"^{name}7 ns$") for name in shown])
    tab.open(server, "trace", id="cd" * 16)
    expect(tab.page.get_by_text("No such trace")).to_be_visible()
