"""Put the same questions to the systems, compare their answers, and time them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from statistics import geometric_mean
from string import Template
from typing import Any

from bench import named_sql, report, turns, usage
from bench.options import SUBJECT
from bench.process import BenchmarkError
from bench.usage import Usage
from bench.warm import Ask, Rows

WARM_UP_ROUNDS = 1
MEAN = "geometric mean"
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*(Z|\+00:00)?")

type Medians = dict[str, dict[str, Usage]]  # By query, then by system.


def read_queries(topic: str, system: str) -> dict[str, str]:
    """A system is asked in Ingot's words unless its own file has a query of that name."""
    return named_sql.read(topic, SUBJECT) | named_sql.read(topic, system.replace(" ", "_"))


def comparable(value: Any) -> Any:
    if isinstance(value, str) and TIMESTAMP.fullmatch(value):
        return datetime.fromisoformat(value).replace(tzinfo=None).isoformat()
    return "" if value is None else value  # ClickHouse advises against NULL, and gives empty text for an absent key.


def same_rows(ours: Rows, theirs: Rows) -> bool:
    """In any order, since rows may tie, and with fractions equal but for rounding."""
    left, right = (sorted(tuple(map(comparable, row)) for row in rows) for rows in (ours, theirs))
    return len(left) == len(right) and all(
        a == b or (isinstance(a, float) and isinstance(b, float | int) and math.isclose(a, b))
        for one, other in zip(left, right, strict=True)
        for a, b in zip(one, other, strict=True)
    )


def measure(
    topic: str, names: Sequence[str], systems: Mapping[str, Ask], rounds: Sequence[Mapping[str, str]]
) -> Medians:
    """Each of `rounds` has the values of the queries' `$placeholders`. The first ones only warm the systems."""
    texts = {system: read_queries(topic, system) for system in systems}
    used: dict[str, dict[str, list[Usage]]] = {name: {system: [] for system in systems} for name in names}
    for values in rounds:
        for name, by_system in used.items():
            answers: dict[str, Rows] = {}
            for system in list(by_system):
                with turns.attempting(system, f"'{name}'", on_failure=partial(by_system.pop, system)):
                    answer = systems[system](Template(texts[system][name]).safe_substitute(values))
                    ours = answers.setdefault(SUBJECT, answer.rows)
                    if not ours or not same_rows(ours, answer.rows):
                        raise BenchmarkError(
                            f"{system} answered '{name}' with {answer.rows!r:.300}, and Ingot with {ours!r:.300}"
                        )
                    by_system[system].append(answer.usage)
    return {
        name: {system: usage.medians(each[WARM_UP_ROUNDS:]) for system, each in by_system.items()}
        for name, by_system in used.items()
    }


def milliseconds(medians: Medians, field: str) -> dict[str, dict[str, float]]:
    """With a last row of geometric means, for the systems that answered everything."""
    rows = {name: {s: getattr(used, field) * 1000 for s, used in row.items()} for name, row in medians.items()}
    return rows | {MEAN: {s: geometric_mean(row[s] for row in rows.values()) for s in complete(medians)}}


def complete(medians: Medians) -> list[str]:
    return [system for system in next(iter(medians.values())) if all(system in row for row in medians.values())]


def print_medians(medians: Medians, stored_bytes: Mapping[str, float]) -> dict[str, dict[str, float]]:
    """Returns the table of wall times."""
    wall = milliseconds(medians, "wall_seconds")
    report.print_by_system("wall, ms", wall, 1)
    report.print_by_system("CPU, ms", milliseconds(medians, "cpu_seconds"), 1)
    sums = {system: usage.total(row[system] for row in medians.values()) for system in complete(medians)}
    report.print_usages(
        "each query once", {name: replace(used, stored_bytes=stored_bytes[name]) for name, used in sums.items()}
    )
    if len(stored_bytes) > 1:
        print("Every answer that is timed was equal to Ingot's. Ingot's times include a kept-alive HTTP connection.")
        print("The peers are called in-process, in a warm session. No system caches results.")
    return wall
