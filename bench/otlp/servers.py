"""Start a server on a free loopback port, stop it, and measure what it used."""

import json
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from bench import process
from bench.paths import BENCH_DIR, INGOT
from bench.process import BenchmarkError

START_SECONDS_MAX = 60
POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Server:
    launcher: subprocess.Popen[bytes]
    report: IO[bytes]
    log: Path
    addresses: dict[str, str]  # By protocol: "http", "grpc" and "syslog".

    @property
    def pid(self) -> int:
        return process.launched_pid(self.report)

    def metric(self, name: str) -> float:
        """The sum of that metric's samples. With labels in `name`, the one sample."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.addresses['http']}/metrics") as reply:
            lines = reply.read().decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith((f"{name} ", f"{name}{{")))

    def drain(self) -> process.Finished:
        """Sends SIGTERM, on which Ingot publishes all that it holds, and waits for the exit."""
        self.launcher.terminate()
        if self.launcher.wait() != 0:
            raise BenchmarkError(f"the server exited with {self.launcher.returncode}\n{self.log.read_text()}")
        return process.read_report(self.report)


def wait_for_addresses(launcher: subprocess.Popen[bytes], log: Path) -> dict[str, str]:
    deadline = time.monotonic() + START_SECONDS_MAX
    while launcher.poll() is None and time.monotonic() < deadline:
        for line in log.read_text().split("\n")[:-1]:
            if line.startswith("{") and (entry := json.loads(line))["message"] == "listening":
                return {protocol: entry[protocol] for protocol in ("http", "grpc", "syslog") if protocol in entry}
        time.sleep(POLL_SECONDS)
    raise BenchmarkError(f"the server did not start\n{log.read_text()}")


@contextmanager
def serving(command: Sequence[str | Path], log: Path) -> Iterator[Server]:
    with (
        tempfile.TemporaryFile() as report,
        log.open("wb") as stderr,
        subprocess.Popen(
            process.launch_command(command, report),
            stdin=subprocess.DEVNULL,
            stderr=stderr,
            env=process.environment(),
            pass_fds=[report.fileno()],
        ) as launcher,
    ):
        try:
            yield Server(launcher, report, log, wait_for_addresses(launcher, log))
        finally:
            launcher.terminate()


def ingot(lake: Path, *flags: str) -> AbstractContextManager[Server]:
    ports = ["--http-port", "0", "--grpc-port", "0", "--pg-port", "0"]
    return serving([INGOT, "--lake", lake, "serve", *ports, *flags], lake.with_suffix(".log"))


def python_receiver(folder: Path) -> AbstractContextManager[Server]:
    return serving([sys.executable, "-P", BENCH_DIR / "python_receiver.py", folder], folder.with_suffix(".log"))
