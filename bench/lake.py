"""A scratch lake, driven through the command line as a user would."""

import hashlib
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench import process
from bench.paths import INGOT

READ_BYTES = 1 << 20


@dataclass(frozen=True)
class Lake:
    folder: Path

    def ingot(self, *arguments: str | Path) -> process.Finished:
        return process.run(INGOT, "--lake", self.folder, *arguments)

    def integer(self, select: str) -> int:
        (row,) = json.loads(self.ingot("sql", "--format", "json", select).stdout)
        (value,) = row.values()
        return int(value or 0)

    def row_count(self, table: str) -> int:
        return self.integer(f"SELECT count(*) FROM {table}")

    def restored_sha256(self, table: str, source: Path) -> str:
        digest = hashlib.sha256()
        command: list[str | Path] = [INGOT, "--lake", self.folder, "restore", table, source]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=process.environment()) as restore:
            assert restore.stdout is not None
            while chunk := restore.stdout.read(READ_BYTES):
                digest.update(chunk)
        if restore.returncode != 0:
            raise process.BenchmarkError(f"restoring {source} exited with {restore.returncode}")
        return digest.hexdigest()
