"""Small pipelines, and ways to look at them, for the tests of SQL, tasks and rejects."""

import json
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from harness import Lake

IN_WINDOW = "ingest_ms > :parent_version AND ingest_ms <= :current_version"
PER_COMMIT = "WITH (per_commit = true)"


def parse_results(text: str) -> Iterator[list[dict[str, Any]]]:
    """The results that a script has written with --format json."""
    decoder = json.JSONDecoder(parse_float=Decimal)
    while text := text.lstrip():
        rows, end = decoder.raw_decode(text)
        yield rows
        text = text[end:]


def answers(lake: Lake, *selects: str) -> list[list[Any]]:
    """The rows of each query, from one process: tuples, or bare values if there is one column."""
    text = lake.run("sql", "--format", "json", input=";\n".join(selects)).text
    results = [[tuple(row.values()) for row in rows] for rows in parse_results(text)]
    assert len(results) == len(selects)
    return [[row[0] if len(row) == 1 else row for row in rows] for rows in results]


def triggered(name: str, on: str, statement: str, options: str = "") -> str:
    """SQL for a task and its trigger, which is named on_`name`."""
    return f"CREATE TASK {name} {options} AS {statement};\nCREATE TRIGGER on_{name} ON {on} EXECUTE {name};\n"


def numbers_pipeline(options: str = "") -> str:
    """SQL for the task `load`, which takes the n of each JSON line in `raw` to `silver`."""
    load = f"INSERT INTO silver SELECT CAST(entry->>'n' AS BIGINT) FROM raw WHERE {IN_WINDOW} AND entry IS JSON OBJECT"
    return "CREATE BRONZE TABLE raw;\nCREATE TABLE silver (n BIGINT);\n" + triggered("load", "raw", load, options)


def copier(name: str, source: str, target: str, value: str = "n") -> str:
    """SQL for a table of numbers, and a task that fills it from the new rows of another."""
    insert = f"INSERT INTO {target} SELECT {value} FROM {source} WHERE {IN_WINDOW}"
    return f"CREATE TABLE {target} (n BIGINT);\n" + triggered(name, source, insert)


def numbers_file(lake: Lake, name: str, *numbers: int | str) -> Path:
    return lake.write(name, "".join(json.dumps({"n": n}) + "\n" for n in numbers))


def numbers_in(lake: Lake, *tables: str) -> list[list[int]]:
    return answers(lake, *(f"SELECT n FROM {table} ORDER BY n" for table in tables))


def status_of(lake: Lake, name: str, *fields: str) -> tuple[Any, ...]:
    """A materialized view is there as a table and then as a task, which counts."""
    row = {row["name"]: row for row in lake.run("status", "--format", "json").json()}[name]
    return tuple(row[field] for field in fields)
