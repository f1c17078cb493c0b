"""Python's drivers and libraries get from Ingot what they get from a real PostgreSQL, or a refusal."""

import asyncio
import json
import random
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any
from uuid import UUID

import asyncpg
import pandas as pd
import psycopg
import psycopg2
import pytest
import sqlalchemy as sa

from harness import Lake
from local_cluster.servers import Postgres
from pg_clients import corpus_urls
from postgres_corpus import CLOSE, FAILING, REFUSED, SAME
from serving import Server

type Answer = tuple[list[str], list[tuple[Any, ...]]]
# Takes SQL with $1 and so on, each once and in order.
type Driver = Callable[..., Answer]


@pytest.fixture(scope="module")
def urls(module_lake: Lake, postgres: Postgres) -> tuple[str, str]:
    """Ingot's, and then PostgreSQL's."""
    module_lake.sql("CREATE TELEMETRY TABLE IF NOT EXISTS telemetry")
    return corpus_urls(Server(module_lake), postgres)


def plain(value: Any) -> Any:
    return bytes(value) if isinstance(value, memoryview) else value


def through_psycopg(module: Any, address: str, **options: Any) -> Iterator[Driver]:
    with closing(module.connect(address)) as connection:
        connection.autocommit = True

        def run(sql: str, *values: Any) -> Answer:
            cursor = connection.cursor(**options)
            cursor.execute(re.sub(r"\$\d", "%s", sql.replace("%", "%%")), values) if values else cursor.execute(sql)
            if cursor.description is None:
                return [], []
            return [column.name for column in cursor.description], [tuple(map(plain, row)) for row in cursor]

        yield run


def through_asyncpg(address: str) -> Iterator[Driver]:
    async def fetch(sql: str, values: Sequence[Any]) -> Answer:
        statement = await connection.prepare(sql)
        return [column.name for column in statement.get_attributes()], list(map(tuple, await statement.fetch(*values)))

    with asyncio.Runner() as runner:
        connection = runner.run(asyncpg.connect(address))
        runner.run(connection.set_type_codec("json", encoder=json.dumps, decoder=json.loads, schema="pg_catalog"))
        yield lambda sql, *values: runner.run(fetch(sql, values))
        runner.run(connection.close())


def engine_for(address: str, driver: str) -> sa.Engine:
    return sa.create_engine(address.replace("postgresql:", f"postgresql+{driver}:"), poolclass=sa.NullPool)


def through_sqlalchemy(address: str) -> Iterator[Driver]:
    with engine_for(address, "psycopg").connect().execution_options(isolation_level="AUTOCOMMIT") as connection:

        def run(sql: str, *values: Any) -> Answer:
            statement = sa.text(re.sub(r"\$(\d)", r"(:p\1)", sql.replace(":", r"\:")))
            try:
                result = connection.execute(statement, {f"p{at}": value for at, value in enumerate(values, 1)})
            except sa.exc.DBAPIError as error:
                raise error.orig from None
            return (list(result.keys()), list(map(tuple, result))) if result.returns_rows else ([], [])

        yield run


DRIVERS = {
    "psycopg2": lambda address: through_psycopg(psycopg2, address),
    "psycopg": lambda address: through_psycopg(psycopg, address),
    "psycopg-binary": lambda address: through_psycopg(psycopg, address, binary=True),
    "asyncpg": through_asyncpg,
    "sqlalchemy": through_sqlalchemy,
}
ERRORS = (psycopg.Error, psycopg2.Error, asyncpg.PostgresError)


@pytest.fixture(scope="module", params=DRIVERS)
def both(request: pytest.FixtureRequest, urls: tuple[str, str]) -> Iterator[tuple[Driver, Driver]]:
    connect = contextmanager(DRIVERS[request.param])
    with connect(urls[0]) as ingot, connect(urls[1]) as real:
        yield ingot, real


def outcome(driver: Driver, sql: str, *values: Any) -> Answer | str:
    try:
        return driver(sql, *values)
    except ERRORS as error:
        return f"{getattr(error, 'sqlstate', None) or error.pgcode}: {error}"


def differences(both: tuple[Driver, Driver], cases: Sequence[tuple[Any, ...]]) -> str:
    ingot, real = both
    answers = [(case, outcome(ingot, *case), real(*case)) for case in cases]
    return "\n".join(f"{case}\n  got  {got}\n  want {want}" for case, got, want in answers if got != want)


def test_queries_give_the_same_names_and_values(both: tuple[Driver, Driver]) -> None:
    assert not (report := differences(both, [(sql,) for sql in SAME])), report


def test_inexact_numbers_agree_to_twelve_digits(both: tuple[Driver, Driver]) -> None:
    for sql in CLOSE:
        got, want = (
            [None if value is None else float(value) for row in driver(sql)[1] for value in row] for driver in both
        )
        assert got == pytest.approx(want, abs=0, rel=1e-12), sql


def test_what_fails_in_postgresql_fails_alike(both: tuple[Driver, Driver]) -> None:
    for driver in both:
        assert {sql: outcome(driver, sql)[:5] for sql in FAILING} == FAILING


def test_the_rest_is_refused_by_name(both: tuple[Driver, Driver]) -> None:
    ingot, real = both
    for sql, words in REFUSED.items():
        assert real(sql)[1]
        refusal = outcome(ingot, sql)
        assert isinstance(refusal, str) and words in refusal, (sql, refusal)


NOON_IN_BERLIN = datetime(2026, 3, 1, 12, tzinfo=timezone(timedelta(hours=1)))
WITH_PARAMETERS = [
    ("SELECT $1::bytea AS v", b"\x00\xffab\\'"),
    ("SELECT $1::numeric(20,4) AS v", Decimal("-12.3400")),
    ("SELECT $1::float AS v", 0.1),
    ("SELECT $1::float8 AS v", float("inf")),
    ("SELECT $1::timestamptz AS v", NOON_IN_BERLIN),
    ("SELECT $1::time AS v", time(1, 2, 3, 4)),
    ("SELECT $1::interval AS v", timedelta(days=-1, microseconds=5)),
    ("SELECT $1::uuid::text AS v", str(UUID(int=2**127 + 1))),
    ("SELECT $1::int[] AS v", [1, None, 3]),
    ("SELECT $1::bigint[] AS v", []),
    ("SELECT $1::text[] AS v", ["a,b", '"', "\\", "NULL"]),
    ("SELECT $1 AS v", "it's \\ {plain}"),
    ("SELECT upper($1) AS v", "é"),
    ("SELECT id FROM things WHERE i / $1 = $2", 2, 3),
    ("SELECT id FROM things WHERE s ~ $1", r"err\w+"),
    ("SELECT id FROM things WHERE s LIKE $1", r"%a\_b"),
    ("SELECT id FROM things WHERE doc->>'a' = $1", "1"),
    ("SELECT id FROM things WHERE abs(i) > $1 ORDER BY id LIMIT $2", 2, 5),
    ("SELECT id FROM things WHERE id = ANY($1) ORDER BY id", [1, 3]),
    ("SELECT id FROM things WHERE s = ANY($1)", ["", "x"]),
    ("SELECT id FROM halves WHERE half = ANY($1)", [3]),
    ("SELECT id FROM halves WHERE raw = $1", b"\x00\xffab"),
    ("SELECT id FROM halves WHERE coalesce(ts, $1) > $2 ORDER BY id", datetime(2030, 1, 1), datetime(2026, 3, 1, 14)),
    ("SELECT id FROM things WHERE date_trunc('day', tz) < $1 ORDER BY id", NOON_IN_BERLIN),
    ("SELECT count(*) FROM things HAVING avg(n) > $1", Decimal("0.5")),
    ("SELECT g FROM generate_series(1, $1) g", 3),
]


def test_parameters_mean_the_same(both: tuple[Driver, Driver]) -> None:
    assert not (report := differences(both, WITH_PARAMETERS)), report


def test_writes_store_the_same(both: tuple[Driver, Driver]) -> None:
    row = (1, datetime(2026, 3, 1, 12), NOON_IN_BERLIN, date(2026, 3, 1), b"\x00\xffab", [1, None], "C:\\{x}")
    stored = ("SELECT k, ts, tz, d, raw, ints, s FROM written ORDER BY k",)
    steps = [
        ("DELETE FROM written",),
        ("INSERT INTO written VALUES ($1, $2, $3, $4, $5, $6, $7)", *row),
        (r"INSERT INTO written (k, ts, raw, ints) SELECT 7 / 2, '2026-03-01 12:00+01', '\x0102', '{}'",),
        ("INSERT INTO written (k, s) SELECT sum(i) / 2, 'sum' FROM things WHERE i > 0",),
        stored,
        (r"UPDATE written SET d = '2026-03-01 00:30+02', raw = 'a\001' WHERE ts = '2026-03-01 12:00-05' AND k > 1",),
        ("UPDATE written SET raw = $1, ints = $2 WHERE abs(k) = $3", b"\\x", [], 1),
        ("DELETE FROM written WHERE s ~ 'u'",),
        stored,
        (
            "MERGE INTO written w USING things t ON w.k = t.id"
            " WHEN MATCHED THEN UPDATE SET ts = '2020-01-01 00:00+09', s = t.f::text"
            r" WHEN NOT MATCHED THEN INSERT (k, raw) VALUES (t.id, '\xff00')",
        ),
        stored,
    ]
    assert not (report := differences(both, steps)), report


def alike(urls: tuple[str, str], statements: Sequence[str]) -> list[Any]:
    """Sends each as a simple query, and returns its last rows or its SQLSTATE, which must be the same for both."""
    outcomes: list[list[Any]] = []
    for address in urls:
        with contextmanager(through_psycopg)(psycopg2, address) as run:
            answers = [outcome(run, sql) for sql in statements]
        outcomes.append([answer[:5] if isinstance(answer, str) else answer[1] for answer in answers])
    assert list(zip(statements, outcomes[0], strict=True)) == list(zip(statements, outcomes[1], strict=True))
    return outcomes[0]


def test_random_quotients_have_postgresqls_digits(urls: tuple[str, str]) -> None:
    draw = random.Random(20)

    def number() -> Decimal:
        return Decimal(draw.choice([-1, 1]) * draw.randint(1, 10 ** draw.randint(1, 12))).scaleb(-4)

    pairs = ", ".join(f"({number():f}, {number():f})" for _ in range(1000))
    rows = f"(SELECT a::numeric(18,4), b::numeric(18,4) FROM (VALUES {pairs}) v(a, b)) t"
    (answer,) = alike(urls, [f"SELECT a / b, round(a / b * (b / 7), 6) FROM {rows} WHERE abs(a / b) > 1 ORDER BY a, b"])
    assert len(answer) > 400


def test_a_varchar_keeps_to_its_length(urls: tuple[str, str]) -> None:
    steps = {
        'CREATE TABLE short (k int PRIMARY KEY, a varchar(2) NOT NULL, "B c" character varying(1))': [],
        "INSERT INTO short VALUES (1, 'éé', NULL)": [],
        "INSERT INTO short VALUES (2, 'abc', NULL)": "22001",
        """UPDATE short SET "B c" = 'ab'""": "22001",
        'ALTER TABLE short DROP COLUMN "B c"': [],
        "ALTER TABLE short ADD COLUMN c varchar(1)": [],
        "ALTER TABLE short RENAME COLUMN c TO d": [],
        "UPDATE short SET d = 'ab'": "22001",
        "ALTER TABLE short ALTER COLUMN d TYPE varchar(2)": [],
        "UPDATE short SET d = 'cd'": [],
        "UPDATE short SET d = 'cde'": "22001",
        "ALTER TABLE short ALTER COLUMN d TYPE text": [],
        "UPDATE short SET d = d || 'ef'": [],
        "SELECT a, d FROM short": [("éé", "cdef")],
    }
    assert alike(urls, list(steps)) == list(steps.values())


def test_the_statements_of_one_message_apply_all_or_none(urls: tuple[str, str]) -> None:
    add = "INSERT INTO together VALUES"
    steps = {
        f"CREATE TABLE together (n int PRIMARY KEY); {add} (1); {add} (1)": "23505",
        "SELECT n FROM together": "42P01",
        f"CREATE TABLE together (n int PRIMARY KEY); {add} (1); SELECT n FROM together": [(1,)],
        f"{add} (2); SET application_name = undone; SELECT 1 / (n - 2) FROM together": "22012",
        "SHOW application_name": [("",)],
        f"{add} (3); ROLLBACK; {add} (4)": [],
        f"{add} (5); COMMIT; {add} (6); {add} (1)": "23505",
        f"{add} (7); BEGIN; {add} (8)": [],
        "ROLLBACK": [],
        f"BEGIN; {add} (9); COMMIT; {add} (10); {add} (9)": "23505",
        "SELECT n FROM together ORDER BY n": [(1,), (4,), (5,), (9,)],
    }
    assert alike(urls, list(steps)) == list(steps.values())


def test_asyncpg_reads_every_column_of_telemetry(urls: tuple[str, str], module_lake: Lake) -> None:
    with contextmanager(through_asyncpg)(urls[0]) as ingot:
        names, _ = ingot("SELECT * FROM telemetry")
    assert names == [row[0] for row in module_lake.rows("DESCRIBE telemetry")]


SYSTEM_COLUMNS = ["ingest_ms", "tid", "origin_row", "last_tid"]


def reflection_of(engine: sa.Engine) -> dict[str, Any]:
    inspector = sa.inspect(engine)
    columns = [column for column in inspector.get_columns("stock") if column["name"] not in SYSTEM_COLUMNS]
    metadata = sa.MetaData()
    metadata.reflect(engine, views=True)
    return {
        "columns": [column | {"type": repr(column["type"])} for column in columns],
        "key": inspector.get_pk_constraint("stock"),
        "checks": [check["sqltext"] for check in inspector.get_check_constraints("stock")],
        "others": [inspector.get_foreign_keys("stock"), inspector.get_indexes("stock")],
        "unique": inspector.get_unique_constraints("stock"),
        "exists": [inspector.has_table("stock"), inspector.has_table("missing"), inspector.has_table("hits")],
        "of_schema": inspector.get_table_names(schema="ops"),
        "view": [column.name for column in metadata.tables["halves"].columns],
        "frame": pd.read_sql_table("stock", engine).drop(columns=SYSTEM_COLUMNS, errors="ignore").to_dict("list"),
    }


@pytest.mark.parametrize("driver", ["psycopg2", "psycopg"])
def test_sqlalchemy_and_pandas_reflect_the_same(urls: tuple[str, str], driver: str) -> None:
    with psycopg.connect(urls[1], autocommit=True) as real:
        real.execute("CREATE SCHEMA IF NOT EXISTS ops")
    for address in urls:
        with psycopg.connect(address, autocommit=True) as connection:
            connection.execute("CREATE TABLE IF NOT EXISTS ops.hits (n int)")
    assert reflection_of(engine_for(urls[0], driver)) == reflection_of(engine_for(urls[1], driver))
