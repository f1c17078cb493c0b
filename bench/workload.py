"""The workloads: the Cloud Run example's day, a day of other shapes, and a day of events like Bluesky's."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bench import inputs, process, schema, totals
from bench.lake import Lake
from bench.paths import BENCH_DIR, EXAMPLE_DIR
from bench.schema import Stream
from bench.usage import MB


@dataclass(frozen=True)
class RawTable:
    """One stream's lines, for a scenario that does not refine them."""

    folder: Path
    files_glob: str

    @property
    def name(self) -> str:
        return f"raw_logs.{self.folder.name}"

    @property
    def glob(self) -> Path:
        return self.folder / self.files_glob

    @cached_property
    def files(self) -> list[Path]:
        return sorted(self.folder.glob(self.files_glob))

    @cached_property
    def lines(self) -> int:
        return sum(file.read_bytes().count(b"\n") for file in self.files)

    def verify(self, system: str, rows: int) -> None:
        if rows != self.lines:
            raise process.BenchmarkError(f"{system}: {self.name} has {rows} rows for {self.lines} lines")


@dataclass(frozen=True)
class RawWorkload:
    name: str
    generator: Path
    files_glob: str  # Below a stream's folder.

    def generated(self, scale: float) -> Path:
        def generate(folder: Path) -> None:
            process.run(sys.executable, self.generator, folder, "--scale", str(scale))

        return inputs.cached(self.name, scale, [self.generator], generate)

    def raw_table(self, stream: str, scale: float) -> RawTable:
        return RawTable(self.generated(scale) / stream, self.files_glob)


@dataclass(frozen=True)
class Workload(RawWorkload):
    """With a script that refines its streams to silver."""

    script: Path

    @property
    def streams(self) -> list[Stream]:
        return schema.read_streams(self.script)

    def files(self, folder: Path, stream: Stream) -> list[Path]:
        return sorted((folder / stream.name).glob(self.files_glob))


CLOUDRUN = Workload("cloudrun", EXAMPLE_DIR / "cloudrun_logs.py", "*/*/*/*.json", EXAMPLE_DIR / "silver.sql")
SHAPES = Workload("shapes", BENCH_DIR / "shapes" / "generate.py", "*.log", BENCH_DIR / "shapes" / "silver.sql")
BLUESKY = RawWorkload("bluesky", BENCH_DIR / "bluesky" / "generate.py", "*.json")


@dataclass(frozen=True)
class Logs:
    """A workload's files, which nothing may change, and the totals that its silver must have."""

    workload: Workload
    scale: float
    folder: Path
    expected: dict[str, totals.Totals]  # By stream.

    def files(self, stream: Stream) -> list[Path]:
        return self.workload.files(self.folder, stream)

    def batches(self, stream: Stream, *, per_file: bool) -> list[Path]:
        """What each insert of a peer reads: one file, or a glob of them all."""
        return self.files(stream) if per_file else [self.folder / stream.name / self.workload.files_glob]

    def verify(self, system: str, stream: Stream, row: Sequence[Any]) -> None:
        names = ["rows", *(column.name for column in stream.columns)]
        for name, found, wanted in zip(names, row, self.expected[stream.name], strict=True):
            if int(found) != wanted:
                raise process.BenchmarkError(f"{system}: {name} of {stream.silver} add up to {found}, not {wanted}")

    def __str__(self) -> str:
        sizes = [file.stat().st_size for stream in self.workload.streams for file in self.files(stream)]
        lines = sum(rows for rows, *_ in self.expected.values())
        size = f"{lines:,} lines, {len(sizes)} files, {sum(sizes) / MB:,.0f} MB"
        return f"{self.workload.name} at scale {self.scale:g} ({size})"


def logs(workload: Workload, scale: float) -> Logs:
    def add_up(out: Path) -> None:
        sums = {stream.name: totals.of_files(stream, workload.files(folder, stream)) for stream in workload.streams}
        (out / "totals").write_text(json.dumps(sums))

    folder = workload.generated(scale)
    sources = [workload.generator, workload.script, Path(totals.__file__)]
    expected = inputs.cached(f"{workload.name}-totals", scale, sources, add_up) / "totals"
    return Logs(workload, scale, folder, json.loads(expected.read_bytes()))


def create_silver_lake(folder: Path, workload: Workload = CLOUDRUN) -> Lake:
    lake = Lake(folder)
    lake.ingot("sql", "-f", workload.script)
    return lake
