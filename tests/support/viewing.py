"""Materialized views over lines of usage, and ways to look at them."""

from pathlib import Path
from typing import Any

from harness import Argument, Lake

SYSTEM_COLUMNS = ("ingest_ms", "tid", "origin_row", "last_tid")
QTY = "CAST(entry->>'qty' AS BIGINT)"
USAGE = f"SELECT entry->>'account' AS account, {QTY} AS qty FROM raw"
TOTALS = "SELECT account, sum(qty) AS qty FROM usage GROUP BY account"


def view(name: str, query: str, options: str = "") -> str:
    return f"CREATE MATERIALIZED VIEW {name} {options} AS {query};\n"


def replaced(name: str, query: str) -> str:
    return f"CREATE OR REPLACE MATERIALIZED VIEW {name} AS {query};\n"


CHAIN = "CREATE BRONZE TABLE raw;\n" + view("usage", USAGE) + view("totals", TOTALS)


def use(lake: Lake, *uses: tuple[str, Any], flags: tuple[Argument, ...] = ()) -> Path:
    """Lands a line for each account and quantity."""
    return lake.land_lines("raw", [{"account": account, "qty": qty} for account, qty in uses], *flags)


def rows_of(lake: Lake, table: str) -> list[tuple[Any, ...]]:
    """In order, and without the system columns."""
    rows = lake.query(f"FROM {table} ORDER BY ALL")
    return [tuple(value for name, value in row.items() if name not in SYSTEM_COLUMNS) for row in rows]


def strategies_of(lake: Lake, name: str) -> list[str]:
    """Those of the refreshes after the first, oldest first."""
    runs = lake.rows(f"""SELECT instance->>'strategy' FROM system.service_tracker
                          WHERE service = '{name}' AND status = 'succeeded' ORDER BY started, tid""")
    return [strategy for (strategy,) in runs[1:]]


def rejects_of(lake: Lake, name: str) -> list[tuple[str, int]]:
    """The file and the line of each open one."""
    rows = lake.rows(f"SELECT source, line FROM system.rejects WHERE task = '{name}' ORDER BY ALL")
    return [(Path(source).name, line) for source, line in rows]


def assert_proven(lake: Lake) -> None:
    lake.run("check", "--views")
