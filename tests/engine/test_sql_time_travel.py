"""Reading a table as it was."""

from datetime import UTC, datetime, timedelta, timezone

import pytest

from harness import Lake
from pipelines import answers


@pytest.fixture(scope="module")
def versions(module_lake: Lake) -> list[int]:
    module_lake.sql("""
        CREATE TABLE t (id INT PRIMARY KEY, n INT); CREATE TABLE other (n INT); CREATE TABLE once (n INT);
        CREATE VIEW doubled AS SELECT 2 * n AS n FROM t;
        INSERT INTO t VALUES (1, 1), (2, 2);
        INSERT INTO other VALUES (1);
        UPDATE t SET n = 10 WHERE id = 1;
        INSERT INTO other VALUES (2);
        DELETE FROM t WHERE id = 2;
        INSERT INTO once VALUES (1);
    """)
    return answers(module_lake, "SELECT version FROM system.commits WHERE table_name = 't' ORDER BY 1")[0]


def assert_reads(lake: Lake, expected: dict[str, list[int]]) -> None:
    found = answers(lake, *(f"SELECT n FROM {source} ORDER BY n" for source in expected))
    assert dict(zip(expected, found, strict=True)) == expected


def test_a_version_gives_the_rows_as_of_that_commit(module_lake: Lake, versions: list[int]) -> None:
    inserted, updated, deleted = versions
    expected = {
        "t VERSION AS OF 0": [],
        f"t VERSION AS OF {inserted - 1}": [],
        f"t VERSION AS OF {inserted}": [1, 2],
        f"t VERSION AS OF {updated - 1}": [1, 2],
        f"t VERSION AS OF {updated}": [2, 10],
        f"t VERSION AS OF {deleted}": [10],
        f"t VERSION AS OF {inserted} WHERE n = 1": [1],
        f"t VERSION AS OF {updated} WHERE ingest_ms > {inserted}": [10],
        f"other VERSION AS OF {updated}": [1],
        f"t ALL VERSIONS VERSION AS OF {updated}": [1, 2, 10],
    }
    assert_reads(module_lake, expected)


@pytest.mark.usefixtures("versions")
def test_previous_is_the_tables_own_commit_before_its_last(module_lake: Lake) -> None:
    expected = {
        "t VERSION AS OF CURRENT": [10],
        "t version as of previous": [2, 10],
        "other VERSION AS OF PREVIOUS": [1],
        "once VERSION AS OF PREVIOUS": [],
        "(FROM t VERSION AS OF PREVIOUS EXCEPT FROM t)": [2],
        "t VERSION AS OF PREVIOUS AS old ANTI JOIN t AS new USING (id)": [2],
        "t ANTI JOIN (SELECT id FROM t old VERSION AS OF PREVIOUS WHERE old.n = 2) USING (id)": [10],
    }
    assert_reads(module_lake, expected)


def test_a_time_gives_the_rows_as_of_that_instant(module_lake: Lake, versions: list[int]) -> None:
    updated = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=versions[1])
    expected = {
        f"t TIMESTAMP AS OF '{updated.isoformat()}'": [2, 10],
        f"t TIMESTAMP AS OF '{updated.astimezone(timezone(timedelta(hours=-7))).isoformat()}'": [2, 10],
        f"t TIMESTAMP AS OF '{(updated - timedelta(microseconds=1)).isoformat()}'": [1, 2],
        "t TIMESTAMP AS OF '2001-01-01'": [],
    }
    assert_reads(module_lake, expected)


def test_a_view_reads_its_tables_as_of_its_version(module_lake: Lake, versions: list[int]) -> None:
    assert_reads(
        module_lake, {f"v_t VERSION AS OF {versions[0]}": [1, 2], f"doubled VERSION AS OF {versions[1]}": [4, 20]}
    )


@pytest.mark.usefixtures("versions")
@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("t VERSION AS OF 'one'", "there is no seal named 'one'"),
        ("t TIMESTAMP AS OF 'yesterday'", "'yesterday' is not a time"),
        ("t VERSION AS OF :current_version", ":current_version has no value"),
    ],
)
def test_what_is_not_a_version_is_refused(module_lake: Lake, source: str, error: str) -> None:
    assert error in module_lake.fails(f"FROM {source}")


def test_a_mistake_can_be_undone_from_the_past(lake: Lake) -> None:
    lake.sql("""
        CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1), (2, 2); UPDATE t SET n = 0;
        MERGE INTO t USING t VERSION AS OF PREVIOUS AS old ON t.id = old.id WHEN MATCHED THEN UPDATE SET n = old.n
    """)
    assert lake.rows("SELECT id, n FROM t ORDER BY id") == [(1, 1), (2, 2)]
