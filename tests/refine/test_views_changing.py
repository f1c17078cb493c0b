"""CREATE OR REPLACE and `ingot apply` derive views again, and swap them in at once."""

from pathlib import Path

import pytest

from harness import Argument, Lake
from pipelines import IN_WINDOW, triggered
from provenance import ask, values_behind, why_one
from rebuilding import catalog_state
from serving import Serve, create_token
from viewing import CHAIN, QTY, TOTALS, USAGE, assert_proven, replaced, rows_of, use, view

DOUBLED = USAGE.replace(QTY, f"2 * {QTY}")


@pytest.fixture
def used(lake: Lake) -> Lake:
    lake.sql(CHAIN)
    use(lake, ("a", 1), ("b", 10), ("b", "$100"))
    return lake


def plan_of(lake: Lake, *words: Argument) -> set[tuple[str, str, str]]:
    return {(row["action"], row["kind"], row["name"]) for row in ask(lake, "apply", *words) if not row["measure"]}


def test_replacing_a_view_derives_those_below_it_and_reports(used: Lake) -> None:
    report = used.sql(replaced("usage", DOUBLED)).stderr
    assert "usage: rows 2 -> 2, sum(qty) 11 -> 22, rejects 1 -> 1\ntotals: rows 2 -> 2, sum(qty) 11 -> 22" in report
    use(used, ("a", 5))
    assert rows_of(used, "totals") == [("a", 12), ("b", 20)]
    assert values_behind(why_one(used, "totals", "account = 'a'"), "qty") == [1, 5]
    assert_proven(used)


def test_the_same_query_changes_nothing_and_another_needs_or_replace(used: Lake) -> None:
    before = catalog_state(used)
    used.sql(CHAIN + replaced("totals", TOTALS))
    assert "CREATE OR REPLACE" in used.fails(view("usage", DOUBLED))
    assert catalog_state(used) == before


@pytest.mark.parametrize(
    "query", ["SELECT entry AS account FROM raw", f"SELECT 'a' AS account, {2**63 - 1} AS qty FROM raw"]
)
def test_a_replacement_that_breaks_a_view_below_changes_nothing(used: Lake, query: str) -> None:
    assert "totals" in used.fails(replaced("usage", query))
    use(used, ("a", 5))
    assert rows_of(used, "totals") == [("a", 6), ("b", 10)]


def test_a_plain_view_is_followed_when_it_is_replaced(used: Lake) -> None:
    used.sql("CREATE VIEW big AS FROM usage WHERE qty > 5;" + view("bigs", "SELECT count(*) AS n FROM big"))
    used.sql("CREATE OR REPLACE VIEW big AS FROM usage WHERE qty > 0")
    assert rows_of(used, "bigs") == [(2,)]


def test_a_star_takes_a_new_column_only_when_it_is_replaced(lake: Lake) -> None:
    lake.sql("CREATE TABLE t (a INT); INSERT INTO t VALUES (1);" + view("copy", "FROM t"))
    lake.sql("ALTER TABLE t ADD COLUMN b INT; INSERT INTO t VALUES (2, 20)")
    assert rows_of(lake, "copy") == [(1,), (2,)]
    lake.sql(replaced("copy", "FROM t"))
    assert rows_of(lake, "copy") == [(1, None), (2, 20)]


def test_a_triggered_task_below_follows_and_what_was_sent_stays(used: Lake) -> None:
    used.sql(
        "CREATE TABLE copied (qty BIGINT); CREATE TABLE sent (qty BIGINT); CREATE TABLE frozen AS FROM totals;"
        "CREATE TASK send AS INSERT INTO sent SELECT qty FROM totals;"
        + triggered("copy", "usage", f"INSERT INTO copied SELECT qty FROM usage WHERE {IN_WINDOW}")
    )
    used.sql("EXECUTE send")
    used.sql(replaced("usage", DOUBLED))
    sums = [used.value(f"SELECT sum(qty) FROM {table}") for table in ("totals", "copied", "sent", "frozen")]
    assert sums == [22, 22, 11, 11]


def test_apply_takes_files_in_any_order_and_then_has_nothing_to_do(lake: Lake) -> None:
    use(lake, ("a", 1))
    lake.write("sql/a.sql", view("totals", TOTALS))
    lake.write("sql/below/b.sql", view("usage", USAGE))
    lake.write("sql/notes.txt", "not SQL")
    assert plan_of(lake, "sql") == {("create", "materialized view", name) for name in ("usage", "totals")}
    assert rows_of(lake, "totals") == [("a", 1)]
    before = catalog_state(lake)
    assert plan_of(lake, "sql") == set()
    assert catalog_state(lake) == before


def test_a_dry_run_shows_rows_sums_and_rejects_and_changes_nothing(used: Lake) -> None:
    mended = used.write("all.sql", CHAIN.replace("entry->>'qty'", "ltrim(entry->>'qty', '$')"))
    before = catalog_state(used)
    shown = ask(used, "apply", mended, "--dry-run")
    assert catalog_state(used) == before
    measures = {(row["name"], row["measure"]): (row["before"], row["after"]) for row in shown}
    expected = {("usage", "rows"): (2, 3), ("usage", "rejects"): (1, 0), ("totals", "sum(qty)"): (11, 111)}
    assert expected.items() <= measures.items()
    assert ask(used, "apply", mended) == shown
    assert rows_of(used, "totals") == [("a", 1), ("b", 110)]


def test_only_prune_drops_and_never_raw_lines(used: Lake) -> None:
    used.sql("CREATE TABLE notes (note VARCHAR)")
    files = used.write("usage.sql", view("usage", USAGE))
    assert "the files lack materialized view totals, table notes" in used.run("apply", files).stderr
    assert "define nothing" in used.run("apply", used.write("empty.sql", ""), "--prune", status=1).stderr
    assert len(rows_of(used, "totals")) == 2
    assert plan_of(used, files, "--prune") == {("drop", "materialized view", "totals"), ("drop", "table", "notes")}
    assert used.value("SELECT count(*) FROM raw") == 3


def test_apply_alters_and_renames_tables(lake: Lake) -> None:
    lake.sql("CREATE TABLE t (a INT, b INT, c INT); INSERT INTO t VALUES (1, 2, 3)")
    files = lake.write(
        "u.sql",
        """CREATE TABLE u (a BIGINT, renamed INT, d VARCHAR);
           ALTER TABLE t RENAME TO u; ALTER TABLE u RENAME COLUMN b TO renamed""",
    )
    assert "u has the column c, which the files lack" in lake.run("apply", files, status=1).stderr
    lake.run("apply", files, "--prune")
    assert lake.query("SELECT a, renamed, d, typeof(a) AS type FROM u") == [
        {"a": 1, "renamed": 2, "d": None, "type": "BIGINT"}
    ]
    assert plan_of(lake, files) == set()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("INSERT INTO t VALUES (1)", "definitions alone"),
        ("DROP MATERIALIZED VIEW totals", "--prune"),
        (view("usage", USAGE), "defined in a.sql already"),
        (view("more", "SELECT nothing FROM usage"), "nothing"),
    ],
)
def test_a_bad_file_is_named_with_its_line_and_nothing_is_applied(used: Lake, text: str, cause: str) -> None:
    used.write("a.sql", view("usage", DOUBLED))
    used.write("b.sql", f"-- A comment\n{text}")
    before = catalog_state(used)
    error = used.run("apply", "a.sql", "b.sql", status=1).stderr
    assert (cause in error, "line 2" in error, "b.sql" in error) == (True, True, True), error
    assert catalog_state(used) == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_definition(used: Lake, encoding: str) -> None:
    assert plan_of(used, used.write("all.sql", CHAIN.replace(" FROM", "\r\nFROM").encode(encoding))) == set()


@pytest.mark.parametrize("blank", ["\u00a0", "\u2009", "\u3000"])
def test_blanks_pasted_from_a_page_are_blanks_outside_quotes(used: Lake, blank: str) -> None:
    lines = view("lines", "SELECT count(*) AS n, 'a b' AS label FROM raw WHERE entry IS JSON OBJECT")
    used.run("apply", used.write("pasted.sql", lines.replace(" ", blank)))
    assert rows_of(used, "lines") == [(3, f"a{blank}b")]


def test_apply_works_through_a_server_with_a_token_that_may_write(used: Lake, serve: Serve) -> None:
    reader, writer = create_token(used, "read"), create_token(used, "write")
    server = serve()
    remote = Lake(used.folder)
    remote.location = ["--server", server.url]
    files: Path = used.write("usage.sql", view("usage", DOUBLED))
    remote.run("apply", files, env={"INGOT_TOKEN": reader}, status=1)
    assert rows_of(used, "totals") == [("a", 1), ("b", 10)]
    assert "sum(qty)" in remote.run("apply", files, env={"INGOT_TOKEN": writer}).text
    assert rows_of(used, "totals") == [("a", 2), ("b", 20)]
