"""The metric SQL on what the real SDK sends: against what was counted, and against Prometheus."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import pytest

from harness import Lake
from metering import Served, run_process
from metric_points import START_SECONDS, time_at
from prometheus_server import Prometheus, Samples
from serving import Server

EXPORT, RESTART, END = 15, 600, 1200
ROUTES = ["/cart"] * 12 + ["/pay"] * 6 + ["/rare"]


@pytest.fixture(scope="module")
def served() -> Served:
    """Latencies spread ever wider, so that the exponential histogram must change its scale."""
    chance = random.Random(18)
    return {
        second: [
            (chance.choice(ROUTES), chance.lognormvariate(4, second / 900)) for _ in range(chance.randrange(5, 40))
        ]
        for second in range(EXPORT, END + 1, EXPORT)
    }


@pytest.fixture(
    scope="module", params=[("cumulative", "a"), ("cumulative", "b"), ("delta", "a"), ("delta", "b")], ids=" ".join
)
def server(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory, served: Served
) -> Iterator[Server]:
    """It has both lives of a process, whose second keeps the instance id or takes another."""
    temporality, second_instance = request.param
    lake = Lake(tmp_path_factory.mktemp("metered"))
    server = Server(lake)
    run_process(server, temporality, "a", 0, {at: each for at, each in served.items() if at <= RESTART})
    run_process(
        server, temporality, second_instance, RESTART, {at: each for at, each in served.items() if at > RESTART}
    )
    assert server.rows("SELECT DISTINCT aggregation_temporality FROM telemetry") == [(temporality,)]
    yield server
    server.stop()
    lake.close()


def within(served: Served, since: int, until: int) -> list[tuple[str, float]]:
    return [request for second, requests in served.items() if since <= second < until for request in requests]


def points(name: str, since: int, until: int) -> str:
    return f"metric_points(telemetry, '{name}', '{time_at(since)}', '{time_at(until)}')"


RANGES = [(0, END + 1), (200, 500), (500, 800), (RESTART + 1, RESTART + 20), (1000, 2000)]


def test_increases_are_what_was_counted(server: Server, served: Served) -> None:
    for since, until in RANGES:
        counted = Counter(route for route, _ in within(served, since, until))
        for name in ("requests", "latency", "fine.latency"):
            select = f"SELECT attributes->>'route', sum(increase) FROM {points(name, since, until)} GROUP BY 1"
            assert +Counter(dict(server.rows(select))) == counted, (name, since)


def test_rates_are_what_was_counted_in_each_minute(server: Server, served: Served) -> None:
    steps = f"metric_steps(telemetry, 'requests', '{time_at(0)}', '{time_at(END)}', '1m')"
    rates = server.rows(f"SELECT sum(rate) FROM {steps} GROUP BY time ORDER BY time")
    expected = [len(within(served, minute + 1, minute + 61)) / 60 for minute in range(0, END, 60)]
    assert [rate for (rate,) in rates] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["latency", "fine.latency"])
def test_means_and_quantiles_are_those_of_what_was_timed(server: Server, served: Served, name: str) -> None:
    for since, until in RANGES:
        timed = sorted(ms for _, ms in within(served, since, until))
        mean = server.value(f"SELECT sum(sum) / sum(increase) FROM {points(name, since, until)}")
        assert mean == pytest.approx(sum(timed) / len(timed))
        for fraction in (0.5, 0.95, 0.99):
            estimate, bounds = server.rows(f"""SELECT histogram_quantile(buckets, {fraction}),
                histogram_quantile_bounds(buckets, {fraction}) FROM {points(name, since, until)}""")[0]
            true = timed[math.ceil(fraction * len(timed)) - 1]
            assert bounds["low"] <= true <= bounds["high"] and bounds["low"] <= estimate <= bounds["high"]
            assert name == "latency" or estimate == pytest.approx(true, rel=0.1)
    assert server.value("SELECT count(DISTINCT scale) FROM telemetry") > 1


def samples_of(server: Server) -> Samples:
    """The stored cumulative points, as they were sent."""
    samples = defaultdict(list)
    for point in server.query("""SELECT *, attributes->>'route' AS route FROM telemetry
                                  WHERE name IN ('requests', 'latency') ORDER BY timestamp"""):
        ms, route = point["time_unix_nano"] // 10**6, ("route", point["route"])
        if point["name"] == "requests":
            samples[("__name__", "requests"), route].append((ms, point["value"]))
            continue
        for bound, count in zip([*point["explicit_bounds"], "+Inf"], accumulate(point["bucket_counts"]), strict=True):
            samples[("__name__", "latency_bucket"), ("le", str(bound)), route].append((ms, count))
    return samples


@pytest.fixture
def prometheus(tmp_path: Path) -> Iterator[Prometheus]:
    prometheus = Prometheus(tmp_path)
    yield prometheus
    prometheus.stop()


@pytest.mark.parametrize("server", [("cumulative", "a")], indirect=True, ids=" ".join)
def test_prometheus_agrees_on_the_same_series(server: Server, served: Served, prometheus: Prometheus) -> None:
    prometheus.write(samples_of(server))
    # With a sample at each end of the range it need not extrapolate, and the answers are the same.
    for since, until in ((150, 450), (450, 900), (300, END)):
        ours = points("{}", since + 1, until + 1)
        increase = prometheus.value(f"sum(increase(requests[{until - since}s]))", START_SECONDS + until)
        assert server.value(f"SELECT sum(increase) FROM {ours.format('requests')}") == pytest.approx(increase)
        p95 = f"histogram_quantile(0.95, sum by (le) (increase(latency_bucket[{until - since}s])))"
        ours_p95 = server.value(f"SELECT histogram_quantile(buckets, 0.95) FROM {ours.format('latency')}")
        assert ours_p95 == pytest.approx(prometheus.value(p95, START_SECONDS + until))
    # Otherwise it guesses at the ends, and is off by less than one export.
    most_in_one_export = max(map(len, served.values()))
    for since, until in ((157, 442), (401, 833), (98, 1111)):
        increase = prometheus.value(f"sum(increase(requests[{until - since}s]))", START_SECONDS + until)
        counted = server.value(f"SELECT sum(increase) FROM {points('requests', since, until)}")
        assert counted == pytest.approx(increase, abs=most_in_one_export)
