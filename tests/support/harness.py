"""Runs the real binary against a scratch lake, as a user would."""

import itertools
import json
import os
import shlex
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("INGOT_BINARY", REPOSITORY / "build" / "release" / "ingot")).resolve()
CLOUDRUN = REPOSITORY / "examples" / "cloudrun"

# Only a hang reaches this; it is no promise of speed.
SANITIZED = "SANITIZED" in os.environ  # Set by `./run sanitize`.
TIMEOUT_SECONDS = 120
POLL_SECONDS = 0.005

# Ours, and never listened on: it refuses every connection.
_closed_socket = socket.socket()
_closed_socket.bind(("127.0.0.1", 0))
CLOSED_PORT: int = _closed_socket.getsockname()[1]

# Whatever URL a test names, no request leaves for a cloud.
NO_CLOUD = {
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{CLOSED_PORT}",
    "GS_ENDPOINT_URL": f"http://127.0.0.1:{CLOSED_PORT}",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}

type Argument = str | int | Path
type Environment = Mapping[str, str]


@dataclass(frozen=True)
class Result:
    """What a finished command left behind."""

    returncode: int
    stdout: bytes
    stderr: str

    @property
    def text(self) -> str:
        return self.stdout.decode()

    def json(self) -> Any:
        return json.loads(self.stdout)


def environment(extra: Environment | None = None) -> dict[str, str]:
    """Our own environment without any setting for Ingot, a cloud or PostgreSQL, plus `extra`."""
    ours = ("INGOT_", "AWS_", "GS_", "GOOGLE_", "PG")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return inherited | NO_CLOUD | dict(extra or {})


def ingot(
    *args: Argument,
    cwd: Path,
    input: str | bytes | None = None,
    env: Environment | None = None,
    status: int | None = 0,
    launcher: Iterable[str] = (),
) -> Result:
    """Runs the binary with exactly `args`, and asserts its exit status unless `status` is None."""
    words = [str(arg) for arg in args]
    process = subprocess.run(
        [*launcher, BINARY, *words],
        input=input.encode() if isinstance(input, str) else input or b"",
        capture_output=True,
        cwd=cwd,
        env=environment(env),
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    result = Result(process.returncode, process.stdout, process.stderr.decode(errors="backslashreplace"))
    assert status is None or result.returncode == status, (
        f"ingot {shlex.join(words)[:2000]}\nexited with {result.returncode}, not {status}:\n{result.stderr}"
    )
    return result


class Lake:
    """A lake at `folder`/lake, which the first write makes. Commands run in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "lake"
        self.location: list[Argument] = ["--lake", self.path]
        self.env: dict[str, str] = {}  # For every command.
        self.launcher: list[str] = []  # A program that starts every command.
        self._file_numbers = itertools.count(1)
        self._started: list[subprocess.Popen[bytes]] = []

    def use_path(self, path: Path) -> None:
        self.path = path
        self.location = ["--lake", path]

    def run(
        self, *args: Argument, input: str | bytes | None = None, env: Environment | None = None, status: int | None = 0
    ) -> Result:
        env = self.env | dict(env or {})
        return ingot(
            *self.location, *args, cwd=self.folder, input=input, env=env, status=status, launcher=self.launcher
        )

    def start(self, *args: Argument, env: Environment | None = None, **options: Any) -> subprocess.Popen[bytes]:
        """Starts a command with its output piped. `options` go to Popen; `close` ends what still runs."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*self.launcher, BINARY, *map(str, [*self.location, *args])]
        settings = environment(self.env | dict(env or {}))
        process = subprocess.Popen(command, cwd=self.folder, env=settings, **(streams | options))
        self._started.append(process)
        return process

    def close(self) -> None:
        for process in self._started:
            with process:
                process.kill()

    def sql(self, statements: str, *flags: Argument) -> Result:
        return self.run("sql", *flags, "--", statements)

    def fails(self, statements: str, *flags: Argument) -> str:
        """Asserts that the statements fail, and returns stderr."""
        return self.run("sql", *flags, "--", statements, status=1).stderr

    def query(self, select: str) -> list[dict[str, Any]]:
        return self.sql(select, "--format", "json").json()

    def rows(self, select: str) -> list[tuple[Any, ...]]:
        # Pairs rather than dicts at the top level, so that columns of one name all survive.
        text = self.sql(select, "--format", "json").text
        return [tuple(_plain(value) for _, value in row) for row in json.loads(text, object_pairs_hook=_Pairs)]

    def value(self, select: str) -> Any:
        rows = self.rows(select)
        assert [len(row) for row in rows] == [1], f"expected one value, got {rows}"
        return rows[0][0]

    def land(self, table: str, *paths_or_flags: Argument, status: int | None = 0) -> Result:
        return self.run("land", table, *paths_or_flags, status=status)

    def land_lines(self, table: str, lines: Iterable[str | Mapping[str, Any]], *flags: Argument) -> Path:
        """Lands a new file of `lines`, with dicts written as JSON, and returns its path."""
        text = "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)
        path = self.write(f"input/{next(self._file_numbers):04}.log", text)
        self.land(table, path, *flags)
        return path

    def write(self, name: str, content: str | bytes) -> Path:
        """Writes a file beside the lake, and returns its path."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path


class Background:
    """A command that runs until it is stopped. Its output goes to files, so it never waits for a reader."""

    def __init__(self, lake: Lake, *args: Argument, env: Environment | None = None) -> None:
        folder = Path(tempfile.mkdtemp(prefix=".output-", dir=lake.folder))
        self._stdout, self._stderr = folder / "stdout", folder / "stderr"
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self.process = lake.start(*args, env=env, stdout=stdout, stderr=stderr)

    @property
    def stdout(self) -> str:
        return self._stdout.read_text(errors="backslashreplace")

    @property
    def stderr(self) -> str:
        return self._stderr.read_text(errors="backslashreplace")

    def wait_for[T](self, condition: Callable[[], T]) -> T:
        """Like `wait_until`, but fails at once if the command ends."""

        def checked() -> T:
            assert self.process.poll() is None, f"exited with {self.process.returncode}:\n{self.stderr}"
            return condition()

        return wait_until(checked)

    def wait(self, status: int = 0) -> None:
        assert self.process.wait(TIMEOUT_SECONDS) == status, self.stderr

    def stop(self, how: signal.Signals = signal.SIGTERM, status: int = 0) -> None:
        self.process.send_signal(how)
        self.wait(status)

    def kill(self) -> None:
        self.stop(signal.SIGKILL, -signal.SIGKILL)


class _Pairs(list[tuple[str, Any]]):
    """A JSON object as its members, in order."""


def _plain(value: Any) -> Any:
    if isinstance(value, _Pairs):
        return {name: _plain(member) for name, member in value}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def wait_until[T](condition: Callable[[], T]) -> T:
    """Polls `condition` until it gives something true, and returns that."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"still false after {TIMEOUT_SECONDS} s: {condition}"
        time.sleep(POLL_SECONDS)
    return outcome
