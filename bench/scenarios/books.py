"""What sealing and erasing cost, beside writing the table again."""

import json
import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench import process, report, workload
from bench.lake import Lake
from bench.paths import EXAMPLE_DIR
from bench.process import BenchmarkError
from bench.scenarios.search import choose_needles

SCALE = 10
BRONZE, SILVER, GOLD = "raw_logs.stdout", "ops.stdout_log", "billing.invoices"
ERASED_IDS = 5
RATIO_MAX = 0.1


class Cost(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    written_mb: float


def stored_files(lake: Lake) -> dict[Path, int]:
    return {path: path.stat().st_size for path in lake.folder.glob("tables/*/*")}


def seal(lake: Lake) -> bool:
    before = stored_files(lake)
    # The example's day has bad lines on purpose.
    sealing = lake.ingot("seal", "create", "day", GOLD, "--force")
    copied = len(stored_files(lake).keys() - before.keys())
    verifying = lake.ingot("seal", "verify", "day")
    rows, evidence = lake.row("SELECT rows, evidence_bytes FROM system.seals")
    print(
        f"Sealing {rows:,} rows with {evidence / 1e6:.1f} MB of evidence took {sealing.wall_seconds:.2f} s, "
        f"and verifying them {verifying.wall_seconds:.2f} s"
    )
    report.print_verdict(f"Sealing wrote {copied} segments", "0", copied == 0)
    return copied == 0


def rewrite(lake: Lake, table: str) -> Cost:
    """Copies its rows into a table of the same columns. That builds no index, and so is the cheapest rewrite."""
    before = sum(stored_files(lake).values())
    copying = lake.ingot("sql", f"CREATE TABLE copied AS SELECT * FROM {table}")
    written = sum(stored_files(lake).values()) - before
    lake.ingot("table", "delete", "copied", "--immediate")
    lake.ingot("maintain", "--grace", "0s")
    return Cost(copying.cpu_seconds, copying.wall_seconds, written / 1e6)


def erase(lake: Lake, insert_id: str) -> Cost:
    before = stored_files(lake)
    erasing = lake.ingot("erase", SILVER, "--where", f"insert_id = '{insert_id}'", "--format", "json")
    removed = {row["place"]: row["removed"] for row in json.loads(erasing.stdout)}
    left = lake.integer(f"SELECT count(*) FROM {BRONZE} VERSION AS OF 'day' WHERE has_term(entry, '{insert_id}')")
    if (removed[BRONZE], removed[SILVER], left) != (1, 1, 0):
        raise BenchmarkError(f"erasing {insert_id} removed {removed}, and left {left} lines in the seal")
    written = sum(size for path, size in stored_files(lake).items() if path not in before)
    return Cost(erasing.cpu_seconds, erasing.wall_seconds, written / 1e6)


def compare_erasing(logs: Path, lake: Lake) -> bool:
    rows = lake.row_count(SILVER)
    erasures = [erase(lake, needle.id) for needle in choose_needles(logs)[:ERASED_IDS]]
    if lake.row_count(SILVER) != rows - ERASED_IDS:
        raise BenchmarkError("erasing took other rows too")
    lake.ingot("seal", "verify", "day")
    erasing = Cost(*map(median, zip(*erasures, strict=True)))
    rewrites = {f"rewrite {table}": rewrite(lake, table) for table in (SILVER, BRONZE)}
    costs = {f"erase one id from both and the seal, median of {ERASED_IDS}": erasing} | rewrites
    report.print_table(
        ["whole command", "CPU s", "wall s", "MB written"],
        [[label, *(f"{figure:.2f}" for figure in cost)] for label, cost in costs.items()],
    )
    ratio = erasing.cpu_seconds / rewrites[f"rewrite {SILVER}"].cpu_seconds
    report.print_verdict(
        f"Erasing took {ratio:.3f} of the CPU time of rewriting its table", f"under {RATIO_MAX}", ratio < RATIO_MAX
    )
    return ratio < RATIO_MAX


def run(scratch: Path) -> bool:
    print(f"The example's stdout at scale {SCALE}, through its tasks and views, and maintained", flush=True)
    process.run(sys.executable, EXAMPLE_DIR / "cloudrun_logs.py", scratch / "logs", "--scale", str(SCALE))
    logs, lake = scratch / "logs" / "stdout", workload.create_silver_lake(scratch / "lake")
    lake.ingot("sql", "-f", EXAMPLE_DIR / "gold.sql")
    lake.ingot("land", BRONZE, logs, "--tasks", "each")
    lake.ingot("maintain", "--grace", "0s")
    return all([seal(lake), compare_erasing(logs, lake)])
