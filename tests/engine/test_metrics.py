"""metric_points, metric_steps and histogram_quantile, on points whose right answers are known."""

import random
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import pytest

from harness import Lake
from metric_points import DELTA, buckets, counter, gauge, histogram, point, send_metric, time_at
from serving import PUBLISH_OFTEN, Serve, Server, create_token

HOUR = 3600


@pytest.fixture(scope="module")
def server(module_lake: Lake) -> Iterator[Server]:
    server = Server(module_lake)
    yield server
    server.stop()


class Metric:
    """One that has the name of its test."""

    def __init__(self, server: Server, name: str) -> None:
        self.server, self.name = server, name

    def send(self, data: dict[str, Any], instance: str = "a", unit: str = "") -> None:
        send_metric(self.server, self.name, data, {"service.instance.id": instance}, unit)

    def points(self, since: float | None = None, until: float | None = None) -> str:
        ends = ", ".join("NULL" if end is None else f"'{time_at(end)}'" for end in (since, until))
        return f"metric_points(telemetry, '{self.name}', {ends})"

    def increase(self, since: float | None = None, until: float | None = None) -> float | None:
        return self.server.value(f"SELECT sum(increase) FROM {self.points(since, until)}")

    def steps(self, measure: str, since: float, until: float, step: int) -> dict[int, Any]:
        """By the second at which each step begins."""
        rows = self.server.rows(f"""
            SELECT epoch(time - TIMESTAMP '{time_at(0)}')::BIGINT, {measure}
              FROM metric_steps(telemetry, '{self.name}', '{time_at(since)}', '{time_at(until)}', '{step} seconds')
             GROUP BY time""")
        return {second: value for second, value in rows if value is not None}


@pytest.fixture
def metric(server: Server, request: pytest.FixtureRequest) -> Metric:
    return Metric(server, request.node.name)


def steady(rate: float, seconds: range) -> Any:
    return pytest.approx(dict.fromkeys(seconds, rate))


def test_idle_delta_series_count_their_idle_time(metric: Metric) -> None:
    metric.send(counter((point(n + 1, n, {"route": f"/{n % 10}"}, asInt=1) for n in range(120)), DELTA))
    assert metric.steps("sum(rate)", 0, 120, 10) == steady(1, range(0, 120, 10))
    assert metric.increase() == 120


def test_a_rare_delta_is_spread_over_its_whole_step(metric: Metric) -> None:
    metric.send(counter([point(31, 30, asInt=6), point(181, 180, asInt=12)], DELTA))
    assert metric.steps("sum(rate)", 0, 600, 60) == pytest.approx({0: 0.1, 180: 0.2})


def test_a_restart_as_another_instance_keeps_the_rate(metric: Metric) -> None:
    metric.send(counter(point(n, 0, asInt=10 * n) for n in range(5, 91, 5)), "old")
    metric.send(counter(point(n, 90, asInt=10 * (n - 90)) for n in range(95, 181, 5)), "new")
    assert metric.steps("sum(rate)", 0, 180, 60) == steady(10, range(0, 180, 60))
    assert metric.increase() == 1800


def test_attributes_and_resources_in_any_order_are_one_series(metric: Metric) -> None:
    for n in range(1, 13):
        pairs = [("a", "1"), ("b", "2")][:: (-1) ** n]
        send_metric(metric.server, metric.name, counter([point(10 * n, 0, dict(pairs), asInt=100 * n)]), dict(pairs))
    assert metric.steps("sum(rate)", 0, 120, 60) == steady(10, range(0, 120, 60))
    assert metric.server.value(f"SELECT count(DISTINCT (attributes, resource)) FROM {metric.points()}") == 1


def test_sorting_json_changes_no_value(server: Server) -> None:
    select = "SELECT CAST(sorted_json(:json) AS VARCHAR)"
    given = r'{"b": 1.10 , "a": [{"z": "\"", "y": 12345678901234567890123}, []]}'
    assert server.value(select, params={"json": given}) == r'{"a":[{"y":12345678901234567890123,"z":"\""},[]],"b":1.10}'
    assert server.value(select, params={"json": " 7 "}) == "7"


@pytest.mark.parametrize("start", [None, -48 * HOUR])
def test_a_fall_is_a_restart(metric: Metric, start: int | None) -> None:
    metric.send(counter(point(10 * n, start, asInt=value) for n, value in enumerate([100, 160, 5, 65])))
    assert metric.increase(0, 60) == 125


def test_a_counter_that_starts_in_the_range_counts_from_zero(metric: Metric) -> None:
    metric.send(counter([point(5 * HOUR, 10, asInt=500)]))
    assert metric.increase(0, 6 * HOUR) == 500
    assert metric.increase(4 * HOUR, 6 * HOUR) is None, "the 500 may have been counted before the range"


def test_a_point_whose_start_is_its_time_only_sets_the_level(metric: Metric) -> None:
    metric.send(counter([point(10, 10, asInt=900), point(20, 10, asInt=907)]))
    assert (metric.increase(), metric.steps("sum(baselines)", 0, 60, 60)) == (7, {0: 1})


def test_a_new_series_of_an_old_process_counts_from_zero(metric: Metric) -> None:
    began = -72 * HOUR
    usual = [point(n, began, {"status": "200"}, asInt=10**6 + n) for n in range(-60, 121, 60)]
    metric.send(counter([*usual, point(120, began, {"status": "500"}, asInt=6)]))
    assert metric.increase(0, 180) == 186
    assert metric.steps("sum(rate)", 0, 180, 60) == pytest.approx({0: 1, 60: 1.1})


def test_processes_that_share_a_resource_are_told_apart_by_their_starts(metric: Metric) -> None:
    metric.send(counter(point(n, 0, asInt=100 * n) for n in (10, 20, 30)))
    metric.send(counter(point(n, 1, asInt=n) for n in (11, 21, 31)))
    assert metric.increase() == 3031


@pytest.mark.parametrize("temporality", [1, 2])
def test_points_that_are_resent_in_other_batches_count_once(metric: Metric, temporality: int) -> None:
    points = [point(n, n - 1, asInt=5) if temporality == DELTA else point(n, 0, asInt=5 * n) for n in range(1, 7)]
    for batch in (points[:4], points[2:], points[::-1]):
        metric.send(counter(batch, temporality))
    assert metric.server.rows(f"SELECT count(*), sum(increase) FROM {metric.points()}") == [(6, 30)]


def test_deltas_that_merely_look_alike_all_count(metric: Metric) -> None:
    metric.send(counter([point(5, asInt=1)] * 3, DELTA))
    assert (metric.increase(), metric.steps("sum(rate)", 0, 60, 10)) == (3, {0: 0.3})


def test_a_silence_is_a_gap_and_loses_no_count(metric: Metric) -> None:
    seconds = [*range(600, 5 * HOUR + 1, 600), *range(19 * HOUR, 21 * HOUR + 1, 600)]
    metric.send(counter(point(n, 0, asInt=2 * n) for n in seconds))
    hours = [*range(6), 19, 20]
    assert metric.steps("sum(rate)", 0, 21 * HOUR, HOUR) == pytest.approx({hour * HOUR: 2 for hour in hours})
    assert metric.increase(0, 12 * HOUR) + metric.increase(12 * HOUR, 24 * HOUR) == 2 * 21 * HOUR


def test_steps_finer_than_the_reports_have_the_rate_between_them(metric: Metric) -> None:
    for instance, offset in (("a", 5), ("b", 50)):
        metric.send(counter(point(n + offset, -600, asInt=3 * (n + 700)) for n in range(-120, 241, 60)), instance)
    # They end where one instance has yet to report.
    assert metric.steps("sum(rate)", 0, 300, 5) == steady(6, range(0, 245, 5))
    assert metric.steps("sum(rate)", 30, 100, 20) == steady(6, range(20, 100, 20))


def test_large_integers_and_missing_values(metric: Metric) -> None:
    stale = [point(2, flags=1), point(3, asDouble="NaN"), point(4, asInt=0, flags=1)]
    metric.send(counter([point(1, asInt=2**60), *stale, point(5, asInt=2**60 + 3)]))
    assert metric.increase() == 3


def test_a_delta_that_is_not_monotonic_may_fall(metric: Metric) -> None:
    metric.send(counter([point(1, 0, asInt=5), point(2, 1, asInt=-8)], DELTA, is_monotonic=False))
    assert metric.increase() == -3


def test_a_level_holds_between_reports_and_is_not_doubled_by_a_restart(metric: Metric) -> None:
    metric.send(gauge(point(n, asDouble=100) for n in range(0, 81, 20)), "old")
    metric.send(gauge([point(80, 0, asDouble=100)] * 2), "old")
    metric.send(gauge(point(n, asDouble=100) for n in range(100, 241, 20)), "new")
    metric.send(gauge(point(n, asDouble=n // 120) for n in range(0, 241, 120)), "slow")
    assert metric.steps("sum(value)", 0, 300, 60) == {0: 100, 60: 100, 120: 101, 180: 101, 240: 102}
    assert metric.increase() is None


def test_units_are_not_mixed(metric: Metric) -> None:
    metric.send(counter([point(1, 0, asInt=1500)], DELTA), unit="ms")
    metric.send(counter([point(1, 0, asInt=2)], DELTA), unit="s")
    refusal = metric.server.sql(f"SELECT sum(increase) FROM {metric.points()}", status=400).message
    assert """has points in "ms" and in "s"; choose with unit := 'ms'""" in refusal
    assert metric.server.value(f"SELECT sum(increase) FROM metric_points(telemetry, '{metric.name}', unit := 's')") == 2


def quantile(metric: Metric, fraction: float, since: float | None = None) -> tuple[float, ...]:
    bounds = f"histogram_quantile_bounds(buckets, {fraction})"
    select = f"SELECT histogram_quantile(buckets, {fraction}), {bounds}.low, {bounds}.high FROM {metric.points(since)}"
    return tuple(map(float, metric.server.rows(select)[0]))


def test_a_quantile_beyond_the_last_bucket_is_not_given_as_its_bound(metric: Metric) -> None:
    metric.send(histogram([point(1, 0, **buckets([4, 6, 90], [100, 500]))], DELTA))
    assert quantile(metric, 0.95) == (float("inf"), 500, float("inf"))
    assert quantile(metric, 0.07) == pytest.approx((300, 100, 500))
    assert quantile(metric, 0.02) == (50, 0, 100)


def test_a_histogram_restarts_if_any_bucket_falls(metric: Metric) -> None:
    counts = [[50, 0, 0], [50, 10, 0], [0, 70, 0]]
    metric.send(histogram(point(n, **buckets(each, [10, 20], sum=n)) for n, each in enumerate(counts, 1)))
    assert metric.server.rows(f"SELECT sum(increase), sum(sum) FROM {metric.points()}") == [(80, 4)]
    assert quantile(metric, 0.5) == (15, 10, 20)


def test_histograms_with_other_bounds_are_merged_by_where_their_values_lie(metric: Metric) -> None:
    metric.send(histogram([point(1, 0, **buckets([100, 0], [100]))], DELTA), "coarse")
    metric.send(histogram([point(1, 0, **buckets([0, 100, 0], [40, 60]))], DELTA), "fine")
    assert quantile(metric, 0.5)[0] == pytest.approx(50)
    assert quantile(metric, 0.9)[0] == pytest.approx(80)


def test_an_exponential_histogram_may_widen_its_buckets(metric: Metric) -> None:
    fine = point(10, count=9, scale=1, zeroCount=1, positive={"offset": 2, "bucketCounts": [3, 5]})
    coarse = {"positive": {"offset": 1, "bucketCounts": [10, 0, 4]}, "negative": {"offset": 0, "bucketCounts": [2]}}
    metric.send(histogram([fine, point(20, count=17, scale=0, zeroCount=1, **coarse)], kind="exponentialHistogram"))
    assert metric.server.value(f"SELECT buckets FROM {metric.points(15)}") == [
        {"low": -2, "high": -1, "count": 2},
        {"low": 2, "high": 4, "count": 2},
        {"low": 8, "high": 16, "count": 4},
    ]
    assert [quantile(metric, fraction)[0] for fraction in (0, 0.125, 0.75, 1)] == [-2, -1.5, 12, 16]


@pytest.mark.parametrize("seed", range(5))
def test_any_cut_of_the_time_adds_up_to_what_was_counted(metric: Metric, seed: int) -> None:
    chance, counted, end = random.Random(seed), 0, 12 * HOUR
    for instance in "abc":
        points, second, start, value = [], 0, 0, 0
        while (second := second + chance.choice([15, 60, 60, 900, 2 * HOUR])) < end:
            if chance.random() < 0.2:
                start, value = second - 10, 0
            value += (added := chance.randrange(50))
            counted += added
            points += [point(second, start, asInt=value)] * chance.choice([1, 1, 2])
        metric.send(counter(chance.sample(points, len(points))), instance)
    cuts = [0, *sorted(chance.sample(range(end), 6)), end]
    assert sum(metric.steps("sum(increase)", 0, end, 1800).values()) == counted
    # A range cannot place a first report that began more than an hour earlier, and before the range.
    unplaced = metric.server.value(
        f"""SELECT coalesce(sum(increase), 0) FROM {metric.points()}
             WHERE since = '{time_at(0)}' AND timestamp > '{time_at(HOUR)}' AND timestamp >= '{time_at(cuts[1])}'"""
    )
    assert sum(metric.increase(since, until) or 0 for since, until in pairwise(cuts)) == counted - unplaced


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("metric_points(telemetry)", "name is missing; write metric_points(table, name, since, until, unit)"),
        ("metric_points(telemetry, name)", "name cannot be a column"),
        ("metric_points('telemetry', 'm')", "without single quotes"),
        ("metric_points(nonesuch, 'm')", "nonesuch"),
        ("metric_points(telemetry, 'm', step := '1m')", "no argument named step"),
        ("metric_points(telemetry, 'm', 'soon')", "'soon' is not a timestamp"),
        ("metric_steps(telemetry, 'm', NULL, NULL)", "step is missing"),
        ("metric_steps(telemetry, 'm', step := '0 seconds')", "a step is an interval longer than 0"),
        ("metric_steps(telemetry, 'm', step := '1 month')", "without months"),
        ("(SELECT histogram_quantile([{low: 0, high: 1, count: 1}], 95))", "from 0 to 1"),
        ("(SELECT histogram_quantile([{low: 2, high: 1, count: 1}], 0.5))", "bounds must rise"),
    ],
)
def test_a_wrong_call_is_named(server: Server, call: str, words: str) -> None:
    send_metric(server, "m", gauge([point(1.5, asInt=1)]))
    assert words in server.sql(f"FROM {call}", status=400).message


def test_they_serve_views_writes_and_parameters_within_a_tokens_rights(serve: Serve, lake: Lake) -> None:
    server = serve()
    send_metric(server, "it's", counter([point(1, 0, asInt=4), point(2, 0, asInt=9)]))
    server.sql("""CREATE VIEW used AS SELECT sum(p.increase) AS n FROM metric_points(telemetry, 'it''s') AS p;
                  CREATE TABLE billed (n DOUBLE, p50 DOUBLE); INSERT INTO billed (n) FROM used;
                  CREATE TASK bill AS INSERT INTO billed SELECT sum(increase), histogram_quantile(buckets, 0.5)
                    FROM metric_steps(telemetry, :name, step := '1 hour');
                  EXECUTE bill USING 'it''s' AS name""")
    assert server.rows("SELECT n FROM billed") == [(9,), (9,)]
    select, params = "SELECT sum(increase) FROM metric_points(telemetry, :name)", {"name": "it's"}
    assert server.value(select, params=params, token=create_token(lake, "read", "--table", "telemetry")) == 9
    server.sql(select, params=params, token=create_token(lake, "read", "--table", "billed"), status=403)


def test_older_rows_are_read_only_for_a_series_that_needs_them(serve: Serve, lake: Lake) -> None:
    server = serve("--roles", "ingest,nursery,query", *PUBLISH_OFTEN)
    for hour in range(4):
        send_metric(server, "m", counter(point(hour * HOUR + n, 0, asInt=hour * HOUR + n) for n in (60, 120, 180)))
        server.wait_for_value("SELECT count(ingest_ms) FROM telemetry", 3 * hour + 3)
    for since, increase, segments in ((3 * HOUR + 100, 120, 1), (3 * HOUR, HOUR, 4)):
        select = f"SELECT sum(increase) AS n FROM metric_points(telemetry, 'm', '{time_at(since)}')"
        result = lake.run("sql", "--stats", "--format", "json", select)
        assert (result.json(), re.findall(r"read (\d+) of", result.stderr)) == ([{"n": increase}], [str(segments)])
