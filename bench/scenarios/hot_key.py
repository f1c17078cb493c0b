"""`why` on a key with 10,000 updates, and `impact` of its first file, beside a scan of their input."""

import json
import random
import shutil
from pathlib import Path
from statistics import median

from bench import report
from bench.lake import Lake
from bench.process import BenchmarkError
from bench.usage import MB

UPDATES, LINES_A_FILE, ACCOUNTS = 10_000, 250, 50
FILES_BETWEEN_MERGES = 200
ROUNDS = 5
RATIO_MAX = 3
PIPELINE = """
    CREATE BRONZE TABLE raw;
    CREATE TABLE totals (account VARCHAR PRIMARY KEY, cents BIGINT);
    CREATE TASK add_up AS
        MERGE INTO totals
        USING (SELECT entry->>'account' AS account, sum(CAST(entry->>'cents' AS BIGINT)) AS cents
                 FROM raw WHERE ingest_ms > :parent_version GROUP BY 1) AS fresh
           ON totals.account = fresh.account
         WHEN MATCHED THEN UPDATE SET cents = totals.cents + fresh.cents
         WHEN NOT MATCHED THEN INSERT VALUES (fresh.account, fresh.cents);
    CREATE TRIGGER on_raw ON raw EXECUTE add_up"""
HOT = "account-0"
WHY = ("why", "totals", "--where", f"account = '{HOT}'")
SCAN = f"SELECT count(*) AS lines FROM raw WHERE entry->>'account' = '{HOT}' OR CAST(entry->>'cents' AS BIGINT) < 0"


def fill(lake: Lake, logs: Path) -> int:
    """Each file has the same number of lines of every account. Returns their bytes."""
    rng, size = random.Random(1), 0
    lake.ingot("sql", PIPELINE)
    for first in range(0, UPDATES + 1, FILES_BETWEEN_MERGES):
        logs.mkdir()
        for number in range(first, min(first + FILES_BETWEEN_MERGES, UPDATES + 1)):
            lines = (
                {"id": rng.randbytes(16).hex(), "account": f"account-{line % ACCOUNTS}", "cents": rng.randrange(1000)}
                for line in range(LINES_A_FILE)
            )
            size += (logs / f"{number:05}.json").write_text("".join(json.dumps(line) + "\n" for line in lines))
        lake.ingot("land", "raw", logs, "--tasks", "each")
        lake.ingot("maintain", "--grace", "0s")
        shutil.rmtree(logs)
    return size


def check(lake: Lake, first_file: Path) -> None:
    (answer,) = json.loads(lake.ingot("--format", "json", *WHY).stdout)
    entries = [json.loads(source["entry"]) for source in answer["sources"]]
    found = (answer["exact"], len(entries), {entry["account"] for entry in entries}, sum(e["cents"] for e in entries))
    if found != (True, lake.integer(SCAN), {HOT}, answer["row"]["cents"]):
        raise BenchmarkError(f"why gave {found} for {answer['row']}")
    told = lake.ingot("impact", first_file).stdout
    if f"totals: {(UPDATES + 1) * ACCOUNTS:,} rows\n" not in told:
        raise BenchmarkError(f"impact gave {told:.1000}")


def measure(lake: Lake, first_file: Path) -> bool:
    check(lake, first_file)
    commands: dict[str, tuple[str | Path, ...]] = {
        "the scan": ("sql", SCAN),
        "the lengths of the lines": ("sql", "SELECT sum(strlen(entry)) FROM raw"),
        "`why`": WHY,
        "`impact`": ("impact", first_file),
        "`SELECT 1`": ("sql", "SELECT 1"),
    }
    rounds = [{name: lake.ingot(*words) for name, words in commands.items()} for _ in range(ROUNDS)]
    cpu = {name: median(each[name].cpu_seconds for each in rounds) for name in commands}
    report.print_table(
        ["whole command", "CPU, s", "peak RSS, MB"],
        [[name, f"{cpu[name]:.2f}", f"{rounds[-1][name].peak_rss_bytes / MB:.0f}"] for name in commands],
    )
    return report.judge_at_most("CPU time, `why` / the scan", cpu["`why`"] / cpu["the scan"], RATIO_MAX)


def run(scratch: Path) -> bool:
    lake, first_file = Lake(scratch / "lake"), scratch / "logs" / "00000.json"
    size = fill(lake, first_file.parent)
    print(f"{(UPDATES + 1) * LINES_A_FILE:,} lines ({size / MB:.0f} MB) of {ACCOUNTS} keys; medians of {ROUNDS} rounds")
    return measure(lake, first_file)
