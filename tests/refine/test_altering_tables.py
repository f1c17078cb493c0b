"""Renaming, dropping and widening change only the catalog, and lineage holds across them."""

import pytest

from harness import Lake
from pipelines import IN_WINDOW, numbers_pipeline
from provenance import numbers_behind
from rebuilding import N, land, maintain, retract
from upkeep import live_objects
from viewing import CHAIN, assert_proven, replaced, rows_of, use, view


def test_no_segment_is_rewritten_and_old_ones_merge_with_new(lake: Lake) -> None:
    lake.sql("""CREATE TABLE t (id INT PRIMARY KEY, gone VARCHAR, n SMALLINT, usd DECIMAL(4,2));
                INSERT INTO t VALUES (1, 'x', -5, 1.25), (2, 'y', 6, 99.99)""")
    objects = live_objects(lake)
    altered = lake.sql("""
        ALTER TABLE t DROP COLUMN gone; ALTER TABLE t ALTER COLUMN n TYPE BIGINT;
        ALTER TABLE t ALTER COLUMN usd TYPE DECIMAL(30,2); ALTER TABLE t RENAME COLUMN id TO number""")
    assert "altered table t" in altered.stderr
    lake.sql("ALTER TABLE t RENAME TO u; ALTER TABLE u ADD COLUMN gone VARCHAR")
    assert live_objects(lake) == objects
    lake.sql(f"UPDATE u SET n = {2**40}, usd = usd * 1000 WHERE number = 2")
    for _ in range(2):
        assert rows_of(lake, "u") == [(1, -5, 1.25, None), (2, 2**40, 99990, None)]
        assert lake.rows("SELECT number FROM u WHERE n < 0 AND usd = 1.25") == [(1,)]
        maintain(lake)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("ALTER TABLE t ALTER COLUMN n TYPE INT", "cannot become"),
        ("ALTER TABLE t ALTER COLUMN id TYPE BIGINT", "in the key"),
        ("ALTER TABLE t DROP COLUMN id", "in the key"),
        ("ALTER TABLE t RENAME COLUMN n TO id", "already has"),
        ("ALTER TABLE t DROP COLUMN n", "would break the materialized view total"),
        ("ALTER TABLE t RENAME COLUMN n TO m", "would break the materialized view total"),
        ("ALTER TABLE t RENAME TO u", "would break the materialized view total"),
        ("ALTER TABLE raw RENAME TO other", "cannot be renamed"),
    ],
)
def test_what_would_lose_or_break_something_is_refused(lake: Lake, statement: str, cause: str) -> None:
    lake.sql("CREATE BRONZE TABLE raw; CREATE TABLE t (id INT PRIMARY KEY, n BIGINT)")
    lake.sql(view("total", "SELECT sum(n) AS n FROM t"))
    assert cause in lake.fails(statement)
    lake.sql("INSERT INTO t VALUES (1, 5)")
    assert rows_of(lake, "total") == [(5,)]


def test_why_and_retract_reach_what_a_task_wrote_under_old_names(lake: Lake) -> None:
    lake.sql(numbers_pipeline())
    land(lake, 1)
    wrong = land(lake, 2)
    lake.sql(f"""
        ALTER TABLE silver RENAME TO refined; ALTER TABLE refined RENAME COLUMN n TO amount;
        CREATE OR REPLACE TASK load AS INSERT INTO refined SELECT {N} FROM raw WHERE {IN_WINDOW};
        CREATE VIEW numbers AS SELECT amount AS n FROM refined""")
    land(lake, 3)
    assert numbers_behind(lake, "numbers") == {1: [1], 2: [2], 3: [3]}
    retract(lake, wrong)
    assert rows_of(lake, "refined") == [(1,), (3,)]


def test_a_view_is_renamed_with_its_rows_and_goes_on(lake: Lake) -> None:
    lake.sql(CHAIN)
    use(lake, ("a", 1))
    lake.sql("ALTER MATERIALIZED VIEW totals RENAME TO sums")
    lake.sql("ALTER TABLE usage RENAME TO uses;" + replaced("sums", "SELECT account, sum(qty) FROM uses GROUP BY 1"))
    use(lake, ("a", 2))
    assert rows_of(lake, "sums") == [("a", 3)]
    assert_proven(lake)


def test_a_table_made_of_a_query_keeps_those_rows_and_their_lines(lake: Lake) -> None:
    lake.sql(numbers_pipeline())
    land(lake, 1, 2)
    lake.sql("CREATE TABLE sent AS SELECT sum(n) AS n FROM silver")
    land(lake, 4)
    lake.sql("CREATE TABLE IF NOT EXISTS sent AS SELECT sum(n) AS n FROM silver")
    assert numbers_behind(lake, "sent") == {3: [1, 2]}


def test_a_query_that_fails_leaves_no_table(lake: Lake) -> None:
    lake.sql("CREATE TABLE t (n VARCHAR); INSERT INTO t VALUES ('1'), ('many')")
    assert "'many'" in lake.fails("CREATE TABLE numbers AS SELECT CAST(n AS INT) AS n FROM t")
    assert "numbers" not in lake.sql("SHOW TABLES").text
