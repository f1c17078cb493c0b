"""Ingot, through its command line, with default settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench import totals, usage, workload
from bench.lake import Lake
from bench.peers import Loaded
from bench.schema import Stream
from bench.usage import Usage
from bench.workload import Logs, RawTable

STARTUP_SAMPLES = 5


@dataclass(frozen=True)
class Store:
    """A lake with a workload's tables. Each step's usage is less that of `ingot sql 'select 1'`."""

    lake: Lake
    startup: Usage

    def step(self, *arguments: str | Path) -> Usage:
        used = self.lake.ingot(*arguments).usage
        cpu_seconds = used.cpu_seconds - self.startup.cpu_seconds
        return Usage(cpu_seconds, used.wall_seconds - self.startup.wall_seconds, used.peak_rss_bytes)

    def land(self, logs: Logs, stream: Stream, tasks: str) -> Usage:
        return self.step("land", stream.bronze, logs.folder / stream.name, "--tasks", tasks)

    def refine(self, stream: Stream) -> Usage:
        return self.step("sql", f"EXECUTE {stream.task}")

    def maintain(self) -> Usage:
        return self.step("maintain", "--grace", "0s")

    def verify(self, logs: Logs) -> None:
        for stream in logs.workload.streams:
            logs.verify("ingot", stream, self.lake.row(totals.select(stream, stream.silver)))

    def each_stream(self, logs: Logs, work: Callable[[Stream], Usage]) -> Loaded:
        bytes_before = self.lake.stored_bytes()
        streams = {stream.name: work(stream) for stream in logs.workload.streams}
        self.verify(logs)
        return Loaded(streams, self.lake.stored_bytes() - bytes_before)


def store_in(lake: Lake) -> Store:
    return Store(lake, usage.medians(lake.ingot("sql", "select 1").usage for _ in range(STARTUP_SAMPLES)))


def create(logs: Logs, folder: Path) -> Store:
    return store_in(workload.create_silver_lake(folder, logs.workload))


def load(logs: Logs, folder: Path, *, per_file: bool) -> Loaded:
    store = create(logs, folder)
    return store.each_stream(logs, lambda stream: store.land(logs, stream, "each" if per_file else "end"))


def load_and_maintain(logs: Logs, folder: Path) -> Usage:
    store = create(logs, folder)
    steps = [*(store.land(logs, stream, "end") for stream in logs.workload.streams), store.maintain()]
    store.verify(logs)
    return replace(usage.total(steps), stored_bytes=store.lake.stored_bytes())


def load_raw(tables: Sequence[RawTable], folder: Path, *, layout: str | None = None) -> Usage:
    """Bronze alone, landed and maintained."""
    lake, settings = Lake(folder), f" WITH (layout = '{layout}')" if layout else ""
    for table in tables:
        lake.ingot("sql", f"CREATE BRONZE TABLE {table.name}{settings}")
    store = store_in(lake)
    steps = [*(store.step("land", table.name, table.folder) for table in tables), store.maintain()]
    for table in tables:
        table.verify("ingot", lake.row_count(table.name))
    return replace(usage.total(steps), stored_bytes=lake.stored_bytes())


def refine_landed(logs: Logs, folder: Path) -> Usage:
    """Only the tasks are measured, in other processes than the landing's."""
    store = create(logs, folder)
    for stream in logs.workload.streams:
        store.land(logs, stream, "none")
    return store.each_stream(logs, store.refine).total
