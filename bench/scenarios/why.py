"""Time of one `why`, beside a scan of bronze; and the CPU that runs record, beside their process's."""

import json
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

from bench import process, report, warm, workload
from bench.lake import Lake
from bench.otlp import servers
from bench.otlp.clients import JSON, HttpClient
from bench.paths import EXAMPLE_DIR, INGOT
from bench.process import BenchmarkError
from bench.scenarios.search import MEASURED_IDS, WARM_UP_IDS, Needle, choose_needles

SCALE = 10
BRONZE, SILVER = "raw_logs.stdout", "ops.stdout_log"
SCAN = f"SELECT sum(strlen(entry)) AS bytes FROM {BRONZE}"
# The table does not fit in the cache that this allows. From the cache, SCAN reads only the lengths of the lines.
MEMORY_LIMIT = "2GB"
TIME_RATIO_MAX = 0.1
CPU_ERROR_MAX = 0.2
WRITERS, WRITES_EACH = 4, 4
WRITE = f"INSERT INTO severities{{}} SELECT entry->>'severity', count(*) FROM {BRONZE} GROUP BY 1"
RECORDED = "SELECT tid, service, cpu_seconds FROM system.service_tracker ORDER BY tid"

type CpuSeconds = tuple[float, float]  # Recorded, and used.


def median_seconds(ask: Callable[[Needle], Any], expected: Callable[[Needle], Any], needles: Sequence[Needle]) -> float:
    seconds = []
    for needle in needles:
        started = time.perf_counter()
        answer = ask(needle)
        seconds.append(time.perf_counter() - started)
        if answer != expected(needle):
            raise BenchmarkError(f"for {needle.id} the answer was {answer!r:.500}, not {expected(needle)!r:.500}")
    return median(seconds[WARM_UP_IDS:])


def time_both(
    logs: Path, why: Callable[[str], Any], query: Callable[[str], Any], needles: Sequence[Needle]
) -> list[float]:
    """The median seconds of a `why`, of a scan, and of a query that does nothing."""
    line_bytes = sum(len(line) for path in logs.rglob("*.json") for line in path.read_bytes().splitlines())

    def lines_behind(needle: Needle) -> list[tuple[str, int, str]]:
        answers = why(f"insert_id = '{needle.id}'")
        return [(line["source"], line["line"], line["entry"]) for answer in answers for line in answer["sources"]]

    return [
        median_seconds(lines_behind, lambda needle: [(str(needle.source), needle.line, needle.entry)], needles),
        median_seconds(lambda _: query(SCAN), lambda _: [{"bytes": line_bytes}], needles),
        median_seconds(lambda _: query("SELECT 1 AS n"), lambda _: [{"n": 1}], needles),
    ]


def compare_speed(logs: Path, lake: Lake) -> bool:
    def command(*words: str) -> Any:
        return json.loads(lake.ingot("--format", "json", *words).stdout)

    needles = choose_needles(logs)

    def in_server(*flags: str) -> list[float]:
        with warm.connected(lake, *flags) as client:
            return time_both(logs, lambda where: client.ask("why", table=SILVER, where=where), client.query, needles)

    served, cached = in_server("--memory-limit", MEMORY_LIMIT), in_server()
    whole = time_both(
        logs, lambda where: command("why", SILVER, "--where", where), lambda s: command("sql", s), needles
    )

    print(f"One silver row of {lake.row_count(SILVER):,}, found by its id; medians of {MEASURED_IDS} rows")
    report.print_table(
        ["asked", "`why`, ms", "scan, ms", "`SELECT 1`, ms", "`why` / scan"],
        [
            [label, *(f"{s * 1000:.1f}" for s in seconds), f"{seconds[0] / seconds[1]:.3f}"]
            for label, seconds in (
                ("of a warm server", served),
                ("with the whole table cached", cached),
                ("as a whole command", whole),
            )
        ],
    )
    print("Every `why` gave exactly the line that has its row's id.")
    ratio = served[0] / served[1]
    met = ratio < TIME_RATIO_MAX
    report.print_verdict(f"In the server, `why` took {ratio:.3f} of the scan's time", f"under {TIME_RATIO_MAX}", met)
    return met


def recorded_runs(lake: Lake) -> list[dict[str, Any]]:
    runs: list[dict[str, Any]] = json.loads(lake.ingot("sql", "--format", "json", RECORDED).stdout)
    return runs


def land_through_tasks(logs: Path, lake: Lake) -> CpuSeconds:
    used = lake.ingot("land", BRONZE, logs, "--tasks", "each").cpu_seconds
    return sum(run["cpu_seconds"] for run in recorded_runs(lake)), used


def write_through_server(lake: Lake, writers: int) -> CpuSeconds:
    """The same writes whatever the number of `writers`, so overlap should leave their CPU time about the same."""

    def write(address: str, number: int) -> None:
        with closing(HttpClient(address, JSON)) as client:
            client.query(WRITE.format(number % WRITERS))

    earlier = {run["tid"] for run in recorded_runs(lake)}
    counted = " + ".join(f"coalesce((SELECT sum(n) FROM severities{number}), 0)" for number in range(WRITERS))
    counted_before = lake.integer(f"SELECT {counted}")
    command: list[str | Path] = [INGOT, "--lake", lake.folder, "serve", "--roles", "query", "--http-port", "0"]
    with servers.serving(command, lake.folder.with_suffix(".log")) as server, ThreadPoolExecutor(writers) as pool:
        list(pool.map(lambda number: write(server.addresses["http"], number), range(WRITERS * WRITES_EACH)))
        used = server.drain().cpu_seconds
    if lake.integer(f"SELECT {counted}") - counted_before != WRITERS * WRITES_EACH * lake.row_count(BRONZE):
        raise BenchmarkError("the writes did not each count every line once")
    return sum(run["cpu_seconds"] for run in recorded_runs(lake) if run["tid"] not in earlier), used


def compare_cpu(lake: Lake, landing: CpuSeconds) -> bool:
    lake.ingot("sql", ";".join(f"CREATE TABLE severities{n} (severity VARCHAR, n BIGINT)" for n in range(WRITERS)))
    figures = {
        "`land --tasks each`": landing,
        f"a server, {WRITERS * WRITES_EACH} writes in turn": write_through_server(lake, 1),
        f"the same, {WRITERS} at a time": write_through_server(lake, WRITERS),
    }
    report.print_table(
        ["CPU seconds", "recorded for runs", "used by the process", "recorded / used"],
        [
            [label, *(f"{x:.2f}" for x in (recorded, used, recorded / used))]
            for label, (recorded, used) in figures.items()
        ],
    )
    error = max(abs(recorded / used - 1) for recorded, used in figures.values())
    met = error <= CPU_ERROR_MAX
    report.print_verdict(f"The recorded CPU time was off by at most {error:.1%}", f"{CPU_ERROR_MAX:.0%}", met)
    return met


def run(scratch: Path) -> bool:
    print(f"The example's stdout at scale {SCALE}, through its tasks and views, and maintained", flush=True)
    process.run(sys.executable, EXAMPLE_DIR / "cloudrun_logs.py", scratch / "logs", "--scale", str(SCALE))
    logs, lake = scratch / "logs" / "stdout", workload.create_silver_lake(scratch / "lake")
    lake.ingot("sql", "-f", EXAMPLE_DIR / "gold.sql")
    landing = land_through_tasks(logs, lake)
    lake.ingot("maintain", "--grace", "0s")
    return all([compare_speed(logs, lake), compare_cpu(lake, landing)])
