"""Tokens and TLS on the PostgreSQL port."""

import struct
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from certificates import make_certificate
from harness import Lake
from pg_clients import Wire, connect, message, psql, refused, startup, url
from serving import ENDLESS_QUERY, Serve, Server, create_token


@pytest.fixture(scope="module")
def server(module_lake: Lake) -> Server:
    module_lake.sql("""CREATE TABLE shop.stock (item VARCHAR); CREATE TABLE hr.salaries (amount INTEGER PRIMARY KEY);
        CREATE VIEW shop.payroll AS SELECT sum(amount) AS total FROM hr.salaries; INSERT INTO hr.salaries VALUES (5)""")
    return Server(module_lake, "--auth", "token")


def test_the_password_is_a_token_that_may_query(server: Server, module_lake: Lake) -> None:
    ingest = create_token(module_lake, "ingest")
    for token, reason in ((None, "no password supplied"), ("guess", "not one of this lake's"), (ingest, "query")):
        assert reason in psql(url(server, token), "SELECT 1", status=2).stderr
    with Wire(server, logs_in=False) as wire:
        assert wire.summary(startup(user="ada"), message("p", "guess")) == "R E(28P01)"


def test_scopes_hold(server: Server, module_lake: Lake) -> None:
    with connect(server, create_token(module_lake, "read")) as db:
        assert db.execute("SELECT amount FROM hr.salaries").fetchall() == [(5,)]
        for sql in ("INSERT INTO shop.stock VALUES (%(x)s)", "DROP TABLE shop.stock"):
            with refused("42501", "may only read"):
                db.execute(sql, {"x": "pen"})
    with connect(server, create_token(module_lake, "write")) as db:
        assert db.execute("INSERT INTO shop.stock VALUES ('pen')").rowcount == 1


def test_a_revoked_token_ends_its_sessions(server: Server, module_lake: Lake) -> None:
    token = create_token(module_lake, "read", "--name", "leaked")
    with connect(server, token) as prepared, connect(server, token) as pinging:
        prepared.execute("SELECT %s", [1], prepare=True)
        listed = module_lake.run("token", "list", "--format", "json").json()
        module_lake.run("token", "revoke", next(row["id"] for row in listed if row["name"] == "leaked"))
        with refused("28P01", "revoked"):
            prepared.execute("SELECT %s", [1], prepare=True)
        with refused("28P01", "revoked"):
            pinging.execute("-- ping")


def test_a_confined_token_learns_nothing_of_other_tables(server: Server, module_lake: Lake) -> None:
    token = create_token(module_lake, "read", "--allow", "shop.*")
    with connect(server, token) as db:
        assert db.execute("FROM shop.payroll").fetchall() == [(5,)]
        for sql in ("FROM hr.salaries", "FROM hr.salaries, pg_catalog.pg_am", "SHOW TASKS"):
            with refused("42501"):
                db.execute(sql)
        size = "SELECT pg_table_size({})"
        with connect(server, create_token(module_lake, "read")) as owner:
            [(oid,)] = owner.execute("SELECT oid FROM pg_class WHERE relname = 'salaries'").fetchall()
            assert owner.execute(size.format(oid)).fetchall()[0][0] > 0
        assert db.execute(size.format(oid)).fetchall() == [(None,)]
        db.pgconn.prepare(b"", b"INSERT INTO hr.salaries VALUES ($1)")
        assert db.pgconn.describe_prepared(b"").param_type(0) == db.adapters.types.get_oid("text")
        db.pgconn.prepare(b"", b"FROM hr.salaries")
        assert b"only" in db.pgconn.describe_prepared(b"").error_message

        relations = [f"pg_catalog.pg_{name}" for name in ("class", "namespace", "attribute", "constraint", "views")]
        relations += [f"information_schema.{name}" for name in ("tables", "columns", "schemata", "views")]
        seen = str([db.execute(f"SELECT * FROM {relation}").fetchall() for relation in relations])
        assert [word for word in ("stock", "total", "'hr", "salaries", "amount", "system") if word in seen] == [
            "stock",
            "total",
        ]
    assert psql(url(server, token), r"\dt", flags=("-At",)).text == "shop|stock|table|token\n"


def test_the_user_token_is_checked_where_no_token_is_needed(lake: Lake, serve: Serve) -> None:
    server = serve()
    with connect(server, create_token(lake, "read")) as db, refused("42501"):
        db.execute("CREATE TABLE t (n INTEGER)")
    with pytest.raises(psycopg.OperationalError, match="not one of this lake's"):
        connect(server, "guess")


def test_tls_is_required_with_a_certificate(lake: Lake, serve: Serve) -> None:
    certificate, key = make_certificate(lake.folder, "server")
    stranger, _ = make_certificate(lake.folder, "stranger")
    server = serve("--tls-cert", certificate, "--tls-key", key, ca=certificate)
    token = create_token(lake, "read")
    verified = f"sslmode=verify-full&sslrootcert={certificate}"
    for options in (verified, verified + "&sslnegotiation=direct"):
        assert (
            psql(url(server, token, options), "SELECT repeat('x', 1000000)", flags=("-At",)).text == "x" * 10**6 + "\n"
        )
    assert "TLS only" in psql(url(server, token), "SELECT 1", status=2).stderr
    assert (
        "verify failed" in psql(url(server, token, f"sslmode=verify-full&sslrootcert={stranger}"), "", status=2).stderr
    )

    # What comes in the clear behind the request for TLS is not a message.
    with Wire(server, logs_in=False) as wire:
        wire.socket.sendall(message("", struct.pack("!HH", 1234, 5679)) + startup(user="ada"))
        assert b"server_version" not in b"".join(iter(lambda: wire.socket.recv(4096), b""))

    with psycopg.connect(url(server, token, verified), autocommit=True) as db, ThreadPoolExecutor() as pool:
        running = pool.submit(db.execute, ENDLESS_QUERY)
        server.wait_for(lambda: server.metric("ingot_queries_running") == 1)
        db.cancel_safe()
        with refused("57014", "cancelled"):
            running.result()
        assert db.execute("SELECT 1").fetchone() == (1,)


def test_without_a_certificate_tls_is_declined(server: Server) -> None:
    assert "does not support SSL" in psql(url(server, "any", "sslmode=require"), "", status=2).stderr
