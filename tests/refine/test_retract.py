"""Taking a wrong file back with retract and land --replace."""

import gzip
from pathlib import Path

import pytest

from harness import Lake, ingot
from pipelines import answers, numbers_file, numbers_in
from rebuilding import CHAIN, catalog_state, expire_all, land, latest_version, maintain, retract, running_totals
from serving import Serve

UNREPEATABLE = "INSERT INTO gold SELECT 99 WHERE random() < 2"


@pytest.fixture
def wrong(lake: Lake) -> Path:
    """The second of three files that have landed."""
    lake.sql(CHAIN + running_totals("gold"))
    contents = {"first": [2], "wrong": [100, 101, "many"], "last": [4]}
    files = [numbers_file(lake, f"logs/{name}.log", *numbers) for name, numbers in contents.items()]
    lake.land("raw", *files, "--tasks", "each")
    return files[1]


def assert_numbers(lake: Lake, *numbers: int) -> None:
    raw = "SELECT TRY_CAST(entry->>'n' AS BIGINT) AS n FROM raw WHERE n IS NOT NULL ORDER BY n"
    below = answers(lake, raw, "SELECT n FROM gold ORDER BY n", "SELECT coalesce(sum(n), 0) FROM totals")
    assert below == [list(numbers), list(numbers), [sum(numbers)]]


def land_state(lake: Lake, path: Path, *flags: str) -> tuple[str, int]:
    (row,) = lake.land("raw", path, "--format", "json", *flags).json()
    return row["state"], row["lines"]


@pytest.mark.parametrize("merged", [False, True])
def test_file_leaves_every_table_and_comes_back_with_undo(lake: Lake, wrong: Path, merged: bool) -> None:
    if merged:
        maintain(lake)
    report = retract(lake, wrong)
    assert report["raw", "rows"] == (5, 2)
    assert report["silver", "rejects"] == (1, 0)
    assert (report["totals", "rows"], report["totals", "sum(n)"]) == ((2, 1), (207, 6))
    assert lake.rows("SELECT source FROM system.sources WHERE retracted") == [(str(wrong),)]
    land(lake, 6)
    maintain(lake)
    assert_numbers(lake, 2, 4, 6)
    lake.run("check")

    assert retract(lake, wrong, "--undo")["silver", "rejects"] == (0, 1)
    assert_numbers(lake, 2, 4, 6, 100, 101)
    assert lake.run("restore", "raw", wrong).stdout == wrong.read_bytes()


def test_dry_run_gives_the_same_report_and_changes_nothing(lake: Lake, wrong: Path) -> None:
    before = catalog_state(lake)
    report = retract(lake, wrong, "--dry-run")
    assert catalog_state(lake) == before
    assert retract(lake, wrong.relative_to(lake.folder)) == report


def test_retracting_twice_or_undoing_nothing_says_so(lake: Lake, wrong: Path) -> None:
    assert "is not retracted" in lake.run("retract", "raw", wrong, "--undo").stderr
    retract(lake, wrong)
    assert "is already retracted" in lake.run("retract", "raw", wrong).stderr
    assert_numbers(lake, 2, 4)


def test_unknown_source_and_table_that_is_not_bronze_are_refused(lake: Lake, wrong: Path) -> None:
    assert "never.log" in lake.run("retract", "raw", "never.log", status=1).stderr
    assert "bronze" in lake.run("retract", "silver", wrong, status=1).stderr


def test_retract_does_not_go_through_a_server(lake: Lake, wrong: Path, serve: Serve) -> None:
    result = ingot("--server", serve().url, "retract", "raw", wrong, cwd=lake.folder, status=None)
    assert result.returncode != 0
    assert "server" in result.stderr
    assert_numbers(lake, 2, 4, 100, 101)


def test_file_leaves_counts_and_searches_of_a_table_without_tasks(lake: Lake) -> None:
    lake.land_lines("raw", ["a needle"])
    path = lake.land_lines("raw", ["wrong needle", "wrong"])
    maintain(lake)
    assert retract(lake, path) == {("raw", "rows"): (3, 1)}
    newest = "SELECT entry FROM raw ORDER BY ingest_ms DESC LIMIT 1"
    assert answers(lake, "SELECT count(*) FROM raw", newest) == [[1], ["a needle"]]
    assert [row["entry"] for row in lake.run("search", "raw", "needle", "--format", "json").json()] == ["a needle"]


def test_file_that_no_task_has_read_never_reaches_the_tables_below(lake: Lake) -> None:
    lake.sql(CHAIN + running_totals("gold") + "ALTER TRIGGER on_load SUSPEND")
    land(lake, 2)
    retract(lake, land(lake, 100))
    lake.sql("ALTER TRIGGER on_load RESUME")
    assert_numbers(lake, 2)


def test_content_is_skipped_from_then_on_under_any_name(lake: Lake, wrong: Path) -> None:
    retract(lake, wrong)
    copy = lake.write("elsewhere/copy.log", wrong.read_bytes())
    compressed = lake.write("logs/wrong.gz", gzip.compress(wrong.read_bytes()))
    assert [land_state(lake, path)[1] for path in (wrong, copy, compressed)] == [0, 0, 0]
    assert "retracted" in lake.land("raw", copy).stderr
    assert_numbers(lake, 2, 4)


@pytest.mark.parametrize("numbers", [(8,), (100, 102)], ids=["another first line", "the same first line"])
def test_other_content_under_the_name_is_its_next_version(lake: Lake, wrong: Path, numbers: tuple[int, ...]) -> None:
    retract(lake, wrong)
    lake.land("raw", numbers_file(lake, str(wrong), *numbers))
    assert_numbers(lake, 2, 4, *numbers)
    assert lake.value(f"SELECT DISTINCT source_version FROM raw WHERE source = '{wrong}'") == 2
    assert lake.run("restore", "raw", wrong).stdout == wrong.read_bytes()


def test_retracted_lines_stay_out_when_the_file_grows(lake: Lake, wrong: Path) -> None:
    retract(lake, wrong)
    lake.land("raw", numbers_file(lake, str(wrong), 100, 101, "many", 6))
    assert lake.value("SELECT count(*) FROM gold WHERE n >= 100") == 0


def test_file_that_landed_in_parts_goes_whole(lake: Lake, wrong: Path) -> None:
    lake.land("raw", numbers_file(lake, str(wrong), 100, 101, "many", 102))
    retract(lake, wrong)
    assert_numbers(lake, 2, 4)


def test_source_version_picks_one_version_of_a_rotated_file(lake: Lake, wrong: Path) -> None:
    lake.land("raw", numbers_file(lake, str(wrong), 6))
    retract(lake, wrong, "--source-version", 1)
    assert_numbers(lake, 2, 4, 6)
    retract(lake, wrong)
    assert_numbers(lake, 2, 4)
    retract(lake, wrong, "--source-version", 1, "--undo")
    assert_numbers(lake, 2, 4, 100, 101)


def test_restore_refuses_the_file_and_leaves_it_out_of_all(lake: Lake, wrong: Path) -> None:
    retract(lake, wrong)
    refusal = lake.run("restore", "raw", wrong, status=1)
    assert (refusal.stdout, "retracted" in refusal.stderr) == (b"", True)
    lake.run("restore", "raw", "--all", "--to", "out")
    assert sorted(path.name for path in (lake.folder / "out").rglob("*.log")) == ["first.log", "last.log"]


@pytest.mark.parametrize("table", ["raw", "totals"])
def test_only_versions_that_held_the_file_are_read_with_a_warning(lake: Lake, wrong: Path, table: str) -> None:
    without = lake.value(f"SELECT version - 1 FROM system.sources WHERE source = '{wrong}'")
    holding = latest_version(lake)
    retract(lake, wrong)
    versions = (without, holding, latest_version(lake), "CURRENT")
    warnings = [lake.sql(f"FROM {table} VERSION AS OF {version}").stderr for version in versions]
    assert ["incomplete" in warning for warning in warnings] == [False, True, False, False]


def test_rows_from_before_the_file_need_no_force(lake: Lake) -> None:
    lake.sql(CHAIN + "INSERT INTO gold VALUES (99)")
    land(lake, 2)
    expire_all(lake, "raw")
    retract(lake, land(lake, 100))
    assert numbers_in(lake, "gold") == [[2, 99]]


def test_later_rows_written_by_hand_stay(lake: Lake, wrong: Path) -> None:
    lake.sql("INSERT INTO gold VALUES (99)")
    retract(lake, wrong)
    assert numbers_in(lake, "gold") == [[2, 4, 99]]


def test_later_rows_that_cannot_be_written_again_need_force(lake: Lake, wrong: Path) -> None:
    lake.sql(UNREPEATABLE)
    before = catalog_state(lake)
    assert "gold would lose rows" in lake.run("retract", "raw", wrong, status=1).stderr
    assert catalog_state(lake) == before
    retract(lake, wrong, "--force")
    assert_numbers(lake, 2, 4)


def test_replace_lands_an_edited_file_in_place_of_its_old_rows(lake: Lake, wrong: Path) -> None:
    numbers_file(lake, str(wrong), 100, 6)
    assert "--replace" in lake.land("raw", wrong, status=1).stderr
    before = catalog_state(lake)
    assert land_state(lake, wrong, "--replace", "--dry-run") == ("edited", 2)
    assert catalog_state(lake) == before

    lake.land("raw", wrong.parent, "--replace")
    assert_numbers(lake, 2, 4, 6, 100)
    assert lake.value("SELECT count(*) FROM system.rejects") == 0
    assert lake.run("restore", "raw", wrong).stdout == wrong.read_bytes()
    assert land_state(lake, wrong, "--replace") == ("unchanged", 0)


def test_replace_retracts_nothing_of_a_file_that_grew_or_was_rotated(lake: Lake, wrong: Path) -> None:
    assert land_state(lake, numbers_file(lake, str(wrong), 100, 101, "many", 6), "--replace") == ("grown", 1)
    wrong.rename(f"{wrong}.1")
    lake.land("raw", numbers_file(lake, str(wrong), 8), "--replace")
    assert_numbers(lake, 2, 4, 6, 8, 100, 101)

    assert "without --replace" in lake.land("raw", numbers_file(lake, str(wrong), 9), "--replace", status=1).stderr
    assert land_state(lake, wrong) == ("rotated", 1)
    assert_numbers(lake, 2, 4, 6, 8, 9, 100, 101)


def test_replace_keeps_the_old_rows_if_the_new_file_is_damaged(lake: Lake, wrong: Path) -> None:
    edited = numbers_file(lake, str(wrong), *range(100, 100_000)).read_bytes()
    wrong.write_bytes(gzip.compress(edited)[:-4])
    lake.land("raw", wrong, "--replace", status=1)
    assert_numbers(lake, 2, 4, 100, 101)


def test_replace_that_would_lose_rows_is_refused(lake: Lake, wrong: Path) -> None:
    lake.sql(UNREPEATABLE)
    error = lake.land("raw", numbers_file(lake, str(wrong), 100, 6), "--replace", status=1).stderr
    assert "gold would lose rows" in error
    assert numbers_in(lake, "gold") == [[2, 4, 99, 100, 101]]
