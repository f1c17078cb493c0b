"""Queries on JSON paths in bronze, first and warm, beside ClickHouse's JSON type."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from bench import quiz, report, stores, workload
from bench.options import SUBJECT, Options
from bench.peers import clickhouse, duck, ingot
from bench.usage import MB, Usage
from bench.workload import RawTable, RawWorkload

SCALE = 10
ROUNDS, QUICK_ROUNDS = 5, 3
WARM_MEAN_RATIO_MAX, WARM_QUERY_RATIO_MAX = 0.8, 2
FIRST_MEAN_RATIO_MAX = 1.5
FIRST_PEAK_RSS_BYTES_MAX = 250 * MB

RIVAL = "clickhouse json"
LOADERS: dict[str, Callable[[Sequence[RawTable], Path], Usage]] = {
    SUBJECT: ingot.load_raw,
    RIVAL: clickhouse.load_raw_json,
    "clickhouse strings": clickhouse.load_raw_strings,
    "duckdb": duck.load_raw,
}
QUERIED_STREAMS: dict[RawWorkload, tuple[str, ...]] = {
    workload.CLOUDRUN: ("stdout", "requests"),
    workload.SHAPES: ("wide", "deep"),
    workload.BLUESKY: ("events",),
}


def load(tables: Sequence[RawTable], folders: Mapping[str, Path]) -> dict[str, Usage]:
    loads = {}
    for system, folder in folders.items():
        loads[system] = LOADERS[system](tables, folder)
        os.sync()  # Or what comes next would wait for what this system left unwritten.
    report.print_usages("loaded and merged, once", loads)
    return loads


def print_first(first: quiz.Medians) -> None:
    report.print_by_system("first query: wall, ms", quiz.milliseconds(first, "wall_seconds"), 1)
    peaks = {name: {system: used.peak_rss_bytes / MB for system, used in row.items()} for name, row in first.items()}
    report.print_by_system("first query: peak RSS, MB", peaks, 0)


def ratios_to_rival(medians: quiz.Medians) -> dict[str, float]:
    return {name: row[SUBJECT] / row[RIVAL] for name, row in quiz.milliseconds(medians, "wall_seconds").items()}


def judge(name: str, warm: quiz.Medians, first: quiz.Medians, options: Options) -> bool:
    verdicts = []
    if not options.only_ingot:
        ratios, first_mean = ratios_to_rival(warm), ratios_to_rival(first)[quiz.MEAN]
        worst = max(warm, key=ratios.__getitem__)
        print(f"Wall time on {name}, Ingot / ClickHouse's JSON type:")
        verdicts += [
            report.judge_at_most("Warm queries, geometric mean", ratios[quiz.MEAN], WARM_MEAN_RATIO_MAX),
            report.judge_at_most(f"The worst warm query, '{worst}'", ratios[worst], WARM_QUERY_RATIO_MAX),
            report.judge_at_most("First queries, geometric mean", first_mean, FIRST_MEAN_RATIO_MAX),
        ]
    peak = max(row[SUBJECT].peak_rss_bytes for row in first.values())
    measured, target = (
        f"Ingot's first queries peaked at {peak / MB:.0f} MB",
        f"under {FIRST_PEAK_RSS_BYTES_MAX // MB} MB",
    )
    return all([*verdicts, report.judge(measured, target, peak < FIRST_PEAK_RSS_BYTES_MAX)])


def compare_on(source: RawWorkload, scratch: Path, options: Options) -> bool:
    scale, rounds = options.scale(SCALE), options.rounds(ROUNDS, quick=QUICK_ROUNDS)
    tables = [source.raw_table(stream, scale) for stream in QUERIED_STREAMS[source]]
    lines, size = sum(t.lines for t in tables), sum(file.stat().st_size for t in tables for file in t.files)
    contents = f"{' and '.join(QUERIED_STREAMS[source])}: {lines:,} lines, {size / MB:,.0f} MB"
    print(f"\n{source.name} at scale {scale:g} ({contents}). Medians of {rounds} rounds", flush=True)
    folders = {system: scratch / f"{source.name}-{system.replace(' ', '-')}" for system in options.chosen(LOADERS)}
    loads = load(tables, folders)

    names = [name for name in quiz.read_queries("paths", SUBJECT) if name.startswith(source.name)]
    values: list[dict[str, str]] = [{}] * (quiz.WARM_UP_ROUNDS + rounds)
    with stores.asking(folders) as systems:
        warm = quiz.measure("paths", names, systems, values)
    print("Warm queries, in one process for each system")
    quiz.print_medians(warm, {system: used.stored_bytes for system, used in loads.items()})

    judged = {system: folder for system, folder in folders.items() if system in (SUBJECT, RIVAL)}
    first = quiz.measure("paths", names, stores.asking_afresh(judged), values)
    print_first(first)
    return judge(source.name, warm, first, options)


def compare(scratch: Path, options: Options) -> bool:
    verdicts = [compare_on(source, scratch, options) for source in QUERIED_STREAMS]
    return all(verdicts)
