#!/usr/bin/env python3
"""Compare a lake with what expected.py works out from the same logs. Exits 1 if they differ."""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from expected import SILVER, expected


@dataclass(frozen=True)
class Lake:
    ingot: str
    folder: Path

    def query(self, select: str) -> Any:
        command = [self.ingot, "--lake", str(self.folder), "sql", "--format", "json", select]
        result = subprocess.run(command, check=False, stdout=subprocess.PIPE)
        if result.returncode != 0:
            sys.exit(f"error: ingot exited with {result.returncode} on: {select}")
        return json.loads(result.stdout)

    def aggregate(self, expression: str, table: str) -> int:
        value: int | None = self.query(f"SELECT {expression} AS result FROM {table}")[0]["result"]
        return value or 0


def differences(what: str, found: Mapping[str, int], wanted: Mapping[str, int]) -> Iterator[str]:
    for key in sorted({*found, *wanted}):
        if found.get(key) != wanted.get(key):
            yield f"{what} of {key}: found {found.get(key)}, expected {wanted.get(key)}"


def row_count_differences(lake: Lake, tables: list[str], wanted: dict[str, Any]) -> Iterator[str]:
    found = {table: lake.aggregate("count(*)", table) for table in tables}
    return differences("row count", found, {table: wanted["rows"][table] for table in tables})


def silver_differences(lake: Lake, wanted: dict[str, Any]) -> Iterator[str]:
    tables = list(SILVER.values())
    yield from row_count_differences(lake, tables, wanted)
    sums = {table: lake.aggregate("sum(epoch_us(event_timestamp))", table) for table in tables}
    yield from differences("timestamp sum", sums, {table: wanted["event_epoch_us_sums"][table] for table in tables})


def gold_differences(lake: Lake, wanted: dict[str, Any]) -> Iterator[str]:
    yield from row_count_differences(lake, ["ops.audit_log", "billing.events"], wanted)
    rows = lake.query("SELECT account, day, amount_micros FROM billing.invoices")
    invoices = {f"{row['account']} {row['day']}": row["amount_micros"] for row in rows}
    if len(invoices) != len(rows):
        yield f"billing.invoices has {len(rows)} rows for {len(invoices)} keys"
    yield from differences("invoice", invoices, wanted["invoice_micros"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="a folder written by cloudrun_logs.py")
    parser.add_argument("--lake", type=Path, required=True)
    parser.add_argument("--ingot", default="ingot", help="the program to query the lake with")
    parser.add_argument("--silver-only", action="store_true", help="for a lake without gold.sql")
    args = parser.parse_args()

    lake, wanted = Lake(args.ingot, args.lake), expected(args.logs)
    if not wanted["rows"]:
        parser.error(f"no logs in {args.logs}")
    problems = list(silver_differences(lake, wanted))
    if not args.silver_only:
        problems += gold_differences(lake, wanted)
    if problems:
        print("\n".join(problems), file=sys.stderr)
        return 1
    invoices = "" if args.silver_only else f" and all {len(wanted['invoice_micros'])} invoices"
    print(f"The row counts, timestamp sums{invoices} are as expected.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
