"""`parse_logfmt` and `parse_syslog`."""

import json
from typing import Any

import pytest

from harness import Lake

LOGFMT = {
    'level=info msg="a \\"b\\"\\n\\u00e9" id=007': {"level": "info", "msg": 'a "b"\né', "id": "007"},
    '  url=/a?b=c&d="e"\tempty= quoted="" cached ': {"url": '/a?b=c&d="e"', "empty": "", "quoted": "", "cached": True},
    "a=1 b=2 a=3": {"b": "2", "a": "3"},
    r'go="\x1b\xc3\xa9\xff\a\U0001f600" path="C:\dir"': {"go": "\x1bé\ufffd\a😀", "path": "C:\\dir"},
    "http.ürl=é": {"http.ürl": "é"},
    **dict.fromkeys(["", "no pairs here", 'a="never closed', 'a="b"c', "=1", 'a=1 "text"', '{"a":"b=c"}']),
}

AUTH = {"facility": 4, "severity": 2, "level": "crit"}
TIME = "2026-03-01T12:00:00.5+01:00"
SYSLOG = {
    f"<34>1 {TIME} web1 su 12 ID47 - \ufeffit failed": AUTH
    | {"time": TIME, "host": "web1", "program": "su", "pid": "12", "msgid": "ID47", "message": "it failed"},
    '<34>1 - - - - - [a@1 x="q\\"\\]\\\\\\n" ip="1" ip="2"][b] [not data]': AUTH
    | {"data": {"a@1": {"x": 'q"]\\\\n', "ip": ["1", "2"]}, "b": {}}, "message": "[not data]"},
    f"1 {TIME} web1 - - - -": {"time": TIME, "host": "web1", "message": ""},
    "<34>Oct 11 22:14:15 web1 su: a: b": AUTH
    | {"stamp": "Oct 11 22:14:15", "host": "web1", "program": "su", "message": "a: b"},
    "Mar  1 12:00:00 web1 postfix/smtp[9]: one\n two": {
        "stamp": "Mar  1 12:00:00",
        "host": "web1",
        "program": "postfix/smtp",
        "pid": "9",
        "message": "one\n two",
    },
    "Mar 01 12:00:00.25 cron[9]:no host": {
        "stamp": "Mar 01 12:00:00.25",
        "program": "cron",
        "pid": "9",
        "message": "no host",
    },
    "Mar  1 12:00:00 2001:db8::1 http://a is down": {
        "stamp": "Mar  1 12:00:00",
        "host": "2001:db8::1",
        "message": "http://a is down",
    },
    f"{TIME} web1 kernel: [1.5] up": {"time": TIME, "host": "web1", "program": "kernel", "message": "[1.5] up"},
    "<34>only text\0": AUTH | {"message": "only text"},
    '<34>1 - - - - - [a x="cut': AUTH | {"message": '1 - - - - - [a x="cut'},
    **dict.fromkeys(
        ["", "text", "<192>a", "<a>b", "Mai  1 12:00:00 a b", "Mar 32 12:00:00 a b", "Mar  1 24:00:00 a b"]
    ),
    # A cast would take it for UTC.
    "2026-03-01T12:00:00 web1 app: no zone": None,
}


@pytest.mark.parametrize(
    ("function", "cases"), [("parse_logfmt", LOGFMT), ("parse_syslog", SYSLOG)], ids=["logfmt", "syslog"]
)
def test_lines_become_json_or_null(lake: Lake, function: str, cases: dict[str, Any]) -> None:
    lake.land_lines("raw", [json.dumps({"text": text}) for text in [*cases, None]])
    parsed = lake.rows(f"SELECT {function}(entry->>'text') FROM raw ORDER BY line")
    assert dict(zip([*cases, None], [value for (value,) in parsed], strict=True)) == cases | {None: None}


def test_a_materialized_view_takes_their_fields(lake: Lake) -> None:
    lake.land_lines(
        "raw", ["Mar  1 12:00:00 web1 api[7]: status=500 ms=12", "Mar  1 12:00:01 web1 api[7]: status=500 ms=30"]
    )
    lake.sql("""
        CREATE MATERIALIZED VIEW slow AS
        SELECT f->>'status' AS status, sum(CAST(f->>'ms' AS INT)) AS ms
          FROM (SELECT parse_logfmt(parse_syslog(entry)->>'message') AS f FROM raw) GROUP BY ALL""")
    assert lake.rows("SELECT status, ms FROM slow") == [("500", 42)]
