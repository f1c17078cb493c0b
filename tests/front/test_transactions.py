"""BEGIN to COMMIT in a script: all of it or none, and what tasks, views, the past, why and rebuilds make of it."""

import random
import sqlite3

import pytest

from harness import BINARY, Lake
from pipelines import IN_WINDOW, PER_COMMIT, answers, numbers_pipeline, parse_results, triggered
from provenance import ask, numbers_behind, values_behind, why_one
from pseudo_terminal import on_terminal
from rebuilding import N, land, rebuild, running_totals
from serving import NEVER_PUBLISH, Serve
from upkeep import assert_sound, live_objects, maintain, stored_objects
from viewing import assert_proven

BANK = """CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance INTEGER CHECK (balance >= 0));
          CREATE TABLE moves (amount INTEGER);
          INSERT INTO accounts VALUES (1, 100), (2, 0);"""
BOTH = ("SELECT balance FROM accounts ORDER BY id", "SELECT amount FROM moves ORDER BY amount")


def transfer(amount: int) -> str:
    return f"""INSERT INTO moves VALUES ({amount});
               UPDATE accounts SET balance = balance + {amount} WHERE id = 2;
               UPDATE accounts SET balance = balance - {amount} WHERE id = 1;"""


@pytest.fixture
def bank(lake: Lake) -> Lake:
    lake.sql(BANK)
    return lake


def test_it_reads_its_own_writes_and_commits_them_together(bank: Lake) -> None:
    script = f"BEGIN; {transfer(30)} {transfer(5)} {BOTH[0]}; {BOTH[1]}; COMMIT"
    result = bank.sql(script, "--format", "csv")
    assert result.text.split() == ["balance", "65", "35", "amount", "5", "30"]
    assert "committed the transaction" in result.stderr
    assert answers(bank, *BOTH) == [[65, 35], [5, 30]]
    maintain(bank)
    assert answers(bank, *BOTH) == [[65, 35], [5, 30]]
    assert_sound(bank)


@pytest.mark.parametrize(("ending", "status"), [("ROLLBACK", 0), (f"{transfer(71)} COMMIT", 1)], ids=["asked", "error"])
def test_a_rollback_leaves_nothing(bank: Lake, ending: str, status: int) -> None:
    commits = bank.rows("FROM system.commits")
    script = f"BEGIN; CREATE TABLE extra AS SELECT 1 AS n; {transfer(30)} {ending}"
    assert "rolled the transaction back" in bank.run("sql", script, status=status).stderr
    assert answers(bank, *BOTH) == [[100, 0], []]
    assert "there is no table named extra" in bank.fails("FROM extra")
    assert bank.rows("FROM system.commits") == commits
    assert stored_objects(bank) == live_objects(bank)
    assert bank.value("SELECT count(*) FROM system.service_tracker WHERE status = 'running'") == 0
    # The runs that are on record must name no table that never was.
    for command in (["cost", "--by", "table"], ["graph"], ["status"]):
        bank.run(*command)


def test_writes_to_several_tables_have_one_version(bank: Lake) -> None:
    bank.sql("BEGIN; INSERT INTO moves VALUES (1); INSERT INTO accounts VALUES (3, 1); COMMIT")
    assert bank.value("SELECT ingest_ms FROM moves") == bank.value("SELECT ingest_ms FROM accounts WHERE id = 3")


def test_no_version_of_the_past_shows_a_part_of_it(bank: Lake) -> None:
    bank.sql(f"BEGIN; {transfer(30)} {transfer(5)} COMMIT")
    first, last = bank.rows("SELECT min(ingest_ms), max(ingest_ms) FROM accounts ALL VERSIONS WHERE balance % 100 > 0")[
        0
    ]
    assert last > first

    def at(version: object) -> str:
        return f"""SELECT (SELECT list(balance ORDER BY id) FROM accounts VERSION AS OF {version}),
                          (SELECT count(*) FROM moves VERSION AS OF {version})"""

    found = answers(bank, at(first - 1), at("PREVIOUS"), *(at(version) for version in range(first, last + 1)))
    assert found == [[([100, 0], 0)]] * 2 + [[([65, 35], 2)]] * (last - first + 1)


def test_the_previous_version_is_the_one_before_the_last_commit(bank: Lake) -> None:
    previous = "SELECT amount FROM moves VERSION AS OF PREVIOUS ORDER BY amount"
    bank.sql(f"BEGIN; {transfer(30)} COMMIT; INSERT INTO moves VALUES (1)")
    assert answers(bank, previous, f"BEGIN; {transfer(2)} {previous}; ROLLBACK") == [[30], [1, 30]]


def test_a_view_and_a_lookup_see_all_of_it_at_once(bank: Lake) -> None:
    held = "SELECT sum(balance) FROM accounts"
    bank.sql(
        f"CREATE MATERIALIZED VIEW held AS SELECT ({held}) AS total, max(balance) AS most FROM accounts;"
        "CREATE TABLE seen (total BIGINT); CREATE TABLE noted (total BIGINT);"
        + triggered("look", "moves", f"INSERT INTO seen SELECT ({held}) FROM moves WHERE {IN_WINDOW}")
        + triggered(
            "note",
            "held",
            f"INSERT INTO noted SELECT total FROM held ALL VERSIONS WHERE NOT deleted AND {IN_WINDOW}",
            "WITH (per_commit = true)",
        )
    )
    bank.sql("""BEGIN; UPDATE accounts SET balance = 30 WHERE id = 2; INSERT INTO moves VALUES (30);
                UPDATE accounts SET balance = 70 WHERE id = 1; COMMIT""")
    found = answers(bank, "SELECT total FROM seen", "SELECT DISTINCT total FROM noted", "SELECT total, most FROM held")
    assert found == [[100], [100], [(100, 70)]]
    assert_proven(bank)


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("INSERT INTO moves VALUES (1); BEGIN; DELETE FROM accounts", "has no COMMIT or ROLLBACK"),
        ("INSERT INTO moves VALUES (1); COMMIT", "no transaction has begun"),
        ("BEGIN; INSERT INTO moves VALUES (1); BEGIN; COMMIT", "has begun already"),
        ("INSERT INTO moves VALUES (1); BEGIN; ROLLBACK TO s; COMMIT", "no savepoint named s"),
        ("INSERT INTO moves VALUES (1); BEGIN; EXECUTE t; COMMIT", "EXECUTE cannot run inside a transaction"),
        ("BEGIN; CREATE MATERIALIZED VIEW v AS FROM moves; COMMIT", "cannot be changed inside a transaction"),
        ("BEGIN; DROP TABLE accounts; COMMIT", "drop it first"),
        ("BEGIN; INSERT INTO moves VALUES (1); DROP TABLE moves; COMMIT", "has used moves, so COMMIT before"),
        ("BEGIN; DELETE FROM accounts; FROM rich; COMMIT", "rich would lack what this transaction has written"),
        ("BEGIN; DELETE FROM accounts; INSERT INTO moves SELECT id FROM rich; COMMIT", "rich would lack"),
        ("BEGIN; INSERT INTO moves VALUES (1); INSERT INTO moves SELECT ingest_ms % 9 FROM moves; COMMIT", "at COMMIT"),
        (
            "CREATE VIEW v AS SELECT ingest_ms % 9 FROM moves;"
            "BEGIN; INSERT INTO moves VALUES (1); INSERT INTO moves FROM v; COMMIT",
            "at COMMIT",
        ),
        ("BEGIN; CREATE TABLE gone (n INTEGER); ROLLBACK; INSERT INTO moves VALUES (1); FROM gone", "no table named"),
    ],
)
def test_what_cannot_be_right_is_refused_and_changes_nothing(bank: Lake, statements: str, message: str) -> None:
    bank.sql("CREATE MATERIALIZED VIEW rich AS SELECT id FROM accounts WHERE balance > 50")
    assert message in bank.fails(statements)
    assert answers(bank, *BOTH, "SELECT count(*) FROM rich") == [[100, 0], [], [1]]


def test_definitions_are_part_of_it(bank: Lake) -> None:
    bank.sql("""BEGIN; DROP TABLE moves; CREATE TABLE moves (amount INTEGER, note VARCHAR);
                SAVEPOINT s; CREATE TABLE undone (n INTEGER); INSERT INTO undone VALUES (1); ROLLBACK TO s;
                CREATE VIEW big AS SELECT balance FROM accounts WHERE balance > 0;
                INSERT INTO moves SELECT balance, 'opening' FROM big; COMMIT""")
    assert bank.rows("SELECT amount, note FROM moves") == [(100, "opening")]
    assert "no table named undone" in bank.fails("FROM undone")
    assert why_one(bank, "moves")["exact"]
    assert_sound(bank)


def test_a_dry_run_lists_what_would_stay(bank: Lake) -> None:
    script = "BEGIN; DELETE FROM accounts; ROLLBACK; BEGIN; INSERT INTO moves VALUES (1); COMMIT"
    assert bank.sql(script, "--dry-run", "--format", "csv").text.split() == ["action,kind,name", "write,table,moves"]
    assert answers(bank, *BOTH) == [[100, 0], []]


def test_it_is_applied_once_under_an_idempotency_key(bank: Lake) -> None:
    for _ in range(2):
        bank.sql(f"BEGIN; {transfer(30)} COMMIT", "--idempotency-key", "once")
    assert answers(bank, *BOTH) == [[70, 30], [30]]


def test_a_job_can_have_one(bank: Lake) -> None:
    script = (
        "BEGIN; INSERT INTO moves VALUES (1); INSERT INTO accounts VALUES (3, 3); INSERT INTO moves VALUES (2); COMMIT"
    )
    bank.run("run", "--service", "mover", "--", BINARY, "sql", script)
    origins = "SELECT tid, origin_row FROM moves UNION ALL SELECT tid, origin_row FROM accounts WHERE id = 3"
    assert bank.rows(f"SELECT count(DISTINCT tid), list(origin_row ORDER BY origin_row) FROM ({origins})") == [
        (1, [1, 2, 3])
    ]
    assert why_one(bank, "moves", "amount = 2")["exact"]


def test_it_works_over_http_beside_unpublished_rows(bank: Lake, serve: Serve) -> None:
    server = serve(*NEVER_PUBLISH)
    server.send_lines("raw", ["7"])
    server.sql("BEGIN; DROP TABLE raw; FROM telemetry LIMIT 0; ROLLBACK", status=None)
    server.sql("BEGIN; INSERT INTO moves SELECT entry FROM raw; DELETE FROM accounts; COMMIT")
    assert answers(bank, *BOTH) == [[], [7]]


def test_the_prompt_keeps_one_open_until_it_ends(bank: Lake) -> None:
    with on_terminal(bank, "sql") as terminal:
        terminal.read_until("ingot> ")
        for typed, shown, prompt in [
            ("BEGIN;", "", "ingot*> "),
            ("DELETE FROM accounts;", "2 rows deleted", "ingot*> "),
            ("FROM nowhere;", "no table named", "ingot*> "),
            ("COMMIT;", "so it is rolled back", "ingot> "),
            ("BEGIN; INSERT INTO moves VALUES (1);", "", "ingot*> "),
            ("COMMIT;", "committed", "ingot> "),
            ("BEGIN; DELETE FROM accounts;", "", "ingot*> "),
        ]:
            terminal.type(typed + "\n")
            assert shown in terminal.read_until(prompt)
        terminal.type("exit\n")
        assert "so it is rolled back" in terminal.read_to_end()
    assert answers(bank, *BOTH) == [[100, 0], [1]]


def test_why_and_impact_go_through_each_statement(lake: Lake) -> None:
    lake.sql(numbers_pipeline() + "CREATE TABLE picked (n BIGINT); CREATE TABLE sums (k BIGINT PRIMARY KEY, n BIGINT)")
    source = land(lake, 1, 2, 30, 40)
    lake.sql("""BEGIN;
                INSERT INTO picked SELECT n FROM silver WHERE n < 10;
                INSERT INTO sums SELECT 1, sum(n) FROM picked;
                INSERT INTO picked SELECT n FROM silver WHERE n = 30;
                INSERT INTO sums SELECT 2, sum(n) FROM picked;
                UPDATE sums SET n = n + (SELECT max(n) FROM silver WHERE n = 40) WHERE k = 1;
                COMMIT""")
    for _ in ("fresh", "merged"):
        assert numbers_behind(lake, "sums", "k = 2") == {33: [1, 2, 30]}
        assert values_behind(why_one(lake, "picked", "n = 30")) == [30]
        assert lake.value("SELECT n FROM sums WHERE k = 1") == 43
        assert "sums" in str(ask(lake, "impact", source))
        maintain(lake)


def test_a_rebuild_applies_its_corrections_as_they_were(lake: Lake) -> None:
    lake.sql(numbers_pipeline() + running_totals("silver") + "CREATE TABLE credits (n BIGINT)")
    land(lake, 1, 2)
    lake.sql("""BEGIN;
                INSERT INTO credits VALUES (100);
                UPDATE totals SET n = n * 2 + (SELECT sum(n) FROM credits);
                INSERT INTO credits VALUES (5000);
                UPDATE totals SET n = n * 10 WHERE parity = 1;
                COMMIT""")
    land(lake, 3, 4)
    totals = "SELECT n FROM totals ORDER BY parity"
    for table in ("totals", "silver", "totals"):
        assert answers(lake, totals) == [[108, 1023]]
        rebuild(lake, table)
    assert answers(lake, totals) == [[108, 1023]]


@pytest.mark.parametrize("frame", ["BEGIN; {} COMMIT", "{}"], ids=["together", "one by one"])
def test_corrections_that_read_each_others_tables_stay_as_they_were(lake: Lake, frame: str) -> None:
    script = "CREATE BRONZE TABLE raw;"
    for name in "ab":
        insert = f"INSERT INTO {name} SELECT {N}, {N} FROM raw WHERE {IN_WINDOW}"
        script += f"CREATE TABLE {name} (k BIGINT PRIMARY KEY, n BIGINT);" + triggered(f"fill_{name}", "raw", insert)
    lake.sql(script)
    land(lake, 100, 7)
    add = "UPDATE {} SET n = n + (SELECT n FROM {} WHERE k = 100) WHERE k = 100;"
    lake.sql(frame.format((add.format("a", "b") + add.format("b", "a")) * 2))
    land(lake, 8)
    both = [f"SELECT n FROM {name} WHERE k = 100" for name in "ab"]
    assert answers(lake, *both) == [[500], [800]]
    for table in ("b", "a", "b", "raw", "a"):
        rebuild(lake, table)
        assert answers(lake, *both) == [[500], [800]], table
    lake.run("retract", "raw", "--where", f"{N} = 7")
    assert answers(lake, *both, "SELECT count(*) FROM a") == [[500], [800], [2]]


def test_a_task_takes_it_as_one_commit(bank: Lake) -> None:
    mirror = f"""MERGE INTO mirror USING (FROM accounts ALL VERSIONS WHERE {IN_WINDOW}) AS s ON mirror.id = s.id
                  WHEN MATCHED AND s.deleted THEN DELETE WHEN MATCHED THEN UPDATE SET balance = s.balance
                  WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.balance)"""
    total = "INSERT INTO sums SELECT sum(balance) FROM accounts VERSION AS OF :current_version"
    count = f"INSERT INTO counts SELECT count(*) FROM moves WHERE {IN_WINDOW}"
    bank.sql(
        "CREATE TABLE mirror (id INT PRIMARY KEY, balance INT); CREATE TABLE sums (n INT); CREATE TABLE counts (n INT);"
        + triggered("copy", "accounts", mirror)
        + triggered("add_up", "accounts", total, PER_COMMIT)
        + triggered("tally", "moves", count, PER_COMMIT)
    )
    passing = "INSERT INTO accounts VALUES (3, 5); DELETE FROM accounts WHERE id = 3;"
    bank.sql(f"BEGIN; {transfer(30)} {passing} {transfer(5)} COMMIT; BEGIN; {transfer(1)} COMMIT", "--tasks", "none")
    maintain(bank)
    selects = (
        "SELECT n FROM sums",
        "SELECT n FROM counts ORDER BY ingest_ms",
        "SELECT list(balance ORDER BY id) FROM mirror ALL VERSIONS GROUP BY ingest_ms ORDER BY ingest_ms",
    )
    expected = [[100, 100, 100], [2, 1], [[100, 0], [65, 35], [64, 36]]]
    assert answers(bank, *selects) == expected
    assert why_one(bank, "mirror", "id = 1")["exact"]
    rebuild(bank, "accounts")
    rebuild(bank, "moves")
    assert answers(bank, *selects) == expected


def test_replayed_corrections_reach_a_task_as_one_commit_too(lake: Lake) -> None:
    total = "INSERT INTO sums SELECT sum(n) FROM totals VERSION AS OF :current_version"
    lake.sql(numbers_pipeline() + running_totals("silver") + "CREATE TABLE sums (n INT);")
    lake.sql(triggered("watch", "totals", total, PER_COMMIT))
    land(lake, 40, 61)
    lake.sql("BEGIN; UPDATE totals SET n = n + 30 WHERE parity = 0; UPDATE totals SET n = n - 30 WHERE parity = 1; END")
    assert answers(lake, "SELECT n FROM sums") == [[101, 101]]
    rebuild(lake, "silver")
    assert answers(lake, "SELECT n FROM sums", "SELECT n FROM totals ORDER BY n") == [[101, 101], [31, 70]]


def test_its_versions_do_not_run_ahead_of_the_clock(bank: Lake, serve: Serve) -> None:
    server = serve()
    server.sql("BEGIN;" + "INSERT INTO moves VALUES (1);" * 300 + "COMMIT")
    assert server.value("SELECT max(ingest_ms) <= epoch_ms(now()) + 1 FROM moves")


def test_a_rebuild_keeps_it_ahead_of_the_runs_that_it_fired(lake: Lake) -> None:
    lake.sql("CREATE TABLE given (n BIGINT);" + running_totals("given") + "INSERT INTO given VALUES (1)")
    lake.sql("BEGIN; UPDATE totals SET n = n * 10; UPDATE totals SET n = n * 10; INSERT INTO given VALUES (3); COMMIT")
    for _ in range(3):
        assert lake.value("SELECT n FROM totals") == 103
        rebuild(lake, "totals")


@pytest.mark.parametrize("seed", range(4))
def test_random_transactions_agree_with_sqlite(lake: Lake, seed: int) -> None:
    chance = random.Random(seed)
    model = sqlite3.connect(":memory:", autocommit=True)
    tables = "CREATE TABLE keyed (k BIGINT PRIMARY KEY, n BIGINT); CREATE TABLE plain (k BIGINT, n BIGINT);"
    model.executescript(tables)
    lake.sql(
        tables
        + "CREATE MATERIALIZED VIEW joined AS "
        + "SELECT k, sum(plain.n + keyed.n) AS n FROM plain JOIN keyed USING (k) GROUP BY k"
    )
    reads = ["SELECT k, n FROM keyed ORDER BY k", "SELECT k, n FROM plain ORDER BY k, n"]

    def write() -> str:
        k, n = chance.randrange(6), chance.randrange(100)
        return chance.choice([
            f"INSERT INTO keyed VALUES ({k}, {n}) ON CONFLICT DO NOTHING",
            f"UPDATE keyed SET n = n + {n} WHERE k = {k}",
            f"UPDATE keyed SET n = n + (SELECT count(*) FROM plain) WHERE k <= {k}",
            f"DELETE FROM keyed WHERE k = {k}",
            f"INSERT INTO plain SELECT k, n FROM keyed WHERE k >= {k}",
            f"INSERT INTO plain VALUES ({k}, {n})",
        ])  # fmt: skip

    for _ in range(2):
        statements = []
        for _ in range(4):
            statements += ["BEGIN", "SAVEPOINT s"]
            for _ in range(10):
                statements.append(
                    chance.choice([write(), write(), write(), write(), *reads, "SAVEPOINT s", "ROLLBACK TO s"])
                )
            statements += [chance.choice(["COMMIT", "COMMIT", "ROLLBACK"]), write(), *reads]
        expected = [rows for sql in statements if (rows := model.execute(sql).fetchall()) or sql in reads]
        text = lake.sql(";\n".join(statements), "--format", "json").text
        assert [[tuple(row.values()) for row in rows] for rows in parse_results(text)] == expected
        maintain(lake)
    assert answers(lake, *reads) == [model.execute(sql).fetchall() for sql in reads]
    assert_proven(lake)
    assert_sound(lake)
