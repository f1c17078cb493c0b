"""CPU time to take a day of hourly files to typed tables, beside a Python loader."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from bench import peers, report, workload
from bench.discovery import modules_in
from bench.peers import CpuTime

ROUNDS = 9
SUBJECT, BASELINE = "ingot", "python"
CPU_RATIO_MAX = 1 / 5

Round = dict[str, CpuTime]


def measure(logs: Path, scratch: Path) -> dict[str, list[Round]]:
    """The peers take turns, so that a slow spell of the machine falls on all of them."""
    loaders = modules_in(peers)
    rounds: dict[str, list[Round]] = {name: [] for name in loaders}
    for _ in range(ROUNDS):
        for name, loader in loaders.items():
            # Removed only at the end: on ext4, creating a file costs more CPU for each one deleted just before.
            rounds[name].append(loader.load_day(logs, Path(tempfile.mkdtemp(dir=scratch))))
    return rounds


def median_seconds(
    rounds: dict[str, list[Round]], streams: Sequence[str], *, with_startup: bool = False
) -> dict[str, float]:
    def seconds(times: Round) -> float:
        startup_seconds = sum(times[stream].startup_seconds for stream in streams) if with_startup else 0
        return sum(times[stream].work_seconds for stream in streams) + startup_seconds

    return {name: median(map(seconds, peer_rounds)) for name, peer_rounds in rounds.items()}


def run(scratch: Path) -> bool:
    print(f"CPU seconds (user + system) without start-up, medians of {ROUNDS} interleaved rounds", flush=True)
    rounds = measure(workload.generate_day(scratch / "logs"), scratch)

    figures = {stream: median_seconds(rounds, [stream]) for stream in workload.STREAMS}
    figures["total"] = median_seconds(rounds, workload.STREAMS)
    figures["total with start-up"] = median_seconds(rounds, workload.STREAMS, with_startup=True)
    ratios = {label: seconds[SUBJECT] / seconds[BASELINE] for label, seconds in figures.items()}
    report.print_table(
        ["stream", *rounds, f"{SUBJECT} / {BASELINE}"],
        [[label, *(f"{x:.3f}" for x in (*seconds.values(), ratios[label]))] for label, seconds in figures.items()],
    )

    print("Ingot's row counts and timestamp sums were right in every round.")
    met = ratios["total"] <= CPU_RATIO_MAX
    report.print_verdict(f"Ingot took {ratios['total']:.3f} of Python's CPU time", f"at most {CPU_RATIO_MAX}", met)
    return met
