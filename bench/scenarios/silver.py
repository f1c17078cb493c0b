"""A day of hourly files to typed tables, with a commit for each file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from bench import report, turns, usage, workload
from bench.options import SUBJECT, Options
from bench.peers import Loaded, clickhouse, duck, ingot, opteryx, python

SCALE = 1
ROUNDS, QUICK_ROUNDS = 5, 2
PYTHON_RATIO_MAX = 1 / 8
SMALL_STREAM, SMALL_STREAM_RATIO_MAX = "varlog", 1.5

LOADERS: dict[str, Callable[..., Loaded]] = {
    SUBJECT: ingot.load,
    "python": python.load,
    "clickhouse": clickhouse.load,
    clickhouse.UNINDEXED: partial(clickhouse.load, indexed=False),
    "duckdb": duck.load,
    "opteryx": opteryx.load,
}


def compare(scratch: Path, options: Options) -> bool:
    logs, rounds = workload.logs(workload.CLOUDRUN, options.scale(SCALE)), options.rounds(ROUNDS, quick=QUICK_ROUNDS)
    print(f"{logs}. Medians of {rounds} rounds, without start-up", flush=True)
    systems = {name: partial(load, logs, per_file=True) for name, load in options.chosen(LOADERS).items()}
    # Nothing is removed meanwhile: on ext4, creating a file costs more CPU for each one deleted just before.
    results = turns.take(systems, rounds, scratch, tidy=False)

    totals = {name: usage.medians(loaded.total for loaded in each) for name, each in results.items()}
    by_stream = {
        stream: {name: median(loaded.streams[stream].cpu_seconds for loaded in each) for name, each in results.items()}
        for stream in logs.expected
    }
    report.print_usages("all streams", totals)
    report.print_by_system("CPU, s", by_stream, 3)
    print("Silver had the files' totals in every round. DuckDB and Python keep no raw lines and sync nothing.")
    if options.only_ingot:
        return True

    ratios = {name: totals[SUBJECT].cpu_seconds / used.cpu_seconds for name, used in totals.items()}
    small = by_stream[SMALL_STREAM][SUBJECT] / by_stream[SMALL_STREAM]["python"]
    unindexed = ratios[clickhouse.UNINDEXED]
    print(f"Landing indexes bronze, but not silver. Ingot took {unindexed:.2f} of ClickHouse's CPU time with no index.")
    return all(
        [
            report.judge_at_most("CPU time, Ingot / Python", ratios["python"], PYTHON_RATIO_MAX),
            report.judge(
                f"CPU time, Ingot / ClickHouse: {ratios['clickhouse']:.3f}", "below 1", ratios["clickhouse"] < 1
            ),
            report.judge_at_most(f"CPU time for {SMALL_STREAM}, Ingot / Python", small, SMALL_STREAM_RATIO_MAX),
        ]
    )
