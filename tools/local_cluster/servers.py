"""Starts, stops and pauses a MinIO and a PostgreSQL. Each keeps its port and its data across restarts."""

import contextlib
import fcntl
import functools
import http.client
import os
import random
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

SETUP = Path(__file__).resolve().parent.parent / "setup_server.sh"
START_SECONDS = 120
NOBODY = 65534


@functools.cache
def installed(name: str) -> Path:
    """The environment of minio, postgresql or trino. Only the first call on a machine has anything to install."""
    return Path(subprocess.run([SETUP, name], stdout=subprocess.PIPE, text=True, check=True).stdout.strip())


@functools.cache
def _port_claims() -> int:
    """A file in which a process locks the byte of each port that it has taken, until it ends."""
    return os.open(Path(tempfile.gettempdir()) / f"ingot-ports-{os.getuid()}", os.O_RDWR | os.O_CREAT, 0o600)


_claimed_ports: set[int] = set()


def free_port() -> int:
    """One below those that the kernel hands out, so that nothing takes it while its server is stopped."""
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000)
        if port in _claimed_ports:
            continue
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            fcntl.lockf(_port_claims(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            _claimed_ports.add(port)
            return port


class LocalServer(ABC):
    """Runs inside a `with` block, whose end deletes its data."""

    stop_signal = signal.SIGTERM

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix=f"ingot-{type(self).__name__.lower()}-"))
        self.port = free_port()
        self.password = secrets.token_hex(12)
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        try:
            self._prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        """Returns when the server answers. Does nothing more if it runs already."""
        log = self.folder / "log"
        if self._process is None:
            with log.open("ab") as output:
                self._process = self._spawn(stdout=output, stderr=output, start_new_session=True)
        deadline = time.monotonic() + START_SECONDS
        while not self._answers():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{type(self).__name__} did not start:\n{log.read_text()[-4000:]}")
            time.sleep(0.05)

    def stop(self) -> None:
        if self._process is not None:
            self.resume()
            self._process.send_signal(self.stop_signal)
            self._process.wait(START_SECONDS)
            self._process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def pause(self) -> None:
        """Connections stay open, and get no answer."""
        self._signal_all(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal_all(signal.SIGCONT)

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self.pause()
        try:
            yield
        finally:
            self.resume()

    def _signal_all(self, how: signal.Signals) -> None:
        if self._process is None or self._process.poll() is not None:
            return
        self._process.send_signal(how)
        for status in Path("/proc").glob("[0-9]*/status"):
            with contextlib.suppress(OSError):
                if f"\nPPid:\t{self._process.pid}\n" in status.read_text():
                    os.kill(int(status.parent.name), how)

    @abstractmethod
    def _prepare(self) -> None: ...

    @abstractmethod
    def _spawn(self, **options: Any) -> subprocess.Popen[bytes]: ...

    @abstractmethod
    def _answers(self) -> bool: ...


class Minio(LocalServer):
    """An S3 server with one bucket."""

    stop_signal = signal.SIGKILL  # Otherwise it waits for its clients' idle connections.
    bucket = "ingot"
    user = "ingot"
    region = "us-east-1"

    @property
    def endpoint(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def env(self) -> dict[str, str]:
        """All the settings of an S3 client, so that it looks for none elsewhere."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": self.region,
            "AWS_ACCESS_KEY_ID": self.user,
            "AWS_SECRET_ACCESS_KEY": self.password,
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "127.0.0.1",
        }

    def files(self) -> Any:
        """The server as a pyarrow file system, whose paths are BUCKET/KEY."""
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        from pyarrow.fs import S3FileSystem

        return S3FileSystem(
            access_key=self.user,
            secret_key=self.password,
            region=self.region,
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
        )

    def _prepare(self) -> None:
        (self.folder / "data" / self.bucket).mkdir(parents=True)

    def _spawn(self, **options: Any) -> subprocess.Popen[bytes]:
        settings = {
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": self.user,
            "MINIO_ROOT_PASSWORD": self.password,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
        program = installed("minio") / "bin" / "minio"
        arguments = ["server", str(self.folder / "data"), "--address", f"127.0.0.1:{self.port}"]
        return subprocess.Popen([program, *arguments], env=settings, **options)

    def _answers(self) -> bool:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=5)) as connection:
            try:
                connection.request("GET", "/minio/health/cluster")
                return connection.getresponse().status == 200
            except OSError:
                return False


class Postgres(LocalServer):
    """A PostgreSQL server that asks for a password. Unless `durable`, it does not wait for the disk."""

    stop_signal = signal.SIGINT  # Does not wait for clients.
    user = "ingot"

    def __init__(self, *, durable: bool = True) -> None:
        super().__init__()
        self._durable = durable
        self._programs = installed("postgresql") / "bin"
        self._account: dict[str, Any] = {"cwd": self.folder, "env": {"TZ": "GMT"}}

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://{self.user}:{self.password}@127.0.0.1:{self.port}/{database}"

    def create_database(self) -> str:
        """Returns the URL of a new, empty database."""
        name = f"lake_{secrets.token_hex(6)}"
        self.psql(f"CREATE DATABASE {name}")
        return self.url(name)

    def psql(self, sql: str, url: str | None = None) -> str:
        """The rows, one to a line, with `|` between values."""
        return self.tool("psql", "--no-psqlrc", "--no-align", "--tuples-only", "--command", sql, url or self.url())

    def tool(self, name: str, *arguments: str | Path) -> str:
        """Runs one of PostgreSQL's programs, such as pg_dump, and returns its output."""
        command = [installed("postgresql") / "bin" / name, *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, env={}, check=True).stdout.strip()

    def _prepare(self) -> None:
        (self.folder / "password").write_text(self.password)
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            self._account |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                os.chown(path, NOBODY, NOBODY)
        # Text is ordered as in most installations, which is not by its bytes.
        locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"]
        access = [f"--username={self.user}", "--pwfile=password", "--auth=scram-sha-256"]
        command = [str(self._programs / "initdb"), "--no-sync", "--pgdata=data", *locale, *access]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True, **self._account)

    def _spawn(self, **options: Any) -> subprocess.Popen[bytes]:
        settings = [
            "--listen_addresses=127.0.0.1",
            f"--port={self.port}",
            "--unix_socket_directories=",
            "--max_connections=300",
            f"--fsync={'on' if self._durable else 'off'}",
        ]
        return subprocess.Popen([self._programs / "postgres", "-D", "data", *settings], **self._account, **options)

    def _answers(self) -> bool:
        command = [str(self._programs / "pg_isready"), "--quiet", "--dbname", self.url()]
        return subprocess.run(command, env={}, check=False).returncode == 0
