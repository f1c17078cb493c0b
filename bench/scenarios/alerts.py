"""How soon a matching line reaches a receiver, and what a hundred alerts cost on a quiet lake."""

import json
import queue
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import median

from bench import process, report
from bench.lake import Lake
from bench.otlp import servers
from bench.otlp.clients import JSON, HttpClient
from bench.process import BenchmarkError

ALERTS, LINES = 100, 100_000
INTERVAL_SECONDS, PROBES = 1, 10
DELAY_SECONDS_MAX, WAIT_SECONDS_MAX = INTERVAL_SECONDS + 2, 60
CORE_PERCENT_MAX = 3
SETTLING_SECONDS = 5

ERRORS = """SELECT entry->>'service' AS service, count(*) AS errors FROM raw
             WHERE entry->>'level' = 'error' AND entry->>'service' = 's{number}' {recent} GROUP BY ALL"""
RECENT = "AND ingest_ms > epoch_ms(now() - INTERVAL 1 MINUTE)"
# The interval, the rest of the condition, and for how many seconds it is measured: a whole number of intervals.
QUIET = {
    "the last minute, every 1m": ("1m", RECENT, 60),
    "the last minute, every 15s": ("15s", RECENT, 30),
    "the last minute, every 5s": ("5s", RECENT, 20),
    "all time, every 1s": ("1s", "", 20),
}


class Receiver(HTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.flags = ("--notify", f"bench=http://127.0.0.1:{self.server_port}")
        self.arrivals: queue.Queue[tuple[float, dict[str, str]]] = queue.Queue()


class Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        notice = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.arrivals.put((time.monotonic(), notice["labels"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def receiving() -> Iterator[Receiver]:
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever).start()
        try:
            yield receiver
        finally:
            receiver.shutdown()


def with_alerts(template: Lake, folder: Path, every: str, recent: str) -> Lake:
    lake = Lake(shutil.copytree(template.folder, folder))
    queries = (ERRORS.format(number=number, recent=recent) for number in range(ALERTS))
    lake.ingot("sql", ";".join(f"CREATE ALERT a{n} EVERY '{every}' AS {query}" for n, query in enumerate(queries)))
    return lake


def measure_delays(lake: Lake) -> list[float]:
    delays = []
    with (
        receiving() as receiver,
        servers.ingot(lake.folder, *receiver.flags) as server,
        closing(HttpClient(server.addresses["http"], "text/plain", "/api/v1/lines/raw")) as client,
    ):
        for number in range(PROBES):
            # At every phase of the interval.
            time.sleep(INTERVAL_SECONDS * number / PROBES)
            sent = time.monotonic()
            client.export(json.dumps({"service": f"s{number}", "level": "error"}).encode())
            try:
                arrived, labels = receiver.arrivals.get(timeout=WAIT_SECONDS_MAX)
            except queue.Empty:
                raise BenchmarkError(f"no notice came for line {number}") from None
            if labels != {"service": f"s{number}"}:
                raise BenchmarkError(f"line {number} gave a notice with {labels}")
            delays.append(arrived - sent)
    return delays


def measure_quiet(lake: Lake, seconds: int) -> tuple[float, float]:
    """The whole server's percent of a core, and the queries that it ran."""
    with (
        receiving() as receiver,
        servers.ingot(lake.folder, *receiver.flags) as server,
        closing(HttpClient(server.addresses["http"], JSON)) as client,
    ):
        time.sleep(SETTLING_SECONDS)
        queries, cpu = server.metric("ingot_alert_queries_total"), process.cpu_seconds(server.pid)
        time.sleep(seconds)
        cpu = process.cpu_seconds(server.pid) - cpu
        queries = server.metric("ingot_alert_queries_total") - queries
        if states := client.query("SELECT alert, state FROM system.alerts WHERE state <> 'ok'"):
            raise BenchmarkError(f"on a quiet lake, not every alert was ok: {states}")
    return 100 * cpu / seconds, queries


def run(scratch: Path) -> bool:
    print(f"{ALERTS} alerts over {LINES:,} lines", flush=True)
    lines = scratch / "lines.json"
    entries = ({"service": f"s{n % ALERTS}", "level": "info", "message": f"request {n}"} for n in range(LINES))
    lines.write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
    template = Lake(scratch / "template")
    template.ingot("land", "raw", lines)

    delays = measure_delays(with_alerts(template, scratch / "probed", f"{INTERVAL_SECONDS}s", RECENT))
    report.print_table(
        ["a line to its notice", "median, s", "worst, s"],
        [[f"every {INTERVAL_SECONDS}s", f"{median(delays):.2f}", f"{max(delays):.2f}"]],
    )
    costs = {
        label: measure_quiet(with_alerts(template, scratch / f"quiet-{number}", every, recent), seconds)
        for number, (label, (every, recent, seconds)) in enumerate(QUIET.items())
    }
    report.print_table(
        ["on a quiet lake", "server's CPU, % of a core", "queries run"],
        [[label, f"{percent:.2f}", f"{queries:.0f}"] for label, (percent, queries) in costs.items()],
    )
    is_prompt = report.judge_at_most("The worst delay, s", max(delays), DELAY_SECONDS_MAX)
    highest = max(percent for percent, _ in costs.values())
    return report.judge_at_most("The highest percent of a core", highest, CORE_PERCENT_MAX) and is_prompt
