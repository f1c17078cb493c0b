"""COPY FROM STDIN, beside a real PostgreSQL."""

import secrets
from datetime import UTC, date, datetime
from decimal import Decimal

import psycopg
import pytest

from harness import Lake
from local_cluster.servers import Postgres
from pg_clients import Connection, Wire, bind, connect, execute, message, parse, psql, refused, url
from serving import Serve, Server, create_token

TABLE = "CREATE TABLE t (n INTEGER PRIMARY KEY, s VARCHAR, price DECIMAL(9,2))"
ROWS = "SELECT n, s, price FROM t ORDER BY n"

ACCEPTED = [
    ("t FROM STDIN", "1\ta\\tb\\\\n\\101\\x42\\q\t1.250\n2\t\\N\t\\N\n3\t\t 4 \n4\t\\\\N\t5\n\\.\n"),
    ("public.t (s, n) FROM STDIN WITH DELIMITER AS '|' NULL AS E'\\\\0'", 'a\\|"b|1\r\n\\0|2\r\n'),
    ("t FROM STDIN (FORMAT csv, HEADER)", '"x\ny"\n1,,\n2,"",1\n3, a ,2\n4,"a ""b"",\r\n\nc\rd","3"\n5,\\N,4'),
    ("t FROM STDIN CSV HEADER DELIMITER ';' NULL 'none'", 'n\r\n1;none;none\r\n2;"none";1\r\n3;;2\r\n'),
    ("t FROM STDIN (FORMAT 'csv', QUOTE '''', ESCAPE '\\', HEADER false)", "1,'it\\'s \\\\ \"x\"',1\n"),
    ("t FROM STDIN (FORMAT csv, HEADER MATCH)", "n,s,price\n1,a,1\n2,b,2\n3,Total,3\n"),
    ("t FROM STDIN", ""),
]

REFUSED = [
    ("t FROM STDIN", "1\ta\t1\n2\tb\n", "22P04", "line 2: it has 2 values for 3 columns"),
    ("t FROM STDIN CSV", "1,a,1\n\n", "22P04", "line 2: it has 1 value"),
    ("t FROM STDIN CSV", "1,a,1,,,,\n", "22P04", "line 1: it has too many values"),
    ("t FROM STDIN CSV", '1, "a",1\n', "22P04", "a quote that is not around a whole value"),
    ("t FROM STDIN CSV", '1,a"b"c,1\n', "22P04", "a quote that is not around a whole value"),
    ("t FROM STDIN CSV", '1,"a,1\n', "22P04", "line 1"),
    ("t FROM STDIN CSV", "1,a,1\n2,a\rb,1\n", "22P04", "line 2"),
    ("t FROM STDIN CSV", '1,a,"1,250"\n', "22P02", "line 1: price: '1,250' is not a number"),
    ("t FROM STDIN CSV", "1,a,0.125\n", "22P02", "has 3 decimal places"),
    ("t FROM STDIN CSV", "1,a,1\n1,b,1\n", "23505", "written twice"),
    ("t FROM STDIN (FORMAT csv, HEADER MATCH)", "n,price,s\n", "22P04", "does not match"),
    ("t FROM STDIN", "1\t\\377\t1\n", "22021", "UTF-8"),
    ("t FROM STDIN (FORMAT binary)", "", "0A000", "text or csv"),
    ("t FROM STDIN (FORMAT csv, FORCE_NULL (s))", "", "0A000", "force_null"),
    ("t FROM 'prices.csv'", "", "0A000", "\\copy"),
    ("t (nope) FROM STDIN", "", "42703", "nope"),
    ("nope FROM STDIN", "", "42P01", "nope"),
    ("t FROM STDIN; SELECT 1", "", "0A000", "only statement"),
]


@pytest.fixture
def server(lake: Lake, serve: Serve) -> Server:
    lake.sql(TABLE)
    return serve()


def copy(db: Connection, what: str, data: str) -> int:
    cursor = db.cursor()
    with cursor.copy(f"COPY {what}") as stream:
        for start in range(0, len(data), 7):
            stream.write(data[start : start + 7])
    return cursor.rowcount


def test_the_data_means_what_it_does_to_postgresql(server: Server, postgres: Postgres) -> None:
    name = f"copy_{secrets.token_hex(6)}"
    postgres.psql(f"CREATE DATABASE {name}")
    kinds = (
        "b BOOLEAN, bytes BYTEA, d DATE, ts TIMESTAMP, tz TIMESTAMPTZ, f REAL, list TEXT[], j JSON, m DECIMAL(9,2)[]"
    )
    moment = datetime(2026, 3, 4, 5, 6, 7, 8, UTC)
    row = (
        True,
        b"\0\\\xff",
        date(2026, 3, 4),
        "2026-03-04 05:06+02",
        moment,
        1 / 3,
        ['a"\n,', None],
        '{"a": 1}',
        [Decimal("1.5")],
    )
    results = []
    for address in url(server), postgres.url(name):
        with psycopg.connect(address) as db:
            db.execute(TABLE.replace("TABLE", "TABLE IF NOT EXISTS"))
            db.execute(f"CREATE TABLE kinds ({kinds})")
            db.commit()
            found = []
            for what, data in ACCEPTED:
                found.append((copy(db, what, data), db.execute(ROWS).fetchall()))
                db.rollback()
            with db.cursor().copy("COPY kinds FROM STDIN") as stream:
                stream.write_row(row)
            found.append((1, db.execute("SELECT b, bytes, d, ts, tz, f, list, j, m FROM kinds").fetchall()))
            results.append(found)
    assert results[0] == results[1]


def test_what_is_refused_leaves_the_session_usable(server: Server, lake: Lake) -> None:
    with connect(server) as db:
        for what, data, state, text in REFUSED:
            with refused(state, text):
                copy(db, what, data)
        with pytest.raises(KeyError), db.cursor().copy("COPY t FROM STDIN") as stream:
            stream.write_row((1, "a", 1))
            raise KeyError
        assert db.execute(ROWS).fetchall() == []
        db.execute("SET default_transaction_read_only = on")
        with refused("25006"):
            copy(db, "t FROM STDIN", "")


def test_a_token_needs_the_table_and_the_right_to_write(lake: Lake, serve: Serve) -> None:
    lake.sql(TABLE)
    tokens = [create_token(lake, "read"), create_token(lake, "write", "--table", "other")]
    server = serve()
    for token in tokens:
        with connect(server, token) as db, refused("42501"):
            copy(db, "t FROM STDIN", "1\ta\t1\n")


def test_psql_and_the_extended_protocol_fire_refreshes(server: Server, lake: Lake) -> None:
    server.sql("CREATE MATERIALIZED VIEW total AS SELECT sum(price) AS price FROM t")
    file = lake.write("t.csv", "n,s,price\n1,a,1.5\n2,b,2\n")
    assert psql(url(server), f"\\copy t FROM '{file}' CSV HEADER").text == "COPY 2\n"
    with Wire(server) as wire:
        sync = message("S")
        sent = [parse("COPY t FROM STDIN"), bind(), execute(), sync, message("d", b"3\tc\t4\n"), message("c"), sync]
        assert [kind for kind, _ in wire.exchange(*sent)] == ["1", "2", "G", "C", "Z"]
    assert lake.value("SELECT price::VARCHAR FROM total") == "7.50"
