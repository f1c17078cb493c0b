"""Files to typed tables in bulk, and silver from bronze alone, for cloudrun and shapes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import report, turns, workload
from bench.options import SUBJECT, Options
from bench.peers import Loaded, clickhouse, duck, ingot, opteryx
from bench.usage import Usage
from bench.workload import Logs

SCALE = 10
ROUNDS, QUICK_ROUNDS = 3, 1
CLICKHOUSE_RATIO_MAX = 1 / 2
BUSY_CORES_MIN = 1.6  # What counts as both of two cores being busy.
AT_REST_RATIO_MAX = 0.7
DUCKDB_RATIO_MAX = 0.35
MAINTAINED, REFINING = f"{SUBJECT} and maintain", f"{SUBJECT} tasks alone"
AT_REST = "clickhouse at rest"


def measure(logs: Logs, scratch: Path, options: Options) -> dict[str, Usage]:
    def in_bulk(load: Callable[..., Loaded]) -> Callable[[Path], Usage]:
        return lambda folder: load(logs, folder, per_file=False).total

    systems: dict[str, Callable[[Path], Usage]] = {
        SUBJECT: in_bulk(ingot.load),
        MAINTAINED: partial(ingot.load_and_maintain, logs),
        "clickhouse": in_bulk(clickhouse.load),
        AT_REST: partial(clickhouse.load_and_rest, logs),
        clickhouse.UNINDEXED: in_bulk(partial(clickhouse.load, indexed=False)),
        "opteryx": in_bulk(opteryx.load),
        REFINING: partial(ingot.refine_landed, logs),
        "duckdb": in_bulk(duck.load),
    }
    rounds = options.rounds(ROUNDS, quick=QUICK_ROUNDS)
    print(f"{logs}. Medians of {rounds} rounds, without start-up", flush=True)
    used = turns.medians(options.chosen(systems), rounds, scratch / logs.workload.name)
    tables = {
        "land and silver": (SUBJECT, "clickhouse", clickhouse.UNINDEXED, "opteryx"),
        "indexed and at rest": (MAINTAINED, AT_REST),
        "silver alone": (REFINING, "duckdb"),
    }
    for title, names in tables.items():
        report.print_usages(title, {name: used[name] for name in names if name in used})
    if not options.only_ingot:
        print(
            "Landing builds bronze's index. `maintain` builds silver's, and merges. With it, Ingot took "
            f"{cpu_ratio(used, MAINTAINED, AT_REST):.2f} of the CPU time of ClickHouse at rest, and "
            f"{cpu_ratio(used, MAINTAINED, 'clickhouse'):.2f} of ClickHouse's with merges stopped.\n"
        )
    return used


def cpu_ratio(used: dict[str, Usage], ours: str, theirs: str) -> float:
    return used[ours].cpu_seconds / used[theirs].cpu_seconds


def compare(scratch: Path, options: Options) -> bool:
    workloads = (workload.CLOUDRUN, workload.SHAPES)
    used, _ = (measure(workload.logs(each, options.scale(SCALE)), scratch, options) for each in workloads)
    print(f"Silver had the files' totals in every round. The targets are for {workload.CLOUDRUN.name}.")
    busy_cores = used[SUBJECT].cpu_seconds / used[SUBJECT].wall_seconds
    verdicts = [report.judge_at_least("Cores that Ingot kept busy", busy_cores, BUSY_CORES_MIN)]
    if not options.only_ingot:
        landing, refining = cpu_ratio(used, SUBJECT, "clickhouse"), cpu_ratio(used, REFINING, "duckdb")
        at_rest = cpu_ratio(used, MAINTAINED, AT_REST)
        verdicts += [
            report.judge_at_most("CPU time to land and refine, Ingot / ClickHouse", landing, CLICKHOUSE_RATIO_MAX),
            report.judge_at_most("CPU time until indexed and at rest, Ingot / ClickHouse", at_rest, AT_REST_RATIO_MAX),
            report.judge_at_most("CPU time for silver from bronze, Ingot / DuckDB", refining, DUCKDB_RATIO_MAX),
        ]
    return all(verdicts)
