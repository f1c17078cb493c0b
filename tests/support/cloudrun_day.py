"""The example's generated logs, and a comparison of a lake with what they must give."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from harness import CLOUDRUN, REPOSITORY, Argument, Lake

SILVER = {"stdout": "ops.stdout_log", "stderr": "ops.stderr_log", "requests": "ops.request_log", "varlog": "ops.varlog"}
KEYED_KINDS = ("keyed", "materialized view")
SILVER_SQL = (CLOUDRUN / "silver.sql").read_text()
PIPELINE = SILVER_SQL + (CLOUDRUN / "gold.sql").read_text()
TASK_PIPELINE = SILVER_SQL + (REPOSITORY / "bench" / "sql" / "gold_tasks.sql").read_text()
PIPELINES = {"views": PIPELINE, "tasks": TASK_PIPELINE}

with_either_gold = pytest.mark.parametrize("pipeline", PIPELINES.values(), ids=PIPELINES)


def _run_example(script: str, *args: Argument) -> bytes:
    return subprocess.run([sys.executable, CLOUDRUN / script, *map(str, args)], check=True, capture_output=True).stdout


@dataclass(frozen=True)
class Day:
    folder: Path
    expected: dict[str, Any]

    @staticmethod
    def generate(folder: Path, *flags: Argument, streams: tuple[str, ...] = tuple(SILVER)) -> "Day":
        """Runs the generator with `flags`, and keeps the files of `streams`."""
        _run_example("cloudrun_logs.py", folder, *flags)
        for stream in SILVER.keys() - streams:
            for path in list((folder / stream).rglob("*.json")):
                path.unlink()
        return Day(folder.resolve(), json.loads(_run_example("expected.py", folder)))

    def files(self, stream: str) -> list[Path]:
        return sorted((self.folder / stream).rglob("*.json"))

    def land(self, lake: Lake, *flags: Argument) -> None:
        for stream in SILVER:
            lake.land(f"raw_logs.{stream}", self.folder / stream, *flags)


def results(lake: Lake) -> dict[str, Any]:
    """What the lake holds, in the shape that expected.py prints."""
    counts = [f"SELECT 'rows', '{table}', count(*) FROM {table}" for table in ("ops.audit_log", "billing.events")]
    for table in SILVER.values():
        counts.append(f"SELECT 'rows', '{table}', count(*) FROM {table}")
        counts.append(f"SELECT 'event_epoch_us_sums', '{table}', sum(epoch_us(event_timestamp)) FROM {table}")
    counts.append("SELECT 'invoice_micros', account || ' ' || day, amount_micros FROM billing.invoices")
    found: dict[str, Any] = {"rows": {}, "event_epoch_us_sums": {}, "invoice_micros": {}}
    for section, key, value in lake.rows(" UNION ALL ".join(counts)):
        assert key not in found[section], f"two rows for {key}"
        if value:
            found[section][key] = value
    return found


def assert_rows_lie_in_their_commits(lake: Lake) -> None:
    """Each table's commits form a chain, and `parent < ingest_ms <= version` picks out exactly a commit's rows.

    SQL cannot read a view's state, so of that only the chain is checked.
    """
    commits = lake.rows("SELECT table_name, parent_version, version, tid, rows FROM system.commits ORDER BY version")
    latest: dict[str, int] = {}
    for table, parent, version, _, _ in commits:
        assert parent == latest.get(table, 0)
        assert parent < version
        latest[table] = version
    readable = {name for (name,) in lake.rows("SELECT table_name FROM system.tables")}
    assert all(re.fullmatch(r".+ \(state \d+\)", table) for table in latest.keys() - readable)
    keyed = {name for (name,) in lake.rows(f"SELECT table_name FROM system.tables WHERE kind IN {KEYED_KINDS}")}
    in_windows = " UNION ALL ".join(
        f"""SELECT c.table_name, c.version, r.last_tid, count(*)
              FROM (SELECT ingest_ms, last_tid FROM {table} {"ALL VERSIONS" if table in keyed else ""}) r
              LEFT JOIN (SELECT * FROM system.commits WHERE table_name = '{table}') c
                ON c.parent_version < r.ingest_ms AND r.ingest_ms <= c.version
             GROUP BY ALL"""
        for table in latest.keys() & readable
    )
    committed = {
        (table, version, tid, rows) for table, _, version, tid, rows in commits if rows > 0 and table in readable
    }
    assert set(lake.rows(in_windows)) == committed
