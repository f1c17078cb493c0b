"""Tasks that read other tables: as of when, and what becomes of a row whose partner comes late."""

import json

import pytest

from harness import Lake
from pipelines import status_of, triggered
from provenance import ask, values_behind, why_one
from rebuilding import rebuild, retract
from serving import NEVER_PUBLISH, Serve

TABLES = """CREATE BRONZE TABLE raw; CREATE TABLE prices (meter VARCHAR PRIMARY KEY, price BIGINT, plan VARCHAR);
            CREATE TABLE charges (n BIGINT, amount BIGINT);"""
N = "CAST(r.entry->>'n' AS BIGINT)"
METER = "(r.entry->>'meter')"
W = "r.ingest_ms > :parent_version"
RATE = f"INSERT INTO charges SELECT {N}, {N} * p.price FROM raw r JOIN prices p ON p.meter = {METER} WHERE {W}"


def use(lake, meter, n, *flags):
    return lake.land_lines("raw", [{"meter": meter, "n": n}], *flags)


def set_price(lake, meter, price, *flags):
    merge = f"""MERGE INTO prices p USING (VALUES ('{meter}', {price})) s(meter, price) ON p.meter = s.meter
                WHEN MATCHED THEN UPDATE SET price = s.price
                WHEN NOT MATCHED THEN INSERT VALUES (s.meter, s.price, 'pro')"""
    return lake.sql(merge, *flags)


def charges(lake):
    return lake.rows("SELECT n, amount FROM charges ORDER BY ALL")


def waiting(lake):
    return lake.value("SELECT count(*) FROM system.rejects WHERE waiting")


@pytest.mark.parametrize("tasks", ["end", "none"])
def test_a_row_is_priced_as_of_its_arrival_or_its_partners(lake: Lake, tasks: str) -> None:
    lake.sql(TABLES + triggered("rate", "raw", RATE))
    use(lake, "api", 1, "--tasks", tasks)
    set_price(lake, "sms", 9, "--tasks", tasks)
    set_price(lake, "api", 10, "--tasks", tasks)
    use(lake, "api", 2, "--tasks", tasks)
    set_price(lake, "api", 100, "--tasks", tasks)
    use(lake, "api", 3, "--tasks", tasks)
    lake.run("maintain")

    assert charges(lake) == [(1, 10), (2, 20), (3, 300)]
    lake.run("status", "--check")
    assert [values_behind(why_one(lake, "charges", f"n = {n}")) for n in (1, 2)] == [[1], [2]]
    assert "prices has changed since" in lake.run("rebuild", "charges").stderr
    assert charges(lake) == [(1, 10), (2, 20), (3, 300)]
    rebuild(lake, "charges", "--lookups", "now")
    assert charges(lake) == [(1, 100), (2, 200), (3, 300)]
    set_price(lake, "api", 7)
    rebuild(lake, "charges")
    assert charges(lake) == [(1, 100), (2, 200), (3, 300)]


JOINS = {
    "comma": f"SELECT {N}, price FROM raw r, prices p WHERE p.meter = {METER} AND {W} AND {N} > 0 AND p.plan = 'pro'",
    "lookup first": f"SELECT {N}, price FROM prices p JOIN raw r ON p.meter = {METER} AND {W} WHERE {N} > 0",
    "using": f"""WITH new AS (SELECT {METER} AS meter, {N} AS n FROM raw r WHERE {W})
                 SELECT n, price FROM new JOIN prices USING (meter) WHERE n > 0""",
    "alias": f"SELECT {N} AS n, price FROM raw r JOIN prices p ON meter = {METER} WHERE {W} AND n > 0",
    "grouped": f"""SELECT n, price FROM (SELECT {METER} AS meter, sum({N}) AS n FROM raw r
                                          WHERE {W} AND {N} > 0 GROUP BY 1)
                   NATURAL JOIN prices""",
    "lateral": f"SELECT {N}, price FROM raw r, LATERAL (FROM prices WHERE meter = {METER}) p WHERE {W} AND {N} > 0",
    "computed again": f"""SELECT {N}, price FROM raw r JOIN prices ON meter = {METER}
                           WHERE {N} IN (SELECT {N} FROM raw r WHERE {W}) AND {N} > 0""",
    "view": "SELECT n, price FROM priced WHERE ingest_ms > :parent_version",
}


@pytest.mark.parametrize("query", JOINS.values(), ids=JOINS)
def test_only_rows_that_pass_their_own_filters_wait(lake: Lake, query: str) -> None:
    view = f"""CREATE VIEW priced AS SELECT {N} AS n, price, r.ingest_ms
                 FROM raw r JOIN prices ON meter = {METER} WHERE n > 0;"""
    lake.sql(TABLES + view + triggered("rate", "raw", f"INSERT INTO charges {query}"))
    set_price(lake, "api", 10)
    path = lake.write(
        "a.log", "".join(json.dumps({"meter": m, "n": n}) + "\n" for m, n in [("api", 1), ("gpu", 2), ("x", 0)])
    )

    assert "a.log line 2: it has no partner in prices" in lake.land("raw", path).stderr
    use(lake, "api", 3)
    assert (charges(lake), waiting(lake)) == ([(1, 10), (3, 10)], 1)
    set_price(lake, "gpu", 5)
    assert (charges(lake), waiting(lake)) == ([(1, 10), (2, 5), (3, 10)], 0)


@pytest.mark.parametrize(
    ("options", "query"),
    [
        ("WITH (unmatched = 'drop')", RATE),
        ("", f"INSERT INTO charges SELECT {N}, 0 FROM raw r SEMI JOIN prices p ON p.meter = {METER} WHERE {W}"),
        ("", f"INSERT INTO charges SELECT {N}, 0 FROM raw r WHERE {W} AND {METER} IN (SELECT meter FROM prices)"),
    ],
)
def test_a_join_can_be_a_filter(lake: Lake, options: str, query: str) -> None:
    lake.sql(TABLES + triggered("rate", "raw", query, options))
    use(lake, "api", 1)
    set_price(lake, "api", 10)
    assert (charges(lake), status_of(lake, "rate", "rejects")) == ([], (0,))


def test_an_order_waits_until_each_of_its_items_has_a_price(lake: Lake) -> None:
    items = f"""INSERT INTO charges SELECT {N}, price
                FROM raw r, unnest(string_split({METER}, ' ')) u(item) JOIN prices ON meter = item WHERE {W}"""
    lake.sql(TABLES + triggered("rate", "raw", items))
    set_price(lake, "api", 10)
    use(lake, "api gpu", 1)
    assert (charges(lake), waiting(lake)) == ([], 1)
    set_price(lake, "gpu", 5)
    assert charges(lake) == [(1, 5), (1, 10)]


def through_silver(key):
    return (
        f"{TABLES} CREATE TABLE silver (n BIGINT {key}, meter VARCHAR);"
        + triggered("load", "raw", f"INSERT INTO silver SELECT {N}, {METER} FROM raw r WHERE {W}")
        + triggered(
            "rate", "silver", f"INSERT INTO charges SELECT n, price FROM silver r JOIN prices USING (meter) WHERE {W}"
        )
    )


@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_a_kept_tables_rows_go_on_waiting_unless_they_are_retracted(lake: Lake, key: str) -> None:
    lake.sql(through_silver(key))
    first = use(lake, "gpu", 1)
    second = use(lake, "gpu", 2)
    rebuild(lake, "raw", "--keep", "charges")
    retract(lake, second, "--keep", "charges")
    set_price(lake, "gpu", 5)

    for _ in range(2):
        assert (charges(lake), waiting(lake)) == ([(1, 5)], 0)
        assert values_behind(why_one(lake, "charges")) == [1]
        touched = {table["table"]: table["rows"] for table in ask(lake, "impact", first)["tables"]}
        assert touched == {"raw": 1, "silver": 1, "charges": 1}
        rebuild(lake, "raw", "--keep", "charges")


def test_a_dismissed_line_stays_so_when_its_file_is_replaced(lake: Lake) -> None:
    lake.sql(through_silver(""))
    lines = [json.dumps({"meter": "gpu", "n": n}) + "\n" for n in (1, 2)]
    lake.land("raw", lake.write("a.log", lines[1]))
    lake.run("rejects", "dismiss", "rate")
    lake.land("raw", lake.write("a.log", "".join(lines)), "--replace")
    set_price(lake, "gpu", 5)
    assert charges(lake) == [(1, 5)]


def test_a_row_that_still_waits_is_not_stored_again(lake: Lake) -> None:
    lake.sql(TABLES + triggered("rate", "raw", RATE, "WITH (on_error = 'fail')"))
    use(lake, "gpu", 1)
    for price in range(3):
        set_price(lake, "api", price)
    lake.run("rejects", "retry", "rate")
    assert (waiting(lake), lake.value("SELECT count(*) FROM system.closed_rejects")) == (1, 0)


def test_a_stop_waits_for_its_start(lake: Lake) -> None:
    pair = f"""INSERT INTO charges SELECT r.entry->>'meter', {N} - CAST(s.entry->>'n' AS BIGINT)
               FROM raw r JOIN raw s ON s.entry->>'meter' = {METER} AND s.entry->>'is' = 'start'
               WHERE {W} AND r.entry->>'is' = 'stop'"""
    lake.sql(TABLES + triggered("rate", "raw", pair))
    for job, kind, n in [(1, "stop", 160), (2, "start", 5), (1, "start", 100), (2, "stop", 8)]:
        lake.land_lines("raw", [{"meter": job, "is": kind, "n": n}])
    assert (charges(lake), waiting(lake)) == ([(1, 60), (2, 3)], 0)


def test_older_rows_meet_the_lookups_that_the_defining_script_leaves(lake: Lake) -> None:
    use(lake, "api", 2)
    seeded = "INSERT INTO prices VALUES ('api', 10, 'pro')"
    lake.sql(TABLES + triggered("rate", "raw", RATE.replace("JOIN", "LEFT JOIN")) + seeded)
    set_price(lake, "api", 99)
    assert charges(lake) == [(2, 20)]
    rebuild(lake, "charges")
    assert charges(lake) == [(2, 20)]


def test_a_lookup_that_the_original_did_not_read_is_read_as_it_is_now(lake: Lake) -> None:
    lake.sql(TABLES + triggered("rate", "raw", f"INSERT INTO charges SELECT {N}, 0 FROM raw r WHERE {W}"))
    use(lake, "api", 2)
    lake.sql(f"CREATE OR REPLACE TASK rate AS {RATE.replace('JOIN', 'LEFT JOIN')}")
    set_price(lake, "api", 10)
    rebuild(lake, "charges")
    assert charges(lake) == [(2, 20)]


def test_a_failed_run_goes_through_once_its_lookup_is_mended(lake: Lake) -> None:
    lake.sql(TABLES + triggered("rate", "raw", RATE, "WITH (on_error = 'fail')"))
    set_price(lake, "api", 2**62)
    lake.land("raw", lake.write("a.log", '{"meter":"api","n":4}\n'), status=1)
    set_price(lake, "api", 10)
    lake.run("maintain")
    assert charges(lake) == [(4, 40)]


def test_retention_keeps_the_prices_that_a_backlog_needs(lake: Lake) -> None:
    lake.sql(TABLES + triggered("rate", "raw", RATE) + "ALTER TRIGGER on_rate SUSPEND")
    set_price(lake, "api", 10)
    use(lake, "api", 1)
    set_price(lake, "api", 99)
    lake.run("table", "retention", "set", "prices", "1ms")
    lake.run("maintain", "--grace", "0s")
    lake.sql("ALTER TRIGGER on_rate RESUME")
    assert charges(lake) == [(1, 10)]


def test_a_price_change_comes_after_what_a_server_has_acknowledged(lake: Lake, serve: Serve) -> None:
    lake.sql(TABLES + triggered("rate", "raw", RATE))
    set_price(lake, "api", 10)
    serve(*NEVER_PUBLISH).send_lines("raw", [{"meter": "api", "n": 1}])
    set_price(lake, "api", 99)
    lake.run("maintain")
    assert charges(lake) == [(1, 10)]


def test_a_retraction_changes_nothing_but_what_came_from_its_lines(lake: Lake) -> None:
    stamped = "CREATE TABLE seen (at_ms BIGINT);" + triggered(
        "stamp", "raw", f"INSERT INTO seen SELECT epoch_ms(now()) FROM raw r WHERE {W} AND {N} < 9"
    )
    lake.sql(TABLES + triggered("rate", "raw", RATE) + stamped)
    use(lake, "gpu", 3)
    set_price(lake, "api", 10)
    test_file = use(lake, "api", 9)
    use(lake, "api", 1)
    set_price(lake, "gpu", 5)
    set_price(lake, "api", 20)
    lake.sql(f"CREATE OR REPLACE TASK rate AS {RATE.replace('* p.price', '* p.price + 1')}")
    use(lake, "api", 2)
    times = lake.rows("SELECT at_ms FROM seen ORDER BY 1")

    retract(lake, test_file)
    assert charges(lake) == [(1, 10), (2, 41), (3, 15)]
    assert lake.rows("SELECT at_ms FROM seen ORDER BY 1") == times
    retract(lake, test_file, "--undo")
    assert charges(lake) == [(1, 10), (2, 41), (3, 15), (9, 90)]


def test_why_sees_the_lines_that_were_retracted_after_a_run(lake: Lake) -> None:
    lake.sql(TABLES + "CREATE TABLE invoices (n BIGINT);" + triggered("rate", "raw", RATE))
    set_price(lake, "api", 10)
    path = lake.land_lines("raw", [{"meter": "api", "n": n} for n in (1, 2, 4)])
    for n in (1, 2):
        lake.run("retract", "raw", "--where", f"entry->>'n' = '{n}'")
        lake.sql("INSERT INTO invoices SELECT sum(amount) FROM charges")
    retract(lake, path)
    assert [values_behind(why_one(lake, "invoices", f"n = {n}")) for n in (60, 40)] == [[2, 4], [4]]


PRICE_FILE = "CREATE BRONZE TABLE price_csv;" + triggered(
    "load_prices",
    "price_csv",
    """INSERT INTO prices SELECT split_part(entry, ',', 1), split_part(entry, ',', 2), 'pro'
       FROM price_csv WHERE ingest_ms > :parent_version AND line > 1""",
)


@pytest.mark.parametrize("join", ["JOIN", "LEFT JOIN"])
def test_a_replaced_price_list_stands_where_the_old_one_did(lake: Lake, join: str) -> None:
    lake.sql(TABLES + PRICE_FILE + triggered("rate", "raw", RATE.replace("JOIN", join)))
    lake.land("price_csv", lake.write("prices.csv", "meter,price\napi,10\nsms,1\n"))
    use(lake, "api", 2)

    for text, amount in [("api,10\ngpu,3\nsms,1", 20), ("api,11\nsms,1", 22), ("api,10\nsms,1", 20)]:
        path = lake.write("prices.csv", f"meter,price\n{text}\n")
        said = lake.land("price_csv", path, "--replace").stderr
        assert charges(lake) == [(2, amount)]
        assert lake.run("restore", "price_csv", path).stdout == path.read_bytes()
    assert "charges: sum(amount) was 22, and is 20" in said
    rebuild(lake, "price_csv")
    assert charges(lake) == [(2, 20)]
    assert [source["entry"] for source in why_one(lake, "prices", "meter = 'api'")["sources"]] == ["api,10"]
    lake.run("check")
