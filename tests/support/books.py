"""A small billing pipeline, and a search of all that a lake stores, for the tests of seals and erasures."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import zstandard

from cluster_servers import ClusterLake
from harness import Argument, Lake, Result
from pipelines import IN_WINDOW, triggered

REFINE = f"""INSERT INTO events
             SELECT entry->>'account', entry->>'email', entry->>'name', CAST(entry->>'cents' AS INT), entry->>'month'
               FROM raw WHERE {IN_WINDOW} AND entry IS JSON OBJECT"""
BY_USER = f"""MERGE INTO by_user t
              USING (SELECT email, sum(cents) AS cents FROM events WHERE {IN_WINDOW} GROUP BY ALL) s
                 ON t.email = s.email
               WHEN MATCHED THEN UPDATE SET cents = t.cents + s.cents
               WHEN NOT MATCHED THEN INSERT VALUES (s.email, s.cents)"""
BILLING = (
    """CREATE BRONZE TABLE raw;
       CREATE TABLE events (account VARCHAR, email VARCHAR, name VARCHAR, cents INTEGER, month VARCHAR);
       CREATE TABLE by_user (email VARCHAR PRIMARY KEY, cents BIGINT);
       CREATE MATERIALIZED VIEW invoices AS
           SELECT account, month, sum(cents) AS cents, count(DISTINCT email) AS users FROM events GROUP BY ALL;"""
    + triggered("refine", "raw", REFINE)
    + triggered("add_up", "events", BY_USER)
)
MARCH = "month = '2026-03'"
INVOICES = "SELECT account, month, cents, users FROM invoices {} ORDER BY ALL"


def event(account: str, user: str, cents: int | str, month: str = "2026-03") -> dict[str, Any]:
    return {
        "account": account,
        "email": f"{user}@example.com",
        "name": f"{user[::-1]}son",
        "cents": cents,
        "month": month,
    }


def seal(lake: Lake, name: str, table: str, *flags: Argument, status: int = 0) -> Result:
    return lake.run("seal", "create", name, table, *flags, status=status)


def erase(lake: Lake, table: str, where: str, *flags: Argument) -> dict[str, tuple[int, int]]:
    """The rows removed and changed in each place."""
    report = lake.run("erase", table, "--where", where, "--format", "json", *flags).json()
    return {row["place"]: (row["removed"], row["changed"]) for row in report}


def _decoded(content: bytes) -> Iterator[bytes]:
    """The bytes, and all that is compressed within them: Parquet's pages, shredded parts and requests."""
    yield content
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), content):
        try:
            yield from _decoded(zstandard.ZstdDecompressor().decompressobj().decompress(content[frame.start() :]))
        except zstandard.ZstdError:
            continue


def _files(folder: Path) -> Iterator[tuple[str, bytes]]:
    for path in folder.rglob("*"):
        try:
            if path.is_file():
                yield str(path.relative_to(folder)), path.read_bytes()
        except FileNotFoundError:
            continue


def _stored(lake: Lake) -> Iterator[tuple[str, bytes]]:
    if not isinstance(lake, ClusterLake):
        yield from _files(lake.path)
        return
    for key in lake.objects():
        with lake.minio.files().open_input_file(f"{lake.url.removeprefix('s3://')}/{key}") as stored:
            yield key, stored.read()
    # The database's own files, dead rows and all.
    lake.psql("CHECKPOINT")
    folder = "'base/' || (SELECT oid FROM pg_database WHERE datname = current_database())"
    read = f"SELECT encode(pg_read_binary_file({folder} || '/' || name), 'hex') FROM pg_ls_dir({folder}) AS name"
    yield "catalog", bytes.fromhex(lake.psql(read))


def traces(lake: Lake, *values: str, caches: Path | None = None) -> set[str]:
    """The kinds of place that have one of the values: `catalog`, `tables/3`, `streams` and so on."""
    wanted = re.compile("|".join(map(re.escape, values)).encode(), re.IGNORECASE)
    cached = [("cache", content) for _, content in _files(caches)] if caches else []
    found = {key for key, content in [*_stored(lake), *cached] if any(map(wanted.search, _decoded(content)))}
    return {re.match(r"tables/-?\d+|[a-z]+", key)[0] for key in found}
