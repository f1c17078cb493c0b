"""Wherever in a task's statement a bad value is met, its row alone is rejected.

Every statement below is a task on the same six lines, twice: one takes them as three windows and the other as one.
Lines 2 and 5 have amounts that only the fixed SQL can read.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from harness import Lake
from pipelines import IN_WINDOW, PER_COMMIT, answers, triggered

LINES = [
    {"id": 1, "amount": "10"},
    {"id": 2, "amount": "$20"},
    {"id": 3, "amount": "30"},
    {"id": 4, "amount": "40"},
    {"id": 5, "amount": "$50"},
    {"id": 6, "amount": "60"},
]
GOOD, BAD = [1, 3, 4, 6], [2, 5]
TEXT, FIXED_TEXT = "(entry->>'amount')", "ltrim(entry->>'amount', '$')"

LOOKUPS = """
    CREATE BRONZE TABLE raw;
    CREATE TABLE tens (ten BIGINT, digit BIGINT);
    INSERT INTO tens SELECT 10 * i, i FROM range(1, 7) AS r(i);
"""
PLAIN = "id BIGINT, n BIGINT"
KEYED = "id BIGINT PRIMARY KEY, n BIGINT"


@dataclass(frozen=True)
class Case:
    """A statement that writes (id, amount) for each line into {t}, as summed by id.

    Its other blanks: {id}, {text} and {n} are a line's id, amount as text and amount as a number, {new} is the
    window's condition, and {view} has the columns id, n, text and ingest_ms.
    """

    statement: str
    columns: str = PLAIN
    seed: str = ""


def insert(query: str, columns: str = PLAIN) -> Case:
    return Case("INSERT INTO {t} " + query, columns)


def update(statement: str) -> Case:
    return Case(statement, KEYED, "INSERT INTO {t} SELECT digit, NULL FROM tens;")


ROWS = "(SELECT {id} AS id, {text} AS text FROM raw WHERE {new})"
UPSERT = "WHEN MATCHED THEN UPDATE SET n = t.n + s.n WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.n)"

CASES = {
    "select_list": insert("SELECT {id}, {n} FROM raw WHERE {new}"),
    "two_failures_in_a_row": insert("SELECT {id} + 0 * {n}, {n} FROM raw WHERE {new} AND {n} > 0"),
    "case_branch": insert("SELECT {id}, CASE WHEN {id} > 0 THEN {n} ELSE 0 END FROM raw WHERE {new}"),
    "coalesce": insert("SELECT {id}, coalesce({n}, 0) FROM raw WHERE {new}"),
    "lambda_body": insert("SELECT {id}, list_transform([{text}], lambda x: CAST(x AS BIGINT))[1] FROM raw WHERE {new}"),
    "error_function": insert(
        "SELECT {id}, if({text} LIKE '$%', error('no signs: ' || {text}), 10 * {id}) FROM raw WHERE {new}"
    ),
    "earlier_alias": insert("SELECT id, m FROM (SELECT {id} AS id, {n} AS k, k + 0 AS m FROM raw WHERE {new})"),
    "star_replace": insert("SELECT * REPLACE (CAST(text AS BIGINT) AS text) FROM " + ROWS),
    "implicit_cast": insert("SELECT {id}, {text} FROM raw WHERE {new}"),
    "implicit_cast_by_name": insert("BY NAME SELECT {text} AS n, {id} AS id FROM raw WHERE {new}"),
    "where_clause": insert("SELECT {id}, 10 * {id} FROM raw WHERE {new} AND {n} > 0"),
    "where_implicit_cast": insert("SELECT {id}, 10 * {id} FROM raw WHERE {new} AND {text} = 10 * {id}"),
    "where_or": insert("SELECT {id}, 10 * {id} FROM raw WHERE {new} AND ({id} < 0 OR {n} BETWEEN 1 AND 99)"),
    "where_is_not_distinct": insert("SELECT {id}, 10 * {id} FROM raw WHERE {new} AND {n} IS DISTINCT FROM 0"),
    "order_by": insert("SELECT {id}, 10 * {id} FROM raw WHERE {new} ORDER BY {n} LIMIT 100"),
    "join_condition": insert("SELECT {id}, ten FROM raw JOIN tens ON ten = {n} WHERE raw.ingest_ms > :parent_version"),
    "join_from_lookup": insert("SELECT digit, ten FROM tens JOIN (FROM raw WHERE {new}) ON ten = {n}"),
    "join_in_where": insert("SELECT digit, ten FROM (FROM raw WHERE {new}), tens WHERE ten = {n}"),
    "left_join": insert("SELECT {id}, coalesce(ten, -1) FROM (FROM raw WHERE {new}) LEFT JOIN tens ON ten = {n}"),
    "join_using_cast": insert("SELECT id, digit * 10 FROM " + ROWS + " AS s(id, ten) JOIN tens USING (ten)"),
    "anti_join": insert("SELECT {id}, 10 * {id} FROM (FROM raw WHERE {new}) ANTI JOIN tens ON digit = {n}"),
    "self_join": insert(
        "SELECT a.id, CAST(b.text AS BIGINT) FROM " + ROWS + " AS a JOIN " + ROWS + " AS b ON a.id = b.id"
    ),
    "not_yet_in_target": insert("SELECT {id}, 10 * {id} FROM raw WHERE {new} AND NOT EXISTS (FROM {t} WHERE n = {n})"),
    "in_subquery": insert("SELECT {id}, 10 * {id} FROM raw WHERE {new} AND {n} IN (SELECT ten FROM tens)"),
    "inside_in_subquery": insert("SELECT digit, ten FROM tens WHERE ten IN (SELECT {n} FROM raw WHERE {new})"),
    "exists_subquery": insert("SELECT {id}, 10 * {id} FROM raw WHERE {new} AND EXISTS (FROM tens WHERE ten = {n})"),
    "scalar_subquery": insert("SELECT {id}, (SELECT max(ten) FROM tens WHERE ten = {n}) FROM raw WHERE {new}"),
    "in_from_subquery": insert("SELECT * FROM (SELECT {id}, {n} FROM raw WHERE {new})"),
    "above_subquery": insert("SELECT id, CAST(text AS BIGINT) FROM " + ROWS),
    "cte": insert("WITH c AS (SELECT {id} AS id, {n} AS n FROM raw WHERE {new}) SELECT * FROM c"),
    "cte_read_twice": insert(
        "WITH c AS MATERIALIZED (SELECT {id} AS id, {n} AS n FROM raw WHERE {new}) "
        "SELECT x.id, y.n FROM c AS x JOIN c AS y USING (id)"
    ),
    "view": insert("SELECT id, n FROM {view} WHERE {new}"),
    "above_view": insert("SELECT id, text FROM {view} WHERE {new}"),
    "union_all": insert("SELECT {id}, 1 FROM raw WHERE {new} UNION ALL SELECT {id}, {n} - 1 FROM raw WHERE {new}"),
    "union_distinct": insert("SELECT {id}, {n} FROM raw WHERE {new} UNION SELECT {id}, {n} FROM raw WHERE {new}"),
    "cast_after_union_all": insert("FROM " + ROWS + " UNION ALL SELECT {id}, '0' FROM raw WHERE {new}"),
    "cast_after_union_distinct": insert("FROM " + ROWS + " UNION FROM " + ROWS),
    "unnest_argument": insert("SELECT {id}, unnest([1, {n} - 1]) FROM raw WHERE {new}"),
    "unnested_value": insert("SELECT {id}, CAST(unnest(['0', {text}]) AS BIGINT) FROM raw WHERE {new}"),
    "lateral_unnest_argument": insert("SELECT {id}, m FROM raw, unnest([1, {n} - 1]) AS u(m) WHERE {new}"),
    "lateral_unnested_value": insert(
        "SELECT {id}, CAST(m AS BIGINT) FROM raw, unnest(['0', {text}]) AS u(m) WHERE {new}"
    ),
    "lateral_subquery": insert("SELECT {id}, m FROM raw, LATERAL (SELECT {n} AS m) WHERE {new}"),
    "json_each_argument": insert("SELECT {id}, value FROM (FROM raw WHERE {new}), json_each('[' || {text} || ']')"),
    "window_argument": insert("SELECT {id}, sum({n}) OVER (PARTITION BY {id}) FROM raw WHERE {new}"),
    "window_order": insert(
        "SELECT {id}, 10 * {id} FROM raw WHERE {new} QUALIFY row_number() OVER (PARTITION BY {id} ORDER BY {n}) = 1"
    ),
    "aggregate_argument": insert("SELECT {id}, sum({n}) FROM raw WHERE {new} GROUP BY 1"),
    "aggregate_filter": insert("SELECT {id}, sum(10 * {id}) FILTER ({n} > 0) FROM raw WHERE {new} GROUP BY ALL"),
    "aggregate_in_having": insert("SELECT {id} AS i, 10 * i FROM raw WHERE {new} GROUP BY i HAVING min({n}) > 0"),
    "group_by_expression": insert("SELECT min({id}), {n} FROM raw WHERE {new} GROUP BY {n}"),
    "group_by_alias": insert("SELECT min({id}), {n} AS m FROM raw WHERE {new} GROUP BY m"),
    "group_by_all": insert("SELECT min({id}), {n} FROM raw WHERE {new} GROUP BY ALL"),
    "group_over_subquery": insert("SELECT id, sum(CAST(text AS BIGINT)) FROM " + ROWS + " GROUP BY id"),
    "group_over_lookup": insert(
        "SELECT digit, sum({n}) FROM tens JOIN (FROM raw WHERE {new}) ON digit = {id} GROUP BY digit"
    ),
    "group_over_union": insert(
        "SELECT id, max(CAST(text AS BIGINT)) FROM (FROM " + ROWS + " UNION ALL FROM " + ROWS + ") GROUP BY id"
    ),
    "distinct": insert("SELECT DISTINCT {id}, {n} FROM raw WHERE {new}"),
    "distinct_on": insert("SELECT DISTINCT ON ({n}) {id}, 10 * {id} FROM raw WHERE {new}"),
    "cast_after_distinct": insert("SELECT DISTINCT {id}, {text} FROM raw WHERE {new}"),
    "not_null": insert("SELECT {id}, TRY_CAST({text} AS BIGINT) FROM raw WHERE {new}", "id BIGINT, n BIGINT NOT NULL"),
    "not_null_after_distinct": insert(
        "SELECT DISTINCT {id}, TRY_CAST({text} AS BIGINT) FROM raw WHERE {new}", "id BIGINT, n BIGINT NOT NULL"
    ),
    "check": insert(
        "SELECT {id}, coalesce(TRY_CAST({text} AS BIGINT), -1) FROM raw WHERE {new}",
        "id BIGINT, n BIGINT CHECK (n > 0)",
    ),
    "check_that_fails": insert(
        "SELECT {id}, 10 * {id}, {text} FROM raw WHERE {new}", PLAIN + ", text VARCHAR CHECK (CAST(text AS BIGINT) > 0)"
    ),
    "null_key": insert("SELECT TRY_CAST({text} AS BIGINT) // 10, 10 * {id} FROM raw WHERE {new}", KEYED),
    "taken_key": insert("SELECT coalesce(TRY_CAST({text} AS BIGINT) // 10, 1), 10 * {id} FROM raw WHERE {new}", KEYED),
    "on_conflict": insert("SELECT {id}, {n} FROM raw WHERE {new} ON CONFLICT DO NOTHING", KEYED),
    "merge_source": Case(
        "MERGE INTO {t} AS t USING (SELECT {id} AS id, sum({n}) AS n FROM raw WHERE {new} GROUP BY id) AS s "
        "ON t.id = s.id " + UPSERT,
        KEYED,
    ),
    "merge_insert": Case("MERGE INTO {t} USING " + ROWS + " USING (id) WHEN NOT MATCHED THEN INSERT *", KEYED),
    "merge_update": update(
        "MERGE INTO {t} USING " + ROWS + " USING (id) WHEN MATCHED THEN UPDATE SET n = CAST(text AS BIGINT)"
    ),
    "merge_on": update(
        "MERGE INTO {t} AS t USING " + ROWS + " AS s ON t.id = CAST(text AS BIGINT) // 10 "
        "WHEN MATCHED THEN UPDATE SET n = 10 * s.id WHEN NOT MATCHED THEN INSERT VALUES (-s.id, 1)"
    ),
    "merge_clause_condition": update(
        "MERGE INTO {t} USING " + ROWS + " AS s USING (id) "
        "WHEN MATCHED AND CAST(text AS BIGINT) < 0 THEN DELETE WHEN MATCHED THEN UPDATE SET n = 10 * s.id"
    ),
    "update_from": update("UPDATE {t} AS t SET n = text FROM " + ROWS + " AS s WHERE t.id = s.id"),
}

# The cases whose names begin so give a result for each window.
PER_WINDOW = (
    "order_by",
    "self_join",
    "cte_read_twice",
    "window_",
    "aggregate_in_having",
    "group_over_union",
    "union_distinct",
    "distinct",
    "cast_after_distinct",
    "cast_after_union_distinct",
    "not_null_after_distinct",
)


def fill(template: str, table: str, text: str) -> str:
    return template.format(
        t=table,
        id="CAST(entry->>'id' AS BIGINT)",
        text=text,
        n=f"CAST({text} AS BIGINT)",
        new=IN_WINDOW,
        view="amounts" if text == TEXT else "fixed_amounts",
    )


def options_of(name: str) -> str:
    return PER_COMMIT if name.startswith(PER_WINDOW) else ""


def definitions() -> str:
    script = LOOKUPS
    for text in (TEXT, FIXED_TEXT):
        script += fill(
            "CREATE VIEW {view} AS SELECT {id} AS id, {n} AS n, {text} AS text, ingest_ms FROM raw;", "", text
        )
    seeds = ""
    for name, case in CASES.items():
        for table in (f"{name}_in_3", f"{name}_in_1"):
            script += f"CREATE TABLE {table} ({case.columns});\n"
            script += triggered(table, "raw", fill(case.statement, table, TEXT), options_of(name))
            seeds += fill(case.seed, table, TEXT)
        script += f"ALTER TRIGGER on_{name}_in_1 ON raw SUSPEND;\n"
    return script + seeds


def outcomes(lake: Lake, tables: list[str]) -> dict[str, dict[str, Any]]:
    """For each task: the amounts in its table, the ids of its open rejects, and the errors of its failed runs."""
    amounts = " UNION ALL ".join(f"SELECT '{table}' AS task, id, n FROM {table}" for table in tables)
    rows, rejects, failures = answers(
        lake,
        f"SELECT task, id, sum(n) FROM ({amounts}) WHERE n IS NOT NULL OR task NOT SIMILAR TO '(merge|update)_.*' "
        "GROUP BY ALL ORDER BY ALL",
        "SELECT task, source, line FROM system.rejects ORDER BY ALL",
        "SELECT DISTINCT service, error FROM system.service_tracker WHERE status = 'failed'",
    )
    return {
        table: {
            "failures": [error for task, error in failures if task == table],
            "rejects": [(Path(source).name, line) for task, source, line in rejects if task == table],
            "amounts": [(line_id, n) for task, line_id, n in rows if task == table],
        }
        for table in tables
    }


@pytest.fixture(scope="module")
def before_fix(module_lake: Lake) -> dict[str, dict[str, Any]]:
    module_lake.run("sql", input=definitions())
    for number in range(3):
        module_lake.write(f"in/{number}.log", "".join(json.dumps(line) + "\n" for line in LINES[2 * number :][:2]))
    module_lake.land("raw", "in", "--tasks", "each", status=None)
    module_lake.run("sql", input="".join(f"ALTER TRIGGER on_{name}_in_1 ON raw RESUME;" for name in CASES), status=None)
    return outcomes(module_lake, [f"{name}_in_{windows}" for name in CASES for windows in (1, 3)])


@pytest.mark.parametrize("name", CASES)
def test_only_the_bad_rows_are_rejected_in_one_window_as_in_three(
    before_fix: dict[str, dict[str, Any]], name: str
) -> None:
    expected = {"failures": [], "rejects": [("0.log", 2), ("2.log", 1)], "amounts": [(i, 10 * i) for i in GOOD]}
    assert before_fix[f"{name}_in_1"] == expected
    assert before_fix[f"{name}_in_3"] == expected


RETRIED = [
    "select_list",
    "join_from_lookup",
    "cte_read_twice",
    "view",
    "union_all",
    "unnested_value",
    "aggregate_argument",
    "taken_key",
    "merge_source",
    "merge_on",
    "update_from",
]


@pytest.fixture(scope="module")
def after_fix(module_lake: Lake, before_fix: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    tables = {f"{name}_in_3": CASES[name] for name in RETRIED}
    module_lake.sql(
        ";".join(
            f"CREATE OR REPLACE TASK {table} {options_of(table)} AS {fill(case.statement, table, FIXED_TEXT)}"
            for table, case in tables.items()
        ),
        "--tasks",
        "none",
    )
    for table in tables:
        module_lake.run("rejects", "retry", table, status=None)
    return outcomes(module_lake, list(tables))


@pytest.mark.parametrize("name", RETRIED)
def test_a_retry_after_the_fix_adds_the_rejected_rows_once(after_fix: dict[str, dict[str, Any]], name: str) -> None:
    amounts = [(i, 10 * i) for i in sorted(GOOD + BAD)]
    assert after_fix[f"{name}_in_3"] == {"failures": [], "rejects": [], "amounts": amounts}
