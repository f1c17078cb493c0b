"""Random queries give the same answers with bounds, index and newest-first as without them."""

import json
import random
import re
from dataclasses import dataclass
from datetime import datetime, timedelta

import pyarrow.parquet as pq
import pytest

from harness import Lake
from searching import quoted, scans
from upkeep import maintain, segments_of

# The first files are merged, and too alike in size to be merged again. The last stays as landed.
FILE_LINES = [1200, 1300, 1700, 100]
QUERIES = 120
STEMS = ["user", "Node", "nT", "u0041", "a_b", "Straße", "ΟΔΟΣ", "İz", "ıI", "\u212aelvin", "e\u0301t", "語", "𐐀x", "ǅ"]
SEPARATORS = [*"  \n\n\t\r\b-/.:\"'\\%_", "\\n", "\\u0041", "\u00a0", "🚀", ""]
TABLES = """
CREATE TABLE plain (id BIGINT, seen TIMESTAMP, msg VARCHAR, doc JSON);
CREATE TABLE keyed (id BIGINT PRIMARY KEY, seen TIMESTAMP, msg VARCHAR, doc JSON);
"""
COPY = """INSERT INTO {} SELECT entry->>'id', entry->>'seen', entry->>'msg', entry->'doc' FROM raw
          WHERE entry IS JSON OBJECT AND source = '{}';"""
# Old versions keep words that the latest ones have lost.
CHANGES = "UPDATE keyed SET msg = 'changed', doc = NULL WHERE id % 5 = 0; DELETE FROM keyed WHERE id % 11 = 0"


@dataclass(frozen=True)
class Record:
    seen: datetime
    msg: str
    note: str
    inner: str
    number: int
    line: str


def random_text(rng: random.Random) -> str:
    """Each word is rare, so that a row group which is wrongly skipped shows."""
    words = [f"{rng.choice(['', rng.randrange(100)])}{rng.choice(STEMS)}{rng.randrange(10**6)}" for _ in range(4)]
    text = "".join(rng.choice(SEPARATORS) + word + rng.choice(["", "", "ς", "K"]) for word in words)
    return rng.choice([text, text[1:], text + rng.choice(SEPARATORS)])


def spelled(rng: random.Random, text: str) -> str:
    """A JSON string, with needless escapes anywhere."""
    rate = rng.choice([0, 0.1, 0.5])

    def spell(c: str) -> str:
        if rng.random() >= rate:
            return json.dumps(c, ensure_ascii=False)[1:-1]
        if c == "/":
            return r"\/"
        return rng.choice([r"\u{:04x}", r"\u{:04X}"]).format(ord(c)) if c <= "\uffff" else json.dumps(c)[1:-1]

    return f'"{"".join(map(spell, text))}"'


def random_record(rng: random.Random, row_id: int) -> Record:
    seen = datetime(2026, 3, 1) + timedelta(minutes=row_id + rng.randint(-300, 300))
    msg, note, inner = (random_text(rng) for _ in range(3))
    number = rng.randrange(10**9)
    nested = spelled(rng, f'{{"k":{spelled(rng, inner)}}}')
    doc = f'{{"note":{spelled(rng, note)},"list":[{number}],"inner":{nested}}}'
    time = "null" if rng.random() < 0.01 else f'"{seen}"'
    line = f'{{"id":{row_id},"seen":{time},"msg":{spelled(rng, msg)},"doc":{doc},"pad":"{"-" * 5400}"}}'
    if rng.random() < 0.1:
        line = re.sub(r"[\r\n]", " ", msg)
    return Record(seen, msg, note, inner, number, line)


@pytest.fixture(scope="module")
def records(module_lake: Lake) -> list[Record]:
    rng = random.Random(1)
    made: list[Record] = []
    module_lake.sql(TABLES)
    for number, lines in enumerate(FILE_LINES, 1):
        new = [random_record(rng, len(made) + n) for n in range(lines)]
        made += new
        for half in (new[::2], new[1::2]):
            path = module_lake.land_lines("raw", [record.line for record in half])
            module_lake.sql(COPY.format("plain", path) + COPY.format("keyed", path))
        if number == 2:
            module_lake.sql(CHANGES)
        if number < len(FILE_LINES):
            maintain(module_lake)
    return made


class Queries:
    """Random queries of one table, most of which ask for something that one of its rows has."""

    def __init__(self, table: str, records: list[Record], versions: list[int], seed: int) -> None:
        self._table, self._records, self._versions = table, records, versions
        self._rng = random.Random(f"{table} {seed}")

    def query(self) -> str:
        rng, is_bronze = self._rng, self._table == "raw"
        record = rng.choice(self._records)
        source = self._table + rng.choice([""] * 8 + [f" VERSION AS OF {rng.choice(self._versions)}"])
        if source == "keyed" and rng.random() < 0.3:
            source += " ALL VERSIONS"
        rows = f"FROM {source} WHERE {self._condition(record, depth=2)}"
        if rng.random() < 0.7:
            return f"SELECT count(*), sum(hash(tid, origin_row, ingest_ms)) {rows}"
        if rng.random() < 0.5:
            rows = f"FROM {source} WHERE {rng.choice(['true', self._bound(record)])}"
        column = rng.choice(["ingest_ms", "line", "entry"] if is_bronze else ["ingest_ms", "seen", "seen", "id", "msg"])
        order = f"{column} {rng.choice(['ASC', 'DESC', 'DESC', 'DESC NULLS FIRST'])}, tid, origin_row, ingest_ms"
        limit = f"{rng.choice([1, 5, 50])} OFFSET {rng.choice([0, 0, 3])}"
        return f"SELECT tid, origin_row, ingest_ms {rows} ORDER BY {order} LIMIT {limit}"

    def _condition(self, record: Record, depth: int) -> str:
        rng = self._rng
        shape = rng.choice(["text"] * 6 + ["and", "or", "or", "not", "bound"]) if depth else "text"
        if shape == "text":
            return self._comparison(record)
        first = self._condition(record, depth - 1)
        if shape == "not":
            return f"(NOT {first})"
        if shape == "or":
            other = rng.choice(self._records)
            return f"({first} OR {rng.choice([self._condition(other, depth - 1)] * 3 + [self._bound(other)])})"
        return f"({first} AND {self._bound(record) if shape == 'bound' else self._condition(record, depth - 1)})"

    def _bound(self, record: Record) -> str:
        rng = self._rng
        bounds = [("ingest_ms", rng.choice(self._versions))]
        if self._table != "raw":
            bounds += [("seen", f"'{record.seen}'")] * 2
        column, value = rng.choice(bounds)
        return f"{column} {rng.choice(['<', '<=', '=', '>=', '>'])} {value}"

    def _operand(self, record: Record) -> tuple[str, str]:
        """An expression, and its value in the record's row."""
        is_bronze = self._table == "raw"
        msg, doc = ("(entry->>'msg')", "entry->'doc'") if is_bronze else ("msg", "doc")
        operands = [
            ("entry", record.line.partition(',"doc"')[0]) if is_bronze else (msg, record.msg),
            (msg, record.msg),
            (f"({doc}->>'note')", record.note),
            (f"({doc}->>'$.list[0]')", str(record.number)),
            (f"({doc}->>'inner'->>'k')", record.inner),
        ]
        changed = [(f"upper({msg})", record.msg.upper()), (f"substr({msg}, 4)", record.msg[3:])]
        changed += [
            (f"({msg} COLLATE NOCASE)", record.msg.lower()),
            (f"({msg} COLLATE NOACCENT)", record.msg.replace("\u0301", "")),
        ]
        return self._rng.choice(operands * 4 + changed)

    def _comparison(self, record: Record) -> str:
        rng = self._rng
        operand, value = self._operand(record)
        start, end = rng.randrange(len(value) // 3), len(value) - rng.randrange(len(value) // 3)
        part = value[start:end]
        hole = rng.randrange(len(part))
        pattern = f"%{part[:hole]}{rng.choice([part[hole], '_', '%'])}{part[hole + 1 :]}%"
        escaped = "".join(f"!{c}" if c in "%_" or rng.random() < 0.1 else c for c in part)
        recased = rng.choice([str.upper, str.lower, str.swapcase, str])
        words = " ".join(rng.choices(re.findall(r"[\w\u0301]+", value), k=rng.choice([1, 1, 2])))
        odd_one = rng.choice(["NULL", "''", "'x'"])
        whole = rng.choice(["entry"] if self._table == "raw" else ["msg", "doc"])
        return rng.choice(
            [
                f"has_token({operand}, {quoted(recased(words))})",
                f"has_token({whole}, {quoted(words)})",
                f"{operand} = {quoted(value)}",
                f"{operand} IN ({quoted(rng.choice(self._records).msg)}, {quoted(value)}, {odd_one})",
                f"{operand} LIKE {quoted(pattern)}",
                f"{operand} LIKE {quoted(rng.choice([value[:end] + '%', '%' + value[start:]]))}",
                f"{operand} LIKE {quoted(f'%{escaped}%')} ESCAPE '!'",
                f"{operand} ILIKE {quoted(recased(pattern))}",
                f"contains({operand}, {quoted(part)})",
                f"starts_with({operand}, {quoted(value[:end])})",
                f"ends_with({operand}, {quoted(value[start:])})",
            ]
        )


@pytest.mark.usefixtures("records")
def test_the_tables_have_several_indexed_segments_and_bronze_ones_several_row_groups(module_lake: Lake) -> None:
    for table in ("raw", "plain", "keyed"):
        assert [segment["index_bytes"] > 0 for segment in segments_of(module_lake, table)] == [True] * 3 + [False] * 2
    merged = segments_of(module_lake, "raw")[:3]
    assert min(pq.read_metadata(module_lake.path / segment["object_key"]).num_row_groups for segment in merged) > 1


@pytest.mark.parametrize(("table", "seed"), [("raw", 1), ("raw", 2), ("plain", 1), ("keyed", 1)])
def test_pruning_changes_no_answer(module_lake: Lake, records: list[Record], table: str, seed: int) -> None:
    commits = module_lake.rows(f"SELECT version FROM system.commits WHERE table_name = '{table}'")
    queries = Queries(table, records, [version for (version,) in commits], seed)
    selects = [queries.query() for _ in range(QUERIES)]

    pruned, whole = scans(module_lake, selects), scans(module_lake, selects, "--no-pruning")

    for select, one, other in zip(selects, pruned, whole, strict=True):
        assert one.rows == other.rows, select
    assert not any(scan.groups_indexed for scan in whole)
    found = [scan for scan in pruned if scan.rows not in ([], [(0, None)])]
    assert len(found) > QUERIES / 2
    # Words outside the key cannot skip the versions that would hide a row.
    assert sum(scan.groups_skipped > 0 for scan in found) > (0 if table == "keyed" else QUERIES / 6)
