"""In a server, the time from a publication until the last of three chained materialized views has it."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from itertools import batched
from pathlib import Path
from statistics import median

import duckdb

from bench import events, report
from bench.events import Events
from bench.lake import Lake
from bench.otlp import servers
from bench.otlp.clients import JSON, HttpClient
from bench.process import BenchmarkError

POSTS_PER_SECOND, POST_LINES = 10, 500
# The server's flags, and for how many seconds lines are posted.
SETTINGS = {"every 10 s, the default": ((), 60), "every 1 s": (("--publish-interval", "1s"), 30)}
CATCH_UP_SECONDS_MAX, POLL_SECONDS = 60, 0.5
LAG_SECONDS_MAX = 2

CHAIN = f"""
    CREATE BRONZE TABLE raw;
    CREATE MATERIALIZED VIEW events AS
        SELECT DISTINCT ON (id) {", ".join(f"{events.extracted(name)} AS {name}" for name in events.COLUMNS)} FROM raw;
    CREATE MATERIALIZED VIEW daily AS
        SELECT account, sku, CAST(happened AS DATE) AS day, sum(quantity) AS quantity FROM events GROUP BY 1, 2, 3;
    CREATE MATERIALIZED VIEW totals AS SELECT account, sum(quantity) AS quantity FROM daily GROUP BY account"""
# A view's commit has the arrival of the latest publication that it covers, and may cover several.
LAGS = """
    SELECT (SELECT epoch(min(refresh.committed)) FROM system.commits AS refresh
             WHERE refresh.table_name = 'totals' AND refresh.arrival >= publication.arrival)
           - epoch(publication.committed) AS seconds
      FROM system.commits AS publication WHERE publication.table_name = 'raw'"""


def generate(count: int) -> list[str]:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as duck:
        return [line for (line,) in duck.execute(Events(0, count).lines(range(count))).fetchall()]


def totals_of(lines: Sequence[str]) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for event in map(json.loads, set(lines)):
        totals[event["account"]] += event["quantity"]
    return dict(totals)


def post_steadily(address: str, lines: Sequence[str]) -> None:
    with closing(HttpClient(address, "text/plain", "/api/v1/lines/raw")) as client:
        started = time.monotonic()
        for number, batch in enumerate(batched(lines, POST_LINES)):
            time.sleep(max(0, started + number / POSTS_PER_SECOND - time.monotonic()))
            if not client.export("".join(f"{line}\n" for line in batch).encode()):
                raise BenchmarkError("the server was overloaded")


def wait_for_totals(address: str, expected: dict[str, int]) -> None:
    deadline = time.monotonic() + CATCH_UP_SECONDS_MAX
    with closing(HttpClient(address, JSON)) as client:
        while {row["account"]: row["quantity"] for row in client.query("FROM totals")} != expected:
            if time.monotonic() > deadline:
                raise BenchmarkError(f"{CATCH_UP_SECONDS_MAX} s after the last post, the totals were not the lines'")
            time.sleep(POLL_SECONDS)


def measure_lags(lake: Lake, flags: Sequence[str], seconds: int) -> list[float]:
    lines = generate(seconds * POSTS_PER_SECOND * POST_LINES)
    expected = totals_of(lines)
    lake.ingot("sql", CHAIN)
    with servers.ingot(lake.folder, *flags) as server:
        post_steadily(server.addresses["http"], lines)
        wait_for_totals(server.addresses["http"], expected)
        server.drain()
    lags = [lag for (lag,) in lake.rows(LAGS)]
    if not lags or None in lags:
        raise BenchmarkError(f"not every publication reached the third view: {lags}")
    return lags


def run(scratch: Path) -> bool:
    print(f"{POSTS_PER_SECOND * POST_LINES:,} lines a second, deduplicated and then summed twice", flush=True)
    lags = {
        label: measure_lags(Lake(scratch / f"lake-{number}"), flags, seconds)
        for number, (label, (flags, seconds)) in enumerate(SETTINGS.items())
    }
    report.print_table(
        ["published", "publications", "median lag, s", "worst, s"],
        [[label, str(len(each)), f"{median(each):.3f}", f"{max(each):.3f}"] for label, each in lags.items()],
    )
    print("The third view had the totals of the distinct lines.")
    return report.judge_at_most("The worst lag, s", max(map(max, lags.values())), LAG_SECONDS_MAX)
