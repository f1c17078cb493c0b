"""`ingot load`, READ_CSV and posted CSV: the forms of files, what is refused, and where a loaded row comes from."""

import csv
import gzip
import io
import json
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from buckets import make_public_bucket, put
from faults.clock import Clock
from harness import Lake
from local_cluster.servers import Minio
from pipelines import IN_WINDOW, answers, triggered
from provenance import ask, places, tids_of, why, why_one
from serving import Serve, create_token
from upkeep import assert_sound, maintain

PRICES = "CREATE TABLE prices (sku VARCHAR PRIMARY KEY, name VARCHAR, unit_price DECIMAL(12,2) CHECK (unit_price > -9))"
HEADER = "sku,name,unit_price\n"
PLAIN = HEADER + 'cpu,"Compute, für alle",0.25\ndisk,"5"" disk",1212.50\n'
GERMAN = (
    'Preise;;\r\n;;\r\nSKU;Name;Unit Price\r\ncpu;Compute, für alle;0,25\r\n;;\r\ndisk;5" disk;1.212,50 €\r\n;;\r\n'
)
OBJECTS = [
    {"sku": "cpu", "name": "Compute, für alle", "unit_price": 0.25},
    {"Unit Price": "1212.5", "name": '5" disk', "sku": "disk"},
]
ROWS = [("cpu", "Compute, für alle", "0.25"), ("disk", '5" disk', "1212.50")]
SHOWN = "SELECT sku, name, unit_price::VARCHAR FROM prices ORDER BY sku"
CSV = {"Content-Type": "text/csv"}


def load(lake: Lake, table: str, content: str | bytes, *flags: str, name: str = "list.csv") -> tuple[int, ...]:
    """The rows inserted, updated, deleted and unchanged."""
    (counts,) = ask(lake, "load", table, lake.write(name, content), *flags)
    return counts["inserted"], counts["updated"], counts["deleted"], counts["unchanged"]


def refusal(lake: Lake, table: str, content: str | bytes, *flags: str) -> str:
    lake.write("bad.csv", content)
    return lake.run("load", table, "bad.csv", *flags, status=1).stderr


def column_of(cells: list[str]) -> str:
    return "n;x\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells))


def workbook() -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return packed.getvalue()


FORMS = {
    "plain": (PLAIN.encode(), 3),
    "german, with a mark": (GERMAN.encode("utf-8-sig"), 6),
    "utf-16 with tabs": (GERMAN.replace(";", "\t").encode("utf-16"), 6),
    "returns, and no last one": (PLAIN.replace("\n", "\r").rstrip().encode(), 3),
    "typed": (
        b"sep=,\n" + ' UNIT_PRICE , sku,Name,\n\n.25, cpu , "Compute, für alle",\n"$1,212.5",disk,5" disk,'.encode(),
        5,
    ),
    "json lines": ("\n\n".join(map(json.dumps, OBJECTS)).encode(), 3),
    "json array": (json.dumps(OBJECTS, indent=2).encode(), 7),
    "json on one line": (json.dumps(OBJECTS).encode(), 1),
}


@pytest.mark.parametrize(("content", "line"), FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_rows_and_is_kept(lake: Lake, content: bytes, line: int) -> None:
    lake.sql(PRICES)
    assert load(lake, "prices", content) == (2, 0, 0, 0)
    assert lake.rows(SHOWN) == ROWS
    answer = why_one(lake, "prices", "sku = 'disk'")
    assert (answer["exact"], places(answer)) == (True, [(lake.folder / "list.csv", line)])
    assert "disk" in answer["sources"][0]["entry"]
    assert lake.run("restore", "loads.prices", "list.csv").stdout == content


def test_an_encoding_is_named_and_a_pipe_may_be_compressed(lake: Lake) -> None:
    lake.sql(PRICES)
    content = GERMAN.encode("cp1252")
    assert "line 4: it is not valid utf-8; name the file's encoding" in refusal(lake, "prices", content)
    lake.run("load", "prices", "-", "--encoding", "windows-1252", "--source-name", "p", input=gzip.compress(content))
    assert lake.rows(SHOWN) == ROWS
    assert lake.run("restore", "loads.prices", "p").stdout == content


SPELLINGS = [
    ("DECIMAL(12,3)", [], {"1,250": "1250.000", "0.5": "0.500", "(1,23,456.5)": "-123456.500", "5-": "-5.000"}),
    ("DECIMAL(12,3)", [], {"1,250": "1.250", "\u22121\u00a0000,5": "-1000.500", "1,5E+3": "1500.000", "": None}),
    ("DECIMAL(12,3)", [], {"1.250": "1.250", "0.125": "0.125", "1'250.5": "1250.500", "-$5": "-5.000"}),
    ("BIGINT", [], {"1.000": "1000", "1.000.000": "1000000", "12,0": "12", "007": "7"}),
    ("BIGINT", ["--decimal", "."], {"1,000": "1000", "1.000": "1"}),
    ("DATE", [], {"03/04/2026": "2026-04-03", "31.1.2026": "2026-01-31", "2026/3/4": "2026-03-04"}),
    ("DATE", [], {"03/04/2026": "2026-03-04", "1/31/2026 0:00": "2026-01-31", "20260304": "2026-03-04"}),
    ("DATE", [], {"4-Mar-2026": "2026-03-04", "Sept 3rd, 2026": "2026-09-03", "02/02/2026": "2026-02-02"}),
    ("DATE", ["--date-order", "mdy"], {"3/4/26": "2026-03-04", "4-Mar-26": "2026-03-04"}),
    ("DATE", ["--date-order", "ymd"], {"26/03/04": "2026-03-04"}),
    (
        "TIMESTAMP",
        [],
        {
            "3/31/2026 12:05 AM": "2026-03-31 00:05:00",
            "2026-03-31T01:00:00.5+02:00": "2026-03-30 23:00:00.5",
            "31 March 2026, 1:30 pm Europe/Paris": "2026-03-31 11:30:00",
        },
    ),
    ("BOOLEAN", [], {"TRUE": "true", "No": "false", "1": "true"}),
    ("VARCHAR[]", [], {'["a\\nb"]': "[a\nb]", "[x, y]": "[x, y]", "": None}),
]


def test_numbers_and_dates_as_people_spell_them(lake: Lake) -> None:
    lake.sql(";".join(f"CREATE TABLE t{n} (n INTEGER, x {kind})" for n, (kind, _, _) in enumerate(SPELLINGS)))
    for n, (_, flags, cells) in enumerate(SPELLINGS):
        load(lake, f"t{n}", column_of(list(cells)), *flags)
    found = answers(lake, *(f"SELECT x::VARCHAR FROM t{n} ORDER BY n" for n in range(len(SPELLINGS))))
    assert found == [list(cells.values()) for _, _, cells in SPELLINGS]


BAD_CELLS = [
    (
        "DECIMAL(9,2)",
        ["7", "1,250"],
        "'1,250' is ambiguous: --decimal point reads it as 1250, and --decimal comma as 1.25",
    ),
    ("BIGINT", ["7", "1.000"], "'1.000' is ambiguous: --decimal point reads it as 1, and --decimal comma as 1000"),
    ("DECIMAL(9,2)", ["0.5", "0,25"], "'0,25' has another decimal mark than '0.5' in line 2"),
    ("DECIMAL(9,2)", ["1", "0.125"], "'0.125' has 3 decimal places, but the column is DECIMAL(9,2)"),
    ("DECIMAL(9,2)", ["1", "12345678"], "'12345678' does not fit in DECIMAL(9,2)"),
    ("DECIMAL(9,2)", ["$1", "2 €"], "'2 €' is in another currency than '$1' in line 2"),
    ("DECIMAL(9,2)", ["1", "19%"], "'19%' is a percentage"),
    ("DECIMAL(9,2)", ["1", "12 50"], "'12 50' is not a number"),
    ("DECIMAL(9,2)[]", ["[1.5]", "[0.125]"], "'[0.125]' has more decimal places than DECIMAL(9,2)[] keeps"),
    ("FLOAT", ["0.1", "1234567.89"], "'1234567.89' would be rounded in a FLOAT"),
    ("BIGINT", ["1E+12", "1.23457E+11"], "'1.23457E+11' has lost its last digits"),
    ("DATE", ["2026-01-31", "03/04/2026"], "'03/04/2026' is ambiguous: --date-order dmy reads it as 2026-04-03"),
    ("DATE", ["31/01/2026", "01/31/2026"], "'01/31/2026' has another order of day and month than '31/01/2026'"),
    ("DATE", ["31/01/2026", "31/01/26"], "'31/01/26' has a year of two digits"),
    ("DATE", ["2026-01-31", "2026-02-30"], "'2026-02-30' is not a date"),
    ("DATE", ["2026-01-31", "46112"], "'46112' is a number, and not a date"),
    ("DATE", ["2026-01-31", "2026-01-31 10:00"], "'2026-01-31 10:00' has a time of day"),
    ("TIMESTAMP", ["2026-01-31", "2026-01-31 10:00 BST"], "'2026-01-31 10:00 BST' is not a time"),
    ("BOOLEAN", ["yes", "maybe"], "'maybe' is not a valid BOOLEAN"),
]


def test_a_cell_that_is_ambiguous_or_would_change_is_refused(lake: Lake) -> None:
    lake.sql(";".join(f"CREATE TABLE t{n} (n INTEGER, x {kind})" for n, (kind, _, _) in enumerate(BAD_CELLS)))
    for n, (_, cells, fault) in enumerate(BAD_CELLS):
        assert f"error: bad.csv, line 3: x: {fault}" in refusal(lake, f"t{n}", column_of(cells))
    assert "'0.5' does not go with --decimal comma" in refusal(lake, "t0", column_of(["0.5"]), "--decimal", ",")
    assert "'1/1/85' is not a date" in refusal(lake, "t11", column_of(["1/1/85"]), "--date-order", "dmy")


BAD_FILES = {
    HEADER + 'a,"two\nlines",1\n\nb,B,2\na,A,3\n': "line 6: the key (sku = a) is in line 2 too",
    HEADER + "a,A,1\n,B,2\n": "line 3: sku is empty, but is in the key of prices",
    HEADER + "a,A,-10\n": "line 2: CHECK (unit_price > -9) of prices is false",
    HEADER + "a,A,x\nb,B,1\nc,C,y\n": "has 2 faults:\n  line 2: unit_price: 'x' is not a number\n  line 4:",
    HEADER + "a,A,0,25\n": "line 2: it has 4 cells, but the header in line 1 has 3; a cell with a comma needs quotes",
    "sku,unit_price,name\na,1,250,\n": "line 2: it has 4 cells",
    "sku,name,unit_price,\na,A,0,25\n": "line 2: '25' is in column 4, which has no name",
    HEADER + "a,A,1\nb,B": "line 3: it has 2 cells",
    HEADER + 'a,A,1\nb,"B,2\nc,C,3\n': "line 3: a quote in it is not closed",
    HEADER + 'a,"A"x,1\nb,B,2\n': "line 2: a quote in it is not closed, or is followed by more text",
    HEADER + 'a,  "A",1\n': "line 2: several spaces stand before the quote",
    HEADER + "a,A,1\nb,B,2.5\nTotal,,3.5\n": "line 4: its unit_price looks like the total",
    HEADER
    + "Storage,,\na,A,1\n": "line 2: 'Storage' looks like a heading or a note; remove the line, or give --every-row",
    "a,A,1\n" + HEADER + "z,Z,2\n": "line 1: it looks like a part of the table, but stands above the header in line 2",
    "a,A,1\n": "needs a header that names the columns, which are sku, name, unit_price; it begins with 'a,A,1'",
    "sku,name,prize\na,A,1\n": "has 'prize', which prices does not, and lacks unit_price",
    "sku,unit price,Unit_Price\na,1,2\n": "line 1: two columns are named unit_price",
    "name,unit_price\nA,1\n": "lacks sku, which is in the key of prices",
    '{"sku": "a", "unit_price": 0.125}\n': "line 1: unit_price: '0.125' has 3 decimal places",
    '{"sku": "a", "sku": "b"}\n': "line 1: it has sku twice",
    '[{"sku": "a"},\n{"sku": "b"': "line 2: it is not valid JSON",
    '{"sku": "a"}\n{"sku": NaN}': "line 2: it is not valid JSON",
    '[{"sku": "a"},\n{"sku": "b"},\n': "ends within its array",
    "\n": "bad.csv is empty",
    workbook(): "bad.csv is a workbook; open its sheet, save that as CSV",
}


def test_a_bad_file_changes_nothing_and_leaves_no_trace(lake: Lake) -> None:
    lake.sql(PRICES)
    for content, fault in BAD_FILES.items():
        assert fault in refusal(lake, "prices", content)
    assert "has no rows, so --sync would empty prices" in refusal(lake, "prices", HEADER, "--sync")
    assert "CREATE TABLE missing" in refusal(lake, "missing", PLAIN)
    assert answers(lake, "SELECT count(*) FROM prices", "SELECT count(*) FROM system.service_tracker") == [[0], [0]]
    assert "there is no table named loads.prices" in lake.fails("FROM loads.prices")
    assert load(lake, "prices", HEADER + "a,A,1\nb,B,2.5\ntotal,,3.5\nbare,,\n", "--every-row") == (4, 0, 0, 0)


def test_only_the_rows_that_differ_are_written(lake: Lake) -> None:
    lake.sql(PRICES)
    load(lake, "prices", PLAIN)
    state = ["SELECT count(*) FROM system.service_tracker", "SELECT count(*) FROM prices ALL VERSIONS"]
    before = answers(lake, *state)
    assert load(lake, "prices", GERMAN) == (0, 0, 0, 2)
    edited = HEADER + 'net,Network,0.09\ncpu,"Compute, für alle",0.30\n'
    assert load(lake, "prices", edited, "--sync", "--dry-run") == (1, 1, 1, 0)
    assert answers(lake, *state) == before
    assert load(lake, "prices", edited) == (1, 1, 0, 0)
    assert load(lake, "prices", edited, "--sync") == (0, 0, 1, 2)
    assert load(lake, "prices", "sku;unit_price\nnet;0,10\nnew;1\n") == (1, 1, 0, 0)
    assert lake.rows(SHOWN) == [("cpu", "Compute, für alle", "0.30"), ("net", "Network", "0.10"), ("new", None, "1.00")]
    assert lake.value("SELECT count(*) FROM prices ALL VERSIONS") == 7
    assert_sound(lake)


def test_a_table_without_a_key_is_never_doubled(lake: Lake) -> None:
    lake.sql("CREATE TABLE fees (who VARCHAR, amount INTEGER)")
    january = "who,amount\nann,5\nann,5\nbob,\n"
    assert load(lake, "fees", january) == (3, 0, 0, 0)
    assert load(lake, "fees", january, name="copy.csv") == (0, 0, 0, 3)
    assert load(lake, "fees", january + "ann,5\n") == (1, 0, 0, 3)
    assert "fees has 4 rows that bad.csv lacks, and no PRIMARY KEY" in refusal(lake, "fees", "who,amount\nann,6\n")
    assert "takes a PRIMARY KEY" in refusal(lake, "fees", january, "--sync")
    for counts in (1, 0, 0, 0), (0, 0, 0, 1):
        assert load(lake, "fees", "who,amount\nann,6\n", "--append") == counts
    assert "its amount looks like the total" in refusal(lake, "fees", "who,amount\nx,1\ny,2\n,3\n", "--append")
    assert lake.rows("SELECT count(*), sum(amount) FROM fees") == [(5, 21)]


def test_loads_at_the_same_time_add_the_rows_once(lake: Lake) -> None:
    lake.sql("CREATE TABLE fees (who VARCHAR, amount INTEGER)")
    lake.write("fees.csv", "who,amount\nann,5\nbob,7\n")
    with ThreadPoolExecutor(4) as pool:
        done = list(pool.map(lambda _: ask(lake, "load", "fees", "fees.csv")[0]["inserted"], range(4)))
    assert (sorted(done), lake.value("SELECT count(*) FROM loads.fees")) == ([0, 0, 0, 2], 3)


def test_why_leads_from_an_invoice_to_the_line_of_the_price_list(lake: Lake) -> None:
    charge = (
        f"INSERT INTO charges SELECT sku, n * unit_price FROM (FROM uses WHERE {IN_WINDOW}) JOIN prices USING (sku)"
    )
    log = f"INSERT INTO seen SELECT sku, unit_price FROM prices WHERE {IN_WINDOW}"
    lake.sql(
        f"""{PRICES}; CREATE TABLE uses (sku VARCHAR, n INTEGER);
            CREATE TABLE charges (sku VARCHAR, amount DECIMAL(12,2));
            CREATE TABLE seen (sku VARCHAR, unit_price DECIMAL(12,2));
            CREATE MATERIALIZED VIEW listed AS SELECT sku, unit_price FROM prices;
            CREATE MATERIALIZED VIEW invoice AS
                SELECT sku, sum(n * unit_price) AS amount FROM uses JOIN prices USING (sku) GROUP BY sku;
            {triggered("charge", "uses", charge)}; {triggered("log", "prices", log)}"""
    )
    first, second, third, uses = (lake.folder / f"{name}.csv" for name in ("first", "second", "third", "uses"))
    load(lake, "prices", HEADER + 'cpu,"two\r\n\r\nlines",1\ndisk,Disk,2\nold,Old,3\n', name=first.name)
    load(lake, "uses", "sku,n\ncpu,10\ndisk,100\n", name=uses.name)
    lake.write(second.name, HEADER + 'disk,Disk,5\ncpu,"two\n\nlines",1\n')
    # As after an UPDATE, a task that only appends cannot follow.
    assert "ingot rebuild seen" in lake.run("load", "prices", second, "--sync", status=1).stderr
    lake.run("rebuild", "seen")

    def lines_behind(table: str) -> dict[str, object]:
        found = why(lake, table)
        assert all(answer["exact"] for answer in found), found
        return {answer["row"]["sku"]: places(answer) for answer in found}

    def assert_traced() -> None:
        amounts = [f"SELECT amount::INTEGER FROM {table} ORDER BY sku" for table in ("invoice", "charges")]
        assert answers(lake, *amounts) == [[10, 500], [10, 200]]
        assert lines_behind("listed") == {"cpu": [(first, 2)], "disk": [(second, 2)]}
        assert lines_behind("invoice") == {"cpu": [(first, 2), (uses, 2)], "disk": [(second, 2), (uses, 3)]}
        assert lines_behind("charges") == {"cpu": [(first, 2), (uses, 2)], "disk": [(first, 5), (uses, 3)]}

    assert_traced()
    assert why_one(lake, "prices", "sku = 'cpu'")["sources"][0]["entry"] == 'cpu,"two\r\n\r\nlines",1'
    assert lake.rows("SELECT sku, unit_price::INTEGER FROM seen ORDER BY ALL") == [("cpu", 1), ("disk", 5)]
    touched = {table["table"] for table in ask(lake, "impact", second)["tables"]}
    assert touched == {"loads.prices", "prices", "listed", "invoice", "seen"}
    maintain(lake)
    for table in "charges", "seen", "invoice", "prices":
        lake.run("rebuild", table)
    assert_traced()
    lake.sql("DROP TRIGGER on_log")
    load(lake, "prices", "sku,unit_price\ncpu,7\n", name=third.name)
    assert lines_behind("prices") == {"cpu": [(first, 2), (third, 2)], "disk": [(second, 2)]}
    lake.run("check", "--views")
    assert len(tids_of(lake, "upload")) == 4
    assert "Disk" not in lake.sql("FROM system.service_tracker", "--format", "json").text


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_erased_rows_do_not_come_back(lake: Lake, key: str) -> None:
    lake.sql(f"CREATE TABLE people (email VARCHAR {key}, address VARCHAR)")
    people = 'email,address\nann@example.com,"1 Elm Road\nOslo"\nbob@example.com,2 Oak Road\n'
    load(lake, "people", people)
    lake.run("erase", "people", "--where", "email = 'ann@example.com'")
    # A key is known in any line.
    more = people.replace("1 Elm", "9 Elm" if key else "1 Elm") + "cy@example.com,3 Ash Road\n"
    assert "left out 1 row that had been erased" in lake.run("load", "people", lake.write("list.csv", more)).stderr
    assert answers(lake, "SELECT email FROM people ORDER BY 1", "FROM loads.people WHERE entry LIKE '%Oslo%'") == [
        ["bob@example.com", "cy@example.com"],
        [],
    ]
    assert places(why_one(lake, "people", "email LIKE 'cy%'")) == [(lake.folder / "list.csv", 5)]
    restored = lake.run("restore", "loads.people", "list.csv").text
    assert restored == "email,address\nbob@example.com,2 Oak Road\ncy@example.com,3 Ash Road\n"


def test_a_seal_keeps_the_line_of_a_price(lake: Lake) -> None:
    lake.sql(PRICES)
    load(lake, "prices", PLAIN)
    lake.run("seal", "create", "march", "prices")
    load(lake, "prices", HEADER + "disk,Disk,1\n", "--sync", name="later.csv")
    lake.run("seal", "verify", "march")
    answer = why_one(lake, "prices", "sku = 'disk'", "--as-of", "march")
    assert (answer["exact"], places(answer)) == (True, [(lake.folder / "list.csv", 3)])


def test_any_text_comes_back_with_its_line(lake: Lake) -> None:
    chance = random.Random(7)
    pieces = [",", ";", "\t", '"', '""', "\n", "\n\n", "\\", " ", "é", "#", "1", "\x1e$\x1e", "{"]
    texts = ["<" + "".join(chance.choices(pieces, k=chance.randrange(8))) + ">" for _ in range(5000)]
    for table, separator in ("commas", ","), ("tabs", "\t"):
        written = io.StringIO()
        csv.writer(written, delimiter=separator).writerows([("n", "text"), *enumerate(texts)])
        lake.sql(f"CREATE TABLE {table} (n INTEGER PRIMARY KEY, text VARCHAR)")
        load(lake, table, written.getvalue().encode())
        rows = lake.rows(f"SELECT text, line FROM {table} JOIN loads.{table} USING (tid, origin_row) ORDER BY n")
        line = 2
        for text, row in zip(texts, rows, strict=True):
            assert row == (text, line)
            line += 1 + text.count("\n")
        assert lake.run("restore", f"loads.{table}", "list.csv").stdout == written.getvalue().encode()


def test_why_names_a_line_that_has_expired(lake: Lake, clock: Clock) -> None:
    lake.sql(PRICES)
    load(lake, "prices", HEADER + 'cpu,"two\nlines",1\ndisk,Disk,2\n')
    lake.run("table", "retention", "set", "loads.prices", "1d")
    maintain(lake, clock.ahead(days=2))
    answer = why_one(lake, "prices", "sku = 'disk'")
    assert (answer["exact"], places(answer), answer["sources"][0]["entry"]) == (
        False,
        [(lake.folder / "list.csv", 4)],
        None,
    )


def test_through_a_server_within_a_tokens_rights(lake: Lake, serve: Serve) -> None:
    lake.sql(PRICES + "; CREATE TABLE other (sku VARCHAR)")
    reader, writer = create_token(lake, "read"), create_token(lake, "write", "--table", "prices")
    remote = ["--server", serve().url, "--token"]
    assert "write" in refusal(lake, "prices", PLAIN, *remote, reader)
    assert "this token is for prices only" in refusal(lake, "other", PLAIN, *remote, writer)
    content = GERMAN.encode("utf-16")
    assert load(lake, "prices", content, *remote, writer) == (2, 0, 0, 0)
    assert lake.rows(SHOWN) == ROWS
    assert lake.run("restore", "loads.prices", "list.csv").stdout == content


def test_files_in_a_bucket(lake: Lake, minio: Minio) -> None:
    lake.env |= minio.env
    bucket = "price-lists"
    make_public_bucket(minio, bucket)
    put(minio, f"s3://{bucket}/prices.csv", GERMAN)
    lake.sql(PRICES)
    lake.run("load", "prices", f"s3://{bucket}/prices.csv")
    assert answers(lake, SHOWN, f"SELECT sku FROM READ_CSV('s3://{bucket}/*.csv')") == [ROWS, ["cpu", "disk"]]


def test_posted_csv(lake: Lake, serve: Serve) -> None:
    lake.sql(PRICES)
    server = serve()
    route = "/api/v1/rows/prices"
    assert server.post(route, GERMAN.encode("cp1252"), {"Content-Type": "text/csv; charset=cp1252"}).json()["rows"] == 2
    assert server.rows(SHOWN) == ROWS
    change = "sku;unit_price\ncpu;1,250\n"
    assert "?decimal=comma as 1.25" in server.post(route, change, CSV, status=400).message
    assert "already exists" in server.post(f"{route}?decimal=comma", change, CSV, status=400).message
    assert "has no column 'note'" in server.post(route, "sku,note\nx,y\n", CSV, status=400).message
    assert "is not" in server.post(f"{route}?encoding=none", change, CSV, status=400).message
    server.post(f"{route}?decimal=comma&on_conflict=update", change, CSV)
    assert server.rows(SHOWN) == [("cpu", "Compute, für alle", "1.25"), ROWS[1]]


def test_read_csv_finds_the_header_and_the_types(lake: Lake) -> None:
    lake.write(
        "in/1.csv",
        "Prices, March\n\nzip;price;day;at;ok;n;host\n007;0,25;31.1.2026;2026-01-01 10:00;TRUE;1;10.100.100.100\n",
    )
    lake.write("in/2.csv", 'price,zip,more\n"1,212.5",8,"a;b;c;d;e"\n')
    kinds = ["VARCHAR", "DECIMAL(38,2)", "DATE", "TIMESTAMP", "BOOLEAN", "BIGINT", "VARCHAR", "VARCHAR"]
    assert [row[1] for row in lake.rows("DESCRIBE FROM READ_CSV('in/*.csv')")] == kinds
    assert lake.rows("SELECT zip, price::VARCHAR, day, more FROM READ_CSV('in/*.csv')") == [
        ("007", "0.25", "2026-01-31", None),
        ("8", "1212.50", None, "a;b;c;d;e"),
    ]
    lake.write("bare.csv", "1,250;03/04/2026\n")
    assert "header => false" in lake.fails("FROM READ_CSV('bare.csv')")
    call = "FROM READ_CSV('bare.csv', header => false, delim => ';'"
    faults = lake.fails(call + ")")
    assert "decimal_separator => 'comma'" in faults
    assert "date_order => 'dmy'" in faults
    assert answers(
        lake, call + ", decimal_separator => '.', date_order => 'mdy')", call + ", all_varchar => true)"
    ) == [
        [(1250, "2026-03-04")],
        [("1,250", "03/04/2026")],
    ]
    lake.write("two.csv", "Exported,today\na,b,c\n1,2,3\n")
    lake.write("frame.csv", ",name\ncpu,Compute\ndisk,Storage\n")
    for name in "two.csv", "frame.csv":
        assert "skip => N" in lake.fails(f"FROM READ_CSV('{name}')")
    assert lake.query("FROM READ_CSV('two.csv', skip => 1)") == [{"a": 1, "b": 2, "c": 3}]
    assert "READ_CSV, as files change" in lake.fails("CREATE MATERIALIZED VIEW v AS FROM READ_CSV('in/2.csv')")


def test_read_csv_is_confined_on_a_server(lake: Lake, serve: Serve) -> None:
    lake.sql(PRICES)
    allowed, private = lake.write("open/a.csv", PLAIN), lake.write("private.csv", PLAIN)
    server = serve("--allow-read", allowed.parent)
    assert server.value(f"SELECT count(*) FROM READ_CSV('{allowed}')") == 2
    for path in f"'{private}'", f"'{allowed.parent}/../private.csv'", f"'{allowed}' || ''":
        assert "--allow-read" in server.sql(f"FROM READ_CSV({path})", status=403).message
    server.sql(f"FROM READ_CSV(['{private}'])", status=403)
