"""One bash for a whole page, so that a command has the variables and the folder that earlier ones left."""

import contextlib
import itertools
import os
import select
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import TIMEOUT_SECONDS, Environment


@dataclass(frozen=True)
class Job:
    """A command in the background."""

    pid: int
    file: Path

    @property
    def output(self) -> str:
        return self.file.read_text(errors="backslashreplace")


class Shell:
    def __init__(self, folder: Path, scratch: Path, env: Environment) -> None:
        self._files = (scratch / f"command-{number}" for number in itertools.count())
        self._bash = subprocess.Popen(
            ["bash", "--norc", "-o", "pipefail"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folder,
            env=env,
            bufsize=0,
            start_new_session=True,
        )

    def run(self, command: str) -> tuple[int, str]:
        """The exit status, and stdout and stderr together."""
        status, output = self._source(command, "$?")
        return status, output.read_text(errors="backslashreplace")

    def start(self, command: str) -> Job:
        """`command` ends in `&`."""
        return Job(*self._source(command, "$!"))

    def is_running(self, job: Job) -> bool:
        return self.run(f"kill -0 {job.pid}")[0] == 0

    def stop(self, job: Job) -> int:
        return self.run(f"kill {job.pid}; wait {job.pid}")[0]

    def close(self) -> None:
        with self._bash, contextlib.suppress(ProcessLookupError):
            os.killpg(self._bash.pid, signal.SIGKILL)

    def _source(self, command: str, variable: str) -> tuple[int, Path]:
        script = next(self._files)
        script.write_text(command + "\n")
        output = script.with_suffix(".out")
        self._bash.stdin.write(f"source '{script}' </dev/null >'{output}' 2>&1; echo {variable}\n".encode())
        assert select.select([self._bash.stdout], [], [], 3 * TIMEOUT_SECONDS)[0], f"no end of: {command}"
        return int(self._bash.stdout.readline()), output
