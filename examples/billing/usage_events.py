#!/usr/bin/env python3
"""Writes five customers' usage events for March 2026 and the days around it. The same seed gives the same bytes.

There is a file for each day of arrival: in FOLDER/on_time until the month is closed, and in FOLDER/late after that.
"""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

Event = dict[str, str | int | float]

# Each with its time zone, and how much it uses.
CUSTOMERS = {
    "acme": ("America/New_York", 8),
    "brio": ("Europe/Berlin", 5),
    "cedar": ("Australia/Sydney", 3),
    "dhruva": ("Asia/Kathmandu", 2),
    "ember": ("America/Los_Angeles", 1),
}
START = datetime(2026, 2, 26, tzinfo=UTC)
CLOSING = datetime(2026, 4, 3, tzinfo=UTC)
# The first of a month, the change of prices, and the days on which America and Europe go over to summer time.
EDGES = ((3, 1), (3, 8), (3, 16), (3, 29), (4, 1))
RESENT_SHARE = 0.05
DELAYED_SHARE = 0.04
DELAY_MAX = timedelta(days=20)


def events_of(customer: str, chance: random.Random) -> Iterator[tuple[datetime, Event]]:
    zone, size = CUSTOMERS[customer]

    def requests() -> Event:
        return {"meter": "requests", "quantity": chance.randint(1, 1500 * size)}

    for day in range((CLOSING - START).days):
        storage = round(size * (40 + day + chance.uniform(0, 10)), 3)
        user = f"{customer}-{chance.randint(1, 4 * size)}"
        readings: list[Event] = [{"meter": "storage_gb", "quantity": storage}, {"meter": "users", "user": user}]
        for event in [*readings, *(requests() for _ in range(5))]:
            yield START + timedelta(days=day, seconds=chance.randrange(86_400)), event
    for month, day in EDGES:
        midnight = datetime(2026, month, day, tzinfo=ZoneInfo(zone)).astimezone(UTC)
        for offset in (timedelta(minutes=-30), timedelta(milliseconds=-1), timedelta(0), timedelta(minutes=30)):
            yield midnight + offset, requests()


def deliveries(chance: random.Random) -> Iterator[tuple[datetime, Event]]:
    for customer, (zone, _) in CUSTOMERS.items():
        for time, reading in events_of(customer, chance):
            # Some senders write their own offset from UTC.
            written = time.astimezone(chance.choice([UTC, ZoneInfo(zone)])).isoformat(timespec="milliseconds")
            event: Event = {"id": f"{chance.getrandbits(40):010x}", "time": written.replace("+00:00", "Z")}
            event |= {"customer": customer, **reading}
            arrival = time + (DELAY_MAX * chance.random() if chance.random() < DELAYED_SHARE else timedelta(0))
            yield arrival, event
            if chance.random() < RESENT_SHARE:
                yield arrival + DELAY_MAX * chance.random(), event | {"attempt": 2}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    files: dict[Path, list[str]] = defaultdict(list)
    for arrival, event in sorted(deliveries(random.Random(options.seed)), key=lambda delivery: delivery[0]):
        path = options.folder / ("on_time" if arrival < CLOSING else "late") / f"{arrival:%Y-%m-%d}.json"
        files[path].append(json.dumps(event, separators=(",", ":")) + "\n")
    for path, lines in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(lines))


if __name__ == "__main__":
    main()
