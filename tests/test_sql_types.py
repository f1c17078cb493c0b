"""Every type that a table can hold gives back what was put in, and is found by a filter."""

import pytest

from harness import Lake
from pipelines import answers

VALUES = {
    "BOOLEAN": ["true", "false"],
    "TINYINT": ["-128", "127"],
    "SMALLINT": ["-32768", "32767"],
    "INTEGER": ["-2147483648", "2147483647"],
    "BIGINT": ["-9223372036854775808", "9223372036854775807", "9007199254740995"],
    "UTINYINT": ["0", "255"],
    "USMALLINT": ["0", "65535"],
    "UINTEGER": ["0", "4294967295"],
    "UBIGINT": ["0", "18446744073709551615"],
    "DECIMAL(4,1)": ["-999.9", "0.1"],
    "DECIMAL(9,2)": ["-9999999.99", "0.01"],
    "DECIMAL(18,6)": ["-999999999999.999999", "0.000001"],
    "DECIMAL(38,10)": ["'-9999999999999999999999999999.9999999999'", "0.0000000001"],
    "FLOAT": ["0.1", "'-inf'", "'nan'"],
    "DOUBLE": ["'0.30000000000000004'", "'nan'", "'-0.0'", "'5e-324'"],
    "VARCHAR": ["''", "'a' || chr(0) || 'b'", "'é🚀'", "repeat(chr(1114111), 5000)"],
    "JSON": ["""'{"a" : 1.10}'""", "'null'", """'"s"'"""],
    "BLOB": ["''", r"'\x00\xFF'"],
    "UUID": ["'00000000-0000-0000-0000-000000000001'", "'ffffffff-0123-4567-89ab-cdef01234567'"],
    "DATE": ["'0001-01-01'", "'9999-12-31'", "'infinity'"],
    "TIME": ["'00:00:00'", "'23:59:59.999999'"],
    "TIMESTAMP": ["'1969-12-31 23:59:59.999999'", "'9999-12-31 23:59:59.999999'", "'-infinity'"],
    "TIMESTAMP WITH TIME ZONE": ["'2026-03-01T02:00:03.000001+02:00'", "'1900-01-01T00:00:00Z'"],
    "INTEGER[]": ["[]", "[1, NULL, 3]"],
    "VARCHAR[][]": ["[[], NULL, ['a', NULL]]", "[]"],
    "UUID[]": ["['ffffffff-0123-4567-89ab-cdef01234567', NULL]"],
    "STRUCT(a BOOLEAN, b JSON[], c DECIMAL(9,2))": [
        "{'a': true, 'b': ['{}'], 'c': 1.25}",
        "{'a': NULL, 'b': NULL, 'c': NULL}",
    ],
    "STRUCT(a TIMESTAMP, b BLOB)[]": [r"[{'a': '2026-03-01', 'b': '\xFF'}, NULL]"],
    "MAP(VARCHAR, BIGINT[])": ["MAP {}", "MAP {'a': [1], '': NULL}"],
}
TABLES = {column_type: f"t{number}" for number, column_type in enumerate(VALUES)}


def typed_values(column_type: str) -> list[str]:
    return [f"CAST({value} AS {column_type})" for value in [*VALUES[column_type], "NULL"]]


def rows_of(column_type: str) -> str:
    return "VALUES " + ", ".join(f"({n}, {value})" for n, value in enumerate(typed_values(column_type)))


@pytest.fixture(scope="module")
def found(module_lake: Lake) -> dict[str, list[list[object]]]:
    """For each type: its values as given and as stored, and how many stored rows a filter finds for each."""
    module_lake.sql(
        "".join(
            f"CREATE TABLE {table} (n INT, v {column_type}); INSERT INTO {table} {rows_of(column_type)};"
            for column_type, table in TABLES.items()
        )
    )
    selects = []
    for column_type, table in TABLES.items():
        shown = "SELECT typeof(v) AS type, CAST(v AS VARCHAR) AS text FROM {} ORDER BY n"
        counts = [f"(SELECT count(*) FROM {table} WHERE v = {value})" for value in typed_values(column_type)[:-1]]
        selects += [
            shown.format(f"({rows_of(column_type)}) AS given(n, v)"),
            shown.format(table),
            f"SELECT unnest([{', '.join(counts)}, (SELECT count(*) FROM {table} WHERE v IS NULL)])",
        ]
    results = answers(module_lake, *selects)
    return {column_type: results[3 * number :][:3] for number, column_type in enumerate(TABLES)}


@pytest.mark.parametrize("column_type", VALUES)
def test_values_come_back_as_they_went_in(found: dict[str, list[list[object]]], column_type: str) -> None:
    given, stored, counts = found[column_type]
    assert stored == given
    assert counts == [1] * (len(VALUES[column_type]) + 1)


def test_keys_of_any_plain_type_are_found_again(lake: Lake) -> None:
    keys = {table: column_type for column_type, table in TABLES.items() if not column_type.endswith(("]", "))", "])"))}
    rows = {
        table: f"FROM ({rows_of(column_type)}) AS given(n, v) WHERE v NOTNULL" for table, column_type in keys.items()
    }
    lake.sql(
        "".join(
            f"CREATE TABLE {table} (n INT, v {column_type} PRIMARY KEY); INSERT INTO {table} {rows[table]};"
            f"INSERT INTO {table} {rows[table]} ON CONFLICT DO NOTHING;"
            f"MERGE INTO {table} USING ({rows[table]}) USING (v) WHEN MATCHED THEN UPDATE SET n = -1;"
            for table, column_type in keys.items()
        )
    )
    stored = answers(lake, *(f"SELECT n FROM {table}" for table in keys))
    assert dict(zip(keys.values(), stored, strict=True)) == {key: [-1] * len(VALUES[key]) for key in keys.values()}


@pytest.mark.parametrize("column_type", ["HUGEINT", "TIMESTAMP_NS", "INTERVAL[]"])
def test_a_type_that_cannot_be_stored_exactly_is_refused(lake: Lake, column_type: str) -> None:
    assert f"a table cannot hold {column_type}; it can hold" in lake.fails(f"CREATE TABLE t (v {column_type})")
