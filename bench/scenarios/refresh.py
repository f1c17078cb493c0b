"""Four materialized views take 1,000 rows into 10 million and into 1 million, beside DuckDB computing them afresh."""

import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import duckdb

from bench import events, folders, report
from bench.events import Events
from bench.lake import Lake
from bench.options import Options
from bench.process import BenchmarkError, Finished
from bench.usage import MB

SCALE, ROWS_PER_SCALE = 10, 1_000_000
SIZE_RATIO = 10
LOAD_COMMITS = 10
NEW_ROWS = 1_000
WARM_UP_REFRESHES, REFRESHES = 1, 9
# DuckDB's fastest run counts. A query is not repeated once its runs have taken that long.
DUCKDB_RUNS_MAX, DUCKDB_SECONDS = 7, 4
DUCKDB_RATIO_MAX, GROWTH_MAX, PEAK_MB_LIMIT = 1 / 20, 2, 500


@dataclass(frozen=True)
class View:
    select: str  # With a field for each column of an event that it reads.
    columns: str  # All of its own, in types that both systems hash alike.

    def checksum(self) -> str:
        return f"SELECT count(*) AS n, CAST(sum(hash({self.columns}) >> 32) AS BIGINT) AS checksum FROM result"


VIEWS: Mapping[str, View] = {
    "sum": View(
        "SELECT {account} AS account, sum({quantity}) AS quantity FROM events GROUP BY 1",
        "account, CAST(quantity AS BIGINT)",
    ),
    "deduplication": View(
        """SELECT DISTINCT ON (id) {id} AS id, {account} AS account, {user_id} AS user_id, {sku} AS sku,
                  {quantity} AS quantity, {happened} AS happened FROM events""",
        ", ".join(events.COLUMNS),
    ),
    "distinct count": View(
        """SELECT {account} AS account, CAST({happened} AS DATE) AS day, count(DISTINCT {user_id}) AS users
             FROM events GROUP BY 1, 2""",
        "account, day, users",
    ),
    "join": View(
        """SELECT {account} AS account, prices.sku AS sku, sum({quantity} * price) AS amount
             FROM events JOIN prices ON {sku} = prices.sku GROUP BY 1, 2""",
        "account, sku, CAST(amount AS BIGINT)",
    ),
}

type Batches = Sequence[range]


@dataclass(frozen=True)
class Dataset:
    """A merged lake with the old events, and DuckDB with both the old and the new."""

    lake: Lake
    duck: Any
    add_new: Callable[[Lake], Finished]  # To a copy of `lake`: one process, with a commit and a refresh for each batch.


def load_lines(source: Events, old: Batches, new: Batches, duck: Any, folder: Path) -> Dataset:
    duck.execute("CREATE TABLE events (entry VARCHAR)")
    for name, batches in (("old", old), ("new", new)):
        (folder / name).mkdir(parents=True)
        for batch in batches:
            duck.execute(f"INSERT INTO events {source.lines(batch)}")
            lines = f"SELECT entry FROM events WHERE rowid >= {batch.start}"
            duck.execute(f"COPY ({lines}) TO ? (HEADER false, QUOTE '')", [str(folder / name / f"{batch.start:012}")])
    lake = Lake(folder / "lake")
    lake.ingot("land", "events", folder / "old")
    folders.remove(folder / "old")
    return Dataset(lake, duck, lambda copy: copy.ingot("land", "events", folder / "new", "--tasks", "each"))


def load_typed(source: Events, old: Batches, new: Batches, duck: Any, folder: Path) -> Dataset:
    def inserts(batches: Batches) -> str:
        return ";".join(f"INSERT INTO events {source.typed(batch)}" for batch in batches)

    create = f"CREATE TABLE events ({', '.join(f'{name} {kind}' for name, kind in events.COLUMNS.items())})"
    duck.execute(f"{create}; {inserts([*old, *new])}")
    lake = Lake(folder / "lake")
    lake.ingot("sql", f"{create}; {inserts(old)}")
    return Dataset(lake, duck, lambda copy: copy.ingot("sql", "--tasks", "each", inserts(new)))


@dataclass(frozen=True)
class Input:
    load: Callable[[Events, Batches, Batches, Any, Path], Dataset]
    columns: Mapping[str, str]  # How a query reads each.


INPUTS: Mapping[str, Input] = {
    "JSON lines": Input(load_lines, {name: events.extracted(name) for name in events.COLUMNS}),
    "typed rows": Input(load_typed, {name: f"events.{name}" for name in events.COLUMNS}),
}


def prepare(kind: Input, rows: int, refreshes: int, duck: Any, folder: Path) -> Dataset:
    source = Events(rows, refreshes * NEW_ROWS)
    old = [range(rows * n // LOAD_COMMITS, rows * (n + 1) // LOAD_COMMITS) for n in range(LOAD_COMMITS)]
    new = [range(rows + n * NEW_ROWS, rows + (n + 1) * NEW_ROWS) for n in range(refreshes)]
    folder.mkdir()
    dataset = kind.load(source, old, new, duck, folder)
    dataset.lake.ingot("sql", events.CREATE_PRICES)
    dataset.lake.ingot("maintain", "--grace", "0s")
    duck.execute(f"{events.CREATE_PRICES}; SET preserve_insertion_order = false")
    return dataset


def copy_with_view(lake: Lake, name: str, select: str) -> Lake:
    copy = Lake(shutil.copytree(lake.folder, lake.folder.with_name(name.replace(" ", "-"))))
    copy.ingot("sql", f"CREATE MATERIALIZED VIEW result AS {select}")
    copy.ingot("maintain", "--grace", "0s")
    return copy


@dataclass(frozen=True)
class Refreshes:
    seconds: float
    pause_seconds: float  # From the end of one write to the start of the next: the refresh, and all that surrounds it.
    peak_rss_bytes: int
    strategies: set[str]


def refresh(dataset: Dataset, lake: Lake, refreshes: int) -> Refreshes:
    filled = lake.integer("SELECT max(commit_version) FROM system.service_tracker")
    os.sync()  # Or the commits' syncs would wait for what the set-up left unwritten.
    finished = dataset.add_new(lake)
    runs = lake.rows(
        f"""SELECT service = 'result' AS is_refresh, epoch(started) AS started, epoch(finished) AS finished,
                   instance->>'strategy' AS strategy
              FROM system.service_tracker WHERE commit_version > {filled} AND status = 'succeeded' ORDER BY 2, 3"""
    )
    if [is_refresh for is_refresh, *_ in runs] != [False, True] * refreshes:
        raise BenchmarkError(f"{refreshes} writes were not each followed by one refresh: {runs}")
    writes, measured = runs[0::2][WARM_UP_REFRESHES:], runs[1::2][WARM_UP_REFRESHES:]
    return Refreshes(
        median(end - start for _, start, end, _ in measured),
        median(start - end for (_, _, end, _), (_, start, _, _) in pairwise(writes)),
        finished.peak_rss_bytes,
        {strategy for *_, strategy in measured},
    )


def compute_afresh(duck: Any, select: str, runs_max: int) -> float:
    """Leaves the rows in the table `result`, and returns the seconds of the fastest run."""
    seconds: list[float] = []
    while len(seconds) < runs_max and sum(seconds) < DUCKDB_SECONDS:
        duck.execute("DROP TABLE IF EXISTS result")
        started = time.perf_counter()
        duck.execute(f"CREATE TEMP TABLE result AS {select}")
        seconds.append(time.perf_counter() - started)
    return min(seconds)


@dataclass(frozen=True)
class Figures:
    small: Refreshes
    large: Refreshes
    duckdb_seconds: float | None

    @property
    def growth(self) -> float:
        return self.large.seconds / self.small.seconds

    @property
    def peak_mb(self) -> float:
        return max(self.small.peak_rss_bytes, self.large.peak_rss_bytes) / MB

    def cells(self) -> list[str]:
        theirs = self.duckdb_seconds
        return [
            ", ".join(sorted(self.large.strategies)),
            *(f"{s * 1000:,.0f}" for s in (self.small.seconds, self.large.seconds, self.large.pause_seconds)),
            f"{self.growth:.2f}",
            *([f"{theirs * 1000:,.0f}", f"{self.large.seconds / theirs:.3f}"] if theirs else ["", ""]),
            f"{self.peak_mb:.0f}",
        ]

    def judge(self, label: str) -> bool:
        verdicts = []
        if self.duckdb_seconds:
            ratio = self.large.seconds / self.duckdb_seconds
            verdicts.append(report.judge_at_most(f"{label}, Ingot / DuckDB", ratio, DUCKDB_RATIO_MAX))
        verdicts.append(report.judge_at_most(f"{label}, large / small", self.growth, GROWTH_MAX))
        peak = f"{label}, peak RSS: {self.peak_mb:.0f} MB"
        verdicts.append(report.judge(peak, f"under {PEAK_MB_LIMIT}", self.peak_mb < PEAK_MB_LIMIT))
        return all(verdicts)


def measure(name: str, kind: Input, datasets: Sequence[Dataset], refreshes: int, *, only_ingot: bool) -> Figures:
    """One view, alone in a copy of the small lake and of the large."""
    view = VIEWS[name]
    select = view.select.format_map(kind.columns)
    lakes = [copy_with_view(dataset.lake, name, select) for dataset in datasets]
    small, large = (refresh(dataset, lake, refreshes) for dataset, lake in zip(datasets, lakes, strict=True))
    if only_ingot:
        return Figures(small, large, None)
    compute_afresh(datasets[0].duck, select, 1)
    duckdb_seconds = compute_afresh(datasets[1].duck, select, DUCKDB_RUNS_MAX)
    for dataset, lake in zip(datasets, lakes, strict=True):
        ours, theirs = lake.row(view.checksum()), dataset.duck.execute(view.checksum()).fetchone()
        if ours != theirs:
            raise BenchmarkError(f"the rows and checksum of {lake.folder} are {ours}, and DuckDB's are {theirs}")
    return Figures(small, large, duckdb_seconds)


def compare(scratch: Path, options: Options) -> bool:
    large = round(options.scale(SCALE) * ROWS_PER_SCALE)
    sizes = (large // SIZE_RATIO, large)
    measured = max(options.rounds(REFRESHES, quick=REFRESHES), 2)  # A pause is between two.
    refreshes = WARM_UP_REFRESHES + measured
    print(f"{NEW_ROWS:,} new rows into {sizes[0]:,} (small) and {sizes[1]:,} (large). Medians of {measured} refreshes")
    header = ["strategy", "small, ms", "large, ms", "between writes, ms", "large / small", "DuckDB, ms", "/ DuckDB"]
    verdicts = []
    for label, kind in INPUTS.items():
        with ExitStack() as stack:
            datasets = []
            for rows in sizes:
                duck = stack.enter_context(duckdb.connect(config={"autoinstall_known_extensions": False}))
                datasets.append(prepare(kind, rows, refreshes, duck, scratch / f"{label.replace(' ', '-')}-{rows}"))
            figures = {name: measure(name, kind, datasets, refreshes, only_ingot=options.only_ingot) for name in VIEWS}
        report.print_table([label, *header, "peak RSS, MB"], [[name, *each.cells()] for name, each in figures.items()])
        verdicts += [each.judge(f"{label}, {name}") for name, each in figures.items()]
    if not options.only_ingot:
        print("Every view had DuckDB's row count and checksum, at both sizes.")
    return all(verdicts)
