"""`why` agrees with a model on random pipelines with random histories.

Each line has a bit of its own, and each step ORs together the bits of the rows that it uses. So a row's `mask` lists
its lines, worked out forwards by the pipeline itself, where `why` has to work backwards.
"""

import json
import os
import random
from pathlib import Path

import pytest

from harness import Lake
from provenance import ONLY_QUERIES, served_why, values_behind
from rebuilding import moment
from serving import Serve, Server

SEEDS = int(os.environ.get("INGOT_MODEL_SEEDS", "6"))
TABLES, EVENTS, KEYS, BITS = 5, 12, 4, 62

# {new} is the window of the step's input, {other} any earlier table, and {c} a small number.
QUERIES = [
    "SELECT (k + {c}) % 4 AS k, mask FROM {new} WHERE k <> {c}",
    "SELECT CAST(CASE k WHEN {c} THEN 'bad' ELSE k::VARCHAR END AS BIGINT) AS k, mask FROM {new}",
    "SELECT unnest([k, {c}]) AS k, mask FROM {new}",
    "SELECT k % 2 AS k, bit_or(mask) AS mask FROM {new} GROUP BY 1",
    "SELECT {c} AS k, bit_or(mask) AS mask FROM {new} GROUP BY k",
    "SELECT DISTINCT {c} AS k, mask FROM {new}",
    "SELECT k, a.mask | b.mask AS mask FROM {new} a JOIN {other} b USING (k) WHERE xor(a.mask, b.mask) % 3 = 0",
    "SELECT k, bit_or(a.mask | coalesce(b.mask, 0)) AS mask FROM {new} a LEFT JOIN {other} b USING (k) GROUP BY k",
    "SELECT k, mask | m AS mask FROM {new} JOIN (SELECT k, bit_or(mask) AS m FROM {other} GROUP BY k) USING (k)",
    "SELECT k, mask | coalesce((SELECT bit_or(mask) FROM {other} WHERE k = {c}), 0) AS mask FROM {new}",
    "SELECT k, mask FROM {new} WHERE k IN (SELECT k FROM {other})",
    "SELECT k, mask FROM {new} UNION ALL SELECT k, bit_or(mask) FROM {other} WHERE k = {c} GROUP BY k",
    "SELECT k, mask FROM {new} UNION SELECT k, mask FROM {other} WHERE k = {c}",
]
MERGE = """MERGE INTO {target} t USING (SELECT k, bit_or(mask) AS mask FROM ({query}) GROUP BY k) s ON t.k = s.k
           WHEN MATCHED AND s.mask % 7 = 4 THEN DELETE
           WHEN MATCHED THEN UPDATE SET mask = {updated} WHEN NOT MATCHED THEN INSERT VALUES (s.k, s.mask)"""
LOAD = """CREATE BRONZE TABLE raw; CREATE TABLE t0 (k BIGINT, mask BIGINT);
          CREATE TASK fill0 AS INSERT INTO t0
              SELECT entry->>'k', 1::BIGINT << (entry->>'bit')::INT FROM raw WHERE ingest_ms > :parent_version;
          CREATE TRIGGER on0 ON raw EXECUTE fill0;"""


class History:
    def __init__(self, lake: Lake, server: Server, rng: random.Random) -> None:
        self.lake, self.server, self.rng = lake, server, rng
        self.inputs = {number: rng.randrange(number) for number in range(1, TABLES)}
        self.keyed = {number for number in self.inputs if rng.random() < 0.4}
        self.unused_bits = list(range(BITS))
        self.files: list[Path] = []
        self.moments: list[str] = []

    def sql(self, script: str) -> None:
        print(script)
        self.server.sql(script)

    def run(self, *words: str | Path) -> None:
        print(*words)
        self.lake.run(*words)

    def task(self, number: int) -> str:
        source = self.inputs[number]
        rows = f"t{source} ALL VERSIONS WHERE NOT deleted AND" if source in self.keyed else f"t{source} WHERE"
        new = f"(SELECT k, mask FROM {rows} ingest_ms > :parent_version)"
        other = f"t{self.rng.randrange(number)}"
        query = self.rng.choice(QUERIES).format(new=new, other=other, c=self.rng.randrange(KEYS))
        statement = f"INSERT INTO t{number} {query}"
        if number in self.keyed:
            updated = self.rng.choice(["t.mask | s.mask", "t.mask | s.mask", "s.mask"])
            statement = MERGE.format(target=f"t{number}", query=query, updated=updated)
        return f"CREATE OR REPLACE TASK fill{number} WITH (per_commit = true) AS {statement};"

    def deploy(self) -> None:
        self.sql(LOAD)
        for number, source in self.inputs.items():
            self.sql(f"""CREATE TABLE t{number} (k BIGINT {"PRIMARY KEY" * (number in self.keyed)}, mask BIGINT);
                {self.task(number)} CREATE TRIGGER on{number} ON t{source} EXECUTE fill{number}""")

    def land(self) -> None:
        bits = [self.unused_bits.pop(0) for _ in range(self.rng.randint(1, 4))]
        lines = "".join(json.dumps({"k": self.rng.randrange(KEYS), "bit": bit}) + "\n" for bit in bits)
        self.files.append(self.lake.write(f"{bits[0]}.log", lines))
        self.run("land", "raw", self.files[-1], "--tasks", self.rng.choice(["end", "end", "none"]))
        self.moments.append(moment(self.lake))

    def change_a_task(self) -> None:
        number = self.rng.randrange(1, TABLES)
        self.sql(self.task(number))
        self.run("rejects", "retry", f"fill{number}")

    def maintain(self) -> None:
        self.run("maintain", "--grace", "0s")

    def rebuild(self) -> None:
        since = self.rng.choice([[], ["--since", self.rng.choice(self.moments)]])
        self.run("rebuild", f"t{self.rng.randrange(TABLES)}", "--force", *since)

    def retract(self) -> None:
        if len(self.files) > 1:
            self.run("retract", "raw", self.files.pop(self.rng.randrange(len(self.files))), "--force")

    def check(self) -> int:
        """Returns the number of rows checked."""
        answers = [(table, a) for table in range(TABLES) for a in served_why(self.server, f"t{table}")]
        for table, answer in answers:
            expected = [bit for bit in range(BITS) if answer["row"]["mask"] >> bit & 1]
            assert values_behind(answer, "bit") == expected, f"t{table}: {answer['row']}"
        return len(answers)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_row_is_explained_by_the_lines_in_its_mask(lake: Lake, serve: Serve, seed: int) -> None:
    rng = random.Random(seed)
    history = History(lake, serve(*ONLY_QUERIES), rng)
    history.deploy()
    history.land()
    events = [history.land, history.change_a_task, history.maintain, history.rebuild, history.retract]
    for count, event in enumerate(rng.choices(events, [6, 2, 1, 1, 1], k=EVENTS), 1):
        event()
        if count == EVENTS // 2:
            history.check()
    history.maintain()
    assert history.check() > 0
