"""Erasure leaves other people's rows and amounts alone, and says what it leaves of the person."""

import hashlib
import json

import pytest

from books import erase, seal, traces
from harness import Lake
from pipelines import IN_WINDOW, answers, triggered
from rebuilding import expire_all

FIELDS = (
    "entry->>'id' AS id, entry->>'account' AS account, entry->>'email' AS email, CAST(entry->>'cents' AS INT) AS cents"
)
EVENTS = f"CREATE BRONZE TABLE raw; CREATE MATERIALIZED VIEW events AS SELECT {FIELDS} FROM raw;"
IS_ANN = "email = 'ann@x.com'"
BY_ACCOUNT = "SELECT account, sum(cents) AS cents FROM events GROUP BY ALL"


def event(id: str, email: str, cents: int, account: str = "acme", **more):
    return {"id": id, "account": account, "email": email, "cents": cents, **more}


USAGE = [event("e1", "ann@x.com", 100), event("e2", "bob@x.com", 30), event("e3", "ann@x.com", 5)]


def view(name: str, query: str) -> str:
    return f"CREATE MATERIALIZED VIEW {name} AS {query};"


def warnings_of(lake: Lake, table: str, where: str, *flags: str) -> str:
    return lake.run("erase", table, "--where", where, *flags).stderr


def refusal_of(lake: Lake, table: str, where: str) -> str:
    refusal = lake.run("erase", table, "--where", where, status=1).stderr
    assert lake.rows("FROM system.erasures") == []
    return refusal


def test_a_resend_is_not_billed_again(lake: Lake) -> None:
    lake.sql(
        "CREATE BRONZE TABLE raw;"
        + view("events", f"SELECT DISTINCT ON (id) {FIELDS} FROM raw")
        + view("t", BY_ACCOUNT)
    )
    lake.land_lines("raw", USAGE)
    lake.land_lines("raw", USAGE[::-1])
    erase(lake, "events", IS_ANN)
    assert traces(lake, "ann@x.com") == set()
    lake.land_lines("raw", [event("e1", "ann@x.com", 100, retry=2), event("e4", "bob@x.com", 1)])
    assert lake.rows("SELECT account, cents FROM t") == [("acme", 136)]
    lake.run("check", "--views")


def test_nor_is_it_by_a_task_that_skips_conflicts(lake: Lake) -> None:
    refine = f"INSERT INTO events SELECT {FIELDS} FROM raw WHERE {IN_WINDOW} ON CONFLICT DO NOTHING"
    lake.sql(
        "CREATE BRONZE TABLE raw;"
        "CREATE TABLE events (id VARCHAR PRIMARY KEY, account VARCHAR, email VARCHAR, cents INT);"
        + triggered("refine", "raw", refine)
        + view("t", BY_ACCOUNT)
    )
    lake.land_lines("raw", USAGE)
    erase(lake, "events", IS_ANN)
    lake.land_lines("raw", [event("e1", "ann@x.com", 100, retry=2), event("e4", "bob@x.com", 1)])
    assert lake.rows("SELECT account, cents FROM t") == [("acme", 136)]


def test_views_go_on_for_the_others(lake: Lake) -> None:
    middle = "SELECT account, median(cents) AS middle, max(cents) AS most, sum(cents) AS cents FROM events GROUP BY ALL"
    top = "SELECT email, cents FROM events ORDER BY cents DESC LIMIT 2"
    lake.sql(EVENTS + view("middle", middle) + view("top", top))
    lake.land_lines("raw", USAGE)
    assert "view top" not in refusal_of(lake, "events", IS_ANN)
    assert "view middle computes totals again" in warnings_of(lake, "events", IS_ANN, "--force")
    lake.run("check", "--views")
    lake.land_lines("raw", [event("e4", "bob@x.com", 1)])
    assert answers(lake, "SELECT most, cents FROM middle", "SELECT cents FROM top ORDER BY 1") == [
        [(100, 136)],
        [1, 30],
    ]


@pytest.mark.parametrize(
    ("person", "other"), [("ann@x.com", "jo.ann@x.com"), ("user-1", "user-1-2"), ("Zoë Müller", "Zoë")]
)
def test_a_longer_or_shorter_name_is_anothers(lake: Lake, person: str, other: str) -> None:
    lake.sql(EVENTS + view("t", "SELECT email, sum(cents) AS cents FROM events GROUP BY ALL"))
    lake.land_lines("raw", [json.dumps(event("e1", person, 100)), event("e2", other, 30)])
    erase(lake, "raw", f"entry->>'email' = '{person}'")
    assert lake.rows("SELECT email, cents FROM t ORDER BY cents") == [(other, 30), ("erased-1-1", 100)]


def test_a_key_that_has_passed_to_another_stays(lake: Lake) -> None:
    lake.sql("CREATE TABLE seats (id INT PRIMARY KEY, email VARCHAR); INSERT INTO seats VALUES (4, 'ann@x.com')")
    lake.sql("UPDATE seats SET email = 'dan@x.com'")
    assert "match only in old versions" in warnings_of(lake, "seats", IS_ANN)
    assert (lake.rows("SELECT id, email FROM seats"), traces(lake, "ann@x.com")) == ([(4, "dan@x.com")], set())


def test_a_dropped_column_and_a_list_of_requests(lake: Lake) -> None:
    lake.sql(EVENTS + "CREATE TABLE sent (email VARCHAR, cents INT)")
    lake.land_lines("raw", USAGE)
    lake.sql("INSERT INTO sent SELECT email, sum(cents) FROM events GROUP BY ALL; ALTER TABLE sent DROP COLUMN email")
    erase(lake, "events", "regexp_matches(email, '^an+@')")
    lake.run("erase", "events", "--where", IS_ANN, status=1)
    assert (answers(lake, "SELECT cents FROM sent ORDER BY 1"), traces(lake, "ann@x.com")) == ([[30, 105]], set())


def test_a_sealed_balance_keeps_its_account(lake: Lake) -> None:
    add = f"""MERGE INTO balances t USING (SELECT account, cents FROM events WHERE {IN_WINDOW}) s
                 ON t.account = s.account
               WHEN MATCHED THEN UPDATE SET cents = t.cents + s.cents
               WHEN NOT MATCHED THEN INSERT VALUES (s.account, s.cents)"""
    lake.sql(
        EVENTS
        + "CREATE TABLE balances (account VARCHAR PRIMARY KEY, cents BIGINT);"
        + triggered("add_up", "events", add)
    )
    for line in [*USAGE, event("e4", "ann@x.com", 7, "solo")]:
        lake.land_lines("raw", [line])
    seal(lake, "march", "balances")
    erase(lake, "events", IS_ANN)
    balances = [("acme", 135), ("solo", 7)]
    assert answers(
        lake,
        "SELECT account, cents FROM balances ORDER BY 1",
        "SELECT account, cents FROM balances VERSION AS OF 'march' ORDER BY 1",
        "FROM DIFF(balances, 'march')",
    ) == [balances, balances, []]


def test_what_is_everyones_stays(lake: Lake) -> None:
    lake.sql(
        EVENTS
        + "CREATE TABLE plans (account VARCHAR PRIMARY KEY, quota INT); INSERT INTO plans VALUES ('acme', 10);"
        + view("charges", "SELECT email, cents * quota AS cents FROM plans JOIN events USING (account)")
        + "CREATE TABLE users (email VARCHAR PRIMARY KEY, quota INT);"
        + "INSERT INTO users SELECT 'cy@x.com', quota FROM plans"
    )
    lake.land_lines("raw", USAGE)
    assert "begins with plans" in lake.run("erase", "charges", "--where", IS_ANN, status=1).stderr
    assert "plans keeps the rows that these were copied from" in warnings_of(lake, "users", "email = 'cy@x.com'")
    assert answers(lake, "SELECT account, quota FROM plans", "FROM users") == [[("acme", 10)], []]


def test_a_rebuild_below_a_marked_total_needs_force(lake: Lake) -> None:
    lake.sql(
        EVENTS
        + view("by_user", "SELECT email, sum(cents) AS cents FROM events GROUP BY ALL")
        + view("of_x", "SELECT sum(cents) AS cents FROM by_user WHERE email LIKE '%@x.com'")
    )
    lake.land_lines("raw", USAGE)
    erase(lake, "events", IS_ANN)
    lake.run("check", "--views")
    assert "marks in the place of values of by_user" in lake.run("rebuild", "of_x", status=1).stderr
    assert lake.value("SELECT cents FROM of_x") == 135


def test_an_account_may_be_that_of_expired_rows(lake: Lake) -> None:
    lake.sql(EVENTS + view("t", BY_ACCOUNT))
    lake.land_lines("raw", USAGE[1:2])
    expire_all(lake, "raw")
    expire_all(lake, "events")
    lake.land_lines("raw", USAGE[:1])
    refusal = lake.run("erase", "events", "--where", f"account = 'acme' AND {IS_ANN}", status=1)
    assert "Name only what is the person's own" in refusal.stderr
    erase(lake, "events", IS_ANN)
    assert lake.rows("SELECT account, cents FROM t") == [("acme", 130)]


def test_it_warns_of_what_it_cannot_keep_or_take(lake: Lake) -> None:
    again = f"""MERGE INTO again t USING (SELECT account, sum(cents) AS cents FROM events
                 WHERE account IN (SELECT account FROM events WHERE {IN_WINDOW}) GROUP BY ALL) s
                    ON t.account = s.account
                 WHEN MATCHED THEN UPDATE SET cents = s.cents
                 WHEN NOT MATCHED THEN INSERT VALUES (s.account, s.cents)"""
    lake.sql(
        EVENTS + "CREATE TABLE again (account VARCHAR PRIMARY KEY, cents BIGINT);" + triggered("total", "events", again)
    )
    path = lake.folder / "of ann@x.com"
    path.write_text("".join(json.dumps(line) + "\n" for line in USAGE))
    lake.land("raw", path)
    lake.sql(
        "CREATE TABLE notes AS SELECT email, id AS note FROM events; INSERT INTO notes VALUES ('ann@x.com', 'Elm St')"
    )
    assert "task total computes totals again from the old rows of events" in refusal_of(lake, "events", IS_ANN)
    warnings = warnings_of(lake, "events", IS_ANN, "--force")
    for part in [
        "task total computes totals again",
        "raw keeps 'ann@x.com' in the source",
        "notes has rows that were typed in",
    ]:
        assert part in warnings


@pytest.mark.parametrize(
    "query",
    [
        "SELECT account, sum(cents) AS cents FROM events GROUP BY ROLLUP (account)",
        "SELECT account, count(DISTINCT email) AS users, count(DISTINCT id) AS ids FROM events GROUP BY ALL",
        "SELECT id, sum(cents) OVER (PARTITION BY account ORDER BY id) AS balance FROM events",
        "SELECT id, cents / sum(cents) OVER () AS share FROM events",
        "SELECT account, (SELECT sum(cents) FROM events e WHERE e.account = a.account) AS cents FROM accounts a",
        "SELECT account, median(cents) AS cents FROM (SELECT DISTINCT ON (id) * FROM events) GROUP BY ALL",
    ],
)
def test_a_total_that_cannot_keep_its_amounts_stops_it(lake: Lake, query: str) -> None:
    lake.sql(EVENTS + "CREATE TABLE accounts AS SELECT 'acme' AS account;" + view("t", query))
    lake.land_lines("raw", USAGE)
    assert "view t computes totals again from the old rows of events" in refusal_of(lake, "events", IS_ANN)
    assert lake.value("SELECT count(*) FROM events") == 3


def test_the_same_over_totals_keeps_them(lake: Lake) -> None:
    lake.sql(
        EVENTS
        + view("by_user", "SELECT account, email, sum(cents) AS cents FROM events GROUP BY ALL")
        + view("t", "SELECT sum(cents) AS cents, count(DISTINCT email) AS users FROM by_user GROUP BY ROLLUP (account)")
    )
    lake.land_lines("raw", USAGE)
    erase(lake, "events", IS_ANN)
    lake.land_lines("raw", [event("e4", "bob@x.com", 1)])
    assert lake.rows("SELECT cents, users FROM t") == [(136, 2), (136, 2)]


def test_the_next_maximum_may_be_an_erased_one(lake: Lake) -> None:
    lake.sql(
        "CREATE TABLE seats (email VARCHAR PRIMARY KEY, n INT);"
        "INSERT INTO seats VALUES ('ann@x.com', 8), ('bob@x.com', 9), ('cy@x.com', 1);"
        + view("t", "SELECT max(n) AS most FROM seats")
    )
    erase(lake, "seats", IS_ANN)
    assert "the next may be an erased one" in lake.fails("UPDATE seats SET n = 2 WHERE n = 9")
    lake.run("rebuild", "t", "--force")
    assert lake.value("SELECT most FROM t") == 2


def test_an_adjustment_that_is_due_stops_it(lake: Lake) -> None:
    lake.sql(
        EVENTS
        + "CREATE TABLE plans (account VARCHAR PRIMARY KEY, rate INT); INSERT INTO plans VALUES ('acme', 2);"
        + view("charges", "SELECT email, cents * rate AS cents FROM events JOIN plans USING (account)")
    )
    lake.land_lines("raw", USAGE)
    seal(lake, "march", "charges")
    erase(lake, "events", IS_ANN, "--dry-run")
    lake.sql("UPDATE plans SET rate = 3")
    assert "from the seal march has adjustments for these rows" in refusal_of(lake, "events", IS_ANN)
    erase(lake, "events", IS_ANN, "--force")
    assert lake.value("SELECT sum(delta_cents) FROM DIFF(charges, 'march')") == 30


def test_labels_that_are_made_of_a_value_go_too(lake: Lake) -> None:
    labels = "md5(e.email) AS hash, split_part(email, '@', 1) AS login, split_part(email, '@', 2) AS domain"
    lake.sql(
        EVENTS + view("t", f"SELECT {labels}, encode(email) AS bytes, sum(cents) AS cents FROM events e GROUP BY ALL")
    )
    lake.land_lines("raw", [event("e1", "annzörk@x.com", 100), USAGE[1]])
    codes = "reverse(email) AS code, id || '-' || email AS reference"
    lake.sql(f"CREATE TABLE sent AS SELECT {codes}, sum(cents) AS cents FROM events GROUP BY ALL")
    erase(lake, "raw", "entry->>'email' = 'annzörk@x.com'")
    assert traces(lake, "annz", "znna", hashlib.md5("annzörk@x.com".encode()).hexdigest()) == set()
    assert lake.rows("SELECT login LIKE 'erased-%', domain, cents FROM t ORDER BY cents") == [
        (False, "x.com", 30),
        (True, "x.com", 100),
    ]


def test_a_name_whose_rows_have_all_expired_leaves_the_totals(lake: Lake) -> None:
    lake.sql(EVENTS + view("t", "SELECT account, count(DISTINCT email) AS users FROM events GROUP BY ALL"))
    lake.land_lines("raw", USAGE)
    expire_all(lake, "raw")
    expire_all(lake, "events")
    for where in ["email = 'nobody@x.com'", "email <> 'ann@x.com'", "lower(account) = 'acme'"]:
        assert "no row of events matches" in refusal_of(lake, "events", where)
    assert erase(lake, "events", IS_ANN) == {"t (its state)": (0, 1)}
    assert (lake.rows("SELECT account, users FROM t"), traces(lake, "ann@x.com")) == ([("acme", 2)], set())


def test_a_word_that_sql_gives_for_others_stays(lake: Lake) -> None:
    lake.sql(
        "CREATE TABLE people (id INT PRIMARY KEY, name VARCHAR, street VARCHAR);"
        "CREATE TABLE orders (person_id INT, code INT);"
        "INSERT INTO people VALUES (1, 'Ada', 'Elmzork'), (2, 'Bob', 'Oak');"
        "INSERT INTO orders VALUES (1, 1), (2, 2778);"
        + view("t", "SELECT id, street, hex(code) AS label FROM orders JOIN people ON id = person_id")
    )
    warnings = warnings_of(lake, "people", "id = 1")
    assert "'ada' is also what hex(code) gives for other rows" in warnings
    assert "t keeps rows that meet the condition" in warnings
    assert (lake.value("SELECT label FROM t WHERE id = 2"), traces(lake, "Elmzork")) == ("ADA", set())


def test_a_join_that_begins_with_others_rows_is_erased_from_above(lake: Lake) -> None:
    lake.sql(
        EVENTS
        + "CREATE TABLE plans (account VARCHAR PRIMARY KEY); INSERT INTO plans VALUES ('acme');"
        + view("charges", "SELECT account, email, cents FROM plans LEFT JOIN events USING (account)")
    )
    lake.land_lines("raw", USAGE)
    assert "would make those rows again from events" in refusal_of(lake, "charges", IS_ANN)
    erase(lake, "events", IS_ANN)
    lake.run("check", "--views")
    assert traces(lake, "ann@x.com") == set()
