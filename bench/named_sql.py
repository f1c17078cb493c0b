"""Statements kept in sql/, each below a `-- name:` line."""

import re

from bench.paths import BENCH_DIR

NAMED_STATEMENT = re.compile(r"^-- name: (.+?)\n(.*?);$", re.MULTILINE | re.DOTALL)


def read(topic: str, stem: str) -> dict[str, str]:
    """Empty if there is no such file."""
    file = BENCH_DIR / "sql" / topic / f"{stem}.sql"
    return dict(NAMED_STATEMENT.findall(file.read_text())) if file.exists() else {}
