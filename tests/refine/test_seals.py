"""Seals: what they wait for, what cannot change them, DIFF, verify and export."""

import csv
import hashlib
import subprocess
from pathlib import Path

import pytest

from books import BILLING, INVOICES, MARCH, REFINE, event, seal
from harness import Lake
from pipelines import IN_WINDOW, answers, triggered
from provenance import ask, values_behind, why_one
from rebuilding import expire_all, rebuild
from serving import NEVER_PUBLISH, Serve, create_token
from upkeep import assert_sound, assert_tidy, flip_a_bit, maintain, segments_of, stored_objects

SEALED = INVOICES.format("VERSION AS OF 'march'")
IN_MARCH = [("acme", "2026-03", 120, 2), ("brio", "2026-03", 3, 1)]


@pytest.fixture
def books(lake: Lake) -> Lake:
    lake.sql(BILLING)
    lake.land_lines("raw", [event("acme", "ann", 100), event("brio", "cy", 3), event("acme", "ann", 400, "2026-04")])
    lake.land_lines("raw", [event("acme", "bob", 20)])
    return lake


@pytest.fixture
def sealed(books: Lake) -> Lake:
    seal(books, "march", "invoices", "--where", MARCH)
    return books


def assert_as_sealed(lake: Lake) -> None:
    assert lake.rows(SEALED) == IN_MARCH
    answer = why_one(lake, "invoices", "account = 'acme'", "--as-of", "march")
    assert answer["exact"]
    assert sorted(values_behind(answer, "cents")) == [20, 100]
    assert "is intact" in lake.run("seal", "verify", "march").text


def test_it_copies_nothing_and_its_digest_is_that_of_its_rows(books: Lake) -> None:
    before = stored_objects(books)
    (made,) = seal(books, "march", "invoices", "--where", MARCH, "--format", "json").json()
    assert stored_objects(books) == before
    assert made["digest"] == hashlib.sha256(books.sql(SEALED, "--format", "ndjson").stdout).hexdigest()
    (listed,) = ask(books, "seal", "list")
    assert (listed["seal"], listed["condition"], listed["rows"], listed["digest"]) == (
        "march",
        MARCH,
        2,
        made["digest"],
    )
    assert_as_sealed(books)


def test_nothing_that_happens_to_the_tables_reaches_it(sealed: Lake) -> None:
    sealed.land_lines("raw", [event("acme", "dee", 7)])
    sealed.sql(f"CREATE OR REPLACE TASK refine AS {REFINE.replace('AS INT)', 'AS INT) * 2')}")
    rebuild(sealed, "events")
    sealed.run("retract", "raw", "--where", "entry->>'cents' = '20'")
    maintain(sealed)
    assert sealed.rows(INVOICES.format(""))[0] == ("acme", "2026-03", 214, 2)
    assert_as_sealed(sealed)

    sealed.sql("CREATE OR REPLACE MATERIALIZED VIEW invoices AS SELECT count(*) AS n FROM events")
    sealed.sql("DROP TRIGGER on_add_up; DROP TASK add_up; DROP TRIGGER on_refine; DROP TASK refine")
    sealed.sql("DROP MATERIALIZED VIEW invoices; ALTER TABLE events DROP COLUMN email; ALTER TABLE events RENAME TO e")
    expire_all(sealed, "raw")
    assert_as_sealed(sealed)

    for table in ("e", "raw", "by_user"):
        sealed.run("table", "delete", table, "--immediate")
    sealed.sql("CREATE TABLE invoices (other INT)")
    maintain(sealed)
    assert_as_sealed(sealed)
    assert_sound(sealed)

    copy = Lake(sealed.folder)
    copy.use_path(sealed.folder / "copy")
    sealed.run("backup", copy.path)
    assert_as_sealed(copy)


def test_dropping_it_frees_its_evidence(sealed: Lake) -> None:
    rebuild(sealed, "events")
    sealed.run("seal", "drop", "march")
    maintain(sealed)
    assert_tidy(sealed)
    assert "there is no seal named 'march'" in sealed.fails(SEALED)


def test_it_keeps_the_generation_that_a_kept_table_was_made_of(books: Lake) -> None:
    books.sql(f"CREATE OR REPLACE TASK refine AS {REFINE.replace('AS INT)', 'AS INT) * 2')}")
    rebuild(books, "events", "--keep", "by_user")
    seal(books, "users", "by_user")
    rebuild(books, "by_user")
    maintain(books)
    answer = why_one(books, "by_user", "email LIKE 'ann%'", "--as-of", "users")
    assert (answer["row"]["cents"], answer["exact"], sorted(values_behind(answer, "cents"))) == (500, True, [100, 400])


def test_it_waits_for_all_that_was_acknowledged(books: Lake, serve: Serve) -> None:
    serve(*NEVER_PUBLISH).send_lines("raw", [event("brio", "cy", 4)])
    books.land_lines("raw", [event("brio", "cy", 10)], "--tasks", "none")
    seal(books, "march", "invoices", "--where", MARCH)
    assert books.rows(SEALED)[1] == ("brio", "2026-03", 17, 1)


FAILING = f"CREATE OR REPLACE TASK refine WITH (on_error = 'fail') AS {REFINE}"


@pytest.mark.parametrize(
    ("statement", "line", "item"),
    [
        ("SELECT 1", event("acme", "x", "lots"), "task refine has 1 open reject"),
        ("SELECT 1", "Segmentation fault", "raw has 1 line that its tasks have passed over"),
        (FAILING, event("acme", "x", "lots"), "task refine fails"),
        ("ALTER TRIGGER on_refine SUSPEND", event("acme", "x", 1), "task refine is behind"),
    ],
)
def test_what_is_open_upstream_refuses_it_unless_forced(books: Lake, statement: str, line: str, item: str) -> None:
    books.sql(statement)
    books.land_lines("raw", [line], "--tasks", "none")
    assert item in seal(books, "march", "invoices", status=1).stderr
    assert books.rows("FROM system.seals") == []
    assert item in seal(books, "march", "invoices", "--force").stderr
    assert item in " ".join(books.value("SELECT open_items FROM system.seals"))


def test_trouble_elsewhere_does_not_refuse_it(books: Lake) -> None:
    broken = f"INSERT INTO other SELECT CAST(name AS INT) FROM events WHERE {IN_WINDOW}"
    books.sql("CREATE TABLE other (n INT);" + triggered("aside", "events", broken))
    assert seal(books, "march", "invoices").stderr == ""


def test_it_looks_through_a_table_that_was_filled_by_hand(books: Lake) -> None:
    books.sql("CREATE TABLE sent AS SELECT account, sum(cents) AS cents FROM events GROUP BY ALL")
    seal(books, "sent", "sent")
    expire_all(books, "raw")
    assert values_behind(why_one(books, "sent", "account = 'brio'", "--as-of", "sent"), "cents") == [3]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("MARCH", "invoices"), 1, "there is a seal named march already"),
        (("a b", "invoices"), 2, "a seal's name has"),
        (("2026-03-01", "invoices"), 2, "for a time or a version"),
        (("x", "invoices", "--where", "month = '2026-13'"), 1, "no row of invoices matches"),
        (("x", "invoices", "--where", "month < strftime(now(), '%Y-%m')"), 1, "the same rows for ever"),
        (("x", "invoices", "--where", "account IN (SELECT account FROM events)"), 1, "the same rows for ever"),
        (("x", "invoices", "--where", "mnth = 1"), 1, "mnth"),
        (("x", "invoices", "--where", "ingest_ms > 0"), 1, "cannot go by ingest_ms"),
        (("x", "plain"), 1, "is a plain view"),
    ],
)
def test_what_is_refused(sealed: Lake, arguments: tuple[str, ...], status: int, message: str) -> None:
    sealed.sql("CREATE VIEW plain AS FROM invoices")
    assert message in seal(sealed, *arguments, status=status).stderr


def test_verify_finds_damaged_evidence_and_repair_mends_it(sealed: Lake) -> None:
    key = segments_of(sealed, "raw")[0]["object_key"]
    maintain(sealed)
    sealed.run("backup", "copy")
    flip_a_bit(sealed.path / key)
    assert f"of raw, {key} is damaged" in sealed.run("seal", "verify", "march", status=1).stderr
    assert f"the seal march: {key} is damaged" in sealed.run("check", status=1).stderr
    sealed.run("repair", "--backup", "copy")
    assert_as_sealed(sealed)


def test_diff_gives_the_adjustments_within_the_seals_condition(sealed: Lake) -> None:
    assert sealed.rows("FROM DIFF(invoices, 'march')") == []
    sealed.land_lines("raw", [event("acme", "dee", 7), event("cato", "eve", 9), event("acme", "ann", 1, "2026-04")])
    sealed.run("retract", "raw", "--where", "entry->>'account' = 'brio'")
    expected = [
        ("changed", "acme", "2026-03", 120, 127, 7, 2, 3, 1),
        ("removed", "brio", "2026-03", 3, None, -3, 1, None, -1),
        ("added", "cato", "2026-03", None, 9, 9, None, 1, 1),
    ]
    shown = ask(sealed, "diff", "invoices", "--from", "march")
    assert list(shown[0])[:6] == ["change", "account", "month", "before_cents", "after_cents", "delta_cents"]
    assert [tuple(row.values()) for row in shown] == expected

    sealed.sql("CREATE TABLE adjustments AS SELECT account, delta_cents FROM DIFF(invoices, 'march')")
    seal(sealed, "all", "invoices")
    sealed.land_lines("raw", [event("acme", "dee", 1000)])
    assert sealed.rows("FROM DIFF(invoices, 'march', 'all') ORDER BY account") == expected
    assert sealed.value("SELECT sum(delta_cents) FROM adjustments") == 13
    assert "DIFF, which reads the past" in sealed.fails("CREATE MATERIALIZED VIEW v AS FROM DIFF(invoices, 'march')")


def test_diff_of_other_tables(lake: Lake) -> None:
    lake.sql(
        """CREATE TABLE prices (sku VARCHAR PRIMARY KEY, name VARCHAR, price DECIMAL(9, 2), stock UTINYINT);
           CREATE TABLE lines (customer_id INT, sku VARCHAR, cents INT);
           INSERT INTO prices VALUES ('cpu', 'CPU', 0.25, 5), ('gpu', NULL, NULL, 1);
           INSERT INTO lines VALUES (1, 'cpu', 5), (1, 'cpu', 5), (NULL, 'gpu', 7)"""
    )
    version = lake.value("SELECT max(ingest_ms) FROM lines")
    lake.sql(
        """UPDATE prices SET price = 0.2, stock = 3 WHERE sku = 'cpu'; UPDATE prices SET price = NULL WHERE sku = 'gpu';
           INSERT INTO lines VALUES (1, 'cpu', 5), (1, 'cpu', 5), (2, 'cpu', 6)"""
    )
    assert answers(
        lake,
        f"SELECT change, sku, after_name, delta_price::VARCHAR, delta_stock FROM DIFF(prices, {version})",
        f"SELECT change, customer_id, delta_cents FROM DIFF(lines, {version}) ORDER BY ALL",
        f"SELECT sku, sum(delta_cents) FROM DIFF(lines, {version}, key := 'sku') GROUP BY ALL",
    ) == [[("changed", "cpu", "CPU", "-0.05", -2)], [("added", 1, 5), ("added", 1, 5), ("added", 2, 6)], [("cpu", 16)]]
    assert "which lines lacks" in lake.fails(f"FROM DIFF(lines, {version}, key := 'skew')")
    assert "write DIFF(table, from)" in lake.fails("FROM DIFF(lines)")


def test_diff_knows_a_number_that_a_view_below_groups_by(books: Lake) -> None:
    books.sql(
        """CREATE MATERIALIZED VIEW tiers AS
               SELECT account, cents // 100 AS tier, sum(cents) AS cents FROM events GROUP BY ALL;
           CREATE MATERIALIZED VIEW due AS SELECT account, tier, cents * 2 AS cents FROM tiers"""
    )
    seal(books, "due", "due")
    books.land_lines("raw", [event("acme", "dee", 150)])
    books.sql("ALTER TABLE due RENAME TO owed")
    assert books.rows("FROM DIFF(owed, 'due')") == [("changed", "acme", 1, 200, 500, 300)]
    assert books.value("SELECT table_name FROM system.seals") == "owed"


def test_a_view_and_the_evidence_can_be_read_as_of_it(sealed: Lake) -> None:
    sealed.land_lines("raw", [event("acme", "dee", 7)])
    sealed.sql("CREATE VIEW due AS SELECT sum(cents) AS cents FROM invoices")
    as_of = "VERSION AS OF 'march'"
    assert answers(sealed, f"FROM due {as_of}", f"SELECT count(*) FROM raw {as_of}") == [[123], [4]]
    assert "the seal march does not hold by_user" in sealed.fails(f"FROM by_user {as_of}")


def exported(lake: Lake, folder: str, *arguments: str) -> dict[str, str]:
    lake.run("seal", "export", *arguments, "--to", folder)
    root = lake.folder / folder
    subprocess.run(["sha256sum", "--quiet", "-c", "SHA256SUMS"], cwd=root, check=True)
    return {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}


def test_export_has_one_customers_rows_lines_and_sql(sealed: Lake) -> None:
    files = exported(sealed, "out", "march", "--where", "account = 'acme'")
    assert files["rows.csv"].split() == ["row,account,month,cents,users", "1,acme,2026-03,120,2"]
    listed = list(csv.DictReader(files["lines.csv"].splitlines()))
    originals = [Path(row["source"]).read_text().splitlines()[int(row["line"]) - 1] for row in listed]
    assert [row["entry"] for row in listed] == originals == files["lines/raw.txt"].splitlines()
    assert len(originals) == 2
    assert [sql.strip() for name, sql in files.items() if name.startswith("sql/refine-")] == [REFINE]
    assert not any("brio" in text or "cy@" in text for text in files.values())
    again = sealed.run("seal", "export", "march", "--where", "account = 'brio'", "--to", "out", status=1)
    assert "not an empty folder" in again.stderr


@pytest.mark.parametrize(("kind", "own", "other"), [("VARCHAR", "'acme'", "'brio'"), ("INT", "1001", "2002")])
def test_export_withholds_what_is_also_anothers(lake: Lake, kind: str, own: str, other: str) -> None:
    split = f"""INSERT INTO uses SELECT part->>'a', part->>'n'
                  FROM (SELECT unnest(CAST(entry AS JSON[])) AS part FROM raw WHERE {IN_WINDOW})"""
    lake.sql(
        f"""CREATE BRONZE TABLE raw; CREATE TABLE uses (account {kind}, n INT);
            CREATE TABLE rates (account {kind} PRIMARY KEY, rate INT);
            INSERT INTO rates VALUES ({own}, 2), ({other}, 77);
            CREATE MATERIALIZED VIEW bills AS
                SELECT account, sum(n * rate) AS due FROM uses JOIN rates USING (account) GROUP BY ALL;"""
        + triggered("split", "raw", split)
    )
    mine, theirs = own.strip("'"), other.strip("'")
    lake.land_lines("raw", [f'[{{"a":"{mine}","n":1}}]', f'[{{"a":"{mine}","n":2}},{{"a":"{theirs}","n":3}}]'])
    seal(lake, "bills", "bills")
    files = exported(lake, "out", "bills", "--where", f"account = {own}")
    assert files["lines/raw.txt"] == f'[{{"a":"{mine}","n":1}}]\n'
    assert "1 line is withheld" in files["README.txt"]
    assert not any(theirs in text for name, text in files.items() if name.startswith(("lines/", "sql/", "rows")))


def test_export_tells_customers_apart_behind_a_lookup(lake: Lake) -> None:
    lake.sql(
        """CREATE BRONZE TABLE raw; CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR);
           INSERT INTO customers VALUES (1, 'acme-eu'), (2, 'acme'), (3, 'n');
           CREATE MATERIALIZED VIEW uses AS SELECT CAST(part->>'id' AS INT) AS id, CAST(part->>'n' AS INT) AS n
               FROM (SELECT unnest(CAST(entry AS JSON[])) AS part FROM raw);
           CREATE MATERIALIZED VIEW bills AS
               SELECT id, name, sum(n * CASE WHEN id = 2 THEN 1 /* secret */ ELSE 3 END) AS due
               FROM uses JOIN customers USING (id) GROUP BY ALL"""
    )
    own = '[{"id":1,"n":1,"as":"acme-eu"}]'
    lake.land_lines("raw", [own, '[{"id":1,"n":2},{"id":2,"n":77}]', '[{"id":3,"n":1}]'])
    seal(lake, "bills", "bills")
    for folder, where in [("by_name", "name = 'acme-eu'"), ("by_id", "id = 1")]:
        files = exported(lake, folder, "bills", "--where", where)
        assert files["lines/raw.txt"] == own + "\n"
        assert not any("secret" in text for text in files.values())
    assert not any("id = 2" in text for text in files.values())


def test_diff_and_plain_views_go_by_the_definitions_of_the_seal(lake: Lake) -> None:
    lake.sql(
        """CREATE TABLE uses (account VARCHAR PRIMARY KEY, month VARCHAR, cents INT);
           INSERT INTO uses VALUES ('a', '03', 1);
           CREATE VIEW doubled AS SELECT cents * 2 FROM uses"""
    )
    seal(lake, "march", "uses", "--where", "month = '03'")
    lake.sql(
        """CREATE OR REPLACE VIEW doubled AS SELECT cents * 200 FROM uses;
           ALTER TABLE uses RENAME COLUMN month TO period;
           ALTER TABLE uses ADD COLUMN month VARCHAR; UPDATE uses SET cents = 5"""
    )
    assert answers(
        lake, "SELECT change, delta_cents FROM DIFF(uses, 'march')", "FROM doubled VERSION AS OF 'march'"
    ) == [
        [("changed", 4)],
        [2],
    ]
    lake.sql("DROP VIEW doubled; ALTER TABLE uses DROP COLUMN cents")
    assert "no longer has its column cents" in lake.fails("FROM DIFF(uses, 'march')")


def test_through_a_server_with_its_scopes(books: Lake, serve: Serve) -> None:
    remote = ("--server", serve("--auth", "token").url, "--token")
    read, write, admin = (create_token(books, scope) for scope in ("read", "write", "admin"))
    narrowed = create_token(books, "read", "--allow", "invoices")
    seal(books, "march", "invoices", "--where", MARCH, *remote, read, status=1)
    seal(books, "march", "invoices", "--where", MARCH, *remote, write)
    books.run("seal", "verify", "march", *remote, read)
    assert "lines/raw.txt" in exported(books, "out", "march", "--where", "account = 'acme'", *remote, read)
    assert ask(books, "diff", "invoices", "--from", "march", *remote, narrowed) == []
    books.run("sql", "FROM raw VERSION AS OF 'march'", *remote, narrowed, status=1)
    books.run("diff", "raw", "--from", "march", *remote, narrowed, status=1)
    books.run("seal", "drop", "march", *remote, write, status=1)
    books.run("seal", "drop", "march", *remote, admin)
    assert books.rows("FROM system.seals") == []
