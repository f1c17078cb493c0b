"""One id in bronze, beside DuckDB; whole lines, beside the plain layout; and bronze's size, beside zstd."""

import json
import random
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import duckdb

from bench import process, report, warm, workload
from bench.lake import Lake
from bench.peers import ingot
from bench.process import BenchmarkError
from bench.usage import MB
from bench.workload import RawTable

SCALE = 10
STREAM = "stdout"  # The largest.
WARM_UP_IDS, MEASURED_IDS = 3, 21
SPEED_UP_MIN = 40
SIZE_RATIO_MAX = 0.8
WHOLE_LINES_RATIO_MAX = 1.25
NEWEST_LINES = 100
SUBSTRING, SUBSTRING_SCANS = "orders in 42", 5
DEFAULT, PLAIN = "default layout", "plain layout"

BY_PATH = "entry->>'insertId' = '{}'"
BY_TOKEN = "has_token(entry, '{}')"
INGOT_CONDITIONS = (BY_TOKEN, BY_PATH)
DUCKDB_CONDITIONS = ("contains(entry, '{}')", "entry LIKE '%{}%'", BY_PATH)


@dataclass(frozen=True)
class Needle:
    id: str
    source: Path
    line: int
    entry: str


def choose_needles(stream: Path) -> list[Needle]:
    """Each from another hour, so that no search repeats the reads of the one before."""
    rng = random.Random(1)
    needles = []
    for source in rng.sample(sorted(stream.rglob("*.json")), WARM_UP_IDS + MEASURED_IDS):
        entries = source.read_text(encoding="utf-8").splitlines()
        index = rng.randrange(len(entries))
        needles.append(Needle(json.loads(entries[index])["insertId"], source, index + 1, entries[index]))
    return needles


def land_in_both_layouts(tables: Sequence[RawTable], copied: RawTable, folder: Path) -> dict[str, Lake]:
    """The default lake has all the `tables`, and the plain one only `copied`."""
    lakes = {DEFAULT: Lake(folder / "default"), PLAIN: Lake(folder / "plain")}
    folder.mkdir()
    ingot.load_raw(tables, lakes[DEFAULT].folder)
    ingot.load_raw([copied], lakes[PLAIN].folder, layout="plain")
    return lakes


@contextmanager
def duckdb_querying(files: Sequence[Path]) -> Iterator[warm.Query]:
    """DuckDB in this process, on all cores and with its caches on, where the files have the table's name."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute("SET parquet_metadata_cache = true; CREATE SCHEMA raw_logs")
        connection.read_parquet(list(map(str, files))).create_view("files")
        connection.execute(f"CREATE VIEW raw_logs.{STREAM} AS FROM files")
        yield lambda sql: connection.execute(sql).fetchall()


def search_seconds(query: warm.Query, condition: str, needle: Needle) -> float:
    select = f"SELECT source, line, entry FROM raw_logs.{STREAM} WHERE {condition.format(needle.id)}"
    return warm.seconds(query, select, [(str(needle.source), needle.line, needle.entry)])


def median_seconds(query: warm.Query, condition: str, needles: Sequence[Needle]) -> float:
    return median([search_seconds(query, condition, needle) for needle in needles][WARM_UP_IDS:])


def compare_speed(lakes: Mapping[str, Lake], needles: Sequence[Needle]) -> bool:
    with warm.querying(lakes[DEFAULT]) as query:
        ours = {condition: median_seconds(query, condition, needles) for condition in INGOT_CONDITIONS}
    files = lakes[PLAIN].segment_files(f"raw_logs.{STREAM}")
    with duckdb_querying(files) as query:
        theirs = {condition: median_seconds(query, condition, needles) for condition in DUCKDB_CONDITIONS}

    best = min(theirs.values())
    rows = lakes[DEFAULT].row_count(f"raw_logs.{STREAM}")
    print(f"One id among {rows:,} lines, medians of {MEASURED_IDS} ids. DuckDB reads the files of a plain-layout copy")
    report.print_table(
        ["search", "ms", "DuckDB's best / this"],
        [
            [f"{engine}, `{condition.format('ID')}`", f"{seconds * 1000:.1f}", f"{best / seconds:.1f}"]
            for engine, figures in (("Ingot", ours), ("DuckDB", theirs))
            for condition, seconds in figures.items()
        ],
    )
    print("Every search gave exactly the line that has its id.")
    speed_up = best / max(ours.values())
    met = speed_up >= SPEED_UP_MIN
    measured = f"Ingot's slower search was {speed_up:.1f} times as fast as DuckDB's best"
    report.print_verdict(measured, f"at least {SPEED_UP_MIN}", met)
    return met


def milliseconds_in_turn[T](
    layouts: Mapping[str, T], steps: Sequence[Callable[[T], float]], warm_ups: int = WARM_UP_IDS
) -> dict[str, float]:
    """Each layout's median. They take each step in turn, so that a slow spell of the machine falls on both."""
    rounds = [{name: step(layout) for name, layout in layouts.items()} for step in steps]
    return {name: median(seconds[name] for seconds in rounds[warm_ups:]) * 1000 for name in layouts}


def restore_seconds(lake: Lake, source: Path) -> float:
    restore = lake.ingot("restore", f"raw_logs.{STREAM}", source)
    if restore.stdout.encode() != source.read_bytes():
        raise BenchmarkError(f"{lake.folder} restored something other than {source}")
    return restore.wall_seconds


def compare_whole_lines(table: RawTable, lakes: Mapping[str, Lake], needles: Sequence[Needle]) -> bool:
    order = "ingest_ms DESC NULLS FIRST, tid DESC, origin_row DESC"  # That of `ingot tail`.
    last_lines = table.files[-1].read_text(encoding="utf-8").splitlines()[-NEWEST_LINES:]
    newest = partial(
        warm.seconds,
        sql=f"SELECT entry FROM {table.name} ORDER BY {order} LIMIT {NEWEST_LINES}",
        expected=[(line,) for line in reversed(last_lines)],
    )
    scan = partial(
        warm.seconds,
        sql=f"SELECT count(*) FROM {table.name} WHERE contains(entry, '{SUBSTRING}')",
        expected=[(sum(file.read_bytes().count(SUBSTRING.encode()) for file in table.files),)],
    )
    searches = [partial(search_seconds, condition=BY_TOKEN, needle=needle) for needle in needles]
    with ExitStack() as stack:
        servers = {name: stack.enter_context(warm.querying(lake)) for name, lake in lakes.items()}
        # The scan comes last, since it would leave every line in the server's cache.
        judged = {
            "one id, by `has_token`": milliseconds_in_turn(servers, searches),
            f"the newest {NEWEST_LINES}": milliseconds_in_turn(servers, [newest] * len(needles)),
        }
        scans = milliseconds_in_turn(servers, [scan] * (1 + SUBSTRING_SCANS), warm_ups=1)
    restores = [partial(restore_seconds, source=needle.source) for needle in needles]
    judged["`ingot restore` of one file"] = milliseconds_in_turn(lakes, restores)

    report.print_by_system("whole lines, ms", judged | {"a substring, by `contains`": scans}, 1)
    print("Every answer, and every restored file, was what the files hold. The substring has no target.")
    verdicts = [
        report.judge_at_most(f"Default / plain, {work}", row[DEFAULT] / row[PLAIN], WHOLE_LINES_RATIO_MAX)
        for work, row in judged.items()
    ]
    return all(verdicts)


def compare_size(logs: Path, lake: Lake, scratch: Path) -> bool:
    files, compressed = sorted(logs.rglob("*.json")), scratch / "logs.zst"
    # With one output for many files, zstd still compresses each by itself.
    process.run(Path(sys.prefix, "bin", "zstd"), "-3", "--quiet", "--force", "-o", compressed, *files)
    baseline = compressed.stat().st_size
    segments = lake.integer("SELECT sum(bytes) FROM system.segments WHERE table_name LIKE 'raw_logs.%'")
    indexes = lake.integer("SELECT sum(index_bytes) FROM system.segments WHERE table_name LIKE 'raw_logs.%'")
    sizes = {
        "the files": sum(file.stat().st_size for file in files),
        "the files under `zstd -3`": baseline,
        "bronze segments": segments,
        "their indexes": indexes,
        "bronze in all": segments + indexes,
    }
    report.print_table(
        ["all four streams", "MB", "/ zstd"],
        [[label, f"{size / MB:.1f}", f"{size / baseline:.2f}"] for label, size in sizes.items()],
    )
    ratio = (segments + indexes) / baseline
    met = ratio <= SIZE_RATIO_MAX
    report.print_verdict(f"Bronze with its index took {ratio:.3f} of zstd's bytes", f"at most {SIZE_RATIO_MAX}", met)
    return met


def compare_text_size(scratch: Path) -> bool:
    prose = workload.SHAPES.raw_table("prose", SCALE)
    lakes = land_in_both_layouts([prose], prose, scratch / "prose")
    sizes = {name: lake.stored_bytes() / MB for name, lake in lakes.items()}
    report.print_by_system("stored with its index, MB", {"the plain text of `shapes`": sizes}, 2)
    # Rounded, since run ids and times make two lakes of the same lines differ by some bytes.
    return report.judge_at_most("Plain text's bytes, default / plain", round(sizes[DEFAULT] / sizes[PLAIN], 3), 1)


def run(scratch: Path) -> bool:
    print(f"The example's day at scale {SCALE}, landed and maintained", flush=True)
    tables = {stream.name: workload.CLOUDRUN.raw_table(stream.name, SCALE) for stream in workload.CLOUDRUN.streams}
    lakes = land_in_both_layouts(list(tables.values()), tables[STREAM], scratch / "cloudrun")
    needles = choose_needles(tables[STREAM].folder)
    return all(
        [
            compare_speed(lakes, needles),
            compare_whole_lines(tables[STREAM], lakes, needles),
            compare_size(workload.CLOUDRUN.generated(SCALE), lakes[DEFAULT], scratch),
            compare_text_size(scratch),
        ]
    )
