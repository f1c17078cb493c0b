"""The example's pipeline with materialized views, beside the same with hand-written tasks."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import report, turns, usage, workload
from bench.options import Options
from bench.paths import BENCH_DIR, EXAMPLE_DIR
from bench.peers import Loaded, ingot
from bench.process import BenchmarkError
from bench.warm import Rows
from bench.workload import Logs

ROUNDS, QUICK_ROUNDS = 5, 2
CPU_RATIO_MAX = 1.25
GOLD = {"views": EXAMPLE_DIR / "gold.sql", "tasks": BENCH_DIR / "sql" / "gold_tasks.sql"}
GOLD_STREAM = "stdout"  # The only one that gold reads.
# For each value of --tasks, what it means and the scale: that of `silver`, and that of `bulk`.
MODES = {"each": ("file by file", 1), "end": ("one run for each stream", 10)}
INVOICES = "SELECT account, day, events, amount_micros FROM billing.invoices ORDER BY account, day"


@dataclass(frozen=True)
class Refined:
    loaded: Loaded
    invoices: Rows
    audit_rows: int


def land_and_refine(logs: Logs, gold: Path, tasks: str, folder: Path) -> Refined:
    store = ingot.create(logs, folder)
    store.lake.ingot("sql", "-f", gold)
    loaded = store.each_stream(logs, lambda stream: store.land(logs, stream, tasks))
    return Refined(loaded, store.lake.rows(INVOICES), store.lake.row_count("ops.audit_log"))


def compare_mode(tasks: str, scratch: Path, options: Options) -> bool:
    label, scale = MODES[tasks]
    logs, rounds = workload.logs(workload.CLOUDRUN, options.scale(scale)), options.rounds(ROUNDS, quick=QUICK_ROUNDS)
    print(f"{logs}, {label}. Medians of {rounds} rounds, without start-up", flush=True)
    systems = {name: partial(land_and_refine, logs, gold, tasks) for name, gold in GOLD.items()}
    results = turns.take(systems, rounds, scratch / tasks, tidy=False)

    expected = results["tasks"][0]
    if not expected.invoices:
        raise BenchmarkError("the tasks made no invoices")
    for name, each in results.items():
        if any((one.invoices, one.audit_rows) != (expected.invoices, expected.audit_rows) for one in each):
            raise BenchmarkError(f"the {name} gave other invoices or audit rows than the tasks' first round")

    totals = {name: usage.medians(one.loaded.total for one in each) for name, each in results.items()}
    report.print_usages("all streams", totals)
    report.print_usages(
        f"{GOLD_STREAM} alone",
        {name: usage.medians(one.loaded.streams[GOLD_STREAM] for one in each) for name, each in results.items()},
    )
    print(f"Both gave the same {len(expected.invoices):,} invoices in every round.")
    ratio = totals["views"].cpu_seconds / totals["tasks"].cpu_seconds
    return report.judge_at_most(f"CPU time {label}, views / tasks", ratio, CPU_RATIO_MAX)


def compare(scratch: Path, options: Options) -> bool:
    verdicts = [compare_mode(tasks, scratch, options) for tasks in MODES]
    return all(verdicts)
