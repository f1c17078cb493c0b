"""Ingot: bronze and silver, with one commit and one task run for each file, and one process for each stream."""

from pathlib import Path
from statistics import median

from bench import workload
from bench.peers import CpuTime

STARTUP_SAMPLES = 5


def load_day(logs: Path, scratch: Path) -> dict[str, CpuTime]:
    lake = workload.create_silver_lake(scratch / "lake")
    startup_seconds = median(lake.ingot("sql", "select 1").cpu_seconds for _ in range(STARTUP_SAMPLES))
    times = {}
    for stream in workload.STREAMS:
        landing = lake.ingot("land", f"raw_logs.{stream}", logs / stream, "--tasks", "each")
        times[stream] = CpuTime(landing.cpu_seconds - startup_seconds, startup_seconds)
    workload.verify_silver(lake, logs)
    return times
