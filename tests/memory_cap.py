"""Runs the program with a real cap on its memory, so that a limit which does not hold ends in a failed test."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import BINARY, TIMEOUT_SECONDS, Argument, Environment, Lake, Result, environment
from serving import Server

MIB = 1 << 20
# A sanitizer maps terabytes, and replaces the allocator that queries are watched through.
SANITIZED = "SANITIZED" in os.environ

LIMITED = ("--memory-limit", "512MiB", "--threads", 2)
# What docs/limits.md promises for that limit, with the program's own files.
PEAK_BYTES_MAX = 1100 * MIB
# RLIMIT_DATA also counts what is only reserved: threads' stacks and the allocators' arenas.
CAP_BYTES = 3072 * MIB


class CappedLake(Lake):
    def __init__(self, folder: Path, cap_bytes: int = CAP_BYTES) -> None:
        super().__init__(folder)
        self._prelude = "" if SANITIZED else f"ulimit -d {cap_bytes >> 10} && "

    def start(self, *args: Argument, env: Environment | None = None, **options: Any) -> subprocess.Popen[bytes]:
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = ["sh", "-c", self._prelude + 'exec "$0" "$@"', BINARY, *map(str, [*self.location, *args])]
        self._started.append(subprocess.Popen(command, cwd=self.folder, env=environment(env), **(streams | options)))
        return self._started[-1]

    def run(
        self, *args: Argument, input: str | bytes | None = None, env: Environment | None = None, status: int | None = 0
    ) -> Result:
        process = self.start(*args, env=env, stdin=subprocess.PIPE)
        stdout, stderr = process.communicate(input.encode() if isinstance(input, str) else input, TIMEOUT_SECONDS)
        assert status in (None, process.returncode), (process.returncode, stderr[:2000])
        return Result(process.returncode, stdout, stderr.decode(errors="backslashreplace"))


@contextmanager
def capped_lake(folder: Path, cap_bytes: int = CAP_BYTES) -> Iterator[CappedLake]:
    lake = CappedLake(folder.resolve(), cap_bytes)
    try:
        yield lake
    finally:
        lake.close()


def assert_unharmed(server: Server) -> None:
    """It answers, and has never taken much more memory than it was given: the refusal was its own, not the cap's."""
    assert server.value("SELECT 41 + 1") == 42
    peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[0]
    assert SANITIZED or int(peak_kib) << 10 < PEAK_BYTES_MAX
