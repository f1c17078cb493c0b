"""What 10,000 small commits cost: the last beside the hundredth, and queries beside a table loaded at once."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

from bench import report, warm
from bench.lake import Lake
from bench.process import BenchmarkError

COMMITS, EARLY_COMMIT = 10_000, 100
COMMIT_ROWS = 10
COMMITS_TIMED = 100  # Those that lead up to the last, and those around the early one.
ROWS = COMMITS * COMMIT_ROWS
ACCOUNTS = 7
QUERY_ROUNDS, UNMERGED_QUERY_ROUNDS = 51, 5
RATIO_MAX = 2

# Row n is n seconds into 2026.
QUERIES: dict[str, tuple[str, warm.Rows]] = {
    "totals by account": (
        "SELECT account, sum(n) FROM events GROUP BY account ORDER BY account",
        [(f"acct-{account}", sum(range(account, ROWS, ACCOUNTS))) for account in range(ACCOUNTS)],
    ),
    "one hour": (
        "SELECT sum(n) FROM events WHERE happened >= '2026-01-01 10:00:00' AND happened < '2026-01-01 11:00:00'",
        [(sum(range(10 * 3600, 11 * 3600)),)],
    ),
    "the newest ten": (
        "SELECT n FROM events ORDER BY happened DESC LIMIT 10",
        [(n,) for n in range(ROWS - 1, ROWS - 11, -1)],
    ),
}


def create_lake(folder: Path) -> Lake:
    lake = Lake(folder)
    lake.ingot("sql", "CREATE TABLE events (happened TIMESTAMP, n BIGINT, account VARCHAR, message VARCHAR)")
    return lake


def insert(start: int, stop: int) -> str:
    return f"""INSERT INTO events
               SELECT TIMESTAMP '2026-01-01' + to_seconds(n), n, 'acct-' || (n % {ACCOUNTS}), 'job ' || n || ' done'
                 FROM range({start}, {stop}) AS numbers(n)"""


def commit_seconds(query: warm.Query, index: int) -> float:
    return warm.seconds(query, insert(index * COMMIT_ROWS, (index + 1) * COMMIT_ROWS), [])


def measure_commits(young: Lake, old: Lake) -> tuple[float, float]:
    """The two lakes take turns, so that a slow spell of the machine or its disk falls on both."""
    first_early, first_late = EARLY_COMMIT - COMMITS_TIMED // 2, COMMITS - COMMITS_TIMED
    with warm.querying(young) as in_young, warm.querying(old) as in_old:
        for index in range(first_late):
            commit_seconds(in_old, index)
        for index in range(first_early):
            commit_seconds(in_young, index)
        pairs = [
            (commit_seconds(in_young, first_early + offset), commit_seconds(in_old, first_late + offset))
            for offset in range(COMMITS_TIMED)
        ]
    if (commits := old.row_count("system.commits")) != COMMITS:
        raise BenchmarkError(f"{COMMITS} statements made {commits} commits")
    return median(early for early, _ in pairs), median(late for _, late in pairs)


def measure_queries(servers: Sequence[warm.Query], rounds: int) -> dict[str, list[float]]:
    """Each query's median in each server. They take turns, and a first round warms them."""
    medians = {}
    for label, (sql, expected) in QUERIES.items():
        seconds = [[warm.seconds(query, sql, expected) for query in servers] for _ in range(1 + rounds)]
        medians[label] = [median(of_server) for of_server in zip(*seconds[1:], strict=True)]
    return medians


def compare_commits(young: Lake, old: Lake) -> bool:
    early, late = measure_commits(young, old)
    report.print_table(
        [f"median of {COMMITS_TIMED}", "ms"],
        [[f"commit {EARLY_COMMIT}", f"{early * 1000:.2f}"], [f"commit {COMMITS:,}", f"{late * 1000:.2f}"]],
    )
    met = late / early <= RATIO_MAX
    measured = f"Commit {COMMITS:,} took {late / early:.2f} of the time of commit {EARLY_COMMIT}"
    report.print_verdict(measured, f"at most {RATIO_MAX}", met)
    return met


def compare_queries(old: Lake, at_once: Lake) -> bool:
    with warm.querying(old) as query:
        unmerged = measure_queries([query], UNMERGED_QUERY_ROUNDS)
    maintenance = old.ingot("maintain", "--grace", "0s")
    at_once.ingot("sql", insert(0, ROWS))
    at_once.ingot("maintain", "--grace", "0s")
    with warm.querying(old) as in_old, warm.querying(at_once) as in_at_once:
        medians = measure_queries([in_old, in_at_once], QUERY_ROUNDS)

    ratios = {label: merged / loaded for label, (merged, loaded) in medians.items()}
    report.print_table(
        ["query", "before maintain, ms", "after, ms", "loaded at once, ms", "after / at once"],
        [
            [label, *(f"{x * 1000:.1f}" for x in (*unmerged[label], *medians[label])), f"{ratios[label]:.2f}"]
            for label in QUERIES
        ],
    )
    print(f"Every answer was right. Maintenance took {maintenance.wall_seconds:.1f} s.")
    worst = max(ratios.values())
    met = worst <= RATIO_MAX
    measured = f"After it, a query took at worst {worst:.2f} of its time on the table loaded at once"
    report.print_verdict(measured, f"at most {RATIO_MAX}", met)
    return met


def run(scratch: Path) -> bool:
    print(f"{COMMITS:,} INSERTs of {COMMIT_ROWS} rows through a server, with no upkeep meanwhile", flush=True)
    young, old, at_once = (create_lake(scratch / name) for name in ("young", "old", "at-once"))
    return all([compare_commits(young, old), compare_queries(old, at_once)])
