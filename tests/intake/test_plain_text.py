"""The pipelines for nginx and syslog parse awkward lines, and make a reject of every line that they cannot."""

import gzip
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from faults.clock import Clock
from harness import REPOSITORY, Lake

NGINX, SYSLOG = REPOSITORY / "examples" / "nginx", REPOSITORY / "examples" / "syslog"


def apply(lake: Lake, example: Path, old: str = "", new: str = "") -> None:
    pipeline = (example / "pipeline.sql").read_text()
    assert old in pipeline
    lake.sql(pipeline.replace(old, new))


def apply_syslog(lake: Lake, zone: str = "Europe/Berlin") -> None:
    apply(lake, SYSLOG)
    lake.sql(f"INSERT INTO syslog.files (pattern, zone) VALUES ('%', '{zone}')")


def rejected_lines(lake: Lake) -> list[int]:
    return [line for (line,) in lake.rows("SELECT line FROM system.rejects ORDER BY line")]


def land_stamps(lake: Lake, name: str, *stamps: str) -> None:
    lake.land("syslog.raw", lake.write(name, "".join(f"{stamp} web1 app: in {name}\n" for stamp in stamps)))


def column(lake: Lake, name: str) -> list[str]:
    return [value for (value,) in lake.rows(f"SELECT {name} FROM syslog.messages ORDER BY tid, origin_row")]


def test_nginx_sample(lake: Lake) -> None:
    apply(lake, NGINX)
    lake.land("nginx.raw", NGINX / "access.log")
    assert lake.rows("SELECT user_name, request, protocol, referer, agent FROM nginx.requests ORDER BY time") == [
        (None, "GET /cart?item=7 HTTP/1.1", "HTTP/1.1", "https://shop.example.com/", "Mozilla/5.0 (X11; Linux x86_64)"),
        ("ada l", "POST /pay HTTP/2.0", "HTTP/2.0", None, None),
        (None, r"GET /find?q=\x22ink\x22 HTTP/1.1", "HTTP/1.1", None, r"Probe \x22beta\x22"),
        (None, "HEAD / HTTP/1.0", "HTTP/1.0", None, r"Probe \"beta\" C:\\"),
        (None, r"\x16\x03\x01\x02\x00\x01", None, None, None),
        (None, None, None, None, None),
    ]
    assert rejected_lines(lake) == [7, 8, 9]


def test_nginx_rejects_whatever_is_cut_short_or_impossible(lake: Lake) -> None:
    good = (NGINX / "access.log").read_text().splitlines()[0]
    bad = [good[:length] for length in range(len(good))]
    bad += [good.replace(*change) for change in [("01/Mar", "31/Feb"), (" +0100", ""), ("5120", "9" * 20)]]
    apply(lake, NGINX)
    lake.land_lines("nginx.raw", [*bad, good])
    assert rejected_lines(lake) == list(range(1, len(bad) + 1))
    assert lake.rows("SELECT time, path FROM nginx.requests") == [("2026-02-28 23:30:00", "/cart")]


def test_nginx_passes_over_spaces_at_the_end_of_a_line(lake: Lake) -> None:
    good = (NGINX / "access.log").read_text().splitlines()[0]
    apply(lake, NGINX)
    lake.land_lines("nginx.raw", [good, good + "  "])
    assert lake.rows("SELECT agent, count(*) FROM nginx.requests GROUP BY 1") == [
        ("Mozilla/5.0 (X11; Linux x86_64)", 2)
    ]


def test_a_wider_pattern_and_a_retry_take_in_another_format(lake: Lake) -> None:
    apply(lake, NGINX)
    lake.land("nginx.raw", NGINX / "access.log")
    apply(lake, NGINX, """" *$',""", """"(?: "[^"]*")? *$',""")
    lake.run("rejects", "retry", "nginx.parse")
    assert rejected_lines(lake) == [7, 8]
    assert lake.rows("SELECT path, agent FROM nginx.requests WHERE client = '192.0.2.12'") == [("/cart", "curl/8.5.0")]


@pytest.mark.parametrize(
    ("example", "sample", "table", "required"),
    [(NGINX, "access.log", "nginx.requests", "client"), (SYSLOG, "messages-20260104", "syslog.messages", "host")],
)
def test_each_damaged_line_is_one_row_or_one_reject(
    lake: Lake, example: Path, sample: str, table: str, required: str
) -> None:
    chance, lines = random.Random(1), (example / sample).read_bytes().splitlines()

    def damaged(line: bytes) -> bytes:
        at = chance.randrange(len(line))
        return line[:at] + chance.choice([b"", b" ", b'"', b"\\", b"[", b"\0", b"\xff", b"99"]) + line[at + 1 :]

    raw = f"{example.name}.raw"
    apply_syslog(lake) if example == SYSLOG else apply(lake, example)
    lake.land(raw, lake.write("damaged", b"".join(damaged(chance.choice(lines)) + b"\r\n" for _ in range(500))))
    parsed = [line for (line,) in lake.rows(f"SELECT line FROM {table} JOIN {raw} USING (tid, origin_row)")]
    assert 100 < len(parsed) < 400
    assert sorted(parsed + rejected_lines(lake)) == list(range(1, 501))
    assert lake.value(f"SELECT count(*) FROM {table} WHERE {required} = ''") == 0


def test_syslog_sample(lake: Lake) -> None:
    apply_syslog(lake)
    lake.land("syslog.raw", SYSLOG / "messages-20260104")
    assert lake.rows("SELECT host, program, pid, facility, severity FROM syslog.messages ORDER BY time") == [
        ("web1", "sshd", "4121", None, None),
        ("web1", "kernel", None, None, None),
        ("web1", "CRON", "4188", None, None),
        ("web1", None, None, None, None),
        ("db1", "postfix/smtp", "977", 3, 3),
        ("db1", "backup", None, None, None),
    ]
    assert rejected_lines(lake) == [6]


def test_syslog_rejects_other_formats_and_impossible_values(lake: Lake) -> None:
    apply_syslog(lake)
    lines = [
        "",
        "2026-03-01T12:00:00 web1 app: a date without a zone",
        "<14>1 - web1 app - - - no time",
        "Mar  1 12:00:00 app: no host",
        "Mai  1 12:00:00 web1 app: another language",
        "Apr 31 12:00:00 web1 app: no such day",
        "<192>Mar  1 12:00:00 web1 app: no such facility",
    ]
    lake.land_lines("syslog.raw", lines)
    assert rejected_lines(lake) == list(range(1, len(lines) + 1))
    assert column(lake, "time") == []


def test_the_year_is_the_latest_that_the_files_name_allows(lake: Lake) -> None:
    apply_syslog(lake)
    land_stamps(lake, "messages-20241231", "Dec 31 12:00:00", "Jan  2 23:59:59", "Jan 03 00:00:00", "Feb 29 12:00:00")
    land_stamps(lake, "messages-20260301", "Feb 29 12:00:00")
    lake.land(
        "syslog.raw", lake.write("archive-20990101/auth.log-20190105.gz", gzip.compress(b"Dec 30 12:00:00 a b\n"))
    )
    days = [time[:10] for time in column(lake, "local_time")]
    assert days == ["2024-12-31", "2025-01-02", "2024-01-03", "2024-02-29", "2018-12-30"]
    assert lake.value("SELECT source FROM system.rejects").endswith("20260301")


def test_without_a_date_the_year_is_the_landings_and_a_later_rebuild_keeps_it(lake: Lake, clock: Clock) -> None:
    apply_syslog(lake)
    times = [datetime.now(UTC) + timedelta(days=days) for days in (-300, -1, 1)]
    land_stamps(lake, "syslog.1", *(f"{time:%b %e} 12:00:00" for time in times))
    expected = [f"{time:%Y-%m-%d} 12:00:00" for time in times]
    assert column(lake, "local_time") == expected
    lake.run("rebuild", "syslog.messages", env=clock.ahead(days=800))
    assert column(lake, "local_time") == expected


def test_the_hours_that_come_twice_and_never(lake: Lake) -> None:
    apply_syslog(lake)
    land_stamps(lake, "messages-20261101", "Mar 29 02:30:00", "Oct 25 01:59:59", "Oct 25 02:00:00", "Oct 25 02:59:59")
    assert list(zip(column(lake, "time"), column(lake, "ambiguous"), strict=True)) == [
        ("2026-03-29 01:30:00", False),
        ("2026-10-24 23:59:59", False),
        ("2026-10-25 01:00:00", True),
        ("2026-10-25 01:59:59", True),
    ]


def test_a_wrong_zone_is_mended_by_a_rebuild(lake: Lake) -> None:
    apply_syslog(lake)
    land_stamps(lake, "messages-20260801", "Jul  4 12:00:00")
    assert column(lake, "time") == ["2026-07-04 10:00:00"]
    lake.sql("UPDATE syslog.files SET zone = 'America/New_York'")
    lake.run("rebuild", "syslog.messages")
    assert column(lake, "time") == ["2026-07-04 10:00:00"]
    lake.run("rebuild", "syslog.messages", "--lookups", "now")
    assert column(lake, "time") == ["2026-07-04 16:00:00"]


def test_no_zone_is_assumed_and_a_line_with_its_own_needs_none(lake: Lake) -> None:
    apply(lake, SYSLOG)
    lines = [
        "2026-03-01T12:00:00.25+01:00 web1 app: a modern file",
        '<14>1 2026-03-01T12:00:00Z web1 app - - [a b="c"] RFC 5424',
        "Mar  1 12:00:00.5 web1 app: traditional",
    ]
    lake.land("syslog.raw", lake.write("messages-20260302", "".join(f"{line}\n" for line in lines)))
    assert lake.rows("SELECT time, data FROM syslog.messages ORDER BY 1") == [
        ("2026-03-01 11:00:00.25", None),
        ("2026-03-01 12:00:00", {"a": {"b": "c"}}),
    ]
    assert "has no zone" in lake.value("SELECT error FROM system.rejects")
    lake.sql("INSERT INTO syslog.files (pattern, zone) VALUES ('%', 'Asia/Tokyo')")
    lake.run("rejects", "retry", "syslog.parse")
    assert lake.value("SELECT time FROM syslog.messages WHERE message = 'traditional'") == "2026-03-01 03:00:00.5"


def test_the_user_gives_some_files_another_zone_and_their_year(lake: Lake) -> None:
    apply_syslog(lake, "UTC")
    lake.sql(
        "INSERT INTO syslog.files VALUES ('%/old/%', 'Asia/Tokyo', '2019-01-05'), ('%/2017/%', 'UTC', '2017-12-31')"
    )
    land_stamps(lake, "old/messages-20260801", "Dec 31 23:00:00", "Jan  5 23:00:00")
    land_stamps(lake, "2017/messages", "Jan  1 00:00:00", "Dec 31 23:59:59")
    assert column(lake, "time") == [
        "2018-12-31 14:00:00",
        "2019-01-05 14:00:00",
        "2017-01-01 00:00:00",
        "2017-12-31 23:59:59",
    ]
