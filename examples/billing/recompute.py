#!/usr/bin/env python3
"""Works out a month's invoice lines from the files, without Ingot, and prints them as CSV.

It takes another way than the SQL: it steps through each customer's events in order of time, and charges what each one
adds to its meter.
"""

import argparse
import csv
import json
import sys
from collections import defaultdict
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

CENT = Decimal("0.01")
NO_LIMIT = Decimal("Infinity")


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def read_events(folders: list[Path]) -> list[dict[str, Any]]:
    """Each event once, oldest first."""
    lines = (line for folder in folders for path in folder.rglob("*.json") for line in path.read_text().splitlines())
    by_id = {event["id"]: event for event in (json.loads(line, parse_float=Decimal) for line in lines)}
    return sorted(by_id.values(), key=lambda event: datetime.fromisoformat(event["time"]))


def charged_units(
    events: list[dict[str, Any]], zones: dict[str, ZoneInfo], prices: list[dict[str, str]], month: str
) -> dict[tuple[str, int], Decimal]:
    """By customer, and place in the price list."""
    readings: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
    users: dict[str, set[str]] = defaultdict(set)
    units: dict[tuple[str, int], Decimal] = defaultdict(Decimal)
    for event in events:
        customer, meter = event["customer"], event["meter"]
        day = datetime.fromisoformat(event["time"]).astimezone(zones[customer]).date().isoformat()
        if not day.startswith(month):
            continue
        before = readings[customer, meter]
        if meter == "users":
            users[customer].add(event["user"])
            after = Decimal(len(users[customer]))
        else:
            after = before + event["quantity"] if meter == "requests" else max(before, Decimal(event["quantity"]))
        readings[customer, meter] = after
        for place, price in enumerate(prices):
            if price["Meter"] == meter and price["First day"] <= day <= (price["Last day"] or day):
                in_tier = min(after, Decimal(price["Up to"] or NO_LIMIT)) - max(before, Decimal(price["Above"]))
                if in_tier > 0:
                    units[customer, place] += in_tier
    return units


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("month", help="such as 2026-03")
    parser.add_argument("customers", type=Path)
    parser.add_argument("prices", type=Path)
    parser.add_argument("folders", type=Path, nargs="+", help="of usage events")
    options = parser.parse_args()

    zones = {row["Customer"]: ZoneInfo(row["Time zone"]) for row in read_csv(options.customers)}
    prices = read_csv(options.prices)
    lines = []
    for (customer, place), units in charged_units(read_events(options.folders), zones, prices, options.month).items():
        price = prices[place]
        amount = (units * Decimal(price["Unit price"])).quantize(CENT, ROUND_HALF_UP)
        lines.append((customer, price["Meter"], price["First day"], int(price["Tier"]), f"{units:.3f}", amount))
    header = ("customer", "meter", "first_day", "tier", "units", "amount")
    csv.writer(sys.stdout, lineterminator="\n").writerows([header, *sorted(lines)])


if __name__ == "__main__":
    main()
