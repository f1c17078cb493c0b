"""Random writes to a keyed table that is large enough for its index, beside a model of all its versions."""

import hashlib
import random
from collections.abc import Iterable
from dataclasses import dataclass, field

from harness import Lake
from pipelines import answers

FIRST_KEYS = 14_000
# Each column of a key, with its type and its value for the row's `number`.
KEYS = {
    "text": {"id": ("VARCHAR", "md5(CAST({} AS VARCHAR))")},
    "integer": {"id": ("BIGINT", "CAST({} AS BIGINT) * 7919 % 1000003")},
    "composite": {"who": ("VARCHAR", "'who-' || {} % 53"), "item": ("INTEGER", "CAST({} // 53 AS INTEGER)")},
}
FINGERPRINT = "md5(coalesce(string_agg(number || ':' || n, ',' ORDER BY number, n), ''))"

type Rows = dict[int, int]  # Each row's n, by its number.


def fingerprint(pairs: Iterable[tuple[int, int]]) -> str:
    return hashlib.md5(",".join(f"{number}:{n}" for number, n in sorted(pairs)).encode()).hexdigest()


@dataclass
class Commit:
    version: int
    changed: set[int]  # The numbers that it wrote or deleted.
    rows: Rows  # All, after it.


@dataclass
class KeyedModel:
    """The table t. With `has_time`, segments are sorted by a column that mixes the rows of all commits."""

    lake: Lake
    seed: int
    kind: str
    has_time: bool = False
    rows: Rows = field(default_factory=dict)
    commits: list[Commit] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.random = random.Random(self.seed)
        self.key = KEYS[self.kind]
        columns = ", ".join(f"{name} {kind}" for name, (kind, _) in self.key.items())
        time = ", seen TIMESTAMP" if self.has_time else ""
        self.lake.sql(f"CREATE TABLE t ({columns}, number BIGINT, n BIGINT{time}, PRIMARY KEY ({', '.join(self.key)}))")
        self.write(f"INSERT INTO t {self.source(f'range({FIRST_KEYS})', 0)}", dict.fromkeys(range(FIRST_KEYS), 0))

    def source(self, numbers: str, n: int) -> str:
        key = ", ".join(f"{value.format('number')} AS {name}" for name, (_, value) in self.key.items())
        time = ", TIMESTAMP '2020-01-01' + to_seconds(number * 31 % 977) AS seen" if self.has_time else ""
        return f"SELECT {key}, number, {n} AS n{time} FROM {numbers} AS numbers(number)"

    def key_is(self, number: object) -> str:
        return " AND ".join(f"t.{name} = {value.format(number)}" for name, (_, value) in self.key.items())

    def write(self, statement: str, changes: dict[int, int | None]) -> None:
        (version,) = answers(self.lake, f"{statement}; SELECT max(version) FROM system.commits WHERE table_name = 't'")[
            0
        ]
        self.rows = {number: n for number, n in (self.rows | changes).items() if n is not None}
        if changes:
            self.commits.append(Commit(version, set(changes), self.rows))

    def some_numbers(self) -> list[int]:
        """Often the same few, so that keys are updated, deleted and inserted again."""
        count = self.random.choice([1, 5, 60, 5000])
        return self.random.sample(range(0, FIRST_KEYS + 4000, 200 if count < 100 else 1), count)

    def change(self) -> None:
        numbers, n = self.some_numbers(), self.random.randrange(1, 1000)
        source = self.source(f"unnest({numbers})", n)
        joined = " AND ".join(f"t.{name} = s.{name}" for name in self.key)
        old = [number for number in numbers if number in self.rows]
        added = {number: self.rows[number] + n for number in old}
        new = {number: n for number in numbers if number not in self.rows}
        merge = f"""MERGE INTO t USING ({source}) AS s ON {{}} {{}}
                    WHEN MATCHED THEN UPDATE SET n = t.n + s.n WHEN NOT MATCHED THEN INSERT *"""
        first = {number: n for number in old if number == numbers[0]}
        writes = [
            (merge.format(joined, ""), added | new),
            (merge.format(self.key_is("s.number"), ""), added | new),
            (
                merge.format(joined, "WHEN MATCHED AND t.n % 2 = 0 THEN DELETE"),
                added | new | {number: None for number in old if self.rows[number] % 2 == 0},
            ),
            (f"INSERT INTO t {source} ON CONFLICT DO NOTHING", new),
            (f"UPDATE t SET n = t.n + s.n FROM ({source}) AS s WHERE {joined}", added),
            (f"UPDATE t SET n = n + {n} WHERE number IN (FROM unnest({numbers}))", added),
            (f"UPDATE t SET n = {n} WHERE {self.key_is(numbers[0])}", first),
            (f"DELETE FROM t USING ({source}) AS s WHERE {joined}", dict.fromkeys(old)),
            (f"DELETE FROM t WHERE {self.key_is(numbers[0])}", dict.fromkeys(first)),
        ]
        self.write(*self.random.choice(writes))

    def questions_on_rows(self, table: str, rows: Rows) -> dict[str, list]:
        number, numbers = self.random.randrange(0, FIRST_KEYS, 200), self.some_numbers()[:40]
        joined = f"{table} JOIN ({self.source(f'unnest({numbers})', 0)}) AS s USING ({', '.join(self.key)})"
        return {
            f"SELECT {FINGERPRINT} FROM {table}": [fingerprint(rows.items())],
            f"SELECT count(*) FROM {table}": [len(rows)],
            f"SELECT count(*) FROM {table} WHERE n = 0": [sum(n == 0 for n in rows.values())],
            f"SELECT n FROM {table} WHERE {self.key_is(number)}": [rows[number]] if number in rows else [],
            f"SELECT t.n FROM {joined} ORDER BY t.number": [rows[each] for each in sorted(numbers) if each in rows],
            f"SELECT n FROM {table} ORDER BY n LIMIT 3": sorted(rows.values())[:3],
        }

    def questions_on_history(self) -> dict[str, list]:
        first, last = sorted(self.random.choices(range(len(self.commits)), k=2))
        start, end = self.commits[first], self.commits[last]
        changed = set().union(*(commit.changed for commit in self.commits[first + 1 : last + 1]))
        versions = [(number, commit.rows.get(number)) for commit in self.commits for number in commit.changed]
        return self.questions_on_rows(f"t VERSION AS OF {start.version}", start.rows) | {
            f"SELECT {FINGERPRINT} FROM t VERSION AS OF {end.version} WHERE ingest_ms > {start.version}": [
                fingerprint((number, n) for number, n in end.rows.items() if number in changed)
            ],
            f"SELECT {FINGERPRINT} FROM t ALL VERSIONS WHERE NOT deleted": [
                fingerprint((number, n) for number, n in versions if n is not None)
            ],
            "SELECT count(*) FROM t ALL VERSIONS": [len(versions)],
        }

    def assert_same(self, lake: Lake | None = None, *, history: bool = True) -> None:
        expected = self.questions_on_rows("t", self.rows) | (self.questions_on_history() if history else {})
        assert dict(zip(expected, answers(lake or self.lake, *expected), strict=True)) == expected
