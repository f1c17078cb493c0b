"""The Cloud Run example as a workload."""

import sys
from pathlib import Path

from bench import process
from bench.lake import Lake
from bench.paths import EXAMPLE_DIR, INGOT

STREAMS = ("stdout", "stderr", "requests", "varlog")


def generate_day(logs: Path) -> Path:
    process.run(sys.executable, EXAMPLE_DIR / "cloudrun_logs.py", logs)
    return logs


def create_silver_lake(folder: Path) -> Lake:
    lake = Lake(folder)
    lake.ingot("sql", "-f", EXAMPLE_DIR / "silver.sql")
    return lake


def verify_silver(lake: Lake, logs: Path) -> None:
    """Raises BenchmarkError unless the silver row counts and timestamp sums are those of the logs."""
    process.run(
        sys.executable, EXAMPLE_DIR / "check.py", "--silver-only", "--ingot", INGOT, "--lake", lake.folder, logs
    )
