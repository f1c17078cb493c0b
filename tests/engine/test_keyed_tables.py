"""A keyed table's links and its index of keys change no answer, whatever happens to its segments."""

import random
import sqlite3
import tarfile
from contextlib import closing

import pytest

from column_values import VALUES, typed_values
from faults.clock import Clock
from harness import REPOSITORY, Lake
from iceberg_readers import assert_same_rows, catalog_of
from keyed_model import FINGERPRINT, KEYS, KeyedModel, fingerprint
from pipelines import IN_WINDOW, answers, triggered
from rebuilding import moment
from serving import Serve
from upkeep import assert_sound, flip_a_bit, maintain, segments_of

ALL_KINDS = pytest.mark.parametrize(("kind", "has_time"), [("text", True), ("integer", False), ("composite", True)])
RANKED = (
    "(FROM t ALL VERSIONS QUALIFY row_number() OVER (PARTITION BY id ORDER BY ingest_ms DESC) = 1) WHERE NOT deleted"
)


def changed(model: KeyedModel, writes: int, *, history: bool = True) -> KeyedModel:
    for _ in range(writes):
        model.change()
        if model.random.random() < 0.2:
            maintain(model.lake)
        model.assert_same(history=history)
    return model


def tables_that_are_ranked(lake: Lake) -> int:
    with closing(sqlite3.connect(lake.path / "catalog.sqlite")) as catalog:
        return catalog.execute("""
            SELECT count(*) FROM broken_links JOIN tables USING (generation)
             WHERE id = table_id AND mended_version IS NULL""").fetchone()[0]


@ALL_KINDS
def test_random_writes_and_merges_give_the_rows_and_the_history_of_a_model(
    lake: Lake, kind: str, has_time: bool
) -> None:
    model = changed(KeyedModel(lake, len(kind) + 10 * has_time, kind, has_time), 18)
    backup = Lake(lake.folder)
    backup.use_path(lake.folder / "backup")
    lake.run("backup", backup.path)
    model.assert_same(backup)
    assert_sound(backup)


@pytest.mark.parametrize("has_time", [False, True])
def test_expiry_takes_all_old_versions_and_no_current_row(lake: Lake, clock: Clock, has_time: bool) -> None:
    model = KeyedModel(lake, 3, "text", has_time)
    lake.run("table", "retention", "set", "t", "1d")
    for days in (2, 4):
        changed(model, 8, history=False)
        lake.env = dict(clock.ahead(days=days))
        maintain(lake)
        assert lake.value("SELECT count(*) FROM t ALL VERSIONS") == len(model.rows)
        model.assert_same(history=False)


def test_an_older_version_does_not_return_when_the_one_that_replaced_it_expires(lake: Lake) -> None:
    lake.sql("CREATE TABLE t (id INT PRIMARY KEY, seen TIMESTAMP, n INT); INSERT INTO t VALUES (1, now(), 1)")
    lake.sql("UPDATE t SET seen = '2000-01-01', n = 2; UPDATE t SET seen = now(), n = 3")
    lake.run("table", "retention", "set", "t", "1d")
    maintain(lake)
    assert answers(lake, "SELECT n FROM t", "SELECT n FROM t ALL VERSIONS ORDER BY n") == [[3], [1, 3]]


@pytest.mark.parametrize("seed", range(3))
def test_after_a_segment_is_given_up_each_key_has_its_latest_row_that_is_left(lake: Lake, seed: int) -> None:
    model = KeyedModel(lake, seed, "text")
    while len(model.commits) < 9:
        model.change()
    flip_a_bit(lake.path / model.random.choice(segments_of(lake, "t")[1:-1])["object_key"])
    lake.run("repair", "--force")
    model.rows = dict(lake.rows(f"SELECT number, n FROM {RANKED}"))
    model.assert_same(history=False)
    model.change()
    assert tables_that_are_ranked(lake) == 1

    maintain(lake)
    assert tables_that_are_ranked(lake) == 0
    model.assert_same(history=False)
    changed(model, 3, history=False)


def test_a_damaged_index_of_keys_is_passed_over_and_made_again(lake: Lake) -> None:
    model = KeyedModel(lake, 1, "integer")
    index = lake.path / (segments_of(lake, "t")[0]["object_key"] + ".index")
    sound = index.read_bytes()
    index.write_bytes(bytes(len(sound) // 2) + sound[len(sound) // 2 :])
    done = lake.sql(f"INSERT INTO t {model.source('range(500)', 1)} ON CONFLICT DO NOTHING")
    assert "without its index" in done.stderr
    model.assert_same()
    lake.run("repair")
    assert_sound(lake)
    assert "skipped 3 of 4 row groups" in lake.sql(f"FROM t WHERE {model.key_is(7)}", "--stats").stderr


@pytest.mark.parametrize("kind", KEYS)
def test_a_write_of_one_key_reads_little_of_the_table(lake: Lake, kind: str) -> None:
    model = KeyedModel(lake, 1, kind)
    source, joined = model.source("range(7, 8)", 1), model.key_is("s.number")
    for statement in (
        f"INSERT INTO t {source} ON CONFLICT DO NOTHING",
        f"MERGE INTO t USING ({source}) AS s ON {joined} WHEN MATCHED THEN UPDATE SET n = 1",
        f"UPDATE t SET n = 2 FROM ({source}) AS s WHERE {joined}",
        f"DELETE FROM t WHERE {model.key_is(8)}",
    ):
        told = lake.sql(statement, "--stats").stderr
        assert "skipped 3 of 4 row groups" in told or "skipped 6 of 8 row groups" in told, statement


def test_keys_of_every_type_are_found_by_the_index(lake: Lake) -> None:
    tables = {f"t{number}": kind for number, kind in enumerate(VALUES)}
    given = {table: f"(VALUES ({'), ('.join(typed_values(kind)[:-1])})) AS v(k)" for table, kind in tables.items()}
    for table, kind in tables.items():
        count = 1200 if kind == "VARCHAR" else 5000  # One of the texts is long.
        lake.sql(f"""CREATE TABLE {table} (k {kind}, i INT, n INT, PRIMARY KEY (k, i));
                     INSERT INTO {table} SELECT k, range, 0 FROM {given[table]}, range({count})""")
    for updates in (1, 2):
        merge = """MERGE INTO {} AS t USING (SELECT k, 1111 AS i FROM {}) AS s USING (k, i)
                   WHEN MATCHED THEN UPDATE SET n = n + 1;"""
        lake.sql("".join(merge.format(table, given[table]) for table in tables))
        totals = answers(lake, *(f"SELECT sum(n) FROM {table}" for table in tables))
        assert totals == [[updates * len(VALUES[kind])] for kind in tables.values()]
        maintain(lake)


def test_values_that_are_equal_in_other_forms_are_one_key(lake: Lake) -> None:
    lake.sql("""CREATE TABLE floats (k DOUBLE PRIMARY KEY);
                INSERT INTO floats FROM range(9000) UNION SELECT 'nan'::DOUBLE;
                CREATE TABLE texts (k VARCHAR PRIMARY KEY, n INT);
                INSERT INTO texts SELECT 'k' || range, 0 FROM range(9000);
                INSERT INTO texts VALUES ('007', 0)""")
    assert "already exists" in lake.fails("INSERT INTO floats VALUES ('-0.0'::DOUBLE)")
    assert "already exists" in lake.fails("INSERT INTO floats VALUES (-('nan'::DOUBLE))")
    merge = "MERGE INTO {} AS t USING (SELECT {} AS k) AS s ON t.k = s.k WHEN MATCHED THEN DELETE"
    assert "1 row deleted" in lake.sql(merge.format("floats", "7")).stderr
    assert "1 row deleted" in lake.sql(merge.format("texts", "'K5' COLLATE NOCASE")).stderr


def test_an_update_from_a_subquery_may_refer_to_the_target(lake: Lake) -> None:
    lake.sql("CREATE TABLE t (id BIGINT PRIMARY KEY, n BIGINT); INSERT INTO t SELECT range, range FROM range(9000)")
    lake.sql("UPDATE t SET n = s.twice FROM (SELECT 21 AS id, 2 * t.n AS twice) AS s WHERE t.id = s.id")
    assert lake.rows("SELECT id, n FROM t WHERE id <> n") == [(21, 42)]


def test_a_value_that_has_been_corrected_fails_no_cast(lake: Lake) -> None:
    lake.sql("""CREATE TABLE t (id VARCHAR PRIMARY KEY, v VARCHAR);
                INSERT INTO t SELECT range, if(range % 2 = 0, 'bad', '1') FROM range(20000);
                UPDATE t SET v = '2' WHERE v = 'bad'""")
    for _ in range(2):
        wheres = ("true", "id = '7'", "id IN ('7', '9')", "id > '9998'", "id IN (SELECT '1' || range FROM range(3))")
        counts = answers(lake, *(f"SELECT count(*) FROM t WHERE CAST(v AS INT) > 0 AND {where}" for where in wheres))
        assert counts == [[20000], [1], [2], [1], [3]]
        maintain(lake)


def upserts(factor: int) -> str:
    """The task that keeps t: a line sets the n of a range of keys, or with 0 deletes them."""
    return f"""MERGE INTO t USING (
                   SELECT number, arg_max(CAST(entry->>'n' AS BIGINT), ingest_ms) * {factor} AS n
                     FROM raw, range(CAST(entry->>'first' AS INT), CAST(entry->>'end' AS INT), 3) AS numbers(number)
                    WHERE {IN_WINDOW} GROUP BY number) AS s ON t.id = md5(CAST(s.number AS VARCHAR))
               WHEN MATCHED AND s.n = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET n = s.n
               WHEN NOT MATCHED AND s.n > 0 THEN INSERT VALUES (md5(CAST(s.number AS VARCHAR)), s.number, s.n)"""


@pytest.mark.parametrize("seed", range(2))
def test_rebuilds_keep_the_links_of_the_rows_that_they_keep(lake: Lake, seed: int) -> None:
    lake.sql("CREATE BRONZE TABLE raw; CREATE TABLE t (id VARCHAR PRIMARY KEY, number BIGINT, n BIGINT)")
    lake.sql(triggered("keep", "raw", upserts(1)))
    rng, lines = random.Random(seed), []

    def land(count: int) -> None:
        for _ in range(count):
            first, n = rng.randrange(6000), rng.choice([0, 1, 1]) * (len(lines) + 1)
            lines.append({"first": first, "end": first + rng.choice([10, 900, 15000]), "n": n})
            lake.land_lines("raw", [lines[-1] | {"file": len(lines)}])

    def assert_rows(kept_lines: int, factor: int) -> None:
        rows = {}
        for place, line in enumerate(lines):
            n = line["n"] * (1 if place < kept_lines else factor)
            rows |= dict.fromkeys(range(line["first"], line["end"], 3), n)
        assert lake.value(f"SELECT {FINGERPRINT} FROM t") == fingerprint((k, n) for k, n in rows.items() if n)

    land(4)
    maintain(lake)
    land(3)
    since = moment(lake)
    land(3)
    maintain(lake)
    lake.sql(f"CREATE OR REPLACE TASK keep AS {upserts(100)}")
    lake.run("rebuild", "t", "--since", since)
    assert_rows(7, 100)
    land(3)
    maintain(lake)
    assert_rows(7, 100)
    lake.run("rebuild", "t")
    land(2)
    assert_rows(0, 100)


def test_iceberg_readers_get_every_version_and_no_links(lake: Lake, serve: Serve) -> None:
    changed(KeyedModel(lake, 5, "composite", has_time=True), 8)
    assert_same_rows(lake, catalog_of(serve("--roles", "query")), {"default.t_history": "t ALL VERSIONS"})


@pytest.mark.parametrize("rebuilds", [False, True])
def test_updated_keys_of_format_5_are_ranked_until_the_janitor_has_linked_them(lake: Lake, rebuilds: bool) -> None:
    with tarfile.open(REPOSITORY / "tests/storage/formats/version-5.tar.xz") as archive:
        archive.extractall(lake.folder, filter="data")
    totals = "SELECT who, total FROM totals{} ORDER BY who"
    versions = [version for (version,) in lake.rows("SELECT DISTINCT ingest_ms FROM totals ALL VERSIONS")]
    history = [totals.format(f" VERSION AS OF {version}") for version in versions]
    before = answers(lake, *history)
    if rebuilds:
        lake.run("rebuild", "totals", "--since", moment(lake), "--force")
    lake.land_lines("raw.app", [{"who": "ann", "amount": 1}, {"who": "cy", "amount": 3}])
    assert tables_that_are_ranked(lake) == 1
    for _ in range(2):
        assert answers(lake, totals.format(""), *history) == [[("ann", 18.5), ("bob", 34), ("cy", 3)], *before]
        maintain(lake)
        assert tables_that_are_ranked(lake) == 0
