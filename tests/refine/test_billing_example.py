"""examples/billing agrees to the cent with Python, and its evidence is whole and only the customer's own."""

import csv
import hashlib
import json
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from harness import REPOSITORY, TIMEOUT_SECONDS, Lake

EXAMPLE = REPOSITORY / "examples" / "billing"
CUSTOMERS, PRICES = EXAMPLE / "customers.csv", EXAMPLE / "prices.csv"
MARCH = "month = '2026-03-01'"
KEY = ("customer", "meter", "first_day", "tier")
WRONG_PRICE, RIGHT_PRICE = "0.000425", "0.000415"

# Units and amount, by KEY.
type Lines = dict[tuple[str, ...], tuple[Decimal, Decimal]]


def script(name: str, *arguments: str | Path) -> str:
    command = [sys.executable, EXAMPLE / name, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=TIMEOUT_SECONDS, check=True).stdout


def records(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(text.splitlines()))


def lines_in(text: str) -> Lines:
    rows = records(text)
    lines = {tuple(row[name] for name in KEY): (Decimal(row["units"]), Decimal(row["amount"])) for row in rows}
    assert len(lines) == len(rows)
    return lines


def selected(lake: Lake, select: str) -> str:
    return lake.sql(select, "--format", "csv").text


def recomputed(prices: Path, events: Path, month: str = "2026-03") -> Lines:
    return lines_in(script("recompute.py", month, CUSTOMERS, prices, events))


def events_in(folder: Path) -> list[dict[str, str]]:
    return [json.loads(line) for path in sorted(folder.rglob("*.json")) for line in path.read_text().splitlines()]


def local_day(event: dict[str, str]) -> str:
    zone = next(row["Time zone"] for row in records(CUSTOMERS.read_text()) if row["Customer"] == event["customer"])
    return datetime.fromisoformat(event["time"]).astimezone(ZoneInfo(zone)).date().isoformat()


def set_up(lake: Lake) -> None:
    lake.run("apply", EXAMPLE)
    lake.run("load", "billing.customers", CUSTOMERS)
    lake.run("load", "billing.prices", PRICES)


@dataclass(frozen=True)
class Books:
    """March is sealed. Since then, the late events have landed and a price has been corrected."""

    lake: Lake
    usage: Path
    corrected_prices: Path


@pytest.fixture(scope="module")
def books(tmp_path_factory: pytest.TempPathFactory) -> Books:
    lake = Lake(tmp_path_factory.mktemp("billing").resolve())
    usage = lake.folder / "usage"
    script("usage_events.py", usage)
    set_up(lake)
    lake.land("billing.raw", usage / "on_time")
    lake.run("seal", "create", "march", "billing.invoice_lines", "--where", MARCH)
    lake.land("billing.raw", usage / "late")
    corrected = lake.write("corrected.csv", PRICES.read_text().replace(WRONG_PRICE, RIGHT_PRICE))
    lake.run("load", "billing.prices", corrected)
    return Books(lake, usage, corrected)


def test_the_events_have_the_hard_cases(books: Books) -> None:
    on_time, late = events_in(books.usage / "on_time"), events_in(books.usage / "late")
    times_sent = Counter(event["id"] for event in on_time)
    assert max(times_sent.values()) == 2
    of_march = [event for event in late if local_day(event).startswith("2026-03")]
    assert {event["id"] in times_sent for event in of_march} == {True, False}
    assert {event["meter"] for event in of_march} == {"requests", "storage_gb", "users"}

    # Berlin's March begins in winter time, and ends in summer time.
    days = {datetime.fromisoformat(e["time"]): local_day(e) for e in on_time + late if e["customer"] == "brio"}
    for time, day in (
        ("2026-02-28T22:59:59.999Z", "2026-02-28"),
        ("2026-02-28T23:00:00Z", "2026-03-01"),
        ("2026-03-31T21:59:59.999Z", "2026-03-31"),
        ("2026-03-31T22:00:00Z", "2026-04-01"),
    ):
        assert days[datetime.fromisoformat(time)] == day


def test_invoices_and_adjustments_agree_with_python_before_and_after_a_rebuild(books: Books) -> None:
    lake = books.lake
    sealed = recomputed(PRICES, books.usage / "on_time")
    months = {m: recomputed(books.corrected_prices, books.usage, m) for m in ("2026-02", "2026-03", "2026-04")}
    invoices: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
    for month, lines in months.items():
        for (customer, *_), (_, amount) in lines.items():
            invoices[customer, f"{month}-01"] += amount
    now, nothing = months["2026-03"], (Decimal(0), Decimal(0))
    adjustments = {
        key: tuple(
            after - before for before, after in zip(sealed.get(key, nothing), now.get(key, nothing), strict=True)
        )
        for key in sealed | now
        if sealed.get(key) != now.get(key)
    }
    assert {key[1] for key in adjustments} == {"requests", "storage_gb", "users"}
    assert {amount > 0 for _, amount in adjustments.values()} == {True, False}

    def compare() -> None:
        assert lines_in(selected(lake, "FROM billing.invoice_lines VERSION AS OF 'march'")) == sealed
        for month, lines in months.items():
            assert lines_in(selected(lake, f"FROM billing.invoice_lines WHERE month = '{month}-01'")) == lines
        totals = records(selected(lake, "FROM billing.invoices"))
        assert {(row["customer"], row["month"]): Decimal(row["amount"]) for row in totals} == invoices
        changes = f"""SELECT {", ".join(KEY)}, delta_units AS units, delta_amount AS amount
                        FROM DIFF(billing.invoice_lines, 'march')"""
        assert lines_in(selected(lake, changes)) == adjustments
        lake.run("seal", "verify", "march")

    compare()
    lake.run("rebuild", "billing.events")
    lake.run("maintain", "--grace", "0s")
    compare()


def test_a_disputed_line_leads_to_its_events_and_its_price(books: Books) -> None:
    disputed = "customer = 'brio' AND meter = 'requests' AND first_day = '2026-03-16' AND tier = 2"
    asked = books.lake.run("why", "billing.invoice_lines", "--as-of", "march", "--where", disputed, "--format", "json")
    [answer] = asked.json()
    assert answer["exact"]
    entries = defaultdict(list)
    for source in answer["sources"]:
        assert Path(source["source"]).read_text().splitlines()[source["line"] - 1] == source["entry"]
        entries[source["table"]].append(source["entry"])

    assert entries["loads.billing.prices"] == [f"requests,2026-03-16,,2,100000,500000,{WRONG_PRICE}"]
    assert entries["loads.billing.customers"] == ["brio,Brio GmbH,Europe/Berlin"]
    billed = {
        event["id"]
        for event in events_in(books.usage / "on_time")
        if (event["customer"], event["meter"]) == ("brio", "requests") and local_day(event).startswith("2026-03")
    }
    assert sorted(json.loads(entry)["id"] for entry in entries["billing.raw"]) == sorted(billed)


def test_the_export_gives_the_invoice_again_and_has_nothing_of_another_customer(books: Books) -> None:
    folder = books.lake.folder / "for_brio"
    exported = books.lake.run("seal", "export", "march", "--where", "customer = 'brio'", "--to", folder)
    assert "warning" not in exported.stderr
    files = {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}
    sums = {name: digest for digest, name in map(str.split, files.pop("SHA256SUMS").splitlines())}
    assert sums == {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in files}

    sealed = {key: line for key, line in recomputed(PRICES, books.usage / "on_time").items() if key[0] == "brio"}
    assert lines_in(files["rows.csv"]) == sealed
    events = books.lake.write("from_export/events.json", files["lines/billing.raw.txt"])
    header = PRICES.read_text().splitlines(keepends=True)[0]
    prices = books.lake.write("from_export/prices.csv", header + files["lines/loads.billing.prices.txt"])
    assert recomputed(prices, events.parent) == sealed

    others = {cell for row in records(CUSTOMERS.read_text()) if row["Customer"] != "brio" for cell in row.values()}
    others |= {event["id"] for event in events_in(books.usage) if event["customer"] != "brio"}
    everything = "\n".join([*files, *files.values()])
    assert [word for word in others if word in everything] == []


def test_a_price_correction_reaches_the_events_of_an_erased_user(lake: Lake) -> None:
    usage = lake.folder / "usage"
    script("usage_events.py", usage)
    set_up(lake)
    lake.land("billing.raw", usage / "on_time")
    lake.run("seal", "create", "march", "billing.invoice_lines", "--where", MARCH)
    lake.run("erase", "billing.raw", "--where", "entry->>'user' = 'brio-3'")
    corrected = lake.write("corrected.csv", PRICES.read_text().replace("7.50", "7.00"))
    lake.run("load", "billing.prices", corrected)
    expected = recomputed(corrected, usage / "on_time")
    assert expected != recomputed(PRICES, usage / "on_time")
    assert lines_in(selected(lake, f"FROM billing.invoice_lines WHERE {MARCH}")) == expected


def test_an_event_that_cannot_be_billed_keeps_the_month_open(lake: Lake) -> None:
    set_up(lake)
    event = {"time": "2026-03-05T12:00:00Z", "customer": "acme", "meter": "requests", "quantity": 500}
    faults = [{"customer": "fern"}, {"time": "2025-12-05T12:00:00Z"}, {"meter": "cpu"}, {"quantity": None}]
    lake.land_lines("billing.raw", [event | {"id": n} | fault for n, fault in enumerate(faults)])
    assert Counter(error for (error,) in lake.rows("SELECT error FROM system.rejects")) == {
        "its customer is unknown": 1,
        "no price holds on its day": 1,
        "it is no reading of a known meter": 2,
    }
    assert "open rejects" in lake.run("seal", "create", "march", "billing.invoice_lines", status=1).stderr

    lake.run("load", "billing.customers", lake.write("more.csv", "customer,name,time zone\nfern,Fern,UTC\n"))
    # 500 at 0.00045 are 22.5 cents.
    assert selected(lake, "SELECT customer, amount FROM billing.invoices").split() == ["customer,amount", "fern,0.23"]
