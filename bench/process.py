"""Run a command and measure what it used."""

import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.paths import BENCH_DIR


class BenchmarkError(Exception):
    """A command failed or a result was wrong, so the figures mean nothing."""


@dataclass(frozen=True)
class Finished:
    stdout: str
    wall_seconds: float
    cpu_seconds: float  # User plus system, over all threads.
    peak_rss_bytes: int


def run(*command: str | Path) -> Finished:
    with tempfile.TemporaryFile() as report:
        launcher = [sys.executable, "-I", "-S", str(BENCH_DIR / "launcher.py"), str(report.fileno())]
        arguments = [str(argument) for argument in command]
        result = subprocess.run(
            [*launcher, *arguments],
            check=False,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            pass_fds=[report.fileno()],
        )
        if result.returncode != 0:
            raise BenchmarkError(f"{shlex.join(arguments)} exited with {result.returncode}\n{result.stderr.rstrip()}")
        report.seek(0)
        wall_seconds, cpu_seconds, peak_rss_kib = report.read().split()
    return Finished(result.stdout, float(wall_seconds), float(cpu_seconds), int(peak_rss_kib) * 1024)
