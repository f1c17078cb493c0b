"""What the query log adds to a small query: the same program with the log and without, in turn."""

import shutil
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from bench import process, report, warm
from bench.lake import Lake
from bench.otlp.clients import HttpClient
from bench.process import BenchmarkError
from bench.usage import Usage

ROUNDS, TURNS, QUERIES_PER_TURN = 6, 100, 10
ROWS = 1000
RATIO_MAX = 1.05
FLAGS = {"on": (), "off": ("--no-query-log",)}
QUERIES = {
    "a constant": ("SELECT 1 AS n", 1),
    "a sum of 100 rows": ("SELECT sum(n) AS n FROM events WHERE n < 100", sum(range(100))),
}
# Longer than a server keeps entries before it stores them.
STORING_SECONDS = 1.2


def turn_seconds(client: HttpClient, sql: str, expected: int) -> float:
    started = time.perf_counter()
    for _ in range(QUERIES_PER_TURN):
        if (rows := client.query(sql)) != [{"n": expected}]:
            raise BenchmarkError(f"{sql} gave {rows}")
    return time.perf_counter() - started


def measure_round(template: Lake, folder: Path, sql: str, expected: int) -> dict[str, Usage]:
    """What one query takes. Each round has new processes, as one can be faster than another by chance."""
    with ExitStack() as stack:
        served = {}
        for name, flags in FLAGS.items():
            lake = Lake(shutil.copytree(template.folder, folder / name))
            served[name] = stack.enter_context(warm.served(lake, *flags))
            turn_seconds(served[name][1], sql, expected)
        cpu_before = {name: process.cpu_seconds(server.pid) for name, (server, _) in served.items()}
        wall: dict[str, list[float]] = {name: [] for name in FLAGS}
        for turn in range(TURNS):
            for name in sorted(FLAGS, reverse=turn % 2 == 0):
                wall[name].append(turn_seconds(served[name][1], sql, expected))
        time.sleep(STORING_SECONDS)
        count = TURNS * QUERIES_PER_TURN
        usages = {}
        for name, (server, client) in served.items():
            cpu = process.cpu_seconds(server.pid) - cpu_before[name]
            usages[name] = Usage(cpu / count, median(wall[name]) / QUERIES_PER_TURN, process.peak_rss_bytes(server.pid))
            (logged,) = client.query("SELECT count(*) AS n FROM system.query_log WHERE rows = 1")
            if logged["n"] != (count + QUERIES_PER_TURN if name == "on" else 0):
                raise BenchmarkError(f"with the log {name}, it has {logged['n']} entries")
    return usages


def run(scratch: Path) -> bool:
    print(f"{ROUNDS} rounds of {TURNS * QUERIES_PER_TURN:,} queries, with the query log and without", flush=True)
    template = Lake(scratch / "template")
    template.ingot("sql", f"CREATE TABLE events AS SELECT range AS n FROM range({ROWS})")
    rows, ratios = [], {}
    for place, (label, (sql, expected)) in enumerate(QUERIES.items()):
        rounds = [measure_round(template, scratch / f"{place}-{number}", sql, expected) for number in range(ROUNDS)]
        for measure, field in (("server CPU", "cpu_seconds"), ("wall time", "wall_seconds")):
            pairs = [(getattr(usages["off"], field), getattr(usages["on"], field)) for usages in rounds]
            what = f"{label}, {measure}"
            ratios[what] = median(on / off for off, on in pairs)
            rows.append([what, *(f"{median(x) * 1e6:.0f}" for x in zip(*pairs, strict=True)), f"{ratios[what]:.3f}"])
    report.print_table(["one query", "off, µs", "on, µs", "on / off"], rows)
    return report.judge_at_most("The highest ratio", max(ratios.values()), RATIO_MAX)
