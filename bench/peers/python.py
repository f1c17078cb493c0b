"""python_baseline.py: one process for all streams, which times each of them itself."""

import json
import sys
from pathlib import Path

import pyarrow.parquet as pq

from bench import process
from bench.paths import BENCH_DIR
from bench.peers import CpuTime


def verify_row_count(logs: Path, output: Path) -> None:
    lines = sum(path.read_bytes().count(b"\n") for path in logs.rglob("*.json"))
    rows = sum(pq.read_metadata(path).num_rows for path in output.glob("*.parquet"))
    if rows != lines:
        raise process.BenchmarkError(f"the Python baseline wrote {rows} rows for {lines} lines")


def load_day(logs: Path, scratch: Path) -> dict[str, CpuTime]:
    baseline = process.run(sys.executable, "-P", BENCH_DIR / "python_baseline.py", logs, scratch)
    verify_row_count(logs, scratch)
    work_seconds: dict[str, float] = json.loads(baseline.stdout)
    startup_share = (baseline.cpu_seconds - sum(work_seconds.values())) / len(work_seconds)
    return {stream: CpuTime(seconds, startup_share) for stream, seconds in work_seconds.items()}
