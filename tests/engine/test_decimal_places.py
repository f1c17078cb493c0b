"""DECIMALs that get one type lose no places, held against Python's decimal."""

import random
from collections.abc import Callable
from decimal import Context, Decimal
from typing import Any

import pytest

from harness import Lake
from viewing import assert_proven, view

EXACT = Context(prec=400)
TYPES = [
    ("DECIMAL(38,2)", "DECIMAL(9,4)"),
    ("DECIMAL(9,3)", "DECIMAL(38,0)"),
    ("DECIMAL(38,12)", "DECIMAL(38,2)"),
    ("DECIMAL(30,1)", "DECIMAL(25,20)"),
    ("DECIMAL(18,6)", "HUGEINT"),
    ("BIGINT", "DECIMAL(38,20)"),
    ("DECIMAL(9,1)", "DECIMAL(12,5)"),
]
EXPRESSIONS: dict[str, Callable[[Decimal, Decimal], Any]] = {
    "CASE WHEN a > b THEN a ELSE b END": max,
    "CASE a WHEN b THEN 1 ELSE 0 END": lambda a, b: a == b,
    "if(a < b, a, b)": min,
    "coalesce(a, b)": lambda a, _: a,
    "ifnull(b, a)": lambda _, b: b,
    "nullif(a, b)": lambda a, b: None if a == b else a,
    "greatest(a, b)": max,
    "least(a, b)": min,
    "a + b": EXACT.add,
    "a - b": EXACT.subtract,
    "a % b": lambda a, b: EXACT.remainder(a, b) if b else None,
    "(a = b)::INT": lambda a, b: a == b,
    "(a <= b)::INT": lambda a, b: a <= b,
    "(a IS DISTINCT FROM b)::INT": lambda a, b: a != b,
    "(a IN (b, b + 1))::INT": lambda a, b: a in (b, EXACT.add(b, 1)),
    "(a IN (SELECT b))::INT": lambda a, b: a == b,
    "(a > ANY (SELECT b))::INT": lambda a, b: a > b,
    "(a BETWEEN b AND b + 1)::INT": lambda a, b: b <= a <= EXACT.add(b, 1),
    "((a, 1) = (b, 1))::INT": lambda a, b: a == b,
    "([a] < [b])::INT": lambda a, b: a < b,
    "list_contains([a], b)::INT": lambda a, b: a == b,
    "list_sum([a, b])": EXACT.add,
    "list_sum([a] || [b])": EXACT.add,
    "list_sum(list_append([a], b))": EXACT.add,
    "list_sum(list_resize([a], 2, b))": EXACT.add,
    "list_sum(array_value(a, b))": EXACT.add,
    "list_sum(flatten([[a], [b]]))": EXACT.add,
    "list_min([{k: 1, v: a}, {v: b, k: 1}]).v": min,
    "list_min([(1, a), (1, b)])[2]": min,
    "list_min([union_value(v := a), union_value(v := b)]).v": min,
    "(CASE WHEN a < b THEN MAP {1: a} ELSE MAP {1: b} END)[1]": min,
    "lag(a, 1, b) OVER (PARTITION BY line)": lambda _, b: b,
    "lead(b, 1, a) OVER (PARTITION BY line)": lambda a, _: a,
    "(SELECT sum(x) FROM (VALUES (a), (b)) AS v(x))": EXACT.add,
}


def places_of(name: str) -> int:
    return int(name[:-1].split(",")[1]) if "," in name else 0


def land_pairs(lake: Lake, left: str, right: str) -> list[tuple[Decimal, Decimal]]:
    """The two of a pair are one number, rounded to each type, so that any more rounding makes them equal."""
    rng = random.Random(4)
    numbers = [round(Decimal(rng.randint(-(10**24), 10**24)).scaleb(-21), rng.randrange(21)) for _ in range(200)]
    pairs = [(round(number, places_of(left)), round(number, places_of(right))) for number in numbers]
    lake.land_lines("raw", [{"a": f"{a:f}", "b": f"{b:f}"} for a, b in pairs])
    lake.sql(f"CREATE VIEW pairs AS SELECT line, (entry->>'a')::{left} AS a, (entry->>'b')::{right} AS b FROM raw")
    return pairs


def numbers_of(lake: Lake, query: str) -> list[Decimal]:
    return sorted(Decimal(text) for (text,) in lake.rows(f"SELECT x::VARCHAR FROM ({query}) AS result(x)"))


@pytest.mark.parametrize(("left", "right"), TYPES)
def test_expressions_and_queries_are_exact(lake: Lake, left: str, right: str) -> None:
    pairs = land_pairs(lake, left, right)
    select = ", ".join(f"({expression})::VARCHAR" for expression in EXPRESSIONS)
    for (a, b), row in zip(pairs, lake.rows(f"SELECT {select} FROM pairs ORDER BY line"), strict=True):
        for (expression, exact), text in zip(EXPRESSIONS.items(), row, strict=True):
            assert (text and Decimal(text)) == exact(a, b), (expression, a, b)

    lefts, rights = [a for a, _ in pairs], [b for _, b in pairs]
    a_as_x, b_as_x = "(SELECT DISTINCT a AS x FROM pairs)", "(SELECT DISTINCT b AS x FROM pairs)"
    for query, expected in {
        "SELECT a FROM pairs UNION ALL SELECT b FROM pairs": lefts + rights,
        f"{a_as_x} UNION BY NAME {b_as_x}": {*lefts, *rights},
        f"{a_as_x} INTERSECT {b_as_x}": {*lefts} & {*rights},
        f"{a_as_x} EXCEPT {b_as_x}": {*lefts} - {*rights},
        f"SELECT x FROM {a_as_x} AS l JOIN {b_as_x} AS r USING (x)": {*lefts} & {*rights},
        f"SELECT x FROM {a_as_x} AS l FULL JOIN {b_as_x} AS r USING (x)": {*lefts, *rights},
        f"SELECT x FROM {a_as_x} WHERE x NOT IN {b_as_x}": {*lefts} - {*rights},
    }.items():
        assert numbers_of(lake, query) == sorted(expected), query


def test_writes_tasks_and_materialized_views_are_exact(lake: Lake) -> None:
    owed = "SELECT account, coalesce(sum(usd), max(fee)) AS due FROM charges"
    lake.sql(f"""
        CREATE TABLE charges (account INTEGER, usd DECIMAL(9,2), fee DECIMAL(9,4));
        CREATE TABLE copied (account INTEGER, due DECIMAL(18,4));
        CREATE TABLE merged (account INTEGER PRIMARY KEY, due DECIMAL(18,4));
        {view("owed", f"{owed} GROUP BY account")}
        CREATE TASK copy AS INSERT INTO copied
          SELECT account, coalesce(usd::DECIMAL(38,2), fee) FROM charges
           WHERE ingest_ms > :parent_version AND ingest_ms <= :current_version;
        CREATE TRIGGER on_charges ON charges EXECUTE copy;
        INSERT INTO merged VALUES (1, 0)""")
    lake.sql("INSERT INTO charges VALUES (1, 1.25, 0.5)")
    lake.sql("INSERT INTO charges VALUES (2, NULL, 0.0025)")
    lake.sql("""MERGE INTO merged USING (SELECT account, sum(usd) AS usd, max(fee) AS fee FROM charges GROUP BY 1) AS s
                   ON merged.account = s.account
                 WHEN MATCHED THEN UPDATE SET due = s.usd WHEN NOT MATCHED THEN INSERT VALUES (s.account, s.fee)""")
    for table in ("owed", "copied", "merged"):
        assert numbers_of(lake, f"SELECT due FROM {table}") == [Decimal("0.0025"), Decimal("1.25")], table
    assert_proven(lake)


def test_compared_text_is_not_taken_from_a_cast_that_rounded_it(lake: Lake) -> None:
    lake.land_lines("raw", [{"a": "1.5000000000000000001"}])
    rounded = "SELECT count(*) FROM raw WHERE (entry->>'a')::DECIMAL(38,18) = 1.5"
    assert "has more than 18 places" in lake.fails(f"{rounded}; SELECT count(*) FROM raw WHERE entry->>'a' = 1.5")


def test_a_quoted_number_still_prunes(lake: Lake) -> None:
    lake.sql("CREATE TABLE t (usd DECIMAL(9,2)); INSERT INTO t VALUES (1.5); INSERT INTO t VALUES (7.5)")
    for condition in ("usd = '1.50'", "usd IN ('1.5', '2')", "usd BETWEEN '1' AND '2'"):
        assert "(1 pruned)" in lake.sql(f"FROM t WHERE {condition}", "--stats").stderr, condition
