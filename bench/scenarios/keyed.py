"""Writes of 100 keys to a keyed table of 5 million and of 100,000; and a sum before and after updates."""

import json
import random
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from bench import report
from bench.lake import Lake
from bench.process import BenchmarkError, Finished
from bench.usage import MB

SMALL, LARGE = 100_000, 5_000_000
KEYS_WRITTEN = 100
WRITE_ROUNDS, SUM_ROUNDS = 9, 21
WRITE_RATIO_MAX, WRITE_MB_MAX, SUM_RATIO_MAX = 3, 300, 1.5
SUM = "SELECT CAST(sum(n) AS BIGINT) AS total FROM t"
UPDATE_A_HUNDREDTH = "UPDATE t SET n = n + 1 WHERE hash(number) % 100 = 0"
START_UP = "SELECT 1"

# Each column of a key, with its type and its value for a row's number. Neighbours are far apart, so no bound prunes.
type Key = Mapping[str, tuple[str, str]]
KEYS: Mapping[str, Key] = {
    "text": {"id": ("VARCHAR", "md5(CAST(number AS VARCHAR))")},
    "integer": {"id": ("BIGINT", "number * 2654435761 % 4294967311")},
    "composite": {
        "account": ("VARCHAR", "'account-' || number % 5003"),
        "item": ("INTEGER", "CAST(number * 7919 % 100003 AS INTEGER)"),
    },
}


def sql(lake: Lake, statement: str) -> Finished:
    return lake.ingot("sql", "--format", "json", statement)


def rows_of(key: Key, numbers: str) -> str:
    columns = ", ".join(f"{value} AS {name}" for name, (_, value) in key.items())
    return f"SELECT {columns}, number, number % 1000 AS n FROM {numbers} AS numbers(number)"


@dataclass
class Table:
    """With what its rows must add up to."""

    lake: Lake
    key: Key
    size: int
    total: int
    unused: list[int]  # Numbers of rows that no write has named.
    next_number: int

    @staticmethod
    def load(folder: Path, key: Key, size: int) -> "Table":
        lake = Lake(folder)
        columns = ", ".join(f"{name} {kind}" for name, (kind, _) in key.items())
        sql(lake, f"CREATE TABLE t ({columns}, number BIGINT, n BIGINT, PRIMARY KEY ({', '.join(key)}))")
        sql(lake, f"INSERT INTO t {rows_of(key, f'range({size})')}")
        return Table(
            lake, key, size, size // 1000 * sum(range(1000)), random.Random(size).sample(range(size), 20_000), size
        )

    def old(self, count: int) -> list[int]:
        return [self.unused.pop() for _ in range(count)]

    def rows(self, numbers: list[int]) -> str:
        return rows_of(self.key, f"unnest(CAST({numbers} AS BIGINT[]))")

    def joined(self) -> str:
        return " AND ".join(f"t.{name} = s.{name}" for name in self.key)

    def merge(self) -> str:
        self.total += KEYS_WRITTEN
        return (
            f"MERGE INTO t USING ({self.rows(self.old(KEYS_WRITTEN))}) AS s ON {self.joined()} "
            "WHEN MATCHED THEN UPDATE SET n = t.n + 1 WHEN NOT MATCHED THEN INSERT *"
        )

    def insert(self) -> str:
        new = list(range(self.next_number, self.next_number + KEYS_WRITTEN // 2))
        self.next_number += len(new)
        self.total += sum(number % 1000 for number in new)
        return f"INSERT INTO t {self.rows(self.old(len(new)) + new)} ON CONFLICT DO NOTHING"

    def update(self) -> str:
        self.total += KEYS_WRITTEN
        return f"UPDATE t SET n = t.n + 1 FROM ({self.rows(self.old(KEYS_WRITTEN))}) AS s WHERE {self.joined()}"

    def delete(self) -> str:
        rows = self.rows(self.old(KEYS_WRITTEN))
        self.total -= self.lake.integer(f"SELECT sum(n) FROM t WHERE number IN (SELECT number FROM ({rows}))")
        return f"DELETE FROM t USING ({rows}) AS s WHERE {self.joined()}"

    def update_a_hundredth(self) -> None:
        self.total += self.lake.integer("SELECT count(*) FROM t WHERE hash(number) % 100 = 0")
        sql(self.lake, UPDATE_A_HUNDREDTH)

    def checked_sum(self) -> Finished:
        finished = sql(self.lake, SUM)
        if json.loads(finished.stdout) != [{"total": self.total}]:
            raise BenchmarkError(f"the sum is {finished.stdout.strip()}, not {self.total}")
        return finished


WRITES: Mapping[str, Callable[[Table], str]] = {
    "MERGE": Table.merge,
    "INSERT": Table.insert,
    "UPDATE": Table.update,
    "DELETE": Table.delete,
}


def in_turn(lake: Lake, commands: list[Callable[[], Finished]], rounds: int) -> list[tuple[float, int]]:
    """For each command, its median CPU seconds without start-up, and its highest peak of memory."""
    start_up, *runs = zip(*([sql(lake, START_UP), *(run() for run in commands)] for _ in range(rounds)), strict=True)
    # Each round's own, since the machine's speed drifts.
    return [
        (
            median(run.cpu_seconds - base.cpu_seconds for run, base in zip(some, start_up, strict=True)),
            max(run.peak_rss_bytes for run in some),
        )
        for some in runs
    ]


def write(table: Table, statement: Callable[[Table], str]) -> Finished:
    return sql(table.lake, statement(table))


def maintain(table: Table) -> None:
    table.lake.ingot("maintain", "--grace", "0s")


def compare_writes(name: str, key: Key, scratch: Path) -> bool:
    tables = [Table.load(scratch / f"{name}-{size}", key, size) for size in (SMALL, LARGE)]
    states: Mapping[str, Callable[[Table], object]] = {
        "as loaded": lambda _: None,
        "1% updated": Table.update_a_hundredth,
        "maintained": maintain,
    }
    rows, ratios, peaks = [], [], []
    for state, reach in states.items():
        for table in tables:
            reach(table)
        cells = []
        for statement in WRITES.values():
            commands: list[Callable[[], Finished]] = [partial(write, table, statement) for table in tables]
            (small, _), (large, peak) = in_turn(tables[0].lake, commands, WRITE_ROUNDS)
            cells.append(f"{small * 1000:.0f}, {large * 1000:.0f} ({large / small:.1f})")
            ratios.append(large / small)
            peaks.append(peak / MB)
        rows.append([state, *cells])
    for table in tables:
        table.checked_sum()
        shutil.rmtree(table.lake.folder)
    report.print_table([f"{name} key", *WRITES], rows)
    return all(
        [
            report.judge_at_most("The highest ratio", max(ratios), WRITE_RATIO_MAX),
            report.judge_at_most("The highest peak of memory, MB", max(peaks), WRITE_MB_MAX),
        ]
    )


def compare_sums(scratch: Path) -> bool:
    before, after = (Table.load(scratch / name, KEYS["text"], LARGE) for name in ("before", "after"))
    after.update_a_hundredth()
    rows, ratios = [], []
    for state in ("as written", "maintained"):
        (old, _), (new, _) = in_turn(before.lake, [before.checked_sum, after.checked_sum], SUM_ROUNDS)
        rows.append([state, f"{old * 1000:.1f}", f"{new * 1000:.1f}", f"{new / old:.2f}"])
        ratios.append(new / old)
        maintain(before)
        maintain(after)
    report.print_table([f"sum of {LARGE:,} rows", "no update, ms", "1% updated, ms", "ratio"], rows)
    return report.judge_at_most("The higher ratio", max(ratios), SUM_RATIO_MAX)


def run(scratch: Path) -> bool:
    print(
        f"CPU ms without start-up, for {KEYS_WRITTEN} keys of {SMALL:,} and of {LARGE:,}, and their ratio", flush=True
    )
    return all([*(compare_writes(name, key, scratch) for name, key in KEYS.items()), compare_sums(scratch)])
