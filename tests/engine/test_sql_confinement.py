"""SQL reads the lake's tables and READ_JSONL's files. It reaches no other file and no setting."""

import pytest

from harness import Lake

PRIVATE = "not-for-sql"
REFUSED = {
    "FROM read_text('private.csv')": "there is no table function named read_text",
    "FROM glob('*')": "there is no table function named glob",
    "FROM 'private.csv'": "there is no table named private.csv",
    "FROM private.csv": "there is no table named private.csv",
    "SELECT (SELECT content FROM system.main.READ_TEXT('private.csv'))": "there is no table function named read_text",
    "SELECT 1 ORDER BY 1 LIMIT (SELECT count(*) FROM read_text('private.csv'))": "no table function named read_text",
    "FROM range((SELECT count(*) FROM read_csv_auto('private.csv')))": "there is no table function named read_csv_auto",
    "SUMMARIZE FROM read_csv_auto('private.csv')": "there is no table function named read_csv_auto",
    "FROM query('FROM read_csv_auto(''private.csv'')')": "there is no table function named query",
    "CREATE VIEW v AS FROM read_csv_auto('private.csv')": "there is no table function named read_csv_auto",
    "CREATE TABLE u (n INT CHECK (current_setting('threads') > 0))": "current_setting is not available",
    "EXECUTE keep USING (SELECT content FROM read_text('private.csv')) AS text": "no table function named read_text",
    "FROM duckdb_settings()": "there is no table function named duckdb_settings",
    "FROM information_schema.tables": "there is no table named information_schema.tables",
    "FROM (WITH duckdb_views AS (SELECT 1) SELECT 1), duckdb_views": "there is no table named duckdb_views",
    "FROM __INGOT_scan(0)": "reserved",
    "SET threads = 1": "expected SELECT",
    "ATTACH 'other.db'": "expected SELECT",
    "COPY t TO 'out.csv'": "expected SELECT",
    "EXPLAIN ANALYZE COPY t TO 'out.csv'": "expected a query",
}


@pytest.fixture(scope="module")
def confined(module_lake: Lake) -> Lake:
    module_lake.write("private.csv", f"word\n{PRIVATE}\n")
    module_lake.sql("CREATE TABLE t (text VARCHAR); CREATE TASK keep AS INSERT INTO t VALUES (:text)")
    return module_lake


@pytest.mark.parametrize("sql", REFUSED)
def test_it_is_refused(confined: Lake, sql: str) -> None:
    refused = confined.run("sql", sql, status=1)

    assert REFUSED[sql] in refused.stderr.splitlines()[0]
    assert PRIVATE not in refused.text + refused.stderr
    assert sorted(path.name for path in confined.folder.iterdir()) == ["lake", "private.csv"]
