"""A peer in a process of its own, which is measured only while it works."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import process
from bench.paths import BENCH_DIR, PEERS_DIR
from bench.process import BenchmarkError
from bench.usage import Usage
from bench.warm import Answer, Rows
from bench.workload import RawTable


@dataclass(frozen=True)
class Session:
    engine: str
    worker: subprocess.Popen[str]
    folder: Path

    def ask(self, *statements: str) -> Answer:
        assert self.worker.stdin is not None and self.worker.stdout is not None
        with self.folder.with_suffix(".sql").open("a") as transcript:
            transcript.writelines(f"{sql};\n" for sql in statements)
        cpu_before = process.cpu_seconds(self.worker.pid)
        print(json.dumps(statements), file=self.worker.stdin, flush=True)
        if not (line := self.worker.stdout.readline()):
            raise BenchmarkError(f"{self.engine} exited with {self.worker.wait()}")
        cpu_seconds = process.cpu_seconds(self.worker.pid) - cpu_before
        if "error" in (reply := json.loads(line)):
            raise BenchmarkError(f"{self.engine}: {reply['error']}")
        usage = Usage(cpu_seconds, reply["wall_seconds"], process.peak_rss_bytes(self.worker.pid))
        return Answer(list(map(tuple, reply["rows"])), usage)

    def rows(self, sql: str) -> Rows:
        return self.ask(sql).rows

    def verify_raw(self, tables: Sequence[RawTable]) -> None:
        for table in tables:
            table.verify(self.engine, self.rows(f"SELECT count(*) FROM {table.name}")[0][0])


@contextmanager
def opened(engine: str, folder: Path, connections: int = 1) -> Iterator[Session]:
    python = PEERS_DIR / "bin" / "python"
    if not python.exists():
        raise BenchmarkError(f"no peers in {PEERS_DIR}; tools/setup_bench_peers.sh installs them")
    folder.mkdir(parents=True, exist_ok=True)
    command = [str(python), "-I", str(BENCH_DIR / "peers" / "worker.py"), engine, str(folder), str(connections)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=folder) as worker:
        session = Session(engine, worker, folder)
        session.ask("SELECT 1")  # Start-up ends here.
        yield session


def literal(text: str | Path) -> str:
    return "'{}'".format(str(text).replace("'", "''"))
